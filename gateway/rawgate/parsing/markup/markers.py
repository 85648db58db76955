"""The markers that a backend must not erase, and what can still be read where it does."""

import re
from functools import lru_cache

from rawgate.families.syntax import Hole, Syntax, spellings
from rawgate.parsing.markup.forms import MARKER, Forms, compile_forms

_INNER_TOKEN = re.compile(r"(?<=[</])｜\w+｜(?!>)")  # one special token inside a tag that is otherwise text
_OPEN_TAG = re.compile(r"<\w+(?==| \w+=)")  # the start of a tag that holds a name, as `<function=` does


def markers(family: Syntax) -> tuple[str, ...]:
    """Every literal of the output syntax that may be one special token. Stop words are in `family.stop`."""
    patterns = (family.reasoning, family.answer, family.section, *family.call_patterns, family.arguments.pair)
    found = [marker for pattern in patterns for marker in _in_pattern(pattern)]
    found += [marker for text in family.ignore for marker in MARKER.findall(text)]
    return tuple(dict.fromkeys(filter(None, [*found, family.arguments.quote, family.arguments.prefix])))


def answer_markers(family: Syntax) -> tuple[str, ...]:
    """The markers and tags that have no place in an answer."""
    return _answer_markers(compile_forms(family))


@lru_cache(maxsize=256)
def _answer_markers(forms: Forms) -> tuple[str, ...]:
    family = forms.syntax
    open_tags = _OPEN_TAG.findall(" ".join([*family.call_patterns, family.arguments.pair or ""]))
    return (*markers(family), *open_tags, *family.stop)


def readable_without(family: Syntax, stripped: frozenset[str]) -> bool:
    """Whether calls can still be read faithfully when these tokens are erased."""
    dialect = family.arguments
    if not stripped.isdisjoint([dialect.quote, dialect.prefix, *_in_pattern(dialect.pair)]):
        return False
    forms = compile_forms(family, stripped)
    if compile_forms(family).enclosed and not forms.enclosed:
        return forms.bare is not None and family.arguments.codec == "json"
    if forms.bare or not family.call_patterns or stripped.isdisjoint(_in_pattern(family.call_patterns[0])):
        return True
    written = forms.calls[0]
    return written.marked or (written.head[0] == Hole("name") and family.arguments.codec == "json")


def _in_pattern(pattern: str | None) -> list[str]:
    texts = [part for spelling in spellings(pattern or "") for part in spelling if isinstance(part, str)]
    return [marker for text in texts for marker in _INNER_TOKEN.findall(text) or MARKER.findall(text)]
