"""What people would have said of every row, from labels on a random sample of them.

This is prediction-powered inference with power tuning: the labels' mean, moved by how far the
labelled rows' scores are from all the rows' scores, times the weight that leaves least variance.
"""

import math
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from evalflow.analysis.aggregates import Floats, Interval, student
from evalflow.analysis.sample import Sample

FEWEST_LABELS = 10
# How much longer the skewed side of an interval is. Set by simulating yes-or-no labels.
_LEAN = 0.6


class CorrectedMean(BaseModel):
    """On the metric's own scale, with 95% intervals."""

    mean: float
    # For the mean label of this dataset's rows, scored or not.
    interval: Interval
    # For that of all the rows from which the dataset was itself drawn at random.
    population_interval: Interval
    # The same as `mean` and `interval`, without the judge's help.
    labels_mean: float
    labels_interval: Interval
    # How far a label is taken to move with its score. At 0 the judge adds nothing.
    weight: float
    labelled: int
    rows: int
    unscored: int


def correct_mean(sample: Sample) -> CorrectedMean | None:
    """Valid for any judge, however biased, but only if the labelled rows were drawn at random."""
    labels, rows = sample.labels[sample.is_labelled], len(sample)
    count = len(labels)
    if count < FEWEST_LABELS or not len(sample.scored):
        return None
    # Any stand-in that ignores the labels keeps the estimate valid, so unscored rows stay in.
    scores = np.where(sample.is_scored, sample.scores, sample.scored.scores.mean())
    own = scores[sample.is_labelled]
    shift, own = scores.mean() - own.mean(), own - own.mean()
    centred, squares = labels - labels.mean(), float(own @ own)
    weight = float(own @ centred) / squares if squares > 1e-12 else 0.0

    unseen = 1 / count - 1 / rows
    alone = _noise(centred, labels, count - 1, unseen)
    # The second term is the price of having estimated the weight.
    factor = unseen + shift**2 / max(squares, 1e-12)
    helped = _noise(centred - weight * own, labels, count - 2, factor)
    if not weight or helped.variance > 2 * alone.variance:  # These scores are no guide to the rest.
        weight, helped = 0.0, alone
    mean = min(max(labels.mean() + weight * shift, 0), 1)
    drawn = float(labels.var(ddof=1)) / rows
    wider = _Noise(helped.variance + drawn, helped.skew)

    def around(centre: float, noise: _Noise) -> Interval:
        """A sample often holds too few of a judge's rare, large errors, so that side is longer."""
        half, lean = student(count - 2) * math.sqrt(noise.variance), _LEAN * noise.skew
        low, high = centre - half + min(lean, 0), centre + half + max(lean, 0)
        return sample.on_scale(max(low, 0)), sample.on_scale(min(high, 1))

    return CorrectedMean(
        mean=sample.on_scale(mean),
        interval=around(mean, helped),
        population_interval=around(mean, wider),
        labels_mean=sample.on_scale(labels.mean()),
        labels_interval=around(labels.mean(), alone),
        weight=weight,
        labelled=count,
        rows=rows,
        unscored=rows - len(sample.scored),
    )


class _Noise(NamedTuple):
    """An estimate's variance, and how fast that would grow with the true mean."""

    variance: float
    skew: float


def _noise(residuals: Floats, labels: Floats, freedom: int, factor: float) -> _Noise:
    squares = float(residuals @ residuals)
    # Labels come in steps, and a sample in which the judge never slips by one is partly luck.
    step = float(np.diff(np.unique(labels)).min(initial=1))
    if squares < step**2 / 2:
        return _Noise(factor * 2 * step**2 / freedom, 0)
    # Nor does a close fit rule out a rare miss, so allow at least one as large as labels vary.
    squares = max(squares, float(labels.var(ddof=1)))
    return _Noise(factor * squares / freedom, factor * float((residuals**3).sum()) / squares)
