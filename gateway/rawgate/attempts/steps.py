"""Objections to valid calls that come at the wrong step: too early, or once too often."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NoReturn

from rawgate.attempts.base import Draft, Held, Objection, Prepared
from rawgate.attempts.feedback import about_calls, answer_to, with_results_as_words
from rawgate.attempts.slots import label, note_dropped
from rawgate.core.errors import CallOutOfOrder, ToolLoop
from rawgate.core.request import ToolCall
from rawgate.guards.gates import lacking
from rawgate.guards.steps import Cycle, Steps
from rawgate.parsing.events import ParsedCall

_EARLY_NOTE = (
    "This call was not run: {tools} must have succeeded first. Call that now and wait for its result, "
    "or tell the user why you cannot."
)
_LOOP_NOTE = (
    "This call was not run: you have made it {times} already, and its result did not change. "
    "Use that result, do something else, or tell the user what is still undone."
)
_REPEAT_NOTE = "Tell me the answer in plain words. Only if you need a new result for it, make the call again."


def out_of_order(prepared: Prepared, draft: Draft) -> Objection | None:
    """Objects to a call that comes before the ones that `requires` names for it."""
    requires = prepared.entry.requires
    if not requires:
        return None
    early = {}
    for place, call in enumerate(_calls(draft)):
        missing = lacking(call.name, requires, prepared.done, is_offered=call.name in prepared.contract.checkers)
        if missing:
            early[place] = " and ".join(f"`{name}`" for name in missing)
    if not early:
        return None
    order = "; ".join(f"{label(draft.slots[place].call)} needs {tools} first" for place, tools in early.items())[:300]
    notes = {place: _EARLY_NOTE.format(tools=tools) for place, tools in early.items()}
    remedy = partial(about_calls, prepared, draft, "requires", notes)
    give_up = partial(_without_early, prepared, draft, list(early), order)
    return Objection("requires", remedy, give_up, trip=("requires", order))


def _without_early(prepared: Prepared, draft: Draft, early: Sequence[int], order: str) -> Draft:
    """Drops the calls that came too early. A model that has been told may still write them side by side."""
    note_dropped(prepared, len(early), f"came too early: {order}")
    kept = tuple(slot for place, slot in enumerate(draft.slots) if place not in early)
    if not kept:
        raise CallOutOfOrder(
            f"{prepared.name} insists on a call that `requires` does not allow yet: {order}. "
            "Check that the earlier tool is offered, and that its results do not read as errors."
        )
    return replace(draft, slots=kept, given_up=(*draft.given_up, *(label(draft.slots[at].call) for at in early)))


def looping(prepared: Prepared, draft: Draft) -> Objection | None:
    """Objects to calls that begin a fruitless cycle once too often. In some families, already to the first repeat."""
    entry = prepared.entry
    if not draft.slots or not entry.stop_tool_loops or draft.begun:
        return None
    steps = Steps(prepared.history)
    calls = _calls(draft)
    cycle = steps.cycle(calls, entry.polling_tools, entry.max_polls)
    if cycle:
        note = _LOOP_NOTE.format(times="twice" if cycle.runs == 2 else f"{cycle.runs} times")
        remedy = partial(about_calls, prepared, draft, "tool_loop", dict.fromkeys(range(len(calls)), note))
        give_up = partial(_stuck, prepared, draft, cycle)
        return Objection("tool_loop", remedy, give_up, entry.loop_notes, ("tool_loop", " ".join(cycle.names)))
    if not _may_be_habit(prepared, draft) or not steps.just_ran(calls, entry.polling_tools):
        return None
    request = with_results_as_words(prepared.request, _REPEAT_NOTE)
    held = Held(draft, "repeat", frozenset(range(len(calls))))
    return Objection("repeat", partial(answer_to, prepared, request, held), lambda: draft)


def _may_be_habit(prepared: Prepared, draft: Draft) -> bool:
    """Whether the call may be a mere habit. Some models, with nothing left to do, make their last call again."""
    contract = prepared.contract
    if not prepared.family.repeats_calls or contract.forced or contract.answer or draft.cut:
        return False
    return prepared.history[-1].role == "tool"


def _stuck(prepared: Prepared, draft: Draft, cycle: Cycle) -> NoReturn:
    prepared.record.calls += ["dropped"] * len(draft.slots)
    raise ToolLoop(
        f"{prepared.name} keeps calling {', '.join(cycle.names)} with the same arguments and the same results. "
        "If the tool is meant to be polled, add it to `polling_tools`, which `max_polls` limits."
    )


def _calls(draft: Draft) -> list[ToolCall]:
    calls = [slot.call for slot in draft.slots]
    return [ToolCall("", call.name, call.arguments) for call in calls if isinstance(call, ParsedCall)]
