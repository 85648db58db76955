"""Moving about in a JSON Schema, any keyword of which may have the wrong shape."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from rawgate.core.request import Json

Path = tuple[str | int, ...]

# Only these keywords hold schemas. Any other value is data, even if it has a key such as `type` or `$ref`.
BY_NAME = frozenset({"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"})
NESTING = BY_NAME | {
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("anyOf", "oneOf", "allOf", "not", "if", "then", "else"),
}


def subschemas(schema: Any, path: Path = ()) -> Iterator[tuple[Path, Json]]:
    """The schema and every schema inside it. References are not followed."""
    if not isinstance(schema, dict):
        return
    yield path, schema
    for key in [key for key in schema if key in NESTING]:
        value = schema[key]
        if key in BY_NAME and isinstance(value, dict):
            for name, child in value.items():
                yield from subschemas(child, (*path, key, name))
        elif isinstance(value, list):
            for index, child in enumerate(value):
                yield from subschemas(child, (*path, key, index))
        else:
            yield from subschemas(value, (*path, key))


def follow(root: Any, reference: Any) -> Any:
    """What a reference of the form `#/a/b` points at, or None."""
    if not isinstance(reference, str) or (reference != "#" and not reference.startswith("#/")):
        return None
    try:
        for step in unquote(reference).split("/")[1:]:
            root = root[int(step) if isinstance(root, list) else step.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        return None
    return root


def at(value: Any, path: Path) -> Any:
    for step in path:
        value = value[step]
    return value


def pointer(path: Path) -> str:
    return "".join(f"/{step}" for step in path) or "/"
