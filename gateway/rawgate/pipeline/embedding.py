"""Embeds texts whole or not at all. An embedding model has no family, so nothing is rendered or parsed."""

from functools import partial

from msgspec import structs

from rawgate.backends.base import Backend
from rawgate.backends.embedding import Batch, Vectors
from rawgate.core.errors import BackendError, ContextLengthExceeded, ContextLost, InvalidRequest
from rawgate.core.events import Emit, Usage
from rawgate.core.record import Record
from rawgate.core.request import Request
from rawgate.counting.estimate import estimate
from rawgate.pipeline.catalog import Catalog, Place
from rawgate.pipeline.offload import offload
from rawgate.pipeline.window import note_window
from rawgate.protocols.embeddings import Embedded, EmbeddingRequest

_FRAMING = 2  # tokens around a text, which some servers leave out of their count
_SLACK = 16
_REMEDY = "Split the input into shorter texts; rawgate never has one cut."


async def embed(request: Request, place: Place, catalog: Catalog, record: Record, emit: Emit) -> None:
    assert isinstance(request, EmbeddingRequest)
    embedded = await _embed(request, place, await catalog.window(place), record)
    record.outcome, record.finish = "ok", embedded.reason
    await emit(embedded)


async def _embed(request: EmbeddingRequest, place: Place, window: int, record: Record) -> Embedded:
    note_window(record, window, request.asked_window)
    backend = await place.upstream.backend()
    batch = Batch(
        model=place.listing.name,
        texts=request.texts,
        window=window,
        dimensions=request.dimensions,
        unscaled=request.unscaled,
        keep_alive=place.entry.keep_alive,
    )
    sizes = await offload(sum(map(len, batch.texts)), partial(_sizes, batch.texts))
    rows: dict[int, list[float]] = {}
    tokens = 0
    for group in _groups(sizes, window, backend.may_cut_input):
        part = structs.replace(batch, texts=tuple(batch.texts[index] for index in group))
        vectors = await backend.embed(part)
        _check_shape(backend, part, vectors)
        tokens += _check_count(backend, part, [sizes[index] for index in group], vectors.tokens, record)
        rows |= zip(group, vectors.rows, strict=True)
    return Embedded("stop", Usage(tokens), vectors=[rows[index] for index in sorted(rows)])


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
    if batch.dimensions not in (None, size := len(vectors.rows[0])):
        raise InvalidRequest(
            f"`{batch.model}` gave {size} dimensions, not {batch.dimensions}. Leave out `dimensions`.", "dimensions"
        )


def _check_count(
    backend: Backend, batch: Batch, sizes: list[tuple[int, int]], counted: int | None, record: Record
) -> int:
    """The tokens to report. Other servers refuse what does not fit, and their word is taken."""
    guess, floor = map(sum, zip(*sizes, strict=True))
    record.unverified |= counted is None
    if backend.may_cut_input and len(sizes) == 1 and (counted or guess) >= batch.window - _FRAMING:
        raise ContextLengthExceeded(batch.window, None, _REMEDY)
    if backend.may_cut_input and counted and counted < floor - _SLACK:
        record.losses["backend"] = lost = f"{batch.model} received {counted:,} of about {guess:,} tokens sent to it."
        raise ContextLost(f"{lost} The backend cut the input; set `context` to its real limit.")
    return counted or guess
