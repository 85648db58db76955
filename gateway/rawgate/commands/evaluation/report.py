"""What a run found. The terminal, the JSON file and the HTML page all show this one value."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from rawgate.commands.evaluation.intervals import Estimate, mean, share
from rawgate.commands.evaluation.judge import Verdict, judge
from rawgate.commands.evaluation.results import Key
from rawgate.commands.evaluation.run import Plan
from rawgate.commands.evaluation.trial import Transcript, as_text, calls_in
from rawgate.core.request import Json
from rawgate.suites.task import Task

VERSION = 1


class Scores(Struct, frozen=True):
    tasks: int
    success: Estimate | None
    pass_k: Estimate | None
    invalid_calls: Estimate | None
    prompt_tokens: Estimate | None
    completion_tokens: Estimate | None
    seconds: Estimate | None


class Failure(Struct, frozen=True):
    """The trials of one task that failed in the very same way."""

    task: str
    trials: list[int]
    reason: str
    messages: list[Json]


class ModelReport(Struct, frozen=True):
    model: str
    unfinished: str | None
    overall: Scores
    tags: dict[str, Scores]
    passes: dict[str, int]  # of k, by task
    failures: list[Failure]


class Report(Struct, frozen=True):
    version: int
    suite: str
    url: str
    k: int
    tasks: int
    models: list[ModelReport]


class _Trial(NamedTuple):
    transcript: Transcript
    verdict: Verdict


def build(plan: Plan, saved: Mapping[Key, Transcript], stopped: Mapping[str, str]) -> Report:
    models = [_model(model, plan, saved, stopped.get(model)) for model in plan.models]
    return Report(VERSION, plan.suite, plan.url, plan.k, len(plan.tasks), models)


def _model(model: str, plan: Plan, saved: Mapping[Key, Transcript], unfinished: str | None) -> ModelReport:
    # A task counts once it has all k trials, or pass^k would flatter it.
    done = [
        (task, [_Trial(saved[key], judge(task, saved[key])) for key in keys])
        for task in plan.tasks
        if all(map(saved.__contains__, keys := plan.keys(model, task)))
    ]
    tags = sorted({tag for task, _ in done for tag in task.tags})
    return ModelReport(
        model,
        unfinished,
        _scores([trials for _, trials in done]),
        {tag: _scores([trials for task, trials in done if tag in task.tags]) for tag in tags},
        {task.id: _passes(trials) for task, trials in done},
        [failure for task, trials in done for failure in _failures(task, trials)],
    )


def _passes(trials: Sequence[_Trial]) -> int:
    return sum(trial.verdict.failure is None for trial in trials)


def _scores(tasks: Sequence[Sequence[_Trial]]) -> Scores:
    def measured(name: str) -> Estimate | None:
        values = [[getattr(trial.transcript, name) for trial in trials] for trials in tasks]
        return mean([[value for value in each if value is not None] for each in values])

    verdicts = [[trial.verdict for trial in trials] for trials in tasks]
    return Scores(
        len(tasks),
        share([(_passes(trials), len(trials)) for trials in tasks]),
        share([(_passes(trials) == len(trials), 1) for trials in tasks]),
        share([(sum(v.invalid_calls for v in each), sum(v.calls for v in each)) for each in verdicts]),
        measured("prompt_tokens"),
        measured("completion_tokens"),
        measured("seconds"),
    )


def _failures(task: Task, trials: Sequence[_Trial]) -> list[Failure]:
    alike: dict[object, Failure] = {}
    for number, (transcript, verdict) in enumerate(trials, 1):
        if verdict.failure:
            failure = Failure(task.id, [], verdict.failure, [*task.messages, *transcript.messages])
            alike.setdefault((verdict.failure, *turns(transcript.messages)), failure).trials.append(number)
    return list(alike.values())


def turns(messages: Sequence[Json]) -> Iterator[tuple[str, str]]:
    """Who said what, for reading."""
    for message in messages:
        if reasoning := message.get("reasoning") or message.get("reasoning_content"):
            yield "reasoning", as_text(reasoning)
        if message.get("content") or not message.get("tool_calls"):
            yield message["role"], as_text(message.get("content") or "(empty)")
        yield from (("call", str(call)) for call in calls_in(message))
