"""Runs a request within its limits, its deadline and its backend's capacity."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from rawgate.config import Limits
from rawgate.core.errors import DeadlineExceeded, InvalidRequest
from rawgate.core.events import Emit
from rawgate.core.record import Record
from rawgate.core.request import Request
from rawgate.pipeline.answer import answer, count_only
from rawgate.pipeline.catalog import Catalog, Place
from rawgate.pipeline.model import Model
from rawgate.pipeline.raw import complete_raw
from rawgate.pipeline.window import note_window

Job = Callable[[Request, Place, Catalog, Record, Emit], Awaitable[None]]

_MOST_STOPS, _LONGEST_STOP = 64, 256


async def run(job: Job, request: Request, place: Place, catalog: Catalog, record: Record, emit: Emit) -> None:
    _check_limits(request, catalog.config.limits)
    seconds = place.entry.timeout_seconds
    try:
        async with asyncio.timeout(seconds - (time.monotonic() - record.started)), place.upstream.admission:
            await job(request, place, catalog, record, emit)
    except TimeoutError:
        record.trips["deadline"] = f"{seconds:g} seconds"
        raise DeadlineExceeded(
            f"No reply within {seconds:g} seconds. Raise `timeout_seconds` to wait longer."
        ) from None


async def respond(request: Request, place: Place, catalog: Catalog, record: Record, emit: Emit) -> None:
    model = await _open(request, place, catalog, record)
    await (answer if request.raw_prompt is None else complete_raw)(request, model, record, emit)


async def count(request: Request, place: Place, catalog: Catalog, record: Record, emit: Emit) -> None:
    await count_only(request, await _open(request, place, catalog, record), record, emit)


async def _open(request: Request, place: Place, catalog: Catalog, record: Record) -> Model:
    model = await catalog.model(place)
    record.family = model.family.name
    note_window(record, model.engine.window, request.asked_window)
    if model.narrowed:
        record.trips["memory_budget"] = f"the window is {model.engine.window} tokens"
    if request.tools_left_out:
        record.notices["tools_left_out"] = " ".join(request.tools_left_out)[:200]
    return model


def _check_limits(request: Request, limits: Limits) -> None:
    messages = len(request.messages) + sum([len(message.calls[1:]) for message in request.messages])
    for what, size, most in (("messages", messages, limits.messages), ("tools", len(request.tools), limits.tools)):
        if size > most:
            raise InvalidRequest(f"The request has {size:,} {what}, and `limits.{what}` is {most:,}.", what)
    if len(request.stop) > _MOST_STOPS or any(len(word) > _LONGEST_STOP for word in request.stop):
        raise InvalidRequest(f"`stop` takes at most {_MOST_STOPS} words of {_LONGEST_STOP} characters.", "stop")
