"""The requests of a scripted agent."""

import json
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from benchmarks.overhead.workloads import tool, words

from rawgate.core.request import Json


class Sizes(NamedTuple):
    """In words, apart from the tools."""

    tools: int = 5
    system: int = 1000
    task: int = 500
    thought: int = 80
    result: int = 250
    answer: int = 60


LARGE = Sizes()
SMALL = Sizes(tools=1, system=50, task=15, thought=30, result=100, answer=15)  # real weights are slow on a CPU


class Agent:
    def __init__(self, kind: int, thinks: bool, seeds: Iterator[int], sizes: Sizes = LARGE) -> None:
        """Agents of one kind share their system text and their tools."""
        self._tools = [tool(10 * kind + number) for number in range(sizes.tools)]
        self._messages: list[Json] = [{"role": "system", "content": words(sizes.system, kind)}]
        self._thinks = thinks
        self._seeds = seeds
        self._sizes = sizes

    def turn(self, steps: int) -> Iterator[Json]:
        """The requests of one user turn. The last is answered in words, and the others with a call."""
        self._messages.append({"role": "user", "content": self._text(self._sizes.task)})
        for _ in range(steps - 1):
            yield self._request()
            number = next(self._seeds)
            function = {"name": self._tools[0]["function"]["name"], "arguments": json.dumps({"path": f"{number}.py"})}
            self._reply(content="", tool_calls=[{"id": f"call_{number}", "type": "function", "function": function}])
            self._messages.append(
                {"role": "tool", "tool_call_id": f"call_{number}", "content": self._text(self._sizes.result)}
            )
        yield self._request()
        self._reply(content=self._text(self._sizes.answer))

    def _reply(self, **fields: object) -> None:
        if self._thinks:
            thought = self._text(self._sizes.thought)
            fields |= {"reasoning": thought, "reasoning_content": thought}  # Ollama's field and llama-server's
        self._messages.append({"role": "assistant"} | fields)

    def _text(self, length: int) -> str:
        return words(length, next(self._seeds))

    def _request(self) -> Json:
        settings = {"max_tokens": 1, "temperature": 0, "chat_template_kwargs": {"enable_thinking": self._thinks}}
        if not self._thinks:
            settings["reasoning_effort"] = "none"
        return {"messages": list(self._messages), "tools": self._tools} | settings


def with_subagents(thinks: bool) -> Iterator[Json]:
    """30 steps: three user turns of six, and in the second, two subagents that take turns for six each."""
    seeds = count(1000)
    lead = Agent(0, thinks, seeds)
    yield from lead.turn(6)
    second = lead.turn(6)
    yield next(second)
    for pair in zip(Agent(1, thinks, seeds).turn(6), Agent(1, thinks, seeds).turn(6), strict=True):
        yield from pair
    yield from second
    yield from lead.turn(6)


def one_follow_up() -> Iterator[Json]:
    """A thinking tool loop of four steps, and the first request of the next user turn."""
    lead = Agent(0, True, count(1000), SMALL)
    yield from lead.turn(4)
    yield from lead.turn(1)


def is_follow_up(body: Json) -> bool:
    """Whether the request begins a user turn that is not the first."""
    roles = [message["role"] for message in body["messages"]]
    return roles[-2:] == ["assistant", "user"]
