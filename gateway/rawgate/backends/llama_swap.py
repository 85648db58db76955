"""llama-swap, which starts a server for each model. Any request below `/upstream/<model>` may evict another."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple
from urllib.parse import quote

from msgspec import Struct, field, structs

from rawgate.backends.base import Backend, Card, Engine, EngineSetup, Listing, Revisions, figure
from rawgate.backends.completions import CompletionsServer
from rawgate.backends.http import Http
from rawgate.core.errors import ModelNotFound
from rawgate.core.metadata import Metadata
from rawgate.core.request import Json, Request


class _Own(Struct):
    type: str = "model"
    aliases: list[str] = field(default_factory=list)
    target: str = field(default="", name="modelID")  # of an alias


class _Meta(Struct):
    llamaswap: _Own = field(default_factory=_Own)
    n_ctx: int | None = None


class _Model(Struct):
    id: str
    meta: _Meta = field(default_factory=_Meta)


class _Models(Struct):
    data: list[_Model]


class _Process(Struct):
    model: str
    state: str = ""
    cmd: str = ""


class _Running(Struct):
    running: list[_Process]


class _Started(NamedTuple):
    backend: Backend
    card: Card  # under the name that its own server gives it


class LlamaSwap(Backend):
    kind = "llama-swap"
    may_cut_input = True

    def __init__(self, http: Http, connect: Callable[[Http], Awaitable[Backend]]) -> None:
        super().__init__(http)
        self._connect = connect
        self._revisions = Revisions()
        self._started: dict[str, _Started] = {}

    async def list_models(self) -> list[Listing]:
        commands = {process.model: process.cmd for process in await self._running()}
        listings = []
        for name, model in (await self._models()).items():
            own = model.meta.llamaswap
            revision = self._revisions.of(name, commands.get(own.target or model.id))
            listings.append(Listing(name, revision, remote=own.type == "peer"))
        return listings

    async def loaded(self) -> dict[str, Json]:
        return {process.model: {} for process in await self._running() if process.state == "ready"}

    async def load(self, name: str) -> None:
        model = await self._find(name)
        if model.meta.llamaswap.type in ("peer", "selector"):  # these have no `/upstream` of their own
            backend: Backend = CompletionsServer(self.http)
        else:
            upstream = self.http.patient(f"/upstream/{quote(name)}")
            await upstream.fetch(dict, "/v1/models")  # which says why, if the server does not start
            backend = await self._connect(upstream)
        names = [listing.name for listing in await backend.list_models()]
        own_name = names[0] if len(names) == 1 else model.id
        await backend.load(own_name)
        self._started[name] = _Started(backend, await backend.describe(own_name, fully=True))

    async def describe(self, name: str, *, fully: bool = False) -> Card:
        if name not in self._started:
            model = await self._find(name)
            return Card(name=name, metadata=Metadata(names=(name,)), asleep=True, fixed_window=figure(model.meta.n_ctx))
        card = self._started[name].card
        return structs.replace(
            card, name=name, metadata=structs.replace(card.metadata, names=(name, *card.metadata.names))
        )

    async def open(self, card: Card, setup: EngineSetup) -> Engine:
        started = self._started[card.name]
        return await started.backend.open(started.card, setup)

    async def render(self, card: Card, window: int, request: Request) -> str:
        started = self._started[card.name]
        return await started.backend.render(started.card, window, request)

    async def _running(self) -> list[_Process]:
        return (await self.http.fetch(_Running, "/running")).running

    async def _models(self) -> dict[str, _Model]:
        """By every name that they answer to."""
        models = (await self.http.fetch(_Models, "/v1/models")).data
        return {name: model for model in models for name in (model.id, *model.meta.llamaswap.aliases)}

    async def _find(self, name: str) -> _Model:
        model = (await self._models()).get(name)
        if model is None:
            raise ModelNotFound(f"{self.http.where} no longer lists the model `{name}`.", "model")
        return model
