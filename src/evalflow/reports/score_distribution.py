"""`ScoreDistributionReport`: the analysis of a judge, for scores from anywhere."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self, get_args

import numpy as np
from pydantic import ValidationError

from evalflow import analysis
from evalflow.analysis import AnalysisError, AnalyzerSettings, Floats, Sample, Scale
from evalflow.metrics import Direction
from evalflow.reports import agreement as words
from evalflow.reports.console import print_note
from evalflow.settings import explain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Scripts written for TruLens look for "Low discrimination", "leniency" and "Bimodal".
_TITLES = {
    "too_few_rows": "Too few rows",
    "poor_discrimination": "Low discrimination",
    "saturation": "Saturation",
    "binary_scoring": "Bimodal or binary scoring",
    "leniency": "Leniency",
    "harshness": "Harshness",
    "inverted": "Inverted",
    "unrelated": "Unrelated to the labels",
    "miscalibrated": "Miscalibrated",
    "length_bias": "Biased by length",
}
_BUCKETS = ("low", "medium", "high")
_LONGEST_BAR = 50


class Failure(NamedTuple):
    """A row that has no score."""

    row_id: str
    label: float | None
    reason: str


class CalibrationPoint(tuple[float, float, int]):
    """`(bin centre, mean label, rows)`. A perfect judge's mean label is `mean_predicted`."""

    mean_predicted: float

    @classmethod
    def of(cls, point: analysis.CurvePoint) -> Self:
        made = cls((point.centre, point.mean_label, point.count))
        made.mean_predicted = point.mean_score
        return made


class ScoreDistributionReport:
    """The shape of a judge's scores, and how they stand to the labels in `expected`.

    None or NaN is a failed row in `predicted`, and a row with no label in `expected`. `scale` and
    `label_scale`, such as `(0, 100)`, are for values that do not run from 0 to 1; every figure is
    reported from 0 to 1. `lengths` are those of the judged texts, and `reasons` say why rows
    failed, by position. `limits` takes the flag limits of a recipe's `analyzer`.
    Bad input raises `ValueError`.
    """

    def __init__(
        self,
        predicted: Iterable[Any],
        expected: Iterable[Any] | None = None,
        num_bins: int = 10,
        *,
        scale: Scale | None = None,
        label_scale: Scale | None = None,
        direction: Direction = "higher",
        ids: Iterable[object] | None = None,
        lengths: Iterable[float | None] | None = None,
        reasons: Mapping[int, str] | None = None,
        limits: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(num_bins, int | np.integer) or num_bins < 1:
            raise AnalysisError(f"num_bins should be a whole number from 1 up, not {num_bins!r}.")
        if direction not in get_args(Direction):
            raise AnalysisError(f"direction is 'higher', 'lower' or 'neither', not {direction!r}.")
        self.num_bins, self._limits, self._reasons = int(num_bins), _limits(limits), reasons or {}
        scores = analysis.read_scores(predicted, scale)
        labels = None if expected is None else analysis.read_labels(expected, label_scale)
        names = None if ids is None else list(map(str, ids))
        sizes = None if lengths is None else np.array(list(lengths), float)
        _same_length(scores, expected=labels, ids=names, lengths=sizes)
        known = np.full(len(scores), np.nan) if labels is None else labels
        self._sample = Sample(scores, known, names, sizes, direction=direction)

        # These two hold the scored rows only, with NaN where a row has no label.
        self.predicted = self._sample.scored.scores
        self.expected = None if labels is None else self._sample.scored.labels
        self._shape = shape = analysis.describe_distribution(self._sample, self.num_bins)
        self.count, self.failed_count = shape.count, len(scores) - shape.count
        self.mean, self.std, self.min, self.max = shape.mean, shape.std, shape.min, shape.max
        self.unique_count, self.entropy = shape.unique_count, shape.entropy

    def __repr__(self) -> str:
        figures = f"count={self.count}, mean={self.mean:.3f}, std={self.std:.3f}"
        return f"ScoreDistributionReport({figures}, flags={self.flag_codes()})"

    def histogram(self) -> list[tuple[float, float, int]]:
        """Return `(low, high, rows)` for each bin. Only the last includes its upper edge."""
        return [(found.low, found.high, found.count) for found in self._shape.histogram]

    def calibration_curve(self) -> list[CalibrationPoint]:
        """Return a point for each bin of scores that holds a labelled row."""
        paired = self._sample.paired
        curve = analysis.calibration_curve(paired.scores, paired.labels, self.num_bins)
        return list(map(CalibrationPoint.of, curve))

    def bucket_spread(self) -> dict[str, dict[str, float]]:
        """Describe the scores of the rows with `low`, `medium` and `high` labels."""
        paired = self._sample.paired
        thirds = analysis.bin_numbers(paired.labels, len(_BUCKETS))
        return {
            name: {
                "n": float(len(scores)),
                "predicted_mean": float(scores.mean()),
                "predicted_std": float(scores.std()),
            }
            for third, name in enumerate(_BUCKETS)
            if len(scores := paired.scores[thirds == third])
        }

    def flags(self) -> list[str]:
        """Return a sentence or two on each sign of trouble: what was seen, and what to do."""
        return [f"{_TITLES[flag.code]}: {flag.message}" for flag in self._flags]

    def flag_codes(self) -> list[str]:
        """Return the stable code of each of `flags()`."""
        return [flag.code for flag in self._flags]

    def notes(self) -> list[str]:
        """Say where the labels, and not the judge, fall short."""
        return analysis.label_notes(self._sample, self._limits)

    @cached_property
    def _flags(self) -> list[analysis.Flag]:
        return analysis.find_flags(self._sample, self._limits)

    @cached_property
    def failures(self) -> list[Failure]:
        sample = self._sample
        return [
            Failure(
                sample.ids[row] if sample.ids else str(row),
                float(sample.labels[row]) if sample.is_labelled[row] else None,
                self._reasons.get(row, "no score"),
            )
            for row in np.flatnonzero(~sample.is_scored).tolist()
        ]

    @cached_property
    def agreement(self) -> analysis.Agreement | None:
        """MAE, Spearman and the rest, with intervals. None if no scored row has a label."""
        return analysis.measure_agreement(
            self._sample, self.num_bins, self._limits.num_disagreements
        )

    def corrected_mean(self, *, random_sample: bool) -> analysis.CorrectedMean:
        """Estimate the mean label of all rows. It is valid only for labels drawn at random."""
        if not random_sample:
            raise AnalysisError("a corrected mean needs labels on a random sample of the rows.")
        if not (found := analysis.correct_mean(self._sample)):
            raise AnalysisError(
                f"a corrected mean takes {analysis.FEWEST_LABELS} labels or more, and a score."
            )
        return found

    def calibrate(self) -> analysis.Calibration:
        """Fit a rising map from scores to labels, and suggest a pass mark."""
        return analysis.fit_calibration(self._sample)

    def print_summary(self) -> None:
        print_note("\n".join(self._summary()), stderr=False)

    def plot(self) -> Figure:
        """Draw the histogram and, with labels, the calibration curve, on a new pyplot figure."""
        from evalflow.reports.score_distribution_plot import draw_distribution

        shape = self._shape.model_copy(update={"agreement": self.agreement})
        return draw_distribution(shape, len(self._sample), self._sample.direction)

    def _summary(self) -> Iterator[str]:
        yield f"Score distribution: {self.count} rows scored, {self.failed_count} failed"
        names = ("mean", "std", "min", "max", "entropy")
        figures = [f"{name} {getattr(self, name):.3f}" for name in names]
        yield ", ".join([*figures, f"{self.unique_count} unique scores"])
        yield from _section("Histogram", self._bars())
        yield from _section(
            "Scores by label",
            (
                "{:<7} mean {predicted_mean:.3f}, std {predicted_std:.3f}, {n:.0f} rows".format(
                    name, **spread
                )
                for name, spread in self.bucket_spread().items()
            ),
        )
        if agreement := self.agreement:
            yield from _section(
                f"Agreement with {agreement.count} labels, and 95% intervals",
                ("{:<11}{:>5}   {}".format(*cells) for cells in words.statistics(agreement)),
            )
            worst = words.disagreements(agreement, (0, 1))
            yield from _section(
                "Greatest disagreements", ("row {}: score {}, label {}".format(*c) for c in worst)
            )
        failures = (f"row {failure.row_id}: {failure.reason}" for failure in self.failures[:5])
        yield from _section("The first failures", failures)
        yield from _section("Notes", self.notes())
        yield from _section("Flags", self.flags() or ["None."])

    def _bars(self) -> Iterator[str]:
        bins = self.histogram()
        decimals = max(1, math.ceil(math.log10(self.num_bins)))
        decimals += bool(10**decimals % self.num_bins)
        rows_a_mark = max(1, max(count for _, _, count in bins) / _LONGEST_BAR)
        for low, high, count in bins:
            edges = f"[{low:.{decimals}f}-{high:.{decimals}f}{']' if high == 1 else ')'}"
            yield f"{edges} {count:>{len(str(self.count))}} {'#' * math.ceil(count / rows_a_mark)}"


def _section(heading: str, lines: Iterable[str]) -> list[str]:
    indented = [f"  {line}".rstrip() for line in lines]
    return ["", heading, *indented] if indented else []


def _same_length(scores: Floats, **others: Sequence[Any] | Floats | None) -> None:
    for name, values in others.items():
        if values is not None and len(values) != len(scores):
            raise AnalysisError(
                f"predicted has length {len(scores)}, but {name} has length {len(values)}. "
                "Give an item for each row, with None where there is no value."
            )


def _limits(given: Mapping[str, Any] | None) -> AnalyzerSettings:
    try:
        limits = AnalyzerSettings.model_validate(given or {})
    except ValidationError as error:
        problems = (explain(AnalyzerSettings, detail, ("limits",)) for detail in error.errors())
        raise AnalysisError(" ".join(problems)) from None
    if limits.fail_on or limits.agreement_rules:
        raise AnalysisError("limits: a report has no gates. Test flag_codes() and agreement.")
    return limits
