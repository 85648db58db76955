"""Any server with OpenAI's `/v1/completions`, such as mlx_lm or `transformers serve`. Little is taken on trust."""

from typing import ClassVar

from msgspec import Struct

from rawgate.backends.base import Backend, Card, Engine, EngineSetup, Listing, figure
from rawgate.backends.probes import erased_markers, probe_counts, probe_delimiters
from rawgate.backends.text_stream import TextEngine
from rawgate.core.errors import ModelNotFound
from rawgate.core.metadata import Metadata
from rawgate.core.request import Json

ASSUMED_WINDOW = 4096  # where neither the server nor the config gives one
_KEEP_MARKERS = ("sglang", "vllm", "llamacpp")  # as `owned_by`: these obey one of the two switches that we send


class Listed(Struct):
    id: str
    owned_by: str | None = None
    root: str | None = None
    parent: str | None = None
    arch: str | None = None
    max_model_len: int | None = None
    context_length: int | None = None
    loaded_context_length: int | None = None
    meta: Json | None = None
    state: object = None  # on LM Studio
    status: object = None  # on servers that load a model when it is asked for

    @property
    def is_unloaded(self) -> bool:
        return self.state == "not-loaded" or self.status == {"value": "unloaded"}

    @property
    def window(self) -> int | None:
        launched = figure((self.meta or {}).get("n_ctx"))
        return self.loaded_context_length or self.max_model_len or launched or self.context_length


class _Listed(Struct):
    data: list[Listed]


class CompletionsServer(Backend):
    kind = "completions"
    one_model = True
    may_cut_input = True
    models_route: ClassVar[str] = "/v1/models"
    window_flag: ClassVar[str] = ""

    async def models(self) -> list[Listed]:
        return (await self.http.fetch(_Listed, self.models_route)).data

    async def list_models(self) -> list[Listing]:
        return [Listing(model.id, f"{model.root} {model.window}") for model in await self.models()]

    async def loaded(self) -> dict[str, Json]:
        return {model.id: {} for model in await self.models() if not model.is_unloaded}

    async def describe(self, name: str, *, fully: bool = False) -> Card:
        model = await self._find(name)
        return Card(
            name=name,
            metadata=Metadata(names=(name, *filter(None, [model.root])), architecture=model.arch or ""),
            fixed_window=model.window,
            window_flag=self.window_flag,
            preferred_window=ASSUMED_WINDOW,
            weights_format="",
        )

    async def open(self, card: Card, setup: EngineSetup) -> Engine:
        engine = TextEngine(self.http, card.name, setup)
        await probe_counts(engine, self.http.where)
        await probe_delimiters(engine, setup.delimiters)
        if (await self._find(card.name)).owned_by not in _KEEP_MARKERS:
            engine.stripped = await erased_markers(engine, setup.markers, setup.rehearsal)
        return engine

    async def _find(self, name: str) -> Listed:
        for model in await self.models():
            if model.id == name:
                return model
        raise ModelNotFound(f"{self.http.where} no longer lists the model `{name}`.", "model")
