"""Writes the JSON that leaves the gateway: replies, the events of streams, and log lines."""

from typing import Any

import orjson
from msgspec import structs

from rawgate.core import jsontext

_LINE_BREAKS = [(character.encode(), b"\\u%04x" % ord(character)) for character in "\u0085\u2028\u2029"]


def write(value: Any) -> bytes:
    """A caller's or a model's own JSON must come as a `fragment`."""
    data = orjson.dumps(value, default=structs.asdict, option=orjson.OPT_UTC_Z)
    if not data.isascii():
        # JSON allows these raw, but clients that use str.splitlines would cut a line at them.
        for raw, escaped in _LINE_BREAKS:
            data = data.replace(raw, escaped)
    return data


def fragment(value: Any) -> orjson.Fragment:
    """Encodes a value ahead of `write`, since orjson refuses integers beyond 64 bits."""
    return orjson.Fragment(jsontext.encode(value))
