"""Statistics of scores against labels, both from 0 to 1. NaN means that one does not apply.

The short ones are written out, since scikit-learn takes longer to import than a small run takes.
"""

import math

import numpy as np

from evalflow.analysis.aggregates import Floats
from evalflow.analysis.bins import TENTHS, bin_means, bin_numbers
from evalflow.analysis.sample import MIDDLE


def ranks(values: Floats) -> Floats:
    """Return ranks from 1 up. Tied values get the mean of theirs."""
    _, places, ties = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((ties.cumsum() - (ties - 1) / 2)[places])


def spearman(scores: Floats, labels: Floats) -> float:
    if not _vary(scores, labels):
        return math.nan
    return float(np.corrcoef(ranks(scores), ranks(labels))[0, 1])


def kendall(scores: Floats, labels: Floats) -> float:
    from scipy.stats import kendalltau  # It is slow to import, and most runs have no labels.

    if not _vary(scores, labels):
        return math.nan
    # The exact p-value, which is not used, is slow; the other needs three rows.
    method = "asymptotic" if len(scores) > 2 else "auto"
    return float(kendalltau(scores, labels, method=method).statistic)  # type: ignore[call-overload]


def auc(scores: Floats, labels: Floats) -> float:
    """How often a "yes" row outscores a "no" row, by Mann and Whitney's rank sum."""
    truth = labels >= MIDDLE
    yes, no = int(truth.sum()), int((~truth).sum())
    return (float(ranks(scores)[truth].mean()) - (yes + 1) / 2) / no if yes and no else math.nan


def verdicts(scores: Floats, labels: Floats) -> list[int]:
    """Count the true noes, false alarms, misses and hits."""
    return [int(n) for n in np.bincount(2 * (labels >= MIDDLE) + (scores >= MIDDLE), minlength=4)]


def kappa(scores: Floats, labels: Floats) -> float:
    """Cohen's, for yes and no."""
    noes, alarms, misses, hits = verdicts(scores, labels)
    if not (hits + misses and noes + alarms):
        return math.nan
    by_chance = (hits + alarms) * (noes + alarms) + (hits + misses) * (noes + misses)
    return 2 * (hits * noes - misses * alarms) / by_chance


def calibration_error(scores: Floats, labels: Floats) -> float:
    """The mean distance between the mean score and the mean label of each tenth of the scores."""
    return float(np.abs(bin_means(scores - labels, bin_numbers(scores, TENTHS))).mean())


def calibration_noise(scores: Floats, labels: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the share of the rows, the mean error and its standard error, in each tenth used."""
    _, tenths, counts = np.unique(
        bin_numbers(scores, TENTHS), return_inverse=True, return_counts=True
    )
    errors = scores - labels
    squares = np.bincount(tenths, (errors - bin_means(errors, tenths)) ** 2)
    # A few rows that happen to agree say little of their own tenth's variance.
    pooled = squares.sum() / max(len(scores) - len(counts), 1)
    variances = np.maximum(squares / np.maximum(counts - 1, 1), pooled)
    return counts / len(scores), np.bincount(tenths, errors) / counts, np.sqrt(variances / counts)


def _vary(scores: Floats, labels: Floats) -> bool:
    return bool(len(scores) > 1 and np.ptp(scores) and np.ptp(labels))
