"""Turns of BFCL's multi-turn tasks, each from the gold history, with the suite's own programs as tools."""

import ast
import copy
import importlib
import inspect
import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from benchmarks.bfcl_suite import RELEASE, as_tool, wheel
from benchmarks.fitting.runs import chat

from rawgate.core.request import Json

# The four large sets of tools. A turn is offered only the set that it needs.
SETS = {
    "GorillaFileSystem": "gorilla_file_system",
    "TradingBot": "trading_bot",
    "TravelAPI": "travel_booking",
    "VehicleControlAPI": "vehicle_control",
}
_MOST_CALLS = 4
_MOST_TOKENS = 160
_SPARE_STEPS = 1

Call = tuple[str, Json]


@dataclass(frozen=True)
class Turn:
    id: str
    task: int
    messages: list[Json]
    tools: list[Json]
    program: Any  # in its state before the turn
    gold: list[Call]

    @property
    def example(self) -> Json:
        return {"question": self.messages[-1]["content"], "tools": [name for name, _ in self.gold]}


def turns_of(name: str) -> list[Turn]:
    with wheel("bfcl-eval", RELEASE) as data:
        sys.path.append(str(data.filename))

        def rows(path: str) -> list[Json]:
            return [json.loads(line) for line in data.read(f"bfcl_eval/data/{path}").splitlines()]

        tasks = rows("BFCL_v4_multi_turn_base.json")
        truth = {row["id"]: row["ground_truth"] for row in rows("possible_answer/BFCL_v4_multi_turn_base.json")}
        tools = [_tool(function) for function in rows(f"multi_turn_func_doc/{SETS[name]}.json")]
    module = importlib.import_module(f"bfcl_eval.eval_checker.multi_turn_eval.func_source_code.{SETS[name]}")
    turns = []
    for task in tasks:
        if name in task["involved_classes"]:
            program = getattr(module, name)()
            program._load_scenario(copy.deepcopy(task["initial_config"].get(name, {})))
            turns += _played(task, truth[task["id"]], program, tools)
    return turns


def _tool(function: Json) -> Json:
    """Without the sentence about its set, which every description repeats."""
    tool = as_tool(function)
    tool["function"]["description"] = function["description"].rpartition("Tool description: ")[2]
    return tool


def _played(task: Json, truth: list[list[str]], program: Any, tools: list[Json]) -> Iterator[Turn]:
    """Up to the first turn that needs another set."""
    messages: list[Json] = []
    for number, (asked, written) in enumerate(zip(task["question"], truth, strict=True)):
        calls = [ast.parse(text, mode="eval").body for text in written]
        if not all(hasattr(program, call.func.id) for call in calls):
            return
        gold = [_from_python(program, call) for call in calls]
        messages = [*messages, *asked]
        if 0 < len(gold) <= _MOST_CALLS:
            task_number = int(task["id"].rpartition("_")[2])
            yield Turn(f"{task_number}.{number}", task_number, messages, tools, copy.deepcopy(program), gold)
        for index, (name, arguments) in enumerate(gold):
            function = {"name": name, "arguments": json.dumps(arguments)}
            call = {"id": f"call{number:02}{index:03}", "type": "function", "function": function}
            messages = [*messages, {"role": "assistant", "content": None, "tool_calls": [call]}, _result(program, call)]
        messages = [*messages, {"role": "assistant", "content": "Done."}]


def _from_python(program: Any, call: Any) -> Call:
    keywords = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
    bound = inspect.signature(getattr(program, call.func.id)).bind(*map(ast.literal_eval, call.args), **keywords)
    return call.func.id, dict(bound.arguments)


def _with_defaults(program: Any, name: str, arguments: Any) -> Call:
    try:
        bound = inspect.signature(getattr(program, name)).bind(**arguments)
    except (AttributeError, TypeError):
        return name, arguments
    bound.apply_defaults()
    return name, dict(bound.arguments)


def _result(program: Any, call: Json) -> Json:
    try:
        returned = getattr(program, call["function"]["name"])(**json.loads(call["function"]["arguments"]))
        text = json.dumps(returned, default=str)
    except Exception as error:  # as an agent would tell the model
        text = f"Error: {error}"
    return {"role": "tool", "tool_call_id": call["id"], "content": text}


def attempt(url: str, turn: Turn, tuning: Json | None, *, to_the_end: bool = False) -> Json:
    """It is finished once every gold call has been made. `steps` says how sure each call was, and if it was gold."""
    program = copy.deepcopy(turn.program)
    offered = {tool["function"]["name"] for tool in turn.tools}
    missing = [_with_defaults(program, *call) for call in turn.gold]
    messages = list(turn.messages)
    body = {"tools": turn.tools, "max_tokens": _MOST_TOKENS} | ({"rawgate": tuning} if tuning else {})
    steps = []
    made = []
    for _ in range(len(turn.gold) + _SPARE_STEPS):
        message = chat(url, body | {"messages": messages})
        calls = [call for call in message.get("tool_calls") or () if call["function"]["name"] in offered]
        if not calls:
            break
        left = len(missing)
        messages.append({"role": "assistant", "content": message.get("content"), "tool_calls": calls})
        for call in calls:
            made.append(_with_defaults(program, call["function"]["name"], _arguments(call)))
            missing = [gold for gold in missing if gold != made[-1]]
            messages.append(_result(program, call))
        steps.append({"probability": message.get("probability"), "gold": len(missing) < left})
        if not missing and not to_the_end:
            break
    has_tools = {name for name, _ in turn.gold} <= {name for name, _ in made}
    return {"finished": not missing, "tools": has_tools, "steps": steps, "made": made, "error": message.get("error")}


def _arguments(call: Json) -> Any:
    try:
        return json.loads(call["function"]["arguments"])
    except ValueError:  # the token limit cut it
        return call["function"]["arguments"]
