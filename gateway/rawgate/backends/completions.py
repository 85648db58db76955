"""Any server with OpenAI's `/v1/completions`, such as SGLang, LM Studio or mlx_lm. Little is taken on trust."""

from contextlib import suppress

from msgspec import Struct

from rawgate.backends.base import Backend, Card, Engine, Listing, Plan, figure
from rawgate.backends.probes import doubtful_markers, probe_counts
from rawgate.backends.text_stream import TextEngine
from rawgate.core.clues import Clues
from rawgate.core.errors import BackendError, ModelNotFound
from rawgate.core.request import Json

_ASSUMED_WINDOW = 4096  # where neither the server nor the config gives one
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

    async def models(self, path: str = "/v1/models") -> list[Listed]:
        return (await self.http.fetch(_Listed, path)).data

    async def list_models(self) -> list[Listing]:
        return [Listing(model.id, f"{model.root} {model.window}") for model in await self.models()]

    async def describe(self, name: str, *, fully: bool = False) -> Card:
        model = await self._find(name)
        if model.window is None:
            with suppress(BackendError):  # LM Studio tells more on a route of its own
                model = next((each for each in await self.models("/api/v0/models") if each.id == name), model)
        return Card(
            name=name,
            clues=Clues(names=(name, *filter(None, [model.root])), architecture=model.arch or ""),
            fixed_window=model.window,
            preferred_window=_ASSUMED_WINDOW,
            weights_format="",
        )

    async def open(self, card: Card, plan: Plan) -> Engine:
        engine = TextEngine(self.http, card.name, plan)
        await probe_counts(engine, self.http.where)
        if (await self._find(card.name)).owned_by not in _KEEP_MARKERS:
            engine.stripped = await doubtful_markers(engine, plan.markers)
        return engine

    async def _find(self, name: str) -> Listed:
        if found := next((model for model in await self.models() if model.id == name), None):
            return found
        raise ModelNotFound(f"{self.http.where} no longer lists the model `{name}`.", "model")
