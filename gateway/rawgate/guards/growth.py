"""Notices a conversation whose prompt grows while the backend's count does not. It needs no tokenizer.

The messages only suggest which earlier prompt to compare. The verdict rests on the text: a prompt that begins with
another has more tokens than that one, whoever sent it.
"""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass

from rawgate.core.request import Message
from rawgate.counting.estimate import estimate
from rawgate.guards.prefix import Histories

_REMEMBERED = 4096
_REWRITTEN = (0, 16, 64, 256)  # characters at the end of a prompt, which the next one may rewrite
_JUDGED = 2**16  # characters of new text, which are enough to tell
_LEAST_GROWTH = 64  # tokens
_SLACK = 16  # tokens


@dataclass(frozen=True, slots=True)
class _Start:
    """A prompt less some of its end."""

    length: int
    digest: int
    left_out: int  # bytes, and so the most tokens that the end can have had


@dataclass(frozen=True, slots=True)
class _Seen:
    starts: tuple[_Start, ...]  # the longest first
    expected: int
    reported: int


@dataclass(frozen=True, slots=True)
class Growth:
    ours: int
    theirs: int
    stalled: bool


class Conversations:
    """Holds hashes and counts only. Few clients send a conversation id, so a history is known by its messages."""

    def __init__(self) -> None:
        self._seen: OrderedDict[int, _Seen] = OrderedDict()
        self.histories = Histories()

    def observe(self, messages: Sequence[Message], prompt: str, expected: int, reported: int) -> Growth | None:
        """Compares the counts with those of the conversation's last request, if that is known."""
        marks = tuple((message.role, message.parts, len(message.calls)) for message in messages)
        last_reply = next((at for at in reversed(range(len(marks))) if marks[at][0] == "assistant"), None)
        before = self._seen.get(hash(marks[:last_reply])) if last_reply else None
        seen = _Seen(_starts(prompt), expected, reported)
        if before is None:
            self._remember(hash(marks), seen)
            return None
        theirs = reported - before.reported
        start = next((start for start in before.starts if hash(prompt[: start.length]) == start.digest), None)
        stalled = start is not None and _is_stalled(prompt, start, theirs)
        # A count that stood still is no new baseline. So small steps add up, and a refusal holds for the next step.
        stood_still = stalled or (start is not None and theirs == 0)
        self._remember(hash(marks[:last_reply]), before)  # for a retry
        self._remember(hash(marks), before if stood_still else seen)
        return Growth(expected - before.expected, theirs, stalled)

    def _remember(self, key: int, seen: _Seen) -> None:
        self._seen[key] = seen
        self._seen.move_to_end(key)
        if len(self._seen) > _REMEMBERED:
            self._seen.popitem(last=False)


def _starts(prompt: str) -> tuple[_Start, ...]:
    lengths = [max(len(prompt) - rewritten, 0) for rewritten in _REWRITTEN]
    return tuple(_Start(at, hash(prompt[:at]), len(prompt[at:].encode(errors="replace"))) for at in lengths)


def _is_stalled(prompt: str, start: _Start, theirs: int) -> bool:
    """Whether the count grew by less than the new text takes in any vocabulary, or not at all."""
    guess, floor = estimate(prompt[start.length : start.length + _JUDGED])
    if theirs == 0:
        return guess - start.left_out > _LEAST_GROWTH
    return theirs < floor - start.left_out - _SLACK
