"""The grammar of one call, in the spelling that `write_calls` writes."""

from collections.abc import Callable, Mapping

from rawgate.core.request import Json
from rawgate.families.spec import Family
from rawgate.families.syntax import Arguments, Hole, spellings
from rawgate.grammars.pairs import Pairs, fill
from rawgate.grammars.rules import Rules, row, text
from rawgate.grammars.values import Values, choices
from rawgate.parsing.calls.objects import PYTHON

_NO_ARGUMENTS: Json = {"type": "object", "properties": {}}


def has_grammar(family: Family) -> bool:
    """Whether a call can be constrained in the family's own format. If not, it is forced as JSON, by its schema."""
    return bool(family.call_patterns) and family.arguments.codec != "elements"


def call_grammar(family: Family, tools: Mapping[str, Json]) -> str:
    """Exactly one call, from its first marker to its last. `tools` maps names to reduced schemas.

    Where a schema leaves the keys to the model, no grammar can stop it from giving one twice.
    """
    if not has_grammar(family):
        raise ValueError(f"The family `{family.name}` has no grammar for a call.")
    if not tools:
        raise ValueError("A grammar for a call needs at least one tool.")
    rules = Rules()
    calls = _Calls(rules, family)
    root = rules.either([calls.call(name, schema) for name, schema in tools.items()])
    return rules.grammar(fill(spellings(family.section)[0], calls=root) if family.section else root)


class _Calls:
    def __init__(self, rules: Rules, family: Family) -> None:
        self._rules, self._keys, dialect = rules, family.keys, family.arguments
        self._pattern = spellings(family.call_patterns[0])[0]
        self._id = "[a-zA-Z0-9]{9}" if family.call_ids == "alnum9" else '"0"'
        self._whole = Hole("call") in self._pattern or Hole("calls") in self._pattern
        self._python = dialect.codec == "python" or Hole("kwargs") in self._pattern
        self._json = Values(rules, Arguments())
        self._spell: Callable[[Json], str]
        if self._python:
            self._spell = Values(rules, PYTHON).keywords
        elif self._whole:
            self._spell = self._json.value
        elif dialect.pair:
            self._spell = Pairs(rules, family).arguments
        else:
            self._spell = Values(rules, dialect, family.stop if dialect.quote else ()).value

    def call(self, name: str, schema: Json) -> str:
        objects = [part for part in choices(schema) if part.get("type") == "object"] or [_NO_ARGUMENTS]
        body = self._rules.either(map(self._spell, objects))
        if not self._whole:
            return fill(self._pattern, name=text(name), id=self._id, index='"0"', args=body, kwargs=body)
        call = row(text(name), body) if self._python else self._object(name, body)
        return fill(self._pattern, call=call, calls=row('"["', call, '"]"'), id=self._id, index='"0"')

    def _object(self, name: str, arguments: str) -> str:
        json, keys = self._json, self._keys
        members = {keys.name: json.constant(name), keys.arguments: arguments}
        members |= {keys.id: row(text('"'), self._id, text('"'))} if keys.id else {}
        pairs = (row(json.constant(key), json.colon, value) for key, value in members.items())
        return row('"{"', f" {json.comma} ".join(pairs), '"}"')
