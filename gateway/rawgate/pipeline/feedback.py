"""Extends a history with a reply that was not accepted, and tells the model why."""

from collections.abc import Sequence

from msgspec import structs

from rawgate.core.request import Message, Request, ToolCall
from rawgate.parsing.events import BrokenCall, ParsedCall
from rawgate.pipeline.draft import Draft


def after_calls(request: Request, draft: Draft, notes: Sequence[tuple[ParsedCall | BrokenCall, str]]) -> Request:
    """Each note comes as its call's result, which is how a model expects to hear of a failure."""
    read = [(call, note) for call, note in notes if isinstance(call, ParsedCall)]
    broken = [(call, note) for call, note in notes if isinstance(call, BrokenCall)]
    calls = tuple(ToolCall(f"draft{index:04}", call.name, call.arguments) for index, (call, _) in enumerate(read))
    text = "\n".join(filter(None, [draft.text, *(call.raw for call, _ in broken)]))
    added = [Message("assistant", (text,), draft.reasoning, calls)]
    added += [Message("tool", (note,), call_id=c.id, name=c.name) for c, (_, note) in zip(calls, read, strict=True)]
    added += [Message("user", tuple(note for _, note in broken))] if broken else []
    return structs.replace(request, messages=(*request.messages, *added))


def after_answer(request: Request, text: str, note: str) -> Request:
    return structs.replace(
        request, messages=(*request.messages, Message("assistant", (text,)), Message("user", (note,)))
    )
