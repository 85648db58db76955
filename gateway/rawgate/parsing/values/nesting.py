"""Where a tagged value ends, if it holds pairs of tags like the family's own."""

from collections.abc import Callable, Collection

from rawgate.parsing.cursor import Needles, Read, Unreadable
from rawgate.parsing.markup.forms import Tokens
from rawgate.parsing.markup.matching import Matcher


class Nesting:
    """Looks ahead once, from the first opening tag inside a value.

    `missing_keys` are the declared keys that have not been given. `take_key` takes the head of a pair.
    """

    def __init__(
        self,
        match: Matcher,
        tags: Needles,
        tail: tuple[Tokens, ...],
        missing_keys: Collection[str],
        take_key: Callable[[], Read[str | None]],
    ) -> None:
        self._match = match
        self._cursor = match.cursor
        self._tags = tags
        self._tail = tail
        self._missing_keys = missing_keys
        self._take_key = take_key
        self._depth = 1
        self._shown_calls = 0
        self._passed: set[str] = set()  # keys that may be the call's own next argument

    def end(self, closes_value: Callable[[], Read[bool]]) -> Read[int | None]:
        """The place of the closing tag at which the tags balance, if they do before the call ends."""
        cursor = self._cursor
        while True:
            found = yield from cursor.find(self._tags)
            if not found and cursor.cut:
                raise Unreadable("a value is never closed")
            if not found:
                return None
            at = cursor.position
            at_closer = yield from self._match.take(self._match.forms.pairs.closes)
            if not at_closer:
                call_ends = yield from self._other_tag()
                if call_ends:
                    return None
            elif self._depth > 1:
                yield from self._leave_pair()
            else:
                closes = yield from closes_value()
                if closes:
                    yield from self._require_one_reading()
                    return at

    def _leave_pair(self) -> Read[None]:
        self._depth -= 1
        key = yield from self._next_key()
        if self._depth == 1 and key is not None and key in self._missing_keys:
            self._passed.add(key)

    def _other_tag(self) -> Read[bool]:
        """Pass it. True if the next call begins."""
        key = yield from self._take_key()
        if key is not None:
            self._depth += 1
            return False
        head = yield from self._match.head()
        if head is not None:
            self._shown_calls += 1
            return False
        at_tail = yield from self._match.take(self._tail)
        if not at_tail:
            yield from self._cursor.next()
            return False
        if not self._shown_calls:
            return (yield from self._match.sees_opener())
        self._shown_calls -= 1
        self._passed.clear()
        return False

    def _require_one_reading(self) -> Read[None]:
        key = yield from self._next_key()
        if self._passed and key not in self._passed:
            raise Unreadable(f"`{min(self._passed)}` may be an argument, or a part of the value before it")

    def _next_key(self) -> Read[str | None]:
        start = self._cursor.position
        key = yield from self._take_key()
        self._cursor.seek(start)
        return key
