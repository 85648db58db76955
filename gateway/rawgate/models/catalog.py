"""Finds the route for a name, and opens and keeps the model at its end."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from rawgate.backends.allotment import Allotment
from rawgate.backends.base import Card
from rawgate.backends.http import Loading
from rawgate.config import Config, ModelConfig
from rawgate.core import heap
from rawgate.core.addresses import is_loopback
from rawgate.core.documents import nearest
from rawgate.core.errors import BackendUnavailable, ConfigError, ModelNotFound
from rawgate.counting.tokenizer import Tokenizer
from rawgate.families.library import Library
from rawgate.models.choice import Choice, Chooser
from rawgate.models.model import Model, Windows, open_model, share_model
from rawgate.models.opened import OpenedModels
from rawgate.models.routing import Route, Router, cloud_refusal
from rawgate.models.specs import check_specs
from rawgate.models.templates import check_template
from rawgate.models.upstream import Upstream
from rawgate.models.window import Window, choose_window, choose_windows, machine_share, widest_window

_LEAST_ASKED = 2048  # tokens; Ollama itself raises a smaller window for some models
_PATIENCE_SECONDS = 0.3  # for a new listing, before the last one is made to do


class Catalog:
    def __init__(self, config: Config, earlier: Mapping[str, Upstream] | None = None) -> None:
        """Those of the `earlier` backends whose settings are unchanged go on, with their slots and connections."""
        self.config = config
        self.library = Library([Path(folder) for folder in config.family_dirs])
        self.chooser = Chooser(self.library)
        self.upstreams: dict[str, Upstream] = {}
        for name, backend in config.backends.items():
            kept = (earlier or {}).get(name)
            self.upstreams[name] = kept if kept and kept.config == backend else Upstream(name, backend)
        self.router = Router(config, self.upstreams)
        self.opened = OpenedModels(self.upstreams)
        check_specs(self.library)
        self._check_entry("defaults", config.defaults)
        for name, entry in config.models.items():
            self._check_entry(f"models.{name}", entry)

    def inherit(self, earlier: "Catalog") -> None:
        """Keeps engines and tokenizers, so that a reload costs no model its window or its cache."""
        if dict(earlier.library) != dict(self.library):
            return
        self.opened.inherit(earlier.opened)

    async def aclose(self) -> None:
        for upstream in self.upstreams.values():
            await upstream.aclose()

    async def route(self, name: str) -> Route:
        """Finds the route for a name. It waits for a slow backend only while no other is known to have the model."""
        upstreams = self.router.upstreams(name)
        stale = [upstream for upstream in upstreams if upstream.is_stale]
        for upstream in stale:
            upstream.refresh()
        for upstream in stale:
            if upstream.fault is None:
                await upstream.refreshed(_PATIENCE_SECONDS)
        self.opened.let_go()
        return self._usable_route(name) or await self._seek(name, upstreams)

    async def awaited_route(self, name: str) -> Route:
        """Finds the route for a request, and waits while a server that may have the model is still loading."""
        while True:
            try:
                return await self.route(name)
            except BackendUnavailable:
                if not any(isinstance(upstream.fault, Loading) for upstream in self.router.upstreams(name)):
                    raise
            await asyncio.sleep(_PATIENCE_SECONDS)

    async def model(self, route: Route, *, for_chat: bool = True) -> Model:
        model = await self.opened.get(route, for_chat, partial(self._open_or_share, route, for_chat))
        if for_chat:
            model.choice.require_chat()
        return model

    @asynccontextmanager
    async def using_window(self, route: Route, asked: int | None) -> AsyncIterator[None]:
        """Sets the model's window by what is loaded and what the caller `asked` for, and keeps it from shrinking."""
        allotment = await self._allotment(route)
        if allotment is None:
            yield
            return
        card = await route.upstream.card(route.listing)
        planned = await self._window(route, card)
        loaded = await route.upstream.loaded_window(route.listing)
        if loaded is None:
            allotment.note_unloaded()
        elif allotment.size or loaded > planned.start:
            allotment.note_loaded(loaded, planned.ceiling)
        if asked and asked > 0:
            most = await self._widest(route, card)
            allotment.ask(min(max(asked, _LEAST_ASKED), most), most)
        with allotment.in_use():
            yield

    async def family_of(self, route: Route) -> Choice | None:
        """The model's family, as far as it can be told without loading the model or learning."""
        model = self.opened.find(route)
        if model:
            return None if model.choice.refusal else model.choice
        if route.entry.family:
            return Choice(self.library[route.entry.family])
        family = await self.chooser.known(route.entry, await route.upstream.card(route.listing))
        return Choice(family) if family else None

    async def describe(self, route: Route) -> tuple[Card, int]:
        """The full card, and the window with which the model is loaded. Some backends must load it to tell."""
        backend = await route.upstream.backend()
        await backend.load(route.listing.name)
        card = await backend.describe(route.listing.name, fully=True)
        if card.remote and not route.entry.allow_cloud:
            raise cloud_refusal(route.name)
        return card, await self._allotted(route, card)

    async def window(self, route: Route) -> int:
        """The most that a request can have."""
        model = self.opened.find(route)
        if model:
            return model.engine.window
        window = await self._window(route, await route.upstream.card(route.listing))
        return window.ceiling

    async def known_window(self, route: Route) -> int | None:
        """The model's window, or None where only loading it would tell."""
        if not self.opened.find(route):
            card = await route.upstream.card(route.listing)
            if card.asleep and not card.fixed_window and not self.router.configured_window(route):
                return None
        return await self.window(route)

    async def allotted(self, route: Route) -> int:
        """The window with which the model is loaded now. Asking for another would reload it."""
        return await self._allotted(route, await route.upstream.card(route.listing))

    async def states(self) -> dict[str, str]:
        """For each backend, "ok" or what is wrong."""
        states = await asyncio.gather(*(upstream.state() for upstream in self.upstreams.values()))
        return dict(zip(self.upstreams, states, strict=True))

    async def names(self) -> list[str]:
        stale = [upstream for upstream in self.upstreams.values() if upstream.is_stale or upstream.fault]
        await asyncio.gather(*(upstream.refreshed() for upstream in stale))
        self.opened.let_go()
        return self.router.names()

    def _check_entry(self, key: str, entry: ModelConfig) -> None:
        if entry.family and entry.family not in self.library:
            hint = nearest(entry.family, self.library)
            raise ConfigError(f"`{key}.family`: no family is named `{entry.family}`. {hint}")
        check_template(key, entry, self.library)
        if entry.tokenizer:
            Tokenizer.from_file(Path(entry.tokenizer))

    def _usable_route(self, name: str) -> Route | None:
        route = self.router.resolve(name)
        if route and route.upstream.fault is None:
            return route
        return None

    async def _seek(self, name: str, upstreams: list[Upstream]) -> Route:
        """The model may just have been pulled, or its backend started."""
        pending = {upstream.refresh() for upstream in upstreams}
        while pending:
            _, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
            route = self._usable_route(name)
            if route:
                return route
        for upstream in upstreams:
            if upstream.fault:
                raise upstream.fault.with_traceback(None)  # or it would keep every request that met it
        wanted = self.router.entry(name).model or name
        hint = nearest(name, self.router.names())
        raise ModelNotFound(f"No backend has the model `{wanted}`. {hint}".rstrip(), "model")

    async def _open_or_share(self, route: Route, for_chat: bool) -> Model:
        context = self.router.configured_window(route)
        other = self.opened.shareable(route, context)
        if other:
            return await share_model(route.name, route.entry, other)
        model = await self._open(route, for_chat)
        self.opened.offer(route, context, model)
        heap.release()  # the vocabulary is most of what can be given back
        return model

    async def _open(self, route: Route, for_chat: bool) -> Model:
        card, allotted = await self.describe(route)
        window = await self._window(route, card)
        choice = await self.chooser.choose(route, card, allotted)
        if for_chat:  # before the model is loaded in vain
            choice.require_chat()
        backend = await route.upstream.backend()
        narrowed = window.ceiling < choose_window(card, self.router.configured_window(route))
        windows = Windows(window.ceiling, narrowed)
        allotment = await self._allotment(route)
        if allotment:
            allotment.size = allotment.size or allotted
            windows = Windows(window.ceiling, narrowed, allotment, await self._widest(route, card))
        return await open_model(route.name, route.entry, backend, card, choice, windows)

    async def _allotment(self, route: Route) -> Allotment | None:
        """The model's growing window, or None where the backend or the config fixes it."""
        backend = await route.upstream.backend()
        if not backend.resizes or self.router.configured_window(route):
            return None
        return route.upstream.allotment(route.listing)

    async def _allotted(self, route: Route, card: Card) -> int:
        model = self.opened.any_of(route)
        if model:
            return model.engine.allotted
        allotment = await self._allotment(route)
        if allotment and allotment.size and not card.embeds:
            return min(allotment.size, await self._widest(route, card))
        window = await self._window(route, card)
        return window.start

    async def _window(self, route: Route, card: Card) -> Window:
        budget, spare = _memory(route)
        configured = self.router.configured_window(route)
        backend = await route.upstream.backend()
        if not backend.resizes:
            window = choose_window(card, configured, route.listing.size, budget)
            return Window(window, window)
        return choose_windows(card, configured, route.listing.size, budget, spare)

    async def _widest(self, route: Route, card: Card) -> int:
        window = await self._window(route, card)
        return max(window.ceiling, widest_window(card, route.listing.size, *_memory(route)))


def _memory(route: Route) -> tuple[int | None, int]:
    """The backend's budget, and what it may take with none. That is known only on this machine."""
    config = route.upstream.config
    budget = int(config.memory_budget) if config.memory_budget else None
    spare = machine_share() if is_loopback(urlsplit(config.url).hostname or "") else 0
    return budget, spare
