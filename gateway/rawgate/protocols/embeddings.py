"""Embeddings: OpenAI's `/v1/embeddings`, and Ollama's `/api/embed` and `/api/embeddings`."""

import base64
import struct
from abc import abstractmethod
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from rawgate.core.errors import InvalidRequest
from rawgate.core.request import Json
from rawgate.protocols import ollama
from rawgate.protocols.base import Api, Name, typed
from rawgate.protocols.keep_alive import read_keep_alive

_MOST_TEXTS = 2048  # as at OpenAI; it bounds the size of a reply


class EmbeddingRequest(Struct, frozen=True, kw_only=True):
    model: str
    texts: tuple[str, ...]
    dimensions: int | None = None
    unscaled: bool = False
    asked_window: int | None = None  # it is reported if it cannot be met, and never applied
    keep_alive: float | str | None = None


class _Options(Struct):
    num_ctx: int | None = None


class _Body(Struct):
    model: Name
    input: Any = None
    prompt: str | None = None
    dimensions: Annotated[int, Meta(ge=0, le=2**20)] | None = None
    encoding_format: Literal["float", "base64"] | None = None
    options: _Options | None = None
    keep_alive: Any = None


class EmbeddingExchange(Api):
    protocol = "embeddings"
    request: EmbeddingRequest

    def _take(self, fields: _Body, given: Any, *, unscaled: bool = False) -> None:
        self.request = EmbeddingRequest(
            model=fields.model,
            texts=_texts(given),
            dimensions=fields.dimensions or None,
            unscaled=unscaled,
            asked_window=fields.options.num_ctx if fields.options else None,
            keep_alive=read_keep_alive(fields.keep_alive),
        )

    @abstractmethod
    def whole(self, vectors: list[list[float]], tokens: int) -> Json: ...


class OpenAiEmbeddings(EmbeddingExchange):
    def __init__(self, body: Json) -> None:
        fields = typed(body, _Body)
        self._take(fields, fields.input)
        self._packs = fields.encoding_format == "base64"
        if not self.request.texts:
            raise InvalidRequest("`input` must hold some text.", "input")

    def whole(self, vectors: list[list[float]], tokens: int) -> Json:
        data = [
            {"object": "embedding", "index": index, "embedding": _packed(vector) if self._packs else vector}
            for index, vector in enumerate(vectors)
        ]
        usage = {"prompt_tokens": tokens, "total_tokens": tokens}
        return {"object": "list", "data": data, "model": self.request.model, "usage": usage}


class OllamaEmbed(EmbeddingExchange):
    error_body = staticmethod(ollama.error_body)

    def __init__(self, body: Json) -> None:
        fields = typed(body, _Body)
        self._take(fields, fields.input)

    def whole(self, vectors: list[list[float]], tokens: int) -> Json:
        return {"model": self.request.model, "embeddings": vectors, "prompt_eval_count": tokens}


class OldOllamaEmbeddings(EmbeddingExchange):
    error_body = staticmethod(ollama.error_body)

    def __init__(self, body: Json) -> None:
        fields = typed(body, _Body)
        if fields.input and not fields.prompt:
            raise InvalidRequest("/api/embeddings takes `prompt`. Send `input` to /api/embed.", "input")
        self._take(fields, fields.prompt, unscaled=True)

    def whole(self, vectors: list[list[float]], tokens: int) -> Json:
        return {"embedding": vectors[0] if vectors else []}


def _texts(given: Any) -> tuple[str, ...]:
    if isinstance(given, list) and any(isinstance(item, int | list) for item in given):
        raise InvalidRequest(
            "`input` must be text. Token ids from a client's tokenizer would mean other words to this model. "
            "For LangChain's OpenAIEmbeddings, set `check_embedding_ctx_length=False`.",
            "input",
        )
    if given is None or isinstance(given, str):
        return (given,) if given else ()
    texts = typed(given, list[str], "input")
    if len(texts) > _MOST_TEXTS:
        raise InvalidRequest(f"`input` holds {len(texts):,} texts. Send at most {_MOST_TEXTS:,} at a time.", "input")
    return tuple(texts)


def _packed(vector: list[float]) -> str:
    return base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
