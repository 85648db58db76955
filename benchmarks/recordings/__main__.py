"""Counts what the parser and the guards do on others' recordings. No model is needed."""

import argparse
import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO, get_args

from benchmarks.recordings import loaders
from benchmarks.recordings.measures import findings

from rawgate.parsing.events import Recovery

Counts = dict[str, Counter[str]]  # by measure and outcome


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks.recordings", description=__doc__)
    parser.add_argument("--hermes", type=Path, help="a checkout of HuanzhiMao/BFCL-Result")
    parser.add_argument("--agentdyn", type=Path, help="a checkout of SaFo-Lab/AgentDyn")
    parser.add_argument("--gpt-oss", type=Path, help="a checkout of bbrowning/bfcl-vllm-results")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth run")
    parser.add_argument("--cases", type=Path, default=os.devnull, help="write the odd cases here, as JSON lines")
    given = parser.parse_args()
    if not (given.hermes or given.agentdyn or given.gpt_oss):
        parser.error("name at least one of --hermes, --agentdyn and --gpt-oss")
    if given.every < 1:
        parser.error("--every must be 1 or more")
    return given


def sets(given: argparse.Namespace) -> Iterator[tuple[str, Iterable[loaders.Run]]]:
    if given.hermes:
        yield "Hermes 2", loaders.hermes(given.hermes)
    if given.agentdyn:
        yield "SecAlign", loaders.agentdyn(given.agentdyn, loaders.SECALIGN)
        yield "AgentDyn, hosted", loaders.agentdyn(given.agentdyn)
    if given.gpt_oss:
        yield "gpt-oss", loaders.gpt_oss(given.gpt_oss)


def counted(name: str, runs: Iterable[loaders.Run], cases: TextIO) -> Counts:
    counts: Counts = defaultdict(Counter)
    for run in runs:
        for finding in findings(run):
            counts[finding.measure][finding.outcome] += 1
            if finding.case:
                labels = {"set": name, "run": run.id, "measure": finding.measure, "outcome": finding.outcome}
                print(json.dumps(labels | finding.case), file=cases)
    return counts


def table(by_set: dict[str, Counts]) -> Iterator[str]:
    yield f"| | {' | '.join(by_set)} |"
    yield "|---|" + "--:|" * len(by_set)
    for measure in sorted({measure for counts in by_set.values() for measure in counts}):
        columns = [counts[measure] for counts in by_set.values()]
        yield f"| **{measure}** | {' | '.join(f'{column.total():,}' for column in columns)} |"
        for outcome, _ in sum(columns, Counter()).most_common():
            yield f"| {outcome} | {' | '.join(f'{column[outcome]:,}' for column in columns)} |"
    seen = {recovery for counts in by_set.values() for recovery in counts["Recoveries"]}
    yield f"\nRecoveries that never occur: {', '.join(each for each in get_args(Recovery) if each not in seen)}"


def main() -> None:
    given = options()
    try:
        with given.cases.open("w", encoding="utf-8") as cases:
            by_set = {name: counted(name, islice(runs, 0, None, given.every), cases) for name, runs in sets(given)}
    except FileNotFoundError as error:
        raise SystemExit(str(error)) from None
    print("\n".join(table(by_set)))


if __name__ == "__main__":
    main()
