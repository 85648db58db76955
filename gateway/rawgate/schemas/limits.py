"""Refuses schemas that would make the gateway fetch something, or work without bound."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urldefrag, urljoin

from rawgate.core.request import Json
from rawgate.schemas.walk import follow, pointer, subschemas

_MOST_PARTS = 20_000
_MOST_REFERENCES = 1_000
_MOST_PATTERNS = 500
_MOST_BRANCHES = 100_000  # that one value is tried against


class SchemaError(Exception):
    """A schema that cannot be used at all."""


def check_local(schema: Json) -> None:
    parts = list(subschemas(schema))
    ids = [part["$id"] for _, part in parts if isinstance(part.get("$id"), str)]
    for path, part in parts:
        for key in ("$ref", "$dynamicRef"):
            reference = part.get(key)
            if isinstance(reference, str) and not reference.startswith("#") and not _is_own(reference, ids):
                raise SchemaError(
                    f"{pointer((*path, key))} points outside the schema, and rawgate fetches nothing. "
                    "Put the definition under `$defs`"
                )


def _is_own(reference: str, ids: list[str]) -> bool:
    try:
        return bool(ids) and urldefrag(urljoin(ids[0], reference)).url in {urljoin(ids[0], own) for own in ids}
    except ValueError:
        return False


def check_cost(schema: Json) -> None:
    parts = [part for _, part in subschemas(schema)]
    patterns = {str(part["pattern"]) for part in parts if "pattern" in part}
    patterns.update(key for part in parts if isinstance(keys := part.get("patternProperties"), dict) for key in keys)
    for what, count, most in (
        ("subschemas", len(parts), _MOST_PARTS),
        ("different references", len({str(part["$ref"]) for part in parts if "$ref" in part}), _MOST_REFERENCES),
        ("patterns", len(patterns), _MOST_PATTERNS),
    ):
        if count > most:
            raise SchemaError(f"it has {count:,} {what}, and the limit is {most:,}")
    anchors = {f"#{part['$anchor']}": part for part in parts if "$anchor" in part}
    known: dict[int, int] = {}

    def branches(part: Any) -> int:
        if not isinstance(part, dict):
            return 0
        if id(part) not in known:
            known[id(part)] = 1  # a cycle counts once
            target = follow(schema, part.get("$ref")) or anchors.get(str(part.get("$ref")))
            known[id(part)] += sum(map(branches, (target, *_in_place(part))))
        return known[id(part)]

    try:
        widest = max(map(branches, parts))
    except RecursionError:
        raise SchemaError("its references form too long a chain") from None
    if widest > _MOST_BRANCHES:
        raise SchemaError(f"its references multiply into more than {_MOST_BRANCHES:,} branches")


def _in_place(part: Json) -> Iterator[Any]:
    """The schemas that apply to the same value as this one."""
    yield from (part.get(key) for key in ("not", "if", "then", "else"))
    for key in ("allOf", "anyOf", "oneOf"):
        yield from part[key] if isinstance(part.get(key), list) else ()
