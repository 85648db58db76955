"""`rawgate eval` from its options to its exit status."""

import io
import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import structs
from rich.console import Console

from rawgate.commands.evaluation import display, results
from rawgate.commands.evaluation.comparison import comparisons, read_baseline
from rawgate.commands.evaluation.endpoint import Endpoint
from rawgate.commands.evaluation.report import Report, build
from rawgate.commands.evaluation.run import Plan, run
from rawgate.core.errors import ConfigError
from rawgate.suites.loading import schema_flaws

STDOUT = Path("-")


@dataclass(frozen=True)
class Files:
    results: Path
    json: Path | None
    html: Path | None

    def check(self, suite: Path, against: Path | None) -> None:
        """Before the run, which may take hours."""
        taken = {suite.resolve(): "the suite"}
        if against:
            taken[against.resolve()] = "the report of --against"
        for option, path in (("--results", self.results), ("--json", self.json), ("--html", self.html)):
            if path is None or (option, path) == ("--json", STDOUT):
                continue
            if (owner := taken.setdefault(path.resolve(), option)) != option:
                raise ConfigError(f"{option}: {path} is also {owner}. Name another file.")
            if path.is_dir():
                raise ConfigError(f"{option}: {path} is a folder. Name a file.")
            with results.writing(path):
                path.parent.mkdir(parents=True, exist_ok=True)


def evaluate(
    plan: Plan,
    endpoints: Mapping[str, Endpoint],
    files: Files,
    fresh: bool,
    min_pass: float | None,
    against: Path | None,
) -> int:
    if min_pass is not None and not 0 <= min_pass <= 1:
        raise ConfigError("--min-pass: expected a share from 0 to 1, such as 0.9.")
    baseline = read_baseline(against, plan.tasks) if against else None
    log = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    for flaw in schema_flaws(plan.tasks):
        log.print(f"Warning: {plan.suite}: calls are not checked against this part of the schema of {flaw}")
    if fresh and (old := results.set_aside(files.results)):
        log.print(f"The earlier results are now in {old}.")
    with results.appending(files.results) as store:
        try:
            stopped = run(plan, endpoints, store, log, strictly=min_pass is not None or baseline is not None)
            report = build(plan, store.saved, stopped)
        except KeyboardInterrupt:
            log.print(f"Stopped. The trials so far are in {files.results}; the same command resumes.")
            return 130
    report = structs.replace(report, comparisons=comparisons(report, baseline))
    _publish(report, files)
    if baseline and len(report.comparisons) < len(report.models) and not stopped:
        log.print(f"rawgate: {baseline.name} has no finished task to compare a model with. Make the baseline again.")
        return 2
    return _status(report, min_pass, log)


def _publish(report: Report, files: Files) -> None:
    encoded = json.dumps(msgspec.to_builtins(report), indent=2)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a narrow locale must not cost the report
    if files.json == STDOUT:
        print(encoded)
    else:
        display.show(report, Console(markup=False, highlight=False, emoji=False))
    for path, text in ((files.json, encoded + "\n"), (files.html, files.html and display.page(report))):
        if path and text and path != STDOUT:
            with results.writing(path):
                path.write_text(text, "utf-8")


def _status(report: Report, min_pass: float | None, log: Console) -> int:
    status = int(any(comparison.verdict == "worse" for comparison in report.comparisons))
    for model in report.models:
        name = report.label(model)
        steady = sum(passes == report.k for passes in model.passes.values())
        if model.unfinished:
            log.print(f"rawgate: {name} finished {model.overall.tasks} of {report.tasks} tasks: {model.unfinished}")
            status = 2
        elif min_pass is not None and steady / report.tasks < min_pass:
            log.print(f"{name}: pass^{report.k} is {steady} of {report.tasks}, below --min-pass {min_pass:g}.")
            status = max(status, 1)
    if status == 2:
        log.print("What did not run is not scored. Check --url, --model and --api-key; the same command resumes.")
    return status
