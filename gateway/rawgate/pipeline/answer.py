"""The way of a request: a plan asks for attempts, and this loop runs them."""

from dataclasses import dataclass
from functools import partial

from rawgate.attempts.base import Attempt, Deciding, Draft, Ending, Prepared
from rawgate.attempts.consent import after_refusal, needing_consent, note_refusal
from rawgate.attempts.reply import completion, reply
from rawgate.core.errors import (
    BackendError,
    BackendSilent,
    BackendUnavailable,
    CallRefused,
    ContextLengthExceeded,
    ModelNotFound,
    Overloaded,
)
from rawgate.core.events import Call, Emit, Finish, Usage
from rawgate.core.offload import offload
from rawgate.core.record import Record
from rawgate.core.request import Request
from rawgate.models.catalog import Catalog
from rawgate.models.model import Model
from rawgate.models.routing import Route
from rawgate.pipeline.approvals import Approvals
from rawgate.pipeline.budget import Budget
from rawgate.pipeline.choices import each_choice
from rawgate.pipeline.failover import on_any_host
from rawgate.pipeline.generate import generate
from rawgate.pipeline.outlet import Outlet
from rawgate.pipeline.overflow import fit
from rawgate.pipeline.policy import lift_greedy
from rawgate.pipeline.prepare import prepare_for_window
from rawgate.pipeline.read_ahead import EndedTurn, ReadAhead
from rawgate.pipeline.render import render_for
from rawgate.pipeline.search import can_search, with_search

_CHECKING_WORK = 150  # checking a character of output can cost as much as rendering this many


@dataclass(frozen=True, slots=True)
class Pipeline:
    catalog: Catalog
    approvals: Approvals
    read_ahead: ReadAhead


async def answer(request: Request, route: Route, pipeline: Pipeline, record: Record, emit: Emit) -> None:
    await each_choice(request, partial(_choice, route, pipeline, record), emit)


async def _choice(route: Route, pipeline: Pipeline, record: Record, request: Request, emit: Emit) -> None:
    catalog = pipeline.catalog
    outlet = Outlet(emit, request)
    async with route.slot(record), catalog.using_window(route, request.asked_window):
        model = await catalog.model(route, for_chat=request.raw_prompt is None)
        model = await model.for_request(request)
        prepared = await prepare_for_window(request, model, record)
        try:
            prepared, budget, ending = await _reply(prepared, model, outlet)
        except ContextLengthExceeded:
            if outlet.seen or not can_search(prepared):
                raise
            prepared = await offload(request.size, partial(with_search, prepared))
            prepared, budget, ending = await _reply(prepared, model, outlet)
    held = await offload(request.size, partial(needing_consent, prepared, ending)) if prepared.entry.approve else []
    if held:  # without a slot, since a person may take minutes
        refused = await pipeline.approvals.refused(held, record, prepared.entry.approval_seconds)
        if refused and outlet.begun:  # beside a call to a tool that was not on offer
            raise CallRefused("A call of this step was not approved, so the one that was begun must not be run.")
        if refused:
            ending = await _tell_of_refusal(prepared, ending, refused, route, catalog, budget, outlet)
    text = outlet.said + ending.text
    budget.counts.note_reply(text, [event.call for event in ending.calls])
    if not ending.calls:  # before the last event, after which the client may leave and so cancel this task
        pipeline.read_ahead.schedule(
            EndedTurn(request, text, budget.usage.reasoning_tokens > 0, budget.cached), route, model
        )
    await _finish(ending, prepared, budget.usage, outlet)


async def _tell_of_refusal(
    prepared: Prepared,
    ending: Ending,
    refused: list[Call],
    route: Route,
    catalog: Catalog,
    budget: Budget,
    outlet: Outlet,
) -> Ending:
    """Tells the model that a person refused its call, and gets its new reply.

    It fails over by itself, and gives no error that is retried: a new start would put the call up again.
    """
    record = prepared.record
    note_refusal(prepared, ending, refused)

    async def tell(route: Route) -> Ending:
        async with route.slot(record), catalog.using_window(route, None):
            model = await catalog.model(route)
            model = await model.for_request(prepared.request)
            budget.counts.model = model
            return await _run(after_refusal(prepared, ending, refused, outlet.said), prepared, model, budget, outlet)

    try:
        return await on_any_host(tell, route, catalog, record, can_restart=lambda: True)
    except (BackendError, BackendSilent, BackendUnavailable, Overloaded, ModelNotFound) as error:
        lead = f"{record.trips['approval']}, and {prepared.name} could not be told so."
        raise CallRefused(f"The call to {lead} {error.message}", public=f"The call to {lead} {error.public}") from None


async def _reply(prepared: Prepared, model: Model, outlet: Outlet) -> tuple[Prepared, Budget, Ending]:
    prepared = await fit(prepared, model)
    prepared = await lift_greedy(prepared, model)
    budget = Budget(prepared, model)
    plan = reply(prepared) if prepared.request.raw_prompt is None else completion(prepared)
    return prepared, budget, await _run(plan, prepared, model, budget, outlet)


async def _run(plan: Deciding[Ending], prepared: Prepared, model: Model, budget: Budget, outlet: Outlet) -> Ending:
    step = await _advance(plan, None, prepared)
    while isinstance(step, Attempt):
        if step.purpose == "repetition":
            await outlet.retract()
        prompt = await render_for(model, prepared, step)
        draft = await generate(model.as_sent(prompt), step, prepared, model, budget, outlet)
        step = await _advance(plan, draft, prepared)
    return step


async def count_only(request: Request, route: Route, catalog: Catalog, record: Record, emit: Emit) -> None:
    """Replies with the size of the prompt, whether it fits or not."""
    async with route.slot(record), catalog.using_window(route, None):
        model = await catalog.model(route)
        model = await model.for_request(request)
        prepared = await prepare_for_window(request, model, record)
        prompt = model.as_sent(await render_for(model, prepared, Attempt("first", prepared.request)))
        count = await model.meter.count(prompt.text, len(prompt.images))
    record.tokens.expected = count.tokens
    record.tokens.counting = count.counting
    await _finish(Ending(), prepared, Usage(count.tokens), Outlet(emit, request))


async def _advance(plan: Deciding[Ending], draft: Draft | None, prepared: Prepared) -> Attempt | Ending:
    def decide() -> Attempt | Ending:
        try:
            return next(plan) if draft is None else plan.send(draft)
        except StopIteration as stop:
            ending: Ending = stop.value
            return ending

    written = len(draft.raw) if draft else 0
    return await offload(prepared.request.size + _CHECKING_WORK * written, decide)


async def _finish(ending: Ending, prepared: Prepared, usage: Usage, outlet: Outlet) -> None:
    record = prepared.record
    if ending.cut:
        finish = Finish("length", usage, ending.stop_word)
    elif ending.calls:
        finish = Finish("tool_calls", usage, ending.stop_word)
    else:
        finish = Finish("stop", usage, ending.stop_word)
    if ending.cut and prepared.request.max_tokens is None:
        record.trips["output_limit"] = f"{usage.output_tokens} tokens; see `max_tokens` and `context`"
    invalid = ending.outcomes.count("passed_invalid")
    if invalid:
        record.notices["invalid_call_passed"] = f"{invalid} of {len(ending.calls)}"
    record.calls += ending.outcomes
    await outlet.say(ending.text)
    record.outcome = "ok"
    record.finish = finish.reason
    await outlet.finish(ending.calls, finish)
