"""What the guards read from a tool's result: whether it says anything new, and whether the call failed."""

import re
from collections.abc import Sequence
from typing import Any

from rawgate.core import jsontext
from rawgate.core.request import Image, Message
from rawgate.core.texts import shared_length
from rawgate.schemas.readings import python_literal

_LABEL = r"""\\?["']? ?[:=] ?\\?["']?"""  # also in JSON that stands inside a string
_TIMES = "took|elapsed|duration|latency|time|timestamp|runtime|uptime|walltime"
_UNITS = "[mun]?s|secs?|seconds|millis|milliseconds|taken|spent|elapsed|time|utc|unix"  # not `time_left`
_EXCHANGE = "req|request|response|trace|span|correlation|chunk|call|query|search|execution|invocation|operation"
# What differs from one run to the next although nothing has happened. A bare number is a count, and stays.
_FRESH_WORDS = "|".join([
    rf"(?i:(?:{_EXCHANGE})[ _-]?(?:uu)?id|pid|nonce|etag|ts){_LABEL}[\w.-]{{1,80}}",
    rf"\b(?i:pid|(?:{_EXCHANGE})(?: id)?) #?[A-Za-z_-]{{0,20}}\d[\w-]{{3,60}}",
    rf"(?i:(?:{_TIMES})(?:_(?:{_UNITS}))?|(?:{_TIMES})(?!s\b)(?:{_UNITS})){_LABEL}[\d.]+",
    rf"\b(?i:created|updated|modified|date|now|epoch){_LABEL}1\d{{9}}[\d.]*",
    r"\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?",
    r"\b\d\d?:\d\d:\d\d(?:[.,]\d+)?",
    r"\b(?:took|in|after) [\d.]{1,12} ?(?:s|secs?|seconds?)\b",
    r"\b(?:\d{1,3}m)?\d{1,9}\.\d{1,9} ?(?:s|secs?|seconds?)\b",
    r"\b\d{1,9}(?:\.\d{1,9})? ?(?:[mµun]s|milliseconds)\b",
    r"\bat 0x[0-9a-fA-F]{6,16}\b",
    r"\b(?:req|call|run|trace|msg)[_-][A-Za-z0-9]{6,64}\b",
])  # fmt: skip
# Each of those begins a word, and has a digit or a sign within three words. Testing for that first is much quicker.
_SIGN_NEAR = r"(?<![A-Za-z])(?=\w)(?=[A-Za-z]*+(?: [A-Za-z]*+){0,2}+[\d_\\\"':=#.-])"
_FRESH = re.compile(rf"{_SIGN_NEAR}(?:{_FRESH_WORDS})|(?:_(?:ms|at|time)|(?<=[a-z])(?:Ms|At|Time)){_LABEL}[\d.]+")
# Any other id names something that the call has made, unless it has made nothing.
_ANY_ID = re.compile(
    rf"(?:(?<![A-Za-z])(?i:id|uuid)|(?<=[a-z])I[dD])(?:{_LABEL}| #?)[\w.-]{{1,80}}"
    r"|\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b"
)
_FOUND_NOTHING = re.compile(
    r"""(?i)(?:rows|results|items|matches|hits|data)\\?["']?: ?\[\]|\bno (?:match|result)|not found"""
)
# A heading or a comment is a file's own text, and a count of none is no failure.
_FAILURE = re.compile(
    r"[^\w#/]{0,8}(?:(?:(?:[\w.]{0,80}[._]|(?:mcp|http|api) )?(?:error|exception)|[\w.]{1,80}(?-i:Error|Exception)"
    r"|traceback|failed|failure|fatal)\b(?!(?: \w+)?:? *(?:none|null|0)\b)"
    r"|an error occurred|tool (?:\S{1,80} )?(?:failed|error)|command failed|(?:unable to|could not) (?!find)"
    r"|(?:invalid|unknown|no such) (?:tool|function|argument|parameter)s?\b"
    r"|(?:permission|access) denied|#+ error *[:\n])",
    re.IGNORECASE,
)
_EXIT = re.compile(r"(?im)^\W{0,8}(?:(?:process|command) )?exit(?:ed with)? (?:code|status):? *(-?\d)")
_EXIT_KEYS = ("exit_code", "exitCode", "returncode", "return_code")
_STATUS_KEYS = ("status", "status_code", "statusCode")
_FAILED_STATUS = re.compile(r"(?i)error|fail|failed|failure|[45]\d\d")
_HEAD = 200  # characters, in which an agent says how a command ended
_LONGEST_READ = 65_536  # characters; a longer result is no error report
_LONGEST_MASKED = 120  # characters that one mask takes
_NEVER_MASKED = "\n()[]/*"
_MOST_VERDICTS = 4096

_verdicts: dict[int, bool] = {}  # by the hash of two results, so that no text is kept


def gist(text: str) -> str:
    """The result without its timings and ids, and so equal for two that say the same."""
    masked = _FRESH.sub("", text)
    if _says_failure(text) or _FOUND_NOTHING.search(masked, 0, _HEAD):
        return _ANY_ID.sub("", masked)
    return masked


def say_the_same(one: Message, other: Message) -> bool:
    """Whether two results differ only in timings and ids.

    Masking is slow and an agent sends its results again at every step, so little is masked, and only once.
    """
    if one.parts == other.parts:
        return True
    if _images(one) != _images(other):
        return False
    if any(one.text.count(sign) != other.text.count(sign) for sign in _NEVER_MASKED):
        return False
    key = hash((one.text, other.text))
    verdict = _verdicts.get(key)
    if verdict is None:
        verdict = not _differ_early(one.text, other.text) and gist(one.text) == gist(other.text)
        if len(_verdicts) >= _MOST_VERDICTS:
            _verdicts.clear()
        _verdicts[key] = verdict
    return verdict


def _images(result: Message) -> list[Image]:
    return [part for part in result.parts if isinstance(part, Image)]


def _differ_early(one: str, other: str) -> bool:
    """Whether the texts' first difference outlasts every mask. It looks only at that place."""
    place = shared_length(one, other)
    start = max(place - _LONGEST_MASKED, 0)
    stop = place + 3 * _LONGEST_MASKED
    first, second = (_ANY_ID.sub("", _FRESH.sub("", text[start:stop])) for text in (one, other))
    if stop >= max(len(one), len(other)):
        return first != second
    sure = max(min(len(first), len(second)) - 2 * _LONGEST_MASKED, 0)  # the cut may have split what would be masked
    return first[:sure] != second[:sure]


def has_failed(result: Message) -> bool:
    """Whether a result reports a failure. Only Anthropic's API has a flag for it, so this goes by common wordings."""
    return _says_failure(result.text)


def _says_failure(text: str) -> bool:
    text = text.strip()
    if text.startswith("{"):
        return len(text) <= _LONGEST_READ and _reports_failure(_report(text))
    exited = _EXIT.search(text, 0, _HEAD)
    if exited and exited[1] != "0":
        return True
    return bool(_FAILURE.match(text))


def succeeded(messages: Sequence[Message]) -> set[str]:
    """The tools that have given a result that is no failure, in a normalised history."""
    return {message.name for message in messages if message.role == "tool" and not has_failed(message)}


def _report(text: str) -> dict[str, Any]:
    """The result as an object, if it is one. Python's agents often send a dict as `str` prints it."""
    try:
        report = jsontext.loads(text)
    except ValueError:
        report = next(python_literal(text), None)
    return report if isinstance(report, dict) else {}


def _reports_failure(report: dict[str, Any]) -> bool:
    if any(report.get(key) for key in ("error", "isError", "is_error")):
        return True
    if report.get("success") is False or report.get("ok") is False:
        return True
    if _exited_badly(report) or _exited_badly(report.get("metadata")):
        return True
    return any(_FAILED_STATUS.fullmatch(str(report.get(key))) for key in _STATUS_KEYS)


def _exited_badly(report: Any) -> bool:
    return isinstance(report, dict) and any(report.get(key) not in (None, 0, "0") for key in _EXIT_KEYS)
