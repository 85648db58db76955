"""Embedding, as far as servers have it in common."""

import re
from contextlib import aclosing
from typing import TypeVar

from msgspec import Struct

from rawgate.backends.http import Http, Refusal
from rawgate.backends.overflow import overflow
from rawgate.core.errors import ContextLengthExceeded, GatewayError, InvalidRequest
from rawgate.core.request import Json

T = TypeVar("T")


class Batch(Struct, frozen=True, kw_only=True):
    model: str
    texts: tuple[str, ...]
    window: int
    is_encoder: bool = False
    dimensions: int | None = None
    unscaled: bool = False  # as Ollama's old route gives them; other servers have no such route
    keep_alive: float | str | None = None


class Vectors(Struct, frozen=True):
    rows: list[list[float]]
    tokens: int | None = None


class _Row(Struct):
    embedding: list[float]
    index: int = 0


class _Usage(Struct):
    prompt_tokens: int | None = None


class _Reply(Struct):
    data: list[_Row]
    usage: _Usage | None = None


async def embed_as_openai(http: Http, batch: Batch) -> Vectors:
    body = {"model": batch.model, "input": batch.texts, "encoding_format": "float", "dimensions": batch.dimensions}
    reply = await ask(http, _Reply, "/v1/embeddings", body, batch)
    rows = [row.embedding for row in sorted(reply.data, key=lambda row: row.index)]
    return Vectors(rows, (reply.usage or _Usage()).prompt_tokens or None)


async def ask(http: Http, kind: type[T], path: str, body: Json, batch: Batch) -> T:
    """Unlike `fetch`, it waits for as long as the model takes."""
    try:
        async with aclosing(http.lines(path, {k: v for k, v in body.items() if v is not None})) as batches:
            return http.decode(b"".join([line async for lines in batches for line in lines]), kind)
    except Refusal as refusal:
        raise _explained(refusal, batch) from None


def _explained(refusal: Refusal, batch: Batch) -> GatewayError:
    if small := re.search(r"\((\d+) tokens\) is too large to process.*batch size: (\d+)", refusal.detail):
        remedy = "Split the input, or start llama-server with a larger `--ubatch-size`."
        return ContextLengthExceeded(int(small[2]), int(small[1]), remedy)
    if too_long := overflow(refusal.detail, batch.window):
        return too_long
    if refusal.http_status in (400, 404, 422, 501) or "not support embedding" in refusal.detail:
        lead = f"`{batch.model}` could not embed this input."
        return InvalidRequest(f"{lead} {refusal.message}", public=f"{lead} {refusal.public}")
    return refusal
