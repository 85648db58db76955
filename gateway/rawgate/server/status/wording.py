"""How the page writes values."""

import html
import re
import unicodedata
from datetime import UTC, datetime

import msgspec
from jinja2.filters import do_mark_safe

from rawgate.core.record import Decision

_UNUSUAL = re.compile(r"[^\n -~]")
_BLANK_CATEGORIES = ("Cc", "Cf", "Cn", "Co", "Cs", "Zl", "Zp", "Zs")
# Marks, letters and symbols that are drawn as nothing: variation selectors, fillers and the like.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc\U0001d159\U000e0100-\U000e01ef]"
)


def visible(text: object) -> str:
    """Escaped, with the number of each character that has no shape or that changes the direction of others."""
    return do_mark_safe(_UNUSUAL.sub(_shown, html.escape(str(text))))


def indented(arguments: str) -> str:
    """Only the space between values changes, so that numbers and escapes stay as the tool will get them."""
    try:
        return msgspec.json.format(arguments, indent=2)
    except (msgspec.DecodeError, RecursionError):  # an invalid call that was passed on
        return arguments


def number(value: int | None) -> str:
    return "–" if value is None else f"{value:,}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s"


def percent(part: float | None, whole: float | None) -> str:
    """For the length of a shape."""
    return f"{100 * (part or 0) / (whole or 1):.2f}%"


def date(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"


def verdict(decision: Decision) -> str:
    """An approval alone sends nothing: the other calls of its step must be approved too."""
    words = f"{decision.verdict} by {decision.by}" if decision.by else decision.verdict
    if decision.verdict == "approved" and decision.withheld:
        return f"{words}, but not sent"
    return words


def _shown(found: re.Match[str]) -> str:
    character = found[0]
    if unicodedata.category(character) in _BLANK_CATEGORIES or _BLANK.match(character):
        return f"<mark>U+{ord(character):04X}</mark>"
    return character
