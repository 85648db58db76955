"""Routes for those who watch the gateway: `/metrics`, and the status page at `/`."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from rawgate.backends.base import Listing
from rawgate.core.errors import GatewayError
from rawgate.models import routing
from rawgate.models.catalog import Catalog
from rawgate.models.choice import Choice
from rawgate.models.upstream import Upstream
from rawgate.server.access import caller_of
from rawgate.server.routes.shared import rows_of
from rawgate.server.services import Services
from rawgate.server.status import PAGE, ModelRow, Snapshot, render
from rawgate.server.status.search import Search
from rawgate.telemetry.hub import Telemetry
from rawgate.telemetry.metrics import CONTENT_TYPE

_PATIENCE_SECONDS = 2  # a backend that hangs must not hold up a scrape or the page


def routes(catalog: Catalog, services: Services) -> list[Route]:
    telemetry = services.telemetry
    telemetry.metrics.expect(catalog.config.models)
    table = ModelTable(catalog, telemetry)

    async def metrics(_: Request) -> Response:
        states, names = await asyncio.gather(catalog.states(), catalog.names())
        telemetry.metrics.expect(names)
        telemetry.metrics.set_backends({name: state == "ok" for name, state in states.items()})
        exposition = await asyncio.to_thread(telemetry.metrics.exposition, names)
        return Response(exposition, media_type=CONTENT_TYPE)

    async def page(request: Request) -> Response:
        search = Search.of(request.query_params)
        states, models = await asyncio.gather(catalog.states(), table.rows())
        recent = telemetry.recent
        viewer = caller_of(request.scope)
        since = _moment(request, "since")
        steps = services.approvals.steps()
        snapshot = Snapshot(
            now=time.time(),
            since=since,
            before=_moment(request, "before"),
            search=search,
            viewer=viewer,
            backends=[(name, catalog.config.backends[name].url, state) for name, state in states.items()],
            models=models,
            held_steps=steps,
            decided={held.id: held.decision.result() for step in steps for held in step if held.decision.done()},
            closed=services.approvals.closed_since(since) if since else [],
            rows=recent.rows(),
            total=recent.total,
            total_breaks=recent.total_breaks,
            total_alarms=recent.total_alarms.copy(),
            in_flight=list(telemetry.in_flight.values()),
            reload_error=telemetry.reload_error,
            shows_text=telemetry.shows_text,
            links_review=services.turns is not None and viewer.may_review,
        )
        return HTMLResponse(await asyncio.to_thread(render, snapshot), headers=PAGE.headers)

    return [Route("/metrics", metrics), Route("/", page)]


def _moment(request: Request, name: str) -> float:
    with suppress(ValueError):
        return float(request.query_params.get(name, 0))
    return 0


async def _loaded(upstream: Upstream) -> set[str] | None:
    """The models that a backend has in memory, or None if it does not say. Asking loads and evicts none."""
    if not upstream.is_healthy:
        return None
    with suppress(GatewayError, TimeoutError):
        async with asyncio.timeout(_PATIENCE_SECONDS):
            backend = await upstream.backend()
            return set(await backend.loaded())
    return None


def _hosts(route: routing.Route, loaded: dict[str, set[str] | None]) -> tuple[tuple[str, bool | None], ...]:
    hosts = []
    for upstream, listing in route.hosts:
        names = loaded[upstream.name]
        hosts.append((upstream.name, None if names is None else listing.name in names))
    return tuple(hosts)


class ModelTable:
    def __init__(self, catalog: Catalog, telemetry: Telemetry) -> None:
        self._catalog = catalog
        self._telemetry = telemetry
        self._families: dict[str, tuple[Listing, Choice | None]] = {}

    async def rows(self) -> list[ModelRow]:
        upstreams = self._catalog.upstreams
        names = await self._catalog.names()
        answers = await asyncio.gather(*map(_loaded, upstreams.values()))
        loaded = dict(zip(upstreams, answers, strict=True))
        self._families = {name: self._families[name] for name in names if name in self._families}
        until = asyncio.get_running_loop().time() + _PATIENCE_SECONDS
        return await rows_of(names, partial(self._row, until, loaded))

    async def _row(self, until: float, loaded: dict[str, set[str] | None], name: str) -> ModelRow:
        try:
            async with asyncio.timeout_at(until):
                route = await self._catalog.route(name)
                window = await self._catalog.known_window(route)
                choice = await self._family(route)
                hosts = _hosts(route, loaded)
                if choice is None:
                    return ModelRow(name, hosts, None, window)
                notes = choice.learnt.notes if choice.learnt else ()
                return ModelRow(name, hosts, choice.family.name, window, notes=notes)
        except GatewayError as error:
            return ModelRow(name, problem=error.public)
        except TimeoutError:
            return ModelRow(name, problem=f"Its backend did not answer in {_PATIENCE_SECONDS} seconds.")

    async def _family(self, route: routing.Route) -> Choice | None:
        """Detection is too slow to repeat for thousands. Only a new listing or a request can change its result."""
        listing, family = self._families.get(route.name, (None, None))
        if listing != route.listing or route.name in self._telemetry.metrics.in_flight:
            family = await self._catalog.family_of(route)
            self._families[route.name] = (route.listing, family)
        return family
