"""Reads YAML or JSONL into JSON values that remember their lines."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from rawgate.core.documents import read_text, syntax_hint
from rawgate.core.errors import ConfigError
from rawgate.core.patterns import KeyPath
from rawgate.core.request import Json

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}


@dataclass
class Document:
    path: Path
    line: int
    value: Any = None
    lines: dict[KeyPath, int] = field(default_factory=dict)

    def line_of(self, at: KeyPath) -> int:
        return next((self.lines[at[:end]] for end in range(len(at), 0, -1) if at[:end] in self.lines), self.line)

    def mistake(self, at: KeyPath, problem: str) -> ConfigError:
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in at).lstrip(".")
        return ConfigError(f"{self.path}, line {self.line_of(at)}: {f'`{key}`: ' if key else ''}{problem}")


def documents(path: Path) -> list[Document]:
    text = re.sub(r"\r+\n|\r", "\n", read_text(path))
    text = re.sub("(?m)^\ufeff", "", text)  # files that were joined keep their byte order marks
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json") or text.lstrip().startswith('{"')
    try:
        return list(_json(text, path) if is_json else _yaml(text, path))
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


def _yaml(text: str, path: Path) -> Iterator[Document]:
    try:
        for node in yaml.compose_all(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            document = Document(path, node.start_mark.line + 1)
            document.value = _value(node, (), document)
            if document.value is not None:
                yield document
    except yaml.MarkedYAMLError as error:
        mark, opening = error.problem_mark, error.context_mark
        context = f" ({error.context}, from line {opening.line + 1})" if opening and error.context else ""
        line = mark.line + 1 if mark else 1
        raise Document(path, line).mistake(
            (), f"not valid YAML: {error.problem}{context}.{syntax_hint(text, line)}"
        ) from None
    except yaml.reader.ReaderError as error:
        line = text.partition(chr(error.character))[0].count("\n") + 1
        raise Document(path, line).mistake((), f"not valid YAML: {error.reason}.") from None


def _value(node: yaml.Node, at: KeyPath, document: Document) -> Any:
    document.lines.setdefault(at, node.start_mark.line + 1)
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, (*at, index), document) for index, item in enumerate(node.value)]
    if isinstance(node, yaml.MappingNode):
        return _mapping(node, at, document)
    # Only what JSON has. YAML 1.1 would turn NO into false, 12:30 into 750 and 2025-01-31 into a date.
    if isinstance(node, yaml.ScalarNode) and node.style:
        return node.value
    if _NUMBER.fullmatch(node.value) and math.isfinite(float(node.value)):
        return json.loads(node.value)
    return _WORDS.get(node.value.lower(), node.value)


def _mapping(node: yaml.MappingNode, at: KeyPath, document: Document) -> Json:
    merged: Json = {}
    own: Json = {}
    for key, item in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise document.mistake(at, "a key must be text. Put text that starts with `{` or `[` in quotes.")
        document.lines[inner := (*at, key.value)] = key.start_mark.line + 1
        if key.value in own:
            raise document.mistake(inner, "is given twice.")
        value = _value(item, inner, document)
        if key.value != "<<":
            own[key.value] = value
            continue
        for base in value if isinstance(value, list) else [value]:
            if not isinstance(base, dict):
                raise document.mistake(inner, "only a mapping can be merged.")
            merged = base | merged
    return merged | own
