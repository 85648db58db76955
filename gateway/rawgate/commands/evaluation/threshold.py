"""Chooses `min_call_probability` from how tasks went with their call and without it."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

_MOST_LOST = 0.25  # of the right calls; on tasks that mostly want none, never calling would score best
_SUREST = 1 - 1e-7  # servers reckon in 32 bits


class Weighed(NamedTuple):
    """A task whose reply began with a call."""

    probability: float
    with_call: float  # the share of its trials that passed
    in_words: float


def best_threshold(tasks: Sequence[Weighed]) -> float | None:
    """The lowest of those that pass the most, or None if none gains. It lies midway between two tasks in log-odds."""
    odds = sorted({_log_odds(task.probability) for task in tasks})
    may_lose = _MOST_LOST * sum(task.with_call for task in tasks)
    best = None
    most = 0.0
    for below, above in pairwise([*odds, _log_odds(1)]):
        changes = [task.in_words - task.with_call for task in tasks if _log_odds(task.probability) <= below]
        if -sum(min(change, 0) for change in changes) > may_lose:
            break
        gain = sum(changes)
        if gain > most and below < above:
            best = _shortest_between(below, above)
            most = gain
    return best


def _shortest_between(below: float, above: float) -> float:
    """A probability in the middle half, with few digits."""
    low, middle, high = (1 / (1 + math.exp(-(below + (above - below) * share))) for share in (0.25, 0.5, 0.75))
    return next((round(middle, digits) for digits in range(1, 12) if low <= round(middle, digits) <= high), middle)


def _log_odds(probability: float) -> float:
    bounded = min(max(probability, 1 - _SUREST), _SUREST)
    return math.log(bounded / (1 - bounded))
