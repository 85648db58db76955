"""Runs a request on the first of its backends that works, and finds out which are at fault."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from rawgate.backends.http import Refusal
from rawgate.core.errors import BackendError, BackendRefused, BackendSilent, BackendUnavailable, GatewayError
from rawgate.core.record import Record
from rawgate.models.catalog import Catalog
from rawgate.models.routing import Route
from rawgate.models.upstream import Upstream

T = TypeVar("T")

_PROBE_PATIENCE = 5  # times `stall_seconds`, as for any first token


async def on_any_host(
    work: Callable[[Route], Awaitable[T]],
    route: Route,
    catalog: Catalog,
    record: Record,
    can_restart: Callable[[], bool],
) -> T:
    """Runs the work on each backend in turn, until one succeeds.

    An error may be the request's fault, so its backend is blamed only once another has served that request.
    """
    erring: list[tuple[Upstream, GatewayError]] = []
    while True:
        upstream = route.upstream
        record.backend = upstream.name
        try:
            result = await _watched(work, route, catalog, record)
        except (BackendUnavailable, BackendError, BackendSilent) as error:
            if isinstance(error, Refusal) and error.http_status < 500:
                raise BackendRefused(error.message, public=error.public) from None  # as the next would
            if isinstance(error, BackendUnavailable):
                upstream.fault = BackendUnavailable(error.public)  # other callers will be told
            elif isinstance(error, BackendError):
                erring.append((upstream, BackendUnavailable(error.public)))
            route = route.onward()
            if not route.hosts or not can_restart():
                raise
            record.notices["failed_over"] = f"from `{upstream.name}`: {error.public}"
        else:
            for failed, fault in erring:
                failed.fault = fault
            return result


async def _watched(work: Callable[[Route], Awaitable[T]], route: Route, catalog: Catalog, record: Record) -> T:
    """Runs the work, and marks its model as wedged if it stalls or generates nothing up to the deadline."""
    began = time.monotonic()
    entry = route.entry
    has_stalled = False
    try:
        return await work(route)
    except BackendSilent:
        has_stalled = True
        raise
    finally:
        waited = time.monotonic() - began
        is_late = time.monotonic() >= record.started + entry.timeout_seconds - 0.01
        was_silent = is_late and waited > entry.timeout_seconds / 2 and route.upstream.http.pulse.at < began
        if has_stalled or (was_silent and record.protocol != "embeddings"):
            probe = partial(_generate_a_token, route, catalog)
            route.upstream.wedged.add(route.listing.name, probe, _PROBE_PATIENCE * entry.stall_seconds)


async def _generate_a_token(route: Route, catalog: Catalog) -> None:
    model = await catalog.model(route, for_chat=False)
    await model.engine.read("a")
