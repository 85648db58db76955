"""The routes on which a model works: one line for each."""

from starlette.routing import Route
from starlette.types import ASGIApp

from rawgate.models.catalog import Catalog
from rawgate.protocols.chat import Chat
from rawgate.protocols.completions import Completions
from rawgate.protocols.embeddings import OldOllamaEmbeddings, OllamaEmbed, OpenAiEmbeddings
from rawgate.protocols.messages import Messages, TokenCount
from rawgate.protocols.ollama import OllamaChat, OllamaGenerate
from rawgate.protocols.responses import InputTokens, Responses
from rawgate.server.endpoint import Answering, Counting, CountingResponses, Embedding, OllamaAnswering, Responding
from rawgate.server.services import Services


def routes(catalog: Catalog, services: Services) -> list[Route]:
    endpoints: dict[str, ASGIApp] = {
        "/v1/chat/completions": Answering(Chat, catalog, services),
        "/v1/completions": Answering(Completions, catalog, services),
        "/v1/responses": Responding(Responses, catalog, services),
        "/v1/responses/input_tokens": CountingResponses(InputTokens, catalog, services),
        "/v1/messages": Answering(Messages, catalog, services),
        "/v1/messages/count_tokens": Counting(TokenCount, catalog, services),
        "/api/chat": OllamaAnswering(OllamaChat, catalog, services),
        "/api/generate": OllamaAnswering(OllamaGenerate, catalog, services),
        "/v1/embeddings": Embedding(OpenAiEmbeddings, catalog, services),
        "/api/embed": Embedding(OllamaEmbed, catalog, services),
        "/api/embeddings": Embedding(OldOllamaEmbeddings, catalog, services),
    }
    return [Route(path, endpoint, methods=["POST"]) for path, endpoint in endpoints.items()]
