"""Which calls wait for a person's consent, and the reply after a refusal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rawgate.attempts.answers import under_schema, without_tools
from rawgate.attempts.base import Attempt, Deciding, Draft, Ending, Prefill, Prepared, ask
from rawgate.attempts.feedback import after_calls
from rawgate.attempts.review import reviewed
from rawgate.attempts.rules import matching_rule
from rawgate.core.errors import CallRefused, InvalidOutput
from rawgate.core.events import Call
from rawgate.guards.sources import Origin
from rawgate.parsing.events import ParsedCall
from rawgate.schemas.walk import pointer

_SIBLING_NOTE = "This call was not run, because another call of this step was held back."
_REFUSED_NOTE = "This call was not run: the person in charge did not approve it. Tell the user so, in words."


@dataclass(frozen=True, slots=True)
class HeldCall:
    event: Call
    reason: str
    origins: dict[str, Origin]  # of its values, by JSON pointer


def needing_consent(prepared: Prepared, ending: Ending) -> list[HeldCall]:
    held = []
    for event in ending.calls:
        call = _as_parsed(event)
        match = matching_rule(prepared, prepared.entry.approve, call.name, call.arguments)
        if match:
            origins = {pointer(path): origin for path, origin in prepared.sources.in_arguments(call.arguments)}
            held.append(HeldCall(event, match.reason, origins))
    return held


def note_refusal(prepared: Prepared, ending: Ending, refused: Sequence[Call]) -> None:
    prepared.record.trips["approval"] = f"{_names(refused)} was not approved"
    prepared.record.calls += ["dropped"] * len(ending.calls)


def _names(calls: Sequence[Call]) -> str:
    return " and ".join(f"`{event.call.name[:100]}`" for event in calls)


def after_refusal(prepared: Prepared, ending: Ending, refused: Sequence[Call], said: str) -> Deciding[Ending]:
    """Gets a new reply after a refusal. No call of the step goes out, since the others may rest on the refused one."""
    names = _names(refused)
    notes = [(_as_parsed(event), _REFUSED_NOTE if event in refused else _SIBLING_NOTE) for event in ending.calls]
    request = after_calls(prepared.request, Draft(text=said), notes)
    contract = replace(prepared.contract, callable=(), forced=False)
    prepared = without_tools(replace(prepared, request=request, contract=contract, pending_calls=()))
    if contract.answer:
        draft = yield from under_schema(prepared, "refused", prepared.request)
        return (yield from reviewed(prepared, draft))
    draft = yield from ask(Attempt("refused", prepared.request, prefill=Prefill(before="answer")))
    speechless = CallRefused(f"The call to {names} was not approved, and {prepared.name} gave no answer in words.")
    try:
        words = yield from reviewed(prepared, draft)
    except InvalidOutput:
        raise speechless from None
    if not words.text.strip():
        raise speechless
    return words


def _as_parsed(event: Call) -> ParsedCall:
    assert isinstance(event.call.arguments, dict)
    return ParsedCall(event.call.name, event.call.arguments, "")
