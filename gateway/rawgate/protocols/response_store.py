"""Keeps responses and their items in memory, so that a later request can refer to them."""

import threading
import time
from collections import Counter, OrderedDict
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from rawgate.core import jsontext, wire
from rawgate.core.errors import InvalidRequest, RequestTooLarge
from rawgate.core.request import Json

_Key = tuple[bytes, str]  # the owner, and an id

_OVERHEAD = 400  # bytes that an entry costs beside its data
_SHARE = 4  # one conversation may take a quarter of the room, so that it cannot push out all others
_REMEDY = "Send the whole conversation in `input`, with `store: false`."


class PreviousResponseNotFound(InvalidRequest):
    code = "previous_response_not_found"


@dataclass(slots=True, eq=False)
class Entry:
    """A conversation's entry holds only what its response added to the one before."""

    data: bytes
    before: "Entry | None" = None
    used: float = 0
    holders: int = 0  # its own id, and the entries that follow it

    def chain(self) -> list[bytes]:
        """The oldest first."""
        parts = []
        entry: Entry | None = self
        while entry:
            parts.append(entry.data)
            entry = entry.before
        return parts[::-1]


class ResponseStore:
    """Keeps responses in memory.

    When room is needed, the owner who holds the most loses what has gone unused for longest.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.room = 0
        self.seconds = 0.0
        self.held = 0
        self._clock = clock
        self._entries: OrderedDict[_Key, Entry] = OrderedDict()  # in the order of their use
        self._ids: dict[bytes, OrderedDict[str, None]] = {}  # the same for each owner
        self._held_by = Counter[bytes]()
        self._lock = threading.Lock()  # large requests are decoded in threads

    def bound(self, room: int, seconds: float) -> None:
        """Sets the limits. With no room, nothing is kept."""
        with self._lock:
            self.room = room
            self.seconds = seconds
            self._evict()

    def put(self, key: _Key, data: bytes, before: Entry | None = None) -> None:
        """Stores an entry under a new key."""
        owner, name = key
        with self._lock:
            self._entries[key] = Entry(data, before, self._clock())
            self._ids.setdefault(owner, OrderedDict())[name] = None
            self._count(owner, self._entries[key], 1)
            self._evict()

    def get(self, key: _Key) -> Entry | None:
        owner, name = key
        with self._lock:
            self._evict()
            entry = self._entries.get(key)
            if entry is None:
                return None
            entry.used = self._clock()
            self._entries.move_to_end(key)
            self._ids[owner].move_to_end(name)
            return entry

    def _evict(self) -> None:
        stale = self._clock() - self.seconds
        while self._entries and next(iter(self._entries.values())).used <= stale:
            self._remove(*next(iter(self._entries)))
        while self._entries and self.held > self.room:
            [(owner, _)] = self._held_by.most_common(1)
            self._remove(owner, next(iter(self._ids[owner])))

    def _remove(self, owner: bytes, name: str) -> None:
        self._count(owner, self._entries.pop((owner, name)), -1)
        del self._ids[owner][name]
        if not self._ids[owner]:
            del self._ids[owner], self._held_by[owner]

    def _count(self, owner: bytes, entry: Entry | None, change: int) -> None:
        """Adds a holder, or takes one away. An entry that has any takes room, and holds the one before it."""
        while entry:
            was_held = entry.holders > 0
            entry.holders += change
            if was_held == (entry.holders > 0):
                return
            size = change * (len(entry.data) + _OVERHEAD)
            self.held += size
            self._held_by[owner] += size
            entry = entry.before


class Shelf:
    """One request's view of the store, in which there is only what its owner put there."""

    def __init__(self, store: ResponseStore, owner: bytes) -> None:
        self.recalled = 0  # bytes
        self._store = store
        self._owner = owner
        self._limit = store.room // _SHARE
        self._previous: Entry | None = None
        self._previous_items = 0

    @property
    def is_on(self) -> bool:
        return self._limit > 0

    def conversation(self, response_id: str) -> list[Json]:
        """The input of that response, and then its output."""
        self._previous = self._store.get((self._owner, f"response {response_id}"))
        if self._previous is None:
            raise PreviousResponseNotFound(self._missing("Previous response", response_id), "previous_response_id")
        parts = [self._recall(data) for data in self._previous.chain()]
        items = [item for data in parts for item in msgspec.json.decode(data, type=list[Json])]
        self._previous_items = len(items)
        return items

    def item(self, item_id: str, at: str) -> Json:
        entry = self._store.get((self._owner, f"item {item_id}"))
        if entry is None:
            raise InvalidRequest(self._missing("Item", item_id), at)
        return msgspec.json.decode(self._recall(entry.data), type=Json)

    def keep(self, response_id: str, given: list[Json], output: list[Json]) -> bool:
        """Stores a conversation, or gives False if it is too large. `given` begins with the one that was recalled."""
        # Copied, because orjson's bytes keep a buffer of 4 KB or ten times their length.
        items = [bytes(memoryview(wire.write(item))) for item in output]
        added = jsontext.encode([*given[self._previous_items :], *map(msgspec.Raw, items)])
        earlier = self._previous.chain() if self._previous else []
        if len(added) + sum(map(len, earlier)) > self._limit:
            return False
        self._store.put((self._owner, f"response {response_id}"), added, self._previous)
        for item, data in zip(output, items, strict=True):
            self._store.put((self._owner, f"item {item['id']}"), data)
        return True

    def _recall(self, data: bytes) -> bytes:
        # A short request can name one large item many times.
        self.recalled += len(data)
        if self.recalled > self._limit:
            raise RequestTooLarge(
                f"The request refers to more than {self._limit:,} stored bytes. "
                "Shorten the conversation, or raise `limits.stored_megabytes`."
            )
        return data

    def _missing(self, what: str, name: str) -> str:
        cause = "This gateway has `store_responses: false`."
        if self.is_on:
            cause = (
                "rawgate keeps a response only in the memory of the process that gave it, for the same API key, "
                f"until it has gone unused for {self._store.seconds:g} seconds or its room is needed."
            )
        return f"{what} with id '{name[:100]}' not found. {cause} {_REMEDY}"
