"""What a schema allows but its tool would trip on: a key in another spelling, a second wrapper, or `75.0` for 75."""

import operator
import re
from collections.abc import Iterable
from typing import Any

from rawgate.core import jsontext, model_json
from rawgate.core.request import Json
from rawgate.schemas.shape import Shape, type_names

_SEPARATOR = re.compile(r"(?<=[^\W_])[_\- .]+(?=[^\W\d_])|(?<=[^\W\d_])[_\- .]+(?=\d)")  # not in `-x` or `1.5`
_WRAPPERS = frozenset({"arguments", "args", "parameters", "params", "input", "kwargs", "properties"})
_WORD_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_EXACT_FLOATS = 2**53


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


def with_integers(value: Any, shape: Shape) -> Any:
    """The value with `75.0` as 75 wherever only an integer is allowed. It is the same object if nothing changes."""
    return _with_integers(value, shape) if model_json.holds_float(value) else value


def as_declared(name: str, arguments: Json, shape: Shape) -> Json:
    """The arguments of a call to the tool `name`, under the keys of its schema."""
    inner = _unwrapped(name, arguments, shape)
    while inner is not arguments:
        arguments = inner
        inner = _unwrapped(name, arguments, shape)
    respelled: Json = _respelled(arguments, shape)
    return respelled


def undeclared(arguments: Json, shape: Shape) -> int:
    """How many keys the schema merely fails to forbid."""
    if shape.is_open or not shape.properties:
        return 0
    return len(arguments.keys() - shape.properties.keys())


def _folded(word: str) -> str:
    return _SEPARATOR.sub("", word.strip()).casefold()


def _unwrapped(name: str, arguments: Json, shape: Shape) -> Json:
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


def _respelled(value: Any, shape: Shape) -> Any:
    if isinstance(value, list):
        return [_respelled(item, shape.item(index)) for index, item in enumerate(value)]
    if not isinstance(value, dict) or not shape.properties:
        return value
    respelled: Json = {}
    for key, member in value.items():
        if key not in shape.properties and not shape.is_open:
            meant = declared_spelling(key, shape.properties)
            if meant and meant not in value and meant not in respelled:
                key = meant
        if key in shape.properties and isinstance(member, dict | list):
            member = _respelled(member, shape.member(key))
        respelled[key] = member
    return respelled


def _with_integers(value: Any, shape: Shape) -> Any:
    if isinstance(value, float):
        types = {name for branch in shape.branches for name in type_names(branch)}
        is_integer = "integer" in types and "number" not in types
        return int(value) if is_integer and value.is_integer() and abs(value) < _EXACT_FLOATS else value
    if isinstance(value, list):
        items = [_with_integers(item, shape.item(index)) for index, item in enumerate(value)]
        return value if all(map(operator.is_, items, value)) else items
    if isinstance(value, dict):
        members = {key: _with_integers(member, shape.member(key)) for key, member in value.items()}
        return value if all(map(operator.is_, members.values(), value.values())) else members
    return value
