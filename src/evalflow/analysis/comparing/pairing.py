"""Find the rows that two runs share, by row id, whatever their datasets are called."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow
import pyarrow.compute
from numpy.typing import NDArray

from evalflow.analysis.aggregates import Floats
from evalflow.analysis.comparing.paired import Integers
from evalflow.analysis.summary import MetricSummary, Summary
from evalflow.store import GROUP

if TYPE_CHECKING:
    import pandas as pd

QUESTION = "row.question"


@dataclass(frozen=True, eq=False)
class Table:
    """A run's rows and scores, with no text.

    `rows` has `dataset`, `row_id` and any slice columns, and may have `GROUP` and `QUESTION` (a
    hash, 0 where unknown). Each metric's `scores` are in that order, and NaN unless scored.
    """

    rows: pd.DataFrame
    scores: Mapping[str, Floats]

    @cached_property
    def datasets(self) -> dict[str, Integers]:
        """The positions of each dataset's rows."""
        codes, names = self.rows["dataset"].array.factorize()
        return {name: np.flatnonzero(codes == code) for code, name in enumerate(names)}

    @cached_property
    def ids(self) -> pyarrow.Array:
        return pyarrow.array(self.rows["row_id"], pyarrow.large_string())

    @cached_property
    def questions(self) -> NDArray[np.uint16]:
        known = QUESTION in self.rows
        return self.rows[QUESTION].to_numpy() if known else np.zeros(len(self.rows), np.uint16)

    @cached_property
    def groups(self) -> Integers:
        """For each row, the position of one row of its group."""
        numbers = np.arange(len(self.rows))
        if GROUP in self.rows:
            codes, members = self.rows[GROUP].array.factorize()[0], numbers.copy()
            for at in self.datasets.values():
                grouped = at[codes[at] >= 0]
                members[codes[grouped]] = grouped
                numbers[grouped] = members[codes[grouped]]
        return numbers


@dataclass(frozen=True, eq=False)
class Contender(Table):
    name: str
    summary: Summary

    def results(self, metric: str) -> list[MetricSummary]:
        return [result for result in self.summary.results if result.metric == metric]

    def scale(self, metric: str) -> tuple[float, float] | None:
        ends = [r.distribution.scale for r in self.results(metric) if r.distribution]
        return (min(low for low, _ in ends), max(high for _, high in ends)) if ends else None


@dataclass(frozen=True, eq=False)
class Pairing:
    """A variant laid over the baseline. Every array is in the order of the baseline's rows."""

    baseline: Table
    variant: Table
    # The variant's name for each of the baseline's datasets that it has.
    datasets: dict[str, str]
    # Where each row is in the variant, or -1.
    positions: Integers

    @cached_property
    def matched(self) -> NDArray[np.bool_]:
        return self.positions >= 0

    @cached_property
    def groups(self) -> Integers | None:
        """The coarser of the two runs' groupings. A document that all rows share is no group."""
        options = [self.baseline.groups, self.variant.groups[self.positions]]
        counts = [np.count_nonzero(np.bincount(option[self.matched])) for option in options]
        usable = [n for n in range(2) if 1 < counts[n] < self.matched.sum()]
        return options[min(usable, key=counts.__getitem__)] if usable else None

    @cached_property
    def other_questions(self) -> NDArray[np.bool_]:
        """Where an id stands for one question in the baseline and another in the variant."""
        theirs = self.variant.questions[self.positions]
        return self.matched & _unlike(self.baseline.questions, theirs)

    def scores(self, metric: str) -> tuple[Floats, Floats]:
        """Return the baseline's scores and the variant's, NaN where a row is unscored or absent."""
        theirs = np.where(self.matched, self.variant.scores[metric][self.positions], np.nan)
        return self.baseline.scores[metric], theirs


def pair(baseline: Table, variant: Table) -> Pairing:
    """Datasets that share ids are matched by name, and then by how alike their rows are."""
    datasets: dict[str, str] = {}
    positions = np.full(len(baseline.rows), -1)
    namesakes = [(name, name) for name in baseline.datasets if name in variant.datasets]
    others = [(ours, theirs) for ours in baseline.datasets for theirs in variant.datasets]

    def is_free(ours: str, theirs: str) -> bool:
        return ours not in datasets and theirs not in datasets.values()

    for candidates in (namesakes, others):
        found = {n: _overlap(baseline, variant, *n) for n in candidates if is_free(*n)}
        for ours, theirs in sorted(found, key=lambda names: -found[names][0]):
            likeness, at = found[ours, theirs]
            if likeness and is_free(ours, theirs):
                datasets[ours] = theirs
                positions[baseline.datasets[ours]] = at
    return Pairing(baseline, variant, datasets, positions)


def _overlap(baseline: Table, variant: Table, ours: str, theirs: str) -> tuple[float, Integers]:
    """Return how alike two datasets are, and where the first one's rows are in the variant."""
    here, there = baseline.datasets[ours], variant.datasets[theirs]
    our_ids, their_ids = baseline.ids.take(here), variant.ids.take(there)
    if our_ids.equals(their_ids):
        index = np.arange(len(here))
    else:
        index = pyarrow.compute.index_in(our_ids, their_ids).fill_null(-1).to_numpy()
    shared = index >= 0
    count = int(shared.sum())
    unlike = _unlike(baseline.questions[here[shared]], variant.questions[there[index[shared]]])
    # Files often number their rows from 1, so an id with another question counts for little.
    likeness = (count - 0.999 * int(unlike.sum())) / (len(here) + len(there) - count)
    return likeness, np.where(shared, there[index], -1)


def _unlike(ours: NDArray[np.uint16], theirs: NDArray[np.uint16]) -> NDArray[np.bool_]:
    return np.asarray((ours != theirs) & (ours != 0) & (theirs != 0))
