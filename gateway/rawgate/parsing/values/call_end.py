"""How a model shows that it has finished a call, whatever brackets are still open."""

import re

from msgspec import Struct

from rawgate.parsing.cursor import Cursor, Read
from rawgate.parsing.markup.forms import CallForm, Forms

_BRACKETS = re.compile(r"[\s\]})]*")
_NEAR = 64


class Closing(Struct, frozen=True):
    marker: str = ""
    by_stop: bool = False  # the format needs no marker, so the end of the turn closes the call


def closing_of(forms: Forms, form: CallForm) -> Closing:
    following = [token for tail in (form.tails[0], *forms.section.closes[:1]) for token in tail]
    markers = [token for token in following if isinstance(token, str) and not _BRACKETS.fullmatch(token)]
    if not markers:
        return Closing(by_stop=True)
    return Closing(markers[0])


def closes_here(cursor: Cursor, closing: Closing) -> Read[bool]:
    """Whether nothing but closing brackets stands before the end of the call. The cursor stays."""
    start = cursor.position
    yield from cursor.run(_BRACKETS, _NEAR)
    closed = False
    if closing.marker:
        closed = yield from cursor.sees(closing.marker)
    elif closing.by_stop:
        ahead = yield from cursor.peek()
        last = cursor.slice(max(cursor.position - _NEAR, 0)).rstrip()[-1:]
        # A number or a word might have gone on.
        closed = not ahead and not cursor.cut and last in ("}", "]", ")", '"')
    cursor.seek(start)
    return closed
