"""Turns the calls that a model wrote into valid ones, in order of cost and risk, or says why it cannot."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import structs

from rawgate.core.errors import InvalidToolCall
from rawgate.core.events import Call
from rawgate.core.ids import new_id
from rawgate.core.record import CallOutcome
from rawgate.core.request import ToolCall
from rawgate.parsing.events import BrokenCall, ParsedCall
from rawgate.parsing.prefill import after_reasoning
from rawgate.pipeline.draft import Draft, write_draft
from rawgate.pipeline.feedback import after_calls
from rawgate.pipeline.forcing import force_call
from rawgate.pipeline.turn import Turn
from rawgate.schemas.changes import changed_in_text, changed_value
from rawgate.schemas.coerce import coerce

_MOST_FORCED = 3  # calls of one reply


@dataclass
class _Slot:
    """A place in the reply, and the best call for it so far."""

    call: ParsedCall | BrokenCall
    finding: str | None
    outcome: CallOutcome = "valid"

    @property
    def note(self) -> str:
        if self.finding is None:
            return "This call was accepted and will run. Do not repeat it."
        return f"Error: this call was not run, because {self.finding}. Make the call again, corrected."


async def mend_calls(turn: Turn, draft: Draft) -> list[Call]:
    slots = [_judge(turn, call) for call in _wanted(turn, draft)]
    if any(slot.finding for slot in slots):
        await _retry(turn, draft, slots)
    if len(faulty := [slot for slot in slots if slot.finding]) <= _MOST_FORCED:
        for slot in faulty:
            await _constrain(turn, draft, slot, keep_values=True)
    return _deliverable(turn, slots)


async def make_call(turn: Turn, draft: Draft, names: Sequence[str]) -> list[Call]:
    """For a model that made no call where one is required. No call comes back if the token limit cut it."""
    turn.record.mending.append("forced")
    call = await force_call(turn, after_reasoning(turn.model.family, draft.prompt, draft.reasoning), names)
    if isinstance(call, BrokenCall) and call.cut:
        turn.record.calls.append("cut_off")
        return []
    slot = _judge(turn, call)
    if slot.finding:  # a keyword that no grammar enforces
        await _constrain(turn, Draft(draft.prompt, reasoning=draft.reasoning), slot, keep_values=False)
    slot.outcome = "forced"
    return _deliverable(turn, [slot])


def _wanted(turn: Turn, draft: Draft) -> list[ParsedCall | BrokenCall]:
    """Without the calls that were cut off, or that the caller ruled out."""
    contract, record = turn.contract, turn.record
    whole = [call for call in draft.calls if not (isinstance(call, BrokenCall) and call.cut)]
    record.calls += ["cut_off"] * (len(draft.calls) - len(whole))
    wanted = whole
    if contract.forced:
        wanted = [call for call in whole if _aims_at(call, contract.callable)]
        if wanted and turn.request.parallel_calls:  # siblings with no known name may yet be mended
            wanted = [call for call in whole if call.name in contract.callable or call.name not in contract.checkers]
    if not turn.request.parallel_calls:
        wanted = wanted[:1]
    if dropped := len(whole) - len(wanted):
        record.calls += ["dropped"] * dropped
        record.notices["calls_dropped"] = f"{dropped} broke `tool_choice` or `parallel_tool_calls`"
    return wanted


def _aims_at(call: ParsedCall | BrokenCall, names: Sequence[str]) -> bool:
    """Small models copy their prompt's example, and then there is nothing to mend."""
    return call.name in names if call.name is not None else any(name in call.raw for name in names)


def _judge(turn: Turn, call: ParsedCall | BrokenCall) -> _Slot:
    if isinstance(call, BrokenCall):
        return _Slot(call, f"it cannot be read: {call.problem.rstrip('.')}")
    turn.record.recoveries += call.recoveries
    finding = turn.contract.finding(call.name, call.arguments)
    if finding is None:
        return _Slot(call, None, "recovered" if call.recoveries else "valid")
    if call.name not in turn.contract.callable:
        return _Slot(call, finding)
    if isinstance(coerced := coerce(call.arguments, turn.contract.checkers[call.name]), dict):
        turn.record.mending.append("coerced")
        return _Slot(structs.replace(call, arguments=coerced), None, "coerced")
    return _Slot(call, f"its arguments do not fit the schema: {finding}")


async def _retry(turn: Turn, draft: Draft, slots: list[_Slot]) -> None:
    """One new attempt that is shown the errors. Only its calls are used, so nothing already said is contradicted."""
    turn.record.mending.append("retried")
    request = after_calls(turn.request, draft, [(slot.call, slot.note) for slot in slots])
    second = await write_draft(turn, request, await turn.render(request), "nothing")
    kept = [_identity(slot.call) for slot in slots if slot.finding is None]
    judged = (_judge(turn, call) for call in second.calls)
    offers = [offer for offer in judged if offer.finding is None and _identity(offer.call) not in kept]
    # A call with a sound name chooses first, since one without may take any offer.
    for slot in sorted((s for s in slots if s.finding), key=lambda s: s.call.name not in turn.contract.callable):
        name = slot.call.name if slot.call.name in turn.contract.callable else None
        if offer := next((offer for offer in offers if name in (None, offer.call.name)), None):
            offers.remove(offer)
            slot.call, slot.finding, slot.outcome = offer.call, None, "retried"


async def _constrain(turn: Turn, draft: Draft, slot: _Slot, *, keep_values: bool) -> None:
    contract, written = turn.contract, slot.call
    if (name := _meant(turn, written)) is None:
        return
    turn.record.mending.append("constrained")
    prompt = await turn.render(after_calls(turn.request, draft, [(written, slot.note)]))
    forced = _judge(turn, await force_call(turn, after_reasoning(turn.model.family, prompt), [name]))
    if forced.finding or not isinstance(forced.call, ParsedCall):
        return
    if keep_values and name not in contract.strict:
        changed = (
            changed_value(written.arguments, forced.call.arguments, contract.checkers[name].reduced)
            if isinstance(written, ParsedCall)
            else changed_in_text(written.raw, forced.call.arguments)
        )
        if changed:
            slot.finding = f"{slot.finding}. Forcing would have changed its value at {changed}"
            return
    slot.call, slot.finding, slot.outcome = forced.call, None, "constrained"


def _meant(turn: Turn, call: ParsedCall | BrokenCall) -> str | None:
    """The tool that the model chose. Another tool's name is never forced on it."""
    allowed = turn.contract.callable
    if call.name is not None:
        return call.name if call.name in allowed else None
    mentioned = [name for name in allowed if name in call.raw] or list(allowed if turn.contract.forced else ())
    return mentioned[0] if len(mentioned) == 1 else None


def _deliverable(turn: Turn, slots: list[_Slot]) -> list[Call]:
    lenient = turn.model.entry.on_invalid_call == "pass"
    calls = []
    for slot in slots:
        call = slot.call
        if isinstance(call, BrokenCall) or (slot.finding and (call.name in turn.contract.strict or not lenient)):
            turn.record.calls.append("invalid")
            target = f" to `{call.name[:100]}`" if call.name else ""
            raise InvalidToolCall(
                f"{turn.model.name} wrote a tool call{target} that stayed invalid after mending, "
                f"because {slot.finding}. A clearer tool description, fewer tools or a larger model may help."
            )
        calls.append(Call(ToolCall(new_id("call_"), call.name, call.arguments), slot.finding))
    turn.record.calls += ["passed_invalid" if slot.finding else slot.outcome for slot in slots]
    if faults := [call.call.name for call in calls if call.fault]:
        turn.record.notices["invalid_call_passed"] = f"{len(faults)} of {len(calls)}"
    return calls


def _identity(call: ParsedCall | BrokenCall) -> object:
    return (call.name, call.arguments) if isinstance(call, ParsedCall) else call
