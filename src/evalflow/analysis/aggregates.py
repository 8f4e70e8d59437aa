"""Means, intervals and coverage. Only scored rows enter a mean, and an empty mean is absent."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.special import stdtrit

from evalflow.metrics import Direction

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Codes = NDArray[np.integer[Any]]
Interval = tuple[float, float]


@dataclass(frozen=True)
class Scores:
    """One metric's, or sub-score's, scored values on one dataset, and the rows left unscored."""

    values: Floats
    not_applicable: int
    errors: int
    range: tuple[float, float]
    direction: Direction
    # For each value, a number that it shares with the rows that are not independent of it.
    groups: Codes | None = None

    @property
    def rows(self) -> int:
        return len(self.values) + self.not_applicable + self.errors

    @property
    def coverage(self) -> float:
        return len(self.values) / self.rows

    def passing(self, floor: float | None, ceiling: float | None) -> int:
        """Count the scored rows within the marks, which themselves pass."""
        above = self.values >= (-math.inf if floor is None else floor)
        return int((above & (self.values <= (math.inf if ceiling is None else ceiling))).sum())

    @property
    def dividing_line(self) -> tuple[float | None, float | None]:
        """The default marks: from the middle of the range up is a "yes", good or bad."""
        middle = sum(self.range) / 2
        if self.direction == "neither" or not math.isfinite(middle):
            return None, None
        if self.direction == "higher":
            return middle, None
        return None, math.nextafter(middle, -math.inf)


@dataclass(frozen=True)
class RowScores:
    """A value for every row of a dataset, NaN where it has no score."""

    values: Floats
    is_error: Mask
    range: tuple[float, float]
    direction: Direction
    groups: Codes | None = None

    def of(self, rows: Codes | None = None) -> Scores:
        """Return the scores of some rows, or of all."""
        taken = slice(None) if rows is None else rows
        values, errors = self.values[taken], int(self.is_error[taken].sum())
        scored = ~np.isnan(values)
        skipped = len(values) - int(scored.sum()) - errors
        groups = None if self.groups is None else self.groups[taken][scored]
        return Scores(values[scored], skipped, errors, self.range, self.direction, groups)


class Aggregate(BaseModel):
    """The headline figures of one metric or sub-score."""

    rows: int
    scored: int
    not_applicable: int
    errors: int
    coverage: float
    mean: float | None
    interval: Interval | None
    median: float | None
    pass_floor: float | None
    pass_ceiling: float | None
    pass_rate: float | None


def aggregate(scores: Scores, floor: float | None, ceiling: float | None) -> Aggregate:
    """Summarise scores. In the pass rate an error fails and a `not_applicable` row is left out."""
    values = scores.values
    judged = len(values) + scores.errors
    has_marks = floor is not None or ceiling is not None
    return Aggregate(
        rows=scores.rows,
        scored=len(values),
        not_applicable=scores.not_applicable,
        errors=scores.errors,
        coverage=scores.coverage,
        mean=float(values.mean()) if len(values) else None,
        interval=mean_interval(values, scores.range, scores.groups),
        median=float(np.median(values)) if len(values) else None,
        pass_floor=floor,
        pass_ceiling=ceiling,
        pass_rate=scores.passing(floor, ceiling) / judged if has_marks and len(values) else None,
    )


def mean_interval(
    values: Floats, bounds: tuple[float, float], groups: Codes | None = None
) -> Interval | None:
    """Return a 95% interval for the mean: Student's t, or Wilson's for all-or-nothing scores."""
    count, (low, high) = len(values), bounds
    if count < 2:
        return None
    worth, units = _independent_rows(values, groups)
    if math.isfinite(high - low) and np.isin(values, bounds).all():
        # Student's would claim certainty from five passes out of five.
        least, most = wilson(float((values == high).mean()), worth)
        return low + least * (high - low), min(low + most * (high - low), high)
    centre = float(values.mean())
    half = student(units - 1) * float(values.std(ddof=1)) / math.sqrt(worth)
    return max(centre - half, low), min(centre + half, high)


def student(freedom: float) -> float:
    """Return how many standard errors a 95% interval reaches to each side."""
    return float(stdtrit(freedom, 0.975))


def wilson(share: float, rows: float, freedom: float = math.inf) -> Interval:
    """Return Wilson's 95% interval for a share of some rows."""
    spread = student(freedom) ** 2 / rows
    centre = (share + spread / 2) / (1 + spread)
    half = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return centre - half if share else 0.0, centre + half if share < 1 else 1.0


def _independent_rows(values: Floats, groups: Codes | None) -> tuple[float, int]:
    """Return how many independent rows these are worth, and how many groups they form."""
    count = len(values)
    if groups is None:
        return count, count
    found, codes = np.unique(groups, return_inverse=True)
    if len(found) == 1:  # All the rows are about one document, and so is their mean.
        return count, count
    if values.min() == values.max():
        return len(found), len(found)
    totals = np.bincount(codes, values - values.mean())
    between = float(totals @ totals) * len(found) / (len(found) - 1) / count
    return count / max(between / float(values.var(ddof=1)), 1), len(found)
