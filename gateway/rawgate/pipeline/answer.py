"""The way of a request. Each step lives elsewhere."""

from dataclasses import dataclass, field
from functools import partial

from rawgate.core.events import Call, Emit, Finish, Usage
from rawgate.core.record import Record
from rawgate.core.request import Request
from rawgate.pipeline.catalog import Catalog, Place
from rawgate.pipeline.context import check_results, trim_to_fit
from rawgate.pipeline.draft import Draft, write_draft
from rawgate.pipeline.intake import take_in
from rawgate.pipeline.mending import make_call, mend_calls
from rawgate.pipeline.offload import offload
from rawgate.pipeline.outlet import Outlet
from rawgate.pipeline.structured import structured_answer
from rawgate.pipeline.turn import Turn
from rawgate.pipeline.words import in_words
from rawgate.prompt.thinking import is_thinking
from rawgate.schemas.contract import contract_for


@dataclass
class Ending:
    calls: list[Call] = field(default_factory=list)
    cut: bool = False
    stop_word: str | None = None


async def answer(request: Request, place: Place, catalog: Catalog, record: Record, emit: Emit) -> None:
    contract = await offload(request.size, partial(contract_for, request))
    if flaws := contract.flaws:
        record.notices["schema_keyword_ignored"] = "; ".join(flaws[:5])
    if request.response_format and request.response_format.schema is None:
        record.notices["bare_json_mode"] = "a schema gives better answers"
    model = await catalog.model(place)
    record.family, record.window = model.family.name, model.engine.window
    turn = Turn(
        model, await offload(request.size, partial(take_in, request, model, record)), contract, record, Outlet(emit)
    )
    check_results(turn)
    if model.entry.on_overflow == "trim":
        await trim_to_fit(turn)
    await _finish(turn, await _reply(turn))


async def _finish(turn: Turn, ending: Ending) -> None:
    record = turn.record
    prompt_tokens = record.reported_tokens or record.expected_tokens or 0
    usage = Usage(prompt_tokens, record.output_tokens, record.cached_tokens, record.reasoning_tokens)
    finish = Finish("length" if ending.cut else "tool_calls" if ending.calls else "stop", usage, ending.stop_word)
    record.outcome, record.finish = "ok", finish.reason
    await turn.outlet.finish(ending.calls, finish)
    if record.capture:
        record.reply = turn.outlet.reply


async def _reply(turn: Turn) -> Ending:
    request, contract = turn.request, turn.contract
    if contract.answer and not contract.callable and not is_thinking(turn.model.family, request):
        return Ending(cut=await structured_answer(turn, contract.answer, None))
    holds_text = contract.forced or contract.answer
    return await _settle(
        turn, await write_draft(turn, request, await turn.render(request), "reasoning" if holds_text else "all")
    )


async def _settle(turn: Turn, draft: Draft) -> Ending:
    contract = turn.contract
    calls = await mend_calls(turn, draft) if contract.callable else []
    if calls or (draft.cut and contract.callable and (draft.calls or not draft.text)):
        if contract.forced and not contract.answer:
            await turn.outlet.say(draft.text)
        return Ending(calls, draft.cut)
    if contract.forced:
        calls = await make_call(turn, draft, contract.callable)
        return Ending(calls, cut=not calls)
    if contract.answer:
        return Ending(cut=await structured_answer(turn, contract.answer, draft))
    if (draft.calls and not draft.cut) or (draft.declined and not draft.text.strip()):
        draft = await in_words(turn, draft)
    return Ending(cut=draft.cut, stop_word=draft.stop_word)
