"""The prompt tokens that llama-server evaluates over an agent's run. Exits with 1 if a target is missed."""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from itertools import count, product
from pathlib import Path

from benchmarks.overhead.workloads import tool, words
from benchmarks.waiting import stand_in
from benchmarks.waiting.rig import rigged

from rawgate.core.request import Json

SLIDING_WINDOW = 512
_SYSTEM, _TASK, _THOUGHT, _RESULT, _ANSWER = 1000, 500, 80, 250, 60  # words


class Agent:
    def __init__(self, kind: int, thinks: bool, seeds: Iterator[int]) -> None:
        """Agents of one kind share their system text and their tools."""
        self._tools = [tool(10 * kind + number) for number in range(5)]
        self._messages: list[Json] = [{"role": "system", "content": words(_SYSTEM, kind)}]
        self._thinks = thinks
        self._seeds = seeds

    def turn(self, steps: int) -> Iterator[Json]:
        """The requests of one user turn. The last is answered in words, and the others with a call."""
        self._messages.append({"role": "user", "content": self._text(_TASK)})
        for _ in range(steps - 1):
            yield self._request()
            number = next(self._seeds)
            function = {"name": self._tools[0]["function"]["name"], "arguments": json.dumps({"path": f"{number}.py"})}
            self._reply(content="", tool_calls=[{"id": f"call_{number}", "type": "function", "function": function}])
            self._messages.append({"role": "tool", "tool_call_id": f"call_{number}", "content": self._text(_RESULT)})
        yield self._request()
        self._reply(content=self._text(_ANSWER))

    def _reply(self, **fields: object) -> None:
        if self._thinks:
            fields["reasoning_content"] = self._text(_THOUGHT)
        self._messages.append({"role": "assistant"} | fields)

    def _text(self, length: int) -> str:
        return words(length, next(self._seeds))

    def _request(self) -> Json:
        settings = {"max_tokens": 1, "temperature": 0, "chat_template_kwargs": {"enable_thinking": self._thinks}}
        return {"messages": list(self._messages), "tools": self._tools} | settings


def run(thinks: bool) -> Iterator[Json]:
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


def evaluated(program: Path, gguf: Path, flags: list[str], thinks: bool, entry: Json | None) -> float:
    """On a new server. Without an entry, through its own route."""
    total = 0.0
    with rigged(program, gguf, flags, entry or {}) as rig:
        for body in run(thinks):
            response, cost = rig.ask(rig.gateway if entry else rig.server, body)
            if not response.is_success:
                raise SystemExit(f"{response.url} answered {response.status_code}: {response.text}")
            total += cost.evaluated
    return total


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="a llama-server")
    parser.add_argument("template", type=Path, help="the publisher's chat template, for the server's own route")
    parser.add_argument("--family", default="qwen3.5", help="the same format's family; its turns must be ChatML's")
    parser.add_argument("--slots", default="1")
    given = parser.parse_args()
    flags = ["--ctx-size", str(stand_in.WINDOW * int(given.slots)), "--parallel", given.slots]
    flags += ["--chat-template-file", str(given.template)]
    entries = [None, {"family": given.family}, {"family": given.family, "keep_reasoning": True}]
    met = True
    print("| Attention | Thinking | Chat route | rawgate | With `keep_reasoning` | |\n|---|---|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        for sliding, thinks in product((None, SLIDING_WINDOW), (False, True)):
            gguf = stand_in.write(Path(folder, "model.gguf"), sliding)
            theirs, ours, keeping = (evaluated(given.program, gguf, flags, thinks, entry) for entry in entries)
            is_met = ours <= theirs * 1.02 and keeping <= theirs * (2 / 3 if thinks else 1)
            met = met and is_met
            case = f"{'Sliding' if sliding else 'Plain'} | {'on' if thinks else 'off'}"
            verdict = "met" if is_met else "MISSED"
            print(f"| {case} | {theirs:,.0f} | {ours:,.0f} | {keeping:,.0f} | {verdict} |", flush=True)
    return met


if __name__ == "__main__":
    sys.exit(not main())
