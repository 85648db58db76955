"""Finds where a prompt parts from the one before it in its conversation."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct

from rawgate.core import jsontext
from rawgate.core.record import Place, Record
from rawgate.core.request import Message, Request
from rawgate.guards.places import call_id_of, place_of
from rawgate.guards.prompt_hashes import HashedPrompt, Outline

_HEAD = 64  # characters by which reasoning is looked for
_HISTORY_BYTES = 1024
_MARK_BYTES = 240


class Mark(Struct, frozen=True, gc=False):
    """What is kept of a message."""

    role: str
    call_id: str
    content: int  # a hash of its role and its text
    digest: int  # and of all of it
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
    marks: list[Mark]  # one for each of the caller's messages
    blocks: "array[int]"  # of the prompt
    outline: Outline

    @property
    def stem(self) -> list[Mark]:
        """What the request before this one held, if nothing has changed: all up to the last reply."""
        marks = self.marks
        for index in reversed(range(1, len(marks))):
            if marks[index].role == "assistant" and marks[index - 1].role != "assistant":
                return marks[:index]
        return []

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
    sent: Sequence[Message], shown: Request, prompt: HashedPrompt, tokens: int, record: Record, number: int
) -> History:
    whole = {_identity(message) for message in shown.messages} if "trimmed" in record.notices else None
    marks = [_mark(message, whole) for message in sent]
    if sent[0].role == "system" and shown.messages and shown.messages[0].role == "system":
        marks[0] = _mark(shown.messages[0], None)  # without a header that differs in every request
    tools = hash(jsontext.encode(shown.tools))
    key = record.origin.key
    conversation = record.origin.conversation
    return History(record.id, key, conversation, number, tokens, tools, marks, prompt.blocks, prompt.outline)


def overlap_of(old: History, new: History, sent: Sequence[Message], prompt: HashedPrompt) -> Overlap:
    stem = new.stem
    length = max(len(prompt.text), 1)
    fresh = sum([mark.size for mark in new.marks[len(stem) :]])
    known_tokens = min(old.tokens, new.tokens * max(length - fresh, 0) // length)
    is_interleaved = new.number > old.number + 1
    place = _first_change(old, new, stem)
    start = prompt.shared_start(old.outline)
    # Templates rewrite the end of a prompt, so that is a break only where a message has changed too.
    if start and (place is None or not start.left_out):
        return Overlap(None, old.request_id, is_interleaved, known_tokens, known_tokens)
    kept = start.length if start else prompt.shared_blocks(old.blocks)
    place = place or _rendered_anew(sent[: len(stem)], prompt.text)
    return Overlap(place, old.request_id, is_interleaved, known_tokens, new.tokens * kept // length)


def _identity(message: Message) -> int:
    return hash((message.role, message.parts, call_id_of(message)))


def _mark(message: Message, whole: set[int] | None) -> Mark:
    calls = jsontext.encode(message.calls) if message.calls else b""
    content = hash((message.role, message.parts, len(message.calls)))
    digest = hash((content, message.reasoning, message.call_id, calls))
    is_trimmed = whole is not None and message.role != "system" and _identity(message) not in whole
    return Mark(message.role, call_id_of(message), content, digest, len(message.text) + len(calls), is_trimmed)


def _first_change(old: History, new: History, stem: list[Mark]) -> Place | None:
    """The first place at which the requests differ. Tools come first, since templates show them at the start."""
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


def _difference(before: list[Mark], after: list[Mark], index: int) -> Place:
    """Names the change. Both begin at the first message that differs, and end at the same place in the conversation."""
    if len(after) > len(before) and (not before or _holds(after, before[0])):
        return Place("inserted", index, after[0].role, after[0].call_id)
    was = before[0]
    has_moved_up = len(after) < len(before) and (not after or _holds(before, after[0]))
    if has_moved_up or (was.role, was.call_id) != (after[0].role, after[0].call_id):
        return Place("removed", index, was.role, was.call_id)
    if after[0].size < was.size:
        return Place("shortened", index, was.role, was.call_id)
    return Place("changed", index, was.role, was.call_id)


def _holds(marks: list[Mark], wanted: Mark) -> bool:
    return any(mark.digest == wanted.digest for mark in marks)


def _rendered_anew(messages: Sequence[Message], prompt: str) -> Place:
    """Explains a break where no message has changed. Many templates drop a turn's reasoning when the next begins."""
    turn = max([index for index, message in enumerate(messages) if message.role == "user"], default=0)
    for index in range(turn, len(messages)):
        reasoning = messages[index].reasoning.strip()
        if reasoning:
            if reasoning[:_HEAD] in prompt:
                break
            return place_of("reasoning_dropped", messages, index)
    return Place("changed", role="template")
