"""95% intervals for statistics of agreement. The same rows always give the same interval."""

import math
from collections.abc import Callable

import numpy as np

from evalflow.analysis.aggregates import Floats, Interval, student, wilson
from evalflow.analysis.measures import calibration_error, calibration_noise

Measure = Callable[[Floats, Floats], float]

_GROUPS = 30
_MANY_ROWS = 5_000


def resampled_interval(
    measure: Measure, value: float, lowest: float, scores: Floats, labels: Floats
) -> Interval:
    """For a statistic that runs from `lowest` to 1.

    It is Wilson's interval for a share with the same variance, so that it stays within the range
    and leans away from its ends.
    """
    groups = min(len(scores), _GROUPS)
    width = 1 - lowest
    share = min(max((value - lowest) / width, 0), 1)
    variance = _variance(measure, scores, labels, groups) / width**2
    if variance > 1e-18 and 1e-12 < share < 1 - 1e-12:
        rows = share * (1 - share) / variance
    else:  # No row disagreed, which proves only as much as there are rows that could have.
        rows = len(labels) - int(np.unique(labels, return_counts=True)[1].max())
    low, high = (lowest + width * end for end in wilson(share, rows, groups - 1))
    return min(low, value), max(high, value)


def _variance(measure: Measure, scores: Floats, labels: Floats, groups: int) -> float:
    """Deal the rows into groups and leave out each in turn: 30 calls, not a bootstrap's 1,000."""
    dealt = np.random.default_rng(0).permutation(len(scores)) % groups
    if len(scores) > _MANY_ROWS:  # Each group then serves as a sample of its own, in one pass.
        alone = [measure(scores[dealt == n], labels[dealt == n]) for n in range(groups)]
        if not np.isnan(alone).any():
            return float(np.var(alone, ddof=1)) / groups
    without = [measure(scores[dealt != n], labels[dealt != n]) for n in range(groups)]
    return float(np.var(without)) * (groups - 1)


def calibration_interval(scores: Floats, labels: Floats) -> Interval:
    """Noise only ever adds to this error, so the lower end allows for all that it could add."""
    error = calibration_error(scores, labels)
    shares, gaps, noise = calibration_noise(scores, labels)
    between = shares @ (np.abs(gaps) - error) ** 2 / len(scores)
    half = student(len(scores) - 1) * math.sqrt(shares**2 @ noise**2 + between)
    added = math.sqrt(2 / math.pi) * float(shares @ noise)
    return max(error - added - half, 0), min(error + half, 1)
