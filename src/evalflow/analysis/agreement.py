"""How well scores agree with labels, and the gates on that. All on the scale 0 to 1."""

import math

import numpy as np
from pydantic import BaseModel

from evalflow.analysis import measures
from evalflow.analysis.aggregates import Floats, Interval, mean_interval, wilson
from evalflow.analysis.bins import bin_numbers
from evalflow.analysis.intervals import calibration_interval, resampled_interval
from evalflow.analysis.sample import Sample
from evalflow.analysis.settings import AnalyzerSettings
from evalflow.analysis.thresholds import Gate, compared

# Each statistic's field, and its name in print.
STATISTICS = {
    "mean_error": "mean error",
    "mae": "MAE",
    "brier": "Brier",
    "ece": "ECE",
    "spearman": "Spearman",
    "kendall": "Kendall",
    "auc": "AUC",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "kappa": "kappa",
}
# Of the statistics that apply, the value and its interval.
_Estimates = dict[str, tuple[float, Interval | None]]


class CurvePoint(BaseModel):
    """The labelled rows whose scores share a bin."""

    centre: float
    mean_score: float
    mean_label: float
    count: int


class Disagreement(BaseModel):
    row_id: str
    score: float
    label: float


class Agreement(BaseModel):
    """Scores against labels, on the rows that have both. None means that one does not apply.

    From `auc` on, a label of 0.5 or more is a "yes"; from `precision` on, so is such a score.
    """

    count: int
    mean_error: float
    mae: float
    brier: float | None = None
    ece: float | None = None
    spearman: float | None = None
    kendall: float | None = None
    auc: float | None = None
    precision: float | None = None
    recall: float | None = None
    f1: float | None = None
    kappa: float | None = None
    # At 95%, by the statistic's field.
    intervals: dict[str, Interval] = {}
    calibration_curve: list[CurvePoint]
    disagreements: list[Disagreement] = []


def measure_agreement(sample: Sample, num_bins: int, num_disagreements: int) -> Agreement | None:
    scores, labels = sample.paired.scores, sample.paired.labels
    if not len(scores):
        return None
    estimates = _errors(scores, labels) | _orders(scores, labels) | _verdicts(scores, labels)
    distances = np.abs(scores - labels).round(9)
    return Agreement(
        count=len(scores),
        **{name: value for name, (value, _) in estimates.items()},
        intervals={name: interval for name, (_, interval) in estimates.items() if interval},
        calibration_curve=calibration_curve(scores, labels, num_bins),
        disagreements=[
            Disagreement(row_id=sample.paired_id(row), score=scores[row], label=labels[row])
            for row in np.argsort(-distances, kind="stable")[:num_disagreements].tolist()
            if distances[row]
        ],
    )


def calibration_curve(scores: Floats, labels: Floats, num_bins: int) -> list[CurvePoint]:
    bins = bin_numbers(scores, num_bins)
    counts, score_sums, label_sums = (np.bincount(bins, part) for part in (None, scores, labels))
    return [
        CurvePoint(
            centre=(number + 0.5) / num_bins,
            mean_score=score_sums[number] / counts[number],
            mean_label=label_sums[number] / counts[number],
            count=int(counts[number]),
        )
        for number in np.flatnonzero(counts).tolist()
    ]


def _errors(scores: Floats, labels: Floats) -> _Estimates:
    errors = scores - labels
    gaps, squares = np.abs(errors), errors**2
    return {
        "mean_error": (float(errors.mean()), mean_interval(errors, (-1, 1))),
        "mae": (float(gaps.mean()), mean_interval(gaps, (0, 1))),
        "brier": (float(squares.mean()), mean_interval(squares, (0, 1))),
        "ece": (
            measures.calibration_error(scores, labels),
            calibration_interval(scores, labels) if len(scores) > 1 else None,
        ),
    }


def _orders(scores: Floats, labels: Floats) -> _Estimates:
    lowest = {measures.spearman: -1, measures.kendall: -1, measures.auc: 0, measures.kappa: -1}
    return {
        measure.__name__: (value, resampled_interval(measure, value, low, scores, labels))
        for measure, low in lowest.items()
        if not math.isnan(value := measure(scores, labels))
    }


def _verdicts(scores: Floats, labels: Floats) -> _Estimates:
    _, alarms, misses, hits = measures.verdicts(scores, labels)
    found: _Estimates = {}
    for name, rows in (("precision", hits + alarms), ("recall", hits + misses)):
        if rows:
            found[name] = hits / rows, wilson(hits / rows, rows)
    if rows := hits + alarms + misses:  # F1 is 2J / (1 + J), where J is a plain share of rows.
        low, high = (2 * end / (1 + end) for end in wilson(hits / rows, rows))
        found["f1"] = 2 * hits / (hits + rows), (low, high)
    return found


def agreement_gates(agreement: Agreement | None, analyzer: AnalyzerSettings) -> list[Gate]:
    """A statistic that could not be measured fails its gate."""
    gates, count = [], agreement.count if agreement else 0
    for key, statistic, limit in analyzer.agreement_rules:
        rule, what = f"{key}.{statistic}", f"{STATISTICS[statistic]} against the labels"
        observed = getattr(agreement, statistic, None)
        if count >= analyzer.min_rows and observed is not None:
            gates.append(compared(rule, what, observed, limit))
            continue
        why = "it is undefined, since the scores or the labels are too much alike"
        if count < analyzer.min_rows:
            why = f"it takes {analyzer.min_rows} scored rows with a label, and there are {count}"
        gates.append(Gate(rule=rule, passed=False, limit=limit, message=f"{what}: {why}"))
    return gates
