"""Tags that the family does not have: garbled closers, stray ones, and wrappers of the model's own choice."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

from rawgate.parsing.cursor import Cursor, Read
from rawgate.parsing.markup.forms import Tokens, firsts, literal
from rawgate.parsing.markup.matching import Matcher

_INSIDE = {"<": re.compile(r"[^<>\s]*"), "[": re.compile(r"[/A-Z_]*")}
_ENDS = {"<": ">", "[": "]"}
_LETTERS = re.compile(r"[a-z]+")
_SAYS_CALL = re.compile(r"(?i)(?!/|.*(?:example|result|response|output|=)).*(?:tool|func|call|invoke|action|json|xml)")
_LONGEST_TAG = 48
_SHORTEST_STEM = 4


def resembles(tag: str, marker: str) -> bool:
    """Whether the tag has the marker's letters, give or take an ending or a slip."""
    written = "".join(_LETTERS.findall(tag.lower()))
    meant = "".join(_LETTERS.findall(marker.lower()))
    if min(len(written), len(meant)) < _SHORTEST_STEM:
        return False
    if written.startswith(meant) or meant.startswith(written):
        return True
    return SequenceMatcher(None, written, meant).ratio() >= 0.8


def take_wrapper(cursor: Cursor) -> Read[str]:
    """Take an opening tag that speaks of calls, and give its name."""
    start = cursor.position
    opened = yield from cursor.take("<")
    if opened:
        name = yield from cursor.run(_INSIDE["<"], _LONGEST_TAG)
        closed = yield from cursor.take(">")
        if closed and _SAYS_CALL.match(name):
            return name
    cursor.seek(start)
    return ""


def take_stray_closer(match: Matcher, like: Iterable[Tokens], spared: Iterable[Tokens] = ()) -> Read[bool]:
    """Take a closing tag that has no other meaning here, or a tag that is much `like` one of these."""
    cursor = match.cursor
    forms = match.forms
    start = cursor.position
    first = yield from cursor.after_space()
    stray = False
    if first in _INSIDE:
        meaningful = (*forms.section.closes, *forms.reasoning.closes, *forms.answer.closes, *forms.ignored)
        belongs = yield from match.sees((*meaningful, *forms.stops, *spared))
        if not belongs:
            stray = yield from _take_tag(match, first, like)
    if not stray:
        cursor.seek(start)
    return stray


def _take_tag(match: Matcher, first: str, like: Iterable[Tokens]) -> Read[bool]:
    cursor = match.cursor
    forms = match.forms
    opens = yield from cursor.sees_any(firsts(forms.section.opens, [form.head for form in forms.calls]))
    if opens:
        return False
    start = cursor.position
    yield from cursor.next()
    inside = yield from cursor.run(_INSIDE[first], _LONGEST_TAG)
    whole = yield from cursor.take(_ENDS[first])
    if whole and inside.startswith("/"):
        return True
    if not whole and not inside.startswith("/"):
        return False
    return "=" not in inside and any(resembles(cursor.slice(start), literal(closer)) for closer in like)
