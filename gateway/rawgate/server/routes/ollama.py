"""Ollama's API."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import NoReturn

from starlette.requests import ClientDisconnect
from starlette.requests import Request as HttpRequest
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from rawgate.core.errors import BackendUnavailable, GatewayError, InvalidRequest
from rawgate.core.events import Emit, Finish, Usage
from rawgate.core.record import Record
from rawgate.core.request import Json, Request
from rawgate.families.detect import detect
from rawgate.families.spec import Family
from rawgate.pipeline.catalog import Catalog, Place
from rawgate.pipeline.jobs import respond
from rawgate.protocols import ollama_models
from rawgate.protocols.base import read_body
from rawgate.protocols.ollama import OllamaChat, OllamaGenerate, error_body
from rawgate.protocols.ollama_models import Served
from rawgate.protocols.ollama_request import is_load
from rawgate.server.generation import Generation, receive_body
from rawgate.telemetry.hub import Telemetry

_MANAGEMENT = ("pull", "push", "create", "copy", "delete", "blobs/{digest:path}")
_MAX_SHOW_BODY = 2**20


def routes(catalog: Catalog, telemetry: Telemetry) -> list[Route]:
    models = _Models(catalog)
    return [
        Route("/api/chat", Generation(OllamaChat, catalog, telemetry, _load_or_respond), methods=["POST"]),
        Route("/api/generate", Generation(OllamaGenerate, catalog, telemetry, _load_or_respond), methods=["POST"]),
        Route("/api/tags", _endpoint(models.tags)),
        Route("/api/ps", _endpoint(models.running)),
        Route("/api/show", _endpoint(models.show), methods=["POST"]),
        Route("/api/version", _endpoint(_version)),
        *(Route(f"/api/{path}", _endpoint(_refuse), methods=["GET", "POST", "DELETE"]) for path in _MANAGEMENT),
    ]


async def _load_or_respond(request: Request, place: Place, catalog: Catalog, record: Record, emit: Emit) -> None:
    if not is_load(request):
        return await respond(request, place, catalog, record, emit)
    if request.unload:
        await (await place.upstream.backend()).unload(place.listing.name)
    record.outcome = "ok"
    return await emit(Finish("stop", Usage()))


class _Models:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    async def tags(self, _: HttpRequest) -> Json:
        async def tag(name: str) -> Json:
            return ollama_models.tag(await self._served(name, await self._catalog.locate(name)))

        tags = await _those_that_answer(map(tag, await self._catalog.names()))
        if not tags and "ok" not in (states := await self._catalog.states()).values():
            raise BackendUnavailable(" ".join(states.values()))
        return {"models": tags}

    async def running(self, _: HttpRequest) -> Json:
        async def row(name: str) -> Json | None:
            place = await self._catalog.locate(name)
            memory = (await (await place.upstream.backend()).loaded()).get(place.listing.name)
            return None if memory is None else ollama_models.running(await self._served(name, place), memory)

        return {"models": await _those_that_answer(map(row, await self._catalog.names()))}

    async def show(self, request: HttpRequest) -> Json:
        name = ollama_models.asked_name(read_body(await receive_body(request.receive, _MAX_SHOW_BODY)))
        place = await self._catalog.locate(name)
        return ollama_models.shown(await self._served(name, place), await self._capabilities(place))

    async def _served(self, name: str, place: Place) -> Served:
        listing, card = place.listing, await place.upstream.card(place.listing)
        return Served(
            name=name,
            revision=listing.revision,
            modified=listing.modified,
            size=listing.size,
            clues=card.clues,
            weights_format=card.weights_format,
            quantization=card.quantization,
            window=await self._catalog.window(place),
        )

    async def _capabilities(self, place: Place) -> list[str]:
        card = await place.upstream.card(place.listing)
        if card.embeds:
            return ["embedding"]
        family = await self._family(place)
        able = {
            "completion": True,
            "tools": family and family.call_patterns,
            "thinking": family and family.thinks != "never",
            "vision": card.vision,
        }
        return [word for word, can in able.items() if can]

    async def _family(self, place: Place) -> Family | None:
        library = self._catalog.library
        if name := await self._catalog.family_of(place):
            return library[name]
        # Some families are told apart only by the vocabulary.
        card = await (await place.upstream.backend()).describe(place.listing.name, fully=True)
        found = detect(card.clues, library.values())
        return found[0] if len(found) == 1 else None


async def _those_that_answer(rows: Iterable[Awaitable[Json | None]]) -> list[Json]:
    return [row for row in await asyncio.gather(*rows, return_exceptions=True) if isinstance(row, dict)]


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
            return JSONResponse(await reply(request))
        except GatewayError as error:
            return JSONResponse(error_body(error), error.status)
        except ClientDisconnect:
            return Response(status_code=400)

    return endpoint
