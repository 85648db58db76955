"""Makes a suite of the gateway's audit log."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import yaml

from rawgate.audit.entry import Entry
from rawgate.audit.marks import Mark
from rawgate.audit.search import Query, Search
from rawgate.audit.turns import Turn
from rawgate.commands.evaluation.turn_tasks import task_of
from rawgate.core.errors import ConfigError, GatewayError
from rawgate.core.request import Json
from rawgate.guards.results import gist
from rawgate.schemas.limits import SchemaError
from rawgate.suites.loading import mistake_in

_RANKS = {"good": 2, "wrong": 1}  # of equal tasks, the one that says the most is kept


@dataclass
class Found:
    tasks: list[Json] = field(default_factory=list)
    duplicates: int = 0
    left_out: dict[str, str] = field(default_factory=dict)  # why, by request id

    def add(self, entry: Entry, mark: Mark | None, *, whole_turn: bool) -> None:
        try:
            task = task_of(entry, mark, whole_turn=whole_turn)
            problem = mistake_in(task)
        except (GatewayError, SchemaError) as error:
            problem = str(error)
        if problem:
            self.left_out[entry.record.request_id] = problem
        else:
            self.tasks.append(task)


def named_tasks(search: Search, ids: Sequence[str]) -> Found:
    """One task for each of these requests, without the steps that followed it."""
    entries = {entry.record.request_id: entry for entry in search.find(Query()) if entry.record.request_id in ids}
    missing = [f"`{wanted}`" for wanted in ids if wanted not in entries]
    if missing:
        raise ConfigError(f"{search.logs[0]}: holds no audit-log entry whose `request_id` is {' or '.join(missing)}.")
    found = Found()
    for wanted in dict.fromkeys(ids):
        entry = entries[wanted]
        if not entry.messages:
            raise ConfigError(f"{search.logs[0]}: the entry `{wanted}` holds no conversation.")
        is_marked = entry.mark and entry.mark.requests[-1] == wanted
        found.add(entry, entry.mark if is_marked else None, whole_turn=False)
    return found


def turn_tasks(turns: Iterable[Turn], count: int | None) -> Found:
    """The last so many distinct tasks, or all."""
    found = Found()
    for turn in turns:
        if turn.last.reply or turn.last.record.generations or turn.mark:
            found.add(turn.last, turn.mark, whole_turn=True)
        else:
            found.left_out[turn.id] = f"it reached no model ({turn.last.record.outcome})"
    distinct: dict[str, Json] = {}
    for task in found.tasks:
        key = _essence(task)
        earlier = distinct.pop(key, None)
        distinct[key] = earlier if earlier and _rank(earlier) > _rank(task) else task
    found.duplicates = len(found.tasks) - len(distinct)
    found.tasks = list(distinct.values())[-count:] if count else list(distinct.values())
    return found


def _rank(task: Json) -> int:
    return max((_RANKS[tag] for tag in task.get("tags", ())), default=0)


def _essence(task: Json) -> str:
    """Equal for tasks that differ only in ids, times and reasoning."""
    messages = []
    for message in task["messages"]:
        calls = [call["function"] for call in message.get("tool_calls", ())]
        content = message["content"]
        if message["role"] in ("system", "tool") and isinstance(content, str):
            content = gist(content)
        messages.append([message["role"], content, calls])
    results = sorted({f"{result['name']} {gist(result['result'])}" for result in task.get("results", ())})
    return json.dumps([messages, results, task.get("tools"), task.get("request")], sort_keys=True)


class _Dumper(yaml.SafeDumper):
    """Also quotes text such as 1e5, which YAML 1.1 takes for a string and a suite for a number."""

    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_implicit_resolver("!json", re.compile(r"(?i)(-?[0-9.]+e[-+]?[0-9]+|true|false|null)$"), None)


def as_yaml(task: Json) -> str:
    """A document of its own, so that it can be appended to any YAML suite."""
    return "\n---\n" + yaml.dump(task, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
