"""What else may have been meant by a value that a subschema itself refuses. Each reading is checked afterwards."""

import ast
from collections.abc import Callable, Iterator
from typing import Any

from rawgate.core import jsontext, model_json
from rawgate.schemas.rules import Rule
from rawgate.schemas.spelling import case_may_matter, declared_spelling

OMITTED = object()
Reader = Callable[[Any, Rule], Iterator[Any]]

_WORDS = {"true": True, "false": False}
_LONGEST_LITERAL = 4096


def is_blank(value: Any) -> bool:
    """Models write these for an optional argument that they do not use."""
    if isinstance(value, str):
        return value.strip() in ("", "null", "None")
    return value is None or value in ([], {})


def plain_readings(value: Any, rule: Rule) -> Iterator[Any]:
    """The same value in another type."""
    if rule.kind.is_valid(value):
        return  # as text, a number would slip past its bounds
    if value is None:
        yield OMITTED
    elif type(value) is int:
        yield str(value)  # not floats: 1.10 has already lost its last digit
    elif isinstance(value, str):
        yield from _decoded(value)


def loose_readings(value: Any, rule: Rule) -> Iterator[Any]:
    """Those, and another spelling of an allowed word, a blank for no value, and one value for a list."""
    allowed = rule.schema.get("enum") or [rule.schema.get("const")]
    word = declared_spelling(value, allowed) if isinstance(value, str) else None
    if word is not None and not case_may_matter(value, word):
        yield word
    elif _means_no_value(value, rule):
        yield OMITTED
    else:
        yield from plain_readings(value, rule)
        if rule.kind.is_valid([]) and not rule.kind.is_valid(value) and _is_one_item(value):
            yield [value]


def _means_no_value(value: Any, rule: Rule) -> bool:
    """An empty list, object or text of the right type is a value: without it, a filter would select everything."""
    if value == "" and "enum" in rule.schema:
        return True
    return isinstance(value, str | None) and is_blank(value) and not rule.kind.is_valid(value)


def _decoded(text: str) -> Iterator[Any]:
    if text.lower() in _WORDS:
        yield _WORDS[text.lower()]
        return
    try:
        decoded = jsontext.loads(text)
    except ValueError:
        yield from python_literal(text)
        return
    if not isinstance(decoded, str):
        yield decoded


def python_literal(text: str) -> Iterator[Any]:
    """Only as Python itself would print it, since its syntax also joins strings and drops repeated keys."""
    is_literal = text == "None" or text.startswith(("[", "{"))
    if not is_literal or len(text) > _LONGEST_LITERAL or "\\" in text:
        return
    try:
        value = ast.literal_eval(text)
        decoded = jsontext.loads(model_json.dumps(value))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return
    if _bare(repr(decoded)) == _bare(text):
        yield decoded


def _bare(literal: str) -> str:
    return "".join(literal.split()).replace('"', "'")


def _is_one_item(value: Any) -> bool:
    """Text with a separator or a bracket may be several, and an object may be the list's wrapper."""
    if value == {}:
        return False
    if isinstance(value, dict):
        return not (len(value) == 1 and isinstance(next(iter(value.values())), list))
    if isinstance(value, str):
        return not value.lstrip().startswith("[") and not any(mark in value for mark in ",;\n")
    return True
