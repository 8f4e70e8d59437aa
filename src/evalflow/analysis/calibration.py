"""Repair a judge: a monotone map from its scores to the labels, and a pass mark."""

from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from evalflow.analysis.aggregates import Floats
from evalflow.analysis.label_checks import against_labels
from evalflow.analysis.measures import calibration_error
from evalflow.analysis.sample import MIDDLE, Sample
from evalflow.analysis.settings import AnalyzerSettings
from evalflow.analysis.values import AnalysisError
from evalflow.analysis.words import rounded
from evalflow.settings import Settings

FEWEST_ROWS = 20
FOLDS = 5


class ScoreMap(Settings):
    """Straight lines between (score, calibrated score) points, level beyond the first and last."""

    points: list[tuple[float, float]] = Field(min_length=1)

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if any(a[0] >= b[0] or a[1] > b[1] for a, b in pairwise(self.points)):
            raise ValueError("each point's score must rise, and its calibrated score never fall.")
        return self

    def apply(self, scores: Floats) -> Floats:
        given, calibrated = zip(*self.points, strict=True)
        return np.asarray(np.interp(scores, given, calibrated), float)


class Errors(BaseModel):
    """Against the labels, on the scale 0 to 1."""

    mae: float
    brier: float
    ece: float


class PassMark(BaseModel):
    """The score that best parts labels of 0.5 and up from the rest, counting both kinds equally."""

    raw: float
    calibrated: float
    # Cross-validated, at this mark and at the middle of the raw scale.
    balanced_accuracy: float
    balanced_accuracy_before: float


class Calibration(BaseModel):
    """The map and the marks are on the metric's own scale. `after` is cross-validated."""

    rows: int
    before: Errors
    after: Errors
    pass_mark: PassMark | None
    map: ScoreMap

    @property
    def helps(self) -> bool:
        """By Brier's score: against yes-or-no labels, MAE rewards a judge for overconfidence."""
        return self.after.brier < self.before.brier


def fit_calibration(sample: Sample) -> Calibration:
    """Fit by isotonic regression, or raise `AnalysisError` if no such map could help."""
    from sklearn.isotonic import IsotonicRegression
    from sklearn.model_selection import KFold, cross_val_predict

    scores, labels = sample.paired.scores, sample.paired.labels
    _check_repairable(sample.paired)
    model = IsotonicRegression(y_min=0, y_max=1, out_of_bounds="clip")
    folds = KFold(FOLDS, shuffle=True, random_state=0)
    held_out = cross_val_predict(model, scores, labels, cv=folds)
    model.fit(scores, labels)
    points = {
        float(rounded(sample.on_scale(score), 10)): float(rounded(sample.on_scale(label), 10))
        for score, label in zip(model.X_thresholds_, model.y_thresholds_, strict=True)
    }
    if len(set(points.values())) < 2:
        raise AnalysisError(
            "higher scores do not go with higher labels, so there is no map to fit."
        )

    truth, mark = labels >= MIDDLE, None
    if min(truth.sum(), (~truth).sum()) >= FOLDS:
        mark = _pass_mark(sample.paired, model.predict(scores))
    return Calibration(
        rows=len(scores),
        before=_errors(scores, labels),
        after=_errors(held_out, labels),
        pass_mark=mark,
        map=ScoreMap(points=list(points.items())),
    )


def _check_repairable(sample: Sample) -> None:
    if len(sample) < FEWEST_ROWS:
        raise AnalysisError(
            f"calibrating takes {FEWEST_ROWS} scored rows with a label, and there are "
            f"{len(sample)}. Label more rows."
        )
    if not np.ptp(sample.labels):
        raise AnalysisError("every label is the same. Label some rows of the other kind.")
    for flag, message in against_labels(sample, AnalyzerSettings()):
        if flag in ("inverted", "unrelated"):
            raise AnalysisError(f"no rising map can repair this judge ({flag}). {message}")


def _errors(scores: Floats, labels: Floats) -> Errors:
    gaps = np.abs(scores - labels)
    return Errors(mae=gaps.mean(), brier=(gaps**2).mean(), ece=calibration_error(scores, labels))


def _pass_mark(sample: Sample, calibrated: Floats) -> PassMark:
    from sklearn.metrics import balanced_accuracy_score
    from sklearn.model_selection import StratifiedKFold

    scores, truth = sample.scores, sample.labels >= MIDDLE
    said = np.empty_like(truth)
    for seen, unseen in StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(scores, truth):
        said[unseen] = scores[unseen] >= _best_cut(sample.labels[seen], scores[seen])
    return PassMark(
        raw=_short(sample, scores, _best_cut(sample.labels, scores)),
        calibrated=_short(sample, calibrated, _best_cut(sample.labels, calibrated)),
        balanced_accuracy=balanced_accuracy_score(truth, said),
        balanced_accuracy_before=balanced_accuracy_score(truth, scores >= MIDDLE),
    )


def _best_cut(labels: Floats, scores: Floats) -> float:
    """Return a point between two scores, so that it serves as a floor or as a ceiling."""
    from sklearn.metrics import roc_curve

    false_alarms, hits, cuts = roc_curve(labels >= MIDDLE, scores, drop_intermediate=False)
    if len(cuts) < 3:  # The first cut lets no row through, and the last every row.
        return MIDDLE
    best = 1 + int((hits - false_alarms)[1:-1].argmax())
    return float(cuts[best] + cuts[best + 1]) / 2


def _short(sample: Sample, scores: Floats, cut: float) -> float:
    """Return the cut on the metric's scale, in as few digits as part the rows in the same way."""
    exact, values = sample.on_scale(cut), sample.scale[0] + sample.points(1) * scores
    below = values[scores < cut].max(initial=-np.inf)
    above = values[scores >= cut].min(initial=np.inf)
    marks = (float(rounded(exact, digits)) for digits in range(2, 12))
    return next((mark for mark in marks if below < mark < above), exact)
