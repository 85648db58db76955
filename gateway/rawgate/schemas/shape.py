"""What a schema declares about a value and its members, over all its branches and references."""

from collections.abc import Callable
from typing import Any

from rawgate.core.request import Json

Targets = Callable[[Json], list[Any]]  # what a subschema's references point at

_MOST_BRANCHES = 256


class Shape:
    """Schemas come from clients, so any keyword may have the wrong type."""

    def __init__(
        self, schemas: list[Any], targets: Targets, known: "dict[tuple[int, ...], Shape] | None" = None
    ) -> None:
        self.schemas = schemas
        self.targets = targets
        self.branches: list[Json] = []  # every subschema that may apply to the value itself
        self.properties: dict[str, list[Any]] = {}
        self.is_open = False  # other keys are meant to be there
        self._others: list[Any] = []
        self._known = {} if known is None else known  # shared with the shapes inside, since a schema may be recursive
        seen: set[int] = set()
        queue = list(schemas)
        for schema in queue:
            if not isinstance(schema, dict) or id(schema) in seen:
                continue
            if len(seen) == _MOST_BRANCHES:
                self.is_open = True
                break
            seen.add(id(schema))
            self._take(schema)
            queue += targets(schema)
            queue += [*keyword(schema, "allOf", list), *keyword(schema, "anyOf", list), *keyword(schema, "oneOf", list)]
            queue += [schema.get("then"), schema.get("else")]

    def schemas_of(self, key: str) -> list[Any]:
        return self.properties.get(key, self._others)

    def member(self, key: str) -> "Shape":
        """The shape of the value under this key."""
        return self._inside(self.schemas_of(key))

    def item(self, index: int) -> "Shape":
        """The shape of a list's item."""
        schemas = [_item_schema(branch, index) for branch in self.branches]
        return self._inside([schema for schema in schemas if schema])

    def _inside(self, schemas: list[Any]) -> "Shape":
        key = tuple(map(id, schemas))
        if key not in self._known:
            self._known[key] = Shape(schemas, self.targets, self._known)
        return self._known[key]

    def _take(self, schema: Json) -> None:
        self.branches.append(schema)
        for key, member in keyword(schema, "properties", dict).items():
            self.properties.setdefault(key, []).append(member)
        if schema.get("additionalProperties", False) is not False or "patternProperties" in schema:
            self.is_open = True
        self._others += [schema.get("additionalProperties"), *keyword(schema, "patternProperties", dict).values()]


def keyword(schema: Json, name: str, kind: type) -> Any:
    """The keyword's value, or an empty one if it is missing or of another type."""
    value = schema.get(name)
    return value if isinstance(value, kind) else kind()


def type_names(schema: Json) -> list[str]:
    if isinstance(schema.get("type"), str):
        return [schema["type"]]
    return [name for name in keyword(schema, "type", list) if isinstance(name, str)]


def _item_schema(schema: Json, index: int) -> Any:
    leading = keyword(schema, "prefixItems", list) or keyword(schema, "items", list)
    return leading[index] if index < len(leading) else schema.get("items")
