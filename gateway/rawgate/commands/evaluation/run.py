"""Runs the trials that the results file does not hold yet, one model after another."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from rawgate.commands.evaluation.endpoint import Endpoint, Unavailable
from rawgate.commands.evaluation.origin import Origin
from rawgate.commands.evaluation.results import Key, Results
from rawgate.commands.evaluation.trial import attempt
from rawgate.suites.task import Task


@dataclass(frozen=True)
class Plan:
    suite: str
    url: str
    models: Sequence[str]
    tasks: Sequence[Task]
    k: int

    def keys(self, model: str, task: Task) -> list[Key]:
        digest = task.digest
        return [Key(self.url, model, task.id, digest, trial) for trial in range(1, self.k + 1)]


def run(plan: Plan, endpoint: Endpoint, results: Results, console: Console, *, strictly: bool) -> dict[str, str]:
    """Gives the reason for each model that could not finish. A strict run reuses no trial of unproven origin."""
    origins = {model: endpoint.origin(model) for model in plan.models}
    for model, origin in origins.items():
        _forget_stale(model, origin, plan, results, console, strictly)
    todo = {
        model: [(task, key) for task in plan.tasks for key in plan.keys(model, task) if key not in results.saved]
        for model in plan.models
    }
    each, stopped = len(plan.tasks) * plan.k, {}
    if reused := sum(each - len(trials) for trials in todo.values()):
        console.print(f"Reusing {reused} of {each * len(todo)} trials from {results.path}. --fresh runs them again.")
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console) as progress:
        for model, trials in todo.items():
            bar = progress.add_task(model, total=each, completed=each - len(trials))
            try:
                if trials:
                    _make_ready(model, plan, endpoint, console)
                for task, key in trials:
                    transcript = attempt(task, model, endpoint)
                    _require_unchanged(model, origins[model], endpoint)
                    results.add(key, transcript, origins[model].digest)
                    progress.advance(bar)
            except Unavailable as error:
                stopped[model] = str(error)
    return stopped


def _forget_stale(model: str, origin: Origin, plan: Plan, results: Results, console: Console, strictly: bool) -> None:
    saved = {key: results.origins[key] for task in plan.tasks for key in plan.keys(model, task) if key in results.saved}
    stale = [key for key, digest in saved.items() if not origin.admits(digest, strictly=strictly)]
    unproven = [key for key, digest in saved.items() if not origin.admits(digest, strictly=True)]
    for key in stale:
        results.forget(key)
    if stale:
        cause = "--min-pass needs proof that the same weights and settings served them"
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


def _make_ready(model: str, plan: Plan, endpoint: Endpoint, console: Console) -> None:
    # Not only the previous model: a run that was killed may have left any of them in memory.
    for other in plan.models:
        if other != model and not endpoint.unload(other):
            console.print(f"Warning: {plan.url} did not unload {other}, so it shares the memory with {model}.")
    endpoint.check(model)  # so that no trial's time includes loading
