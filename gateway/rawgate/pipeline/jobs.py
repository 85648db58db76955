"""Runs a request on its model, within its deadline."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from rawgate.core.errors import DeadlineExceeded
from rawgate.core.events import Emit
from rawgate.core.record import Record
from rawgate.core.request import Request
from rawgate.pipeline.answer import answer
from rawgate.pipeline.catalog import Catalog, Place
from rawgate.pipeline.model import Model
from rawgate.pipeline.raw import complete_raw

Job = Callable[[Request, Model, Record, Emit], Awaitable[None]]


async def run(job: Job | None, request: Request, place: Place, catalog: Catalog, record: Record, emit: Emit) -> None:
    """With no job given, the request is answered."""
    job = job or (answer if request.raw_prompt is None else complete_raw)
    seconds = place.entry.timeout_seconds
    try:
        async with asyncio.timeout(seconds - (time.monotonic() - record.started)):
            model = await catalog.model(place)
            _note(request, model, record)
            await job(request, model, record, emit)
    except TimeoutError:
        record.trips["deadline"] = f"{seconds:g} seconds"
        raise DeadlineExceeded(
            f"No reply within {seconds:g} seconds. Raise `timeout_seconds` to wait longer."
        ) from None


def _note(request: Request, model: Model, record: Record) -> None:
    window = model.engine.window
    record.family, record.window = model.family.name, window
    if model.narrowed:
        record.trips["memory_budget"] = f"the window is {window} tokens"
    if request.tools_left_out:
        record.notices["tools_left_out"] = " ".join(request.tools_left_out)[:200]
    if (request.asked_window or 0) > window:
        record.notices["window_ignored"] = f"`num_ctx` asks for {request.asked_window}, and `context` gives {window}"
