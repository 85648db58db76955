"""llama-server as a router. Any request that names a model loads it, and may evict another."""

import asyncio
import hashlib
from itertools import pairwise

from rawgate.backends.base import Card, Listing
from rawgate.backends.http import Http, Refusal
from rawgate.backends.llama_server import Listed, LlamaServer
from rawgate.core.errors import ModelNotFound
from rawgate.core.metadata import Metadata
from rawgate.core.request import Json

_POLL_SECONDS = 0.25


class LlamaRouter(LlamaServer):
    ignores_names = False

    def __init__(self, http: Http) -> None:
        super().__init__(http)
        self._model_http = http.patient()
        self._cards: dict[Listing, Card] = {}  # as the models were when they last ran

    async def list_models(self) -> list[Listing]:
        listings = [_listing(model) for model in await self._models()]
        self._cards = {listing: self._cards[listing] for listing in listings if listing in self._cards}
        return listings

    async def loaded(self) -> dict[str, Json]:
        return {model.id: {} for model in await self._models() if _state(model) == "loaded"}

    async def load(self, name: str) -> None:
        model = await self._find(name)
        while _state(model) == "loading":  # with --no-models-autoload, the router would not wait
            await asyncio.sleep(_POLL_SECONDS)
            model = await self._find(name)
        try:
            self._cards[_listing(model)] = await self._loaded_card(name)
        except Refusal as refusal:
            if "model is not loaded" not in refusal.detail:
                raise
            raise ModelNotFound(
                f"{self.http.where} has not loaded `{name}`. Load it with POST /models/load, "
                "or start the router without `--no-models-autoload`.",
                "model",
            ) from None

    async def describe(self, name: str, *, fully: bool = False) -> Card:
        model = await self._find(name)
        listing = _listing(model)
        if listing not in self._cards and _state(model) == "loaded":
            self._cards[listing] = await super().describe(name)
        return self._cards.get(listing) or Card(name=name, metadata=Metadata(names=(name,)), asleep=True)

    async def _find(self, name: str) -> Listed:
        for model in await self._models():
            if model.id == name:
                return model
        raise ModelNotFound(f"{self.http.where} no longer lists the model `{name}`.", "model")


def _state(model: Listed) -> object:
    return model.status.get("value")


def _listing(model: Listed) -> Listing:
    """Its revision is its command line, less the port, which each load chooses anew."""
    words = [word for before, word in pairwise(model.status.get("args") or ()) if before != "--port"]
    return Listing(model.id, hashlib.sha256(repr(words).encode()).hexdigest())
