"""Runs a request on its model, within its deadline."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from rawgate.config import Limits
from rawgate.core.errors import DeadlineExceeded, InvalidRequest
from rawgate.core.events import Emit
from rawgate.core.record import Record
from rawgate.core.request import Request
from rawgate.pipeline.answer import answer
from rawgate.pipeline.catalog import Catalog, Place
from rawgate.pipeline.model import Model
from rawgate.pipeline.raw import complete_raw

_MOST_STOPS, _LONGEST_STOP = 64, 256
Job = Callable[[Request, Model, Record, Emit], Awaitable[None]]


async def run(job: Job | None, request: Request, place: Place, catalog: Catalog, record: Record, emit: Emit) -> None:
    """With no job given, the request is answered."""
    job = job or (answer if request.raw_prompt is None else complete_raw)
    _check_limits(request, catalog.config.limits)
    seconds = place.entry.timeout_seconds
    try:
        async with asyncio.timeout(seconds - (time.monotonic() - record.started)), place.upstream.admission:
            model = await catalog.model(place)
            _note(request, model, record)
            await job(request, model, record, emit)
    except TimeoutError:
        record.trips["deadline"] = f"{seconds:g} seconds"
        raise DeadlineExceeded(
            f"No reply within {seconds:g} seconds. Raise `timeout_seconds` to wait longer."
        ) from None


def _check_limits(request: Request, limits: Limits) -> None:
    messages = len(request.messages) + sum([len(message.calls[1:]) for message in request.messages])
    for what, count, most in (("messages", messages, limits.messages), ("tools", len(request.tools), limits.tools)):
        if count > most:
            raise InvalidRequest(f"The request has {count:,} {what}, and `limits.{what}` is {most:,}.", what)
    if len(request.stop) > _MOST_STOPS or any(len(word) > _LONGEST_STOP for word in request.stop):
        raise InvalidRequest(f"`stop` takes at most {_MOST_STOPS} words of {_LONGEST_STOP} characters.", "stop")


def _note(request: Request, model: Model, record: Record) -> None:
    window = model.engine.window
    record.family, record.window = model.family.name, window
    if model.narrowed:
        record.trips["memory_budget"] = f"the window is {window} tokens"
    if request.tools_left_out:
        record.notices["tools_left_out"] = " ".join(request.tools_left_out)[:200]
    if (request.asked_window or 0) > window:
        record.notices["window_ignored"] = f"`num_ctx` asks for {request.asked_window}, and `context` gives {window}"
