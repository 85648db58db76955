"""The way of a request. Each step lives elsewhere."""

import asyncio

from msgspec import structs

from rawgate.backends.base import Completion
from rawgate.core.errors import DeadlineExceeded, InvalidRequest, InvalidToolCall
from rawgate.core.events import Call, Emit, Finish, Usage
from rawgate.core.request import Request, ToolCall, ToolChoice
from rawgate.parsing.events import BrokenCall, ParsedCall
from rawgate.pipeline.catalog import Catalog
from rawgate.pipeline.draft import Draft, Drafting
from rawgate.pipeline.intake import take_in
from rawgate.pipeline.model import Model
from rawgate.protocols.base import new_id


async def answer(request: Request, catalog: Catalog, emit: Emit) -> None:
    seconds = catalog.config.entry(request.model).timeout_seconds
    try:
        async with asyncio.timeout(seconds):
            await _answer(request, await catalog.model(await catalog.locate(request.model)), emit)
    except TimeoutError:
        raise DeadlineExceeded(
            f"No reply within {seconds:g} seconds. Raise `timeout_seconds` to wait longer."
        ) from None


async def _answer(request: Request, model: Model, emit: Emit) -> None:
    if request.response_format or request.tool_choice != ToolChoice() or not request.parallel_calls:
        raise InvalidRequest("rawgate cannot enforce `response_format`, `tool_choice` or `parallel_tool_calls`.")
    request = take_in(request, model)
    first = draft = await _draft(request, model, emit)
    if draft.declined and not draft.calls and not draft.text:
        draft = await _draft(structs.replace(request, tools=()), model, emit)
    for call in draft.calls:
        if isinstance(call, BrokenCall) and not call.cut:
            raise InvalidToolCall(f"`{model.name}` wrote a tool call that cannot be read: {call.problem}")
    calls = [call for call in draft.calls if isinstance(call, ParsedCall)]
    for call in calls:
        await emit(Call(ToolCall(new_id("call_"), call.name, call.arguments)))
    usage = Usage(first.end.prompt_tokens or 0, draft.end.output_tokens or 0, first.end.cached_tokens)
    await emit(Finish("length" if draft.end.cut else "tool_calls" if calls else "stop", usage, draft.stop_word))


async def _draft(request: Request, model: Model, emit: Emit) -> Draft:
    prompt = model.template.render(request)
    completion = Completion(
        prompt=prompt.removeprefix(model.card.bos or model.family.bos) if model.engine.adds_bos else prompt,
        max_tokens=min(request.max_tokens or model.engine.window, model.engine.window),
        sampling=request.sampling,
        stop=model.family.stop,
    )
    return await Drafting(model, request, completion, emit).run()
