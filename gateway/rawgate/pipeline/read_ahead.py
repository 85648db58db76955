"""Has an idle backend read the start of a conversation's next prompt while the person types.

A template may drop a turn's reasoning, or move the tools, once the next turn begins. All that follows must then be
read again, and it is known as soon as the turn ends.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from msgspec import structs

from rawgate.attempts.base import Attempt
from rawgate.core.errors import GatewayError
from rawgate.core.record import Record
from rawgate.core.request import Message, Request, ToolChoice
from rawgate.core.texts import shared_length
from rawgate.models.model import Model
from rawgate.models.routing import Route
from rawgate.pipeline.overflow import fit
from rawgate.pipeline.prepare import prepare_for_window
from rawgate.pipeline.render import render_for

_LEAST = 200  # characters that are worth a request
_PIECE_SECONDS = 0.5  # a server finishes its batch even after a hang-up, so a real request may wait this long
_NEXT_QUESTION = Message("user", ("Go on.",))


@dataclass(frozen=True, slots=True)
class EndedTurn:
    """A request that ended in an answer."""

    request: Request  # as the caller sent it
    answer: str
    has_reasoning: bool
    cached: str  # the last prompt and its output, which the backend holds


@dataclass(frozen=True, slots=True)
class ReadAhead:
    count: Callable[[str, int], None]  # is given a model's name, and tokens that were read for it

    def schedule(self, turn: EndedTurn, route: Route, model: Model) -> None:
        request = turn.request
        is_chat = request.raw_prompt is None and not request.unfinished and not request.only_warms
        has_cache = bool(model.engine.cache_remedy) and not model.card.remote
        if model.entry.read_ahead and is_chat and has_cache and _stays_loaded(request, model):
            route.upstream.when_idle(partial(self._read, turn, route, model))

    async def _read(self, turn: EndedTurn, route: Route, model: Model) -> None:
        """A fault here harms nobody. The next request will meet it too, and report it."""
        with suppress(GatewayError, TimeoutError):
            async with asyncio.timeout(model.entry.timeout_seconds):
                prefix = await _next_prefix(turn, model)
                cached = shared_length(prefix, turn.cached)
                if len(prefix) - cached >= _LEAST:
                    await self._read_in_pieces(prefix, cached, route, model)

    async def _read_in_pieces(self, prefix: str, done: int, route: Route, model: Model) -> None:
        count = await model.meter.count(prefix)
        size = _LEAST
        while done < len(prefix):
            if count.tokens >= model.engine.allotted or not await _is_loaded(route, model):
                return
            stop = _end_of_piece(prefix, done + size)
            began = time.monotonic()
            end = await model.engine.read(prefix[:stop])
            seconds = max(time.monotonic() - began, _PIECE_SECONDS / 4)
            self.count(model.name, _tokens_read(end.prompt_tokens, end.cached_tokens, model, prefix[done:stop]))
            size = max(int(size * _PIECE_SECONDS / seconds), _LEAST)
            done = stop
        model.cache.note_checkpoint(prefix)


def _stays_loaded(request: Request, model: Model) -> bool:
    keep_alive = model.entry.keep_alive if request.keep_alive is None else request.keep_alive
    return keep_alive is None or any(digit in "123456789" for digit in str(keep_alive))


async def _is_loaded(route: Route, model: Model) -> bool:
    """Whether the model is in memory with our window. Any other request would load it."""
    window = await route.upstream.loaded_window(route.listing)
    backend = await route.upstream.backend()
    if backend.resizes and model.card.weights_format == "gguf":
        return window == model.engine.allotted
    return window is not None


async def _next_prefix(turn: EndedTurn, model: Model) -> str:
    """The next prompt up to its user turn, as far as it is the same whether or not the reasoning is sent back."""
    prefix = await _prefix_after(turn, Message("assistant", (turn.answer,)), model)
    if not turn.has_reasoning:
        return prefix
    with_reasoning = await _prefix_after(turn, Message("assistant", (turn.answer,), "A thought."), model)
    return prefix[: shared_length(prefix, with_reasoning)]


async def _prefix_after(turn: EndedTurn, answer: Message, model: Model) -> str:
    messages = (*turn.request.messages, answer, _NEXT_QUESTION)
    request = structs.replace(turn.request, messages=messages, tool_choice=ToolChoice())
    prepared = await prepare_for_window(request, model, Record("read_ahead"))
    prepared = await fit(prepared, model)
    prompt = model.as_sent(await render_for(model, prepared, Attempt("first", prepared.request)))
    if prompt.images:
        return ""
    return model.before_user_turn(prompt.text)


def _end_of_piece(text: str, place: int) -> int:
    """Where to cut the text: before the next space, where tokens seldom join."""
    space = text.find(" ", place, place + _LEAST)
    end = place if space < 0 else space
    return len(text) if len(text) - end < _LEAST else end


def _tokens_read(prompt_tokens: int | None, cached_tokens: int | None, model: Model, piece: str) -> int:
    if prompt_tokens is None or cached_tokens is None:
        return model.meter.size(piece)
    return max(prompt_tokens - cached_tokens, 0)
