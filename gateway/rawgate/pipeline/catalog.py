"""Turns the name in a request into a model that is ready to answer."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from rawgate.backends.base import Card, Listing
from rawgate.config import Config, ModelConfig
from rawgate.core import heap
from rawgate.core.documents import nearest
from rawgate.core.errors import BackendError, BackendUnavailable, ConfigError, GatewayError, ModelNotFound
from rawgate.counting.tokenizer import Tokenizer
from rawgate.families.detect import detect
from rawgate.families.library import Library
from rawgate.pipeline.model import Model, Runner, assemble, choose_family, open_runner
from rawgate.pipeline.templates import check_template
from rawgate.pipeline.upstream import Upstream, match
from rawgate.pipeline.window import choose_window


@dataclass(frozen=True)
class Place:
    """Where a served name leads."""

    name: str  # the config's or the backend's, never the caller's spelling
    entry: ModelConfig
    upstream: Upstream
    listing: Listing


class Catalog:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.library = Library([Path(folder) for folder in config.family_dirs])
        self.upstreams = {name: Upstream(name, backend) for name, backend in config.backends.items()}
        self._models: dict[str, tuple[Listing, Model]] = {}
        self._runners: dict[tuple[str | None, ...], tuple[Listing, Runner]] = {}
        self._opening: dict[tuple[str, str], asyncio.Lock] = defaultdict(asyncio.Lock)
        for key, entry in {"defaults": config.defaults, **{f"models.{n}": e for n, e in config.models.items()}}.items():
            if entry.family and entry.family not in self.library:
                hint = nearest(entry.family, self.library)
                raise ConfigError(f"`{key}.family`: no family is named `{entry.family}`. {hint}")
            check_template(key, entry, self.library)
            if entry.tokenizer:
                Tokenizer.from_file(Path(entry.tokenizer))

    async def aclose(self) -> None:
        for upstream in self.upstreams.values():
            await upstream.http.aclose()

    async def locate(self, name: str) -> Place:
        if name not in self.config.models and (key := self.config.aliased(name)) and not await self._is_listed(name):
            name = key
        entry, is_entry = self.config.models.get(name, self.config.defaults), name in self.config.models
        upstreams = [self.upstreams[entry.backend]] if entry.backend else list(self.upstreams.values())
        fault: GatewayError | None = None
        for upstream in upstreams:
            try:
                listing = await upstream.find(entry.model or name, or_lone=is_entry and len(upstreams) == 1)
            except (BackendUnavailable, BackendError) as error:
                fault = error
                continue
            if listing and not is_entry and (own := self._entry_for(listing)):
                return await self.locate(own)
            if listing:
                _refuse_cloud(name, entry, listing.remote)
                return Place(name if is_entry else listing.name, entry, upstream, listing)
        raise fault or ModelNotFound(
            f"No backend has the model `{entry.model or name}`. {nearest(name, await self.names())}".rstrip(), "model"
        )

    async def model(self, place: Place) -> Model:
        if model := self._opened(place):
            return model
        async with self._opening[place.upstream.name, place.listing.name]:
            if model := self._opened(place):
                return model
            runner = await self._runner(place)
            narrowed = self._window(place, runner.card) < choose_window(runner.card, self._configured_window(place))
            model = await asyncio.to_thread(assemble, place.name, place.entry, runner, narrowed)
            self._models[place.name] = place.listing, model
        return model

    async def family_of(self, place: Place) -> str | None:
        """As far as it can be told without loading the model."""
        if model := self._opened(place):
            return model.family.name
        if place.entry.family:
            return place.entry.family
        found = detect((await place.upstream.card(place.listing)).clues, self.library.values())
        return found[0].name if len(found) == 1 else None

    async def states(self) -> dict[str, str]:
        """For each backend, "ok" or what is wrong."""
        states = await asyncio.gather(*(upstream.state() for upstream in self.upstreams.values()))
        return dict(zip(self.upstreams, states, strict=True))

    async def names(self) -> list[str]:
        """Every name that is served: the entries, then what the backends that answer list."""
        names = dict.fromkeys(self.config.models)
        for listings in await asyncio.gather(*(upstream.listings_if_up() for upstream in self.upstreams.values())):
            shown = (item for item in listings if self.config.defaults.allow_cloud or not item.remote)
            names |= dict.fromkeys(item.name for item in shown if not self._entry_for(item))
        return list(names)

    async def window(self, place: Place) -> int:
        if model := self._opened(place):
            return model.engine.window
        return self._window(place, await place.upstream.card(place.listing))

    async def _is_listed(self, name: str) -> bool:
        """A model's own name counts for more than a pattern."""
        for upstream in self.upstreams.values():
            if match(name, {listing.name: listing for listing in await upstream.listings_if_up()}):
                return True
        return False

    def _opened(self, place: Place) -> Model | None:
        listing, model = self._models.get(place.name, (None, None))
        return model if listing == place.listing else None

    def _entry_for(self, listing: Listing) -> str | None:
        """An entry keyed by another spelling of this model's name, whose settings must not be bypassed."""
        own = {listing.name: listing}
        return next((name for name, e in self.config.models.items() if not e.model and match(name, own)), None)

    def _window(self, place: Place, card: Card) -> int:
        budget = place.upstream.config.memory_budget
        return choose_window(card, self._configured_window(place), place.listing.size, int(budget) if budget else None)

    def _configured_window(self, place: Place) -> int | None:
        """The largest that any entry asks of this backend model, since a change of window reloads it."""
        own = {place.listing.name: place.listing}
        sharing = [
            entry
            for name, entry in self.config.models.items()
            if entry.backend in (None, place.upstream.name) and match(entry.model or name, own)
        ]
        return max((entry.context for entry in sharing or [place.entry] if entry.context), default=None)

    async def _runner(self, place: Place) -> Runner:
        key = place.upstream.name, place.listing.name, place.entry.family, place.entry.tokenizer
        listing, runner = self._runners.get(key, (None, None))
        if runner is None or listing != place.listing:
            backend = await place.upstream.backend()
            card = await backend.describe(place.listing.name, fully=True)
            _refuse_cloud(place.name, place.entry, card.remote)
            family = choose_family(place.name, place.entry, card, self.library)
            window = self._window(place, card)
            runner = await open_runner(backend, card, family, window, place.entry.tokenizer)
            self._runners[key] = place.listing, runner
            del card
            heap.release()
        return runner


def _refuse_cloud(name: str, entry: ModelConfig, remote: bool) -> None:
    if remote and not entry.allow_cloud:
        raise ModelNotFound(
            f"`{name}` is a cloud model, so its prompts would leave this machine. "
            "To serve it anyway, give it an entry under `models` with `allow_cloud: true`.",
            "model",
        )
