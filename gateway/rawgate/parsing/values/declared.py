"""What a tool's schema declares, and the type that it gives to a value written as plain text."""

from typing import Any

from rawgate.core.request import Json, Tool
from rawgate.parsing.cursor import Unreadable
from rawgate.parsing.events import Recoveries
from rawgate.parsing.values.literals import decode
from rawgate.schemas.shape import Shape, keyword, type_names
from rawgate.schemas.walk import follow

_MOST_SCHEMAS = 256  # references may form a cycle
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
_ALIASES = {"str": "string", "text": "string", "bool": "boolean", "int": "integer", "float": "number"}
_ALIASES |= {"list": "array", "dict": "object"}
_NARROWING = frozenset({"enum", "const", "nullable", "$ref", "allOf", "anyOf", "oneOf"})


def json_type(value: Any) -> str:
    return _TYPES.get(type(value), "null")


class Declared:
    """The parameters of one tool, or an object inside them."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self.properties = shape.properties

    @classmethod
    def of(cls, tool: Tool | None) -> "Declared":
        root = tool.parameters if tool else {}
        return cls(Shape([root], lambda schema: [follow(root, schema.get("$ref"))]))

    def inside(self, key: str) -> "Declared":
        """What is declared of the key's value."""
        return Declared(self._shape.member(key))

    def item(self, key: str, index: int) -> "Declared":
        """What this list declares of one item, as a property of that key."""
        schemas = [{"properties": {key: schema}} for schema in self._shape.item(index).schemas]
        return Declared(Shape(schemas, self._shape.targets))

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
        shape = self._shape
        value: Any = arguments
        while isinstance(value, dict | list) and value:
            if isinstance(value, list):
                if isinstance(value[-1], list) and not all(isinstance(item, list) for item in value):
                    raise Unreadable("a `]` is missing, and it could stand in more than one place")
                shape = shape.item(len(value) - 1)
                value = value[-1]
                continue
            key = next(reversed(value))
            inner = shape.member(key)
            later = list(value[key])[1:] if isinstance(value[key], dict) else []
            if any(_may_own(shape, each, inner) and each not in value for each in later):
                raise Unreadable("a `}` is missing, and it could stand in more than one place")
            shape = inner
            value = value[key]
        if isinstance(value, str) and _ends_in_stray_closer(value):
            raise Unreadable(
                "a bracket is missing, and the last string ends in one; its closing quote may be misplaced"
            )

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
        schemas = self._shape.schemas_of(key)
        match schemas:
            case [{"type": str(kind)} as schema] if kind in _TYPES.values() and _NARROWING.isdisjoint(schema):
                return _with_integers({kind}), []
        types: set[str] = set()
        for schema in schemas:
            types |= self._types(schema, [_MOST_SCHEMAS])
        words: list[str] = []
        for schema in self._shape.member(key).branches:
            words += [word for word in _listed(schema) if isinstance(word, str)]
        return types, words

    def _types(self, schema: Any, budget: list[int]) -> set[str]:
        budget[0] -= 2
        if not isinstance(schema, dict) or budget[0] < 0:
            return set()
        limits = [_named_types(schema), {json_type(value) for value in _listed(schema)}]
        for part in (*self._shape.targets(schema), *keyword(schema, "allOf", list)):
            limits.append(self._types(part, budget))
        for name in ("anyOf", "oneOf"):
            choices = [self._types(choice, budget) for choice in keyword(schema, name, list)]
            if all(choices):
                limits.append(set().union(*choices))
        limits = [_with_integers(limit) for limit in limits if limit]
        if not limits:
            return set()
        types = set.intersection(*limits) or limits[0]
        if schema.get("nullable") is True:
            return types | {"null"}
        return types


def _may_own(outer: Shape, key: str, inner: Shape) -> bool:
    return key in outer.properties or not (outer.properties or key in inner.properties)


def _named_types(schema: Json) -> set[str]:
    names = [name.lower() for name in type_names(schema)]
    return {_ALIASES.get(name, name) for name in names} - {"any"}


def _with_integers(types: set[str]) -> set[str]:
    if "number" in types:
        return types | {"integer"}
    return types


def _listed(schema: Json) -> list[Any]:
    if "const" in schema:
        return [schema["const"]]
    return list(keyword(schema, "enum", list))


def _ends_in_stray_closer(text: str) -> bool:
    opener = {"]": "[", "}": "{"}.get(text[-1:])
    return opener is not None and text.count(text[-1]) > text.count(opener)
