"""Reads JSON from clients and backends: bounded in depth, exact in its integers, and free of lone surrogates."""

import re
from codecs import BOM_UTF8
from typing import Any

import msgspec

MAX_DEPTH = 100
TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"

# An escaped surrogate, with its other half if it has one. It begins at an odd number of backslashes.
_SURROGATE = re.compile(
    rb"(\\(?<!\\\\)(?:\\\\)*+u)(?i:d(?:([89ab][\da-f]{2}(?-i:\\u)d[c-f][\da-f]{2})|[89a-f][\da-f]{2}))"
)

encode = msgspec.json.encode  # for our own use; what leaves the gateway goes through `wire.write`


def loads(data: bytes | str) -> Any:
    """Decodes JSON, or raises ValueError with the cause."""
    if isinstance(data, str):
        data = data.encode()
    # Windows tools add a BOM, and JavaScript clients cut strings between the halves of a surrogate pair.
    data = _SURROGATE.sub(_whole_character, data.removeprefix(BOM_UTF8))
    try:
        value = msgspec.json.decode(data)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    if len(data) > 2 * MAX_DEPTH:
        _check_depth(value)
    return value


def _whole_character(found: re.Match[bytes]) -> bytes:
    """A pair as it is, and U+FFFD for half of one."""
    return found[0] if found[2] else found[1] + b"fffd"


def _check_depth(value: Any) -> None:
    members = [value]
    for _ in range(MAX_DEPTH + 1):
        inner: list[Any] = []
        is_nested = False
        for member in members:
            if type(member) is dict:
                inner += member.values()
                is_nested = True
            elif type(member) is list:
                inner += member
                is_nested = True
        if not is_nested:
            return
        members = inner
    raise ValueError(TOO_DEEP)
