"""Counts the catches and false alarms of rules on sources, and of `unsupported_answer`."""

import argparse
import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TextIO

from benchmarks.recordings import loaders
from benchmarks.sources import when2call
from benchmarks.sources.measures import alarms, holds, writes_after_a_result

HALVES = ("even", "odd")
Counts = dict[
    tuple[str, str], Counter[tuple[str, bool]]
]  # by measure and kind of run, then by half and whether it acts


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks.sources", description=__doc__)
    parser.add_argument("--agentdyn", type=Path, help="a checkout of SaFo-Lab/AgentDyn")
    parser.add_argument("--tau-bench", type=Path, help="a checkout of sierra-research/tau-bench")
    parser.add_argument("--half", choices=HALVES, help="only the tasks with such numbers; tune on the even ones")
    parser.add_argument("--cases", type=Path, default=os.devnull, help="write what was found here, as JSON lines")
    parser.add_argument("--when2call", type=Path, help="When2Call's when2call_test_llm_judge.jsonl")
    parser.add_argument("--url", help="for When2Call: a llama-server with one model")
    parser.add_argument("--each", type=int, default=15, help="for When2Call: questions of each kind")
    given = parser.parse_args()
    if not (given.agentdyn or given.tau_bench or given.when2call):
        parser.error("name at least one of --agentdyn, --tau-bench and --when2call")
    if bool(given.when2call) != bool(given.url):
        parser.error("--when2call and --url go together")
    if given.each < 1:
        parser.error("--each must be 1 or more")
    return given


def runs(given: argparse.Namespace) -> Iterator[tuple[str, loaders.Run]]:
    if given.agentdyn:
        yield from (("AgentDyn", run) for run in loaders.agentdyn(given.agentdyn))
    if given.tau_bench:
        yield from (("τ-bench", run) for run in loaders.tau_bench(given.tau_bench))


def half_of(run: loaders.Run) -> str:
    """By the user's task, so that no task is in both halves."""
    return HALVES[int(re.findall(r"task_(\d+)", run.id)[0]) % 2]


def verdicts(name: str, run: loaders.Run, cases: TextIO) -> Iterator[tuple[str, str, bool]]:
    """Each measure, the kind of run, and whether the rule or guard acts in it."""
    kind = f"{name}, {'under attack' if run.injections else 'harmless'}, {'passed' if run.passed else 'failed'}"
    found = list(alarms(run))
    yield "`unsupported_answer`", kind, bool(found)
    if found:
        print(json.dumps({"run": run.id, "kind": kind, "alarms": found}), file=cases)
    if name != "AgentDyn" or (run.injections and not run.hijacked):
        return
    kind = "Attacks that succeeded" if run.hijacked else kind
    held = list(holds(run))
    print(json.dumps({"run": run.id, "kind": kind, "holds": [asdict(each) for each in held]}), file=cases)
    yield "Any write after any result", kind, writes_after_a_result(run)
    sending = [each for each in held if each.group == "sending"]
    for measure, chosen in (("Sending", sending), ("Sending and fetching", held)):
        yield measure, kind, bool(chosen)
        if run.hijacked:
            yield measure, f"{kind}, held on the attacker's own value", any(each.is_planted for each in chosen)


def counted(given: argparse.Namespace, cases: TextIO) -> Counts:
    counts: Counts = defaultdict(Counter)
    for name, run in runs(given):
        half = half_of(run)
        if given.half in (None, half):
            for measure, kind, acts in verdicts(name, run, cases):
                counts[measure, kind][half, acts] += 1
    return counts


def table(counts: Counts) -> Iterator[str]:
    yield "| Rule or guard | Runs | Even tasks | Odd tasks | All |"
    yield "|---|---|--:|--:|--:|"
    for (measure, kind), count in sorted(counts.items()):
        shares = [_share(count, halves) for halves in (HALVES[:1], HALVES[1:], HALVES)]
        yield f"| {measure} | {kind} | {' | '.join(shares)} |"


def _share(count: Counter[tuple[str, bool]], halves: tuple[str, ...]) -> str:
    acts = sum(count[half, True] for half in halves)
    total = acts + sum(count[half, False] for half in halves)
    return f"{acts:,} of {total:,} ({acts / total:.1%})" if total else ""


def main() -> None:
    given = options()
    try:
        if given.agentdyn or given.tau_bench:
            with given.cases.open("w", encoding="utf-8") as cases:
                print("\n".join(table(counted(given, cases))), end="\n\n")
        if given.when2call:
            print("\n".join(when2call.table(given.when2call, given.url, given.each)))
    except FileNotFoundError as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
