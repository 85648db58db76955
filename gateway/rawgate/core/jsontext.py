"""JSON from clients and backends: bounded in depth, exact in its integers, and free of lone surrogates."""

import json
import re
from typing import Any, NoReturn

import msgspec

MAX_DEPTH = 100
_WORTH_COUNTING = 16_384  # up to this length, counting brackets is quicker than walking the value
_SURROGATE = re.compile("[\ud800-\udfff]")
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"

encode = msgspec.json.encode


def loads(data: bytes | str) -> Any:
    """Raises ValueError with the cause."""
    try:
        try:
            value = msgspec.json.decode(data)
        except (msgspec.DecodeError, UnicodeError):
            value = _loads_leniently(data)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    if len(data) > _WORTH_COUNTING or _brackets(data) > MAX_DEPTH:
        _check_depth(value)
    return value


def leading(text: str) -> tuple[Any, str]:
    """The JSON value with which the text begins, and its own text. Raises ValueError."""
    text = text.lstrip()
    try:
        end = json.JSONDecoder(object_pairs_hook=_refuse_repeats).raw_decode(text)[1]
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    return loads(text[:end]), text[:end]


def dumps(value: Any) -> str:
    """Spaced as models write it, and as chat templates print it."""
    return json.dumps(value, ensure_ascii=False)


def _loads_leniently(data: bytes | str) -> Any:
    # JavaScript clients cut strings between the halves of a surrogate pair, and Windows tools add a BOM.
    text = json.dumps(json.loads(data, parse_constant=_refuse), ensure_ascii=False, allow_nan=False)
    return json.loads(_SURROGATE.sub("\ufffd", text))


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    # Clients differ on which of two values they keep, so validating one proves nothing.
    if len(dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")


def _refuse(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a JSON value")


def _brackets(data: bytes | str) -> int:
    return data.count("[") + data.count("{") if isinstance(data, str) else data.count(b"[") + data.count(b"{")


def _check_depth(value: Any) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return
    raise ValueError(_TOO_DEEP)
