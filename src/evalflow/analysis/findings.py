"""What the checks behind the flags have in common."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from evalflow.analysis.aggregates import Floats
from evalflow.analysis.bins import TENTHS, bin_numbers
from evalflow.analysis.sample import Sample
from evalflow.analysis.settings import FlagCode

Findings = Iterator[tuple[FlagCode, str]]

# Standard errors by which a finding must stand out. At 1% a check, all of them together flag a
# sound judge less than one time in twenty, even before their limits are applied.
Z = 2.576


def stands_out(values: Floats) -> bool:
    """Whether the mean of these is above zero by more than sampling noise."""
    return len(values) > 1 and bool(values.mean() > Z * values.std(ddof=1) / math.sqrt(len(values)))


def exceeds(hits: NDArray[np.bool_], share: float) -> bool:
    """Whether more than this share of the rows are hits, beyond sampling noise."""
    expected = share * len(hits)
    return bool(hits.sum() > expected + Z * math.sqrt(expected * (1 - share)))


def ends(values: Floats) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return which values lie in the lowest tenth of the scale, and which in the highest."""
    tenths = bin_numbers(values, TENTHS)
    return tenths == 0, tenths == TENTHS - 1


def fullest_tenth(sample: Sample) -> tuple[NDArray[np.bool_], str]:
    """Return which scores lie in it, and a sentence's worth about them."""
    tenths = bin_numbers(sample.scores, TENTHS)
    fullest = int(np.bincount(tenths).argmax())
    low, high = (sample.on_scale(edge / TENTHS) for edge in (fullest, fullest + 1))
    inside = tenths == fullest
    return inside, f"{inside.mean():.0%} of scores lie between {low:g} and {high:g}"


def with_lengths(sample: Sample) -> tuple[Floats, Floats, Floats]:
    """Return the scores, labels and lengths of the rows whose length is known."""
    lengths = np.full(len(sample), np.nan) if sample.lengths is None else sample.lengths
    known = ~np.isnan(lengths)
    return sample.scores[known], sample.labels[known], lengths[known]
