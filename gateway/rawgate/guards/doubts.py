"""Finds the calls that the model has probably meant as they were read, but not surely."""

import re
from collections.abc import Sequence

from msgspec import structs

from rawgate.core.events import Text
from rawgate.core.request import Message
from rawgate.core.texts import strings_in
from rawgate.guards.phrases import sentences, supposes, takes_back
from rawgate.parsing.events import BrokenCall, Parsed, ParsedCall, Recovery
from rawgate.schemas.changes import call_words, value_words

_SHOWN = "the words around it say that it is only shown"
_QUOTED = "its text stands in a tool's result, which may be quoted but gives no orders"
_UNMARKED = "it stands beside words, without the markers of a call"
_BAD_ESCAPE = "a path in it holds a control character; in JSON, write each backslash twice"
# To write the same again does not answer these.
UNCONFIRMABLE = (_SHOWN, _BAD_ESCAPE)

_BY_RECOVERY: dict[Recovery, str] = {
    "open_code": "it stands in a block of code",
    "open_reasoning": "it stands in your reasoning",
    "name_namespace": "the name that you wrote is not exactly this tool's",
    "free_text": "its argument is plain text, without the argument's name",
    "garbled_closer": "a value lacks its closing tag, and its end was guessed",
    "kept_backslashes": "its backslashes were taken as they stand; in JSON, write each one twice",
}
_NOT_ITS_OWN_MARKERS = frozenset({"other_format", "other_wrapper", "erased_marker"})
_NEAR = 600  # characters
_FIRST_WORDS = 12  # of a call's arguments, by which it is known in a result
_OPENS_ARGUMENTS = re.compile(r"[^{(<\[]{0,24}[{(<\[]")
_SENTENCE_GOES_ON = re.compile(r"[a-zà-ÿа-я]+(?:[\s,.]|\Z)|[,;)]")
_PATH = r"(?:\\[\w .$()~-]+)*(?:[\n\r\t][a-z][\w.$()~-]*(?:\\[\w.-]+)*)+(?: [\w ]+\.\w+)?"
_CONTROL_IN_PATH = re.compile(
    r"[\w:.][\b\f][a-z]"  # nobody means a backspace or a form feed inside a word
    rf"|\A(?:[A-Za-z]:|\.\.?){_PATH}\Z"
    rf"|\A[^\n]{{0,{_NEAR}}} [A-Z]:(?=[\t\r]){_PATH}(?: [^\n]{{0,{_NEAR}}})?\Z"
)
_CONTROL = re.compile(r"[\b\f\n\r\t]")


def with_doubts(events: Sequence[Parsed], sent: Sequence[Message], *, erased: bool) -> list[ParsedCall | BrokenCall]:
    """The calls among the events of one turn, each with its doubt. `erased` says that no call can have a marker."""
    calls: list[ParsedCall | BrokenCall] = []
    texts = [""]  # before each call, and after the last
    for event in events:
        if isinstance(event, Text):
            texts[-1] += event.text
        elif isinstance(event, ParsedCall | BrokenCall):
            calls.append(event)
            texts.append("")
    before = _nearest(texts[:-1])
    after = _nearest(texts[:0:-1])[::-1]
    for place, call in enumerate(calls):
        doubt = isinstance(call, ParsedCall) and doubt_of(call, before[place], after[place], sent, erased=erased)
        if doubt:
            calls[place] = structs.replace(call, doubt=doubt)
    return calls


def doubt_of(call: ParsedCall, before: str, after: str, sent: Sequence[Message], *, erased: bool) -> str | None:
    """Why the model is to be asked about a call with these words around it, or None for a sure call."""
    before = before[-_NEAR:].strip()
    after = after[:_NEAR].strip()
    if _is_shown(before, after):
        return _SHOWN
    if _stands_in_a_result(call, sent):
        return _SHOWN if after else _QUOTED
    if _has_bad_escape(call):
        return _BAD_ESCAPE
    for recovery in call.recoveries:
        if recovery in _BY_RECOVERY:
            return _BY_RECOVERY[recovery]
    is_unmarked = erased or not _NOT_ITS_OWN_MARKERS.isdisjoint(call.recoveries)
    if is_unmarked and (before or after):
        return _UNMARKED
    if _is_in_a_sentence(before, after):
        return "it stands inside a sentence"
    return None


def _nearest(texts: Sequence[str]) -> list[str]:
    """Each text, or else the last one that had words. So calls in a row share the words around them."""
    nearest = ""
    found = []
    for text in texts:
        nearest = text if text.strip() else nearest
        found.append(nearest)
    return found


def _is_shown(before: str, after: str) -> bool:
    """Whether the next sentence takes the call back, or one that supposes it goes on after it."""
    if not after:
        return False
    return takes_back(after) or _is_supposed(before)


def _is_in_a_sentence(before: str, after: str) -> bool:
    return _SENTENCE_GOES_ON.match(after) is not None or _is_supposed(before)


def _is_supposed(before: str) -> bool:
    """Whether an unfinished sentence leads up to the call, and does not simply announce it."""
    return bool(before) and not before.endswith((".", "!", "。")) and supposes(sentences(before)[-1])


def _stands_in_a_result(call: ParsedCall, sent: Sequence[Message]) -> bool:
    """Whether a result holds this call, in any notation."""
    texts = [message.text for message in sent if message.role == "tool"]
    texts = [text for text in texts if call.name in text]
    if not texts:
        return False
    wanted = " ".join(value_words(call.arguments)[:_FIRST_WORDS])
    raw = call.raw.strip()
    return any((raw and raw in text) or (wanted and _holds(text, call.name, wanted)) for text in texts)


def _holds(text: str, name: str, wanted: str) -> bool:
    words = [word for word in wanted.split() if word not in ("true", "false")]  # those have two spellings
    at = text.find(name)
    while at >= 0:
        at += len(name)
        following = text[at : at + _NEAR]
        is_call = _OPENS_ARGUMENTS.match(following) and all(word in following for word in words)
        if is_call and " ".join(call_words(following)).startswith(wanted):
            return True
        at = text.find(name, at)
    return False


def _has_bad_escape(call: ParsedCall) -> bool:
    if "\\" not in call.raw:
        return False
    return any(_CONTROL.search(text) and _CONTROL_IN_PATH.search(text) for text in strings_in(call.arguments))
