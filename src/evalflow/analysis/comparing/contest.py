"""One variant against the baseline, on one metric and some rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evalflow.analysis.aggregates import Floats
from evalflow.analysis.comparing.comparison import Call, Difference, Measure, is_many
from evalflow.analysis.comparing.paired import ALPHA, Integers, Paired, paired
from evalflow.analysis.comparing.pairing import Pairing


@dataclass(frozen=True)
class Sides:
    """Two runs' scores under one metric, in the order of the baseline's rows."""

    pairing: Pairing
    metric: str
    measure: Measure
    before: Floats
    after: Floats

    @classmethod
    def of(cls, pairing: Pairing, metric: str, measure: Measure) -> Self:
        return cls(pairing, metric, measure, *pairing.scores(metric))

    @property
    def sign(self) -> int:
        return -1 if self.measure.direction == "lower" else 1

    def falls(self, most: int) -> list[tuple[int, float, float]]:
        """Return the position and both scores of the rows that got worst."""
        if self.measure.direction == "neither":
            return []
        gains = self.sign * (self.after - self.before)
        fell = np.flatnonzero(gains < 0)
        if len(fell) > most:
            fell = fell[gains[fell] <= np.partition(gains[fell], most - 1)[most - 1]]
        worst = fell[np.argsort(gains[fell], kind="stable")[:most]].tolist()
        return [(at, self.before[at], self.after[at]) for at in worst]

    def contest(self, at: Integers | None = None) -> Contest | None:
        """Test the rows at some positions, or all. None if both runs scored none of them."""
        rows = slice(None) if at is None else at
        before, after, groups = self.before[rows], self.after[rows], self.pairing.groups
        test = paired(before, after, None if groups is None else groups[rows], self.measure.scale)
        if test is None:
            return None
        ours, theirs, matched = ~np.isnan(before), ~np.isnan(after), self.pairing.matched[rows]
        dropped = ours & ~theirs
        unscored, baseline_unscored = int((dropped & matched).sum()), int((theirs & ~ours).sum())
        gain = test.gain(self.measure.direction)
        has_worst = self.measure.direction != "neither"
        if has_worst and (lost := int(dropped.sum()) - baseline_unscored) > 0:
            worst = min(np.nanmin(self.sign * before), np.nanmin(self.sign * after))
            loss = float(self.sign * before[dropped].mean() - worst)
            gain = (gain * test.rows - loss * lost) / (test.rows + lost)
        if has_worst and is_many(unscored, baseline_unscored, test.rows):
            gain = min(gain, np.nextafter(0, -1))
        return Contest(self.metric, self.measure, test, gain, unscored, baseline_unscored)


@dataclass(frozen=True)
class Contest:
    metric: str
    measure: Measure
    test: Paired
    # The gain if each row that the variant left out had the worst score seen, so that leaving out
    # hard rows wins nothing. Runs are ranked by it.
    fair_gain: float
    unscored: int
    baseline_unscored: int

    def difference(self, corrected: float, level: float) -> Difference:
        """Conclude, given the corrected p-value and the level that the correction came to."""
        test, verdict = self.test, self._verdict(corrected < ALPHA)
        return Difference(
            metric=self.metric,
            verdict=verdict,
            rows=test.rows,
            groups=test.groups,
            baseline_mean=test.baseline,
            mean=test.baseline + test.difference,
            difference=test.difference,
            interval=test.interval(level),
            p_value=test.p_value,
            corrected_p_value=corrected,
            rows_needed=test.rows_needed(level) if verdict == "cannot tell" else None,
            unscored=self.unscored,
            baseline_unscored=self.baseline_unscored,
        )

    def _verdict(self, is_real: bool) -> Call:
        if not is_real:
            return "same" if self.test.is_identical else "cannot tell"
        if self.measure.direction == "neither":
            return "higher" if self.test.difference > 0 else "lower"
        if self.test.gain(self.measure.direction) < 0:
            return "worse"
        return "better" if self.fair_gain > 0 else "answers fewer"
