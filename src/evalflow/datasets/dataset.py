"""A dataset: its files' rows, named, identified, filtered and sampled."""

import heapq
import sys
from array import array
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from evalflow.datasets.filters import Condition
from evalflow.datasets.identity import derived_ids, digest, given_ids, group_ids
from evalflow.datasets.names import Naming, expected_names, find_names
from evalflow.datasets.numerals import first_ambiguous, plain_numeral
from evalflow.datasets.row import Row, as_text, column_key
from evalflow.datasets.rows import Converter, Rows
from evalflow.datasets.settings import DatasetSettings
from evalflow.datasets.table import Table
from evalflow.errors import InputError, suggest


@dataclass(frozen=True)
class Dataset:
    """The rows to score."""

    name: str
    settings: DatasetSettings
    sha256: str
    columns: Row
    ids: list[str]
    rows: Rows
    naming: Naming

    def texts(self, column: str) -> list[str]:
        """Return a column's cells as text, which is empty for a blank."""
        return [sys.intern(as_text(cell)) for cell in self.rows.column(column)]

    @cached_property
    def groups(self) -> list[str] | None:
        """Return the id of the first row in each row's group, or None if no two share one."""
        column = column_key(self.settings.group or "context")
        if column == "id" or column not in self.columns:
            return None
        # A context that most rows have, such as a system prompt, is what the dataset is about.
        # As one draw it would leave no comparison able to tell anything.
        largest = len(self.ids) / (1 if self.settings.group else 2)
        return group_ids(self.ids, self.rows.column(column), largest)

    def lacks(self, column: str) -> str:
        """Return the sentence that reports a missing column."""
        if candidates := self.naming.undecided.get(key := column_key(column)):
            return (
                f"{self.settings.path}: which column is the {key}, {_either(candidates)}? "
                f"Say with datasets.{self.name}.columns.{key}=COLUMN."
            )
        return f"{self.settings.path} has no column '{column}'. {suggest(column, self.columns)}"

    def notes_on(self, columns: Collection[str]) -> Iterator[str]:
        """Say where the rows, or these columns, may not be what the user takes them for."""
        if short := self.rows.table.short_row:
            yield (
                f"{short} has fewer cells than the header, so the rest are blank. If a line break "
                "cut a cell in two, put double quotes around the cell."
            )
        for key in columns:
            if others := self.naming.passed_over.get(key):
                yield (
                    f"The {key} of {self.name} is its '{key}' column, not {_either(others)}. "
                    f"To change that, set datasets.{self.name}.columns.{key}."
                )
            source = self.naming.sources.get(key, key)
            if path := self.rows.table.absent_from.get(source):
                yield f"{path} has no column '{source}', so that is blank in its rows."

    def with_numbers(self, columns: Collection[str]) -> Self:
        """Return the dataset with these columns' numbers spelt as Python reads them."""
        mark = self.settings.decimal_mark

        def plain(cell: Any) -> Any:
            return plain_numeral(cell, mark) if isinstance(cell, str) else cell

        for column in columns:
            _check_decimal_mark(self, column)
        converters = {**self.rows.converters, **dict.fromkeys(columns, Converter(plain))}
        return replace(self, rows=replace(self.rows, converters=converters))


def load_dataset(
    name: str,
    settings: DatasetSettings,
    wanted_columns: Collection[str],
    problems: list[str],
    has_target: bool = False,
) -> Dataset:
    """Read a dataset. Faults that leave it open to further checks are added to `problems`."""
    grouping = [settings.group] if settings.group and column_key(settings.group) != "id" else []
    wanted = [*wanted_columns, *settings.filter, *settings.slices, *grouping]
    table = Table(settings, expected_names([*wanted, *settings.columns.values()]))
    mapping = {column_key(ours): column_key(theirs) for ours, theirs in settings.columns.items()}
    naming = find_names(table.columns, table.filled, mapping, wanted, has_target)
    sources = naming.sources
    rows = Rows(table, range(len(table)), sources, naming.converters)

    # Ids come before the filter and the sample, so that a row keeps its id under any of them.
    if sources.get("id", "id") in table.columns:
        ids = given_ids(rows, problems)
    else:
        ids = derived_ids(rows.column("query"))
    dataset = Dataset(name, settings, table.sha256, Row(table.columns), ids, rows, naming)

    def require(key: str, column: str) -> bool:
        if column not in dataset.columns:
            problems.append(f"datasets.{name}.{key}: {dataset.lacks(column)}")
        return column in dataset.columns

    for ours, theirs in settings.columns.items():
        require(f"columns.{column_key(ours)}", theirs)
    dataset.columns.update(dict.fromkeys(sources))
    for column in settings.slices:
        require("slices", column)
    for column in grouping:
        require("group", column)
    for column, condition in settings.filter.items():
        if require(f"filter.{column}", column):
            try:
                dataset = _filtered(dataset, column, condition)
            except InputError as error:
                problems.append(f"datasets.{name}.filter.{column}: {error}")
    return dataset if settings.sample is None else _sampled(dataset, settings.sample)


def _filtered(dataset: Dataset, column: str, condition: Condition) -> Dataset:
    if condition.reads_numbers:
        _check_decimal_mark(dataset, column)
    mark = dataset.settings.decimal_mark
    passing = array("q")
    for index, cell in enumerate(dataset.rows.column(column)):
        try:
            if condition.holds(cell, mark):
                passing.append(index)
        except ValueError as error:
            raise InputError(f"in {dataset.rows.place(index)}, {error}.") from None
    if not passing:
        values = Counter(as_text(cell)[:40] for cell in dataset.rows.column(column))
        held = ", ".join(repr(value) for value, _ in values.most_common(8))
        raise InputError(f"no row passes. The column holds {held}.")
    return _only(dataset, passing)


def _sampled(dataset: Dataset, size: int) -> Dataset:
    """Draw by hash, so that the sample survives reordering and a larger one contains it."""
    seed, ids = dataset.settings.seed, dataset.ids
    drawn = heapq.nsmallest(size, range(len(ids)), key=lambda index: digest(f"{seed}:{ids[index]}"))
    return _only(dataset, sorted(drawn))


def _only(dataset: Dataset, indices: Collection[int]) -> Dataset:
    kept = array("q", (dataset.rows.kept[index] for index in indices))
    ids = [dataset.ids[index] for index in indices]
    return replace(dataset, ids=ids, rows=replace(dataset.rows, kept=kept))


def _check_decimal_mark(dataset: Dataset, column: str) -> None:
    if dataset.settings.decimal:
        return
    # All the rows are evidence, whichever are kept.
    rows = replace(dataset.rows, kept=range(len(dataset.rows.table)))
    if (index := first_ambiguous(rows.column(column), rows.table.has_semicolons)) is not None:
        cell = rows.reader()(index)[column]
        raise InputError(
            f"{rows.place(index)}, column '{column}': {cell!r} could be a decimal "
            f"or a count of thousands. Set datasets.{dataset.name}.decimal to comma or point."
        )


def _either(columns: list[str]) -> str:
    return " or ".join(f"'{column}'" for column in columns)
