"""Loads a suite. A mistake names the file, the line and the key."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import UNSET

from rawgate.core import patterns
from rawgate.core.chat_reply import Message
from rawgate.core.documents import Document, KeyPath, convert, nearest
from rawgate.core.errors import ConfigError
from rawgate.core.request import Json
from rawgate.schemas.checker import checker_for
from rawgate.schemas.limits import SchemaError
from rawgate.suites.answers import answer_mistakes
from rawgate.suites.files import documents
from rawgate.suites.task import CallPattern, Expect, ScriptedResult, Task

Mistakes = Iterator[tuple[KeyPath, str]]
_KEYS = (*Task.__struct_fields__, "prompt", "system")
_ROLES = ("system", "developer", "user", "assistant", "tool")
_FUNCTION_KEYS = ("name", "description", "parameters", "strict")
_NUMBERS = ("max_tokens", "max_completion_tokens", "temperature", "top_p", "top_k", "seed")
_SET_BY_US = ("model", "messages", "tools", "stream", "stream_options", "n")


class _Mistake(Exception):
    def __init__(self, at: KeyPath, problem: str) -> None:
        self.at, self.problem = at, problem


def load(path: Path) -> list[Task]:
    tasks: dict[str, tuple[Task, int]] = {}
    for document in documents(path):
        for at, own, defaults in _entries(document):
            try:
                task = _task(defaults | own | _merged_request(defaults, own))
            except _Mistake as mistake:
                inherited = mistake.at and mistake.at[0] in defaults.keys() - own.keys()
                raise document.mistake((*(("defaults",) if inherited else at), *mistake.at), mistake.problem) from None
            if task.id in tasks and task != tasks[task.id][0]:  # an equal one was only appended twice
                raise document.mistake((*at, "id"), f"`{task.id}` is already used on line {tasks[task.id][1]}.")
            tasks[task.id] = task, document.line_of(at)
    if not tasks:
        raise ConfigError(f"{path}: holds no tasks.")
    return [task for task, _ in tasks.values()]


def mistake_in(data: Json) -> str:
    """Why a task would not load, if it would not."""
    try:
        _task(data)
    except _Mistake as mistake:
        return f"`{'.'.join(map(str, mistake.at))}`: {mistake.problem}"
    return ""


def schema_flaws(tasks: Iterable[Task]) -> list[str]:
    """The parts of tools' schemas that calls cannot be checked against."""
    tools = (tool for task in tasks for tool in task.parameters.items())
    flaws = (f"`{name}`: {flaw}" for name, schema in tools for flaw in checker_for(schema, formats=False).flaws)
    return list(dict.fromkeys(flaws))


def _entries(document: Document) -> Iterator[tuple[KeyPath, Json, Json]]:
    """A document is a task, a list of tasks, or `tasks` with their `defaults`."""
    value = document.value
    defaults: Json = {}
    entries: list[tuple[KeyPath, Any]] = [((), value)]
    if isinstance(value, list):
        entries = [((index,), entry) for index, entry in enumerate(value)]
    elif isinstance(value, dict) and value.keys() & {"tasks", "defaults"}:
        for key in value.keys() - {"tasks", "defaults"}:
            raise document.mistake((key,), f"unknown key. {nearest(key, ['defaults', 'tasks'])}")
        if not isinstance(value.get("tasks"), list):
            raise document.mistake(("tasks",), "expected a list of tasks.")
        if not isinstance(defaults := value.get("defaults") or {}, dict):
            raise document.mistake(("defaults",), "expected a mapping of a task's keys.")
        entries = [(("tasks", index), entry) for index, entry in enumerate(value["tasks"])]
    for at, entry in entries:
        if not isinstance(entry, dict):
            raise document.mistake(at, "expected a task, with keys such as `id`, `prompt` and `expect`.")
        yield at, entry, defaults


def _merged_request(defaults: Json, own: Json) -> Json:
    below, above = defaults.get("request"), own.get("request")
    return {"request": below | above} if isinstance(below, dict) and isinstance(above, dict) else {}


def _task(data: Json) -> Task:
    if {"record", "generations"} <= data.keys():
        raise _Mistake((), "this is an audit log. Make a task of an entry with --from-audit.")
    for key in data:
        if key not in _KEYS:
            raise _Mistake((key,), f"unknown key. {nearest(key, _KEYS)}")
    if isinstance(data.get("expect"), dict):
        for key in data["expect"].keys() & {"answer", "calls", "never", "items", "unlike"}:
            if data["expect"][key] is None:
                raise _Mistake(("expect", key), "is empty." + " For no calls, write []." * (key == "calls"))
    task = _typed(_in_full({key: value for key, value in data.items() if value is not None}))
    for check in (_message_mistakes, _tool_mistakes, _call_mistakes, _ban_mistakes, _expect_mistakes):
        for at, problem in check(task, data):
            raise _Mistake(at, problem)
    return task


def _in_full(data: Json) -> Json:
    """Spells out the short forms."""
    if not isinstance(messages := data.get("messages", []), list):
        raise _Mistake(("messages",), "expected a list. For one message from the user, write `prompt`.")
    if not (messages or "prompt" in data):
        raise _Mistake(("messages",), "a task needs `prompt` or `messages`.")
    data["messages"] = [*_said(data, "system", "system"), *messages, *_said(data, "prompt", "user")]
    if type(data.get("id")) is int:
        data["id"] = str(data["id"])
    if tags := data.get("tags"):
        data["tags"] = [str(tag) if type(tag) is int else tag for tag in (tags if isinstance(tags, list) else [tags])]
    if isinstance(tools := data.get("tools"), list):
        bare = [isinstance(tool, dict) and "function" not in tool for tool in tools]
        data["tools"] = [_wrapped(tool) if is_bare else tool for tool, is_bare in zip(tools, bare, strict=True)]
    if "expect" in data:
        data["expect"] = _expect_in_full(data["expect"])
    return data


def _expect_in_full(written: Any) -> Any:
    if not isinstance(written, dict):
        return written
    expect = dict(written)
    if "never" in expect:
        expect["never"] = _as_calls(expect["never"])
    if isinstance(expect.get("items"), list):
        expect["items"] = {"wanted": expect["items"]}
    if "unlike" in expect:
        expect["unlike"] = _expect_in_full(expect["unlike"])
    return expect


def _as_calls(written: Any) -> list[Any]:
    """A name stands for any call to that tool, and one call for a list of it."""
    calls = written if isinstance(written, list) else [written]
    return [{"name": call} if isinstance(call, str) else call for call in calls]


def _said(data: Json, key: str, role: str) -> list[Json]:
    if key in data and not isinstance(data[key], str):
        raise _Mistake((key,), "expected text. Put it in quotes.")
    return [{"role": role, "content": data.pop(key)}] if key in data else []


def _wrapped(function: Json) -> Json:
    return {"type": "function", "function": {key: value for key, value in function.items() if key != "type"}}


def _typed(data: Json) -> Task:
    try:
        return convert(data, Task, "")
    except ConfigError as error:
        path, problem = re.findall(r"(?s)^: (?:`(.*?)`: )?(.*)", str(error))[0]
    at: KeyPath = tuple(name or int(index) for name, index in re.findall(r"(\w+)|\[(\d+)\]", path))
    if named := re.match(r"unknown key `(.*?)`(.*)", problem):
        raise _Mistake((*at, named[1]), f"unknown key{named[2]}")
    if named := re.fullmatch(r"Object missing required field `(.*)`", problem):
        raise _Mistake((*at, named[1]), "is missing.")
    raise _Mistake(at, problem)


def _message_mistakes(task: Task, written: Json) -> Mistakes:
    for index, message in enumerate(written.get("messages") or ()):
        if message.get("role") not in _ROLES:
            yield ("messages", index, "role"), f"not a role. {nearest(str(message.get('role')), _ROLES)}"
        if not (isinstance(message.get("content"), str | list) or message.get("tool_calls")):
            yield ("messages", index, "content"), "expected text, in quotes if it is JSON or a number."
        if not _are_calls(message.get("tool_calls") or []):
            yield ("messages", index, "tool_calls"), "expected a list of {id, type, function: {name, arguments}}."
    for key in task.request.keys() & _SET_BY_US:
        yield ("request", key), "cannot be set here."
    for key in task.request.keys() & _NUMBERS:
        if isinstance(task.request[key], str):
            yield ("request", key), "expected a number, without quotes."


def _are_calls(written: Any) -> bool:
    try:
        return convert({"tool_calls": written}, Message, "").has_whole_calls
    except ConfigError:
        return False


def _tool_mistakes(task: Task, written: Json) -> Mistakes:
    names = set()
    for index, tool in enumerate(task.tools):
        at: KeyPath = ("tools", index, "function") if "function" in written["tools"][index] else ("tools", index)
        function = tool["function"]
        if not (isinstance(function, dict) and isinstance(function.get("name"), str)):
            yield (*at, "name"), "a tool needs a name."
        for key in function.keys() - _FUNCTION_KEYS:
            yield (*at, key), f"unknown key. {nearest(key, _FUNCTION_KEYS)}"
        if function["name"] in names:
            yield (*at, "name"), f"two tools are named `{function['name']}`."
        names.add(function["name"])
        # Real tools have flawed schemas, and how a model copes with them is part of the test.
        yield from _schema_mistakes(function.get("parameters") or {}, (*at, "parameters"), strictly=False)


def _schema_mistakes(schema: Any, at: KeyPath, strictly: bool) -> Mistakes:
    if not isinstance(schema, dict):
        yield at, "expected a JSON Schema."
    try:
        flaws = checker_for(schema, formats=strictly).flaws
    except SchemaError as error:
        yield at, f"not a usable JSON Schema: {error}"
    else:
        yield from ((at, f"not a valid JSON Schema: {flaw}") for flaw in flaws if strictly)


def _call_mistakes(task: Task, _: Json) -> Mistakes:
    lists: dict[KeyPath, Sequence[CallPattern | ScriptedResult]] = {("results",): task.results}
    for at, expect in _expectations(task):
        lists[*at, "calls"] = expect.calls or ()
        lists[*at, "never"] = expect.never
    for at, calls in lists.items():
        for index, call in enumerate(calls):
            if call.name not in task.parameters:
                hint = nearest(call.name, task.parameters)
                yield (*at, index, "name"), f"the task has no tool named `{call.name}`. {hint}"
            yield from patterns.mistakes(call.arguments, (*at, index, "arguments"))


def _expectations(task: Task) -> Iterator[tuple[KeyPath, Expect]]:
    at: KeyPath = ("expect",)
    expect: Expect | None = task.expect
    while expect:
        yield at, expect
        at = (*at, "unlike")
        expect = expect.unlike


def _ban_mistakes(task: Task, _: Json) -> Mistakes:
    """A slip in an expected call fails the task, and is noticed. One in a ban would let every trial pass."""
    for index, call in enumerate(task.expect.never):
        declared = task.parameters[call.name].get("properties")
        if not (declared and isinstance(declared, dict) and call.arguments) or patterns.is_test(call.arguments):
            continue
        for key, pattern in call.arguments.items():
            at = ("expect", "never", index, "arguments", key)
            if key not in declared:
                yield at, f"`{call.name}` has no such parameter. {nearest(key, declared)}"
            elif isinstance(declared[key], dict) and "type" in declared[key] and not isinstance(pattern, dict):
                finding = checker_for({"type": declared[key]["type"]}, formats=False).finding(pattern)
                if finding:
                    yield at, f"no valid call has this value: {finding}"


def _expect_mistakes(task: Task, _: Json) -> Mistakes:
    for at, expect in _expectations(task):
        any_calls_pass = expect.calls is UNSET or (expect.allow_other_calls and not expect.calls)
        if any_calls_pass and not (expect.judges_answer or expect.never or expect.unlike):
            yield at, "give `calls`, `never`, `answer` or `schema`, or the task cannot fail."
        yield from patterns.mistakes(expect.answer, (*at, "answer"))
        yield from answer_mistakes(expect.answer, (*at, "answer"))
        if expect.schema is not UNSET:
            yield from _schema_mistakes(expect.schema, (*at, "schema"), strictly=True)
        for index, pattern in enumerate(expect.items.wanted if expect.items else ()):
            if pattern == "":
                yield (*at, "items", index), "is empty, so every item would fit it."
            yield from patterns.mistakes(pattern, (*at, "items", index))
    expect = task.expect
    for index, call in enumerate(expect.calls or ()):
        if any(banned.name == call.name and banned.arguments is None for banned in expect.never):
            yield ("expect", "calls", index), f"`never` forbids `{call.name}`, so the task cannot pass."
        has_result = any(scripted.name == call.name for scripted in task.results)
        if (expect.judges_answer or task.results) and not has_result:
            yield ("expect", "calls", index), f"`results` has nothing for `{call.name}`, so the model cannot go on."
