"""Values that fit a reduced schema: as JSON, as JSON with a string token and bare keys, or as Python literals."""

import json
import re
from collections.abc import Callable, Collection
from typing import Any

from rawgate.core.request import Json
from rawgate.families.syntax import Arguments
from rawgate.grammars.rules import Rules, row, text
from rawgate.grammars.scalars import FORMATS, NUMBER, integer
from rawgate.grammars.strings import Characters
from rawgate.schemas.reduce import ANY

FREE_KEY = "[A-Za-z0-9_] [A-Za-z0-9_.-]{0,63}"  # where keys have no quotes and the schema names none
_BARE = re.compile(r"[\w@$.-]+( [\w@$.-]+)*")
_FREE_DEPTH = 8  # of values that the schema says nothing about


class Values:
    """No string holds a `banned` word."""

    def __init__(self, rules: Rules, dialect: Arguments, banned: Collection[str] = ()) -> None:
        self._rules, self._dialect, self._banned = rules, dialect, banned
        self._quote = text(dialect.quote or '"')
        words = [*banned, dialect.quote] if dialect.quote else banned
        self._characters = Characters(rules, words, escapes=not dialect.quote)
        blank = "" if dialect.quote or dialect.bare_keys else '" "?'
        self.comma, self.colon = rules.name(row('","', blank)), rules.name(row('":"', blank))
        self._free: dict[int, str] = {}

    def value(self, schema: Json, room: int = _FREE_DEPTH) -> str:
        if "anyOf" in schema:
            return self._rules.either([self.value(choice, room) for choice in schema["anyOf"]])
        if "enum" in schema:
            return self._rules.either(map(self.constant, schema["enum"]))
        return self._rules.name(self._typed(schema, room))

    def constant(self, value: Any) -> str:
        quote = self._dialect.quote
        if not isinstance(value, str):
            return text(repr(value) if self._dialect.codec == "python" else json.dumps(value))
        if quote and quote not in value:
            return text(quote + value + quote)
        spelled = json.dumps(value, ensure_ascii=False)
        for word in sorted(self._banned):
            spelled = spelled.replace(word, f"\\u{ord(word[0]):04x}{word[1:]}")
        return text(spelled)

    def keywords(self, schema: Json) -> str:
        def pair(key: str | None, part: Json) -> str:
            return row(self._key(key, bare=True), '"="', self.value(part))

        return row('"("', members(self._rules, schema, pair, self.comma), '")"')

    def _typed(self, schema: Json, room: int) -> str:
        match schema["type"]:
            case "object":
                return row('"{"', self._members(schema, room), '"}"')
            case "array":
                return row('"["', self._items(schema, room), '"]"')
            case "string":
                return row(self._quote, string(self._characters, schema), self._quote)
            case "integer":
                ends = {"low": schema.get("minimum"), "high": schema.get("maximum")}
                return integer(self._rules, **{end: bound for end, bound in ends.items() if bound is not None})
            case "number":
                return NUMBER
            case "boolean":
                return self._rules.either(map(self.constant, (True, False)))
        return self.constant(None)

    def _inner(self, schema: Json, room: int) -> str:
        if schema != ANY:
            return self.value(schema)
        if room not in self._free:
            choices = [part for part in ANY["anyOf"] if room or part["type"] not in ("object", "array")]
            self._free[room] = self.value({"anyOf": choices}, room - 1)
        return self._free[room]

    def _members(self, schema: Json, room: int) -> str:
        def pair(key: str | None, part: Json) -> str:
            return row(self._key(key, self._dialect.bare_keys), self.colon, self._inner(part, room))

        if self._dialect.bare_keys and "properties" in schema:  # as Jinja's dictsort orders them
            schema = schema | {"properties": dict(sorted(schema["properties"].items(), key=lambda p: p[0].lower()))}
        return members(self._rules, schema, pair, self.comma)

    def _items(self, schema: Json, room: int) -> str:
        if "prefixItems" in schema:
            return f" {self.comma} ".join(self._inner(part, room) for part in schema["prefixItems"])
        item = self._inner(schema.get("items", ANY), room)
        return self._rules.repeat(item, schema.get("minItems", 0), schema.get("maxItems"), self.comma)

    def _key(self, key: str | None, bare: bool) -> str:
        if key is None:
            quoted = self.value({"type": "string"})
            return self._rules.either([FREE_KEY, quoted]) if bare else quoted
        return text(key) if bare and _BARE.fullmatch(key) else self.constant(key)


def members(rules: Rules, schema: Json, pair: Callable[[str | None, Json], str], between: str) -> str:
    """The inside of an object. `pair` spells one member, and is given None for a key of the model's choice."""
    if "properties" not in schema:
        return rules.repeat(pair(None, schema.get("additionalProperties", ANY)), between=between)
    required = schema.get("required", ())
    pairs = [(rules.name(pair(key, part)), key in required) for key, part in schema["properties"].items()]
    return rules.members(pairs, between)


def string(characters: Characters, schema: Json, not_first: str = "") -> str:
    """What stands between the quotes."""
    if "format" in schema:
        return FORMATS[schema["format"]]
    return characters.between(schema.get("minLength", 0), schema.get("maxLength"), not_first)


def choices(schema: Json) -> list[Json]:
    return [part for choice in schema["anyOf"] for part in choices(choice)] if "anyOf" in schema else [schema]
