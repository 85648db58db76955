"""Restates, in draft 2020-12, the keywords of older drafts and of OpenAPI that clients mix into their schemas."""

from rawgate.core.request import Json
from rawgate.schemas.walk import subschemas

_COMPOSING = frozenset({"$ref", "anyOf", "oneOf", "allOf", "not", "const", "if"})
_STAYING = ("$defs", "definitions", "$id", "$anchor", "description")


def modernise(schema: Json) -> None:
    """In place."""
    declared = str(schema.get("$schema", ""))
    is_old = any(f"draft-0{number}" in declared for number in "467")
    for _, part in list(subschemas(schema)):
        part.pop("$schema", None)
        if is_old and "$ref" in part:  # these drafts ignore what stands beside a reference
            for key in part.keys() - {"$ref", "nullable", *_STAYING}:
                del part[key]
        if isinstance(part.get("$id"), str) and part["$id"].startswith("#"):
            name = part.pop("$id")[1:]
            part |= {"$anchor": name} if name.isidentifier() else {}
        _tuples(part)
        _bounds(part)
        _dependencies(part)
        _nullable(part)


def _tuples(part: Json) -> None:
    if isinstance(part.get("items"), list):
        if leading := part.pop("items"):
            part["prefixItems"] = leading
        if "additionalItems" in part:
            part["items"] = part.pop("additionalItems")


def _bounds(part: Json) -> None:
    for exclusive, inclusive in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(part.get(exclusive), bool) and part.pop(exclusive) and inclusive in part:
            part[exclusive] = part.pop(inclusive)


def _dependencies(part: Json) -> None:
    if isinstance(part.get("dependencies"), dict):
        for name, needs in part.pop("dependencies").items():
            key = "dependentRequired" if isinstance(needs, list) else "dependentSchemas"
            if isinstance(part.setdefault(key, {}), dict):
                part[key][name] = needs


def _nullable(part: Json) -> None:
    if part.pop("nullable", None) is not True:
        return
    if not _COMPOSING.isdisjoint(part):
        inner = {key: part.pop(key) for key in list(part) if key not in _STAYING}
        part["anyOf"] = [inner, {"type": "null"}]
        return
    kinds = [part["type"]] if isinstance(part.get("type"), str) else part.get("type")
    if isinstance(kinds, list) and "null" not in kinds:
        part["type"] = [*kinds, "null"]
    if isinstance(part.get("enum"), list) and None not in part["enum"]:
        part["enum"].append(None)
