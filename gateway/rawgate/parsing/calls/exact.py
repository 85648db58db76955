"""Reads a call that is written exactly as its family writes it, in one pass.

The tolerant readers would give the same result at several times the cost. Anything else is left to them.
"""

import re
from functools import lru_cache

from msgspec import Struct

from rawgate.core import model_json
from rawgate.core.request import Json
from rawgate.families.syntax import Hole, Spelling, spellings
from rawgate.parsing.cursor import Needles, Read, Unreadable, needles
from rawgate.parsing.events import ParsedCall, Recoveries
from rawgate.parsing.markup.forms import Forms, firsts, is_tag, literal, split
from rawgate.parsing.markup.matching import Matcher
from rawgate.parsing.values.declared import Declared
from rawgate.parsing.values.strings import encodable

_WORD = re.compile(r"[\w.-]*")


class _Frame(Struct, frozen=True):
    """The text around a name and a body."""

    before: str
    between: str | None  # None if the name stands in the body
    after: str


class _Exact(Struct, frozen=True):
    call: _Frame
    pair: _Frame | None  # None if the body is JSON
    ends: Needles  # the first of these ends a body or a value


def read_exact(match: Matcher) -> Read[ParsedCall | None]:
    """None leaves the cursor where it was."""
    exact = _exact_form(match.forms)
    if exact is None:
        return None
    start = match.cursor.position
    try:
        call = yield from _call(match, exact)
    except (Unreadable, ValueError):
        call = None
        match.cursor.seek(start)
    match.in_call = False
    return call


def _call(match: Matcher, exact: _Exact) -> Read[ParsedCall]:
    cursor = match.cursor
    start = cursor.position
    name = yield from _head(match, exact.call)
    match.in_call = True
    recoveries: Recoveries = []
    if exact.pair:
        arguments = yield from _pairs(match, exact, exact.pair, Declared.of(match.tools[name]), recoveries)
    else:
        body = cursor.position
        yield from cursor.find(exact.ends)
        arguments = model_json.exact(cursor.slice(body))
    if not name:
        name, arguments = _unpacked(match, arguments)
    closed = yield from cursor.take(exact.call.after.rstrip())
    _require(closed and isinstance(arguments, dict) and not recoveries)
    end = cursor.position
    ahead = yield from cursor.after_space()
    if ahead:  # only another call may follow, since other text may show that a value went on
        yield from _head(match, exact.call)
    if ahead and exact.pair:
        is_call = yield from cursor.sees_any((exact.pair.before, exact.call.after.rstrip()))
        _require(is_call)
    cursor.seek(end)
    return ParsedCall(name, arguments, cursor.slice(start))


def _head(match: Matcher, frame: _Frame) -> Read[str]:
    """Takes the text before the body. Gives the tool's name, or nothing if that stands in the body."""
    cursor = match.cursor
    opened = yield from cursor.take(frame.before)
    _require(opened)
    if frame.between is None:
        is_object = yield from cursor.sees('{"')
        _require(is_object)
        return ""
    name = yield from cursor.run(_WORD)
    _require(name in match.tools)
    named = yield from cursor.take(frame.between)
    _require(named)
    return name


def _pairs(match: Matcher, exact: _Exact, pair: _Frame, declared: Declared, recoveries: Recoveries) -> Read[Json]:
    cursor = match.cursor
    trail = match.forms.pairs.trail
    arguments: Json = {}
    while True:
        opened = yield from cursor.take(pair.before)
        if not opened:
            return arguments
        key = yield from cursor.run(_WORD)
        keyed = yield from cursor.take(pair.between or "")
        _require(keyed and key in declared.properties and key not in arguments)
        start = cursor.position
        yield from cursor.find(exact.ends)
        text = cursor.slice(start)
        closed = yield from cursor.take(pair.after.lstrip())
        _require(closed and text.endswith(trail))
        arguments[key] = declared.typed(key, encodable(text.removesuffix(trail)), recoveries)


def _unpacked(match: Matcher, whole: Json) -> tuple[str, Json]:
    keys = match.forms.syntax.keys
    name = whole.get(keys.name)
    _require(whole.keys() == {keys.name, keys.arguments} and isinstance(name, str) and name in match.tools)
    return whole[keys.name], whole[keys.arguments]


def _require(holds: bool) -> None:
    if not holds:
        raise Unreadable("the call is not written exactly")


@lru_cache(maxsize=256)
def _exact_form(forms: Forms) -> _Exact | None:
    """For the families whose calls have a marker, stand alone, and hold JSON or plain tagged pairs."""
    syntax = forms.syntax
    arguments = syntax.arguments
    if not forms.calls or syntax.section or syntax.separator.strip() or arguments.quote or forms.lacks_markers:
        return None
    written = spellings(syntax.call_patterns[0])[0]
    call = _frame(written, ["call"]) or _frame(written, ["name", "args"])
    if call is None or not is_tag(call.before) or syntax.no_call:
        return None
    heads = [form.head for form in forms.calls]
    tails = [*forms.calls[0].tails, *forms.calls[0].tail_lines]
    if arguments.codec == "json":
        return _Exact(call, None, needles(frozenset(filter(is_tag, firsts(heads[:1], tails[:1]))) | {"\n"}))
    pair = _frame(spellings(arguments.pair)[0], ["key", "value"]) if arguments.pair else None
    if pair is None or call.between is None or not forms.pairs.closer:
        return None
    tags = firsts(heads, tails, forms.pairs.closes, [form.head for form in forms.pairs.forms])
    return _Exact(call, pair, needles(tags | {forms.pairs.closer[:-1]}))


def _frame(spelling: Spelling, holes: list[str]) -> _Frame | None:
    """None unless the spelling has just these holes."""
    if [part.name for part in spelling if isinstance(part, Hole)] != holes:
        return None
    before, _, rest = split(spelling, holes[0])
    if len(holes) == 1:
        return _Frame(literal(before), None, literal(rest))
    between, _, after = split(rest, holes[1])
    return _Frame(literal(before), literal(between), literal(after))
