"""Counts turn by turn and remembers each turn's count, since an agent sends its whole history every time."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tokenizers import CompiledTokenizer

MOST_REMEMBERED = 16_384
_SHORT = 256  # characters, below which counting is as quick as looking up
_SHAPES = (re.compile(r"<[^<>\s]{1,48}>"), re.compile(r"\[[A-Z_/]{1,48}\]"))


class Tally:
    """Thread-safe: the tokenizer is immutable, and a race on the table only costs a recount."""

    def __init__(self, compiled: "CompiledTokenizer", special: frozenset[str]) -> None:
        self._compiled = compiled
        # No token spans the start of a special one, unless a longer special token may begin further left.
        inner = {character for token in special for character in token[1:]}
        self._markers = frozenset(token for token in special if token[0] not in inner)
        self._shape = re.compile("|".join(s.pattern for s in _SHAPES if any(map(s.fullmatch, self._markers))) or "(?!)")
        self._known: dict[tuple[int, int], int] = {}  # by hash and length, so that no prompt is kept

    def count(self, text: str) -> int:
        return sum(map(self._recall, self._segments(text)))

    def _segments(self, text: str) -> Iterator[str]:
        start, at = 0, _SHORT
        while match := self._shape.search(text, at):
            at = match.end()
            if match[0] in self._markers:
                yield text[start : match.start()]
                start, at = match.start(), match.start() + _SHORT
        yield text[start:]

    def _recall(self, segment: str) -> int:
        if len(segment) < _SHORT:
            return self._encode(segment)
        key = hash(segment), len(segment)
        if (tokens := self._known.get(key)) is None:
            if len(self._known) >= MOST_REMEMBERED:
                self._known.clear()
            tokens = self._known[key] = self._encode(segment)
        return tokens

    def _encode(self, text: str) -> int:
        try:
            return len(self._compiled.encode(text, add_special_tokens=False))
        except (UnicodeError, TypeError):  # a lone surrogate, which a backend reads as U+FFFD
            whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            return len(self._compiled.encode(whole, add_special_tokens=False))
        except ValueError:  # the regex engine gives up on a run of a million spaces; a cut is off by a token or so
            if len(text) < _SHORT:
                raise
            return self._encode(text[: len(text) // 2]) + self._encode(text[len(text) // 2 :])
