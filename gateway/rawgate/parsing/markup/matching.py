"""Matches compiled token sequences at the cursor, and fills their short holes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from msgspec import Struct

from rawgate.core.request import Tool
from rawgate.families.syntax import Hole
from rawgate.parsing.cursor import Allowance, Cursor, Read
from rawgate.parsing.markup.forms import CallForm, Forms, Tokens, literal

Holes = dict[str, str]

_LONGEST_HOLE = 256
_ERASED_ID = 9  # with no marker before it, only its length tells an id from the rest of a longer name
_NAME = r"[^\s<>\[\]{}()\"'`,=\ud800-\udfff%s]*"
_HOLES = {"name": _NAME, "key": r'[^\n<"%s]*', "id": r"[^\s<\[{%s]*", "header": r"[^\n{<%s]*"}
_NAME_HOLE = Hole("name")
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
        self.cursor = cursor
        self.forms = forms
        self.tools: Mapping[str, Tool] = {tool.name: tool for tool in tools}
        self.keys: Iterable[str] = ()  # those of the call being read
        self.needs_input = False  # a match failed only because the output ended
        self.in_call = False  # inside something that began like a call
        self.lookaheads = Allowance()

    def longest(self, choices: Iterable[Tokens]) -> Read[tuple[int, Holes] | None]:
        """Take the choice that reaches furthest; of equals, the first."""
        cursor = self.cursor
        start = cursor.position
        end = -1
        best = None
        ahead = cursor.glance()
        for index, choice in enumerate(choices):
            first = choice and choice[0]
            if isinstance(first, str) and not ahead.startswith(first) and not first.startswith(ahead):
                continue
            holes = yield from self._sequence(choice)
            if holes is not None and cursor.position > end:
                end = cursor.position
                best = (index, holes)
            cursor.seek(start)
        if best:
            cursor.seek(end)
        return best

    def take(self, choices: Iterable[Tokens]) -> Read[bool]:
        found = yield from self.longest(choices)
        return found is not None

    def take_all(self, choices: Sequence[Tokens]) -> Read[int]:
        """Take choices for as long as one follows, and count them."""
        count = 0
        while True:
            found = yield from self.longest(choices)
            if found is None:
                return count
            count += 1

    def sees(self, choices: Iterable[Tokens]) -> Read[bool]:
        start = self.cursor.position
        found = yield from self.take(choices)
        self.cursor.seek(start)
        return found

    def head(self, in_section: bool = False) -> Read[Head | None]:
        forms = self.forms.calls
        if in_section:
            forms += self.forms.enclosed
        found = yield from self.longest([form.head for form in forms])
        if found is None:
            return None
        index, holes = found
        return Head(forms[index], holes.get("name"))

    def sees_opener(self) -> Read[bool]:
        return self.sees([*self.forms.section.opens, *(form.head for form in self.forms.calls)])

    def at_end(self) -> Read[bool]:
        """Whether only whitespace and leaked stop words remain. If so, they are taken."""
        start = self.cursor.position
        stopped = yield from self.take(self.forms.stops)
        if stopped:
            yield from self.take(self.forms.stops)
        ahead = yield from self.cursor.after_space()
        if not ahead:
            return True
        self.cursor.seek(start)
        return False

    def ends_with(self, choices: Iterable[Tokens]) -> Read[bool]:
        """Whether one of the choices is the last thing in the output. If so, it is taken."""
        start = self.cursor.position
        taken = yield from self.take(choices)
        if taken:
            ended = yield from self.at_end()
            if ended:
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
            taken = yield from self.cursor.take(word)
            if taken:
                return word
        self.cursor.seek(start + len(otherwise))
        return otherwise

    def _sequence(self, tokens: Tokens) -> Read[Holes | None]:
        cursor = self.cursor
        holes: Holes = {}
        erased = tokens[:1] == (_NAME_HOLE,) and not self.forms.enclosed
        for index, token in enumerate(tokens):
            taken = None
            if not erased and isinstance(token, str):
                taken = cursor.take_at_once(token)
            if taken is None:
                if not (erased and index) and cursor.may_be_at_space:
                    yield from cursor.space()
                if isinstance(token, str):
                    taken = yield from self._literal(token)
                else:
                    holes[token.name] = yield from self._hole(token.name, _literal_at(tokens, index + 1), erased)
                    taken = bool(holes[token.name]) or token.name == "header"
                    if not taken:
                        self._note_end_of_input("")
            if not taken:
                return None
        return holes

    def _literal(self, token: str) -> Read[bool]:
        taken = yield from self.cursor.take(token)
        if not taken:
            self._note_end_of_input(token)
        return taken

    def _note_end_of_input(self, wanted: str) -> None:
        if self.cursor.closed:
            at = self.cursor.position
            self.needs_input |= (wanted or "\0").startswith(self.cursor.slice(at, at + len(wanted) + 1))

    def _hole(self, hole: str, following: str, erased: bool) -> Read[str]:
        start = self.cursor.position
        stop = following[:1]
        if hole == "name":
            if erased:
                return (yield from self._known(start, self.tools, ""))
            return (yield from self.name(stop))
        limit = _ERASED_ID if erased else _LONGEST_HOLE
        text = yield from self.cursor.run(_characters(hole, stop), limit)
        if hole == "key":
            begun = [key for key in self.keys if key.startswith(text)]
            longer = [key for key in begun if key.removeprefix(text)[:1] in ("<", '"', stop)]
            if longer:
                text = yield from self._known(start, longer, text)
            return text.strip()
        if hole == "header":
            yield from self._rest_of_header(start, following)
        if erased and len(text) < _ERASED_ID:
            return ""
        return text

    def _rest_of_header(self, start: int, following: str) -> Read[None]:
        """A header may hold markers other than the one that ends it."""
        cursor = self.cursor
        while cursor.position - start < _LONGEST_HOLE:
            ended = yield from cursor.sees(following)
            if ended:
                return
            marker = yield from cursor.take("<")
            if not marker:
                return
            yield from cursor.run(_characters("header", ""), _LONGEST_HOLE)


def _literal_at(tokens: Tokens, index: int) -> str:
    return literal(tokens[index : index + 1])
