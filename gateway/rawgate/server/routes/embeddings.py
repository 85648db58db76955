"""Embeddings."""

from starlette.routing import Route

from rawgate.core.events import Emit
from rawgate.core.record import Record
from rawgate.core.request import Request
from rawgate.pipeline.catalog import Catalog
from rawgate.pipeline.embedding import embed
from rawgate.protocols.embeddings import EmbeddingRequest, OldOllamaEmbeddings, OllamaEmbed, OpenAiEmbeddings
from rawgate.server.generation import Generation
from rawgate.telemetry.hub import Telemetry


def routes(catalog: Catalog, telemetry: Telemetry) -> list[Route]:
    return [
        Route("/v1/embeddings", _Embedding(OpenAiEmbeddings, catalog, telemetry), methods=["POST"]),
        Route("/api/embed", _Embedding(OllamaEmbed, catalog, telemetry), methods=["POST"]),
        Route("/api/embeddings", _Embedding(OldOllamaEmbeddings, catalog, telemetry), methods=["POST"]),
    ]


class _Embedding(Generation):
    async def _work(self, request: Request, record: Record, emit: Emit) -> None:
        assert isinstance(request, EmbeddingRequest)
        place = await self._catalog.locate(request.model)
        record.model, record.backend = place.name, place.upstream.name
        self._telemetry.begin(record)
        await embed(request, place, self._catalog, record, emit)
