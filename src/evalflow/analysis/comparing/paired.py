"""The mean difference between two runs' scores of the same rows, and how sure it is.

Rows of one group count as one draw. The p-value is the paired t-test's, unless the exact test that
flips each draw's sign gives more: alone, the t-test would make much of three rows that agree.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, ndtr, ndtri, stdtr, stdtrit

from evalflow.analysis.aggregates import Codes, Floats
from evalflow.metrics import Direction

Integers = NDArray[np.intp]

ALPHA = 0.05
POWER = 0.8
_MOST_FLIPPED, _LARGEST = 20, 8
# Twice the kurtosis of a normal distribution.
_HEAVY_TAILS = 6


@dataclass(frozen=True)
class Paired:
    """`difference` is the variant's mean less the baseline's. Each `alpha` is two-sided."""

    rows: int
    groups: int
    # How many of the groups differ at all.
    changed: int
    is_identical: bool
    baseline: float
    difference: float
    p_value: float
    error: float
    # The standard error, allowing for a large change too rare to have been seen.
    wary_error: float
    # What to expect of the standard error on other such rows.
    usual_error: float
    freedom: float
    # For all-or-nothing scores the gap between the two, and otherwise 0.
    step: float
    # That, or else the size of the few changes that make up most of the variance.
    jump: float

    def gain(self, direction: Direction) -> float:
        """Return the difference, signed so that more is better."""
        return -self.difference if direction == "lower" else self.difference

    def interval(self, alpha: float = ALPHA) -> tuple[float, float] | None:
        """It leaves out zero exactly when the p-value is under `alpha`. One group gives none."""
        if self.groups < 2:
            return None
        quantile, size = -float(stdtrit(self.freedom, alpha / 2)), abs(self.difference)
        inward = outward = quantile * self.wary_error
        if self.p_value >= alpha:
            inward = outward = max(outward, size)
        elif inward >= size:
            inward = quantile * self.error
        near, far = size - inward, size + outward
        if self.step:
            near, far = max(near, -self.step), min(far, self.step)
        return (near, far) if self.difference >= 0 else (-far, 0 - near)

    def smallest_drop(self, alpha: float = ALPHA) -> float:
        """Return the change that these rows would show four times in five: inf if none."""
        if self.groups < fewest_groups(alpha):
            return math.inf
        reach = float(stdtrit(self.freedom, POWER) - stdtrit(self.freedom, alpha / 2))
        # Scores that move by jumps do not change a little in every row, so a change brings noise.
        own = reach**2 * self.jump / self.groups / 2
        return own + math.hypot(own, reach * self.usual_error)

    def rows_needed(self, alpha: float = ALPHA) -> int | None:
        """Return how many rows would show a difference of this size four times in five."""
        if not self.difference or self.groups < 2:
            return None
        quantile, size = -float(ndtri(alpha / 2)), abs(self.difference)
        growth = max(
            ((quantile + ndtri(POWER)) * self.usual_error / size) ** 2
            + quantile**2 / 2 / (self.freedom + 1)  # What Student's t costs over the normal.
            + self.step / size / self.rows,  # And the exact test over that.
            fewest_groups(alpha) / self.changed,
            1.1,
        )
        rows = math.ceil(self.rows * growth)
        unit = 10 ** max(len(str(rows)) - 2, 0)
        return int(-(-rows // unit) * unit)


def paired(
    baseline: Floats,
    variant: Floats,
    groups: Codes | None = None,
    scale: tuple[float, float] | None = None,
) -> Paired | None:
    """Compare aligned scores, leaving out rows where either is NaN. None if that leaves none.

    `groups` numbers each row's group from 0. `scale` is the metric's range.
    """
    both = ~(np.isnan(baseline) | np.isnan(variant))
    if not (rows := int(both.sum())):
        return None
    baseline, variant = baseline[both], variant[both]
    changes = variant - baseline
    changes[np.abs(changes) <= 1e-12 * np.abs(baseline)] = 0
    sums: Floats = changes
    sizes: Floats = np.ones(rows)
    if groups is not None:
        counts = np.bincount(groups[both])
        sums = np.bincount(groups[both], changes)[counts > 0].astype(float)
        sizes = counts[counts > 0].astype(float)
    mean, moved = float(changes.mean()), sums[sums != 0]
    step = _step(baseline, variant, scale)
    p_value, error, wary_error, freedom, jump = 1.0, math.inf, math.inf, 0.0, step
    if len(sums) > 1:
        shares = sizes / rows
        # Bell and McCaffrey's correction: a large group pulls the mean towards itself.
        residuals = (sums - sizes * mean) / np.sqrt(1 - shares)
        error, freedom = math.sqrt((residuals**2).sum()) / rows, _freedom(shares)
        rare = step or _rare_change(residuals)
        wary_error = math.hypot(error, math.sqrt(2) * rare / rows)
        jump = rare if groups is None else step or _rare_change(changes - mean)
        p_value = max(_student(mean, error, freedom), _sign_flips(moved, bool(np.ptp(sizes) == 0)))
    return Paired(
        rows=rows,
        groups=len(sums),
        changed=len(moved),
        is_identical=not changes.any(),
        baseline=float(baseline.mean()),
        difference=mean if len(moved) else 0.0,
        p_value=p_value,
        error=error,
        wary_error=wary_error,
        usual_error=max(error, _pooled_error(changes, sums, sizes)),
        freedom=freedom,
        step=step,
        jump=jump,
    )


def holm(p_values: Sequence[float], alpha: float = ALPHA) -> tuple[list[float], float]:
    """Return the corrected p-values, and the level at which the procedure stopped.

    A p-value is under that level exactly when its corrected one is under `alpha`, so intervals
    drawn at it agree with the verdicts.
    """
    order, count = np.argsort(p_values, kind="stable"), len(p_values)
    corrected = np.empty(count)
    corrected[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(count, 0, -1))
    return np.minimum(corrected, 1).tolist(), alpha / max(int((corrected >= alpha).sum()), 1)


def fewest_groups(alpha: float) -> int:
    """Return how many rows, or groups, must all move one way before chance is ruled out."""
    return math.floor(math.log2(2 / alpha)) + 1


def _step(baseline: Floats, variant: Floats, scale: tuple[float, float] | None) -> float:
    scores = np.concatenate([baseline, variant])
    low, high = float(scores.min()), float(scores.max())
    # Two rows have few values whatever the metric, so the ends must be the scale's, or 0 and 1.
    for ends in ((0, 1), scale) if (low, high) == (0, 1) else (scale,):
        if ends and ((scores == ends[0]) | (scores == ends[1])).all():
            return float(ends[1] - ends[0])
    return 0.0


def _freedom(shares: Floats) -> float:
    """Satterthwaite's degrees of freedom: one fewer than the groups, if they are of one size."""
    weights = shares**2 / (1 - shares)
    return float(1 / ((shares**2).sum() + weights.sum() ** 2 - (weights**2).sum()))


def _pooled_error(changes: Floats, sums: Floats, sizes: Floats) -> float:
    """Take all groups to vary alike, since a few large ones may lie near the mean by luck."""
    if not np.ptp(sizes):
        return 0.0
    rows, means = len(changes), sums / sizes
    within = max(float(changes @ changes - sums @ means) / (rows - len(sums)), 0)
    between = max(float(means.var(ddof=1) - within * (1 / sizes).mean()), 0)
    return math.sqrt(between * (sizes @ sizes) + within * rows) / rows


def _rare_change(residuals: Floats) -> float:
    """Return the size of the few changes that make up most of the variance, or 0 if none do."""
    squares = residuals**2
    if not (total := squares.sum()):
        return 0.0
    typical = (squares * (squares / total)).sum()
    return math.sqrt(max(typical - _HEAVY_TAILS * total / len(squares), 0))


def _student(mean: float, error: float, freedom: float) -> float:
    return float(2 * stdtr(freedom, -abs(mean) / error)) if error else float(not mean)


def _sign_flips(moved: Floats, are_even: bool) -> float:
    """Return how often flipping signs at random gives a total as far from zero as this one."""
    sizes, total = np.abs(moved), abs(float(moved.sum()))
    slack = 1e-9 * sizes.sum()
    if total <= slack:
        return 1.0
    if np.ptp(sizes) <= 1e-9 * sizes[0]:  # The sign test, which is McNemar's for yes and no.
        rises = int((moved > 0).sum())
        return min(2 * float(bdtr(min(rises, len(moved) - rises), len(moved), 0.5)), 1)
    if len(moved) <= _MOST_FLIPPED:
        left, right = _signed_sums(sizes[::2]), np.sort(_signed_sums(sizes[1::2]))
        as_far = np.searchsorted(right, slack - total - left).sum()
        return min(2 * float(as_far) / 2 ** len(moved), 1)
    if are_even:  # Too many to count, and the t-test comes close.
        return 0.0
    # The largest few are counted, and the sum of the rest is close to normal.
    rest, largest = np.split(np.partition(sizes, -_LARGEST), [-_LARGEST])
    return min(2 * float(ndtr((_signed_sums(largest) - total) / math.sqrt(rest @ rest)).mean()), 1)


def _signed_sums(sizes: Floats) -> Floats:
    sums = np.zeros(1)
    for size in sizes:
        sums = np.concatenate([sums - size, sums + size])
    return sums
