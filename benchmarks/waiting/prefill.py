"""The prompt tokens that a server evaluates over an agent's run. Exits with 1 if a target is missed."""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import httpx
from benchmarks.waiting import agent_run, logged, stand_in
from benchmarks.waiting.rig import gateway_before

from rawgate.core.request import Json

FAMILY = "qwen3.5"
SLIDING_WINDOW = 512
MOST_IN_ALL = 1.02  # of the chat route's tokens
MOST_WAITED = 0.5
_TYPING_SECONDS = 4  # in which the server has nothing to do
_REAL_WINDOW = 8192

Start = Callable[[Path], AbstractContextManager[logged.Server]]


@dataclass
class Totals:
    evaluated: int = 0
    waited: int = 0  # the tokens that were evaluated during the first requests of later user turns
    seconds: float = 0  # that those requests took


def measure(start: Start, requests: Iterable[Json], entry: Json | None) -> Totals:
    """On a new server. Without an entry, through its own chat route."""
    totals = Totals()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        client = stack.enter_context(httpx.Client(trust_env=False, timeout=600))
        server = stack.enter_context(start(folder))
        url = server.url
        if entry is not None:
            url = stack.enter_context(gateway_before(server.url, {"family": FAMILY} | entry, folder)).url
        for body in requests:
            is_follow_up = agent_run.is_follow_up(body)
            before = server.evaluated(_TYPING_SECONDS) if is_follow_up else 0
            began = time.monotonic()
            response = client.post(f"{url}/v1/chat/completions", json={"model": "model"} | body)
            if not response.is_success:
                raise SystemExit(f"{response.url} answered {response.status_code}: {response.text}")
            if is_follow_up:
                totals.seconds += time.monotonic() - began
                totals.waited += server.evaluated() - before
        totals.evaluated = server.evaluated()
    return totals


def count_tokens(start_with: Callable[[Path, int], Start]) -> bool:
    met = True
    print("| Attention | Thinking | In all: chat route | rawgate | Waited for: chat route | rawgate | |")
    print("|---|---|--:|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        for sliding, thinks in product((None, SLIDING_WINDOW), (False, True)):
            start = start_with(stand_in.write(Path(folder, "model.gguf"), sliding), stand_in.WINDOW)
            theirs = measure(start, agent_run.with_subagents(thinks), None)
            plain = measure(start, agent_run.with_subagents(thinks), {"read_ahead": False})
            ahead = measure(start, agent_run.with_subagents(thinks), {})
            is_met = plain.evaluated <= theirs.evaluated * MOST_IN_ALL
            if thinks:
                is_met = is_met and ahead.waited <= theirs.waited * MOST_WAITED
            met = met and is_met
            cells = ["Sliding" if sliding else "Plain", "on" if thinks else "off"]
            cells += [f"{tokens:,}" for tokens in (theirs.evaluated, plain.evaluated, theirs.waited, ahead.waited)]
            print("|", " | ".join(cells), "| met |" if is_met else "| MISSED |", flush=True)
    return met


def time_first_token(start: Start) -> bool:
    theirs = measure(start, agent_run.one_follow_up(), None)
    ours = measure(start, agent_run.one_follow_up(), {})
    print("| Route | Tokens waited for | First token, s |\n|---|--:|--:|")
    for route, totals in (("Chat", theirs), ("rawgate", ours)):
        print(f"| {route} | {totals.waited:,} | {totals.seconds:.1f} |")
    return ours.seconds <= theirs.seconds * MOST_WAITED


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="llama-server, or an Ollama from 0.30 on")
    parser.add_argument("template", type=Path, nargs="?", help="for llama-server: Qwen3.5's own chat template")
    parser.add_argument("--weights", type=Path, help="a real GGUF with ChatML's tokens, to time the first token")
    given = parser.parse_args()

    def start_with(gguf: Path, window: int) -> Start:
        if given.template:
            return partial(logged.llama_server, given.program, gguf, given.template, window)
        return partial(logged.ollama, given.program, gguf, FAMILY, window)

    if given.weights:
        return time_first_token(start_with(given.weights.absolute(), _REAL_WINDOW))
    return count_tokens(start_with)


if __name__ == "__main__":
    sys.exit(not main())
