"""Makes tasks of entries of the gateway's audit log."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from rawgate.audit.lines import read_file
from rawgate.commands.evaluation.trial import calls_in
from rawgate.core.errors import ConfigError
from rawgate.core.patterns import is_test
from rawgate.core.request import Json
from rawgate.telemetry.audit import VERSION


@dataclass
class Found:
    """Each task expects what the model did then. For a request that failed, `expect` is left to be filled in."""

    tasks: list[Json] = field(default_factory=list)
    passed_over: list[int] = field(default_factory=list)  # lines that are torn, or hold no conversation


def named_tasks(path: Path, ids: Sequence[str]) -> Found:
    entries = {_id(entry): (number, entry) for number, entry in read_file(path) if entry and _id(entry) in ids}
    missing = [f"`{wanted}`" for wanted in ids if wanted not in entries]
    if missing:
        raise ConfigError(f"{path}: holds no audit-log entry whose `request_id` is {' or '.join(missing)}.")
    return Found([_task(path, *entries[wanted]) for wanted in dict.fromkeys(ids)])


def last_tasks(path: Path, count: int | None) -> Found:
    """All of them, without a count."""
    tasks: dict[str, tuple[int, Json]] = {}  # by id, since logs that were joined may overlap
    passed_over = []
    for number, entry in read_file(path):
        if entry is None or (entry.get("version") == VERSION and not (entry.get("request") or {}).get("messages")):
            passed_over.append(number)
            continue
        tasks[_id(entry)] = number, entry
        if count is not None and len(tasks) > count:
            del tasks[next(iter(tasks))]
    if not tasks:
        raise ConfigError(f"{path}: holds no audit-log entry with a conversation.")
    start = min(number for number, _ in tasks.values()) if len(tasks) == count else 0
    return Found([_task(path, *kept) for kept in tasks.values()], [line for line in passed_over if line > start])


def _id(entry: Json) -> str:
    return str(entry["record"]["request_id"])


def _task(path: Path, number: int, entry: Json) -> Json:
    if entry.get("version") != VERSION:
        raise ConfigError(f"{path}, line {number}: `version`: only version {VERSION} of the audit log can be read.")
    request = dict(entry.get("request") or {})
    if not request.get("messages"):
        raise ConfigError(f"{path}, line {number}: `request`: this entry holds no conversation.")
    request.pop("model", None)
    task = {
        "id": _id(entry),
        "messages": request.pop("messages"),
        "tools": request.pop("tools", None),
    }
    expect = _expectation(entry["reply"]["message"], request) if entry.get("reply") else {}
    return {key: value for key, value in (task | {"request": request}).items() if value} | {"expect": expect}


def _expectation(message: Json, request: Json) -> Json:
    calls = [
        {"name": call.name} | ({"arguments": _literal(call.arguments)} if isinstance(call.arguments, dict) else {})
        for call in calls_in(message)
    ]
    if not calls and (form := request.get("response_format")):
        return {"calls": [], "schema": form.get("json_schema", {}).get("schema", {"type": "object"})}
    return {"calls": calls}


def _literal(value: Any) -> Any:
    if is_test(value):
        return {"$equals": value}
    if isinstance(value, dict):
        return {key: _literal(part) for key, part in value.items()}
    return [_literal(part) for part in value] if isinstance(value, list) else value


class _Dumper(yaml.SafeDumper):
    """Also quotes text such as 1e5, which YAML 1.1 takes for a string and a suite for a number."""


_Dumper.add_implicit_resolver("!json", re.compile(r"(?i)(-?[0-9.]+e[-+]?[0-9]+|true|false|null)$"), None)


def as_yaml(task: Json) -> str:
    """A document of its own, so that it can be appended to any YAML suite."""
    return "\n---\n" + yaml.dump(task, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
