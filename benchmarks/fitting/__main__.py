"""Measures one model on a running llama-server, through rawgate and on its own chat route. A stopped run resumes."""

import argparse
from functools import partial
from pathlib import Path

from benchmarks.fitting import decisions, turns
from benchmarks.fitting.runs import Outcomes, gain, side_by_side
from benchmarks.steps.__main__ import endpoint


def run_decisions(given: argparse.Namespace, gateway: str) -> None:
    outcomes = Outcomes(given.folder / "decisions.jsonl")
    even = decisions.rows_of(given.when2call, False, given.fitted_on)
    threshold = decisions.fit(gateway, even, outcomes, given.slots)
    rows = decisions.rows_of(given.when2call, not given.even, given.count)
    decisions.compare(given.url, gateway, rows, threshold, outcomes, given.slots)
    print(*decisions.table(rows, threshold, outcomes), sep="\n")


def run_turns(given: argparse.Namespace, gateway: str) -> None:
    """Each set of tools has a worker, and so stays in one slot's cache. No turn is given its own task as an example."""
    outcomes = Outcomes(given.folder / f"turns-{'even' if given.even else 'odd'}.jsonl")

    def run_set(every: list[turns.Turn]) -> None:
        for turn in [turn for turn in every if turn.task % 2 != given.even][: -(-given.count // len(given.sets))]:
            bank = [other.example for other in every if other.task % 2 == 0 and other.task != turn.task]
            arms = {"chat": (given.url, None), "rawgate": (gateway, None)}
            arms["examples"] = (gateway, {"examples": bank, "min_call_probability": 0})
            for name in given.arms:
                url, tuning = arms[name]
                outcomes.get(name, turn.id, partial(turns.attempt, url, turn, tuning, to_the_end=given.even))

    side_by_side([partial(run_set, turns.turns_of(name)) for name in given.sets], given.slots)
    theirs = outcomes.of("chat")
    print(
        "| Arm | Turns | Finished | Against the chat route | All the right tools | Errors |\n|---|--:|--:|---|--:|--:|"
    )
    for name in given.arms:
        ours = [line for case, line in outcomes.of(name).items() if case in theirs]
        finished = [line["finished"] for line in ours]
        change = gain([theirs[line["case"]]["finished"] for line in ours], finished)
        counts = f"{sum(line['tools'] for line in ours)} | {sum(bool(line['error']) for line in ours)}"
        print(f"| {name} | {len(ours)} | {sum(finished)} | {change} | {counts} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fitting", description=__doc__)
    parser.add_argument("--url", required=True, help="of a llama-server with one model, started with --jinja")
    parser.add_argument("--folder", type=Path, required=True, help="where this model's outcomes go")
    parser.add_argument(
        "--when2call", type=Path, help="when2call_test_llm_judge.jsonl; without it, BFCL's turns are run"
    )
    parser.add_argument("--count", type=int, default=152, help="rows or turns")
    parser.add_argument("--fitted-on", type=int, default=60, help="even rows from which the threshold is chosen")
    parser.add_argument("--even", action="store_true", help="for development: run the even half")
    parser.add_argument("--arms", nargs="+", choices=["chat", "rawgate", "examples"], default=["chat", "examples"])
    parser.add_argument("--sets", nargs="+", choices=list(turns.SETS), default=list(turns.SETS))
    parser.add_argument("--slots", type=int, default=4, help="cases at a time, up to the server's --parallel")
    given = parser.parse_args()
    with endpoint(given.url, {"read_ahead": False}, given.folder / "audit.jsonl") as gateway:
        (run_decisions if given.when2call else run_turns)(given, gateway)


if __name__ == "__main__":
    main()
