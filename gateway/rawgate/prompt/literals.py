"""Template filters that write a JSON value in the notations that models use."""

import json
import re
from functools import lru_cache
from typing import Any

import msgspec

_REMEMBERED_BYTES = 16_384
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
_is_bare_key = re.compile(r"""(?!\s)[^:,{}\[\]<"'\n]+(?<!\s)""").fullmatch


def to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | str | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """The `tojson` of transformers. Jinja's own sorts keys and escapes HTML."""
    if indent is None and not (ensure_ascii or separators or sort_keys):
        return _encode(value)
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


def tool_json(tool: Any) -> str:
    """As `tojson`. Agents send the same tools every time, so small ones are remembered."""
    source = msgspec.json.encode(tool)
    return _spaced(source) if len(source) < _REMEMBERED_BYTES else _encode(tool)


@lru_cache(maxsize=256)
def _spaced(source: bytes) -> str:
    return _encode(json.loads(source))


def bare_literal(value: Any, quote: str) -> str:
    """Compact JSON with sorted, bare keys, and with unescaped strings between two `quote` tokens."""
    if isinstance(value, str):
        # The notation has no escapes, so a string that holds the token can only be written as JSON.
        return _encode(value) if quote in value else f"{quote}{value}{quote}"
    if isinstance(value, dict):
        pairs = [
            f"{key if key.isidentifier() or _is_bare_key(key) else bare_literal(key, quote)}:"
            f"{bare_literal(value[key], quote)}"
            for key in sorted(value, key=str.lower)
        ]
        return f"{{{','.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{','.join([bare_literal(item, quote) for item in value])}]"
    return _encode(value)


def python_literal(value: Any, quote: str = '"') -> str:
    """Python source for the value, using only the escapes that Python and JSON share."""
    if isinstance(value, str):
        return _encode(value) if quote == '"' or "'" in value else "'" + _encode(value)[1:-1].replace('\\"', '"') + "'"
    if isinstance(value, dict):
        pairs = [f"{python_literal(key, quote)}: {python_literal(item, quote)}" for key, item in value.items()]
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join([python_literal(item, quote) for item in value])}]"
    return repr(value)
