"""Numbers and words, in JSON and in Python."""

import math
import re
from typing import Any

from rawgate.parsing.cursor import Unreadable
from rawgate.parsing.events import Recoveries

_MOST_DIGITS = 4000  # Python refuses to print an integer much longer than this
_JSON_WORDS = {"true": True, "false": False, "null": None}
_PYTHON_WORDS = {"True": True, "False": False, "None": None}
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_PYTHON_NUMBER = re.compile(r"[+-]?((0|[1-9][0-9]*(_[0-9]{3})*)(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_OTHER_BASE = re.compile(r"[+-]?0(x[0-9a-fA-F]{1,64}|o[0-7]{1,64}|b[01]{1,64})")


def scalar(word: str, recoveries: Recoveries, *, python: bool, may_be_text: bool) -> Any:
    """The value of a word with no quotes. Where it `may_be_text`, a word that is no value is itself."""
    if word in _JSON_WORDS:
        return _JSON_WORDS[word]
    if _JSON_NUMBER.fullmatch(word):
        return _number(word)
    if word in _PYTHON_WORDS:
        value: Any = _PYTHON_WORDS[word]
    elif may_be_text:  # such as +4930, a telephone number
        recoveries.append("unquoted_string")
        return word
    elif _PYTHON_NUMBER.fullmatch(word):
        value = _number(word)
    elif python and _OTHER_BASE.fullmatch(word):
        value = int(word, 0)
    else:
        raise Unreadable(f"expected a value, found {shown(word)}")
    if not python:
        recoveries.append("python_literal")
    return value


def shown(text: str) -> str:
    return f"`{text[:60]}`" if text else "the end of the output"


def _number(word: str) -> int | float:
    if set(word).isdisjoint(".eE"):
        if len(word) > _MOST_DIGITS:
            raise Unreadable(f"an integer has more than {_MOST_DIGITS} digits")
        return int(word)
    number = float(word)
    if not math.isfinite(number):
        raise Unreadable(f"{shown(word)} is too large for a number")
    return number
