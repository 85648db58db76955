"""Small operations on text that arrives in pieces, and on the text inside JSON."""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from typing import Any


class Prefixes:
    """Finds the end of a text that may be the start of one of some words, and so has to wait."""

    def __init__(self, words: Collection[str]) -> None:
        self._words, self._longest = words, max(map(len, words), default=0)
        self.initials = _any_of("".join([word[0] for word in words]))

    def split(self, text: str) -> tuple[str, str]:
        for start in self.initials.finditer(text, max(len(text) - self._longest + 1, 0)):
            tail = text[start.start() :]
            if any(word.startswith(tail) for word in self._words):
                return text[: start.start()], tail
        return text, ""


@lru_cache(maxsize=64)
def _any_of(characters: str) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, set(characters))) or "(?!)")


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of a JSON value with every string changed, keys too."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {change(key): map_strings(item, change) for key, item in value.items()}
    return [map_strings(item, change) for item in value] if isinstance(value, list) else value


def strings_in(value: Any) -> Iterator[str]:
    """Every string of a JSON value, without the keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def shared_length(one: str, other: str) -> int:
    """The length of the start that two texts have in common."""
    return bisect_left(range(min(len(one), len(other))), True, key=lambda at: one[: at + 1] != other[: at + 1])
