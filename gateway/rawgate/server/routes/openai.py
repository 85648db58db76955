"""OpenAI's routes that generate."""

from starlette.routing import Route

from rawgate.pipeline.catalog import Catalog
from rawgate.protocols.chat import Chat
from rawgate.protocols.completions import Completions
from rawgate.server.generation import Generation
from rawgate.telemetry.hub import Telemetry


def routes(catalog: Catalog, telemetry: Telemetry) -> list[Route]:
    return [
        Route("/v1/chat/completions", Generation(Chat, catalog, telemetry), methods=["POST"]),
        Route("/v1/completions", Generation(Completions, catalog, telemetry), methods=["POST"]),
    ]
