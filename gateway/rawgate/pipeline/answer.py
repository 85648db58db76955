"""The way of a request. Each step lives elsewhere."""

from functools import partial

from msgspec import structs

from rawgate.core.errors import RepetitionLoop
from rawgate.core.events import Emit, Finish, Usage
from rawgate.core.record import Record
from rawgate.core.request import Request
from rawgate.guards.sampling import stronger
from rawgate.pipeline.context import check_results, trim_to_fit
from rawgate.pipeline.draft import Flow, write_draft
from rawgate.pipeline.intake import take_in
from rawgate.pipeline.model import Model
from rawgate.pipeline.offload import offload
from rawgate.pipeline.outlet import Outlet
from rawgate.pipeline.policy import owed_calls
from rawgate.pipeline.settling import Ending, settle
from rawgate.pipeline.structured import structured_answer
from rawgate.pipeline.turn import Turn
from rawgate.prompt.thinking import is_thinking
from rawgate.schemas.contract import contract_for


async def answer(request: Request, model: Model, record: Record, emit: Emit) -> None:
    turn = await offload(record.size, partial(_begin, request, model, record, emit))
    check_results(turn)
    if model.entry.on_overflow == "trim":
        await trim_to_fit(turn)
    prepared = turn.request
    try:
        ending = await _reply(turn)
    except RepetitionLoop:
        if not turn.outlet.retract():
            raise
        turn.request = structs.replace(prepared, sampling=stronger(prepared.sampling))
        ending = await _reply(turn)
    await finish(turn, ending)


async def count_only(request: Request, model: Model, record: Record, emit: Emit) -> None:
    """Ends with the size of the prompt, whether it fits or not."""
    turn = await offload(record.size, partial(_begin, request, model, record, emit))
    count = await model.meter.count(model.as_sent(await turn.render(turn.request)), len(turn.images))
    record.expected_tokens, record.counting = count.tokens, count.counting
    await finish(turn, Ending())


def _begin(request: Request, model: Model, record: Record, emit: Emit) -> Turn:
    request = take_in(request, model, record)
    contract = contract_for(request)
    if flaws := contract.flaws:
        record.notices["schema_keyword_ignored"] = "; ".join(flaws[:5])
    if request.response_format and request.response_format.schema is None:
        record.notices["bare_json_mode"] = "a schema gives better answers"
    return Turn(model, request, contract, record, Outlet(emit, request.stream), owed_calls(request, model.entry))


async def _reply(turn: Turn) -> Ending:
    request, contract = turn.request, turn.contract
    if contract.answer and not contract.callable and not is_thinking(turn.model.family, request):
        return Ending(cut=await structured_answer(turn, contract.answer, None))
    # Text that may not be the reply is held, since what was sent cannot be withdrawn.
    flow: Flow = "reasoning" if contract.forced or contract.answer or turn.owed else "all"
    return await settle(turn, await write_draft(turn, request, await turn.render(request), flow))


async def finish(turn: Turn, ending: Ending) -> None:
    record = turn.record
    if ending.cut and turn.request.max_tokens is None:
        record.trips["output_limit"] = f"{record.output_tokens} tokens; see `max_tokens` and `context`"
    prompt_tokens = record.reported_tokens or record.expected_tokens or 0
    usage = Usage(prompt_tokens, record.output_tokens, record.cached_tokens, record.reasoning_tokens)
    event = Finish("length" if ending.cut else "tool_calls" if ending.calls else "stop", usage, ending.stop_word)
    record.outcome, record.finish = "ok", event.reason
    await turn.outlet.finish(ending.calls, event)
    if record.capture:
        record.reply = turn.outlet.reply
