"""The markers after a call's arguments, and when a call is complete without them."""

import re

from rawgate.parsing.cursor import Read, Unreadable
from rawgate.parsing.forms import CallForm, literal
from rawgate.parsing.matching import Matcher

_BRACKETS = re.compile(r"[\]}]*")


def read_tail(match: Matcher, form: CallForm, recoveries: list[str]) -> Read[None]:
    cursor = match.cursor
    end = cursor.position
    yield from cursor.space()
    if (yield from cursor.run(_BRACKETS, 3)):
        recoveries.append("stray_bracket")
    else:
        cursor.seek(end)
    if (yield from match.sees([(",", '"')])):
        raise Unreadable("arguments follow the brace that closes them")
    if len(form.tail_lines) > 1 and (yield from match.sees([form.tail_lines[0] * 2])):
        yield from match.take(form.tail_lines[:1])
        recoveries.append("repeated_marker")
    if not (yield from match.take(form.tails)):
        yield from match.take(form.tail_lines)
        if not (yield from _closed_by_opener(match, form)) and not (yield from _may_end_unclosed(match)):
            raise Unreadable(f"the call is not closed by `{literal(form.tails[0])}`")
        recoveries.append("missing_closer")
    while (yield from match.take(form.tail_lines[-1:])):
        recoveries.append("repeated_marker")


def _closed_by_opener(match: Matcher, form: CallForm) -> Read[bool]:
    """Whether the turn ends with the opening marker in the place of the closing one. If so, it is taken."""
    start = match.cursor.position
    if (
        form.marked
        and (yield from match.take([form.head[:1]]))
        and (yield from match.at_end())
        and not match.cursor.cut
    ):
        return True
    match.cursor.seek(start)
    return False


def _may_end_unclosed(match: Matcher) -> Read[bool]:
    cursor, forms = match.cursor, match.forms
    end = cursor.position
    if (yield from match.at_end()):
        return not cursor.cut
    if (yield from match.sees_opener()) or (yield from match.sees(forms.section.closes + forms.reasoning.closes)):
        return True
    # After a closing bracket or tag, a sentence on a new line is no part of the call.
    closed = cursor.slice(max(0, end - 1), end) in "}]" or any(
        cursor.slice(max(0, end - len(line)), end) == line
        for form in forms.calls
        for line in map(literal, form.tail_lines)
    )
    prose = closed and "\n" in (yield from cursor.space()) and (yield from cursor.peek()).isalpha()
    cursor.seek(end)
    return prose
