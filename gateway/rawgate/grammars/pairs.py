"""Arguments as tagged pairs: a string stands raw between its tags, and any other value is JSON."""

from rawgate.core.request import Json
from rawgate.families.syntax import Arguments, Hole, Spelling, Syntax, spellings
from rawgate.grammars.rules import Rules, row, text
from rawgate.grammars.strings import Characters
from rawgate.grammars.values import FREE_KEY, Values, choices, members, string
from rawgate.parsing.markup.forms import compile_forms, firsts
from rawgate.parsing.values.declared import json_type

_INITIALS = {"object": "{", "array": "[", "boolean": "tf", "integer": "-0123456789", "number": "-0123456789"}


class Pairs:
    def __init__(self, rules: Rules, family: Syntax) -> None:
        self._rules, self._escaped_keys = rules, family.arguments.escaped_keys
        self._pattern = spellings(family.arguments.pair)[0]
        self._says_type = Hole("type") in self._pattern or Hole("is_string") in self._pattern
        tags = _tags(family)
        self._raw, self._json = Characters(rules, tags, escapes=False), Values(rules, Arguments(), tags)

    def arguments(self, schema: Json) -> str:
        return members(self._rules, schema, self._pair, "")

    def _pair(self, key: str | None, schema: Json) -> str:
        if key is not None and self._escaped_keys:
            key = key.replace("&", "&amp;").replace('"', "&quot;")
        return self._rules.either(
            fill(
                self._pattern,
                key=self._rules.name(FREE_KEY) if key is None else text(key),
                value=self._rules.either(values),
                type=text(kind),
                is_string='"true"' if kind == "string" else '"false"',
            )
            for kind, values in self._by_type(schema).items()
        )

    def _by_type(self, schema: Json) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for kind, value in self._values(schema):
            found.setdefault(kind.replace("integer", "number") if self._says_type else "", []).append(value)
        return found

    def _values(self, schema: Json) -> list[tuple[str, str]]:
        parts = choices(schema)
        listed = [value for part in parts for value in part.get("enum", ())]
        typed = [part for part in parts if "type" in part]
        # With no type on the tag, text that looks like another allowed type is read as one, and may break its limits.
        limited = [*map(json_type, listed), *(part["type"] for part in typed if len(part) > 1)]
        initials = "" if self._says_type else "".join(_INITIALS.get(kind, "") for kind in limited)
        not_first = initials and initials + " \t\r\n"
        return [
            *((json_type(each), text(each) if isinstance(each, str) else self._json.constant(each)) for each in listed),
            *(
                (
                    part["type"],
                    string(self._raw, part, not_first) if part["type"] == "string" else self._json.value(part),
                )
                for part in typed
            ),
        ]


def fill(spelling: Spelling, **holes: str) -> str:
    return row(*(text(part) if isinstance(part, str) else holes.get(part.name, "") for part in spelling))


def _tags(family: Syntax) -> frozenset[str]:
    """The words at which a value might be taken to end."""
    forms = compile_forms(family)
    heads = [forms.pairs.forms[0].head, *(call.head for call in forms.calls)]
    tails = [tail for call in (forms.enclosed + forms.calls)[:1] for tail in (*call.tails, *call.tail_lines)]
    return firsts(heads, tails, forms.pairs.closes, forms.section.closes, forms.stops)
