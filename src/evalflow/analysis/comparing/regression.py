"""The gate against a baseline: a metric fails if it is worse beyond a tolerance and beyond noise.

It passes only on evidence. Whatever leaves a drop unseen makes it inconclusive instead.
"""

import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args

import numpy as np
from pydantic import AfterValidator, PlainSerializer, PlainValidator
from scipy.special import ndtri

from evalflow.analysis.aggregates import Floats, Mask, RowScores
from evalflow.analysis.comparing.paired import ALPHA, POWER, Paired, fewest_groups, holm, paired
from evalflow.analysis.summary import Regression
from evalflow.analysis.thresholds import Gate
from evalflow.analysis.words import count, rounded
from evalflow.settings import Settings
from evalflow.store import RunFolder

DEFAULT_TOLERANCE = "2%"
# What a baseline file keeps of a score.
DIGITS = 6

Tolerance = float | str
_Status = Literal["failed", "inconclusive", "passed"]
_WORST_FIRST = get_args(_Status)
# Clauses of the message, each with the status that it alone would give.
_Findings = Iterator[tuple[_Status, str]]


def _tolerance(given: Any) -> Tolerance:
    if isinstance(given, str) and re.fullmatch(r"(\d{1,2}(\.\d*)?|\.\d+) ?%", given):
        return given
    if type(given) not in (int, float) or not 0 <= given < math.inf:
        raise ValueError("give the points that a mean may lose, such as 2, or a share, such as 2%.")
    return float(given)


def _tolerances(given: Any) -> Tolerance | dict[str, Tolerance]:
    if not isinstance(given, Mapping):
        return _tolerance(given)
    return {str(metric): _tolerance(own) for metric, own in given.items() if own is not None}


def _baseline(named: str) -> str:
    if not named.strip():  # As from a CI variable that is not set.
        raise ValueError("it is empty. Name a run or a baseline file, or write null for none.")
    path = Path(os.path.expanduser(named))
    with suppress(OSError):  # A name may be too long for a path.
        if path.is_file() or (path / RunFolder.SUMMARY).is_file():
            return str(path.absolute())
    return named


BaselineName = Annotated[str, AfterValidator(_baseline)]
"""An MLflow run's id or name, or else a path, which is made absolute as a recipe's others are."""


class RegressionSettings(Settings):
    """A recipe's `regression`."""

    # For all metrics, or by metric.
    tolerance: Annotated[
        Tolerance | dict[str, Tolerance], PlainValidator(_tolerances), PlainSerializer(lambda t: t)
    ] = DEFAULT_TOLERANCE
    # Whether an inconclusive gate fails.
    strict: bool = False

    def tolerance_for(self, metric: str) -> Tolerance:
        given = self.tolerance
        return given.get(metric, DEFAULT_TOLERANCE) if isinstance(given, dict) else given


@dataclass(frozen=True)
class Before:
    """What the baseline says of one metric on one dataset, in the order of this run's rows."""

    # NaN where the baseline lacks the row, or a score for it.
    scores: Floats
    matched: Mask
    # Why a pass would prove nothing, such as another judge.
    doubts: Sequence[str] = ()
    # How many of the matched ids stood for another question.
    other_questions: int = 0


@dataclass(frozen=True)
class Trial:
    """One metric on one dataset, then and now."""

    before: Before
    now: RowScores
    tolerance: Tolerance

    @cached_property
    def scores(self) -> Paired | None:
        then, now = self.before.scores, self.now.values
        is_same = np.isclose(then, now, rtol=10.0 ** (1 - DIGITS), atol=0)
        return self._paired(np.where(is_same, now, then), now, self.now.range)

    @cached_property
    def answers(self) -> Paired | None:
        """The same test, of whether each row has a score at all."""
        sides = (self.before.scores, self.now.values)
        then, now = (np.where(self.before.matched, ~np.isnan(side), np.nan) for side in sides)
        return self._paired(then, now, (0, 1))

    @property
    def points(self) -> float:
        """The tolerance on the metric's scale. With no range, a share is of the baseline's mean."""
        if not isinstance(self.tolerance, str):
            return self.tolerance
        width = self.now.range[1] - self.now.range[0]
        whole = width if width < math.inf else abs(self.scores.baseline) if self.scores else 0
        return _share(self.tolerance) * whole

    @property
    def share(self) -> float:
        """The share of its answers that a run may lose: what its mean may lose of the range."""
        if isinstance(self.tolerance, str):
            return _share(self.tolerance)
        width = self.now.range[1] - self.now.range[0]
        return self.tolerance / width if width < math.inf else _share(DEFAULT_TOLERANCE)

    def _paired(self, then: Floats, now: Floats, scale: tuple[float, float]) -> Paired | None:
        found = paired(then, now, self.now.groups, scale)
        # A document that all the rows share is no group.
        return paired(then, now, None, scale) if found and found.groups == 1 else found


class _Levels(NamedTuple):
    """Corrected for the number of trials: where Holm's procedure stopped, and where it starts."""

    scores: float
    answers: float
    strictest: float


def judge_trials(trials: Sequence[Trial]) -> list[Regression]:
    """Judge them together, so that more metrics bring no more false failures."""
    scores = [trial.scores.p_value for trial in trials if trial.scores]
    answers = [trial.answers.p_value for trial in trials if trial.answers and trial.answers.changed]
    levels = _Levels(holm(scores)[1], holm(answers)[1], ALPHA / max(len(scores), 1))
    return [_judged(trial, levels) for trial in trials]


def regression_gate(found: Regression, strict: bool) -> Gate:
    unsure = found.status == "inconclusive"
    return Gate(
        rule="regression",
        passed=found.status == "passed" or (unsure and not strict),
        inconclusive=unsure,
        observed=found.difference,
        limit=found.tolerance,
        message=found.message
        + " (regression.strict fails what is inconclusive)" * (unsure and strict),
    )


def _judged(trial: Trial, levels: _Levels) -> Regression:
    said = [*_on_scores(trial, levels), *_on_answers(trial, levels), *_doubts(trial)]
    said = said or [("inconclusive", "no row has a score in both this run and the baseline")]
    found = Regression(
        status=min((status for status, _ in said), key=_WORST_FIRST.index),
        message="; ".join(clause for _, clause in said),
        unmatched=int((~trial.before.matched).sum()),
        unanswered=int((~np.isnan(trial.before.scores) & np.isnan(trial.now.values)).sum()),
    )
    if scores := trial.scores:
        found.tolerance, found.paired = trial.points, scores.rows
        found.baseline_mean, found.mean = scores.baseline, scores.baseline + scores.difference
        found.difference, found.p_value = scores.difference, scores.p_value
        found.interval = scores.interval(levels.scores)
        found.smallest_drop = _smallest_drop(trial, scores, levels.strictest)
    return found


def _on_scores(trial: Trial, levels: _Levels) -> _Findings:
    if not (scores := trial.scores):
        return
    gain, rows = scores.gain(trial.now.direction), count(scores.rows, "row")
    # A large change needs no more digits in the means than it has itself.
    digits = 3 if 10 * abs(gain) > abs(scores.baseline) else 4
    means = " to ".join(rounded(scores.baseline + d, digits) for d in (0, scores.difference))
    way = "better" if gain > 0 else "worse"
    change = f"{way} than the baseline by {rounded(abs(gain))} ({means} on {rows})"
    tolerance, is_large = f"the tolerance of {rounded(trial.points)}", _exceeds(-gain, trial.points)
    if is_large and scores.p_value < levels.scores:
        yield "failed", f"{change}, which is more than {tolerance} and more than noise"
        return
    if is_large:
        yield "inconclusive", f"{change}, which is more than {tolerance} but may be noise"
    elif gain:
        yield "passed", change + f", within {tolerance}" * (gain < 0)
    else:
        yield "passed", f"the same as the baseline on {rows}"
    if is_large or not _could_see(trial, scores, levels):
        drop = _smallest_drop(trial, scores, levels.strictest)
        yield "inconclusive", _too_few(scores, drop, levels.strictest)


def _on_answers(trial: Trial, levels: _Levels) -> _Findings:
    """The paired rows speak for the run only if it scores about the rows that the baseline did."""
    if not (answers := trial.answers):
        return
    then, now = (round(answers.rows * (answers.baseline + d)) for d in (0, answers.difference))
    if _exceeds(-answers.difference, trial.share):
        is_sure = not trial.scores or answers.p_value < levels.answers
        lost = f"only {now} of {answers.rows} rows have a score, where the baseline had {then}"
        yield "failed" if is_sure else "inconclusive", lost
    elif trial.scores and 2 * trial.scores.rows < now:
        yield "inconclusive", f"the baseline scored only {trial.scores.rows} of these {now} rows"


def _doubts(trial: Trial) -> _Findings:
    yield from (("inconclusive", doubt) for doubt in trial.before.doubts)
    # Easier questions could make up for a drop, unless they are too few to move the mean so far.
    others, rows = trial.before.other_questions, int(trial.before.matched.sum())
    if _exceeds(others, trial.share * rows):
        changed = f"the baseline has another question in {others} of {rows} rows"
        yield "inconclusive", f"{changed}: renew it"


def _could_see(trial: Trial, scores: Paired, levels: _Levels) -> bool:
    """Whether a drop of the tolerance would stand out from the noise, or is ruled out."""
    if scores.groups < fewest_groups(levels.strictest):
        return False
    low, high = scores.interval() or (-math.inf, math.inf)
    worst = high if trial.now.direction == "lower" else -low
    return min(worst, scores.smallest_drop(levels.strictest)) <= trial.points


def _smallest_drop(trial: Trial, scores: Paired, alpha: float) -> float | None:
    """To fail four times in five, a drop must clear the tolerance as well as the noise."""
    drop = max(scores.smallest_drop(alpha), trial.points + float(ndtri(POWER)) * scores.error)
    return drop if drop < trial.now.range[1] - trial.now.range[0] else None


def _too_few(scores: Paired, drop: float | None, alpha: float) -> str:
    if scores.groups < (fewest := fewest_groups(alpha)):
        seen = f"it takes {fewest} or more to show any drop"
    elif drop:
        seen = f"the smallest drop they would reliably show is {rounded(drop)}"
    else:
        seen = "they would reliably show no drop"
    if scores.groups == scores.rows:
        return f"too few rows to tell: {seen}"
    return (
        f"the rows form {scores.groups} groups, too few to tell: {seen} "
        "(if they are independent, set the dataset's group to id)"
    )


def _share(percentage: str) -> float:
    return float(percentage.removesuffix("%")) / 100


def _exceeds(drop: float, tolerance: float) -> bool:
    return drop > tolerance and not math.isclose(drop, tolerance, rel_tol=1e-9)
