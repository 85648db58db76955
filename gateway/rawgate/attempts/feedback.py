"""Sends a draft back to the model: extends the history with it, and tells the model why it was not accepted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from msgspec import structs

from rawgate.attempts.base import Attempt, Draft, Held, Prepared, Purpose, Revising, ask
from rawgate.core.request import Message, Part, Request, ToolCall
from rawgate.parsing.events import BrokenCall, ParsedCall

_ACCEPTED = "This call was accepted and will run. Do not repeat it."


def about_calls(prepared: Prepared, draft: Draft, purpose: Purpose, notes: Mapping[int, str]) -> Revising:
    """Asks again with a note on each call that is held, by its place. The other calls stand."""
    sound = {place: _ACCEPTED for place, slot in enumerate(draft.slots) if not slot.finding}
    told = [(draft.slots[place].call, note) for place, note in sorted({**sound, **notes}.items())]
    request = after_calls(prepared.request, draft, told)
    return answer_to(prepared, request, Held(draft, purpose, frozenset(notes)))


def about_answer(prepared: Prepared, draft: Draft, purpose: Purpose, note: str) -> Revising:
    return answer_to(prepared, after_answer(prepared.request, draft.text, note), Held(draft, purpose))


def answer_to(prepared: Prepared, request: Request, held: Held) -> Revising:
    second = yield from ask(Attempt(held.purpose, request))
    return replace(prepared, request=request), replace(second, held=held)


def after_calls(request: Request, draft: Draft, notes: Sequence[tuple[ParsedCall | BrokenCall, str]]) -> Request:
    """Adds calls and notes to the history.

    Each note comes as its call's result, which is how a model expects to hear of a failure.
    """
    texts = [draft.text]
    calls: list[ToolCall] = []
    results = []
    remarks = []
    for call, note in notes:
        if isinstance(call, ParsedCall):
            call_id = f"dr{len(request.messages) % 10_000:04}{len(calls):03}"
            calls.append(ToolCall(call_id, call.name, call.arguments))
            results.append(Message("tool", (note,), call_id=call_id, name=call.name))
        else:
            texts.append(call.raw)
            remarks.append(note)
    text = "\n".join(filter(None, texts))
    added = [Message("assistant", (text,), draft.reasoning, tuple(calls)), *results]
    if remarks:
        added.append(Message("user", tuple(remarks)))
    return structs.replace(request, messages=(*request.messages, *added))


def after_answer(request: Request, text: str, note: str) -> Request:
    added = (Message("assistant", (text,)), Message("user", (note,)))
    return structs.replace(request, messages=request.messages + added)


def with_results_as_words(request: Request, note: str) -> Request:
    """The last results and a note become the user's words. In its own format, a result makes some models call."""
    earlier = list(request.messages)
    parts: list[Part] = [note]
    while earlier[-1].role == "tool":
        result = earlier.pop()
        others = [part for part in result.parts if not isinstance(part, str)]
        parts[:0] = [f"The function {result.name} returned: {result.text}\n", *others]
    return structs.replace(request, messages=(*earlier, Message("user", tuple(parts))))
