"""Fits a history into the window before anything is generated, or refuses what plainly cannot fit."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from msgspec import structs

from rawgate.attempts.base import Attempt, Prepared
from rawgate.core import model_json
from rawgate.core.errors import ContextLengthExceeded
from rawgate.core.offload import offload
from rawgate.counting.estimate import estimate
from rawgate.models.model import Model
from rawgate.parsing.writing import close_reasoning
from rawgate.pipeline.render import render_for, with_template
from rawgate.prompt.trimming import framing_of, trim

_MOST_TRIMS = 6
_SUSPECT = 32  # characters for each token of the window; a shorter request is cheap to render
_HEAVY = 4_000_000  # characters, whose rendering holds up other streams whatever the window
_SLICE = 2**16  # characters that are estimated at a time


async def fit(prepared: Prepared, model: Model) -> Prepared:
    request = prepared.request
    if prepared.entry.on_overflow == "trim" and request.messages:
        return await _trimmed(prepared, model)
    if request.size > min(_SUSPECT * model.engine.window, _HEAVY):
        await offload(request.size, partial(_refuse_if_plainly_too_long, prepared, model))
    return prepared


def too_long(model: Model, tokens: int) -> ContextLengthExceeded:
    return ContextLengthExceeded(model.engine.window, tokens, _how_to_widen(model, tokens))


async def _trimmed(whole: Prepared, model: Model) -> Prepared:
    """Trims the history until the window has room for a reply. What still does not fit is refused later."""
    meter = model.meter
    window = model.engine.window
    room = window - min(whole.output_limit, window // 8)
    prepared = whole
    excess = 0

    def shorten() -> Prepared:
        framing = framing_of(model.template, meter.size)
        trimmed = trim(whole.request.messages, excess, room, meter.size, framing)
        if trimmed.shortened or trimmed.dropped:
            notice = f"{trimmed.shortened} results shortened, {trimmed.dropped} messages dropped"
            whole.record.notices["trimmed"] = notice
        return replace(whole, request=structs.replace(whole.request, messages=trimmed.messages))

    for _ in range(_MOST_TRIMS):
        prompt = await render_for(model, prepared, Attempt("first", prepared.request))
        count = await meter.count(prompt.text, len(prompt.images))
        if count.tokens <= room:
            break
        if excess:  # the last cut fell short, so the next takes a margin
            excess += room // 50
        excess += count.tokens - room
        prepared = await with_template(model, whole, whole.request.size, shorten)
    return prepared


def _refuse_if_plainly_too_long(prepared: Prepared, model: Model) -> None:
    """Refuses a huge request from a sample of its text, since rendering would copy it several times."""
    texts = list(_certain_texts(prepared))
    read = 0
    guessed = 0
    floor = 0
    for text in texts:
        for start in range(0, len(text), _SLICE):
            part = text[start : start + _SLICE]
            part_guess, part_floor = estimate(part)
            read += len(part)
            guessed += part_guess
            floor += part_floor - 1  # a word may lie across the cut
            if floor > model.engine.window:
                tokens = guessed * sum(map(len, texts)) // read
                prepared.record.tokens.expected = tokens
                prepared.record.tokens.counting = "estimate"
                raise too_long(model, tokens)


def _certain_texts(prepared: Prepared) -> Iterator[str]:
    """What every template shows. Old reasoning is not among it, also where it stands in the text."""
    request = prepared.request
    reasoning_end = close_reasoning(prepared.family).strip()
    yield request.raw_prompt or ""
    for tool in request.tools:
        if not tool.deferred:
            yield tool.description
    for message in request.messages:
        for part in message.parts:
            if not isinstance(part, str):
                continue
            if message.role == "assistant" and reasoning_end:
                part = part.rpartition(reasoning_end)[2]
            yield part
        for call in message.calls:
            yield model_json.dumps(call.arguments)


def _how_to_widen(model: Model, tokens: int) -> str:
    if model.engine.shortage:
        return model.engine.shortage
    card = model.card
    wider = min(1 << (tokens + tokens // 8).bit_length(), card.trained_window or 2**31)
    if wider <= tokens:
        return "That is beyond what the model was trained for. Shorten the history, or set `on_overflow: trim`."
    if model.narrowed:
        return f"To raise the limit, raise the backend's `memory_budget` and set `context: {wider}`."
    if card.fixed_window and card.fixed_window <= tokens:
        also = f", and set `context: {wider}`" if model.entry.context else ""
        flag = f" (`{card.window_flag} {wider}`)" if card.window_flag else ""
        return f"To raise the limit, restart the backend with a window of {wider}{flag}{also}."
    return f"To raise the limit, set `context: {wider}` for `{model.name}` under `models` in the config."
