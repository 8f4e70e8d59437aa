"""One task's outcomes in columns, at a few bytes of memory a row."""

from array import array
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from evalflow.metrics import Outcome
from evalflow.spool import Spool

STATUSES = ("scored", "not_applicable", "error")
_CODES = {status: code for code, status in enumerate(STATUSES)}


class SubScores(Mapping[str, NDArray[np.float64]]):
    """By name, a value for every row, NaN where it has none. Each access builds the array.

    They are kept sparse, since each row may name parts of its own.
    """

    def __init__(self, rows: int) -> None:
        self._rows = rows
        self._parts: dict[str, tuple[array[int], array[float]]] = {}

    def put(self, index: int, parts: Mapping[str, float]) -> None:
        for name, value in parts.items():
            if name not in self._parts:
                self._parts[name] = array("i"), array("d")
            indices, values = self._parts[name]
            indices.append(index)
            values.append(value)

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        indices, values = self._parts[name]
        column = np.full(self._rows, np.nan)
        column[indices] = values
        return column

    def __iter__(self) -> Iterator[str]:
        """In the order of the rows, whichever finished first."""
        return iter(sorted(self._parts, key=lambda name: np.min(self._parts[name][0])))

    def __len__(self) -> int:
        return len(self._parts)


class Outcomes:
    """Every array is in the order of `ids`. Reasons and results are on disk."""

    def __init__(self, ids: Sequence[str]) -> None:
        self.ids = ids
        # Positions in `STATUSES`.
        self.status = np.zeros(len(ids), np.uint8)
        # NaN unless scored.
        self.scores = np.full(len(ids), np.nan)
        self.sub_scores = SubScores(len(ids))
        # Texts are kept in the lots in which they came. A row's is at some place in some lot.
        self._lots: Spool[list[str]] = Spool()
        self._lot = lru_cache(4)(self._lots.__getitem__)
        self._numbers, self._places = np.zeros((2, len(ids)), np.uint32)

    def put(self, ended: Mapping[int, Outcome]) -> None:
        """Take outcomes by their rows' positions."""
        number = self._lots.append([one.result or one.reason or "" for one in ended.values()])
        for place, (index, outcome) in enumerate(ended.items()):
            self._numbers[index], self._places[index] = number, place
            if outcome.status == "scored":
                self.scores[index] = outcome.score
                self.sub_scores.put(index, outcome.sub_scores)
            else:
                self.status[index] = _CODES[outcome.status]

    def rescore(self, index: int, score: float, result: str) -> None:
        self.scores[index] = score
        self._numbers[index], self._places[index] = self._lots.append([result]), 0

    def ended(self, status: str) -> NDArray[np.bool_]:
        """Return which rows have this status."""
        return np.equal(self.status, _CODES[status])

    def text(self, index: int) -> str:
        """Return a scored row's result as JSON, or the reason why another was not scored."""
        return self._lot(self._numbers.item(index))[self._places.item(index)]

    def reasons(self, status: str) -> Iterator[tuple[str, str]]:
        """Yield the id and the reason of each row that has this status, in order."""
        for index in map(int, np.flatnonzero(self.ended(status))):
            yield self.ids[index], self.text(index)

    def __len__(self) -> int:
        return len(self.ids)
