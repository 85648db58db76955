"""Finds where a constraint has changed what a model wrote. It can turn a wrong value into a valid wrong one."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from rawgate.core import model_json
from rawgate.core.request import Json
from rawgate.schemas.checker import Checker
from rawgate.schemas.walk import Path

# What is no part of any value: closing tags, tags that hold no name, and the escapes of whitespace.
_FRAMING = re.compile(r"</[^<>\n]{1,64}>|<[^<>\s=]{1,64}>|\[/?[A-Z_]{4,}\]|\\[nrt]")
_WORD = re.compile(r"[\w./*~+@#$%&!?^-]+")
_NOTATION = frozenset({
    "name", "arguments", "parameters", "parameter", "args", "function", "invoke", "call", "string", "json", "DSML",
})  # fmt: skip


def changed_paths(written: Json, forced: Json, checker: Checker) -> tuple[list[Path], list[Path]]:
    """Where a valid value changed or any value went, and where only an invalid value was replaced."""
    faulty = checker.faulty_paths(written)
    added = [value for key, value in forced.items() if key not in written]
    harmed = []
    replaced = []
    for path, old, new in _differences(written, forced, ()):
        has_new_key = new is None and isinstance(old, str) and old in added
        if has_new_key or (new is not None and path in faulty):
            replaced.append(path)
        else:
            harmed.append(path)
    return harmed, replaced


def _differences(written: Any, forced: Any, path: Path) -> Iterator[tuple[Path, Any, Any]]:
    if isinstance(written, dict) and isinstance(forced, dict):
        for key, value in written.items():
            if value is not None:
                yield from _differences(value, forced.get(key), (*path, key))
    elif isinstance(written, list) and isinstance(forced, list) and len(written) == len(forced):
        for index, value in enumerate(written):
            yield from _differences(value, forced[index], (*path, index))
    elif isinstance(written, list) and isinstance(forced, list) and len(written) > len(forced):
        yield path, written, None  # items went
    elif forced is None or list(_scalars(written)) != list(_scalars(forced)):
        yield path, written, forced


def says_the_same(raw: str, name: str, forced: Json, *, may_add: bool) -> bool:
    """Whether `forced` has the values of a call that could not be read, each under its key.

    With `may_add`, it may have further keys, and words of the call that stand beside no key may go.
    """
    written = call_words(raw.replace(name, " ", 1) if name in raw else raw)
    text = f" {' '.join(written)} "
    for key, value in forced.items():
        is_written = f" {' '.join(value_words({key: value}))} " in text
        if not is_written and (key in raw or not may_add):
            return False
    return may_add or Counter(written) == Counter(value_words(forced))


def call_words(text: str) -> list[str]:
    """The words of a call's keys and values, whatever its notation."""
    words = _WORD.findall(_FRAMING.sub(" ", text))
    return [word.lower() if word in ("True", "False") else word for word in words if word not in _NOTATION]


def value_words(arguments: Json) -> list[str]:
    return call_words(model_json.dumps(arguments))


def _scalars(value: Any) -> Iterator[str]:
    """The plain values in it, so that `"a"` and `["a"]` say the same, as do `5` and `"5"`."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _scalars(item)
    else:
        yield value if isinstance(value, str) else model_json.dumps(value)
