"""Finds where a call that cannot be read ends."""

from rawgate.parsing.calls.names import attempted_name
from rawgate.parsing.cursor import Read, needles
from rawgate.parsing.events import BrokenCall
from rawgate.parsing.markup.forms import Tokens, firsts
from rawgate.parsing.markup.matching import Matcher


def read_broken(match: Matcher, start: int, problem: str, name: str | None) -> Read[BrokenCall]:
    """Everything up to the call's tail, the next call or the end."""
    closed = yield from _skip_call(match)
    raw = match.cursor.slice(start)
    cut = not closed and match.cursor.cut
    return BrokenCall(raw, problem, name or attempted_name(match, raw), cut=cut)


def _skip_call(match: Matcher) -> Read[bool]:
    """False if the output ends first."""
    forms = match.forms
    tails: list[Tokens] = []
    for form in forms.calls:
        tails += form.tail_lines[-1:] or filter(None, form.tails)
    others = [*forms.section.opens, *forms.section.closes, *forms.reasoning.closes]
    others += [form.head for form in forms.calls if form.marked]
    wanted = needles(firsts(tails, others))
    while True:
        found = yield from match.cursor.find(wanted)
        if not found:
            return False
        closed = yield from match.take(tails)
        if closed:
            return True
        followed = yield from match.sees(others)
        if followed:
            return True
        yield from match.cursor.next()
