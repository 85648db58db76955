"""Tells words about a marker from an attempt to call."""

import re

from rawgate.parsing.calls.names import is_offered, names_a_tool
from rawgate.parsing.cursor import Read
from rawgate.parsing.events import BrokenCall
from rawgate.parsing.markup.matching import Matcher
from rawgate.parsing.prose import Prose

_BLANKS = re.compile(r"[ \t]*")
_AFTER_MARKER = re.compile(r"[ \t]+[^\s<\[{]|[.,;)'\"`?!*]")
_TAG = re.compile(r"<[^<>\s=]+>|\[/?[A-Z_]+\]")
_NOTATION = re.compile(r"""[{\[=]|\w\(|["']:|\w: .*\n\s*\w+:""")


def marker_is_mentioned(match: Matcher) -> Read[bool]:
    """Whether a sentence goes on after the marker, as in "wrap it in <call> and </call>"."""
    cursor = match.cursor
    end = cursor.position
    blanks = yield from cursor.run(_BLANKS)
    word = yield from match.name()
    if not word:
        word = yield from cursor.peek()
    cursor.seek(end)
    return word not in match.tools and _AFTER_MARKER.match(blanks + word) is not None


def call_is_mentioned(match: Matcher) -> Read[bool]:
    """Whether a sentence goes on after a whole call."""
    cursor = match.cursor
    end = cursor.position
    blanks = yield from cursor.run(_BLANKS)
    ahead = yield from cursor.peek()
    following = yield from cursor.after_space()
    next_call = yield from cursor.sees_any(name + "{" for name in match.tools)
    cursor.seek(end)
    if following in ("]", "}"):  # it is a part of some larger JSON
        return True
    if not ahead or next_call:
        return False
    return ahead in ".,)'\"`?!*|" or (bool(blanks) and ahead.islower())


def was_attempted(match: Matcher, broken: BrokenCall, prose: Prose, line_start: bool) -> Read[bool]:
    """Whether what could not be read was meant as a call. A list of tags, and sentences after one, are an answer."""
    if broken.cut:
        return True
    named = names_a_tool(match, broken.raw)
    if not line_start and not named:
        return False
    beginning = broken.raw[:300]
    tags = _TAG.findall(beginning)
    rest = _TAG.sub("\n", beginning).strip()
    if not rest:
        end = match.cursor.position
        ended = yield from match.at_end()
        match.cursor.seek(end)
        return not prose.begun or (ended and len(tags) < 2)
    words = rest.partition("\n")[0].split()
    if _NOTATION.search(rest[:120]) or is_offered(match, words[0]):
        return True
    if named and broken.raw.rstrip().endswith(">"):
        return True
    return len(words) < 2 and not prose.begun
