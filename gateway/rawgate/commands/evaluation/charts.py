"""Where the HTML report's marks stand."""

import math
from dataclasses import dataclass

from rawgate.commands.evaluation.intervals import Estimate
from rawgate.commands.evaluation.report import Report

_TICKS = 4


@dataclass(frozen=True)
class Point:
    """A model in the chart of success against seconds."""

    label: str
    colour: int | None  # None for a model of an earlier report
    success: Estimate
    seconds: float


def points(report: Report) -> list[Point]:
    scored = [(report.label(model), index, model.overall) for index, model in enumerate(report.models)]
    labels = {label for label, _, _ in scored}
    earlier = {each.before: each.before_scores for each in report.comparisons if each.before not in labels}
    return [
        Point(label, colour, scores.success, scores.seconds.value)
        for label, colour, scores in [*scored, *((label, None, scores) for label, scores in earlier.items())]
        if scores.success and scores.seconds
    ]


def ticks(most: float) -> list[float]:
    """Round numbers from zero to beyond `most`."""
    least_step = max(most, 0.001) * 1.15 / _TICKS
    power = 10 ** math.floor(math.log10(least_step))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least_step)
    return [step * number for number in range(_TICKS + 1)]
