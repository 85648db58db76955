"""Follows conversations from one request to the next. It keeps only hashes, counts and ids.

Each request is compared with the one before it twice: before it is sent, for a break in the prefix, and once the
backend has counted it, for a count that does not grow with the prompt. The second needs no tokenizer.
"""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass

from rawgate.core.request import Message, ToolCall
from rawgate.counting.estimate import estimate
from rawgate.guards.prefix import History, Mark, Overlap, overlap_of
from rawgate.guards.prompt_hashes import HashedPrompt, Outline, Start

_TELLING = 20  # characters; a shorter reply may stand in any history
_MOST_KEYS = 12_000
_MOST_BYTES = 4 * 2**20
_MOST_COUNTS = 4096
_JUDGED = 2**16  # characters of new text, which are enough to tell
_LEAST_GROWTH = 64  # tokens
_SLACK = 16  # tokens


@dataclass(frozen=True, slots=True)
class _Counted:
    prompt: Outline
    expected: int
    reported: int


@dataclass(frozen=True, slots=True)
class Growth:
    """How many tokens a prompt has gained since the conversation's last request."""

    ours: int
    theirs: int
    stalled: bool


class Conversations:
    def __init__(self) -> None:
        self._open: OrderedDict[str, History] = OrderedDict()  # not yet continued, by request id
        self._index: OrderedDict[int, str] = OrderedDict()  # the request that each points to; "" if to several
        self._bytes = 0
        self._counts: OrderedDict[int, _Counted] = OrderedDict()

    def compare_prefixes(self, new: History, sent: Sequence[Message], prompt: HashedPrompt) -> Overlap | None:
        """Compares a prompt with the last of its conversation.

        It must plainly continue that one, since subagents share an id.
        """
        if _whole_key(new, new.marks) in self._index:  # a retry
            return None
        stem = new.stem
        old = self._predecessor(new, stem, sent[len(stem)]) if stem else None
        if old:
            self._forget(old.request_id)
        self._remember(new)
        return overlap_of(old, new, sent, prompt) if old else None

    def compare_counts(self, new: History, prompt: HashedPrompt, expected: int, reported: int) -> Growth | None:
        """Compares the backend's count with that of the last request.

        The messages only suggest the earlier request. A prompt that begins with another has more tokens than it.
        """
        stem_key = _content_key(new.stem)
        before = self._counts.get(stem_key)
        counted = _Counted(prompt.outline, expected, reported)
        if before is None:
            self._keep_count(_content_key(new.marks), counted)
            return None
        theirs = reported - before.reported
        start = prompt.shared_start(before.prompt)
        stalled = start is not None and _is_stalled(prompt.text, start, theirs)
        # A count that stood still is no new baseline. So small steps add up, and a refusal holds for the next step.
        stood_still = stalled or (start is not None and theirs == 0)
        self._keep_count(stem_key, before)  # for a retry
        self._keep_count(_content_key(new.marks), before if stood_still else counted)
        return Growth(expected - before.expected, theirs, stalled)

    def note_reply(self, history: History, text: str, calls: Sequence[ToolCall]) -> None:
        """Remembers a reply, which the next request repeats whatever else has changed."""
        request_id = self._index.get(_whole_key(history, history.marks))  # of the first, if this was a retry
        if request_id and (calls or len(text.strip()) >= _TELLING):
            self._point(_reply_key(history, text, calls), request_id)

    def _predecessor(self, new: History, stem: list[Mark], reply: Message) -> History | None:
        whole = _whole_key(new, stem)
        if whole in self._index:
            return self._follow(whole)
        replied = self._follow(_reply_key(new, reply.text, reply.calls))
        if replied and (reply.calls or _opening(replied.marks) == _opening(stem)):
            return replied
        alike = self._follow(_ending_key(new, stem))
        if alike and _is_continued(alike, stem):
            return alike
        return None

    def _follow(self, key: int) -> History | None:
        return self._open.get(self._index.get(key, ""))

    def _point(self, key: int, request_id: str) -> None:
        earlier = self._index.pop(key, None)
        is_shared = earlier == "" or (earlier in self._open and earlier != request_id)
        self._index[key] = "" if is_shared else request_id
        if len(self._index) > _MOST_KEYS:
            self._index.popitem(last=False)

    def _remember(self, new: History) -> None:
        self._point(_whole_key(new, new.marks), new.request_id)
        self._point(_ending_key(new, new.marks), new.request_id)
        if new.weight > _MOST_BYTES // 4:  # it would push most others out
            return
        self._open[new.request_id] = new
        self._bytes += new.weight
        while self._bytes > _MOST_BYTES:
            self._forget(next(iter(self._open)))

    def _forget(self, request_id: str) -> None:
        self._bytes -= self._open.pop(request_id).weight

    def _keep_count(self, key: int, counted: _Counted) -> None:
        self._counts[key] = counted
        self._counts.move_to_end(key)
        if len(self._counts) > _MOST_COUNTS:
            self._counts.popitem(last=False)


def _content_key(marks: list[Mark]) -> int:
    """A hash of the messages without their ids and reasoning, which some clients do not send back as they were."""
    return hash(tuple([mark.content for mark in marks]))


def _whole_key(history: History, marks: list[Mark]) -> int:
    return hash((history.key, history.conversation, history.tools, *[mark.digest for mark in marks]))


def _reply_key(history: History, text: str, calls: Sequence[ToolCall]) -> int:
    if calls:  # its id is random. A derived conversation changes when its first message is dropped.
        return hash(("call", history.key, calls[0].id))
    return hash(("words", history.key, history.conversation, text.strip()))


def _ending_key(history: History, marks: list[Mark]) -> int:
    return hash(("ending", history.key, history.conversation, marks[-1].call_id or marks[-1].digest))


def _opening(marks: list[Mark]) -> int | None:
    return next((mark.digest for mark in marks if mark.role == "user"), None)


def _is_continued(old: History, stem: list[Mark]) -> bool:
    """Whether two histories that end alike are one. Two agents may both number their calls, or be told to go on."""
    digests = {mark.digest for mark in old.marks}
    has_same_requests = all(mark.digest in digests for mark in stem if mark.role == "user")
    return has_same_requests and len(stem) > 2 and any(mark.digest in digests for mark in stem[-2:])


def _is_stalled(prompt: str, start: Start, theirs: int) -> bool:
    """Whether the count grew by less than the new text takes in any vocabulary, or not at all."""
    guess, floor = estimate(prompt[start.length : start.length + _JUDGED])
    if theirs == 0:
        return guess - start.left_out > _LEAST_GROWTH
    return theirs < floor - start.left_out - _SLACK
