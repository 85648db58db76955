"""What an unquoted YAML value means. The type of its key decides, since YAML's own guess makes 3.1 of the name 3.10."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any

from msgspec import inspect

_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_TRUTHS = {"yes": True, "on": True, "no": False, "off": False}
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_INTEGER = re.compile(r"[-+]?[0-9]+(_[0-9]+)*")
_HEXADECIMAL = re.compile(r"0x[0-9a-fA-F]+")
_FLOAT = re.compile(r"[-+]?([0-9]+(_[0-9]+)*(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}\.[0-9]{3}")


def typed(text: str, types: Sequence[inspect.Type]) -> Any:
    """Text that fits none of the types stays text, and is refused when it is converted. Raises ValueError."""
    kinds = {type(each) for each in types}
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if inspect.BoolType in kinds:
        return _TRUTHS.get(text.lower(), text)
    if inspect.IntType in kinds and _THOUSANDS.fullmatch(text):
        raise ValueError(f"expected a whole number. Write {text} without the point.")
    if kinds & {inspect.IntType, inspect.FloatType}:
        return _number(text)
    return text


def as_json(text: str) -> Any:
    """For a value of any type. Only what JSON has is more than text, so `NO`, `12:30` and `2025-01-31` are not."""
    if _JSON_NUMBER.fullmatch(text) and math.isfinite(float(text)):
        return json.loads(text)
    return _WORDS.get(text.lower(), text)


def as_yaml(text: str) -> Any:
    """Like `as_json`, with YAML's further spellings of truth and of numbers. `007` is text."""
    if text.lower() in _WORDS or re.match(r"0[0-9]", text):
        return as_json(text)
    return _TRUTHS.get(text.lower(), _number(text))


def unambiguous(text: str) -> Any:
    """Like `as_yaml`, for a rule, which would silently never hold if `NO` were given the wrong one of its meanings."""
    if text.lower() in _TRUTHS:
        raise ValueError(f'write true or false, or "{text}" in quotes for the text.')
    return as_yaml(text)


def _number(text: str) -> int | float | str:
    """Never octal, and never in base 60."""
    if _INTEGER.fullmatch(text):
        return int(text)
    if _HEXADECIMAL.fullmatch(text):
        return int(text, 16)
    if _FLOAT.fullmatch(text):
        return float(text)
    return math.inf if text.lower() == ".inf" else text
