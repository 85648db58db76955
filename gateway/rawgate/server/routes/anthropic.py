"""Anthropic's Messages API."""

from starlette.routing import Route

from rawgate.pipeline.catalog import Catalog
from rawgate.pipeline.jobs import count
from rawgate.protocols.messages import Messages, TokenCount
from rawgate.server.generation import Generation
from rawgate.telemetry.hub import Telemetry


def routes(catalog: Catalog, telemetry: Telemetry) -> list[Route]:
    return [
        Route("/v1/messages", Generation(Messages, catalog, telemetry), methods=["POST"]),
        Route("/v1/messages/count_tokens", Generation(TokenCount, catalog, telemetry, count), methods=["POST"]),
    ]
