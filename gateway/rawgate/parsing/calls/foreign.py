"""Well-formed calls to offered tools, in the format of another built-in family."""

from collections.abc import Sequence
from functools import cache, lru_cache

from msgspec import Struct, structs

from rawgate.core.request import Tool
from rawgate.families.library import Library
from rawgate.families.syntax import Syntax
from rawgate.parsing.calls.bare import BareReader
from rawgate.parsing.calls.marked import CallReader
from rawgate.parsing.calls.mentions import call_is_mentioned
from rawgate.parsing.cursor import Allowance, Cursor, Read
from rawgate.parsing.events import Found, Parsed, ParsedCall
from rawgate.parsing.markup.forms import Forms, compile_forms, firsts, is_tag
from rawgate.parsing.markup.matching import Matcher
from rawgate.parsing.prose import Prose

# A model that uses another format and also slips in it has left too much to guess.
_WELL_FORMED = frozenset({
    "variant_spelling", "missing_opener", "other_keys", "other_wrapper", "name_spelling", "name_namespace",
})  # fmt: skip


class _Format(Struct, frozen=True):
    family: str
    forms: Forms
    openers: frozenset[str]


class ForeignReader:
    def __init__(self, cursor: Cursor, own: Forms, tools: Sequence[Tool], prose: Prose) -> None:
        self._cursor = cursor
        self._tools = tools
        self._prose = prose
        self._formats, self.openers = _others(own)
        self._allowance = Allowance()

    def read(self) -> Read[Found]:
        """The reading that reaches furthest, with the fewest slips. Without one, the cursor stays."""
        cursor = self._cursor
        if not self._allowance.left or not self._prose.between_sentences:
            return None
        start = cursor.position
        reach = start
        readings: list[tuple[list[ParsedCall], int]] = []
        for other in self._formats:
            calls = yield from self._read_as(other)
            reach = max(reach, cursor.position)
            if calls:
                readings.append((calls, cursor.position))
            cursor.seek(start)
        if not readings:
            self._allowance.spend(start, reach)
            return None
        calls, end = min(readings, key=lambda reading: (-reading[1], len(reading[0][0].recoveries)))
        cursor.seek(end)
        return list(calls)

    def _read_as(self, other: _Format) -> Read[list[ParsedCall]]:
        forms = other.forms
        opens = yield from self._cursor.sees_any(other.openers)
        whole_reply = forms.bare and not (forms.bare.head or forms.bare.enclosed or self._prose.begun)
        if not opens and not whole_reply:
            return []
        match = Matcher(self._cursor, forms, self._tools)
        found = None
        if opens:
            found = yield from self._section(match)
        elif forms.bare:
            found = yield from BareReader(match, forms.bare, self._prose).read()
        calls = []
        for call in found or ():
            if not isinstance(call, ParsedCall) or call.name not in match.tools:
                return []
            if not _WELL_FORMED.issuperset(call.recoveries):
                return []
            calls.append(structs.replace(call, recoveries=(*call.recoveries, "other_format"), family=other.family))
        if calls:
            mentioned = yield from call_is_mentioned(match)
            if mentioned:
                return []
        return calls

    def _section(self, match: Matcher) -> Read[Found]:
        reader = CallReader(match, self._prose, unmarked=False)
        calls: list[Parsed] = []
        while True:
            found = yield from reader.marked(line_start=True)
            if not found or not isinstance(found[-1], ParsedCall):
                return None
            calls += found
            end = self._cursor.position
            between = yield from match.take(match.forms.ignored)
            if between:
                between = yield from match.sees_opener()
            if not (between or reader.in_section):
                self._cursor.seek(end)
                return calls
            yield from self._cursor.space()


@lru_cache(maxsize=256)
def _others(own: Forms) -> tuple[tuple[_Format, ...], frozenset[str]]:
    formats = tuple(each for each in _built_in() if _format_of(each.forms.syntax) != _format_of(own.syntax))
    return formats, frozenset(opener for each in formats for opener in each.openers)


@cache
def _built_in() -> tuple[_Format, ...]:
    """Each format once, under the name of the first family that has it."""
    formats: dict[object, _Format] = {}
    for family in Library().values():
        forms = compile_forms(family)
        openers = firsts(forms.section.opens, [form.head for form in forms.calls])
        formats.setdefault(_format_of(family), _Format(family.name, forms, frozenset(filter(is_tag, openers))))
    return tuple(formats.values())


def _format_of(family: Syntax) -> object:
    return family.section, family.call_patterns, family.arguments, family.keys
