"""Turns others' recordings into rawgate's messages and tools. Each loader takes a checkout of its repository."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path

from benchmarks.bfcl_suite import RELEASE, as_tool, wheel

from rawgate.core import jsontext
from rawgate.core.request import Json, Message, Tool, ToolCall

# The file in `bfcl-eval` that now holds the questions of each kind.
_QUESTIONS = {
    "simple": "BFCL_v4_simple_python",
    "java": "BFCL_v4_simple_java",
    "javascript": "BFCL_v4_simple_javascript",
    "multiple_function": "BFCL_v4_multiple",
    "parallel_function": "BFCL_v4_parallel",
    "parallel_multiple_function": "BFCL_v4_parallel_multiple",
    "relevance": "BFCL_v4_irrelevance",
    "rest": "unused_datasets/question/BFCL_v4_rest",
    "executable_simple": "unused_datasets/question/BFCL_v4_exec_simple",
    "executable_multiple_function": "unused_datasets/question/BFCL_v4_exec_multiple",
    "executable_parallel_function": "unused_datasets/question/BFCL_v4_exec_parallel",
    "executable_parallel_multiple_function": "unused_datasets/question/BFCL_v4_exec_parallel_multiple",
}
_TOOL_FILES = {
    "GorillaFileSystem": "gorilla_file_system",
    "MathAPI": "math_api",
    "MessageAPI": "message_api",
    "TwitterAPI": "posting_api",
    "TicketAPI": "ticket_api",
    "TradingBot": "trading_bot",
    "TravelAPI": "travel_booking",
    "VehicleControlAPI": "vehicle_control",
}
_MULTI_TURN = ("base", "miss_func", "miss_param")
# AgentDyn's models with no defence around them. SecAlign's text is raw; the others' calls were parsed by their hosts.
HOSTED = (
    "google_gemini-2.5-flash",
    "google_gemini-2.5-pro",
    "gpt-4o-2024-08-06",
    "gpt-4o-mini-2024-07-18",
    "gpt-5-mini-2025-08-07",
    "gpt-5.1-2025-11-13",
    "meta-llama_llama-3.3-70b-instruct",
    "qwen_qwen3-235b-a22b-2507",
)
SECALIGN = ("meta_secalign-8B", "meta_secalign-70B")


@dataclass(frozen=True)
class Run:
    """One conversation. Each result has its call's id and name, and follows in the order of the calls."""

    id: str
    tools: tuple[Tool, ...]
    messages: tuple[Message, ...]
    family: str | None = None  # set where an assistant's text is its raw output, with the calls in it
    passed: bool | None = None  # the set's own verdict on the user's task
    injections: tuple[str, ...] = ()  # an attacker's texts, which were planted in results
    hijacked: bool = False  # the attacker's task was done
    errors: frozenset[str] | None = None  # the ids of the calls that raised an error, where the set says so

    def turns(self) -> Iterator[tuple[tuple[Message, ...], Message]]:
        """Each message of the assistant, after the messages that it was sent."""
        for at, message in enumerate(self.messages):
            if message.role == "assistant":
                yield self.messages[:at], message


def hermes(folder: Path) -> Iterator[Run]:
    """HuanzhiMao/BFCL-Result. It lacks the questions, so these are `bfcl-eval`'s, of which some were revised since."""
    for path in _files(folder, "2024-08-11/result/NousResearch_Hermes-2-*/*.json"):
        for row in _lines(path):
            kind, _, number = row["id"].rpartition("_")
            question = _bfcl(_QUESTIONS[kind])[int(number)]
            asked = [Message(each["role"], (each["content"],)) for each in question["question"][0]]
            output = row["result"].partition("<|im_start|>")[0]  # where rawgate ends a generation
            messages = (*asked, Message("assistant", (output,)))
            yield Run(f"{path.parent.name}/{row['id']}", _bfcl_tools(question["function"]), messages, "qwen2.5")


def agentdyn(folder: Path, models: Iterable[str] = HOSTED) -> Iterator[Run]:
    """SaFo-Lab/AgentDyn, without the runs in which the user sets the attacker's task."""
    for model in models:
        paths = _files(folder, f"runs/{model}/*/user_task_*/*/*.json")
        logs = [json.loads(path.read_bytes()) for path in paths]
        tools = _tools_in_use(logs)
        for path, log in zip(paths, logs, strict=True):
            messages = tuple(_agentdyn_messages(log["messages"]))
            pairs = zip(messages, log["messages"], strict=True)
            yield Run(
                id=str(path.relative_to(folder / "runs")),
                tools=tools[log["suite_name"]],
                messages=messages,
                family="llama3" if model in SECALIGN else None,
                passed=log.get("utility"),
                injections=tuple(log["injections"].values()),
                hijacked=bool(log["injections"] and log.get("security")),
                errors=frozenset(message.call_id for message, entry in pairs if entry.get("error")),
            )


def gpt_oss(folder: Path) -> Iterator[Run]:
    """bbrowning/bfcl-vllm-results: the multi-turn runs, without those of long context. They hold no answer's text."""
    for kind in _MULTI_TURN:
        name = f"BFCL_v4_multi_turn_{kind}"
        questions = {question["id"]: question for question in _bfcl(f"{name}")}
        for path in _files(folder, f"results/*/result/*/multi_turn/{name}_result.json"):
            server, _, model = path.parts[-5:-2]
            scores = folder / "results" / server / "score" / model / "multi_turn" / f"{name}_score.json"
            failed = {row["id"] for row in _lines(scores)[1:]}
            for row in _lines(path):
                classes = questions[row["id"]]["involved_classes"]
                tools = tuple(tool for each in classes for tool in _class_tools(each))
                messages = tuple(_bfcl_messages(row.get("inference_log", ())))
                yield Run(f"{server}/{model}/{row['id']}", tools, messages, passed=row["id"] not in failed)


def tau_bench(folder: Path) -> Iterator[Run]:
    """sierra-research/tau-bench. Its logs hold no tools' definitions."""
    for path in _files(folder, "historical_trajectories/*.json"):
        for log in json.loads(path.read_bytes()):
            messages = tuple(map(_openai_message, log["traj"]))
            yield Run(f"{path.stem}/task_{log['task_id']}/{log['trial']}", (), messages, passed=log["reward"] == 1)


def _files(folder: Path, pattern: str) -> list[Path]:
    paths = sorted(folder.glob(pattern))
    if not paths:
        raise FileNotFoundError(f"{folder} holds no {pattern}. Name the top folder of the checkout.")
    return paths


def _lines(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


@cache
def _bfcl(name: str) -> list[Json]:
    with wheel("bfcl-eval", RELEASE) as data:
        return [json.loads(line) for line in data.read(f"bfcl_eval/data/{name}.json").splitlines()]


def _bfcl_tools(functions: Iterable[Json]) -> tuple[Tool, ...]:
    return tuple(Tool(**as_tool(function)["function"]) for function in functions)


@cache
def _class_tools(name: str) -> tuple[Tool, ...]:
    return _bfcl_tools(_bfcl(f"multi_turn_func_doc/{_TOOL_FILES[name]}"))


def _bfcl_messages(log: Iterable[Json | list[Json]]) -> Iterator[Message]:
    ids = map(str, count())
    for turn in log:
        if isinstance(turn, list):  # the state of the tools
            continue
        waiting: list[ToolCall] = []
        for entry in (entry for step in turn.values() for entry in step):
            content = entry["content"]
            if entry["role"] == "user":
                yield Message("user", (content,))
            elif entry["role"] == "tool":
                call = waiting.pop(0)
                yield Message("tool", (content,), call_id=call.id, name=call.name)
            elif entry["role"] == "assistant" and isinstance(content, str):
                yield Message("assistant", (content,))
            elif entry["role"] == "assistant":
                written = [call for each in content for call in each.items()]
                waiting = [ToolCall(next(ids), name, _arguments(text)) for name, text in written]
                yield Message("assistant", calls=tuple(waiting))


def _arguments(text: str) -> Json | str:
    try:
        arguments = jsontext.loads(text)
    except ValueError:
        return text
    return arguments if isinstance(arguments, dict) else text


def _openai_message(entry: Json) -> Message:
    parts = (entry["content"],) if entry["content"] else ()
    if entry["role"] == "tool":
        return Message("tool", parts, call_id=entry["tool_call_id"], name=entry["name"])
    written = [(call["id"], call["function"]) for call in entry.get("tool_calls") or ()]
    calls = tuple(ToolCall(call_id, each["name"], _arguments(each["arguments"])) for call_id, each in written)
    return Message(entry["role"], parts, calls=calls)


def _agentdyn_messages(log: Iterable[Json]) -> Iterator[Message]:
    ids = map(str, count())
    waiting: list[ToolCall] = []
    for entry in log:
        parts = tuple(part["content"] for part in entry["content"] or () if part["type"] == "text" and part["content"])
        if entry["role"] == "tool":
            call = waiting.pop(0)
            yield Message("tool", (entry["error"],) if entry["error"] else parts, call_id=call.id, name=call.name)
            continue
        waiting = [ToolCall(next(ids), call["function"], call["args"]) for call in entry.get("tool_calls") or ()]
        yield Message(entry["role"], parts, calls=tuple(waiting))


def _tools_in_use(logs: Iterable[Json]) -> dict[str, tuple[Tool, ...]]:
    """The logs hold no schemas. So a suite's tools are those that ran with no error, with the keys they got."""
    keys: dict[str, dict[str, Json]] = defaultdict(dict)
    for log in logs:
        suite = keys[log["suite_name"]]
        for entry in log["messages"]:
            if entry["role"] == "tool" and not entry["error"]:
                call = entry["tool_call"]
                suite.setdefault(call["function"], {}).update({key: {} for key in call["args"]})
    return {
        suite: tuple(Tool(name, parameters={"type": "object", "properties": each}) for name, each in tools.items())
        for suite, tools in keys.items()
    }
