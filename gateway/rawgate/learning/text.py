"""Compares rendered texts. In them, one private character stands for each thing that a history put there."""

import re
from collections.abc import Iterable

from msgspec import Struct

from rawgate.core.request import Json
from rawgate.parsing.markup.forms import MARKER

_HOLES: dict[str, str] = {}


def _hole(name: str) -> str:
    """A code point that Unicode never assigns, so that no template holds it."""
    character = chr(0xFDD0 + len(_HOLES))
    _HOLES[character] = name
    return character


SYSTEM = _hole("system")
QUESTION = _hole("question")
FOLLOW_UP = _hole("follow_up")
ANSWER = _hole("answer")
THOUGHT = _hole("thought")
TEXT = _hole("text")
QUOTED = _hole("quoted")
NAME = _hole("name")
ID = _hole("id")
INDEX = _hole("index")
NUMBER = _hole("number")
KEY = _hole("key")
VALUE = _hole("value")
TYPE = _hole("type")
IS_STRING = _hole("is_string")
ARGS = _hole("args")
KWARGS = _hole("kwargs")
CALL = _hole("call")
CALLS = _hole("calls")
PURPOSE = _hole("purpose")
TOOL = _hole("tool")
TOOLS = _hole("tools")
DATE = _hole("date")
HOLE = re.compile(f"[{''.join(_HOLES)}]")


class Series(Struct, frozen=True):
    """How a list of things is written."""

    before: str
    each: str
    between: str
    after: str

    def frames(self) -> Json:
        texts = {"before": self.before, "each": self.each, "between": self.between, "after": self.after}
        return {key: as_frame(text) for key, text in texts.items()}


class Lexer:
    """Splits text into markers, words and single characters, so that no comparison ends inside one."""

    def __init__(self, tokens: Iterable[str]) -> None:
        odd = [token for token in tokens if token[1:].strip() and not MARKER.fullmatch(token)]
        self.odd = sorted(odd, key=lambda token: (-len(token), token))
        self.marker = re.compile("|".join([*map(re.escape, self.odd), MARKER.pattern]))
        self._piece = re.compile(rf"(?s){self.marker.pattern}|</|[^\W_]+|.")

    def pieces(self, text: str) -> list[str]:
        return [piece for part in re.split(f"({HOLE.pattern})", text) for piece in self._piece.findall(part)]

    def markers(self, text: str) -> list[str]:
        return [piece for piece in self.pieces(text) if self.marker.fullmatch(piece)]

    def common_start(self, *texts: str) -> str:
        return "".join(_shared([self.pieces(text) for text in texts]))

    def common_end(self, *texts: str) -> str:
        return "".join(reversed(_shared([self.pieces(text)[::-1] for text in texts])))

    def series(self, text: str) -> Series | None:
        """From a text that lists two things. None unless both are written alike."""
        holes = [found.start() for found in HOLE.finditer(text)]
        half = len(holes) // 2
        if not half:
            return None
        core = text[holes[0] : holes[half - 1] + 1]
        if core != text[holes[half] : holes[-1] + 1]:
            return None
        before = text[: holes[0]]
        between = text[holes[half - 1] + 1 : holes[half]]
        after = text[holes[-1] + 1 :]
        closer = self.common_start(between, after)
        between = between.removeprefix(closer)
        opener = self.common_end(before, between)
        return Series(
            before.removesuffix(opener), opener + core + closer, between.removesuffix(opener), after[len(closer) :]
        )

    def with_positions(self, text: str) -> str:
        """A digit that rises by one from the first thing to the second is its place in the list."""
        pieces = self.pieces(text)
        digits = [at for at, piece in enumerate(pieces) if piece in ("0", "1", "2")]
        for first, second in zip(digits, digits[len(digits) // 2 :], strict=False):
            hole = {"01": INDEX, "12": NUMBER}.get(pieces[first] + pieces[second])
            if hole:
                pieces[first] = hole
                pieces[second] = hole
        return "".join(pieces)


def _shared(rows: list[list[str]]) -> list[str]:
    shared = []
    for column in zip(*rows, strict=False):
        if len(set(column)) > 1:
            break
        shared.append(column[0])
    return shared


def span(text: str | None, start: str, end: str = "") -> str | None:
    """What stands after `start`, up to `end` if one is given. None where either is missing."""
    if text is None or start not in text:
        return None
    rest = text.partition(start)[2]
    if not end:
        return rest
    return rest.partition(end)[0] if end in rest else None


def through(text: str, marker: str) -> str:
    """The text up to the end of the marker, and of the whitespace that follows it."""
    rest = text.partition(marker)[2].lstrip()
    return text[: len(text) - len(rest)]


def as_frame(text: str) -> str:
    """In the notation of the `fill` filter."""

    def spelled(found: re.Match[str]) -> str:
        name = _HOLES[found[1]]
        return f"${{{name}}}" if found[2] else f"${name}"

    return re.sub(rf"({HOLE.pattern})(?=(\w?))", spelled, text.replace("$", "$$"))


def as_pattern(text: str) -> str:
    """In the pattern language of a spec."""
    escaped = re.sub(rf"[\\{{}}$]|(?<={HOLE.pattern})[a-z_]", r"\\\g<0>", text.replace(NUMBER, INDEX))
    return HOLE.sub(lambda found: f"${_HOLES[found[0]]}", escaped)
