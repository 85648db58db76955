"""A template filter that declares a tool's parameters as a TypeScript type.

Each step removes the keywords that it has expressed. Whatever is left is written in a comment, so nothing is lost.
"""

import re
from typing import Any

from rawgate.core.request import Json
from rawgate.prompt.literals import to_json
from rawgate.prompt.schemas import DEFINITIONS, inline_references

_is_plain_name = re.compile(r"[\w$-]+").fullmatch


def typescript_parameters(schema: Json) -> str:
    """The type of the argument object, or nothing for a tool that takes no arguments."""
    rest = inline_references(schema)
    rest.pop("$schema", None)
    if rest.get("additionalProperties") is False:  # which an object type says already
        del rest["additionalProperties"]
    if all(not value or key in ("type", "title") for key, value in rest.items()):
        return ""
    definitions = {key: rest.pop(key) for key in DEFINITIONS if key in rest}
    return _commented(rest) + (f" /* {to_json(definitions)} */" if definitions else "")


def _commented(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "never" if schema is False else "any"
    rest = dict(schema)
    written = _take_type(rest)
    return f"{written} /* {_notes(rest)} */" if rest else written


def _notes(rest: Json) -> str:
    return ", ".join(f"{key}: {to_json(value)}" for key, value in rest.items())


def _take_type(rest: Json) -> str:
    if "const" in rest or (isinstance(rest.get("enum"), list) and rest["enum"]):
        rest.pop("type", None)
        return " | ".join(map(to_json, [rest.pop("const")] if "const" in rest else rest.pop("enum")))
    kinds = rest.pop("type", "object" if "properties" in rest else "array" if "items" in rest else [])
    own = " | ".join(_take_kind(str(kind), rest) for kind in (kinds if isinstance(kinds, list) else [kinds]))
    parts = [own] if own else []
    for key, joint in (("anyOf", " | "), ("oneOf", " | "), ("allOf", " & ")):
        if isinstance(rest.get(key), list) and rest[key]:
            parts.append(joint.join(map(_commented, rest.pop(key))))
    return " & ".join(f"({part})" for part in parts) if len(parts) > 1 else parts[0] if parts else "any"


def _take_kind(kind: str, rest: Json) -> str:
    if kind == "object":
        return _take_object(rest)
    if kind == "array":
        item = "any" if isinstance(rest.get("items"), list) else _commented(rest.pop("items", True))
        return f"{item}[]" if item.isalpha() else f"Array<{item}>"
    return "number" if kind == "integer" else kind


def _take_object(rest: Json) -> str:
    if not isinstance(rest.get("properties"), dict):
        values = rest.get("additionalProperties")
        return f"Record<string, {_commented(rest.pop('additionalProperties'))}>" if values else "object"
    properties = rest.pop("properties")
    required = set(map(str, rest.pop("required"))) if isinstance(rest.get("required"), list) else set()
    if undeclared := required - properties.keys():
        rest["required"] = sorted(undeclared)
    if rest.get("additionalProperties") is False:
        del rest["additionalProperties"]
    return "{\n" + "".join(_member(name, schema, name in required) for name, schema in properties.items()) + "}"


def _member(name: str, schema: Any, required: bool) -> str:
    label = (name if _is_plain_name(name) else to_json(name)) + ("" if required else "?")
    if not isinstance(schema, dict):
        return f"{label}: {_commented(schema)},\n"
    rest = dict(schema)
    description, default = rest.pop("description", ""), ""
    if "default" in rest:
        value = rest.pop("default")
        default = f", // default: {value if 'enum' in rest and isinstance(value, str) else to_json(value)}"
    written = _take_type(rest)
    comments = "".join(f"// {line}\n" for line in (description, _notes(rest)) if line)
    return f"{comments}{label}: {written}{default},\n"
