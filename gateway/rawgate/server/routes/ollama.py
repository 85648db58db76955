"""The routes of Ollama's API that describe models."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NoReturn

from starlette.requests import ClientDisconnect
from starlette.requests import Request as HttpRequest
from starlette.responses import Response
from starlette.routing import Route

from rawgate.backends.base import Card
from rawgate.core.errors import BackendUnavailable, GatewayError, InvalidRequest
from rawgate.core.request import Json
from rawgate.families.spec import Family
from rawgate.models import routing
from rawgate.models.catalog import Catalog
from rawgate.models.learnt import obstacle
from rawgate.protocols.base import read_body
from rawgate.protocols.ollama import error_body
from rawgate.server.body import Bodies
from rawgate.server.routes import ollama_models
from rawgate.server.routes.shared import JsonReply, allowed_route, rows_of

_MANAGEMENT = ("pull", "push", "create", "copy", "delete", "blobs/{digest:path}")
_MAX_SHOW_BODY = 2**20


def routes(catalog: Catalog, bodies: Bodies) -> list[Route]:
    models = _Models(catalog, bodies)
    return [
        Route("/api/tags", _endpoint(models.tags)),
        Route("/api/ps", _endpoint(models.running)),
        Route("/api/show", _endpoint(models.show), methods=["POST"]),
        Route("/api/version", _endpoint(_version)),
        *(Route(f"/api/{path}", _endpoint(_refuse), methods=["GET", "POST", "DELETE"]) for path in _MANAGEMENT),
    ]


class _Models:
    def __init__(self, catalog: Catalog, bodies: Bodies) -> None:
        self._bodies = bodies
        self._catalog = catalog

    async def tags(self, request: HttpRequest) -> Json:
        async def tag(name: str) -> Json:
            route = await allowed_route(self._catalog, request, name)
            card, _ = await self._described(route)
            return ollama_models.tag(name, route.listing, card)

        tags = await rows_of(await self._catalog.names(), tag)
        if not tags and "ok" not in (states := await self._catalog.states()).values():
            raise BackendUnavailable(" ".join(states.values()))
        return {"models": tags}

    async def running(self, request: HttpRequest) -> Json:
        asked: dict[str, asyncio.Task[dict[str, Json]]] = {}  # each backend once

        async def row(name: str) -> Json | None:
            route = await allowed_route(self._catalog, request, name)
            backend = await route.upstream.backend()
            if route.upstream.name not in asked:
                asked[route.upstream.name] = asyncio.create_task(backend.loaded())
            loaded = await asked[route.upstream.name]
            if route.listing.name not in loaded:
                return None
            card, window = await self._described(route)  # for a backend that does not say what it has loaded
            return ollama_models.running(
                ollama_models.tag(name, route.listing, card), window, loaded[route.listing.name]
            )

        return {"models": await rows_of(await self._catalog.names(), row)}

    async def show(self, request: HttpRequest) -> Json:
        with self._bodies.room() as body:
            limit = min(_MAX_SHOW_BODY, self._bodies.limits.body_bytes)
            name = ollama_models.asked_name(read_body(await body.receive(request.scope, request.receive, limit)))
        route = await allowed_route(self._catalog, request, name)
        card, window = await self._described(route)
        return ollama_models.shown(name, route.listing, card, window, await self._capabilities(route))

    async def _described(self, route: routing.Route) -> tuple[Card, int]:
        return await route.upstream.card(route.listing), await self._catalog.window(route)

    async def _capabilities(self, route: routing.Route) -> list[str]:
        card = await route.upstream.card(route.listing)
        if card.embeds:
            return ["embedding"]
        family = await self._family(route)
        able = {"completion": True, "tools": False, "thinking": False, "vision": card.vision}
        if family:
            able["tools"] = bool(family.call_patterns)
            able["thinking"] = family.thinks != "never"
            able["insert"] = family.suffix is not None
        elif not obstacle(card, route.entry.template):  # its first request learns a family, which always has calls
            able["tools"] = True
            able["thinking"] = card.thinks
        return [word for word, can in able.items() if can]

    async def _family(self, route: routing.Route) -> Family | None:
        choice = await self._catalog.family_of(route)
        if choice:
            return choice.family
        # Some families are told apart only by the vocabulary.
        card = await (await route.upstream.backend()).describe(route.listing.name, fully=True)
        return await self._catalog.chooser.known(route.entry, card)


async def _version(_: HttpRequest) -> Json:
    return {"version": ollama_models.API_VERSION}


async def _refuse(_: HttpRequest) -> NoReturn:
    raise InvalidRequest(
        "This is rawgate, which serves models but does not pull, push, create, copy or delete them. "
        "For that, point OLLAMA_HOST at Ollama itself."
    )


def _endpoint(reply: Callable[[HttpRequest], Awaitable[Json]]) -> Callable[[HttpRequest], Awaitable[Response]]:
    async def endpoint(request: HttpRequest) -> Response:
        try:
            return JsonReply(await reply(request))
        except GatewayError as error:
            return JsonReply(error_body(error), error.status, dict(error.headers))
        except ClientDisconnect:
            return Response(status_code=400)

    return endpoint
