"""One file, as every reader sees it."""

import gzip
import io
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from evalflow.datasets.readers import limits
from evalflow.datasets.readers.header import Expected
from evalflow.datasets.row import column_key
from evalflow.errors import InputError

Record = tuple[str, dict[str, Any]]
"""Where in the file a row stands, such as `line 7`, and its cells."""


@dataclass
class Source:
    path: Path
    encoding: str
    sheet: str | None
    expected: Expected
    # Set by the reader of a file that has one.
    delimiter: str | None = None
    # Where its first row with cells missing stands.
    short_row: str | None = None
    # Names that are their own keys, so that a row with no others needs no renaming.
    seen_keys: set[str] = field(default_factory=set)

    @property
    def is_gzip(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    def fault(self, where: str, what: str) -> InputError:
        return InputError(f"{self.path}, {where}: {what}" if where else f"{self.path}: {what}")

    def open(self) -> IO[bytes]:
        return cast(IO[bytes], gzip.open(self.path)) if self.is_gzip else self.path.open("rb")

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """Open it past any byte-order mark, with every kind of line end read as one."""
        try:
            with io.TextIOWrapper(self.open(), self.encoding) as file:
                start = file.read(2)
                if "\0" in start:  # UTF-16 with no mark passes for UTF-8.
                    raise UnicodeError
                file.seek(0)
                file.read(start.startswith("\ufeff"))
                yield file
        except UnicodeError as error:
            raise self.fault(
                self._first_undecodable(),
                f"not {self.encoding} text. Save it as UTF-8, or set the dataset's encoding: "
                "data.encoding=cp1252 for Excel's CSV, data.encoding=utf-16 for its Unicode text.",
            ) from error

    def lines(self) -> Generator[str]:
        with self.text() as file:
            for number, line in enumerate(_bounded_lines(file), 1):
                if len(line) > limits.ROW:
                    raise self.fault(f"line {number}", limits.LONG_ROW)
                yield line

    def keys(self, names: Sequence[object], where: str) -> list[str]:
        """Return the key of each column, which is empty for one with no name."""
        keys = list(map(column_key, names))
        if len(set(keys)) < len(keys):
            for key, count in Counter(filter(None, keys)).items():
                if count > 1:
                    raise self.fault(where, f"two columns are named '{key}'. Rename one.")
        self.seen_keys.update(keys)
        return keys

    def _first_undecodable(self) -> str:
        with (
            suppress(UnicodeError),
            io.TextIOWrapper(self.open(), self.encoding, "replace") as file,
        ):
            for number, line in enumerate(_bounded_lines(file), 1):
                if (at := line.find("\ufffd")) >= 0:
                    return f"line {number}, column {at + 1}"
        return "line 1"


def _bounded_lines(file: IO[str]) -> Iterator[str]:
    return iter(partial(file.readline, limits.ROW + 1), "")
