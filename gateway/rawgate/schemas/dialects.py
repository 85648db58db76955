"""Restates, in draft 2020-12, the keywords of older drafts and of OpenAPI that clients mix into their schemas."""

import re

from rawgate.core.request import Json
from rawgate.schemas.walk import subschemas

_COMPOSING = frozenset({"$ref", "anyOf", "oneOf", "allOf", "not", "const", "if"})
_STAYING = ("$defs", "definitions", "$id", "$anchor", "description")
# The pieces of a regular expression: an escape, a class, a quantifier in braces, or a brace that is only a character.
_PIECE = re.compile(r"\\[pPu]\{[^{}]*\}|\\.|\[(?:\\.|[^\\\]])*\]|\{\d+(?:,\d*)?\}|[{}]", re.DOTALL)
_IN_CLASS = re.compile(r"\\[dDwWsS]-|-(?=\\[dDwWsS])|\\.", re.DOTALL)
_LITERALS = {"{": r"\{", "}": r"\}", r"\<": "<", r"\>": ">"}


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
        if isinstance(part.get("pattern"), str):
            part["pattern"] = _PIECE.sub(_as_javascript_reads, part["pattern"])


def _as_javascript_reads(found: re.Match[str]) -> str:
    """Spells out what JavaScript takes for a plain character, where the validator would refuse or misread it."""
    piece = found[0]
    if piece.startswith("["):
        return _IN_CLASS.sub(_in_class, piece)
    return _LITERALS.get(piece, piece)


def _in_class(found: re.Match[str]) -> str:
    """A hyphen beside an escape such as `\\w` makes no range."""
    piece = found[0]
    if piece.endswith("-") and piece != r"\-":
        return piece[:-1] + r"\-"
    return _LITERALS.get(piece, piece)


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
