"""Pairs patterns with values, and finds the part of a pattern that a value fails."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from rawgate.core import model_json
from rawgate.core.patterns import fits, is_test

P = TypeVar("P")
V = TypeVar("V")

_LONGEST_SHOWN = 200  # characters


def largest_matching(patterns: Sequence[P], values: Sequence[V], fit: Callable[[P, V], bool]) -> dict[int, int]:
    """From a value's index to its pattern's. In plain order, a loose pattern could take a strict one's only value."""
    paired: dict[int, int] = {}

    def place(pattern: int, tried: set[int]) -> bool:
        for index, value in enumerate(values):
            if index not in tried and fit(patterns[pattern], value):
                tried.add(index)
                if index not in paired or place(paired[index], tried):
                    paired[index] = pattern
                    return True
        return False

    for pattern in range(len(patterns)):
        place(pattern, set())
    return paired


def mismatch(pattern: Any, value: Any, path: str = "") -> str:
    """The innermost part of the pattern that the value fails, in words. The value must not fit."""
    subject = f"`{path}`" if path else "it"
    if is_test(pattern):
        name, operand = next((name, operand) for name, operand in pattern.items() if not fits({name: operand}, value))
        if name == "$all_of":
            return mismatch(next(part for part in operand if not fits(part, value)), value, path)
        if name == "$has" and isinstance(value, dict):
            return _member_mismatch(operand, value, path)
        if name == "$includes" and isinstance(value, list):
            return f"{subject} has no item that fits {shown(operand)}"
        return f"{subject} is {shown(value)}, which does not fit {shown({name: operand})}"
    if isinstance(pattern, dict) and isinstance(value, dict):
        return _member_mismatch(pattern, value, path)
    if isinstance(pattern, list) and isinstance(value, list):
        if len(pattern) != len(value):
            return f"{subject} has {len(value)} items, not {len(pattern)}"
        index = next(index for index, part in enumerate(pattern) if not fits(part, value[index]))
        return mismatch(pattern[index], value[index], f"{path}/{index}")
    return f"{subject} is {shown(value)}, not {shown(pattern)}"


def _member_mismatch(members: dict[str, Any], value: dict[str, Any], path: str) -> str:
    for key, part in members.items():
        if fits({"$has": {key: part}}, value):
            continue
        if key not in value:
            return f"`{path}/{key}` is missing"
        return mismatch(part, value[key], f"{path}/{key}")
    extra = next(key for key in value if key not in members)
    return f"`{path}/{extra}` is not expected"


def shown(value: Any) -> str:
    text = model_json.dumps(value)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}…"
