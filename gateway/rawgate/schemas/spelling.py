"""What a schema allows but its tool would trip on: a key in another spelling, a second wrapper, or `75.0` for 75."""

import operator
import re
from collections.abc import Iterable
from typing import Any

from rawgate.core import jsontext
from rawgate.core.request import Json
from rawgate.schemas.rules import Rules

_SEPARATOR = re.compile(r"(?<=[^\W_])[_\- .]+(?=[^\W\d_])|(?<=[^\W\d_])[_\- .]+(?=\d)")  # not in `-x` or `1.5`
_WRAPPERS = frozenset({"arguments", "args", "parameters", "params", "input", "kwargs", "properties"})
_WORD_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_EXACT_FLOATS = 2**53
_MOST_PARTS = 64  # subschemas that apply to one value


def declared_spelling(word: str, declared: Iterable[Any]) -> str | None:
    """The only declared word that differs from it in nothing but case and separators."""
    wanted = _folded(word)
    if sum(map(str.isalpha, wanted)) == 1:  # as in the flags `-c` and `-C`
        return next((other for other in declared if other == word.strip()), None)
    found = {other for other in declared if isinstance(other, str) and _folded(other) == wanted}
    return found.pop() if len(found) == 1 else None


def case_may_matter(written: str, declared: str) -> bool:
    """Whether the two differ in the case of a symbol, as `mW` and `MW` or `Mb` and `MB` do, and not of a word."""
    letters = "".join(filter(str.isalpha, written))
    if letters == "".join(filter(str.isalpha, declared)):
        return False
    return len(letters) < 3 or any(len(part) == 1 for part in _WORD_PART.findall(f"{written} {declared}"))


def with_integers(value: Any, schema: Json, rules: Rules) -> Any:
    """The value with `75.0` as 75 wherever only an integer is allowed. It is the same object if nothing changes."""
    if not jsontext.holds_float(value):
        return value
    return _with_integers(value, _Shape([schema], rules))


def as_declared(name: str, arguments: Json, schema: Json, rules: Rules) -> Json:
    """The arguments of a call to the tool `name`, under the keys of its schema."""
    shape = _Shape([schema], rules)
    inner = _unwrapped(name, arguments, shape)
    while inner is not arguments:
        arguments = inner
        inner = _unwrapped(name, arguments, shape)
    respelled: Json = _respelled(arguments, shape)
    return respelled


def declared_keys(schema: Json, rules: Rules) -> frozenset[str]:
    return frozenset(_Shape([schema], rules).properties)


def undeclared(arguments: Json, schema: Json, rules: Rules) -> int:
    """How many keys the schema merely fails to forbid."""
    shape = _Shape([schema], rules)
    if shape.is_open or not shape.properties:
        return 0
    return len(arguments.keys() - shape.properties.keys())


class _Shape:
    """What any branch of some subschemas declares about a value's members."""

    def __init__(self, schemas: list[Any], rules: Rules) -> None:
        self.properties: dict[str, list[Any]] = {}
        self.is_open = False  # other keys are meant to be there
        self.types: set[str] = set()
        self._items: list[Any] = []
        self._others: list[Any] = []
        self._rules = rules
        self._inner: dict[str | None, _Shape] = {}
        seen: set[int] = set()
        pending = list(schemas)
        while pending and len(seen) < _MOST_PARTS:
            part = pending.pop()
            if isinstance(part, dict) and id(part) not in seen:
                seen.add(id(part))
                pending += self._take(part)
        self.is_open = self.is_open or bool(pending)

    def inside(self, key: str | None) -> "_Shape":
        """Of a member, or with None of a list's items."""
        if key not in self._inner:
            parts = self._items if key is None else self.properties.get(key, self._others)
            self._inner[key] = _Shape(parts, self._rules)
        return self._inner[key]

    def _take(self, part: Json) -> list[Any]:
        for key, member in part.get("properties", {}).items():
            self.properties.setdefault(key, []).append(member)
        if part.get("additionalProperties", False) is not False or "patternProperties" in part:
            self.is_open = True
        self._items += [part.get("items"), *part.get("prefixItems", ())]
        self._others += [part.get("additionalProperties"), *part.get("patternProperties", {}).values()]
        named = part.get("type", [])
        self.types.update([named] if isinstance(named, str) else named)
        branches = [branch for keyword in ("allOf", "anyOf", "oneOf") for branch in part.get(keyword, ())]
        return [*self._rules.of(part).targets, *branches, part.get("then"), part.get("else")]


def _folded(word: str) -> str:
    return _SEPARATOR.sub("", word.strip()).casefold()


def _unwrapped(name: str, arguments: Json, shape: _Shape) -> Json:
    keys = [key for key, value in arguments.items() if key in shape.properties or (key, value) != ("name", name)]
    if len(keys) != 1 or keys[0] not in (*_WRAPPERS, name) or declared_spelling(keys[0], shape.properties):
        return arguments
    inner = arguments[keys[0]]
    if isinstance(inner, str):
        try:
            inner = jsontext.loads(inner)
        except ValueError:
            return arguments
    if not isinstance(inner, dict):
        return arguments
    if any(declared_spelling(key, shape.properties) for key in inner):
        return inner
    if not inner and not shape.is_open:
        return inner
    deeper = _unwrapped(name, inner, shape)
    return arguments if deeper is inner else deeper


def _respelled(value: Any, shape: _Shape) -> Any:
    if isinstance(value, list):
        return [_respelled(item, shape.inside(None)) for item in value]
    if not isinstance(value, dict) or not shape.properties:
        return value
    respelled: Json = {}
    for key, member in value.items():
        if key not in shape.properties and not shape.is_open:
            meant = declared_spelling(key, shape.properties)
            if meant and meant not in value and meant not in respelled:
                key = meant
        if key in shape.properties and isinstance(member, dict | list):
            member = _respelled(member, shape.inside(key))
        respelled[key] = member
    return respelled


def _with_integers(value: Any, shape: _Shape) -> Any:
    if isinstance(value, float):
        is_integer = "integer" in shape.types and "number" not in shape.types
        return int(value) if is_integer and value.is_integer() and abs(value) < _EXACT_FLOATS else value
    if isinstance(value, list):
        items = [_with_integers(item, shape.inside(None)) for item in value]
        return value if all(map(operator.is_, items, value)) else items
    if isinstance(value, dict):
        members = {key: _with_integers(member, shape.inside(key)) for key, member in value.items()}
        return value if all(map(operator.is_, members.values(), value.values())) else members
    return value
