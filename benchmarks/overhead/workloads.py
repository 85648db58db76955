"""The requests. Those with different numbers share only their tools, so no cache of ours is flattered."""

import json
import random
import re
from functools import cache
from pydoc_data.topics import topics

from rawgate.core.request import Json

STREAM = "Write at length."
STREAM_CALL = "Call at length."
STREAMS_CALLS = "streams-calls"  # `qwen3.5` with `stream_calls`
STREAM_TOKENS, TOKENS_A_SECOND = 200, 50
WINDOW = 1_000_000
ARGUMENTS = {"path": "src/main.py", "limit": 20}


@cache
def _corpus() -> list[str]:
    """Python's own manual: prose with some code."""
    return re.findall(r"\S{1,16}", " ".join(topics.values()))


def words(count: int, seed: int) -> str:
    start = random.Random(seed).randrange(len(_corpus()) - count)
    return " ".join(word for word in _corpus()[start : start + count])


def tool(number: int) -> Json:
    properties = {
        "path": {"type": "string", "description": words(8, number)},
        "limit": {"type": "integer", "minimum": 1, "description": words(6, number + 100)},
        "mode": {"type": "string", "enum": ["fast", "exact"]},
        "tags": {"type": "array", "items": {"type": "string"}},
    }
    parameters = {"type": "object", "properties": properties, "required": ["path"]}
    function = {"name": f"tool_{number}", "description": words(25, number + 200), "parameters": parameters}
    return {"type": "function", "function": function}


def request(model: str, number: int, *, messages: int, tools: int, size: int, repeats: bool = False) -> bytes:
    """A tool loop of about `size` bytes. If it `repeats`, every call is the one that the model makes next."""
    definitions = [tool(index) for index in range(tools)]
    steps = (messages - 2) // 2
    length = (size - len(json.dumps(definitions)) - 230 * steps) // (steps + 2) * 10 // 63

    def text(index: int) -> str:
        return f"{number}.{index} {words(length, number * 1000 + index)}"

    history: list[Json] = [{"role": "system", "content": text(0)}, {"role": "user", "content": text(1)}]
    for step in range(steps):
        function = {"name": f"tool_{step % tools}", "arguments": json.dumps({"path": f"{number}/{step}.py"})}
        if repeats:
            function = {"name": "tool_0", "arguments": json.dumps(ARGUMENTS)}
        call = {"id": f"call_{step}", "type": "function", "function": function}
        history.append({"role": "assistant", "content": None, "tool_calls": [call]})
        history.append({"role": "tool", "tool_call_id": call["id"], "content": text(step + 2)})
    return json.dumps({"model": model, "messages": history, "tools": definitions}).encode()


def small(number: int) -> bytes:
    return request("qwen3.5", number, messages=2, tools=5, size=4300)


def large(number: int, model: str = "qwen3.5", times: int = 1) -> bytes:
    return request(model, number, messages=40 * times, tools=20, size=13_000 + 87_000 * times)


def repeating(number: int) -> bytes:
    """As a coding agent runs its tests again and again, with another result each time."""
    return request("qwen3.5", number, messages=40, tools=20, size=100_000, repeats=True)


def step_before(number: int) -> bytes:
    """What an agent sent just before `large(number)`."""
    body = json.loads(large(number))
    return json.dumps(body | {"messages": body["messages"][:-2]}).encode()


def stream(number: int) -> bytes:
    return _streamed("qwen3.5", f"{STREAM} {number}")


def streamed_call(number: int) -> bytes:
    return _streamed(STREAMS_CALLS, f"{STREAM_CALL} {number}")


def _streamed(model: str, question: str) -> bytes:
    messages = [{"role": "user", "content": question}]
    return json.dumps({"model": model, "messages": messages, "tools": [tool(0)], "stream": True}).encode()
