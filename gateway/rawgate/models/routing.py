"""Where a name leads, by the config and by what the backends last listed. No I/O."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Self

from msgspec import structs

from rawgate.backends.base import Listing
from rawgate.config import Config, ModelConfig
from rawgate.config.profiles import split_profile, with_profile
from rawgate.config.rules import ruled_entries, rules_of
from rawgate.core.errors import Forbidden, ModelNotFound
from rawgate.core.record import Record
from rawgate.models.upstream import Upstream, spellings

Hosts = list[tuple[Upstream, Listing]]


@dataclass(frozen=True, slots=True)
class Route:
    name: str  # the config's or the backend's, never the caller's spelling
    entry: ModelConfig
    hosts: tuple[tuple[Upstream, Listing], ...]  # all that have the model, healthy ones first

    @property
    def upstream(self) -> Upstream:
        return self.hosts[0][0]

    @property
    def listing(self) -> Listing:
        return self.hosts[0][1]

    def slot(self, record: Record) -> AbstractAsyncContextManager[None]:
        return self.upstream.slot(record, self.entry.timeout_seconds)

    def for_conversation(self, conversation: str) -> Self:
        """Orders the backends for a conversation.

        Rendezvous hashing: every replica agrees, and the loss of a backend moves only its own conversations.
        """
        if len(self.hosts) == 1:
            return self

        def rank(host: tuple[Upstream, Listing]) -> tuple[bool, bytes]:
            upstream, listing = host
            return not upstream.serves(listing), hashlib.sha256(f"{upstream.name} {conversation}".encode()).digest()

        return replace(self, hosts=tuple(sorted(self.hosts, key=rank)))

    def onward(self) -> Self:
        """The same route without its first host."""
        return replace(self, hosts=self.hosts[1:])


class Router:
    def __init__(self, config: Config, upstreams: Mapping[str, Upstream]) -> None:
        self._config = config
        self._upstreams = upstreams
        self._aliases = [(pattern, name) for name, entry in config.models.items() for pattern in entry.aliases]
        self._ruled = ruled_entries(config)
        self._indexed: tuple[int, ...] | None = None  # the changes of the listings that the two indexes know
        self._ruling: dict[tuple[str, str], list[str]] = {}  # the entries with rules, by backend and model
        self._windows: dict[tuple[str, str], int] = {}  # the largest `context`, or 0, by backend and listed name
        # An entry's settings must not be bypassed by another spelling of its model's name.
        self._spelled: dict[str, str] = {}
        for name, entry in config.models.items():
            if not entry.model:
                for spelling in spellings(name):
                    self._spelled.setdefault(spelling, name)

    def entry(self, name: str) -> ModelConfig:
        return self._named(name)[1]

    def upstreams(self, name: str) -> list[Upstream]:
        """The backends whose listings can change where the name leads."""
        if name not in self._config.models:
            name, _ = split_profile(name)
        if name in self._config.models:
            return self._serving(self._config.models[name])
        return list(self._upstreams.values())

    def resolve(self, name: str) -> Route | None:
        served, entry = self._named(name)
        hosts = self._hosts(served, entry)
        if not hosts:
            return None
        if served not in self._config.models:
            entry = self._under_rules(served, entry, hosts)
        allowed = [(upstream, listing) for upstream, listing in hosts if entry.allow_cloud or not listing.remote]
        if not allowed:
            raise cloud_refusal(served)
        allowed.sort(key=lambda host: not host[0].serves(host[1]))
        return Route(served, entry, tuple(allowed))

    def names(self) -> list[str]:
        """Every name that is served: the entries, then what the healthy backends list."""
        names = dict.fromkeys(self._config.models)
        for upstream in self._upstreams.values():
            if not upstream.is_healthy:
                continue
            for listing in upstream.listings.values():
                hidden = listing.remote and not self._config.defaults.allow_cloud
                if not hidden and listing.name.lower() not in self._spelled:
                    names[listing.name] = None
        return list(names)

    def configured_window(self, route: Route) -> int | None:
        """The largest that any entry asks of this backend model, since a change of window reloads it."""
        self._index()
        return self._windows.get((route.upstream.name, route.listing.name), route.entry.context) or None

    def _index(self) -> None:
        """Finds the entries of each backend model once, so that listing n entries does not take n * n steps."""
        changes = tuple(upstream.changes for upstream in self._upstreams.values())
        if changes == self._indexed:
            return
        self._indexed = changes
        self._ruling = defaultdict(list)
        self._windows = {}
        for name, entry in self._ruled.items():
            for upstream, listing in self._hosts(name, entry):
                self._ruling[upstream.name, upstream.identity(listing)].append(name)
        for name, entry in self._config.models.items():
            for upstream in self._serving(entry):
                found = upstream.find(entry.model or name)
                if found:
                    key = upstream.name, found.name
                    self._windows[key] = max(self._windows.get(key, 0), entry.context or 0)

    def _hosts(self, served: str, entry: ModelConfig) -> Hosts:
        upstreams = self._serving(entry)
        takes_any = served in self._config.models and (len(upstreams) == 1 or bool(entry.backends))
        hosts = []
        for upstream in upstreams:
            listing = upstream.find(entry.model or served)
            if listing is None and takes_any:
                listing = upstream.lone_listing()
            if listing:
                hosts.append((upstream, listing))
        return hosts

    def _under_rules(self, served: str, entry: ModelConfig, hosts: Hosts) -> ModelConfig:
        """Applies an entry's rules under the backend's own name for its model, so that they cannot be bypassed."""
        self._index()
        keys = [(upstream.name, upstream.identity(listing)) for upstream, listing in hosts]
        ruling = list(dict.fromkeys(name for key in keys for name in self._ruling.get(key, ())))
        if not ruling:
            return entry
        first = self._ruled[ruling[0]]
        if any(rules_of(self._ruled[name]) != rules_of(first) for name in ruling):
            raise Forbidden(
                f"`{served}` is the model of entries with different rules. Ask for one of those: {', '.join(ruling)}. "
                "To serve this name too, give it an entry of its own.",
                "model",
            )
        companions = {"approval_seconds": first.approval_seconds, "on_missing_call": first.on_missing_call}
        return structs.replace(entry, **rules_of(first), **companions)

    def _named(self, name: str) -> tuple[str, ModelConfig]:
        profile = None
        if name not in self._config.models:
            name, profile = split_profile(name)
        served = self._served_name(name)
        entry = self._config.models.get(served, self._config.defaults)
        if profile:
            entry = with_profile(entry, profile)
        return served, entry

    def _serving(self, entry: ModelConfig) -> list[Upstream]:
        return [self._upstreams[name] for name in entry.backends or self._upstreams]

    def _served_name(self, name: str) -> str:
        """The name under which a model is served: an entry's, else its own, else an alias."""
        if name in self._config.models:
            return name
        for upstream in self._upstreams.values():
            listing = upstream.find(name)
            if listing:
                return self._spelled.get(listing.name.lower(), listing.name)
        if name.lower() in self._spelled:
            return self._spelled[name.lower()]
        for pattern, entry_name in self._aliases:
            if fnmatchcase(name, pattern):
                return entry_name
        lone = self._lone_name()
        return self._served_name(lone) if lone else name

    def _lone_name(self) -> str | None:
        """The one model that there is, if all its servers answer to any name. Elsewhere a slip must stay a 404."""
        names = set()
        for upstream in self._upstreams.values():
            listing = upstream.lone_listing()
            if listing is None or not upstream.ignores_names:
                return None
            names.add(listing.name)
        return names.pop() if len(names) == 1 else None


def cloud_refusal(name: str) -> ModelNotFound:
    return ModelNotFound(
        f"`{name}` is a cloud model, so its prompts would leave this machine. "
        "To serve it anyway, give it an entry under `models` with `allow_cloud: true`.",
        "model",
    )
