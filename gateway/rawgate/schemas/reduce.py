"""Reduces a schema to what every backend's grammar compiler takes safely. What is dropped is still validated.

The result has no references, and each part is one of: `anyOf`; `enum`; or a single `type` with
`properties` and `required`, or `additionalProperties`; `items`, `minItems` and `maxItems`, or `prefixItems`;
`minLength` and `maxLength`, or `format`; `minimum` and `maximum` of an integer.
"""

import math
import re
from typing import Any

from rawgate.core.request import Json
from rawgate.schemas.walk import follow

_TYPES = ("object", "array", "string", "number", "boolean", "null")
ANY: Json = {"anyOf": [{"type": kind} for kind in _TYPES]}

_MOST_PARTS = 1_000
_MOST_RECURSION = 3  # below that, any JSON is allowed
_MOST_DEPTH = 24
_MOST_REPEATS = 200  # a grammar spells out every repetition, and fails from 2,000 on
_MOST_CHOICES = 500
_MOST_KEYS = 100  # the rules for optional keys grow with their square
_FORMATS = ("date", "time", "date-time", "uuid")
_UNSAFE = re.compile(r'["\\\x00-\x1f\x7f]')  # older compilers do not escape these, and the runner dies
_IMPLIED = {"properties": "object", "required": "object", "items": "array", "prefixItems": "array"}


def reduce(schema: Json) -> Json:
    """`schema` is valid draft 2020-12."""
    return _Reducer(schema).reduce(schema, ())


class _Reducer:
    def __init__(self, root: Json) -> None:
        self._root, self._room = root, _MOST_PARTS

    def reduce(self, schema: Any, trail: tuple[str, ...]) -> Json:
        """`trail` has one step a level: the reference that was followed, or nothing."""
        self._room -= 1
        if not isinstance(schema, dict) or self._room < 0 or len(trail) > _MOST_DEPTH:
            return ANY
        if reference := schema.get("$ref"):
            target = follow(self._root, reference) if trail.count(reference) < _MOST_RECURSION else None
            return self.reduce(_merge(_without(schema, "$ref"), target), (*trail, reference))
        trail = (*trail, "")
        if parts := schema.get("allOf"):
            return self.reduce(_merge(_without(schema, "allOf"), *parts), trail)
        for key in ("anyOf", "oneOf"):
            if choices := schema.get(key):
                rest = _without(schema, key)
                return _union([self.reduce(_merge(rest, choice), trail) for choice in choices if choice is not False])
        values = [schema["const"]] if "const" in schema else schema.get("enum")
        if values and len(values) <= _MOST_CHOICES and all(map(_is_plain, values)):
            return {"enum": values}
        kinds = schema.get("type") or next((kind for key, kind in _IMPLIED.items() if key in schema), _TYPES)
        return _union([self._typed(schema, kind, trail) for kind in ([kinds] if isinstance(kinds, str) else kinds)])

    def _typed(self, schema: Json, kind: str, trail: tuple[str, ...]) -> Json:
        if kind == "object":
            return {"type": kind} | self._object(schema, trail)
        if kind == "array":
            return {"type": kind} | self._array(schema, trail)
        if kind == "string" and schema.get("format") in _FORMATS:
            return {"type": kind, "format": schema["format"]}
        if kind == "string":
            return {"type": kind} | _counts(schema, "minLength", "maxLength")
        return {"type": kind} | (_integer_bounds(schema) if kind == "integer" else {})

    def _object(self, schema: Json, trail: tuple[str, ...]) -> Json:
        required, others = schema.get("required", []), schema.get("additionalProperties")
        declared = {key: part for key, part in schema.get("properties", {}).items() if part is not False}
        declared |= {key: others for key in required if key not in declared}
        if len(declared) > _MOST_KEYS or not all(key and _is_plain(key) for key in declared):
            return {}
        if declared or (others is False and "patternProperties" not in schema):
            properties = {key: self.reduce(part, trail) for key, part in declared.items()}
            return {"properties": properties, "required": required}
        return {"additionalProperties": self.reduce(others, trail)} if others and others is not True else {}

    def _array(self, schema: Json, trail: tuple[str, ...]) -> Json:
        if leading := schema.get("prefixItems"):
            fits = schema.get("minItems", 0) <= len(leading) <= schema.get("maxItems", len(leading))
            return {"prefixItems": [self.reduce(part, trail) for part in leading]} if fits else {}
        counts = _counts(schema, "minItems", "maxItems")
        return {"items": self.reduce(schema.get("items"), trail)} | counts if counts or "items" in schema else {}


def _without(schema: Json, key: str) -> Json:
    return {name: value for name, value in schema.items() if name != key}


def _merge(schema: Json, *others: Any) -> Json:
    """Roughly their intersection. Where both have a keyword, the first one's stands."""
    for other in others:
        if not isinstance(other, dict):
            continue
        merged = other | schema
        for key in other.keys() & schema.keys():
            if key == "properties":
                shared = {
                    name: {"allOf": [schema[key][name], other[key][name]]} for name in other[key].keys() & schema[key]
                }
                merged[key] = schema[key] | other[key] | shared
            elif key == "required":
                merged[key] = list(dict.fromkeys(schema[key] + other[key]))
            elif key == "allOf":
                merged[key] = schema[key] + other[key]
            elif key == "$ref":
                merged["allOf"] = [*merged.get("allOf", ()), {key: other[key]}]
        schema = merged
    return schema


def _union(choices: list[Json]) -> Json:
    flat = [part for choice in choices for part in choice.get("anyOf", [choice])]
    if not flat or len(flat) > _MOST_CHOICES:
        return ANY
    return flat[0] if len(flat) == 1 else {"anyOf": flat}


def _is_plain(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) <= _MOST_REPEATS and not _UNSAFE.search(value)
    return value is None or (isinstance(value, int | float) and abs(value) < 2**53)


def _counts(schema: Json, least: str, most: str) -> Json:
    counts = {key: int(schema[key]) for key in (least, most) if schema.get(key, math.inf) <= _MOST_REPEATS}
    return counts if schema.get(least, 0) <= schema.get(most, math.inf) else {}


def _integer_bounds(schema: Json) -> Json:
    lows = [math.ceil(schema["minimum"])] if "minimum" in schema else []
    lows += [math.floor(schema["exclusiveMinimum"]) + 1] if "exclusiveMinimum" in schema else []
    highs = [math.floor(schema["maximum"])] if "maximum" in schema else []
    highs += [math.ceil(schema["exclusiveMaximum"]) - 1] if "exclusiveMaximum" in schema else []
    low, high = max(lows, default=-math.inf), min(highs, default=math.inf)
    bounds = {"minimum": low, "maximum": high}
    return {key: bound for key, bound in bounds.items() if abs(bound) < 2**31 - 1} if low <= high else {}
