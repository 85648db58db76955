"""Measures one model on a running llama-server, through rawgate and on its own chat route. A stopped run resumes."""

import argparse
from pathlib import Path

from benchmarks.fitting import decisions
from benchmarks.fitting.runs import Outcomes
from benchmarks.steps.__main__ import endpoint


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fitting", description=__doc__)
    parser.add_argument("--url", required=True, help="of a llama-server with one model, started with --jinja")
    parser.add_argument("--folder", type=Path, required=True, help="where this model's outcomes go")
    parser.add_argument("--when2call", type=Path, required=True, help="when2call_test_llm_judge.jsonl")
    parser.add_argument("--count", type=int, default=150, help="rows")
    parser.add_argument("--fitted-on", type=int, default=60, help="even rows from which the threshold is chosen")
    parser.add_argument("--even", action="store_true", help="for development: run the even half")
    parser.add_argument("--slots", type=int, default=4, help="rows at a time, up to the server's --parallel")
    given = parser.parse_args()
    outcomes = Outcomes(given.folder / "decisions.jsonl")
    even = decisions.rows_of(given.when2call, False, given.fitted_on)
    rows = decisions.rows_of(given.when2call, not given.even, given.count)
    with endpoint(given.url, {"read_ahead": False}, given.folder / "audit.jsonl") as gateway:
        threshold = decisions.fit(gateway, even, outcomes, given.slots)
        decisions.compare(given.url, gateway, rows, threshold, outcomes, given.slots)
    print(*decisions.table(rows, threshold, outcomes), sep="\n")


if __name__ == "__main__":
    main()
