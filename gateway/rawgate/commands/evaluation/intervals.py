"""95% intervals. Trials of one task tend to agree, so the sample is the tasks, however often each is tried."""

import math
import statistics
from collections.abc import Sequence

from msgspec import Struct

NOTABLE_CHANGE = 0.1
_NO_CHANGE = 1e-9
_Z = 1.96
# Student's t by degrees of freedom. Between two entries the wider one is taken.
_T = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447, 7: 2.365, 9: 2.262, 14: 2.145, 29: 2.045, 99: 1.984}


class Estimate(Struct, frozen=True):
    value: float
    low: float | None = None
    high: float | None = None


def share(tasks: Sequence[tuple[int, int]]) -> Estimate | None:
    """From each task's (hits, tries). Wilson's interval, as wide as if a task's tries always agreed."""
    if not (total := sum(tries for _, tries in tasks)):
        return None
    value = sum(hits for hits, _ in tasks) / total
    size = total**2 / sum(tries**2 for _, tries in tasks)  # Kish: the number of tasks, if they weigh the same
    centre, scale = value + _Z**2 / (2 * size), 1 + _Z**2 / size
    reach = _Z * math.sqrt(value * (1 - value) / size + (_Z / (2 * size)) ** 2)
    return Estimate(value, (centre - reach) / scale if value else 0, (centre + reach) / scale if value < 1 else 1)


def mean(tasks: Sequence[Sequence[float]], most: float = math.inf) -> Estimate | None:
    """From each task's measurements. Student's interval over the tasks' own means."""
    means = [statistics.fmean(values) for values in tasks if values]
    if len(means) < 2:
        return Estimate(means[0]) if means else None
    value = statistics.fmean(means)
    reach = _t(len(means)) * statistics.stdev(means) / math.sqrt(len(means))
    return Estimate(value, max(value - reach, 0), min(value + reach, most))


def paired(differences: Sequence[float]) -> Estimate:
    """From each task's change in success, between -1 and 1."""
    size = len(differences)
    total = sum(differences)
    low, high = _paired_bounds(size, total, sum(change**2 for change in differences))
    value = total / size
    return Estimate(value, max(min(low, value), -1), min(max(high, value), 1))


def tasks_to_decide(differences: Sequence[float]) -> int:
    """About how many more tasks would decide, if they went as these did. With no change, for one of ten points."""
    size = len(differences)
    change = abs(sum(differences)) / size
    square = sum(each**2 for each in differences) / size
    if change < _NO_CHANGE:
        change = NOTABLE_CHANGE
        square += NOTABLE_CHANGE
    needed = size
    while _paired_bounds(needed, change * needed, square * needed)[0] <= 0:
        needed += 1 + needed // 20
    return needed - size


def _paired_bounds(size: int, total: float, squares: float) -> tuple[float, float]:
    """Bonett and Price's interval, which adds one win and one loss, so that a few equal flips decide nothing."""
    centre = total / (size + 2)
    variance = (squares + 2) / (size + 2) - centre**2
    reach = _t(max(size, 2)) * math.sqrt(variance / (size + 2))
    return centre - reach, centre + reach


def _t(size: int) -> float:
    return _T[max(freedom for freedom in _T if freedom < size)]
