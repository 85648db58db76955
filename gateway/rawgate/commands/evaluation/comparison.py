"""Compares two runs of one suite, task by task."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from rawgate.commands.evaluation.intervals import paired, tasks_to_decide
from rawgate.commands.evaluation.report import VERSION, Comparison, Flip, ModelReport, Outcome, Report, Word
from rawgate.core.documents import read_lines
from rawgate.core.errors import ConfigError
from rawgate.suites.task import Task


@dataclass(frozen=True)
class Baseline:
    """A report of an earlier run."""

    name: str
    report: Report


@dataclass(frozen=True)
class Side:
    label: str
    model: ModelReport
    k: int

    def share(self, task: str) -> float:
        return self.model.passes[task] / self.k

    def outcome(self, task: str, *, passing: bool) -> Outcome:
        """With a trial that passed, or one that failed."""
        passes = self.model.passes[task]
        if passing:
            return Outcome(passes, self.k, None, self.model.passing.get(task, []))
        failure = next((failure for failure in self.model.failures if failure.task == task), None)
        return Outcome(passes, self.k, (failure and failure.reason) or None, failure.messages if failure else [])


def read_baseline(path: Path, tasks: Sequence[Task]) -> Baseline:
    """Before the run, which may take hours."""
    try:
        report = msgspec.json.decode(read_lines(path), type=Report)
    except msgspec.MsgspecError as error:
        raise ConfigError(f"--against: {path} is no report that --json wrote: {error}.") from None
    if report.version != VERSION:
        raise ConfigError(f"--against: {path} has version {report.version}, and only {VERSION} can be read.")
    ran = {task for model in report.models for task in model.passes}
    if not any(task.id in ran and report.digests.get(task.id, task.goal_digest) == task.goal_digest for task in tasks):
        raise ConfigError(f"--against: {path} has none of this suite's tasks as they are now. Make the baseline again.")
    return Baseline(path.name, report)


def comparisons(report: Report, baseline: Baseline | None) -> list[Comparison]:
    """Each model against itself in the baseline, else against the first there. With no baseline, against the first."""
    sides = [Side(report.label(model), model, report.k) for model in report.models]
    if baseline is None:
        found = [compare(sides[0], side, set()) for side in sides[1:]]
    else:
        old = baseline.report
        changed = {task for task, digest in report.digests.items() if old.digests.get(task, digest) != digest}
        found = [compare(_counterpart(side.model, baseline), side, changed) for side in sides]
    return [comparison for comparison in found if comparison]


def _counterpart(model: ModelReport, baseline: Baseline) -> Side:
    old = baseline.report
    nearest = min(old.models, key=lambda other: (other.model != model.model, other.url != model.url))
    return Side(f"{old.label(nearest)} in {baseline.name}", nearest, old.k)


def compare(before: Side, after: Side, changed: set[str]) -> Comparison | None:
    """None if they share no task."""
    tasks = [task for task in after.model.passes if task in before.model.passes and task not in changed]
    if not tasks:
        return None
    differences = [after.share(task) - before.share(task) for task in tasks]
    difference = paired(differences)
    verdict: Word = "undecided"
    if (difference.low or 0) > 0:
        verdict = "better"
    elif (difference.high or 0) < 0:
        verdict = "worse"
    flips = [
        Flip(task, change, before.outcome(task, passing=change < 0), after.outcome(task, passing=change > 0))
        for task, change in zip(tasks, differences, strict=True)
        if change
    ]
    return Comparison(
        before=before.label,
        after=after.label,
        verdict=verdict,
        difference=difference,
        tasks=len(tasks),
        unpaired=len(after.model.passes.keys() | before.model.passes.keys()) - len(tasks),
        more_tasks=tasks_to_decide(differences) if verdict == "undecided" else None,
        flips=sorted(flips, key=lambda flip: flip.change),
        before_scores=before.model.overall,
    )
