"""`rawgate eval --fit`: chooses settings on one half of a suite, and judges them on the other."""

import hashlib
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from rawgate.commands.evaluation.comparison import Side, compare
from rawgate.commands.evaluation.report import Comparison, build
from rawgate.commands.evaluation.results import Key
from rawgate.commands.evaluation.run import Plan
from rawgate.commands.evaluation.threshold import Weighed, best_threshold
from rawgate.commands.evaluation.trial import Transcript
from rawgate.core.errors import ConfigError
from rawgate.core.request import Json
from rawgate.suites.task import Task

LEAST_TASKS = 12  # with under six kept back, no gain can be told from chance
_FEW_TOOLS = 6  # tool search shows that many in any case

Run = Callable[[Plan, str], dict[Key, Transcript]]  # runs a plan under a title, and gives all saved trials


@dataclass(frozen=True)
class Settings:
    """None leaves a setting as the entry has it."""

    thinking: bool | None = None
    tool_search: bool | None = None
    min_call_probability: float | None = None

    def config(self) -> Json:
        given = {
            "thinking": self.thinking,
            "tool_search": self.tool_search,
            "min_call_probability": self.min_call_probability or None,
        }
        return {key: value for key, value in given.items() if value is not None}


@dataclass(frozen=True)
class Abilities:
    """Of the model and its server."""

    thinks: bool
    has_logprobs: bool


@dataclass(frozen=True)
class Fitted:
    tried: list[tuple[str, float]]  # each setting, and its gain in tasks on the first half
    settings: Settings
    comparison: Comparison | None  # on the half that was kept back; None if no setting gained on the first


@dataclass(frozen=True)
class _Scored:
    side: Side
    transcripts: dict[str, list[Transcript]]

    @property
    def passed(self) -> float:
        return sum(map(self.side.share, self.transcripts))


def halves(tasks: Sequence[Task]) -> tuple[list[Task], list[Task]]:
    """Splits the tasks. Those with the same question stay together, so that none is seen before."""
    questions = sorted({_question(task) for task in tasks}, key=lambda text: hashlib.sha256(text.encode()).digest())
    if len(questions) < LEAST_TASKS:
        raise ConfigError(
            f"--fit needs at least {LEAST_TASKS} different questions, and the suite has {len(questions)}. "
            "With 60 or more it can tell a gain from chance."
        )
    first = set(questions[: len(questions) // 2])
    training = [task for task in tasks if _question(task) in first]
    kept_back = [task for task in tasks if _question(task) not in first]
    return training, kept_back


def _question(task: Task) -> str:
    asked = [message["content"] for message in task.messages if message["role"] == "user"]
    return " ".join(str(asked[-1:]).casefold().split())


class Fitter:
    def __init__(self, plan: Plan, abilities: Abilities, run: Run) -> None:
        self._plan = plan
        self._abilities = abilities
        self._run = run
        self._training, self._kept_back = halves(plan.tasks)

    def fit(self) -> Fitted:
        """Each setting is tried on top of those that have gained. The threshold is last, since the others move it."""
        plain = Settings(min_call_probability=0 if self._abilities.has_logprobs else None)
        settings = plain
        best = self._score(self._training, settings, "as it is")
        tried = []
        for name, change in self._changes(best):
            candidate = replace(settings, **change)
            scored = self._score(self._training, candidate, name)
            tried.append((name, scored.passed - best.passed))
            if scored.passed > best.passed:
                settings = candidate
                best = scored
        threshold, gain = self._threshold(settings, best)
        if self._abilities.has_logprobs:
            tried.append(("min_call_probability", gain))
        if threshold:
            settings = replace(settings, min_call_probability=threshold)
        if settings == plain:
            return Fitted(tried, settings, None)
        before = self._score(self._kept_back, plain, "kept back, as it is")
        after = self._score(self._kept_back, settings, "kept back, fitted")
        return Fitted(tried, settings, compare(before.side, after.side, set()))

    def _changes(self, plain: _Scored) -> Iterator[tuple[str, Json]]:
        if self._abilities.thinks:
            messages = [m for trials in plain.transcripts.values() for trial in trials for m in trial.messages]
            has_thought = any(message.get("reasoning") or message.get("reasoning_content") for message in messages)
            yield f"thinking: {str(not has_thought).lower()}", {"thinking": not has_thought}
        if any(len(task.tools) > _FEW_TOOLS for task in self._training):
            yield "tool_search: true", {"tool_search": True}

    def _threshold(self, settings: Settings, best: _Scored) -> tuple[float | None, float]:
        """One more run shows how each task goes without its call, and so how every threshold would do."""
        probabilities = {}
        for task in self._training:
            found = [trial.call_probability for trial in best.transcripts[task.id] if trial.call_probability]
            if found and task.messages[-1]["role"] == "user":
                probabilities[task.id] = statistics.fmean(found)
        calling = [task for task in self._training if task.id in probabilities]
        if all(best.side.share(task.id) == 1 for task in calling):
            return None, 0
        in_words = self._score(calling, replace(settings, min_call_probability=1), "min_call_probability")
        weighed = [Weighed(p, best.side.share(task), in_words.side.share(task)) for task, p in probabilities.items()]
        threshold = best_threshold(weighed)
        return threshold, sum(each.in_words - each.with_call for each in weighed if each.probability < (threshold or 0))

    def _score(self, tasks: Sequence[Task], settings: Settings, title: str) -> _Scored:
        plan = replace(self._plan, tasks=[self._under(settings, task) for task in tasks])
        saved = self._run(plan, title)
        [target] = plan.targets
        transcripts = {task.id: [saved[key] for key in plan.keys(target, task)] for task in plan.tasks}
        [model] = build(plan, saved, {}).models
        return _Scored(Side(title.removeprefix("kept back, "), model, plan.k), transcripts)

    def _under(self, settings: Settings, task: Task) -> Task:
        tuning = {
            "min_call_probability": settings.min_call_probability,
            "tool_search": settings.tool_search,
        }
        request: Json = {} if settings.thinking is None else {"enable_thinking": settings.thinking}
        return structs.replace(task, request=request | task.request | {"rawgate": tuning})
