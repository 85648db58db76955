"""Runs the trials that the results file does not hold yet, one model after another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from rawgate.commands.evaluation.endpoint import Endpoint, Unavailable
from rawgate.commands.evaluation.origin import Origin
from rawgate.commands.evaluation.results import Key, Results
from rawgate.commands.evaluation.trial import attempt
from rawgate.suites.task import Task


class Target(NamedTuple):
    url: str
    model: str


@dataclass(frozen=True)
class Plan:
    suite: str
    targets: Sequence[Target]
    tasks: Sequence[Task]
    k: int

    def keys(self, target: Target, task: Task) -> list[Key]:
        digest = task.digest
        return [Key(*target, task.id, digest, trial) for trial in range(1, self.k + 1)]

    def trials(self, target: Target) -> list[tuple[Task, Key]]:
        return [(task, key) for task in self.tasks for key in self.keys(target, task)]

    def label(self, target: Target) -> str:
        return label(target, self.targets)


def label(target: Target, targets: Sequence[Target]) -> str:
    """The model's name, with its endpoint where a run has several."""
    has_one_url = all(other.url == target.url for other in targets)
    return target.model if has_one_url else f"{target.model} at {target.url.partition('://')[2]}"


def run(
    plan: Plan, endpoints: Mapping[str, Endpoint], results: Results, console: Console, *, strictly: bool
) -> dict[Target, str]:
    """Gives the reason for each model that could not finish. A strict run reuses no trial of unproven origin."""
    origins = {target: endpoints[target.url].origin(target.model) for target in plan.targets}
    todo = {}
    for target, origin in origins.items():
        _forget_stale(target, origin, plan, results, console, strictly)
        todo[target] = [(task, key) for task, key in plan.trials(target) if key not in results.saved]
    each = len(plan.tasks) * plan.k
    reused = sum(each - len(trials) for trials in todo.values())
    if reused:
        console.print(f"Reusing {reused} of {each * len(todo)} trials from {results.path}. --fresh runs them again.")
    stopped = {}
    with progress_bars(console) as progress:
        for target, trials in todo.items():
            endpoint = endpoints[target.url]
            bar = progress.add_task(plan.label(target), total=each, completed=each - len(trials))
            try:
                if trials:
                    _make_ready(target, plan, endpoints, console)
                for task, key in trials:
                    transcript = attempt(task, target.model, endpoint)
                    _require_unchanged(target.model, origins[target], endpoint)
                    results.add(key, transcript, origins[target].digest)
                    progress.advance(bar)
            except Unavailable as error:
                stopped[target] = str(error)
    return stopped


def progress_bars(console: Console) -> Progress:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    return Progress(*columns, console=console)


def _forget_stale(
    target: Target, origin: Origin, plan: Plan, results: Results, console: Console, strictly: bool
) -> None:
    model = plan.label(target)
    saved = {key: results.origins[key] for _, key in plan.trials(target) if key in results.saved}
    stale = [key for key, digest in saved.items() if not origin.admits(digest, strictly=strictly)]
    unproven = [key for key, digest in saved.items() if not origin.admits(digest, strictly=True)]
    for key in stale:
        results.forget(key)
    if stale:
        cause = "a check needs proof that the same weights and settings served them"
        if any(not origin.admits(saved[key], strictly=False) for key in stale):
            cause = "the model, its server or its settings have changed"
        console.print(f"{model}: {len(stale)} saved trials run again, since {cause}.")
    if reused := len(unproven) - len(stale):
        console.print(f"{model}: nothing shows that {reused} saved trials came from the weights that are served now.")


def _require_unchanged(model: str, origin: Origin, endpoint: Endpoint) -> None:
    """Or one score would mix two models."""
    if not origin.tracks_weights:
        return
    now = endpoint.origin(model)
    if now.tracks_weights and now != origin:
        raise Unavailable(f"{endpoint.url} changed the model, its server or its settings during the run.")


def _make_ready(target: Target, plan: Plan, endpoints: Mapping[str, Endpoint], console: Console) -> None:
    """Unloads every other model, since a run that was killed may have left any of them in memory."""
    endpoint = endpoints[target.url]
    for other in plan.targets:
        # Two endpoints may be a gateway and its server, and two names may be entries for one model.
        if other.model == target.model or (other.url == target.url and endpoint.are_one(other.model, target.model)):
            continue
        if not endpoints[other.url].unload(other.model):
            console.print(f"Warning: {other.url} did not unload {other.model}, so it may share the memory.")
    endpoint.check(target.model)  # so that no trial's time includes loading
