"""OpenAI's Responses API."""

from starlette.routing import Route

from rawgate.pipeline.catalog import Catalog
from rawgate.protocols.responses import Responses
from rawgate.server.generation import Generation
from rawgate.telemetry.hub import Telemetry


def routes(catalog: Catalog, telemetry: Telemetry) -> list[Route]:
    return [Route("/v1/responses", Generation(Responses, catalog, telemetry), methods=["POST"])]
