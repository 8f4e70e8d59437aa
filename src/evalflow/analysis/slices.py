"""A metric's figures and gates for each value of a column."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np
from pydantic import BaseModel

from evalflow.analysis.aggregates import Aggregate, Codes, RowScores, aggregate
from evalflow.analysis.thresholds import ColumnRules, Gate, Rules, check
from evalflow.analysis.words import BLANK, count

# Every value is gated, but a column may have a million, and a summary is for reading.
_MOST_LISTED = 50
# YAML and Hydra read these as truth values, whatever the file meant: `no` may be Norwegian.
_SPELLINGS = {"True": ("true", "yes", "on"), "False": ("false", "no", "off")}


class Slice(Aggregate):
    """The rows that hold one value. A blank cell's is empty."""

    value: str
    # None if no rule applies. The gates themselves stand with the metric's.
    passed: bool | None = None


class Breakdown(BaseModel):
    """Of a column's `values`, `slices` has those that failed or were named, and the largest."""

    values: int
    slices: list[Slice]


def numbered(texts: Sequence[str]) -> tuple[list[str], Codes]:
    """Return the different texts, and each row's position among them."""
    places: dict[str, int] = {}
    codes = np.fromiter((places.setdefault(text, len(places)) for text in texts), np.int32)
    return list(places), codes


class Partition:
    """A dataset's rows by one column's values, which are known by their position in `values`."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.values, self._codes = numbered(texts)
        self.sizes = np.bincount(self._codes)
        self._ends = self.sizes.cumsum()

    @cached_property
    def largest_first(self) -> Codes:
        return np.argsort(-self.sizes, kind="stable")

    @cached_property
    def _order(self) -> Codes:
        return np.argsort(self._codes, kind="stable")

    def rows(self, code: int) -> Codes:
        return self._order[self._ends[code] - self.sizes[code] : self._ends[code]]

    def find(self, written: str) -> list[int]:
        """Return the values that a recipe means by this key."""
        spellings = _SPELLINGS.get(written, ())
        return [
            code
            for code, value in enumerate(self.values)
            if value == written or (spellings and value.lower() in spellings)
        ]


def break_down(
    column: str, partition: Partition, scores: RowScores, rules: ColumnRules, whole: Rules
) -> tuple[Breakdown, list[Gate]]:
    """Return the slices' figures and gates. The values that are not listed share one gate."""
    for_all, for_none = rules.rules_for(None, whole), Rules()
    named = {
        code: rules.rules_for(own, whole)
        for written, own in rules.values.items()
        if own
        for code in partition.find(written)
    }

    def rules_on(code: int) -> Rules:
        return named.get(code, for_all if partition.sizes[code] >= rules.min_rows else for_none)

    def gates_on(code: int) -> list[Gate]:
        return check(rules_on(code), scores.of(partition.rows(code)))

    codes = partition.largest_first.tolist()
    gated = [code for code in (codes if for_all.stated else named) if rules_on(code).stated]
    failed = dict.fromkeys(c for c in gated if not all(gate.passed for gate in gates_on(c)))
    listed = {*named, *islice(failed, _MOST_LISTED)}
    listed.update(islice((c for c in codes if c not in listed), max(_MOST_LISTED - len(listed), 0)))

    slices, gates = list[Slice](), list[Gate]()
    for code in filter(listed.__contains__, codes):
        own, value, found = rules_on(code), partition.values[code], scores.of(partition.rows(code))
        marked = whole if own.min is None and own.max is None else own
        figures = aggregate(found, *marked.marks(found))
        passed = code not in failed if own.stated else None
        slices.append(Slice(**dict(figures), value=value, passed=passed))
        gates += _placed(gates_on(code), column, value, found.rows)
    if rest := [code for code in gated if code not in listed]:
        gates.append(_gate_on_rest(column, len(rest), sum(code in failed for code in rest)))
    return Breakdown(values=len(codes), slices=slices), gates


def _placed(gates: list[Gate], column: str, value: str, rows: int) -> Iterator[Gate]:
    where = f"{column}={value or BLANK} ({count(rows, 'row')})"
    for gate in gates:
        gate.slice, gate.message = (column, value), f"{where}: {gate.message}"
        yield gate


def _gate_on_rest(column: str, values: int, failed: int) -> Gate:
    message = f"{column}: of {values} more values, {failed or 'none'} failed"
    return Gate(rule="slices", passed=not failed, slice=(column, None), message=message)
