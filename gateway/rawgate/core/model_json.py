"""JSON as models and chat templates spell it: spaced, with every digit, and often followed by other text."""

import json
import re
from collections import defaultdict
from typing import Any

from rawgate.core import jsontext

_FRACTION = r"-?(?:0|[1-9]\d*)(?:\.\d+(?:[eE][-+]?\d+)?|[eE][-+]?\d+)"
_WRITTEN_FRACTION = re.compile(rf"(?<![\w.]){_FRACTION}")
_STRING_OR_FRACTION = re.compile(rf'"(?:[^"\\]++|\\.)*+"|({_FRACTION})')

dumps = json.JSONEncoder(ensure_ascii=False).encode


def exact(text: str) -> Any:
    """The value of a text that is spelled as `dumps` or with no spaces. Raises ValueError for any other.

    Such a text can hold no key twice, which the decoder would not notice.
    """
    value = jsontext.loads(text)
    if jsontext.encode(value) != text.encode() and dumps(value) != text:
        raise ValueError("it is spelled in another way")
    return value


def leading(text: str) -> tuple[Any, str]:
    """The JSON value with which the text begins, and its own text. Raises ValueError."""
    text = text.lstrip()
    try:
        end = json.JSONDecoder(object_pairs_hook=_refuse_repeats).raw_decode(text)[1]
    except RecursionError:
        raise ValueError(jsontext.TOO_DEEP) from None
    return jsontext.loads(text[:end]), text[:end]


def as_written(value: Any, source: str) -> str:
    """As `dumps`, with each fraction spelled as in the text that the value was read from: a float holds 17 digits."""
    text = dumps(value)
    if not holds_float(value):
        return text
    spellings: dict[float, set[str]] = defaultdict(set)
    for word in _WRITTEN_FRACTION.findall(source):
        spellings[float(word)].add(word)

    def respell(found: re.Match[str]) -> str:
        if found[1] and len(spellings[float(found[1])]) == 1:
            return min(spellings[float(found[1])])
        return found[0]

    return _STRING_OR_FRACTION.sub(respell, text)


def holds_float(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(holds_float, value.values()))
    if isinstance(value, list):
        return any(map(holds_float, value))
    return isinstance(value, float)


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    # Clients differ on which of two values they keep, so validating one proves nothing.
    if len(dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
