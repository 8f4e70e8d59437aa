"""Where a run's files go. Each is written whole or not at all, and no run overwrites another."""

import os
import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Self

import pyarrow
import pyarrow.parquet
from filelock import FileLock, Timeout

from evalflow.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

RUNS = Path("runs")

_BATCH_ROWS = 32_768
_LOCK = ".lock"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    SCORES = "scores.parquet"
    ROWS = "rows.parquet"
    RECIPE = "recipe.yaml"
    # Written last: it makes the run a finished one.
    SUMMARY = "summary.json"
    JUNIT = "junit.xml"
    REPORT = "report.html"
    PLOTS = "plots"
    CONTENTS = (SCORES, ROWS, RECIPE, SUMMARY, JUNIT, REPORT, PLOTS)
    # The results that are not in the shared cache.
    PAID = "paid.sqlite"
    # The recipe that goes on with a run, there until the run is finished.
    RESUME = "resume.yaml"

    @classmethod
    def named(cls, name: str) -> Self:
        """Return a new folder under `runs/`. They sort by time."""
        stamp = f"{datetime.now():%Y%m%d-%H%M%S}"
        return cls(RUNS.absolute() / f"{stamp}-{_slug(name)}-{secrets.token_hex(2)}")

    @classmethod
    def last_named(cls, name: str, before: RunFolder) -> Self | None:
        """Return the latest other folder that `named` gave for this name."""
        paths = set(RUNS.absolute().glob(f"????????-??????-{_slug(name)}-????")) - {before.path}
        return cls(max(paths)) if paths else None

    @property
    def shown(self) -> Path:
        """Return the path as a user in the working directory would type it."""
        here = Path.cwd()
        return self.path.relative_to(here) if self.path.is_relative_to(here) else self.path

    def check_free(self) -> None:
        """Refuse a folder in which a run would replace anything but a stopped run's files."""
        if taken := self._holding(*([self.SUMMARY] if self._was_started else self.CONTENTS)):
            held = "a finished run" if self.SUMMARY in taken else ", ".join(taken)
            raise InputError(f"out: {self.path} already holds {held}. Name another folder.")
        if self._holding(self.RESUME) and not self._was_started:
            raise InputError(f"out: {self.path} already holds {self.RESUME}. Name another folder.")

    def check_resumable(self) -> None:
        if not self._holding(self.RESUME, self.PAID, self.SUMMARY):
            raise InputError(
                f"resume: there is no run in {self.path}. Name the folder of a stopped run."
            )

    @property
    def holds_work(self) -> bool:
        """Whether it is unfinished, with results that are nowhere else."""
        return self._holding(self.PAID, self.SUMMARY) == [self.PAID]

    @property
    def is_claimed(self) -> bool:
        if self._holding(_LOCK):
            try:
                with FileLock(self.path / _LOCK, blocking=False):
                    pass
            except OSError:
                return True
        return False

    @property
    def _was_started(self) -> bool:
        """Someone's own file may have the same name as ours."""
        with suppress(OSError):
            return b"\nresume: " in (self.path / self.RESUME).read_bytes()
        return False

    def _holding(self, *names: str) -> list[str]:
        return [name for name in names if (self.path / name).exists()]

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Create the folder and keep other runs out of it. It is removed if left empty."""
        created = not self.path.exists()
        lock = FileLock(self.path / _LOCK, blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError(f"out: another run is writing to {self.path}.") from None
        except OSError as error:
            raise InputError(f"out: cannot write to {self.path}: {error.strerror}.") from error
        try:
            self.check_free()
            self._sweep()
            yield
        finally:
            lock.release()
            Path(lock.lock_file).unlink(missing_ok=True)
            if created and not any(self.path.iterdir()):
                self.path.rmdir()

    def discard(self) -> None:
        """Remove the signs of a run that was started, unless it got as far as its own files."""
        if not self._holding(*self.CONTENTS):
            for name in (self.PAID, self.RESUME):
                (self.path / name).unlink(missing_ok=True)

    def _sweep(self) -> None:
        """Remove what a killed run left half written, and plots that the next may not replace."""
        names = [*self.CONTENTS, self.RESUME]
        for pattern in [f"{self.PLOTS}/*.svg*", *(f".{name}.????????" for name in names)]:
            for path in self.path.glob(pattern):
                path.unlink()

    def write(self, name: str, content: str | bytes | Iterable[str]) -> None:
        with self._replacing(name) as stream:
            for part in [content] if isinstance(content, str | bytes) else content:
                stream.write(part.encode() if isinstance(part, str) else part)

    def write_table(self, name: str, row_groups: Iterable[pyarrow.Table]) -> None:
        """Take at least one table, all with the same schema."""
        rest = iter(row_groups)
        first = next(rest)
        with (
            self._replacing(name) as stream,
            pyarrow.parquet.ParquetWriter(stream, first.schema) as writer,
        ):
            for table in chain([first], rest):
                writer.write_table(table)

    def schema(self, name: str) -> pyarrow.Schema:
        return pyarrow.parquet.read_schema(self.path / name)

    def read_table(self, name: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """Return a table, or those of `columns` that it has."""
        import pandas as pd

        return pd.read_parquet(self.path / name, columns=self._among(name, columns))

    def batches(self, name: str, columns: Sequence[str] | None = None) -> Iterator[pd.DataFrame]:
        """Yield `read_table` in parts of bounded size, each indexed by its lines in the whole."""
        start, columns = 0, self._among(name, columns)
        with pyarrow.parquet.ParquetFile(self.path / name) as file:
            for group in range(file.num_row_groups):
                for batch in file.iter_batches(_BATCH_ROWS, [group], columns):
                    lines = range(start, start := start + len(batch))
                    yield batch.to_pandas().set_axis(lines)

    def _among(self, name: str, columns: Sequence[str] | None) -> list[str] | None:
        held = self.schema(name).names
        return None if columns is None else [c for c in dict.fromkeys(columns) if c in held]

    def plot_name(self, dataset: str, metric: str) -> str:
        return f"{self.PLOTS}/{dataset}.{metric}.svg"

    @contextmanager
    def _replacing(self, name: str) -> Iterator[BinaryIO]:
        target = self.path / name
        target.parent.mkdir(exist_ok=True)
        partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
        try:
            with partial.open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(target)
            _sync_names(target.parent)
        except OSError as error:
            error.filename = error.filename or str(target)  # A full disk names none.
            raise
        finally:
            partial.unlink(missing_ok=True)


def _slug(name: str) -> str:
    """A job's name keeps only the last word of each key, to leave room for the values."""
    brief = re.sub(r"(?<!\S)[^\s=]+\.(?=[^\s.=]+=)", "", name)
    return re.sub(r"[^\w-]+", "_", brief)[:48]


def _sync_names(folder: Path) -> None:
    """So that after a power cut no file is there without those that were written before it."""
    with suppress(OSError):  # Windows cannot open a folder, and some file systems refuse.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
