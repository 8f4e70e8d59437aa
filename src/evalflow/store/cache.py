"""Values by key in SQLite, which parallel jobs can share. A fault in it never stops a run."""

import os
import secrets
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import batched
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock
from platformdirs import user_cache_path

# Kept as the database's `user_version`. The first format, a table of `results`, left that at 0.
_FORMAT = 2
_TABLE = """CREATE TABLE entries (
    key BLOB UNIQUE NOT NULL, metric TEXT, judge TEXT, value TEXT, saved INTEGER, writer INTEGER
)"""
_SECONDS_TO_WAIT_FOR_A_LOCK = 30
_KEYS_A_QUERY = 500
_DELETIONS_A_COMMIT = 5000


def shared_cache_path() -> Path:
    folder = os.environ.get("EVALFLOW_CACHE_DIR") or user_cache_path("evalflow", appauthor=False)
    return Path(os.path.expanduser(folder)).absolute() / "results.sqlite"


class CacheError(Exception):
    """Why one cache could not be copied into another."""


class Entry(NamedTuple):
    """`key` is a digest in hexadecimal. `metric` and `judge` only serve to list and clear."""

    key: str
    metric: str
    judge: str
    value: str


class Holding(NamedTuple):
    """The entries of one metric and judge. The times are seconds since the epoch."""

    metric: str
    judge: str
    entries: int
    size: int
    oldest: int
    newest: int


class Cache:
    """The file is made by the first `put`. With no path, it is a temporary one."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        # What went wrong, and what the user can do. Once something has, nothing more is written.
        self.fault: str | None = None
        self.remedy: str | None = None
        self._connection: sqlite3.Connection | None = None
        self._writer = secrets.randbits(47)

    def get(self, keys: Sequence[str]) -> dict[str, tuple[str, bool]]:
        """Return each value found, and whether it was put through this very object."""
        found = {}
        if self._exists():
            with self._tolerantly():
                for some in batched(keys, _KEYS_A_QUERY, strict=False):
                    asked = {_short(key): key for key in some}
                    marks = ",".join("?" * len(asked))
                    query = f"SELECT key, value, writer FROM entries WHERE key IN ({marks})"
                    for short, value, writer in self._open().execute(query, [*asked]):
                        found[asked[short]] = value, abs(writer) == self._writer
        return found

    def put(self, entries: Iterable[Entry], are_strays: bool = False) -> bool:
        """Commit all the entries or none, and return which.

        Strays belong in another cache, which could not take them. Their writer is negative.
        """
        if not self.fault:
            now, writer = int(time.time()), -self._writer if are_strays else self._writer
            rows = [(_short(key), metric, judge, value) for key, metric, judge, value in entries]
            rows.sort(key=itemgetter(0))  # So that each page of the index is met once.
            insert = f"INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, {now}, {writer})"
            with self._tolerantly(), _transaction(self._open()) as database:
                database.executemany(insert, rows)
        return not self.fault

    def absorb(self, other: Path, only_strays: bool = False) -> int:
        """Copy and count another cache's entries, leaving it as it is, or raise `CacheError`."""
        try:
            database = self._open()
            database.execute("ATTACH ? AS other", [str(other)])
            try:
                return _copy(database, "other", only_strays)
            finally:
                database.execute("DETACH other")
        except (sqlite3.Error, OSError) as error:
            raise CacheError(_cause(error)) from error

    def has_entries(self) -> bool:
        return bool(self._read("SELECT 1 FROM entries LIMIT 1"))

    def holdings(self) -> list[Holding]:
        figures = "count(*), sum(length(CAST(value AS BLOB))), min(saved), max(saved)"
        query = f"SELECT metric, judge, {figures} FROM entries GROUP BY metric, judge"
        return [Holding(*row) for row in self._read(query)]

    def clear(
        self, metric: str | None = None, judge: str | None = None, before: float | None = None
    ) -> int:
        """Delete what matches all that is given, and count it. Other jobs write in between."""
        chosen = """rowid BETWEEN :first AND :last AND metric = coalesce(:metric, metric)
            AND judge = coalesce(:judge, judge) AND (:before IS NULL OR saved < :before)"""
        given, deleted = {"metric": metric, "judge": judge, "before": before}, 0
        for first, last in self._read("SELECT min(rowid), max(rowid) FROM entries"):
            with self._tolerantly():
                database = self._open()
                database.execute("PRAGMA secure_delete = ON")  # Entries hold users' text.
                for start in range(first or 1, (last or 0) + 1, _DELETIONS_A_COMMIT):
                    began = time.monotonic()
                    rows = {"first": start, "last": min(start + _DELETIONS_A_COMMIT - 1, last)}
                    query = f"DELETE FROM entries WHERE {chosen}"
                    deleted += database.execute(query, given | rows).rowcount
                    time.sleep((time.monotonic() - began) / 2)  # SQLite's lock has no queue.
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return deleted

    def files(self) -> list[Path]:
        named = (Path(f"{self.path}{end}") for end in ("", "-wal", "-shm")) if self.path else ()
        return list(filter(os.path.isfile, named))

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _exists(self) -> bool:
        if self._connection:
            return True
        return not self.fault and self.path is not None and os.path.exists(self.path)

    def _read(self, query: str) -> list[Any]:
        if self._exists():
            with self._tolerantly():
                return self._open().execute(query).fetchall()
        return []

    def _open(self) -> sqlite3.Connection:
        if not self._connection:
            if self.path:
                self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            database = sqlite3.connect(
                self.path or "", timeout=_SECONDS_TO_WAIT_FOR_A_LOCK, isolation_level=None
            )
            try:
                _set_up(database, self.path)
            except BaseException:
                database.close()
                raise
            self._connection = database
        return self._connection

    @contextmanager
    def _tolerantly(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if not self.fault:
                self.fault, self.remedy = _cause(error), _remedy(error)


class _LaterFormat(sqlite3.Error):
    pass


def _short(key: str) -> bytes:
    """128 bits are plenty, and the size of the index sets the speed of a large cache."""
    return bytes.fromhex(key[:32])


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


def _remedy(error: Exception) -> str:
    """A cache that only lacks room still holds all that was paid for, and must not be deleted."""
    if isinstance(error, _LaterFormat):
        return "Upgrade evalflow"
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return "Delete it"
    if name.startswith("SQLITE_BUSY"):
        return "End the process that holds it"
    return "Check that its folder can be written and has room"


def _format(database: sqlite3.Connection, schema: str = "main") -> int:
    [[found]] = database.execute(f"PRAGMA {schema}.user_version")
    if found > _FORMAT:
        raise _LaterFormat("a later version of evalflow wrote it")
    return int(found)


@contextmanager
def _transaction(database: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    database.execute("BEGIN IMMEDIATE")
    with database:
        yield database


def _set_up(database: sqlite3.Connection, path: Path | None) -> None:
    database.create_function("short", 1, _short)
    if _format(database) < _FORMAT:
        # SQLite refuses, without waiting, one of two processes that switch to WAL at once.
        with _alone(path):
            if _format(database) < _FORMAT:
                _create(database)
    # A commit then survives the end of the process without waiting for the disk.
    database.execute("PRAGMA synchronous = NORMAL")
    # Keys fall anywhere in the index, so each commit touches much of it.
    database.execute("PRAGMA cache_size = -65536")
    database.execute("PRAGMA wal_autocheckpoint = 16384")


@contextmanager
def _alone(path: Path | None) -> Iterator[None]:
    if path is None:
        yield
        return
    lock = path.with_name(f".{path.name}.lock")
    with FileLock(lock, _SECONDS_TO_WAIT_FOR_A_LOCK):
        yield
    with suppress(OSError):
        lock.unlink()


def _create(database: sqlite3.Connection) -> None:
    database.execute("PRAGMA auto_vacuum = FULL")  # So that clearing shrinks the file.
    database.execute("VACUUM")
    database.execute("PRAGMA journal_mode = WAL")
    with _transaction(database):
        database.execute(_TABLE)
        _copy(database, "main")
        database.execute("DROP TABLE IF EXISTS results")
        database.execute(f"PRAGMA user_version = {_FORMAT}")


def _copy(database: sqlite3.Connection, schema: str, only_strays: bool = False) -> int:
    """Add and count the entries of a database of either format."""
    now = int(time.time())
    if _format(database, schema) == _FORMAT:
        entries = f"SELECT * FROM {schema}.entries"
    elif database.execute(
        f"SELECT 1 FROM {schema}.sqlite_master WHERE name = 'results'"
    ).fetchall():
        entries = f"SELECT short(key), '', '', value, {now}, 0 AS writer FROM {schema}.results"
    else:
        return 0
    which = "WHERE writer < 0" if only_strays else ""
    return database.execute(f"INSERT OR REPLACE INTO main.entries {entries} {which}").rowcount
