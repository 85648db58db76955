"""Puts a history into the one shape that every template can render, and loses nothing on the way."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from msgspec.structs import replace

from rawgate.core.request import Message, Part, ToolCall


def normalise(messages: Sequence[Message]) -> tuple[Message, ...]:
    """At most one leading system message, and every result straight after its call, in call order.

    Calls get ids that are distinct within their turn. A result that answers no call becomes a user message.
    """
    kept = [message for message in messages if message.role != "system" or not _is_blank(message)]
    start = next((index for index, message in enumerate(kept) if message.role != "system"), len(kept))
    return (*_merge_system(kept[:start]), *_pair_results(kept[start:]))


def _is_blank(message: Message) -> bool:
    return all(isinstance(part, str) and not part.strip() for part in message.parts)


def _merge_system(messages: list[Message]) -> list[Message]:
    if len(messages) < 2:
        return messages
    parts: list[Part] = []
    for message in messages:
        parts += ["", *message.parts]  # an empty part reads as a blank line
    return [Message("system", tuple(parts[1:]))]


@dataclass(slots=True)
class _Slot:
    """A call as the client sent it, the id that it goes by from here on, and its result."""

    call: ToolCall
    id: str
    parts: list[Part] = field(default_factory=list)
    answered: bool = False

    def fill(self, result: Message) -> None:
        self.parts += result.parts
        self.answered = True


class _Calls:
    """The calls so far. Each index is a stack, with the first call of the latest turn on top."""

    def __init__(self) -> None:
        self._count = 0
        self._by_id: dict[tuple[str, str], list[_Slot]] = {}
        self._latest: dict[tuple[str, str], list[_Slot]] = {}
        self._latest_ids: dict[str, _Slot] = {}

    def open(self, calls: Sequence[ToolCall]) -> list[_Slot]:
        slots = [_Slot(call, new_id) for call, new_id in zip(calls, _distinct_ids(calls, self._count), strict=True)]
        self._count += len(slots)
        self._latest, self._latest_ids = {}, {slot.call.id: slot for slot in slots}
        for slot in reversed(slots):
            for name in ("", slot.call.name):
                self._latest.setdefault(("any", name), []).append(slot)
                if slot.call.id:
                    self._by_id.setdefault((slot.call.id, name), []).append(slot)
                else:
                    self._latest.setdefault(("without id", name), []).append(slot)
        return slots

    def answer(self, results: list[Message]) -> list[Message]:
        """Hand each result to its call, and return those that have none."""
        # The best evidence chooses first, so that a bare result cannot take the call that another one names.
        ranked = sorted(enumerate(results), key=lambda item: (not item[1].call_id, not item[1].name))
        unmatched = []
        for index, result in ranked:
            if slot := self._find(result.call_id, result.name):
                slot.fill(result)
            else:
                unmatched.append(index)
        return [results[index] for index in sorted(unmatched)]

    def _find(self, call_id: str, name: str) -> _Slot | None:
        if not call_id:
            return _unanswered(self._latest.get(("any", name)))
        return (
            _unanswered(self._by_id.get((call_id, name)))
            or _unanswered(self._by_id.get((call_id, "")))
            or self._latest_ids.get(call_id)  # one result sent in several messages
            or _unanswered(self._latest.get(("without id", name)))
        )


def _unanswered(stack: list[_Slot] | None) -> _Slot | None:
    while stack and stack[-1].answered:
        stack.pop()
    return stack[-1] if stack else None


def _distinct_ids(calls: Sequence[ToolCall], first: int) -> Iterable[str]:
    given, seen = {call.id for call in calls}, {""}
    for position, call in enumerate(calls, first):
        new_id = call.id
        if new_id in seen:
            new_id = f"call_{position}"
            while new_id in given:
                new_id += "_"
        seen.add(new_id)
        yield new_id


def _already_paired(messages: list[Message]) -> list[Message] | None:
    """The usual history, in which every call has an id of its own and its result follows in order."""
    paired, seen = [], {""}
    waiting: list[ToolCall] = []
    for message in messages:
        if message.role == "tool":
            if not waiting or (call := waiting.pop()).id != message.call_id or call.id in seen:
                return None
            seen.add(call.id)
            paired.append(Message("tool", message.parts, call_id=call.id, name=call.name))
        elif waiting:
            return None
        else:
            waiting += reversed(message.calls)
            paired.append(message)
    return None if waiting else paired


def _pair_results(messages: list[Message]) -> Iterable[Message]:
    if (paired := _already_paired(messages)) is not None:
        yield from paired
        return
    calls = _Calls()
    entries: list[tuple[Message, list[_Slot]]] = []
    for are_results, run in groupby(messages, lambda message: message.role == "tool"):
        if are_results:
            entries += [(_as_user(result), []) for result in calls.answer(list(run))]
        else:
            entries += [(message, calls.open(message.calls) if message.calls else []) for message in run]
    for message, slots in entries:
        yield replace(message, calls=tuple(replace(slot.call, id=slot.id) for slot in slots)) if slots else message
        for slot in slots:
            if slot.answered:
                yield Message("tool", tuple(slot.parts), call_id=slot.id, name=slot.call.name)


def _as_user(result: Message) -> Message:
    """Many formats have no place for a result without a call, and would credit it to another one."""
    source = " ".join(filter(None, (result.name, result.call_id and f"(call {result.call_id})")))
    return Message("user", (f"Tool result {source}".rstrip() + ":", *result.parts))
