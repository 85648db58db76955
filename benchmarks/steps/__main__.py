"""Scores one model on a running llama-server, with and without rawgate. A run that was killed resumes."""

import argparse
import hashlib
import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import httpx
import yaml
from benchmarks.repairs import repairs
from benchmarks.steps import suites, table
from benchmarks.steps.scores import Scores

from rawgate.commands.demo import servers
from rawgate.commands.demo.cache import cache_folder
from rawgate.commands.demo.ports import free_port
from rawgate.core.request import Json

# The entry's settings of each arm. `chat` is the server's own route.
ARMS: dict[str, Json | None] = {"chat": None, "off": {}}


@contextmanager
def endpoint(backend: str, settings: Json | None, audit_log: Path) -> Iterator[str]:
    if settings is None:
        yield backend
        return
    audit_log.parent.mkdir(parents=True, exist_ok=True)
    url = f"http://127.0.0.1:{free_port()}"
    patience = {"timeout_seconds": suites.PATIENCE_SECONDS, "stall_seconds": suites.PATIENCE_SECONDS}
    config = {
        "listen": url,
        "audit_log": str(audit_log.absolute()),
        "backends": {"local": {"kind": "llama-server", "url": backend}},
        "defaults": patience | settings,
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "gateway.yaml")
        path.write_text(json.dumps(config))
        with servers.supervised([sys.executable, "-m", "rawgate", "serve", "--config", str(path)], f"{url}/ready", {}):
            yield url


def run_arm(
    args: argparse.Namespace, model: str, name: str, settings: Json | None, questions: Sequence[Json]
) -> Scores:
    # Other settings or another model under the same name must not resume from these scores.
    digest = hashlib.sha256(json.dumps([model, settings], sort_keys=True).encode()).hexdigest()
    scores = Scores(args.folder / f"{name}-{digest[:8]}")
    ids = [case for case in suites.scenario_ids(args.part) if case not in scores]
    unasked = [question for question in questions if question["uuid"] not in scores]
    if not ids and not unasked:
        return scores
    with endpoint(args.url, settings, scores.audit_log) as url:
        target = suites.Target(url, model, args.slots)
        for case, score in chain(suites.run_scenarios(args.suite, target, ids), suites.run_questions(target, unasked)):
            scores[case] = score
            print(f"{name} {case}: {score.points}", file=sys.stderr, flush=True)
    return scores


def arm(text: str) -> tuple[str, Json | None]:
    name, _, written = text.partition("=")
    if not written and name in ARMS:
        return name, ARMS[name]
    settings = yaml.safe_load(written)
    if not isinstance(settings, dict):
        raise argparse.ArgumentTypeError(f"give one of {', '.join(ARMS)}, or NAME='{{KEY: VALUE}}'")
    return name, settings


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.steps", description=__doc__)
    parser.add_argument("--url", required=True, help="of a llama-server with one model, started with --jinja")
    parser.add_argument("--suite", type=Path, required=True, help="the program tool-eval-bench")
    parser.add_argument("--when2call", type=Path, help="When2Call's when2call_test_llm_judge.jsonl")
    parser.add_argument("--each", type=int, default=10, help="questions of each kind in each half")
    parser.add_argument("--part", choices=suites.SCENARIOS, default="odd", help="tune on the odd half only")
    parser.add_argument("--arms", type=arm, nargs="+", default=list(ARMS.items()), metavar="NAME[=SETTINGS]")
    parser.add_argument("--slots", type=int, default=1, help="scenarios at a time, up to the server's --parallel")
    parser.add_argument("--folder", type=Path, default=cache_folder() / "steps", help="where the scores go")
    args = parser.parse_args()
    listing = httpx.get(f"{args.url}/v1/models", trust_env=False).raise_for_status()
    model = listing.json()["data"][0]["id"]
    questions = []
    if args.when2call:
        questions = suites.sample_questions(args.when2call, args.each, args.part)
    arms = {name: run_arm(args, model, name, settings, questions) for name, settings in args.arms}
    print(table.scenario_table(arms, suites.scenario_ids(args.part)), end="\n\n")
    print(table.question_table(arms, questions) if questions else "When2Call was not run: no file was given.")
    for name, scores in arms.items():
        if scores.audit_log.exists():
            print(f"\n`{name}`. {repairs(scores.audit_log)}")


if __name__ == "__main__":
    main()
