"""Routes for those who watch the gateway: `/metrics`, and the status page at `/`."""

import asyncio
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from rawgate.pipeline.catalog import Catalog
from rawgate.telemetry.hub import Telemetry
from rawgate.telemetry.metrics import CONTENT_TYPE

_PATIENCE_SECONDS = 2  # a backend that hangs must not make a scrape time out


def routes(catalog: Catalog, telemetry: Telemetry) -> list[Route]:
    telemetry.metrics.expect(catalog.config.models)

    async def metrics(_: Request) -> Response:
        states, names = await asyncio.gather(catalog.states(), _names(catalog))
        telemetry.metrics.expect(names)
        telemetry.metrics.set_backends({name: state == "ok" for name, state in states.items()})
        return Response(await asyncio.to_thread(telemetry.metrics.exposition), media_type=CONTENT_TYPE)

    return [Route("/metrics", metrics)]


async def _names(catalog: Catalog) -> list[str]:
    with suppress(TimeoutError):
        return await asyncio.wait_for(catalog.names(), _PATIENCE_SECONDS)
    return list(catalog.config.models)
