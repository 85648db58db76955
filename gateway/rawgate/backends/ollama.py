"""Ollama as a backend: it lists, describes and opens models."""

import asyncio
import re
from collections import defaultdict
from contextlib import suppress
from urllib.parse import urlsplit

from msgspec import Struct, ValidationError

from rawgate.backends.base import Backend, Card, Engine, EngineSetup, Listing
from rawgate.backends.control import read_as_text
from rawgate.backends.embedding import Batch, Vectors, ask
from rawgate.backends.http import Http, Refusal
from rawgate.backends.modelfile import Shown, read_card
from rawgate.backends.ollama_engine import OllamaEngine, missing_model
from rawgate.backends.ollama_store import with_stored_tokenizer
from rawgate.backends.rendering import render_on_ollama
from rawgate.core.addresses import is_loopback
from rawgate.core.errors import BackendError, ModelNotFound
from rawgate.core.request import Json, Request
from rawgate.core.vocabulary import CONTROL, USER_DEFINED

_OF_LOADED = ("size", "size_vram", "expires_at", "context_length")


class _Version(Struct):
    version: str


class _Details(Struct):
    format: str | None = None


class _Tag(Struct):
    name: str
    digest: str = ""
    size: int = 0
    size_vram: int = 0
    modified_at: str = ""
    expires_at: str = ""
    remote_host: str = ""
    context_length: int | None = None
    details: _Details | None = None


class _Tags(Struct):
    models: list[_Tag] | None = None


class _Embedded(Struct):
    embeddings: list[list[float]]
    prompt_eval_count: int | None = None


class _Unscaled(Struct):
    embedding: list[float]


class Ollama(Backend):
    kind = "ollama"
    resizes = True

    def __init__(self, http: Http) -> None:
        super().__init__(http)
        self._formats: dict[tuple[str, ...], str | None] = {}

    async def version(self) -> tuple[int, ...]:
        text = (await self.http.fetch(_Version, "/api/version")).version
        numbers = tuple(int(number) for number in re.findall(r"\d+", text)[:3])
        return numbers if any(numbers) else (999,)  # a build from source calls itself 0.0.0

    async def list_models(self) -> list[Listing]:
        tags = await self._tags()
        version = await self.version()
        # An upgrade can change how markers survive, so it counts as a new revision of every model.
        return [
            Listing(
                tag.name, f"{tag.digest} {version}", bool(tag.remote_host), tag.size, tag.modified_at, bool(tag.digest)
            )
            for tag in tags
        ]

    async def _tags(self) -> list[_Tag]:
        rows: dict[str, list[_Tag]] = defaultdict(list)
        for tag in (await self.http.fetch(_Tags, "/api/tags")).models or ():
            rows[tag.name].append(tag)
        return [await self._serving(same) for same in rows.values()]

    async def _serving(self, rows: list[_Tag]) -> _Tag:
        """A name is listed once for each runner that has weights for it, and /api/show describes the one in use."""
        if len(rows) == 1:
            return rows[0]
        digests = tuple(row.digest for row in rows)
        if digests not in self._formats:
            self._formats[digests] = (await self._show(rows[0].name)).details.get("format")
        return next((row for row in rows if row.details == _Details(self._formats[digests])), rows[0])

    async def unload(self, name: str) -> None:
        await self.http.fetch(dict, "/api/generate", {"model": name, "keep_alive": 0, "stream": False})

    async def loaded(self) -> dict[str, Json]:
        tags = (await self.http.fetch(_Tags, "/api/ps")).models or ()
        return {tag.name: {key: getattr(tag, key) for key in _OF_LOADED} for tag in tags}

    async def describe(self, name: str, *, fully: bool = False) -> Card:
        shown = await self._show(name, verbose=fully)
        runner = shown.gguf_runner
        if fully and runner:  # an MLX model shows no vocabulary, but its GGUF twin has the same
            with suppress(ModelNotFound, Refusal):
                shown = shown.with_vocabulary_of(await self._show(name, verbose=True, runner=runner))
        try:
            card = await asyncio.to_thread(read_card, name, shown)
        except (TypeError, ValueError, OverflowError, ValidationError) as error:
            raise BackendError(f"{self.http.where} described `{name}` in an unexpected way ({error}).") from None
        if fully and card.weights_format == "safetensors" and is_loopback(urlsplit(self.http.url).hostname or ""):
            digest = next((tag.digest for tag in await self._tags() if tag.name == name), "")
            return await asyncio.to_thread(with_stored_tokenizer, card, digest)
        return card

    async def _show(self, name: str, **options: object) -> Shown:
        try:
            return await self.http.fetch(Shown, "/api/show", {"model": name, **options})
        except Refusal as refusal:
            raise missing_model(self.http, name) if refusal.http_status == 404 else refusal from None

    async def open(self, card: Card, setup: EngineSetup) -> Engine:
        engine = OllamaEngine(self.http, card, setup, await self.version())
        asked = engine.allotted
        await engine.find_bos(card)
        if card.weights_format != "gguf" and engine.constraints != "none":
            await engine.probe_constraints()
        engine.unread = await read_as_text(engine.recount, doubtful_tokens(card, setup.delimiters))
        with suppress(Refusal):
            loaded = (await self.http.fetch(_Tags, "/api/ps")).models or ()
            real = next((tag.context_length for tag in loaded if tag.name == card.name), None)
            if real and real < asked and card.weights_format == "gguf":  # on MLX, it is no limit
                engine.window = real
        return engine

    async def render(self, card: Card, window: int, request: Request) -> str:
        return await render_on_ollama(self.http, card.name, request, window=window, thinks=card.thinks)

    async def embed(self, batch: Batch) -> Vectors:
        options = {"num_ctx": batch.window}
        if batch.is_encoder:  # it reads a text in one batch
            options["num_batch"] = batch.window
        common = {"model": batch.model, "options": options, "keep_alive": batch.keep_alive}
        body = common | {"input": batch.texts, "truncate": False, "dimensions": batch.dimensions}
        reply = await ask(self.http, _Embedded, "/api/embed", body, batch)
        if batch.unscaled:  # the old route has no `truncate`, so the new one has first shown that the text fits
            old = await ask(self.http, _Unscaled, "/api/embeddings", common | {"prompt": batch.texts[0]}, batch)
            reply.embeddings = [old.embedding]
        return Vectors(reply.embeddings, reply.prompt_eval_count or None)


def doubtful_tokens(card: Card, delimiters: tuple[str, ...]) -> tuple[str, ...]:
    """The model's own tokens of a type that is not sought in text. Ollama mends some such files as it loads them."""
    if card.vocabulary is None:
        return ()
    sought = card.vocabulary.of_type(CONTROL, USER_DEFINED)
    return tuple(token for token in delimiters if token not in sought and token in card.vocabulary.tokens)
