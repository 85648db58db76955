"""Routes that describe the gateway: its models, and whether it is up and ready."""

import asyncio
from functools import partial

from starlette.requests import Request
from starlette.routing import Route

from rawgate.config.rules import rules_digest
from rawgate.core.errors import BackendUnavailable
from rawgate.core.request import Json
from rawgate.models.catalog import Catalog
from rawgate.models.fingerprint import Fingerprints
from rawgate.server.routes.shared import JsonReply, allowed_route, rows_of


def routes(catalog: Catalog) -> list[Route]:
    fingerprints = Fingerprints(catalog)

    async def describe(request: Request, name: str) -> Json:
        route = await allowed_route(catalog, request, name)
        window = await catalog.known_window(route)
        return {
            "id": name,
            "object": "model",
            "created": 0,
            "owned_by": route.upstream.name,
            "max_model_len": window,
            # Anthropic's clients read these.
            "type": "model",
            "display_name": name,
            "created_at": "1970-01-01T00:00:00Z",
            "max_input_tokens": window,
            "rawgate": fingerprints.of(route),
        }

    async def models(request: Request) -> JsonReply:
        data = await rows_of(await catalog.names(), partial(describe, request))
        if not data and "ok" not in (states := await catalog.states()).values():
            raise BackendUnavailable(" ".join(states.values()))
        return JsonReply({"object": "list", "data": data})

    async def model(request: Request) -> JsonReply:
        name = request.path_params["name"]
        if "no-cache" in request.headers.get("cache-control", ""):  # the model may just have been replaced
            route = await allowed_route(catalog, request, name)
            await asyncio.gather(*(upstream.refreshed() for upstream, _ in route.hosts))
        return JsonReply(await describe(request, name))

    async def root(_: Request) -> JsonReply:
        """Tells a person that the base URL is right, and `launch` which rules are in force."""
        message = "This is the base URL for OpenAI clients. GET /v1/models lists the models."
        return JsonReply({"name": "rawgate", "message": message, "rules": rules_digest(catalog.config)})

    async def health(_: Request) -> JsonReply:
        return JsonReply({"status": "ok"})

    async def ready(_: Request) -> JsonReply:
        # Anyone may ask, so the reply holds no address.
        states = {name: "ok" if state == "ok" else "down" for name, state in (await catalog.states()).items()}
        is_ready = "ok" in states.values()
        return JsonReply({"status": "ok" if is_ready else "down", "backends": states}, 200 if is_ready else 503)

    return [
        Route("/v1", root),
        Route("/v1/", root),
        Route("/v1/models", models),
        Route("/v1/models/{name:path}", model),
        Route("/health", health),
        Route("/ready", ready),
    ]
