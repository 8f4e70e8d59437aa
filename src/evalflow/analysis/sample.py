"""What the analysis is given: one judge's scores, and what else is known of each row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from evalflow.analysis.aggregates import Floats
from evalflow.metrics import Direction

# From here up a score or a label is a "yes": it has what the metric measures.
MIDDLE = 0.5


@dataclass(frozen=True)
class Sample:
    """Scores and labels run from 0 to 1. NaN marks a missing score, label or length.

    `scale` gives the scores that 0 and 1 stand for, in which messages are written.
    """

    scores: Floats
    labels: Floats
    ids: Sequence[str] | None = None
    lengths: Floats | None = None
    scale: tuple[float, float] = (0, 1)
    direction: Direction = "higher"

    def __len__(self) -> int:
        return len(self.scores)

    @cached_property
    def is_labelled(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.labels)

    @cached_property
    def is_scored(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.scores)

    @cached_property
    def scored(self) -> Sample:
        return self._where(self.is_scored)

    @cached_property
    def paired(self) -> Sample:
        """The rows that have both a score and a label."""
        return self._where(self.is_scored & self.is_labelled)

    def paired_id(self, position: int) -> str:
        """Name one of the `paired` rows. With no ids, a row is named by its position here."""
        row = int(np.flatnonzero(self.is_scored & self.is_labelled)[position])
        return self.ids[row] if self.ids else str(row)

    def points(self, share: float) -> float:
        """Return a distance on the metric's own scale."""
        return float(share) * (self.scale[1] - self.scale[0])

    def on_scale(self, value: float) -> float:
        return self.scale[0] + self.points(value)

    def _where(self, kept: NDArray[np.bool_]) -> Sample:
        lengths = None if self.lengths is None else self.lengths[kept]
        scores, labels = self.scores[kept], self.labels[kept]
        return replace(self, scores=scores, labels=labels, ids=None, lengths=lengths)
