"""Reduces a schema to what every backend's grammar compiler takes safely. What is dropped is still validated.

The result has no references, and each part is one of: `anyOf`; `enum`; or a single `type` with
`properties` and `required`, or `additionalProperties`; `items`, `minItems` and `maxItems`, or `prefixItems`;
`minLength` and `maxLength`, or `format`; `minimum` and `maximum` of an integer.
An object with `properties` is meant to have no other keys. The root may have a `$comment`, which is padding.
"""

import json
import math
import re
from contextlib import suppress
from typing import Any

from rawgate.core.request import Json
from rawgate.schemas.walk import follow

_TYPES = ("object", "array", "string", "number", "boolean", "null")
ANY: Json = {"anyOf": [{"type": kind} for kind in _TYPES]}

_DEPTHS = (24, 12, 8, 6, 5, 4, 3, 2, 1, 0)  # tried in turn; deeper objects and arrays keep only their type
_MOST_PARTS = 2_000
_MOST_RECURSION = 3  # below that, any JSON is allowed
_MOST_STEPS = 72
_MOST_REPEATS = 200  # a grammar spells out every repetition, and fails from 2,000 on
_MOST_CHOICES = 500
_MOST_KEYS = 100  # the work for optional keys grows with their square
_LARGEST = 10**16 - 1  # as many digits as the compilers give any integer
_MOST_GRAMMAR_BYTES = 2**19
_SHARED_RULES_BYTES = 2_000
_FORMATS = ("date", "time", "date-time", "uuid")
_UNSAFE = re.compile(r'["\\\x00-\x1f\x7f]')  # older compilers do not escape these, and the runner dies
# Rules are named after keys, and such a key at the top would take the place of a built-in rule.
_BUILT_IN = re.compile(r"date[^a-zA-Z0-9-]+time|(integral|decimal)[^a-zA-Z0-9-]+part")
_IMPLIED = {"properties": "object", "required": "object", "items": "array", "prefixItems": "array"}
_VALUE_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", float: "number"}
_BOUNDS = ("minimum", "maximum")
_LOWER = ("minimum", "exclusiveMinimum", "minLength", "minItems")
_UPPER = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")


def reduce(schema: Json) -> Json:
    """`schema` is valid draft 2020-12. One that is too large loses its deepest levels first."""
    if schema.get("properties") == {} and schema.keys().isdisjoint(("additionalProperties", "patternProperties")):
        schema = schema | {"additionalProperties": False}  # a tool without arguments; further down it is a free map
    for depth in _DEPTHS:
        with suppress(_TooLarge):
            reduced = _Reducer(schema).reduce(schema, (), depth)
            if any(map(_BUILT_IN.fullmatch, reduced.get("properties", ()))):
                reduced = {"anyOf": [reduced]}
            size = _whole_grammar_bytes(reduced)
            if size < _MOST_GRAMMAR_BYTES:
                return _padded(reduced, size)
    return ANY


def pinned(reduced: Json, values: Json) -> Json:
    """An object that must have these keys, and these values too where they can be listed safely."""
    properties = dict(reduced.get("properties", {}))
    keys = [key for key in values if key in properties]
    if not keys:
        return reduced
    for key in keys:
        if _is_plain(values[key]):
            properties[key] = {"enum": [values[key]]}
    required = list(dict.fromkeys([*reduced["required"], *keys]))
    narrowed = {"type": "object", "properties": properties, "required": required}
    return _padded(narrowed, _whole_grammar_bytes(narrowed))


def without_lengths(reduced: Json) -> Json:
    """With no bound on the length of a string. Validation still enforces it."""
    kept = {key: value for key, value in reduced.items() if key not in ("minLength", "maxLength")}
    for key in kept.keys() & {"anyOf", "prefixItems"}:
        kept[key] = [without_lengths(part) for part in kept[key]]
    for key in kept.keys() & {"items", "additionalProperties"}:
        kept[key] = without_lengths(kept[key]) if isinstance(kept[key], dict) else kept[key]
    if "properties" in kept:
        kept["properties"] = {name: without_lengths(part) for name, part in kept["properties"].items()}
    return kept


def _whole_grammar_bytes(reduced: Json) -> int:
    return _SHARED_RULES_BYTES + _grammar_bytes(reduced, len("alternative"))


def _padded(reduced: Json, grammar_bytes: int) -> Json:
    """Ollama 0.24 cuts a grammar off at 32 KiB or four times the schema's length, whichever is more."""
    missing = grammar_bytes // 4 + 1 - len(_compact(reduced))
    return reduced | {"$comment": " " * missing} if grammar_bytes >= 2**15 and missing > 0 else reduced


class _TooLarge(Exception):
    pass


class _Reducer:
    def __init__(self, root: Json) -> None:
        self._root, self._room = root, _MOST_PARTS

    def reduce(self, schema: Any, trail: tuple[str, ...], depth: int) -> Json:
        """`trail` has one step a level: the reference that was followed, or nothing."""
        self._spend(schema)
        if not isinstance(schema, dict) or len(trail) > _MOST_STEPS:
            return ANY
        if reference := schema.get("$ref"):
            target = follow(self._root, reference) if trail.count(reference) < _MOST_RECURSION else None
            return self.reduce(_merge(_without(schema, "$ref"), target), (*trail, reference), depth)
        trail = (*trail, "")
        if parts := schema.get("allOf"):
            return self.reduce(_merge(_without(schema, "allOf"), *parts), trail, depth)
        for key in ("anyOf", "oneOf"):
            if choices := schema.get(key):
                rest = _without(schema, key)
                merged = (_merge(rest, choice) for choice in choices if choice is not False)
                return _union([self.reduce(part, trail, depth) for part in merged if part.get("type") != []])
        kinds = _kinds(schema)
        values = [schema["const"]] if "const" in schema else schema.get("enum", [])
        if values := [value for value in values if not kinds or _has_type(value, kinds)]:
            return _listed(values)
        kinds = kinds or next(([kind] for key, kind in _IMPLIED.items() if key in schema), list(_TYPES))
        return _union([self._typed(schema, kind, trail, depth) for kind in kinds])

    def _spend(self, schema: Any) -> None:
        """References can bring one long list up many times, so its length counts too."""
        parts = schema.values() if isinstance(schema, dict) else ()
        self._room -= 1 + sum(len(part) for part in parts if isinstance(part, list | dict)) // 100
        if self._room < 0:
            raise _TooLarge

    def _typed(self, schema: Json, kind: str, trail: tuple[str, ...], depth: int) -> Json:
        if kind == "object" and depth:
            return {"type": kind} | self._object(schema, trail, depth - 1)
        if kind == "array" and depth:
            return {"type": kind} | self._array(schema, trail, depth - 1)
        if kind == "string" and schema.get("format") in _FORMATS:
            return {"type": kind, "format": schema["format"]}
        if kind == "string":
            return {"type": kind} | _counts(schema, "minLength", "maxLength")
        return {"type": kind} | (_integer_bounds(schema) if kind == "integer" else {})

    def _object(self, schema: Json, trail: tuple[str, ...], depth: int) -> Json:
        required = schema.get("required", [])
        others = None if schema.get("patternProperties") else schema.get("additionalProperties")
        declared = {key: part for key, part in schema.get("properties", {}).items() if part is not False}
        declared |= {key: others for key in required if key not in declared}
        too_few = 0 < len(declared) < schema.get("minProperties", 0)
        if too_few or len(declared) > _MOST_KEYS or not all(key and _is_plain(key) for key in declared):
            return {}
        if declared or others is False:
            properties = {key: self.reduce(part, trail, depth) for key, part in declared.items()}
            return {"properties": properties, "required": required}
        return {"additionalProperties": self.reduce(others, trail, depth)} if others and others is not True else {}

    def _array(self, schema: Json, trail: tuple[str, ...], depth: int) -> Json:
        leading, others = schema.get("prefixItems", []), schema.get("items")
        most = min(schema.get("maxItems", math.inf), len(leading) if others is False else math.inf)
        if leading and (most <= len(leading) or (others is None and schema.get("minItems", 0) <= len(leading))):
            kept = leading[: int(min(most, len(leading)))]
            if 0 < len(kept) <= _MOST_KEYS:
                return {"prefixItems": [self.reduce(part, trail, depth) for part in kept]}
        counts = _counts(schema | {"maxItems": most}, "minItems", "maxItems")
        items = _union([self.reduce(part, trail, depth) for part in (*leading, others)])
        return {"items": items} | counts if counts or items != ANY else {}


def _without(schema: Json, key: str) -> Json:
    return {name: value for name, value in schema.items() if name != key}


def _merge(schema: Json, *others: Any) -> Json:
    """Roughly their intersection."""
    for other in others:
        if not isinstance(other, dict):
            continue
        merged = other | schema | {key: _both(key, schema, other) for key in other.keys() & schema.keys()}
        if "$ref" in schema and "$ref" in other:
            merged["allOf"] = [*merged.get("allOf", ()), {"$ref": other["$ref"]}]
        schema = merged
    return schema


def _both(key: str, schema: Json, other: Json) -> Any:
    """One keyword that says what both say, or else the first one's."""
    ours, theirs = schema[key], other[key]
    if key == "properties":
        return ours | theirs | {name: {"allOf": [ours[name], theirs[name]]} for name in ours.keys() & theirs}
    if key == "type":
        left, right = _kinds(schema), _kinds(other)
        return [kind for kind in dict.fromkeys(left + right) if _covers(left, kind) and _covers(right, kind)]
    if key == "enum":
        allowed = set(map(_compact, theirs))
        return [value for value in ours if _compact(value) in allowed] or ours
    if key == "required":
        return list(dict.fromkeys(ours + theirs))
    if key == "items" and isinstance(ours, dict):
        return {"allOf": [ours, theirs]}
    if key in _LOWER or key in _UPPER:
        return max(ours, theirs) if key in _LOWER else min(ours, theirs)
    return ours + theirs if key == "allOf" else ours


def _kinds(schema: Json) -> list[str]:
    kinds = schema.get("type", [])
    return [kinds] if isinstance(kinds, str) else list(kinds)


def _covers(kinds: list[str], kind: str) -> bool:
    return kind in kinds or (kind == "integer" and "number" in kinds)


def _type_of(value: Any) -> str:
    return _VALUE_TYPES.get(type(value), "null")


def _has_type(value: Any, kinds: list[str]) -> bool:
    return _covers(kinds, "integer" if isinstance(value, float) and value.is_integer() else _type_of(value))


def _listed(values: list[Any]) -> Json:
    """A value that cannot be listed safely is stood in for by its type."""
    unsafe = dict.fromkeys(_type_of(value) for value in values if len(values) > _MOST_CHOICES or not _is_plain(value))
    rest = [value for value in values if _type_of(value) not in unsafe]
    return _union([*([{"enum": rest}] if rest else []), *({"type": kind} for kind in unsafe)])


def _union(choices: list[Json]) -> Json:
    if len(choices) == 1:
        return choices[0]
    flat = list({_compact(part): part for choice in choices for part in choice.get("anyOf", [choice])}.values())
    if not flat or ANY in choices or len(flat) > _MOST_CHOICES:
        return ANY
    return flat[0] if len(flat) == 1 else {"anyOf": flat}


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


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
    low, high = max([-_LARGEST, *lows]), min([_LARGEST, *highs])
    if low > high:
        return {}
    # The compilers get a lone bound far from zero wrong: with a minimum of 100 they admit 15, and not 100.
    if low >= 10 or high < 0:
        return {"minimum": low, "maximum": high}
    return {key: bound for key, bound in (("minimum", low), ("maximum", high)) if abs(bound) < _LARGEST}


def _grammar_bytes(schema: Json, name: int) -> int:
    """At least the length of llama.cpp's rules for a part. Each is named by its path, which has `name` bytes."""
    size = name + 20
    for key, part in schema.get("properties", {}).items():
        spelled = len(key.encode())
        mentions = 4 if key in schema["required"] else 9
        size += mentions * (name + spelled + 8) + 25 + _grammar_bytes(part, name + spelled + 1)
    inner = [schema[key] for key in ("items", "additionalProperties") if key in schema]
    size += sum(5 * (name + 25) + _grammar_bytes(part, name + 17) for part in inner)
    listed = [*schema.get("anyOf", ()), *schema.get("prefixItems", ())]
    size += sum(name + 22 + _grammar_bytes(part, name + 9) for part in listed if part.keys() != {"type"})
    size += sum(len(_compact(value).encode()) + 8 for value in schema.get("enum", ()))
    size += sum(len(digits := str(schema[key])) * (40 + 3 * len(digits)) for key in _BOUNDS if key in schema)
    return size + 20 * len(listed) + (3 * name + 40 if listed else 0) + (30 if len(schema) > 1 else 0)
