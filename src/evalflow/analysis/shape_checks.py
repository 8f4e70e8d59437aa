"""What the scores alone suggest. The data may always be the cause."""

import math

import numpy as np

from evalflow.analysis.findings import Findings, Z, ends, fullest_tenth, with_lengths
from evalflow.analysis.measures import spearman
from evalflow.analysis.sample import MIDDLE, Sample
from evalflow.analysis.settings import AnalyzerSettings

# A few stray scores must not hide that the rest are all on one side.
_STRAYS = 0.05
# The share at each end of the scale that makes two peaks.
_PEAK = 0.25


def by_shape(sample: Sample, limits: AnalyzerSettings) -> Findings:
    scores = sample.scores
    if sample.direction == "lower" and np.median(scores) < 0.1:
        return  # Clean text is what a detector usually meets.

    if scores.std() < limits.min_std:
        spread = f"standard deviation {sample.points(scores.std().round(12)):.3g}"
        yield "poor_discrimination", f"Scores hardly vary ({spread})."
    inside, crowding = fullest_tenth(sample)
    if inside.mean() >= limits.max_bin_share:
        yield "saturation", f"{crowding}."
    low, high = (end.mean() for end in ends(scores))
    if min(low, high) >= _PEAK and low + high >= limits.max_bin_share:
        yield "binary_scoring", f"{low + high:.0%} of scores lie at the two ends of the scale."

    middle = f"{sample.on_scale(MIDDLE):g}"
    above, below = (scores > MIDDLE).mean(), (scores < MIDDLE).mean()
    if above >= 1 - _STRAYS and sample.direction != "neither":
        seen = f"{above:.0%} of scores are above {middle}."
        yield "leniency" if sample.direction == "higher" else "harshness", seen
    elif below >= 1 - _STRAYS and sample.direction == "higher":
        yield "harshness", f"{below:.0%} of scores are below {middle}."

    scores, _, lengths = with_lengths(sample)
    if len(scores) >= max(limits.min_rows, 2):
        rho = spearman(scores, lengths)
        if abs(rho) > max(limits.max_length_correlation_unlabelled, Z / math.sqrt(len(scores) - 1)):
            way = "higher" if rho > 0 else "lower"
            yield "length_bias", f"Longer texts score {way} (Spearman {rho:.2f})."
