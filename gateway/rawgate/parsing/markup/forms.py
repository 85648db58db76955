"""A family's patterns, compiled into the token sequences that the readers match."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeVar

from msgspec import Struct

from rawgate.families.syntax import BODIES, Hole, Spelling, Syntax, spellings
from rawgate.parsing.events import Recovery

T = TypeVar("T")
Tokens = tuple[str | Hole, ...]  # literals without whitespace, which may stand between any two of them

MARKER = re.compile(r"<[^<>\s]+>|\[/?[A-Z_]+\]|\]<\]\w+\[>\[")  # <this>, [THIS] or ]<]this[>[
_TOKEN = re.compile(rf"{MARKER.pattern}|[{{}}]|\S(?:(?!{MARKER.pattern})[^\s<{{}}])*")


class Wrapper(Struct, frozen=True):
    """The spellings of what stands before and after a hole."""

    opens: tuple[Tokens, ...] = ()
    closes: tuple[Tokens, ...] = ()


class CallForm(Struct, frozen=True):
    """One spelling of a call's head, with every tail that may follow its body."""

    head: Tokens
    body: str | None  # the hole after the head; None where the call has no arguments
    tails: tuple[Tokens, ...]
    tail_lines: tuple[Tokens, ...]  # the written tail line by line, since a model may drop or repeat one
    marked: bool  # it begins with its pattern's opening marker
    recovery: Recovery | None  # None for a pattern's first spelling
    enclosed: bool = False  # it has no marker of its own, and is a call only inside the section


class PairForm(Struct, frozen=True):
    head: Tokens
    lead: str  # the whitespace that frames the value on its left


class Pairs(Struct, frozen=True):
    forms: tuple[PairForm, ...] = ()
    trail: str = ""  # and on its right
    closes: tuple[Tokens, ...] = ()
    gap: str = ""  # between pairs
    slipped: tuple[PairForm, ...] = ()  # the written head, with one marker in the place of another
    markers: tuple[str, ...] = ()  # of a pair and of a call
    closer: str = ""  # as it is written


class Forms(Struct, frozen=True, cache_hash=True):
    syntax: Syntax
    reasoning: Wrapper
    answer: Wrapper
    conclusion: Wrapper
    section: Wrapper
    ignored: tuple[Tokens, ...]
    stops: tuple[Tokens, ...]
    calls: tuple[CallForm, ...]  # those with a head, which may stand anywhere
    enclosed: tuple[CallForm, ...]
    bare: CallForm | None  # how a call that is only an object or a list is read, if the family has such calls
    pairs: Pairs
    erased: bool  # the backend erases the marker that opens a call
    lacks_markers: bool  # it erases any marker


def compile_forms(family: Syntax, stripped: frozenset[str] = frozenset()) -> Forms:
    """The family's forms as they look once the `stripped` markers are erased."""
    return _compile(tuple([getattr(family, key) for key in Syntax.__struct_fields__]), stripped)


@lru_cache(maxsize=256)
def _compile(values: tuple[object, ...], stripped: frozenset[str]) -> Forms:
    syntax = Syntax(**dict(zip(Syntax.__struct_fields__, values, strict=True)))  # type: ignore[arg-type]
    section = _wrapper(syntax.section, "calls", stripped)
    calls = [form for pattern in syntax.call_patterns for form in _call_forms(pattern, stripped, bool(section.opens))]
    whole = calls[0] if calls and calls[0].body in ("call", "calls") else None
    openings = filter(None, (syntax.section, *syntax.call_patterns))
    return Forms(
        syntax=syntax,
        reasoning=_wrapper(syntax.reasoning, "text", stripped),
        answer=_wrapper(syntax.answer, "text", stripped),
        conclusion=_wrapper(syntax.conclusion, "text", stripped),
        section=section,
        ignored=_unique(filter(None, (tokens((text,), stripped) for text in syntax.ignore))),
        stops=tuple((stop,) for stop in syntax.stop),
        calls=tuple(form for form in calls if form.head and not form.enclosed),
        enclosed=tuple(form for form in calls if form.enclosed),
        bare=whole,
        pairs=_pairs(syntax, stripped),
        erased=not stripped.isdisjoint(firsts(tokens(spellings(pattern)[0]) for pattern in openings)),
        lacks_markers=bool(stripped),
    )


def tokens(spelling: Spelling, stripped: frozenset[str] = frozenset()) -> Tokens:
    found: list[str | Hole] = []
    for part in spelling:
        if isinstance(part, Hole):
            found.append(part)
        else:
            found += [token for token in _TOKEN.findall(part) if token not in stripped]
    return tuple(found)


def split(spelling: Spelling, *holes: str) -> tuple[Spelling, str | None, Spelling]:
    """What stands before the first of these holes, its name, and what stands after it."""
    for index, part in enumerate(spelling):
        if isinstance(part, Hole) and part.name in holes:
            return spelling[:index], part.name, spelling[index + 1 :]
    return spelling, None, ()


def literal(spelling: Spelling) -> str:
    return "".join([part for part in spelling if isinstance(part, str)])


def firsts(*groups: Iterable[Tokens]) -> frozenset[str]:
    """The literals with which these sequences begin."""
    return frozenset(each[0] for group in groups for each in group if each and isinstance(each[0], str))


def _unique(items: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))


def _wrapper(pattern: str | None, hole: str, stripped: frozenset[str]) -> Wrapper:
    if not pattern:
        return Wrapper()
    sides = [split(spelling, hole) for spelling in spellings(pattern)]
    # The words of a wrapper that has lost its markers cannot be told from text.
    opens = _unique(tokens(before) for before, _, _ in sides if stripped.isdisjoint(tokens(before)))
    closes = _unique(tokens(after) for _, _, after in sides if stripped.isdisjoint(tokens(after)))
    if not closes:
        return Wrapper()
    return Wrapper(tuple(filter(None, opens)), tuple(filter(None, closes)))


def _call_forms(pattern: str, stripped: frozenset[str], in_section: bool) -> Iterable[CallForm]:
    sides = [split(spelling, *BODIES) for spelling in spellings(pattern)]
    tails = _unique(tokens(after, stripped) for _, _, after in sides)
    lines = tuple(filter(None, (tokens((line,), stripped) for line in literal(sides[0][2]).split("\n"))))
    opener = tokens(sides[0][0])[:1]
    heads = _unique((tokens(before, stripped), body) for before, body, _ in sides)
    enclosed = in_section and not is_tag(literal(opener))
    for index, (head, body) in enumerate(heads):
        marked = bool(head) and head[:1] == opener and isinstance(head[0], str)
        recovery: Recovery | None
        if index == 0:
            recovery = None
        elif marked or enclosed:
            recovery = "variant_spelling"
        else:
            recovery = "missing_opener"
        yield CallForm(head, body, tails, lines, marked, recovery, enclosed)


def is_tag(token: str) -> bool:
    return token.startswith("<") or MARKER.match(token) is not None


def _pairs(syntax: Syntax, stripped: frozenset[str]) -> Pairs:
    pattern = syntax.arguments.pair
    if not pattern:
        return Pairs()
    sides = [split(spelling, "value") for spelling in spellings(pattern)]
    forms = [PairForm(tokens(head, stripped), _final_space(literal(head))) for head, _, _ in sides]
    closer = literal(sides[0][2])
    closes = _unique(filter(None, (tokens(after, stripped) for _, _, after in sides)))
    trail = closer.removesuffix(closer.lstrip())
    own = _unique(MARKER.findall(" ".join((pattern, *syntax.call_patterns[:1]))))
    slipped = [PairForm(head, forms[0].lead) for head in _with_one_swap(forms[0].head, own)]
    return Pairs(_unique(forms), trail, closes, _final_space(closer), tuple(slipped), own, closer.strip())


def _with_one_swap(head: Tokens, markers: tuple[str, ...]) -> Iterable[Tokens]:
    for index, token in enumerate(head):
        if token in markers:
            yield from ((*head[:index], other, *head[index + 1 :]) for other in markers if other != token)


def _final_space(text: str) -> str:
    return text[len(text.rstrip()) :]
