"""One configured backend, and what it currently serves."""

import asyncio
import time

from msgspec import structs

from rawgate.backends import connect
from rawgate.backends.base import Backend, Card, Listing
from rawgate.backends.http import Http
from rawgate.config import BackendConfig
from rawgate.core.errors import GatewayError
from rawgate.pipeline.admission import Admission

_READY_SECONDS = 2
_FRESH_SECONDS = 2.0  # how long a model that was pulled or replaced can go unnoticed


class Upstream:
    def __init__(self, name: str, config: BackendConfig) -> None:
        self.name, self.config = name, config
        self.http = Http(name, config.url, config.api_key, config.ca_file)
        self.admission = Admission(name, config.max_in_flight, config.max_queue)
        self._backend: Backend | None = None
        self._listings: dict[str, Listing] = {}
        self._listed_at = -_FRESH_SECONDS
        self._listing = asyncio.Lock()
        self._cards: dict[Listing, Card] = {}

    async def backend(self) -> Backend:
        if self._backend is None:
            self._backend = await connect(self.config.kind, self.http)
        return self._backend

    async def listings(self, max_age: float = _FRESH_SECONDS) -> dict[str, Listing]:
        asked_at = time.monotonic()
        async with self._listing:
            if asked_at - self._listed_at >= max_age:
                listed = await (await self.backend()).list_models()
                self._listings, self._listed_at = {item.name: item for item in listed}, time.monotonic()
                self._cards = {item: self._cards[item] for item in listed if item in self._cards}
        return self._listings

    async def listings_if_up(self) -> list[Listing]:
        try:
            return list((await asyncio.wait_for(self.listings(), _READY_SECONDS)).values())
        except (GatewayError, TimeoutError):
            return []

    async def find(self, name: str, *, or_lone: bool) -> Listing | None:
        """`or_lone` lets a server that holds one model answer to any name."""
        for max_age in (_FRESH_SECONDS, 0):
            listings = await self.listings(max_age)
            if found := match(name, listings):
                return found
            if or_lone and len(listings) == 1 and (await self.backend()).one_model:
                return next(iter(listings.values()))
        return None

    async def state(self) -> str:
        """Either "ok" or what is wrong."""
        try:
            await asyncio.wait_for(self.listings(max_age=0), _READY_SECONDS)
        except GatewayError as error:
            return error.message
        except TimeoutError:
            return f"{self.http.where} did not answer in {_READY_SECONDS} seconds."
        return "ok"

    async def card(self, listing: Listing) -> Card:
        if (card := self._cards.get(listing)) is None:
            # Only the full description has the layer-by-layer figures that a memory estimate needs.
            card = await (await self.backend()).describe(listing.name, fully=bool(self.config.memory_budget))
            card = self._cards[listing] = structs.replace(card, vocabulary=None)
        return card


def match(name: str, listings: dict[str, Listing]) -> Listing | None:
    """As Ollama reads a name: without regard to case, and with `:latest` implied."""
    spellings = (name.lower(), f"{name.lower()}:latest")
    return listings.get(name) or next((item for key, item in listings.items() if key.lower() in spellings), None)
