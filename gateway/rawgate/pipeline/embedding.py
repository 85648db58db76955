"""Embeds texts whole or not at all. An embedding model has no family, so nothing is rendered or parsed."""

from functools import partial

from msgspec import structs

from rawgate.backends.base import Backend
from rawgate.backends.embedding import Batch, Vectors
from rawgate.backends.plausible import most_tokens, plausible
from rawgate.core.errors import BackendError, ContextLengthExceeded, ContextLost, InvalidRequest
from rawgate.core.offload import offload
from rawgate.core.record import Record
from rawgate.counting.estimate import estimate
from rawgate.models.catalog import Catalog
from rawgate.models.routing import Route
from rawgate.protocols.embeddings import EmbeddingRequest

_FRAMING = 2  # tokens around a text, which some servers leave out of their count
_SLACK = 16
_REMEDY = "Split the input into shorter texts; rawgate never has one cut."


async def embed(
    request: EmbeddingRequest, route: Route, catalog: Catalog, record: Record
) -> tuple[list[list[float]], int]:
    """A vector for each text, and the tokens that they took."""
    window = await catalog.allotted(route)
    record.note_window(window, window, request.asked_window)
    backend = await route.upstream.backend()
    card = await route.upstream.card(route.listing)
    batch = Batch(
        model=route.listing.name,
        texts=request.texts,
        window=window,
        is_encoder=card.shape.get("attention.causal") is False or "bert" in card.metadata.architecture,
        dimensions=request.dimensions,
        unscaled=request.unscaled,
        keep_alive=route.entry.keep_alive if request.keep_alive is None else request.keep_alive,
    )
    sizes = await offload(sum(map(len, batch.texts)), partial(_sizes, batch.texts))
    rows: dict[int, list[float]] = {}
    tokens = 0
    for group in _groups(sizes, window, backend.may_cut_input):
        part = structs.replace(batch, texts=tuple(batch.texts[index] for index in group))
        vectors = await backend.embed(part)
        _check_shape(backend, part, vectors)
        counted = plausible(vectors.tokens, sum(most_tokens(len(text)) for text in part.texts))
        tokens += _check_count(backend, part, [sizes[index] for index in group], counted, record)
        rows |= zip(group, vectors.rows, strict=True)
    return [rows[index] for index in sorted(rows)], tokens


def _sizes(texts: tuple[str, ...]) -> list[tuple[int, int]]:
    """For each text, a guess at its tokens and a floor."""
    return [estimate(text) for text in texts]


def _groups(sizes: list[tuple[int, int]], window: int, may_cut: bool) -> list[list[int]]:
    """A server gives one count for a request, so a text that it might cut goes alone."""
    for guess, floor in sizes:
        if floor - _SLACK > window:
            raise ContextLengthExceeded(window, guess, _REMEDY)
    is_long = [may_cut and guess > window // 3 for guess, _ in sizes]
    alone = [[index] for index, long in enumerate(is_long) if long]
    return list(filter(None, [*alone, [index for index, long in enumerate(is_long) if not long]]))


def _check_shape(backend: Backend, batch: Batch, vectors: Vectors) -> None:
    if len(vectors.rows) != len(batch.texts) or not all(vectors.rows):
        sent = sum(map(bool, vectors.rows))
        raise BackendError(f"{backend.http.where} gave {sent} vectors for {len(batch.texts)} texts.")
    size = len(vectors.rows[0])
    if batch.dimensions not in (None, size):
        raise InvalidRequest(
            f"`{batch.model}` gave {size} dimensions, not {batch.dimensions}. Leave out `dimensions`.", "dimensions"
        )


def _check_count(
    backend: Backend, batch: Batch, sizes: list[tuple[int, int]], counted: int | None, record: Record
) -> int:
    """The tokens to report. Other servers refuse what does not fit, and their word is taken."""
    guess, floor = map(sum, zip(*sizes, strict=True))
    if counted is None:
        record.tokens.unverified = True
    if backend.may_cut_input and len(sizes) == 1 and (counted or guess) >= batch.window - _FRAMING:
        raise ContextLengthExceeded(batch.window, None, _REMEDY)
    if backend.may_cut_input and counted and counted < floor - _SLACK:
        lost = f"{batch.model} received {counted:,} of about {guess:,} tokens sent to it."
        record.losses["backend"] = lost
        raise ContextLost(f"{lost} The backend cut the input; set `context` to its real limit.")
    return counted or guess
