"""Judges a call by the rules of `approve` and `deny`. What a rule cannot judge counts as a match."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from rawgate.core import model_json
from rawgate.core.patterns import CallRule, may_fit, tests_in
from rawgate.core.request import Json
from rawgate.guards.gates import is_named
from rawgate.guards.sources import Sources


@dataclass(frozen=True, slots=True)
class Match:
    rule: CallRule
    unknown: tuple[str, ...] = ()  # arguments that the rule names and the tool does not declare

    @property
    def reason(self) -> str:
        """Why the rule matched, for an operator. It holds no value of the call."""
        named = f"`{self.rule.tool}`"
        if self.unknown:
            return f"The rule for {named} names {listed(self.unknown)}, which the tool does not declare."
        if self.rule.arguments:
            return f"It matches the rule for {named} with the arguments {model_json.dumps(self.rule.arguments)}."
        return f"It matches {named}."


def as_rules(entries: Sequence[str | CallRule]) -> list[CallRule]:
    return [CallRule(tool=each) if isinstance(each, str) else each for each in entries]


def first_match(
    rules: Sequence[str | CallRule], name: str, arguments: Json, declared: Collection[str] | None, sources: Sources
) -> Match | None:
    """The first rule that a call matches.

    `declared` are the keys of the tool's schema, or None where no such tool is on offer.
    """
    for rule in as_rules(rules):
        if not is_named(name, [rule.tool], is_offered=declared is not None):
            continue
        if declared is None:
            return Match(rule)
        unknown = undeclared_in(rule, declared)
        if unknown or _may_match(rule.arguments, arguments, declared, sources):
            return Match(rule, unknown)
    return None


def undeclared_in(rule: CallRule, declared: Collection[str]) -> tuple[str, ...]:
    return tuple(key for key in rule.arguments if key not in declared)


def listed(names: Sequence[str]) -> str:
    return " and ".join(f"`{name}`" for name in names)


def _may_match(patterns: Json, arguments: Json, declared: Collection[str], sources: Sources) -> bool:
    has_other_keys = any(key not in declared for key in arguments)
    for key, pattern in patterns.items():
        is_absent = arguments.get(key) in (None, "", [])
        if is_absent and has_other_keys:
            continue  # its value may stand under one of those
        if is_absent and "$source" in tests_in(pattern):
            return False  # nothing came from anywhere
        if not may_fit({key: pattern}, arguments, partial(_sources_of, sources)):
            return False
    return True


def _sources_of(sources: Sources, value: Any) -> set[str]:
    found: set[str] = set()
    for _, origin in sources.in_arguments(value):
        found |= {origin.source, "none"} if origin.is_mixed else {origin.source}
    return found
