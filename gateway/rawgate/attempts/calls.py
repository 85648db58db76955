"""Objections to single calls: one to a tool that the model has not seen, one that is in doubt, and an invalid one."""

from dataclasses import replace
from functools import partial

from msgspec import structs

from rawgate.attempts.base import Draft, Held, Objection, Prepared, Revising, Slot
from rawgate.attempts.feedback import about_calls, after_calls, answer_to
from rawgate.attempts.forcing import force_call
from rawgate.attempts.slots import checked, label, note_dropped, with_quoted
from rawgate.core.errors import InvalidToolCall
from rawgate.core.request import Definition, Json, Tool
from rawgate.guards.phrases import declines
from rawgate.parsing.events import BrokenCall, ParsedCall
from rawgate.schemas.changes import changed_paths, says_the_same
from rawgate.schemas.checker import Checker
from rawgate.schemas.spelling import undeclared
from rawgate.schemas.walk import pointer

_MOST_LOADS = 2
_MOST_RETRIES = 3
_MOST_CONSTRAINED = 3  # calls of one reply
_DOUBT_NOTE = (
    "This call was not run, because {doubt}. If you meant it to run, make the call again, with no other words. "
    "If not, answer in words."
)
_INVALID_NOTE = (
    "Error: this call was not run, because {finding}. Make the call again, corrected. "
    "If that would take a value that you do not have, ask the user, or say that it cannot be done."
)
_GUESSED = "it has an argument that its tool does not take"


def unseen(prepared: Prepared, draft: Draft) -> Objection | None:
    """Objects to a call to a tool that the prompt showed by name only. Its arguments are a guess, even if valid."""
    if not prepared.unseen or draft.cut:
        return None
    called = prepared.unseen.intersection(prepared.contract.callable, [slot.call.name for slot in draft.slots])
    tools = [tool for tool in prepared.request.tools if tool.name in called and tool.parameters.get("properties")]
    if not tools:
        return None
    remedy = partial(_load, prepared, draft, tools)
    return Objection("load", remedy, partial(_with_guesses, prepared, draft), _MOST_LOADS)


def _load(prepared: Prepared, draft: Draft, tools: list[Tool]) -> Revising:
    """Shows the definitions, and has the step written again. As a call's result they would pass for its success."""
    names = [tool.name for tool in tools]
    prepared.record.notices["tool_search"] = f"loaded {' '.join(names)}; {len(prepared.unseen)} were shown by name only"
    *earlier, last = prepared.request.messages
    last = structs.replace(last, parts=(*last.parts, *map(Definition.of, tools)))
    request = structs.replace(prepared.request, messages=(*earlier, last))
    prepared = replace(prepared, unseen=prepared.unseen.difference(names))
    held = Held(draft, "load", frozenset(range(len(draft.slots))))
    prepared, second = yield from answer_to(prepared, request, held)
    if _goes_on_as_if_run(prepared, second):
        return prepared, _with_guesses(prepared, draft)
    return prepared, second


def _goes_on_as_if_run(prepared: Prepared, draft: Draft) -> bool:
    """Whether the draft is plain words that neither ask nor decline, and so take no call back."""
    if draft.calls or draft.cut or not draft.text.strip():
        return False
    return not declines(draft.text) and not prepared.markup.leftover(draft.text, prepared.sent)


def _with_guesses(prepared: Prepared, draft: Draft) -> Draft:
    """The draft as it was written, with a doubt on each call that has an undeclared argument."""
    slots = []
    for slot in draft.slots:
        call = slot.call
        checker = prepared.contract.checkers.get(call.name or "")
        if isinstance(call, ParsedCall) and checker and undeclared(call.arguments, checker.shape):
            call = structs.replace(call, doubt=call.doubt or _GUESSED)
        slots.append(replace(slot, call=call))
    return replace(draft, slots=tuple(slots))


def doubtful(prepared: Prepared, draft: Draft) -> Objection | None:
    """Objects to a call that the model may not have meant as it was read. The model is shown that reading."""
    notes = {place: _DOUBT_NOTE.format(doubt=slot.doubt) for place, slot in enumerate(draft.slots) if slot.doubt}
    if not notes:
        return None
    remedy = partial(about_calls, prepared, draft, "confirm", notes)
    return Objection("confirm", remedy, partial(_without_doubts, prepared, draft), step="confirm")


def _without_doubts(prepared: Prepared, draft: Draft) -> Draft:
    sure = tuple(slot for slot in draft.slots if not slot.doubt)
    doubted = [slot for slot in draft.slots if slot.doubt]
    is_begun = draft.begun is not None and draft.slots[0].doubt
    if is_begun or not (sure or draft.text.strip()):
        prepared.record.calls.append("invalid")
        raise InvalidToolCall(
            f"The call to {label(doubted[0].call)} that {prepared.name} wrote is in doubt and must not be run. "
            f"In the words for the model: {doubted[0].doubt}."
        )
    note_dropped(prepared, len(doubted), "were in doubt")
    given_up = (*draft.given_up, *(label(slot.call) for slot in doubted))
    return replace(draft, slots=sure, text="", preface=with_quoted(draft, doubted), given_up=given_up)


def invalid(prepared: Prepared, draft: Draft) -> Objection | None:
    """Objects to a call with a fault that the model has not been told of. It may correct it, ask, or give up."""
    if all(slot.is_told for slot in draft.slots if slot.finding):
        return None
    notes = {place: _note(slot) for place, slot in enumerate(draft.slots) if slot.finding}
    remedy = partial(about_calls, prepared, draft, "retry", notes)
    return Objection("retry", remedy, lambda: draft, _MOST_RETRIES, step="retried")


def still_invalid(prepared: Prepared, draft: Draft) -> Objection | None:
    """Objects to a call whose fault has outlasted the retries. A constraint comes next, where one may act."""
    faulty = [slot for slot in draft.slots if slot.finding]
    if not faulty:
        return None
    can_help = len(faulty) <= _MOST_CONSTRAINED and any(_tool_to_force(prepared, slot) for slot in faulty)
    remedy = partial(_constrain_all, prepared, draft)
    return Objection("constrain", remedy, partial(_passed_or_error, prepared, draft), limit=int(can_help))


def _note(slot: Slot) -> str:
    return _INVALID_NOTE.format(finding=slot.finding)


def _may_choose_values(prepared: Prepared, name: str, slot: Slot) -> bool:
    """Whether the caller has asked for a valid call at any price."""
    return prepared.contract.forced or name in prepared.contract.strict or slot.outcome == "forced"


def _tool_to_force(prepared: Prepared, slot: Slot) -> str | None:
    """The tool that the model chose, if a constraint may mend its call. No other tool's name is ever forced."""
    contract = prepared.contract
    call = slot.call
    if call.name is not None:
        names = [call.name] if call.name in contract.callable else []
    else:
        names = [name for name in contract.callable if name in call.raw]
        if not names and contract.forced:
            names = list(contract.callable)
    if len(names) != 1:
        return None
    if isinstance(call, BrokenCall) or _may_choose_values(prepared, names[0], slot):
        return names[0]
    return None


def _constrain_all(prepared: Prepared, draft: Draft) -> Revising:
    slots = list(draft.slots)
    for place, slot in enumerate(draft.slots):
        name = _tool_to_force(prepared, slot) if slot.finding else None
        if name is None:
            continue
        prepared.record.mending.append("constrained")
        request = after_calls(prepared.request, draft, [(slot.call, _note(slot))])
        kept = _valid_arguments(slot.call, prepared.contract.checkers[name])
        call = yield from force_call(prepared, "constrain", request, [name], kept=kept)
        slots[place] = _if_faithful(prepared, slot, checked(prepared, call))
    return prepared, replace(draft, slots=tuple(slots))


def _valid_arguments(written: ParsedCall | BrokenCall, checker: Checker) -> Json:
    """The arguments that a constraint must keep.

    A grammar fixes the order of keys, so a model that is left free skips those that it first wrote later.
    """
    if isinstance(written, BrokenCall):
        return {}
    faulty = {path[0] for path in checker.faulty_paths(written.arguments) if path}
    return {key: value for key, value in written.arguments.items() if key not in faulty and value is not None}


def _if_faithful(prepared: Prepared, slot: Slot, forced: Slot) -> Slot:
    """The constrained call if it is valid and keeps what the model meant, or else the slot as it was."""
    written = slot.call
    call = forced.call
    slot = replace(slot, is_told=True)
    if forced.finding or not isinstance(call, ParsedCall):
        return slot
    if isinstance(written, BrokenCall):
        may_choose = _may_choose_values(prepared, call.name, slot)
        if not says_the_same(written.raw, call.name, call.arguments, may_add=may_choose):
            return replace(slot, finding=f"{slot.finding}. A constraint would have changed its values")
    else:
        harmed, replaced = changed_paths(written.arguments, call.arguments, prepared.contract.checkers[call.name])
        if harmed:
            return replace(slot, finding=f"{slot.finding}. A constraint would have changed {pointer(harmed[0])}")
        if replaced:
            prepared.record.notices["value_replaced"] = f"{call.name}: {' '.join(map(pointer, replaced))}"[:300]
    return Slot(structs.replace(call, doubt=None), outcome="constrained")


def _passed_or_error(prepared: Prepared, draft: Draft) -> Draft:
    for slot in draft.slots:
        if slot.finding and not _may_pass(prepared, slot.call):
            prepared.record.calls.append("invalid")
            target = f" to {label(slot.call)}" if slot.call.name else ""
            cause = f"{prepared.name} wrote a tool call{target} that stayed invalid after mending"
            raise InvalidToolCall(
                f"{cause}, because {slot.finding}. A clearer tool description, fewer tools or a larger model may help.",
                public=f"{cause}.",
            )
    return draft


def _may_pass(prepared: Prepared, call: ParsedCall | BrokenCall) -> bool:
    """Whether an invalid call may be delivered.

    Where tools are ruled out, no unknown name is: clients match loosely.
    """
    contract = prepared.contract
    if prepared.entry.on_invalid_call != "pass" or isinstance(call, BrokenCall) or call.name in contract.strict:
        return False
    is_limited = prepared.entry.tools is not None or len(contract.callable) < len(contract.checkers)
    return call.name in contract.callable or not is_limited
