"""The part of a family spec that says what the model writes, and the pattern language it is said in.

A pattern is the model's own text with `$holes` and `{alternative,spellings}`. The first spelling is the one that is
written, and all are read. Whitespace is optional when reading, except around `$value`. A backslash escapes.
"""

import re
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from rawgate.core.documents import nearest

BODIES = ("args", "kwargs", "call", "calls")
ITEM = "item"  # the element that holds one item of a list
_CALL_HOLES = (*BODIES, "name", "id", "index", "word", "header")
_PAIR_HOLES = ("key", "value", "type", "is_string")
_MAX_SPELLINGS = 64


class Hole(Struct, frozen=True):
    name: str


Spelling = tuple[str | Hole, ...]


class Arguments(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    codec: Literal["json", "tagged", "elements", "python"] = "json"
    quote: str | None = None  # json: a token on both sides of a string, which then has no escapes
    bare_keys: bool = False  # json: keys have no quotes
    pair: str | None = None  # tagged: one argument, with $key, $value and perhaps $type or $is_string
    escaped_keys: bool = False  # tagged: `&` and `"` in a key are written as entities
    prefix: str = ""  # elements: the token before every tag


class Keys(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The keys of a call that is written as one JSON object."""

    name: str = "name"
    arguments: str = "arguments"
    id: str | None = None


class Syntax(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    stop: tuple[str, ...] = ()
    reasoning: str | None = None  # around $text
    interleaved: bool = False  # reasoning may open again later in the turn
    answer: str | None = None  # around $text, where answers have a wrapper
    conclusion: str | None = None  # around $text, where only an answer after reasoning has one
    ignore: tuple[str, ...] = ()  # markers between messages that say nothing
    section: str | None = None  # around $calls, where one wrapper holds all calls
    call: str | tuple[str, ...] | None = None  # of several patterns, the first is written
    separator: str = ""  # between calls
    arguments: Arguments = Arguments()
    keys: Keys = Keys()
    no_call: str | None = None  # a pseudo-tool that means "no tool is needed"

    @property
    def call_patterns(self) -> tuple[str, ...]:
        return (self.call,) if isinstance(self.call, str) else self.call or ()

    def __post_init__(self) -> None:
        _check("reasoning", self.reasoning, ("text", "word"), ("text",))
        _check("answer", self.answer, ("text", "word"), ("text",))
        _check("conclusion", self.conclusion, ("text",), ("text",))
        _check("section", self.section, ("calls",), ("calls",))
        _check("arguments.pair", self.arguments.pair, _PAIR_HOLES, ("key", "value"))
        for pattern in self.call_patterns:
            _check("call", pattern, _CALL_HOLES, ())
        if (self.arguments.codec == "tagged") != bool(self.arguments.pair):
            raise ValueError("`arguments`: `codec: tagged` and `pair` go together.")
        if (self.arguments.codec == "elements") != bool(self.arguments.prefix.strip()):
            raise ValueError("`arguments`: `codec: elements` and `prefix` go together.")
        if "" in (*self.stop, *self.ignore, self.arguments.quote):
            raise ValueError("`stop`, `ignore` and `arguments.quote` cannot hold an empty string.")


@lru_cache(maxsize=1024)
def spellings(pattern: str) -> tuple[Spelling, ...]:
    """Every way to spell the pattern, the written one first."""
    levels: list[tuple[list[Spelling], list[Spelling]]] = []  # per open brace: what precedes it, and its choices
    current: list[Spelling] = [()]
    for piece in re.findall(r"(?s)\\.|\$[a-z_]+|.", pattern):
        if piece == "{":
            levels.append((current, []))
            current = [()]
        elif piece == "," and levels:
            levels[-1][1].extend(current)
            current = [()]
        elif piece == "}":
            if not levels:
                raise ValueError("a `}` closes nothing. Write `\\}` for the character itself.")
            before, choices = levels.pop()
            current = [_joined(left, right) for left in before for right in (*choices, *current)]
            if len(current) > _MAX_SPELLINGS:
                raise ValueError(f"it has more than {_MAX_SPELLINGS} spellings.")
        else:
            part = Hole(piece[1:]) if piece[0] == "$" and len(piece) > 1 else piece[-1]
            current = [_joined(left, (part,)) for left in current]
    if levels:
        raise ValueError("a `{` is never closed. Write `\\{` for the character itself.")
    return tuple(current)


def _joined(left: Spelling, right: Spelling) -> Spelling:
    if left and right and isinstance(left[-1], str) and isinstance(right[0], str):
        return (*left[:-1], left[-1] + right[0], *right[1:])
    return left + right


@lru_cache(maxsize=1024)
def _check(key: str, pattern: str | None, allowed: tuple[str, ...], needed: tuple[str, ...]) -> None:
    try:
        for spelling in spellings(pattern) if pattern is not None else ():
            _check_holes([part.name for part in spelling if isinstance(part, Hole)], allowed, needed)
        if pattern is not None and needed:
            written = spellings(pattern)[0]
            if not all(isinstance(end, str) and end.strip() for end in (written[0], written[-1])):
                raise ValueError("it must begin and end with a marker.")
    except ValueError as error:
        raise ValueError(f"`{key}`: {error}") from None


def _check_holes(holes: list[str], allowed: tuple[str, ...], needed: tuple[str, ...]) -> None:
    for hole in holes:
        if hole not in allowed:
            raise ValueError(f"unknown hole `${hole}`. {nearest(f'${hole}', [f'${name}' for name in allowed])}")
    for hole in needed:
        if holes.count(hole) != 1:
            raise ValueError(f"every spelling needs `${hole}` once.")
    if "name" in allowed:
        bodies = [hole for hole in holes if hole in BODIES]
        if len(bodies) > 1 or ("name" in holes) == (bodies in (["call"], ["calls"])):
            raise ValueError("every spelling needs `$name` and `$args`, or `$call`, or `$calls`.")
        if bodies and "name" in holes[holes.index(bodies[0]) :]:
            raise ValueError("`$name` must come before the arguments.")
