"""The markers after a call's arguments, and when a call is complete without them."""

import re

from rawgate.parsing.cursor import Read, Unreadable
from rawgate.parsing.events import Recoveries
from rawgate.parsing.markup.forms import CallForm, literal
from rawgate.parsing.markup.matching import Matcher
from rawgate.parsing.markup.stray_tags import take_stray_closer

_BRACKETS = re.compile(r"[\]})]*")
_BEFORE_TAIL = re.compile(r"[\]});>]*")  # with no tail, these two may begin what follows the call
_MOST_STRAYS = 8


def read_tail(match: Matcher, form: CallForm, recoveries: Recoveries) -> Read[None]:
    yield from _stray_brackets(match, form, recoveries)
    more_arguments = yield from match.sees([(",", '"')])
    if more_arguments:
        raise Unreadable("arguments follow the brace that closes them")
    closed = yield from match.take(form.tails)
    if not closed:
        yield from _faulty_tail(match, form, recoveries)
    while True:
        repeated = yield from match.take(form.tail_lines[-1:])
        if repeated:
            recoveries.append("repeated_marker")
            continue
        stray = yield from take_stray_closer(match, match.forms.section.closes)
        if not stray:
            return
        recoveries.append("stray_closer")


def _stray_brackets(match: Matcher, form: CallForm, recoveries: Recoveries) -> Read[None]:
    cursor = match.cursor
    for _ in range(_MOST_STRAYS):
        end = cursor.position
        expected = yield from match.sees([*filter(None, form.tails), *match.forms.section.closes])
        if expected:
            return
        yield from cursor.space()
        bracket = yield from cursor.run(_BEFORE_TAIL if form.tails[0] else _BRACKETS, 1)
        if not bracket:
            cursor.seek(end)
            return
        recoveries.append("stray_bracket")


def _faulty_tail(match: Matcher, form: CallForm, recoveries: Recoveries) -> Read[None]:
    """Some of the tail's lines, perhaps twice, and other closing tags among them."""
    lines = form.tail_lines
    seen: set[int] = set()
    while len(lines) - 1 not in seen:
        found = yield from match.longest(lines)
        if found and found[0] in seen:
            recoveries.append("repeated_marker")
        if found:
            seen.add(found[0])
            continue
        stray = yield from take_stray_closer(match, lines)
        if not stray:
            yield from _require_end(match, form)
            break
        recoveries.append("stray_closer")
    if len(seen) < len(lines):
        recoveries.append("missing_closer")


def _require_end(match: Matcher, form: CallForm) -> Read[None]:
    complete = yield from _may_end_unclosed(match)
    if not complete:
        raise Unreadable(f"the call is not closed by `{literal(form.tails[0])}`")


def _may_end_unclosed(match: Matcher) -> Read[bool]:
    cursor = match.cursor
    forms = match.forms
    end = cursor.position
    ended = yield from match.at_end()
    if ended:
        return not cursor.cut
    followed = yield from match.sees_opener()
    if not followed:
        followed = yield from match.sees(forms.section.closes + forms.reasoning.closes)
    if followed:
        return True
    # After a closing bracket or tag, a sentence on a new line is no part of the call.
    closers = ["}", "]"]
    for form in forms.calls:
        closers += map(literal, form.tail_lines)
    if not any(cursor.slice(max(0, end - len(closer)), end) == closer for closer in closers):
        return False
    space = yield from cursor.space()
    ahead = yield from cursor.peek()
    cursor.seek(end)
    return "\n" in space and ahead.isalpha()
