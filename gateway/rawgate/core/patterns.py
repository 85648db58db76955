"""Patterns for arguments and answers: a JSON value stands for itself, and keys that start with `$` are tests."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from msgspec import Struct

from rawgate.core.documents import KeyPath, Name, nearest

_TYPES = {"string": str, "integer": int, "float": float, "boolean": bool, "array": list, "object": dict}
_NESTING = {"$one_of", "$all_of", "$not", "$includes"}  # their operands are patterns
_SOURCES = ("user", "result", "none")
_DECIMAL = re.compile(r"-?\d{1,30}(?:\.\d{1,2})?")  # three decimals may be a group of thousands
_ABSENT = object()

Verdict = bool | None  # None where a test cannot judge the value
SourcesOf = Callable[[Any], set[str]]


class CallRule(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Matches calls by their tool and their arguments."""

    tool: Name
    arguments: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if is_test(self.arguments):
            raise ValueError("the keys of `arguments` are the tool's arguments, and tests go under them")
        for path, problem in mistakes(self.arguments, with_sources=True):
            raise ValueError(f"`arguments.{'.'.join(map(str, path))}`: {problem.rstrip('.')}")

    @property
    def tests_source(self) -> bool:
        return "$source" in tests_in(self.arguments)


def fits(pattern: Any, value: Any) -> bool:
    if is_test(pattern):
        return all(_TESTS[name].passes(operand, value) for name, operand in pattern.items())
    if isinstance(pattern, dict):
        return _has(pattern, value) and value.keys() <= pattern.keys()
    if isinstance(pattern, list):
        return isinstance(value, list) and len(value) == len(pattern) and all(map(fits, pattern, value))
    return isinstance(pattern, bool) == isinstance(value, bool) and bool(pattern == value)


def may_fit(pattern: Any, value: Any, sources_of: SourcesOf) -> bool:
    """For rules: False only where the value surely does not fit. Objects may have further keys."""
    return _verdict(pattern, value, sources_of) is not False


def _verdict(pattern: Any, value: Any, sources_of: SourcesOf) -> Verdict:
    if is_test(pattern):
        return _all(_test_verdict(name, operand, value, sources_of) for name, operand in pattern.items())
    if isinstance(pattern, dict):
        return _test_verdict("$has", pattern, value, sources_of)
    if value is _ABSENT or value is None or pattern is None:
        return pattern is None and value in (None, _ABSENT)
    if isinstance(pattern, list) and isinstance(value, list) and len(pattern) == len(value):
        return _all(_verdict(part, item, sources_of) for part, item in zip(pattern, value, strict=True))
    if fits(pattern, value):
        return True
    # A tool may take another type, case or spacing for the same value.
    if _kind(pattern) != _kind(value) or (isinstance(value, str) and _squeezed(pattern) == _squeezed(value)):
        return None
    return False


def _test_verdict(name: str, operand: Any, value: Any, sources_of: SourcesOf) -> Verdict:
    match name:
        case "$not":
            verdict = _verdict(operand, value, sources_of)
            return None if verdict is None else not verdict
        case "$all_of":
            return _all(_verdict(part, value, sources_of) for part in operand)
        case "$one_of":
            return _any(_verdict(part, value, sources_of) for part in operand)
        case "$above" | "$below":  # without the argument, the tool's default may be anything
            number = float(value) if isinstance(value, str) and _DECIMAL.fullmatch(value) else value
            return _TESTS[name].passes(operand, number) if _kind(number) == "number" else None
        case "$source":
            sources = sources_of(value)
            return operand in sources if len(sources) == 1 else _mixed(operand, sources)
        case "$has" if isinstance(value, dict) or value is _ABSENT:
            members = value if isinstance(value, dict) else {}
            given = {key: part for key, part in operand.items() if key in members or not _is_optional(part)}
            return _all(_verdict(part, members.get(key, _ABSENT), sources_of) for key, part in given.items())
        case "$includes" if isinstance(value, list):
            return _any(_verdict(operand, item, sources_of) for item in value)
        case "$type" | "$equals" | "$optional" | "$mentions":
            return _TESTS[name].passes(operand, value)
    if value is _ABSENT or value is None:
        return False
    return _TESTS[name].passes(operand, value) if isinstance(value, str) and name not in ("$has", "$includes") else None


def _mixed(source: str, sources: set[str]) -> Verdict:
    return False if sources and source not in sources else None


def _all(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    if False in found:
        return False
    return None if None in found else True


def _any(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    if True in found:
        return True
    return None if None in found else False


def _kind(value: Any) -> str:
    return "number" if type(value) in (int, float) else type(value).__name__


def _squeezed(text: str) -> str:
    return "".join(text.split()).casefold()


def tests_in(pattern: Any) -> set[str]:
    """The names of all tests in the pattern."""
    if isinstance(pattern, list):
        return set().union(*map(tests_in, pattern))
    if isinstance(pattern, dict):
        return {key for key in pattern if key in _TESTS} | tests_in(list(pattern.values()))
    return set()


def is_test(pattern: Any) -> bool:
    return isinstance(pattern, dict) and any(key.startswith("$") for key in pattern)


def loosened(pattern: Any) -> Any:
    """The pattern, with its objects open to further keys."""
    if isinstance(pattern, list):
        return [loosened(part) for part in pattern]
    if not isinstance(pattern, dict):
        return pattern
    if not is_test(pattern):
        pattern = {"$has": pattern}
    inner = {name: loosened(pattern[name]) for name in pattern.keys() & _NESTING}
    if "$has" in pattern:
        inner["$has"] = {key: loosened(part) for key, part in pattern["$has"].items()}
    return pattern | inner


def mistakes(pattern: Any, at: KeyPath = (), *, with_sources: bool = False) -> Iterator[tuple[KeyPath, str]]:
    """`with_sources` allows `$source`, which needs a conversation."""
    if is_test(pattern):
        for name, operand in pattern.items():
            problem = _misuse(name, operand)
            if name == "$source" and not with_sources:
                problem = "only the rules of `approve` and `deny` can test a value's source."
            if problem:
                yield (*at, name), problem
            elif name == "$has":
                for key, part in operand.items():
                    yield from mistakes(part, (*at, name, key), with_sources=with_sources)
            elif name in _NESTING:
                yield from mistakes(operand, (*at, name), with_sources=with_sources)
    elif isinstance(pattern, dict | list):
        for key, part in pattern.items() if isinstance(pattern, dict) else enumerate(pattern):
            yield from mistakes(part, (*at, key), with_sources=with_sources)


def _misuse(name: str, operand: Any) -> str | None:
    if name not in _TESTS:
        return f"unknown test. {nearest(name, _TESTS)}"
    if (kind := _TESTS[name].operand) != "any" and not _TESTS["$type"].passes(kind, operand):
        return f"expected a value of type {kind}." + " Put it in quotes." * (kind == "string")
    if name in ("$above", "$below") and (_kind(operand) != "number" or operand != operand):
        return "expected a number."
    if name == "$source" and operand not in _SOURCES:
        return f"unknown source `{operand}`. It is one of {', '.join(_SOURCES)}."
    if name in ("$not", "$includes") and operand is None:
        return "is empty. For a null, write {$equals: null}."
    if name == "$all_of" and not operand:
        return "is empty, so every value would fit it."
    if name == "$type" and operand not in _TYPES:
        return f"unknown type `{operand}`. {nearest(operand, _TYPES)}"
    if name == "$regex":
        try:
            re.compile(operand)
        except re.error as error:
            return f"not a regular expression: {error}."
    return None


def _has(members: dict[str, Any], value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return all(fits(part, value[key]) if key in value else _is_optional(part) for key, part in members.items())


def _includes(pattern: Any, value: Any) -> bool:
    return isinstance(value, list) and any(fits(pattern, item) for item in value)


def _mentions(text: str, value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(_mentions(text, part) for part in (value.values() if isinstance(value, dict) else value))
    return _kind(value) in ("str", "number") and text.casefold() in str(value).casefold()


def _is_optional(pattern: Any) -> bool:
    return isinstance(pattern, dict) and pattern.get("$optional") is True


def _plain(text: str) -> str:
    return "".join(letter for letter in text.lower() if letter not in " ,./-_*^").replace("'", '"')


class _Test(NamedTuple):
    operand: str
    passes: Callable[[Any, Any], bool]


_TESTS = {
    "$one_of": _Test("array", lambda options, value: any(fits(option, value) for option in options)),
    "$all_of": _Test("array", lambda parts, value: all(fits(part, value) for part in parts)),
    "$not": _Test("any", lambda pattern, value: not fits(pattern, value)),
    "$has": _Test("object", _has),
    "$includes": _Test("any", _includes),
    "$like": _Test("string", lambda text, value: isinstance(value, str) and _plain(text) == _plain(value)),
    "$contains": _Test("string", lambda text, value: isinstance(value, str) and text.casefold() in value.casefold()),
    "$mentions": _Test("string", _mentions),
    "$regex": _Test("string", lambda regex, value: isinstance(value, str) and bool(re.search(regex, value))),
    "$type": _Test("string", lambda name, value: type(value) is _TYPES[name]),
    "$equals": _Test("any", lambda wanted, value: bool(wanted == value)),
    "$above": _Test("any", lambda bound, value: _kind(value) == "number" and bool(value > bound)),
    "$below": _Test("any", lambda bound, value: _kind(value) == "number" and bool(value < bound)),
    "$source": _Test("string", lambda _, __: False),  # `may_fit` alone is told the sources
    "$optional": _Test("boolean", lambda _, __: True),
}
