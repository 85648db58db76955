"""OpenAI's Responses API."""

from starlette.routing import Route

from rawgate.pipeline.catalog import Catalog
from rawgate.telemetry.hub import Telemetry


def routes(catalog: Catalog, telemetry: Telemetry) -> list[Route]:
    return []
