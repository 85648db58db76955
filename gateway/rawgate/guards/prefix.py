"""Finds where a prompt parts from the one before it in its conversation. It keeps only hashes, sizes and ids."""

from array import array
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct

from rawgate.core import jsontext
from rawgate.core.record import Place, Record
from rawgate.core.request import Message, Request, ToolCall
from rawgate.guards.places import call_id_of, place_of

_BLOCK = 256  # characters of a prompt that share a hash
_TAIL = 256  # characters at the end of a prompt, which the next one may rewrite
_HEAD = 64  # characters by which reasoning is looked for
_TELLING = 20  # characters; a shorter reply may stand in any history
_MOST_KEYS = 12_000
_MOST_BYTES = 4 * 2**20
_HISTORY_BYTES = 1024
_MARK_BYTES = 240


class _Mark(Struct, frozen=True, gc=False):
    role: str
    call_id: str
    digest: int
    size: int
    is_trimmed: bool


@dataclass(frozen=True, slots=True, eq=False)
class History:
    """What is kept of a request."""

    request_id: str
    key: str
    conversation: str
    number: int  # counts the requests that have used the engine
    tokens: int
    tools: int
    marks: list[_Mark]  # one for each of the caller's messages
    length: int  # of the prompt
    blocks: "array[int]"
    ends: tuple[int, int]  # of what follows the blocks: up to the tail, and the tail

    @property
    def weight(self) -> int:
        return _HISTORY_BYTES + _MARK_BYTES * len(self.marks) + self.blocks.itemsize * len(self.blocks)


@dataclass(frozen=True, slots=True)
class Overlap:
    """What a prompt shares with the one before it in its conversation."""

    place: Place | None  # where they differ; None if the new one begins with the old
    since: str  # the earlier request's id
    is_interleaved: bool  # another request used the engine between the two
    known_tokens: int  # how far into this prompt the backend had read before
    kept_tokens: int  # how far it is unchanged


def history_of(
    sent: Sequence[Message], shown: Request, prompt: str, tokens: int, record: Record, number: int
) -> History:
    whole = {_content(message) for message in shown.messages} if "trimmed" in record.notices else None
    marks = [_mark(message, whole) for message in sent]
    if sent[0].role == "system" and shown.messages and shown.messages[0].role == "system":
        marks[0] = _mark(shown.messages[0], None)  # without a header that differs in every request
    starts = range(0, _blocks_end(len(prompt)), _BLOCK)
    blocks = array("q", [hash(prompt[start : start + _BLOCK]) for start in starts])
    tools = hash(jsontext.encode(shown.tools))
    ends = _ends(prompt, len(prompt))
    return History(record.id, record.key, record.conversation, number, tokens, tools, marks, len(prompt), blocks, ends)


class Histories:
    """Subagents share a conversation's id. So a request is compared only with one that it plainly continues."""

    def __init__(self) -> None:
        self._open: OrderedDict[str, History] = OrderedDict()  # not yet continued, by request id
        self._index: OrderedDict[int, str] = OrderedDict()  # the request that each points to; "" if to several
        self._bytes = 0

    def observe(self, new: History, sent: Sequence[Message], prompt: str) -> Overlap | None:
        if _whole_key(new, new.marks) in self._index:  # a retry
            return None
        stem = _before_last_reply(new.marks)
        old = self._predecessor(new, stem, sent[len(stem)]) if stem else None
        if old:
            self._forget(old.request_id)
        self._remember(new)
        if old is None:
            return None
        place = _first_change(old, new, stem)
        kept = _kept_characters(old, new, prompt, with_tail=place is not None)
        fresh = sum([mark.size for mark in new.marks[len(stem) :]])
        known_tokens = min(old.tokens, new.tokens * max(new.length - fresh, 0) // max(new.length, 1))
        is_interleaved = new.number > old.number + 1
        if kept is None:
            return Overlap(None, old.request_id, is_interleaved, known_tokens, known_tokens)
        place = place or _rendered_anew(sent[: len(stem)], prompt)
        kept_tokens = new.tokens * kept // max(new.length, 1)
        return Overlap(place, old.request_id, is_interleaved, known_tokens, kept_tokens)

    def note_reply(self, history: History, text: str, calls: Sequence[ToolCall]) -> None:
        """The next request repeats it, whatever else has changed."""
        request_id = self._index.get(_whole_key(history, history.marks))  # of the first, if this was a retry
        if request_id and (calls or len(text.strip()) >= _TELLING):
            self._point(_reply_key(history, text, calls), request_id)

    def _predecessor(self, new: History, stem: list[_Mark], reply: Message) -> History | None:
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


def _content(message: Message) -> int:
    return hash((message.role, message.parts, call_id_of(message)))


def _mark(message: Message, whole: set[int] | None) -> _Mark:
    calls = jsontext.encode(message.calls) if message.calls else b""
    digest = hash((message.role, message.parts, message.reasoning, message.call_id, calls))
    is_trimmed = whole is not None and message.role != "system" and _content(message) not in whole
    return _Mark(message.role, call_id_of(message), digest, len(message.text) + len(calls), is_trimmed)


def _whole_key(history: History, marks: list[_Mark]) -> int:
    return hash((history.key, history.conversation, history.tools, *[mark.digest for mark in marks]))


def _reply_key(history: History, text: str, calls: Sequence[ToolCall]) -> int:
    if calls:  # its id is random. A derived conversation changes when its first message is dropped.
        return hash(("call", history.key, calls[0].id))
    return hash(("words", history.key, history.conversation, text.strip()))


def _ending_key(history: History, marks: list[_Mark]) -> int:
    return hash(("ending", history.key, history.conversation, marks[-1].call_id or marks[-1].digest))


def _opening(marks: list[_Mark]) -> int | None:
    return next((mark.digest for mark in marks if mark.role == "user"), None)


def _before_last_reply(marks: list[_Mark]) -> list[_Mark]:
    """What the request before this one held, if nothing has changed."""
    for index in reversed(range(1, len(marks))):
        if marks[index].role == "assistant" and marks[index - 1].role != "assistant":
            return marks[:index]
    return []


def _is_continued(old: History, stem: list[_Mark]) -> bool:
    """They end alike, but so may two agents that number their calls, or that are both told to go on."""
    digests = {mark.digest for mark in old.marks}
    has_same_requests = all(mark.digest in digests for mark in stem if mark.role == "user")
    return has_same_requests and len(stem) > 2 and any(mark.digest in digests for mark in stem[-2:])


def _first_change(old: History, new: History, stem: list[_Mark]) -> Place | None:
    """Templates show the tools at the start."""
    if old.tools != new.tools:
        return Place("changed", role="tools")
    for index, (was, now) in enumerate(zip(old.marks, stem, strict=False)):
        if was.digest != now.digest:
            return _difference(old.marks[index:], stem[index:], index)
        if was.is_trimmed != now.is_trimmed:
            return Place("trimmed", index, was.role, was.call_id)
    if len(old.marks) == len(stem):
        return None
    index = min(len(old.marks), len(stem))
    return _difference(old.marks[index:], stem[index:], index)


def _difference(before: list[_Mark], after: list[_Mark], index: int) -> Place:
    """Both begin at the first message that differs, and end at the same place in the conversation."""
    if len(after) > len(before) and (not before or _holds(after, before[0])):
        return Place("inserted", index, after[0].role, after[0].call_id)
    was = before[0]
    has_moved_up = len(after) < len(before) and (not after or _holds(before, after[0]))
    if has_moved_up or (was.role, was.call_id) != (after[0].role, after[0].call_id):
        return Place("removed", index, was.role, was.call_id)
    if after[0].size < was.size:
        return Place("shortened", index, was.role, was.call_id)
    return Place("changed", index, was.role, was.call_id)


def _holds(marks: list[_Mark], wanted: _Mark) -> bool:
    return any(mark.digest == wanted.digest for mark in marks)


def _rendered_anew(messages: Sequence[Message], prompt: str) -> Place:
    """No message has changed. Many templates drop a turn's reasoning when the next turn begins."""
    turn = max([index for index, message in enumerate(messages) if message.role == "user"], default=0)
    for index in range(turn, len(messages)):
        reasoning = messages[index].reasoning.strip()
        if reasoning:
            if reasoning[:_HEAD] in prompt:
                break
            return place_of("reasoning_dropped", messages, index)
    return Place("changed", role="template")


def _kept_characters(old: History, new: History, prompt: str, *, with_tail: bool) -> int | None:
    """How far the prompts agree, or None if the new one begins with the old."""
    if new.blocks[: len(old.blocks)] != old.blocks:
        for number, digest in enumerate(old.blocks):
            if hash(prompt[number * _BLOCK : (number + 1) * _BLOCK]) != digest:
                return number * _BLOCK
    before_tail, tail = _ends(prompt, old.length)
    if before_tail != old.ends[0]:
        return _blocks_end(old.length)
    if with_tail and tail != old.ends[1]:
        return max(old.length - _TAIL, 0)
    return None


def _blocks_end(length: int) -> int:
    return max(length - _TAIL, 0) // _BLOCK * _BLOCK


def _ends(prompt: str, length: int) -> tuple[int, int]:
    tail = max(length - _TAIL, 0)
    return hash(prompt[_blocks_end(length) : tail]), hash(prompt[tail:length])
