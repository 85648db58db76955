"""What a tool's schema declares, and the type that it gives to a value written as plain text."""

from collections.abc import Iterator
from typing import Any

from rawgate.core.request import Json, Tool
from rawgate.parsing.cursor import Unreadable
from rawgate.parsing.events import Recoveries
from rawgate.parsing.values.literals import decode
from rawgate.schemas.walk import follow

_MOST_SCHEMAS = 256  # references may form a cycle
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
_ALIASES = {"str": "string", "text": "string", "bool": "boolean", "int": "integer", "float": "number"}
_ALIASES |= {"list": "array", "dict": "object"}
_NARROWING = frozenset({"enum", "const", "nullable", "$ref", "allOf", "anyOf", "oneOf"})


def json_type(value: Any) -> str:
    return _TYPES.get(type(value), "null")


class Declared:
    """The parameters of one tool. Schemas come from clients, so any keyword may have the wrong shape."""

    def __init__(self, tool: Tool | None, part: list[Any] | None = None) -> None:
        """`part` holds the schemas of an object inside the parameters."""
        self._tool = tool
        self._root: Json = tool.parameters if tool else {}
        self._part = [self._root] if part is None else part
        self._others: list[Any] = []
        self.properties: dict[str, list[Any]] = {}
        for schema in self._branches(self._part):
            self._others.append(schema.get("additionalProperties"))
            for key, inner in _part(schema, "properties", dict).items():
                self.properties.setdefault(key, []).append(inner)

    def inside(self, key: str) -> "Declared":
        """What is declared of the key's value."""
        return Declared(self._tool, self.properties.get(key, self._others))

    def item(self, key: str, index: int) -> "Declared":
        """What this list declares of one item, as a property of that key."""
        schemas = []
        for schema in self._branches(self._part):
            placed = _part(schema, "prefixItems", list) or _part(schema, "items", list)
            schemas.append(placed[index] if index < len(placed) else schema.get("items"))
        return Declared(self._tool, [{"properties": {key: schema}} for schema in schemas if schema])

    def types(self, key: str) -> set[str]:
        """The types that the key may have. An empty set means any."""
        return self._allowed(key)[0]

    def texts(self) -> list[str]:
        """The keys whose values can only be strings."""
        return [key for key in self.properties if self._allowed(key)[0] == {"string"}]

    def sole_text(self) -> str | None:
        """The key, where the tool takes one string and nothing else."""
        if len(self.properties) != 1:
            return None
        return next(iter(self.texts()), None)

    def is_free_text(self, key: str) -> bool:
        types, words = self._allowed(key)
        return not words and (not types or "string" in types)

    def require_one_nesting(self, arguments: Json, recoveries: Recoveries) -> None:
        """A bracket that is missing at the end could be missing sooner, with the last members one level further out."""
        if "unclosed_bracket" not in recoveries:
            return
        schema = self
        value: Any = arguments
        while isinstance(value, dict | list) and value:
            if isinstance(value, list):
                if isinstance(value[-1], list) and not all(isinstance(item, list) for item in value):
                    raise Unreadable("a `]` is missing, and it could stand in more than one place")
                schemas = [each.get("items") for each in schema._branches(schema._part)]
                schema = Declared(self._tool, schemas)
                value = value[-1]
                continue
            key = next(reversed(value))
            inner = Declared(self._tool, schema.properties.get(key, []))
            later = list(value[key])[1:] if isinstance(value[key], dict) else []
            if any(schema._may_own(each, inner) and each not in value for each in later):
                raise Unreadable("a `}` is missing, and it could stand in more than one place")
            schema = inner
            value = value[key]
        if isinstance(value, str) and _ends_in_stray_closer(value):
            raise Unreadable(
                "a bracket is missing, and the last string ends in one; its closing quote may be misplaced"
            )

    def _may_own(self, key: str, inner: "Declared") -> bool:
        return key in self.properties or not (self.properties or key in inner.properties)

    def typed(self, key: str, text: str, recoveries: Recoveries) -> Any:
        """The value that `text` spells. Text that spells no other allowed value is a string."""
        match self.properties.get(key):
            case [{"type": "string", **rest}] if "nullable" not in rest:  # by far the commonest case
                return text
        types, words = self._allowed(key)
        if types == {"string"} or text in words:
            return text
        loose: Recoveries = []
        try:
            value = decode(text, loose)
        except Unreadable:
            return text
        if types and "string" not in types:
            # Some templates write True and None at the top level, so that is no slip.
            if isinstance(value, list | dict | str):
                recoveries += loose
            return value
        kind = json_type(value)
        fits = not types or kind in types or (kind == "integer" and "number" in types)
        if fits and kind != "string" and not loose:
            return value
        return text

    def _allowed(self, key: str) -> tuple[set[str], list[str]]:
        """The types that the key may have, none meaning any, and the strings that an enum lists."""
        schemas = self.properties.get(key, self._others)
        match schemas:
            case [{"type": str(kind)} as schema] if kind in _TYPES.values() and _NARROWING.isdisjoint(schema):
                return _with_integers({kind}), []
        types: set[str] = set()
        for schema in schemas:
            types |= self._types(schema, [_MOST_SCHEMAS])
        words: list[str] = []
        for schema in self._branches(schemas):
            words += [word for word in _listed(schema) if isinstance(word, str)]
        return types, words

    def _types(self, schema: Any, budget: list[int]) -> set[str]:
        budget[0] -= 2
        if not isinstance(schema, dict) or budget[0] < 0:
            return set()
        limits = [_named_types(schema), {json_type(value) for value in _listed(schema)}]
        for part in (self._target(schema), *_part(schema, "allOf", list)):
            limits.append(self._types(part, budget))
        for keyword in ("anyOf", "oneOf"):
            choices = [self._types(choice, budget) for choice in _part(schema, keyword, list)]
            if all(choices):
                limits.append(set().union(*choices))
        limits = [_with_integers(limit) for limit in limits if limit]
        if not limits:
            return set()
        types = set.intersection(*limits) or limits[0]
        if schema.get("nullable") is True:
            return types | {"null"}
        return types

    def _branches(self, schemas: list[Any]) -> Iterator[Json]:
        queue = list(schemas)
        for index, schema in enumerate(queue):
            if isinstance(schema, dict) and index < _MOST_SCHEMAS:
                yield schema
                queue.append(self._target(schema))
                queue += [part for keyword in ("allOf", "anyOf", "oneOf") for part in _part(schema, keyword, list)]

    def _target(self, schema: Json) -> Any:
        return follow(self._root, schema.get("$ref"))


def _part(schema: Json, keyword: str, kind: type) -> Any:
    value = schema.get(keyword)
    if isinstance(value, kind):
        return value
    return kind()


def _named_types(schema: Json) -> set[str]:
    named = _part(schema, "type", list)
    if isinstance(schema.get("type"), str):
        named = [schema["type"]]
    names = [name.lower() for name in named if isinstance(name, str)]
    return {_ALIASES.get(name, name) for name in names} - {"any"}


def _with_integers(types: set[str]) -> set[str]:
    if "number" in types:
        return types | {"integer"}
    return types


def _listed(schema: Json) -> list[Any]:
    if "const" in schema:
        return [schema["const"]]
    return list(_part(schema, "enum", list))


def _ends_in_stray_closer(text: str) -> bool:
    opener = {"]": "[", "}": "{"}.get(text[-1:])
    return opener is not None and text.count(text[-1]) > text.count(opener)
