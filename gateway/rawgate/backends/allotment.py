"""The window with which a backend is to load one model. Each change reloads it, so changes are kept few."""

from collections.abc import Iterator
from contextlib import contextmanager

_MOST_ASKED = 64


class Allotment:
    """All the names, entries and editions that lead to the model share one."""

    def __init__(self, size: int = 0) -> None:
        self.size = size  # 0 until a caller or the plan has chosen
        self._asked: set[int] = set()  # the sizes that callers have asked for since the model was loaded
        self._users = 0

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._users += 1
        try:
            yield
        finally:
            self._users -= 1

    def ask(self, size: int, most: int) -> None:
        """A caller's size sets the window once. Callers who differ, or who need more, then share the larger."""
        is_first = not self._asked
        if size >= self.size and is_first:
            self.size = size
        elif size >= self.size:
            self.grow(size, most)
        elif self._users:  # they count on the room that there is
            return
        elif is_first or (size not in self._asked and 2 * size <= self.size and len(self._asked) < _MOST_ASKED):
            self.size = size
        if len(self._asked) < _MOST_ASKED:
            self._asked.add(size)

    def grow(self, tokens: int, most: int) -> None:
        while self.size < min(tokens, most):
            self.size = min(2 * self.size, most)

    def note_unloaded(self) -> None:
        """The next size costs no reload, so any caller may choose it."""
        if not self._users:
            self._asked.clear()
