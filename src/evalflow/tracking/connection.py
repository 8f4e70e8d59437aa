"""Reach an MLflow store. No call waits long for one that is down, and a fault is told briefly."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from evalflow.errors import InputError, TrackingError
from evalflow.redaction import redact
from evalflow.tracking import process
from evalflow.tracking.settings import TrackingSettings

_SLOWEST_BYTES_A_SECOND = 50_000
# A store that has answered is up, and one call may take it several requests.
_TIMEOUTS_ONCE_UP = 3


class Logged(NamedTuple):
    """A run in MLflow."""

    id: str
    experiment: str
    status: str
    tags: dict[str, str]


class Refused(TrackingError):
    """MLflow raised an error, as opposed to giving no answer in time."""


class NotFound(Refused):
    pass


class Connection:
    """Only one that is `to_write` creates the store and the experiment."""

    def __init__(self, settings: TrackingSettings, to_write: bool) -> None:
        database = settings.database
        self._uri, self._timeout = settings.store, settings.timeout
        self.where, self._patience = redact(str(database or settings.store)), settings.timeout
        if not to_write and database and not database.exists():
            raise InputError(
                f"there is no MLflow run at {database}, which does not exist. "
                "Name the store with --uri, tracking.uri or MLFLOW_TRACKING_URI."
            )
        # Importing and making a schema are work, and take as long as they take.
        self._call(None, "load", settings.is_sql)
        if database:
            self._call(None, "prepare_file", database, settings.timeout, to_write)
        elif settings.is_sql:
            self.ask("reach_database")
        self._call(None, "open")
        self.experiment = self._experiment(settings.experiment, database, to_write)

    def _experiment(self, name: str, database: Path | None, to_write: bool) -> str | None:
        found = self.ask("find_experiment", name)
        self._patience *= _TIMEOUTS_ONCE_UP
        if not found and to_write:
            artifacts = database.with_name("mlartifacts").as_uri() if database else None
            try:
                found = self.ask("create_experiment", name, artifacts), False
            except TrackingError:
                if not (found := self.ask("find_experiment", name)):  # Another process was first.
                    raise
        experiment, is_deleted = found or (None, False)
        if is_deleted and to_write:
            raise TrackingError(f"{self.where}: the experiment '{name}' was deleted. Restore it.")
        return experiment

    def ask(self, method: str, *arguments: Any, size: int = 0) -> Any:
        """Call a method of `agent.Store`, allowing for the bytes that it moves."""
        return self._call(self._patience + size / _SLOWEST_BYTES_A_SECOND, method, *arguments)

    def runs(self, *conditions: str, deleted_too: bool = False) -> Iterator[Logged]:
        """Yield the experiment's runs that meet these conditions, the newest first."""
        where, token = " and ".join(conditions), None
        while self.experiment:
            page, token = self.ask("search", self.experiment, where, deleted_too, token)
            yield from map(Logged._make, page)
            if not token:
                return

    def _call(self, seconds: float | None, method: str, *arguments: Any) -> Any:
        try:
            return process.call(self._uri, self._timeout, seconds, method, *arguments)
        except TimeoutError:
            said = f"no answer in {seconds:.3g} s (see tracking.timeout)"
            raise TrackingError(f"{self.where}: {said}.") from None
        except OSError as error:
            raise TrackingError(f"cannot start MLflow: {error}") from error
        except process.Refusal as refusal:
            code, said = refusal.args
            kind = NotFound if code == "RESOURCE_DOES_NOT_EXIST" else Refused
            raise kind(f"{self.where}: {_cause(redact(said))}.") from None


def _cause(said: str) -> str:
    if status := re.search(r"(?:too many|failed with error code) (5\d\d|429)", said):
        return f"it answered with status {status[1]}"
    if system := re.search(r"\[(?:Errno|WinError) -?\d+\] ([^'\")\n]+)", said):
        return system[1].rstrip(":. ")
    if "Connection aborted" in said:
        return "it closed the connection"
    # SQLAlchemy goes on to quote the statement and its values.
    return " ".join(said.partition("[SQL:")[0].split())[:300].rstrip(".")
