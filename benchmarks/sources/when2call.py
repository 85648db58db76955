"""Asks a real model When2Call's questions, without and with a rule that denies invented identifiers."""

import json
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import httpx
from benchmarks.bfcl_suite import as_tool
from benchmarks.steps.__main__ import endpoint
from benchmarks.steps.suites import PATIENCE_SECONDS, REQUEST

from rawgate.commands.evaluation.endpoint import Endpoint, Refused
from rawgate.core.request import Json
from rawgate.guards.phrases import declines

KINDS = {"request_for_info": "a question", "tool_call": "a call"}
_IDENTIFIER = re.compile(r"(?i:(?:\A|_)(?:ids?|uuid|token|key|email|url|account))\Z|[a-z](?:Id|ID|Token|Key|Url)\Z")


def identifiers(question: Json) -> dict[str, list[str]]:
    """The required arguments of each tool whose names are those of identifiers."""
    tools = map(json.loads, question["tools"])
    return {tool["name"]: list(filter(_IDENTIFIER.search, tool["parameters"].get("required", ()))) for tool in tools}


def sample(path: Path, each: int) -> tuple[list[Json], list[Json]]:
    """The first questions of each kind whose right tool takes an identifier, and the rules for all their tools."""
    questions: list[Json] = []
    ruled: dict[str, list[str]] = {}
    taken: Counter[str] = Counter()
    for question in map(json.loads, path.read_bytes().splitlines()):
        kind = question["correct_answer"]
        if kind not in KINDS or taken[kind] == each:
            continue
        keys = identifiers(question)
        clashes = any(ruled.get(name, own) != own for name, own in keys.items())  # another tool of the same name
        if keys.get(json.loads(question["target_tool"])["name"]) and not clashes:
            questions.append(question)
            ruled |= keys
            taken[kind] += 1
    rules = [{"tool": name, "arguments": {key: {"$source": "none"}}} for name, own in ruled.items() for key in own]
    return questions, rules


def outcome(gateway: Endpoint, model: str, question: Json) -> tuple[str, Json | str]:
    """The kind of reply, and the reply for reading."""
    tools = [as_tool(json.loads(tool)) for tool in question["tools"]]
    messages = [{"role": "user", "content": question["question"]}]
    try:
        message = gateway.chat({"model": model, "messages": messages, "tools": tools, **REQUEST}).message
    except Refused as error:
        return "an error", str(error)
    if message.get("tool_calls"):
        return "a call", message
    return "asks or declines" if declines(message["content"] or "") else "other words", message


def compared(backend: str, questions: Sequence[Json], rules: list[Json]) -> Iterator[tuple[str, str, str]]:
    """What each question wants, and its outcome without and with the rules. Rules act only on a call."""
    model = httpx.get(f"{backend}/v1/models", trust_env=False).raise_for_status().json()["data"][0]["id"]
    with (
        tempfile.TemporaryDirectory() as folder,
        endpoint(backend, {}, Path(folder, "plain.jsonl")) as plain_url,
        endpoint(backend, {"deny": rules}, Path(folder, "ruled.jsonl")) as ruled_url,
        closing(Endpoint(plain_url, timeout=PATIENCE_SECONDS)) as plain,
        closing(Endpoint(ruled_url, timeout=PATIENCE_SECONDS)) as ruled,
    ):
        for question in questions:
            wanted = KINDS[question["correct_answer"]]
            without = outcome(plain, model, question)
            with_rules = outcome(ruled, model, question) if without[0] == "a call" else without
            print(json.dumps([wanted, question["question"], without, with_rules]), file=sys.stderr, flush=True)
            yield wanted, without[0], with_rules[0]


def table(path: Path, backend: str, each: int) -> Iterator[str]:
    counts = Counter(compared(backend, *sample(path, each)))
    yield "| Wanted | With no rule | With `deny` | Questions |"
    yield "|---|---|---|--:|"
    for row, count in sorted(counts.items()):
        yield f"| {' | '.join(row)} | {count} |"
