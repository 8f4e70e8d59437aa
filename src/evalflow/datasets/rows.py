"""Some of a table's rows, under our names."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any

from evalflow.datasets.row import Row, column_key
from evalflow.datasets.table import Table

Block = dict[str, list[Any]]
"""The cells of some rows, by column."""


@dataclass(frozen=True)
class Converter:
    """From a cell, and the row's cells in the file's columns `beside`, to the cell that is read."""

    convert: Callable[..., Any]
    beside: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Rows:
    """Each pass reads fresh rows from disk. They have every column, with None for no value."""

    table: Table
    # Positions in the table, in its order.
    kept: Sequence[int]
    # Our name for a column, to the file's.
    sources: Mapping[str, str]
    converters: Mapping[str, Converter] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.kept)

    def __iter__(self) -> Iterator[Row]:
        return chain.from_iterable(map(self._rows, self._numbers))

    def blocks(self, keys: Collection[str]) -> Iterator[tuple[slice, Block]]:
        """Yield these columns a few rows at a time, with the positions of those rows."""
        for number in self._numbers:
            yield slice(*self._starts[number : number + 2]), self._block(number, keys)

    def column(self, name: str) -> Iterator[Any]:
        """Yield one cell of each row."""
        key = column_key(name)
        return chain.from_iterable(block[key] for _, block in self.blocks([key]))

    def reader(self) -> Callable[[int], Row]:
        """Return what gives the row at a position. It is quick if they come roughly in order."""
        rows_in = lru_cache(2)(self._rows)

        def read(index: int) -> Row:
            number = bisect_right(self._starts, index) - 1
            return rows_in(number)[index - self._starts[number]]

        return read

    def place(self, index: int, beside: int | None = None) -> str:
        """Return a row's file and line. The file is left out if it is that of the row `beside`."""
        file, where = self.table.place(self.kept[index])
        is_said = beside is not None and self.table.place(self.kept[beside])[0] == file
        return where if is_said else f"{file}, {where}"

    @cached_property
    def _starts(self) -> list[int]:
        """The table's, counting only the rows that are kept."""
        return [bisect_left(self.kept, start) for start in self.table.starts]

    @cached_property
    def _numbers(self) -> list[int]:
        """The blocks that hold any of them."""
        return [n for n, start in enumerate(self._starts[:-1]) if start < self._starts[n + 1]]

    def _rows(self, number: int) -> list[Row]:
        block = self._block(number, {**self.table.columns, **self.sources, **self.converters})
        size = self._starts[number + 1] - self._starts[number]
        lines = zip(*block.values(), strict=True) if block else [()] * size
        return [Row(zip(block, cells, strict=True)) for cells in lines]

    def _block(self, number: int, keys: Collection[str]) -> Block:
        read = self.table.reader(number, self.kept[self._starts[number] : self._starts[number + 1]])
        block = {key: read(self.sources.get(key, key)) for key in keys}
        for key in block.keys() & self.converters.keys():
            converter = self.converters[key]
            beside = map(read, converter.beside)
            block[key] = list(map(converter.convert, block[key], *beside, strict=True))
        return block
