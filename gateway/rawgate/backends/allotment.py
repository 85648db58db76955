"""The window with which a backend is to load one model. Each change reloads it, so changes are kept few."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rawgate.core.errors import ContextLengthExceeded

_MOST_ASKED = 64
_SHORTAGE_SECONDS = 300  # before a window that failed is tried again, since each try unloads the model for everyone


class WindowNotLoaded(ContextLengthExceeded):
    """The backend failed with a larger window, and the model has its last one again."""


@dataclass(frozen=True, slots=True)
class Shortage:
    window: int  # the last that worked
    cause: str
    ends: float


class Allotment:
    """All the names, entries and editions that lead to the model share one."""

    def __init__(self, size: int = 0) -> None:
        self.size = size  # 0 until a caller or the plan has chosen
        self._working = 0  # the last size that is known to work
        self._smallest = 0  # that has worked
        self._shortage: Shortage | None = None
        self._asked: set[int] = set()  # the sizes that callers have asked for since the model was loaded
        self._users = 0

    @property
    def shortage(self) -> Shortage | None:
        if self._shortage and time.monotonic() < self._shortage.ends:
            return self._shortage
        return None

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._users += 1
        try:
            yield
        finally:
            self._users -= 1
            if not self._users and not self._working:  # a size that never worked is not left to the next caller
                self.size = 0
                self._asked.clear()

    def ask(self, size: int, most: int) -> None:
        """A caller's size sets the window once. Callers who differ, or who need more, then share the larger."""
        is_first = not self._asked
        has_room = len(self._asked) < _MOST_ASKED
        if size >= self.size and is_first:
            self.size = size
        elif size >= self.size:
            self.grow(size, most)
        elif self._users:  # they count on the room that there is
            return
        elif is_first or (has_room and size not in self._asked and 2 * size <= self.size):
            self.size = size
        if has_room:
            self._asked.add(size)

    def grow(self, tokens: int, most: int) -> None:
        while 0 < self.size < min(tokens, most):
            self.size = min(2 * self.size, most)

    def note_working(self, size: int) -> None:
        self._working = size
        self._smallest = min(self._smallest or size, size)

    def note_loaded(self, size: int, most: int) -> None:
        """Takes over a larger window that another replica or program has loaded, which spares two reloads."""
        if self.size < size <= most and size != self._working:
            self.size = size
            self._working = size

    def note_unloaded(self) -> None:
        """The next size costs no reload, so any caller may choose it. The memory for the last may be gone."""
        if not self._users:
            self._asked.clear()
            self._working = self._smallest or self._working

    def note_shortage(self, cause: str) -> None:
        """Keeps the window from growing for a while."""
        self._shortage = Shortage(self.size, cause, time.monotonic() + _SHORTAGE_SECONDS)

    def retreat(self, failed: int) -> bool:
        """Returns to the last size that worked. False if that is not smaller than the one that failed."""
        if not 0 < self._working < failed:
            return False
        self.size = self._working
        return True
