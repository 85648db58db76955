"""What a run found. The terminal, the JSON file and the HTML page all show this one value."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from rawgate.commands.evaluation.intervals import Estimate, mean, share
from rawgate.commands.evaluation.judge import Judgement, judge
from rawgate.commands.evaluation.results import Key
from rawgate.commands.evaluation.run import Plan, Target, label
from rawgate.commands.evaluation.trial import Transcript, as_text, calls_in
from rawgate.core.request import Json
from rawgate.suites.task import Task

VERSION = 1
Word = Literal["better", "worse", "undecided"]


class Scores(Struct, frozen=True):
    tasks: int
    success: Estimate | None
    pass_k: Estimate | None
    invalid_calls: Estimate | None
    prompt_tokens: Estimate | None
    completion_tokens: Estimate | None
    seconds: Estimate | None
    # Of the tasks that expect `items`.
    precision: Estimate | None = None
    recall: Estimate | None = None
    duplicates: Estimate | None = None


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
    url: str = ""
    passing: dict[str, list[Json]] = {}  # by task, the messages of one trial that passed


class Outcome(Struct, frozen=True):
    """How one side of a comparison did on a task."""

    passes: int
    trials: int
    reason: str | None  # why the trial that is shown failed
    messages: list[Json]  # empty where an older report did not keep them


class Flip(Struct, frozen=True):
    task: str
    change: float  # in the share of trials that passed
    before: Outcome
    after: Outcome


class Comparison(Struct, frozen=True, kw_only=True):
    before: str
    after: str
    verdict: Word
    difference: Estimate  # in success
    tasks: int
    unpaired: int  # tasks that only one side ran, or that were edited in between
    more_tasks: int | None  # that would decide
    flips: list[Flip]  # the losses first
    before_scores: Scores


class Report(Struct, frozen=True):
    version: int
    suite: str
    url: str
    k: int
    tasks: int
    models: list[ModelReport]
    digests: dict[str, str] = {}  # of each task's question and expectations
    comparisons: list[Comparison] = []

    def label(self, model: ModelReport) -> str:
        return label(Target(model.url, model.model), [Target(other.url, other.model) for other in self.models])


class _Trial(NamedTuple):
    transcript: Transcript
    verdict: Judgement


def build(plan: Plan, saved: Mapping[Key, Transcript], stopped: Mapping[Target, str]) -> Report:
    models = [_model(target, plan, saved, stopped.get(target)) for target in plan.targets]
    digests = {task.id: task.goal_digest for task in plan.tasks}
    return Report(VERSION, plan.suite, plan.targets[0].url, plan.k, len(plan.tasks), models, digests)


def _model(target: Target, plan: Plan, saved: Mapping[Key, Transcript], unfinished: str | None) -> ModelReport:
    # A task counts once it has all k trials, or pass^k would flatter it.
    done = [
        (task, [_Trial(saved[key], judge(task, saved[key])) for key in keys])
        for task in plan.tasks
        if all(map(saved.__contains__, keys := plan.keys(target, task)))
    ]
    tags = sorted({tag for task, _ in done for tag in task.tags})
    passing = {
        task.id: [*task.messages, *trial.transcript.messages]
        for task, trials in done
        for trial in trials
        if trial.verdict.failure is None
    }
    return ModelReport(
        target.model,
        unfinished,
        _scores([trials for _, trials in done]),
        {tag: _scores([trials for task, trials in done if tag in task.tags]) for tag in tags},
        {task.id: _passes(trials) for task, trials in done},
        [failure for task, trials in done for failure in _failures(task, trials)],
        target.url,
        passing,
    )


def _passes(trials: Sequence[_Trial]) -> int:
    return sum(trial.verdict.failure is None for trial in trials)


def _scores(tasks: Sequence[Sequence[_Trial]]) -> Scores:
    def measured(name: str) -> Estimate | None:
        values = [[getattr(trial.transcript, name) for trial in trials] for trials in tasks]
        return mean([[value for value in each if value is not None] for each in values])

    verdicts = [[trial.verdict for trial in trials] for trials in tasks]
    items = [[verdict.items for verdict in each if verdict.items] for each in verdicts]
    return Scores(
        len(tasks),
        share([(_passes(trials), len(trials)) for trials in tasks]),
        share([(_passes(trials) == len(trials), 1) for trials in tasks]),
        share([(sum(v.invalid_calls for v in each), sum(v.calls for v in each)) for each in verdicts]),
        measured("prompt_tokens"),
        measured("completion_tokens"),
        measured("seconds"),
        mean([[score.precision for score in each] for each in items], most=1),
        mean([[score.recall for score in each] for each in items], most=1),
        mean([[len(score.duplicates) for score in each] for each in items]),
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
