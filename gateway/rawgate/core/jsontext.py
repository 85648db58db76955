"""JSON from clients and backends: bounded in depth, exact in its integers, and free of lone surrogates."""

import gc
import json
import re
from collections import defaultdict
from typing import Any, NoReturn

import msgspec
import orjson

MAX_DEPTH = 100
_WORTH_COUNTING = 16_384  # up to this length, counting brackets is quicker than walking the value
_SURROGATE = re.compile("[\ud800-\udfff]")
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"

_LINE_BREAKS = [(character.encode(), b"\\u%04x" % ord(character)) for character in "\u0085\u2028\u2029"]
_FRACTION = r"-?(?:0|[1-9]\d*)(?:\.\d+(?:[eE][-+]?\d+)?|[eE][-+]?\d+)"
_WRITTEN_FRACTION = re.compile(rf"(?<![\w.]){_FRACTION}")
_STRING_OR_FRACTION = re.compile(rf'"(?:[^"\\]++|\\.)*+"|({_FRACTION})')

encode = msgspec.json.encode  # for our own use of typed values; what leaves the gateway goes through `write`


def write(value: Any) -> bytes:
    """A reply, a stream's event or a log line. A caller's or a model's own JSON must come as a `fragment`."""
    data = orjson.dumps(value, default=msgspec.structs.asdict, option=orjson.OPT_UTC_Z)
    if not data.isascii():
        # JSON allows these raw, but clients that use str.splitlines would cut a line at them.
        for raw, escaped in _LINE_BREAKS:
            data = data.replace(raw, escaped)
    return data


def fragment(value: Any) -> orjson.Fragment:
    """orjson refuses integers beyond 64 bits, which others' JSON may hold."""
    return orjson.Fragment(encode(value))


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
    level = [value]
    for _ in range(MAX_DEPTH):
        level = gc.get_referents(*level)  # the members of every list and dict, gathered in C
        if not level:
            return
    if any(isinstance(member, dict | list) for member in level):
        raise ValueError(_TOO_DEEP)
