"""Reads YAML or JSONL into JSON values that remember their lines."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypedDict

from rawgate.core import scalars
from rawgate.core.documents import Document, read_lines, syntax_hint, yaml_documents
from rawgate.core.errors import ConfigError
from rawgate.core.request import Json
from rawgate.suites.task import Task


class _Suite(TypedDict):
    defaults: Task
    tasks: list[Task]


def documents(path: Path) -> list[Document]:
    text = read_lines(path)
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json") or text.lstrip().startswith('{"')
    if not is_json:
        return yaml_documents(text, path, (Task, list[Task], _Suite), scalars.as_json)
    try:
        return list(_json(text, path))
    except RecursionError:
        raise ConfigError(f"{path}: a value contains itself, or is nested too deeply.") from None


def _json(text: str, path: Path) -> Iterator[Document]:
    """Values one after another, so a task that an editor spread over several lines is read too."""
    decoder = json.JSONDecoder(object_pairs_hook=_once_each, parse_constant=_finite, parse_float=_finite)
    gap, end, line = re.compile(r"\s*"), 0, 1
    while (space := gap.match(text, end)) and (start := space.end()) < len(text):
        document = Document(path, line := line + space[0].count("\n"))
        try:
            document.value, end = decoder.raw_decode(text, start)
            json.dumps(document.value, ensure_ascii=False).encode()
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, " * (error.lineno != line) + f"column {error.colno}"
            problem = f"not valid JSON: {error.msg.removesuffix(' at')} at {place}."
            raise document.mistake((), problem + syntax_hint(text, error.lineno)) from None
        except UnicodeEncodeError:
            raise document.mistake((), "a `\\u` escape holds half of a character.") from None
        except ValueError as error:
            raise document.mistake((), str(error)) from None
        line += text.count("\n", start, end)
        yield document


def _once_each(pairs: list[tuple[str, Any]]) -> Json:
    mapping: Json = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"`{key}` is given twice.")
        mapping[key] = value
    return mapping


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a JSON number.")
    return number
