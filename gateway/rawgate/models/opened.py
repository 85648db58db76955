"""Keeps the models that have been opened, until their backend loses them or nobody uses them."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from rawgate.backends.base import Listing
from rawgate.config import ModelConfig
from rawgate.core import heap
from rawgate.core.errors import GatewayError
from rawgate.models.model import Model
from rawgate.models.routing import Route
from rawgate.models.upstream import Upstream

_UNUSED_SECONDS = 3600
_LOOK_SECONDS = 60  # between two looks for unused models

_Name = tuple[str, str | None]  # a served name and its profile
_Reading = tuple[str | None, ...]


@dataclass
class _BackendModel:
    listing: Listing
    used: float = field(default_factory=time.monotonic)
    models: dict[_Name, Model] = field(default_factory=dict)
    context: int | None = None  # the configured window with which `shareable` were opened
    shareable: dict[_Reading, Model] = field(default_factory=dict)  # they outlast a reload
    opening: asyncio.Lock = field(default_factory=asyncio.Lock)
    failures: dict[tuple[_Name, bool], GatewayError] = field(default_factory=dict)  # of the last try at each


class OpenedModels:
    def __init__(self, upstreams: Mapping[str, Upstream]) -> None:
        self._upstreams = upstreams
        self._kept: dict[tuple[str, str], _BackendModel] = {}  # by backend, and the backend's name for the model
        self._looked_at = 0.0
        self._changes = 0

    def find(self, route: Route) -> Model | None:
        kept = self._known(route)
        return kept.models.get(_name(route)) if kept else None

    def any_of(self, route: Route) -> Model | None:
        """The route's backend model under any name."""
        kept = self._known(route)
        return next(iter(kept.models.values()), None) if kept else None

    async def get(self, route: Route, for_chat: bool, open_it: Callable[[], Awaitable[Model]]) -> Model:
        """Gives the route's model, and opens it if need be.

        Those who wait while a model is opened share the outcome, also a failure.
        """
        kept = self._place(route)
        kept.used = time.monotonic()
        name = _name(route)
        if name in kept.models:
            return kept.models[name]
        earlier = kept.failures.get((name, for_chat))
        async with kept.opening:
            failure = kept.failures.get((name, for_chat))
            if failure and failure is not earlier:
                raise _without_frames(failure)
            if name not in kept.models:
                try:
                    kept.models[name] = await open_it()
                except GatewayError as error:
                    kept.failures[name, for_chat] = _without_frames(error)
                    raise
        return kept.models[name]

    def shareable(self, route: Route, context: int | None) -> Model | None:
        """An open model whose engine and tokenizer would serve this route too."""
        kept = self._place(route)
        return kept.shareable.get(_reading(route.entry)) if kept.context == context else None

    def offer(self, route: Route, context: int | None, model: Model) -> None:
        kept = self._place(route)
        if kept.context != context:
            kept.shareable.clear()
        kept.context = context
        kept.shareable[_reading(route.entry)] = model

    def inherit(self, earlier: "OpenedModels") -> None:
        for key, kept in earlier._kept.items():
            if self._upstreams.get(key[0]) is earlier._upstreams[key[0]]:
                shareable = {how: model for how, model in kept.shareable.items() if not _reads_files(model.entry)}
                self._kept[key] = _BackendModel(kept.listing, kept.used, context=kept.context, shareable=shareable)

    def let_go(self) -> None:
        """Forgets models that are no longer listed or have long been unused.

        A request that is under way keeps its own.
        """
        now = time.monotonic()
        changes = sum([upstream.changes for upstream in self._upstreams.values()])
        if changes == self._changes and now < self._looked_at + _LOOK_SECONDS:
            return
        self._changes = changes
        self._looked_at = now
        count = len(self._kept)
        self._kept = {
            (backend, name): kept
            for (backend, name), kept in self._kept.items()
            if self._upstreams[backend].listings.get(name) == kept.listing and now < kept.used + _UNUSED_SECONDS
        }
        if len(self._kept) < count:
            heap.release()

    def _known(self, route: Route) -> _BackendModel | None:
        kept = self._kept.get((route.upstream.name, route.listing.name))
        return kept if kept and kept.listing == route.listing else None

    def _place(self, route: Route) -> _BackendModel:
        kept = self._known(route) or _BackendModel(route.listing)
        self._kept[route.upstream.name, route.listing.name] = kept
        return kept


def _name(route: Route) -> _Name:
    return route.name, route.entry.profile


def _without_frames(error: GatewayError) -> GatewayError:
    """A copy, since the error's own frames hold a vocabulary."""
    copy = type(error).__new__(type(error))
    copy.args = error.args
    vars(copy).update(vars(error))
    return copy


def _reading(entry: ModelConfig) -> _Reading:
    """What decides how a model is read and counted. With no family given, one may be learnt from the template."""
    return entry.family, entry.tokenizer, None if entry.family else entry.template


def _reads_files(entry: ModelConfig) -> bool:
    """Whether a file that may have changed since decided how the model is read."""
    _, tokenizer, template = _reading(entry)
    return bool(tokenizer or template)
