"""Embeddings."""

from starlette.routing import Route

from rawgate.pipeline.catalog import Catalog
from rawgate.pipeline.embedding import embed
from rawgate.protocols.base import Exchange
from rawgate.protocols.embeddings import OldOllamaEmbeddings, OllamaEmbed, OpenAiEmbeddings
from rawgate.server.generation import Generation
from rawgate.telemetry.hub import Telemetry


def routes(catalog: Catalog, telemetry: Telemetry) -> list[Route]:
    apis: dict[str, type[Exchange]] = {
        "/v1/embeddings": OpenAiEmbeddings,
        "/api/embed": OllamaEmbed,
        "/api/embeddings": OldOllamaEmbeddings,
    }
    return [Route(path, Generation(api, catalog, telemetry, embed), methods=["POST"]) for path, api in apis.items()]
