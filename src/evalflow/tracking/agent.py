"""The program that calls MLflow on evalflow's behalf: see `process`. It is run, never imported.

It imports nothing of evalflow's, to start sooner. Requests and answers are plain values.
"""

import gc
import json
import os
import pickle
import signal
import sqlite3
import sys
import threading
import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

gc.disable()  # A third of the import's time would go on searching for garbage, in vain.
_ANSWERS = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)  # What a library prints must not pass for an answer.
_EVALFLOW = os.getppid()
_CREATING, _LEAVING = threading.Lock(), threading.Event()
_SECONDS_BETWEEN_SIGNS_OF_LIFE, _SECONDS_TO_LEAVE = 60, 10
# By id, the runs that this process has set RUNNING and not yet ended, with their stores.
_HELD: dict[str, Store] = {}
# A notebook may have added the folder that holds MLflow, or a plugin of its.
sys.path += [folder for folder in sys.argv[1:] if folder not in sys.path]


def _import_mlflow() -> None:
    """As in `mlflow-skinny`, it does without its slowest imports. A plugin of its may not."""
    points = metadata.entry_points()
    groups = (points.select(group=name) for name in points.groups if name.startswith("mlflow."))
    has_plugins = any(not point.module.startswith("mlflow.") for own in groups for point in own)
    hidden = set() if has_plugins else {"numpy", "pandas", "pyarrow", "scipy"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    import_module("mlflow")
    for name in hidden:
        del sys.modules[name]


_import_mlflow()

from filelock import FileLock  # noqa: E402
from mlflow import MlflowClient, entities  # noqa: E402


class Store:
    def __init__(self, uri: str) -> None:
        self.uri = uri

    @property
    def client(self) -> MlflowClient:
        return MlflowClient(self.uri)

    def load(self, is_sql: bool) -> None:
        if is_sql:
            import_module("mlflow.store.tracking.sqlalchemy_store")

    def reach_database(self) -> None:
        """MLflow itself would try a dead one for minutes."""
        import_module("sqlalchemy").create_engine(self.uri).connect().close()

    def prepare_file(self, database: Path, seconds: float, to_write: bool) -> None:
        """A new store appears whole: MLflow cannot open one whose making was cut short."""
        if not _is_made(database):
            database.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{database}.lock"):
                if not _is_made(database):
                    partial = database.with_name(f".{database.name}.partial")
                    partial.write_bytes(_empty_store())
                    partial.replace(database)
        # MLflow would also be slow to report one that is locked, read-only or damaged.
        with closing(sqlite3.connect(database, seconds, isolation_level=None)) as connection:
            [(version,)] = connection.execute("PRAGMA user_version")
            if to_write:
                connection.executescript(
                    f"BEGIN IMMEDIATE; PRAGMA user_version={version}; ROLLBACK"
                )

    def open(self) -> None:
        MlflowClient(self.uri)
        if not gc.isenabled():
            gc.freeze()
            gc.enable()

    def find_experiment(self, name: str) -> tuple[str, bool] | None:
        found = self.client.get_experiment_by_name(name)
        return (found.experiment_id, found.lifecycle_stage == "deleted") if found else None

    def create_experiment(self, name: str, artifacts: str | None) -> str:
        kind = {"mlflow.experimentKind": "custom_model_development"}  # It has runs, not traces.
        return self.client.create_experiment(name, artifacts, kind)

    def search(
        self, experiment: str, where: str, deleted_too: bool, token: str | None
    ) -> tuple[list[tuple[Any, ...]], str | None]:
        view = entities.ViewType.ALL if deleted_too else entities.ViewType.ACTIVE_ONLY
        page = self.client.search_runs([experiment], where, view, 100, page_token=token)
        return list(map(_plain, page)), page.token

    def get_run(self, run_id: str) -> tuple[Any, ...]:
        return _plain(self.client.get_run(run_id))

    def create_run(
        self, experiment: str, name: str, start: int, tags: dict[str, str]
    ) -> tuple[Any, ...]:
        with _CREATING:
            run = self.client.create_run(experiment, start, tags | _sign_of_life(), name)
            _HELD[run.info.run_id] = self
        return _plain(run)

    def reopen(self, run_id: str) -> None:
        with _CREATING:
            _HELD[run_id] = self
            self.log(run_id, 0, {}, {}, _sign_of_life())
            self.client.update_run(run_id, "RUNNING")

    def end(self, run_id: str, status: str, end: int | None = None) -> None:
        try:
            self.client.set_terminated(run_id, status, end)
        finally:
            _HELD.pop(run_id, None)

    def log(
        self,
        run_id: str,
        at: int,
        metrics: dict[str, float],
        params: dict[str, str],
        tags: dict[str, str],
    ) -> None:
        self.client.log_batch(
            run_id,
            [entities.Metric(key, value, at, 0) for key, value in metrics.items()],
            [entities.Param(*param) for param in params.items()],
            [entities.RunTag(*tag) for tag in tags.items()],
            synchronous=True,
        )

    def log_datasets(self, run_id: str, datasets: list[tuple[str, str, str]]) -> None:
        context = [entities.InputTag("mlflow.data.context", "eval")]
        inputs = [
            entities.DatasetInput(
                entities.Dataset(name, digest, "local", json.dumps({"uri": path})), context
            )
            for name, digest, path in datasets
        ]
        self.client.log_inputs(run_id, inputs)

    def send(self, run_id: str, file: Path, folder: str | None) -> None:
        self.client.log_artifact(run_id, str(file), folder)

    def sizes(self, run_id: str) -> dict[str, int]:
        return {file.path: file.file_size or 0 for file in self.client.list_artifacts(run_id)}

    def fetch(self, run_id: str, name: str, folder: Path) -> None:
        self.client.download_artifacts(run_id, name, str(folder))


def _plain(run: entities.Run) -> tuple[Any, ...]:
    return run.info.run_id, run.info.experiment_id, run.info.status, dict(run.data.tags)


def _sign_of_life() -> dict[str, str]:
    """`runs.connect` closes a run whose last is old."""
    return {"evalflow.alive": datetime.now(UTC).isoformat(timespec="seconds")}


def _is_made(database: Path) -> bool:
    return database.exists() and database.stat().st_size > 0


@cache
def _empty_store() -> bytes:
    from sqlalchemy import Pool, event

    def unsynced(connection: sqlite3.Connection, _: object) -> None:
        """Each of hundreds of migration steps would wait for the disk."""
        connection.executescript("PRAGMA synchronous=OFF; PRAGMA journal_mode=MEMORY")

    event.listen(Pool, "connect", unsynced)
    try:
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            database = Path(folder) / "mlflow.db"
            MlflowClient(f"sqlite:///{quote(database.as_posix(), safe='/:')}")
            return database.read_bytes()
    finally:
        event.remove(Pool, "connect", unsynced)


def _tend_runs() -> None:
    """Vouch for the runs that are under way, and in the end close those that still are."""
    while not _LEAVING.wait(_SECONDS_BETWEEN_SIGNS_OF_LIFE):
        for run_id, store in _HELD.copy().items():
            with suppress(Exception):
                store.log(run_id, 0, {}, {}, _sign_of_life())
    with _CREATING:
        for run_id, store in _HELD.copy().items():
            with suppress(Exception):
                # Another process may have finished it, as a sweep's driver does the parent.
                if store.client.get_run(run_id).info.status == "RUNNING":
                    store.end(run_id, "KILLED")
        os._exit(0)


def _end_with_evalflow() -> None:
    """If it is killed during a call that hangs, nothing else would end this process."""
    while not _LEAVING.wait(0.1):
        if os.getppid() != _EVALFLOW:
            _LEAVING.set()
    time.sleep(_SECONDS_TO_LEAVE)
    os._exit(1)


def _serve() -> None:
    sent: dict[str, str] = {}
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        environment, here, uri, method, arguments = pickle.load(sys.stdin.buffer)
        for name in sent.keys() - environment.keys():  # What a plugin has set here is kept.
            os.environ.pop(name, None)
        os.environ.update(sent := environment)
        try:
            os.chdir(here)
            answer = True, getattr(Store(uri), method)(*arguments)
        except Exception as error:
            answer = False, (getattr(error, "error_code", None), str(error) or repr(error))
        pickle.dump(answer, _ANSWERS)
        _ANSWERS.flush()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: _LEAVING.set())
    for duty in (_tend_runs, _end_with_evalflow):
        threading.Thread(target=duty).start()
    try:
        _serve()
    finally:
        _LEAVING.set()
