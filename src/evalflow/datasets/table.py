"""The rows of a dataset's files as they were written, kept on disk."""

import pickle
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any

from evalflow.datasets.nesting import nested_cells
from evalflow.datasets.readers import Expected, Source, digest_of, files_at, limits, read_records
from evalflow.datasets.row import as_text
from evalflow.datasets.settings import DatasetSettings
from evalflow.errors import InputError
from evalflow.spool import Spool, in_lots

# A row counts as at least so many bytes, which makes at most 256 rows a block.
_BLOCK_BYTES, _LEAST_BYTES = 512_000, 2000
# `False` in a list is one byte of a pickle, and seven characters.
_MOST_CHARACTERS_A_BYTE = 10


class Table:
    """Rows are kept in blocks, whose columns are pickled apart so that one can be read alone."""

    def __init__(self, settings: DatasetSettings, expected: Expected) -> None:
        self._blocks: Spool[dict[str, bytes]] = Spool()
        # For each block, its file and where in that its rows stand.
        self._places: Spool[tuple[Path, tuple[str, ...]]] = Spool()
        # The first row of each block, and then the number of rows.
        self.starts = [0]
        files = files_at(settings.path)
        self.sha256 = digest_of(files)
        self.columns: dict[str, None] = {}
        # Those with a value in some row, other than an object that has columns of its own.
        self.filled: set[str] = set()
        # A column, to the first file that has rows and lacks it.
        self.absent_from: dict[str, Path] = {}
        self.has_semicolons = False
        self.short_row: str | None = None
        columns_of = {}
        for path in files:
            source = Source(path, settings.encoding, settings.sheet, expected)
            if columns := self._read(source):
                columns_of[path] = columns
            self.has_semicolons |= source.delimiter == ";"
            if source.short_row and not self.short_row:
                self.short_row = f"{path}, {source.short_row}"
        if not self:
            raise InputError(f"{settings.path} has no rows.")
        for path, columns in reversed(columns_of.items()):
            self.absent_from |= dict.fromkeys(self.columns.keys() - columns, path)

    def __len__(self) -> int:
        return self.starts[-1]

    def reader(self, number: int, indices: Sequence[int]) -> Callable[[str], list[Any]]:
        """Return what reads a column's cells in these rows of a block, with None for no value."""
        held, first = self._blocks[number], self.starts[number]

        def read(key: str) -> list[Any]:
            if key not in held:
                return [None] * len(indices)
            cells = pickle.loads(held[key])
            return [cells[index - first] for index in indices]

        return read

    def place(self, index: int) -> tuple[Path, str]:
        """Return a row's file and line."""
        number = bisect_right(self.starts, index) - 1
        file, places = self._places[number]
        return file, places[index - self.starts[number]]

    def _read(self, source: Source) -> set[str]:
        """Keep a file's rows, and return its columns."""
        columns: set[str] = set()
        for lot in in_lots(self._checked(source), itemgetter(2), _BLOCK_BYTES):
            places, rows, _ = zip(*lot, strict=True)
            columns.update(keys := set(chain(*rows)))
            self._blocks.append({key: pickle.dumps(_column(rows, key)) for key in keys})
            self._places.append((source.path, places))
            self.starts.append(len(self) + len(rows))
        return columns

    def _checked(self, source: Source) -> Iterator[tuple[str, dict[str, Any], int]]:
        """Yield each row's place, cells and size."""
        for where, cells in read_records(source):
            cells.pop("", None)
            try:
                size = _checked_size(cells, source, where)
                if nests := nested_cells(cells):
                    for inner in nests.values():
                        cells |= inner
                    size = len(pickle.dumps(cells))
            except RecursionError:
                raise source.fault(where, "a cell is nested too deeply.") from None
            if not self.filled.issuperset(cells):
                unfilled = cells.keys() - self.filled - nests.keys()
                self.filled.update(key for key in unfilled if not _is_blank(cells[key]))
                self.columns |= dict.fromkeys(cells)
                if len(self.columns) > limits.COLUMNS:
                    raise source.fault(where, f"over the limit of {limits.COLUMNS:,} columns.")
            yield where, cells, max(size, _LEAST_BYTES)


def _column(rows: Iterable[dict[str, Any]], key: str) -> list[Any]:
    """NaN, which is how pandas writes no value, is the one cell that differs from itself."""
    return [cell if (cell := row.get(key)) == cell else None for row in rows]


def _is_blank(cell: Any) -> bool:
    if isinstance(cell, str | list):
        return as_text(cell) in ("", "[]")
    return cell is None or cell != cell


def _checked_size(cells: dict[str, Any], source: Source, where: str) -> int:
    """Return a row's size in bytes, which is quicker to find than its cells' in characters."""
    if (size := len(pickle.dumps(cells))) > limits.CELL / _MOST_CHARACTERS_A_BYTE:
        lengths = {key: len(str(cell)) for key, cell in cells.items()}
        for key, length in lengths.items():
            if length > limits.CELL:
                raise source.fault(
                    f"{where}, column '{key}'",
                    f"the cell has {length:,} characters, over the limit of {limits.CELL:,}. "
                    "Shorten it, or leave the row out.",
                )
        if sum(lengths.values()) > limits.ROW:
            raise source.fault(where, limits.LONG_ROW)
    return size
