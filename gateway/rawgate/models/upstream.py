"""One configured backend: what it lists, whether it answers, and its slots."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from msgspec import structs

from rawgate.backends import connect
from rawgate.backends.allotment import Allotment
from rawgate.backends.base import Backend, Card, Listing
from rawgate.backends.http import Http
from rawgate.config import BackendConfig
from rawgate.core.errors import BackendError, GatewayError, Overloaded
from rawgate.core.record import Record
from rawgate.models.memory import lacks_layers
from rawgate.models.wedged import Wedged

_FRESH_SECONDS = 2  # how long a model that was pulled or replaced can go unnoticed
_READY_SECONDS = 2  # a backend that takes longer to list its models counts as down
_IDLE_SECONDS = 0.25  # a program's next request comes sooner than this, and a person's later
_QUEUE_SHARE = 0.75  # of its deadline; with less left, a request would only fail in a way that no client retries


def spellings(name: str) -> tuple[str, str]:
    """The names that Ollama takes for this one: without regard to case, and with `:latest` implied."""
    return name.lower(), f"{name.lower()}:latest"


class Upstream:
    """One backend, with its listings and slots.

    A task of its own fetches listings, so nobody waits for a hung backend.
    """

    def __init__(self, name: str, config: BackendConfig) -> None:
        self.name = name
        self.config = config
        self.http = Http(name, config.url, config.api_key, config.ca_file)
        self.listings: dict[str, Listing] = {}  # the last that were heard
        self.fault: GatewayError | None = None  # until it lists its models again
        self.changes = 0  # how often the listings have changed
        self.wedged = Wedged()
        self._by_lower_case: dict[str, Listing] = {}
        self._cards: dict[Listing, Card] = {}
        self._allotments: dict[str, Allotment] = {}  # by revision, which Ollama's tags of one model share
        self._backend: Backend | None = None
        self._refreshing: asyncio.Task[None] | None = None
        self._asked_at = -math.inf
        self._heard_at = -math.inf
        self._slots = asyncio.Semaphore(config.max_in_flight)
        self._queued = 0
        self._in_flight = 0
        self._idle_work: asyncio.Task[None] | None = None

    @property
    def is_stale(self) -> bool:
        return time.monotonic() - self._heard_at >= _FRESH_SECONDS

    @property
    def is_healthy(self) -> bool:
        hangs = self._refreshing is not None and time.monotonic() - self._asked_at >= _READY_SECONDS
        return self.fault is None and not hangs

    @property
    def ignores_names(self) -> bool:
        return self._backend is not None and self._backend.ignores_names

    def find(self, name: str) -> Listing | None:
        plain, tagged = spellings(name)
        return self.listings.get(name) or self._by_lower_case.get(plain) or self._by_lower_case.get(tagged)

    def identity(self, listing: Listing) -> str:
        """A value that all names of one model share. Ollama lists it under each tag, and its revision is a digest."""
        is_ollama = self._backend is not None and self._backend.kind == "ollama"
        return listing.revision if is_ollama else listing.name

    def serves(self, listing: Listing) -> bool:
        return self.is_healthy and listing.name not in self.wedged.names

    def lone_listing(self) -> Listing | None:
        """The model of a server that holds one, and lets it answer to any name."""
        if self._backend and self._backend.one_model and len(self.listings) == 1:
            return next(iter(self.listings.values()))
        return None

    def allotment(self, listing: Listing) -> Allotment:
        return self._allotments.setdefault(listing.revision, Allotment())

    async def loaded_window(self, listing: Listing) -> int | None:
        """The window that the model is loaded with: None if it is not loaded, and 0 if the backend does not say."""
        backend = await self.backend()
        try:
            loaded = await backend.loaded()
        except BackendError:  # a proxy may not pass that route on
            return 0
        for name, memory in loaded.items():
            if name in self.listings and self.identity(listing) == self.identity(self.listings[name]):
                return int(memory.get("context_length") or 0)
        return None

    def refresh(self) -> asyncio.Task[None]:
        """Asks for the listings, unless that is under way. Others share the task, so never cancel it."""
        if self._refreshing is None:
            self._asked_at = time.monotonic()
            self._refreshing = asyncio.create_task(self._list())
        return self._refreshing

    async def refreshed(self, patience: float = _READY_SECONDS) -> bool:
        """Whether the backend answered within `patience` seconds of being asked, by whomever."""
        task = self.refresh()
        left = self._asked_at + patience - time.monotonic()
        if left > 0:
            await asyncio.wait([task], timeout=left)
        return task.done()

    async def state(self) -> str:
        """Either "ok" or what is wrong."""
        answered = await self.refreshed()
        if self.fault:
            return self.fault.public
        if not answered:
            return f"{self.http.where} did not answer in {_READY_SECONDS} seconds."
        if self.wedged.names and self.http.pulse.at < self.wedged.since:
            return f"{self.http.where} lists its models, but {', '.join(self.wedged.names)} generates nothing."
        return "ok"

    async def backend(self) -> Backend:
        if self._backend is None:
            self._backend = await connect(self.config.kind, self.http)
        return self._backend

    async def card(self, listing: Listing) -> Card:
        if listing not in self._cards:
            backend = await self.backend()
            # Only the full description has the layer-by-layer figures that a memory estimate needs.
            card = await backend.describe(listing.name, fully=bool(self.config.memory_budget))
            if not self.config.memory_budget and lacks_layers(card.shape):
                card = await backend.describe(listing.name, fully=True)
            if card.asleep:
                return card
            self._cards[listing] = structs.replace(card, vocabulary=None)
        return self._cards[listing]

    @asynccontextmanager
    async def slot(self, record: Record, seconds: float) -> AsyncIterator[None]:
        """Waits for the request's turn on this backend. `seconds` is the time that the request has in all."""
        if self._slots.locked() and self._queued >= self.config.max_queue:
            raise Overloaded(
                f"The backend `{self.name}` has {self.config.max_in_flight} requests in flight and {self._queued} "
                "waiting. Try again shortly, or raise its `max_in_flight` or `max_queue`."
            )
        self.stop_idle_work()
        if self._slots.locked():
            await self._queue(record, seconds)
        else:
            await self._slots.acquire()
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            self._slots.release()

    def when_idle(self, work: Callable[[], Awaitable[None]]) -> None:
        """Runs work that nobody waits for, unless the backend is busy. The next request cancels it."""

        async def after_a_pause() -> None:
            await asyncio.sleep(_IDLE_SECONDS)
            await work()

        self.stop_idle_work()
        if not self._in_flight and not self._queued:
            self._idle_work = asyncio.create_task(after_a_pause())

    def stop_idle_work(self) -> None:
        if self._idle_work:
            self._idle_work.cancel()
            self._idle_work = None

    async def aclose(self) -> None:
        self.stop_idle_work()
        self.wedged.keep_only(())
        if self._refreshing:
            self._refreshing.cancel()
        await self.http.aclose()

    async def _queue(self, record: Record, seconds: float) -> None:
        self._queued += 1
        record.is_queued = True
        try:
            async with asyncio.timeout(record.started + seconds * _QUEUE_SHARE - time.monotonic()):
                await self._slots.acquire()
        except TimeoutError:
            raise Overloaded(
                f"The request waited {time.monotonic() - record.started:.0f} seconds for the backend `{self.name}`, "
                f"which has {self.config.max_in_flight} in flight. Try again shortly, or raise its `max_in_flight`."
            ) from None
        finally:
            self._queued -= 1
            record.is_queued = False

    async def _list(self) -> None:
        try:
            backend = await self.backend()
            listed = await backend.list_models()
        except Overloaded:  # our own shortage says nothing of the backend
            pass
        except GatewayError as error:
            self.fault = error
        else:
            self.fault = None
            listings = {listing.name: listing for listing in listed}
            self.changes += listings != self.listings
            self.listings = listings
            self.wedged.keep_only(listings)
            self._by_lower_case = {listing.name.lower(): listing for listing in listed}
            self._cards = {listing: self._cards[listing] for listing in listed if listing in self._cards}
            revisions = {listing.revision for listing in listed}
            self._allotments = {key: value for key, value in self._allotments.items() if key in revisions}
        finally:
            self._heard_at = time.monotonic()
            self._refreshing = None
