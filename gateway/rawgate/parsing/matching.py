"""Matches compiled token sequences at the cursor, and fills their short holes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from msgspec import Struct

from rawgate.core.request import Tool
from rawgate.parsing.cursor import Cursor, Read
from rawgate.parsing.forms import CallForm, Forms, Tokens

Holes = dict[str, str]

_LONGEST_HOLE = 256
_ERASED_ID = 9  # with no marker before it, only its length tells an id from the rest of a longer name
_NAME = r"[^\s<>\[\]{}()\"'`,=\ud800-\udfff%s]*"
_HOLES = {"name": _NAME, "key": r'[^\n<"%s]*', "id": r"[^\s<\[{%s]*", "header": r"[^\n{<%s]*"}
_PLAIN_NAME = re.compile(r"[\w-]+")


class Head(Struct, frozen=True):
    form: CallForm
    name: str | None


@lru_cache(maxsize=256)
def _characters(hole: str, stop: str) -> re.Pattern[str]:
    return re.compile(_HOLES[hole] % re.escape(stop) if hole in _HOLES else r"\w*")


class Matcher:
    """A failed match leaves the cursor where it was."""

    def __init__(self, cursor: Cursor, forms: Forms, tools: Sequence[Tool]) -> None:
        self.cursor, self.forms = cursor, forms
        self.tools: Mapping[str, Tool] = {tool.name: tool for tool in tools}
        self.keys: Iterable[str] = ()  # those of the call being read
        self.starved = False  # a match failed only because the output ended

    def longest(self, choices: Iterable[Tokens]) -> Read[tuple[int, Holes] | None]:
        """Take the choice that reaches furthest; of equals, the first."""
        cursor = self.cursor
        start, end, best, ahead = cursor.position, -1, None, cursor.glance()
        for index, choice in enumerate(choices):
            if ahead and choice and isinstance(choice[0], str) and choice[0][0] != ahead:
                continue
            holes = yield from self._sequence(choice)
            if holes is not None and cursor.position > end:
                end, best = cursor.position, (index, holes)
            cursor.seek(start)
        if best:
            cursor.seek(end)
        return best

    def take(self, choices: Iterable[Tokens]) -> Read[bool]:
        return (yield from self.longest(choices)) is not None

    def sees(self, choices: Iterable[Tokens]) -> Read[bool]:
        start = self.cursor.position
        found = yield from self.take(choices)
        self.cursor.seek(start)
        return found

    def head(self) -> Read[Head | None]:
        found = yield from self.longest([form.head for form in self.forms.calls])
        return found and Head(self.forms.calls[found[0]], found[1].get("name"))

    def sees_opener(self) -> Read[bool]:
        return self.sees([*self.forms.section.opens, *(form.head for form in self.forms.calls)])

    def at_end(self) -> Read[bool]:
        """Whether only whitespace and leaked stop words remain. If so, they are taken."""
        start = self.cursor.position
        if (yield from self.take(self.forms.stops)):
            yield from self.take(self.forms.stops)
        if not (yield from self.cursor.after_space()):
            return True
        self.cursor.seek(start)
        return False

    def name(self, stop: str = "") -> Read[str]:
        """An offered name, whatever characters it has, or else a word."""
        start = self.cursor.position
        word = yield from self.cursor.run(_characters("name", stop), _LONGEST_HOLE)
        if word.startswith((".", "…", "*", ";", "!", "?")):  # the end of a sentence, or an ellipsis
            word = ""
        longer = [name for name in self.tools if name.startswith(word) and not _PLAIN_NAME.fullmatch(name)]
        return (yield from self._known(start, longer, word))

    def _known(self, start: int, known: Iterable[str], otherwise: str) -> Read[str]:
        self.cursor.seek(start)
        for word in sorted(known, key=len, reverse=True):
            if (yield from self.cursor.take(word)):
                return word
        self.cursor.seek(start + len(otherwise))
        return otherwise

    def _sequence(self, tokens: Tokens) -> Read[Holes | None]:
        holes: Holes = {}
        erased = bool(tokens) and not isinstance(tokens[0], str) and tokens[0].name == "name"
        for index, token in enumerate(tokens):
            if not erased and isinstance(token, str) and (taken := self.cursor.take_at_once(token)) is not None:
                if taken:
                    continue
                return None
            if not (erased and index) and self.cursor.may_be_at_space:
                yield from self.cursor.space()
            if isinstance(token, str):
                if not (yield from self.cursor.take(token)):
                    self._note_starvation(token)
                    return None
                continue
            following = tokens[index + 1] if index + 1 < len(tokens) else ""
            text = yield from self._hole(token.name, following if isinstance(following, str) else "", erased)
            if not text and token.name != "header":
                self._note_starvation("")
                return None
            holes[token.name] = text
        return holes

    def _note_starvation(self, wanted: str) -> None:
        if self.cursor.closed:
            at = self.cursor.position
            self.starved |= (wanted or "\0").startswith(self.cursor.slice(at, at + len(wanted) + 1))

    def _hole(self, hole: str, following: str, erased: bool) -> Read[str]:
        cursor = self.cursor
        start = cursor.position
        if hole == "name":
            return (yield from self._known(start, self.tools, "") if erased else self.name(following[:1]))
        text = yield from cursor.run(_characters(hole, following[:1]), _ERASED_ID if erased else _LONGEST_HOLE)
        if hole == "key":
            longer = [
                key for key in self.keys if key.startswith(text) and key[len(text) :][:1] in ("<", '"', following[:1])
            ]
            return ((yield from self._known(start, longer, text)) if longer else text).strip()
        while hole == "header" and cursor.position - start < _LONGEST_HOLE:
            if (yield from cursor.sees(following)) or not (yield from cursor.take("<")):
                break
            yield from cursor.run(_characters(hole, ""), _LONGEST_HOLE)
        return "" if erased and len(text) < _ERASED_ID else text
