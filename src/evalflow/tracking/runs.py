"""Put an entry in MLflow exactly once, in such a way that a crash leaves nothing looking finished.

A run is named as unfinished from its creation until it is whole. It then gets its name and verdict,
and last its status. Until then it is RUNNING while MLflow's process tends it, and else KILLED.
"""

import getpass
import json
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from filelock import FileLock

from evalflow.analysis import DatasetRecord
from evalflow.errors import TrackingError
from evalflow.tracking.connection import Connection, Logged, Refused
from evalflow.tracking.settings import TrackingSettings

IDENTITY, VERDICT, NOTE = "evalflow.id", "verdict", "mlflow.note.content"
NAME, SOURCE = "mlflow.runName", "mlflow.source.name"
PARENT, JOB = "mlflow.parentRunId", "evalflow.job"
# How the identity of a sweep's parent ends.
SWEEP = "-sweep"
_UNFINISHED = "Unfinished: "
# MLflow's process renews this tag every minute, on each run that it has under way.
_ALIVE, _LONGEST_SILENCE = "evalflow.alive", timedelta(minutes=5)
_LONGEST_NAME, _LONGEST_VALUE = 235, 5000
_STATUS = {"passed": "FINISHED", "failed": "FINISHED", "stopped": "KILLED", "not run": "KILLED"}


@dataclass(frozen=True)
class Heading:
    """What it takes to find a run, or to create it."""

    identity: str
    name: str
    started: datetime
    tags: Mapping[str, str] = field(default_factory=dict)
    # Where processes on several machines can share a lock.
    folder: Path | None = None


@dataclass
class Content:
    verdict: str
    finished: datetime
    params: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    datasets: Mapping[str, DatasetRecord] = field(default_factory=dict)
    # By their paths in MLflow. A table is a file that its pages can show and compare.
    files: dict[str, Path] = field(default_factory=dict)
    tables: dict[str, Path] = field(default_factory=dict)


def is_whole(run: Logged) -> bool:
    return VERDICT in run.tags and run.status == _status(run.tags[VERDICT])


def is_sweep(run: Logged) -> bool:
    return run.tags.get(IDENTITY, "").endswith(SWEEP)


def find(connection: Connection, identity: str, deleted_too: bool = False) -> Logged | None:
    found = connection.runs(f"tags.`{IDENTITY}` = '{identity}'", deleted_too=deleted_too)
    return max(found, key=is_whole, default=None)


def children(connection: Connection, parent: str) -> Iterator[Logged]:
    return connection.runs(f"tags.`{PARENT}` = '{parent}'", f"tags.`{JOB}` != ''")


def find_unmarked(connection: Connection, started: datetime, deleted_too: bool) -> Logged | None:
    """Find a run that was logged before runs had an identity."""
    moment = f"attributes.start_time = {_milliseconds(started)}"
    found = connection.runs(moment, f"tags.`{SOURCE}` = 'evalflow'", deleted_too=deleted_too)
    return next((run for run in found if IDENTITY not in run.tags and is_whole(run)), None)


@contextmanager
def opened(connection: Connection, heading: Heading) -> Iterator[Logged]:
    """Find or create the run, and keep other processes from it meanwhile."""
    shared = Path(tempfile.gettempdir()) / f"evalflow-upload-{heading.identity[:2]}.lock"
    is_there = heading.folder and heading.folder.is_dir()
    with ExitStack() as held:
        with suppress(OSError):
            held.enter_context(FileLock(f"{heading.folder}/.mlflow.lock" if is_there else shared))
        yield find(connection, heading.identity) or _create(connection, heading)


def show_as(connection: Connection, run: Logged, is_under_way: bool) -> None:
    """Set the status of a run that is not whole."""
    if is_under_way and run.status != "RUNNING":
        connection.ask("reopen", run.id)
    elif not is_under_way and run.status == "RUNNING":
        connection.ask("end", run.id, "KILLED")


def _create(connection: Connection, heading: Heading) -> Logged:
    tags = {**heading.tags, IDENTITY: heading.identity, SOURCE: "evalflow"}
    with suppress(KeyError, OSError):  # A container's user may have no name.
        tags["mlflow.user"] = getpass.getuser()
    name, start = _UNFINISHED + heading.name[:_LONGEST_NAME], _milliseconds(heading.started)
    try:
        return Logged(*connection.ask("create_run", connection.experiment, name, start, tags))
    except TrackingError:
        if not (run := find(connection, heading.identity)):
            raise
        connection.ask("reopen", run.id)  # Only the reply was lost.
        return run


def put(connection: Connection, heading: Heading, content: Content) -> str:
    """Return the run's id."""
    with opened(connection, heading) as run:
        if not is_whole(run):
            show_as(connection, run, is_under_way=True)
            try:
                _fill(connection, run.id, heading.name, content)
            except Refused, OSError:
                with suppress(TrackingError):
                    connection.ask("end", run.id, "KILLED")
                raise
        return run.id


def _fill(connection: Connection, run_id: str, title: str, content: Content) -> None:
    """Each step can be repeated, so this also completes a run that was left in part."""
    end = _milliseconds(content.finished)
    tables = [{"path": name, "type": "table"} for name in content.tables]
    tags = content.tags | ({"mlflow.loggedArtifacts": json.dumps(tables)} if tables else {})
    tags = {key: value for key, value in tags.items() if key not in (IDENTITY, JOB, VERDICT)}
    params, tags = (
        {key: value[:_LONGEST_VALUE] for key, value in _keyed(texts)}
        for texts in (content.params, tags)
    )
    connection.ask("log", run_id, end, dict(_keyed(content.metrics)), params, tags)
    if datasets := [(name, d.sha256[:32], d.path) for name, d in content.datasets.items()]:
        try:
            connection.ask("log_datasets", run_id, datasets)
        except Refused:  # Of two runs that bring a new dataset at once, MLflow refuses one.
            connection.ask("log_datasets", run_id, datasets)
    for name, file in (content.tables | content.files).items():
        folder = name.rpartition("/")[0] or None
        connection.ask("send", run_id, file.absolute(), folder, size=file.stat().st_size)
    tag(connection, run_id, {NAME: tags.get(NAME, title[:_LONGEST_NAME]), VERDICT: content.verdict})
    connection.ask("end", run_id, _status(content.verdict), end)


def tag(connection: Connection, run_id: str, tags: dict[str, str]) -> None:
    connection.ask("log", run_id, 0, {}, {}, tags)


def connect(settings: TrackingSettings) -> Connection:
    """Get ready to write."""
    connection = Connection(settings, to_write=True)
    _stop_abandoned(connection)
    return connection


def _stop_abandoned(connection: Connection) -> None:
    """Close the runs that lost their process or their server, as when a machine dies."""
    recently = (datetime.now(UTC) - _LONGEST_SILENCE).isoformat()
    running = connection.runs("attributes.status = 'RUNNING'", f"tags.`{IDENTITY}` != ''")
    for run in [run for run in running if run.tags.get(_ALIVE, "") < recently]:
        connection.ask("end", run.id, "KILLED")
        # Its process may be alive, and have finished it since the search.
        if verdict := Logged(*connection.ask("get_run", run.id)).tags.get(VERDICT):
            connection.ask("end", run.id, _status(verdict))


def _status(verdict: str) -> str:
    return _STATUS.get(verdict, "FAILED")


def _milliseconds(moment: datetime) -> int:
    return int(moment.timestamp() * 1000)


def _keyed[T](entries: Mapping[str, T]) -> Iterator[tuple[str, T]]:
    """Fit keys to MLflow's alphabet, keeping apart those that would become the same."""
    used: set[str] = set()
    for key, value in entries.items():
        fitted = re.sub(r"[^\w /.-]|/(?=[/.]|$)|^[/.]", "_", key)[:240]
        while fitted in used:
            fitted += "_"
        used.add(fitted)
        yield fitted, value
