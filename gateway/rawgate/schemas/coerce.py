"""The cheapest mending: values that have the wrong type and exactly one reading."""

import copy
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from jsonschema_rs import ValidationError

from rawgate.core import jsontext
from rawgate.schemas.checker import Checker
from rawgate.schemas.walk import Path, at

_ROUNDS = 3  # a decoded string may hold further slips
_MOST_SLIPS = 200
_OMIT, _KEEP = object(), object()


def coerce(value: Any, checker: Checker) -> Any | None:
    """A valid value that means the same, or None."""
    box, changes = [copy.deepcopy(value)], dict[Path, Any]()
    for _ in range(_ROUNDS):
        for path in set(islice(_slips(checker.validator.iter_errors(box[0])), _MOST_SLIPS)) - changes.keys():
            _reread(box, path, changes)
        if checker.validator.is_valid(box[0]):
            _undo_needless(box, changes, checker)
            return box[0]
    return None


def _slips(errors: Iterable[ValidationError]) -> Iterator[Path]:
    for error in errors:
        for branch in getattr(error.kind, "context", None) or ():
            yield from _slips(branch)
        if error.schema_path and error.schema_path[-1] in ("type", "enum", "const"):
            yield (0, *error.instance_path)


def _reread(box: list[Any], path: Path, changes: dict[Path, Any]) -> None:
    parent, key = at(box, path[:-1]), path[-1]
    reading = _other_reading(parent[key])
    if reading is _OMIT and isinstance(parent, dict):
        changes[path] = parent.pop(key)
    elif reading is not _KEEP and reading is not _OMIT:
        changes[path], parent[key] = parent[key], reading


def _other_reading(value: Any) -> Any:
    if value is None:
        return _OMIT  # models write null for an optional argument that they do not use
    if type(value) is int:
        return str(value)  # not floats: 1.10 has already lost its last digit
    if isinstance(value, str):
        try:
            decoded = jsontext.loads({"True": "true", "False": "false", "None": "null"}.get(value, value))
        except ValueError:
            return _KEEP
        return _KEEP if isinstance(decoded, str) else decoded
    return _KEEP


def _undo_needless(box: list[Any], changes: dict[Path, Any], checker: Checker) -> None:
    """A union's other branches complain about values that were right."""
    for path, original in reversed(changes.items()):
        parent, key = at(box, path[:-1]), path[-1]
        changed = parent.get(key, _OMIT) if isinstance(parent, dict) else parent[key]
        parent[key] = original
        if checker.validator.is_valid(box[0]):
            continue
        if changed is _OMIT:
            del parent[key]
        else:
            parent[key] = changed
