"""From a finished folder alone to MLflow, with what must stay private taken out."""

import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pyarrow
import yaml
from pydantic import ValidationError

from evalflow.analysis import SWEEP_FILE, SweepSummary
from evalflow.analysis.comparing.comparison import LEADERBOARD, Comparison
from evalflow.errors import InputError
from evalflow.privacy import Private
from evalflow.reports import write_reports
from evalflow.reports.leaderboard import FILES, outcome_markdown
from evalflow.store import RUNS, RunFolder
from evalflow.tracking.connection import Connection
from evalflow.tracking.settings import TrackingSettings
from evalflow.tracking.sweeps import parent_of, upload_sweep, uploaded_sweep
from evalflow.tracking.upload import upload_run, uploaded_run
from evalflow.workflow.finished import job_folder, read_summary, read_sweep

# A server that was too slow for a run may only have been busy.
_SECONDS_OF_PATIENCE = 30


class Uploaded(NamedTuple):
    run_id: str
    is_new: bool


class _Quoting(yaml.SafeDumper):
    """Hydra would read the text 1e5 as a number."""


_Quoting.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+.\d][\d_.]*[eE]"), None)


class Uploader:
    """A run that was deleted in MLflow is uploaded again only with `revive`."""

    def __init__(self, connection: Connection, revive: bool = True) -> None:
        self._connection, self._revive = connection, revive

    def either(self, folder: RunFolder) -> Uploaded:
        return self.sweep(folder) if (folder.path / SWEEP_FILE).exists() else self.run(folder)

    def run(self, folder: RunFolder) -> Uploaded:
        summary = read_summary(folder)
        if run_id := uploaded_run(self._connection, summary, not self._revive):
            return Uploaded(run_id, False)
        parent = None
        if summary.sweep:
            home = Path(summary.sweep.folder)
            started = (read_sweep(home) or summary).started
            parent = parent_of(self._connection, summary.sweep, home, started)
        view = Private(folder, summary)
        recipe = view.setting("", _recipe(folder)) | {"name": view.summary.name}
        # Older reports were not masked, and a run may have been killed before it made any.
        is_fit = "row_text" in summary.model_fields_set or not view.hides
        has_reports = is_fit and (folder.path / folder.REPORT).exists()
        with TemporaryDirectory() as temporary:
            scratch, files = RunFolder(Path(temporary)), _files(folder)
            if view.hides or not has_reports:
                _copy(view, recipe, scratch)
                if not has_reports:
                    write_reports(scratch, view.summary)
                files = (files if has_reports else {}) | _files(scratch)
            return Uploaded(
                upload_run(self._connection, view, recipe, files, scratch, parent), True
            )

    def sweep(self, folder: RunFolder) -> Uploaded:
        """One that has not ended gets the jobs that have, and is left open for the rest."""
        sweep = read_sweep(folder.path)
        assert sweep
        if run_id := uploaded_sweep(self._connection, sweep, not self._revive):
            return Uploaded(run_id, False)
        paths = (job_folder(folder.path, job.folder) for job in sweep.jobs if job.folder)
        jobs = [RunFolder(path) for path in paths if (path / RunFolder.SUMMARY).exists()]
        sent = {job: self.run(job) for job in jobs if _goes_with(job, sweep)}
        if not sweep.finished:
            parent = parent_of(self._connection, sweep, folder.path, sweep.started)
            return Uploaded(parent, any(job.is_new for job in sent.values()))

        for view in Private.together((job, read_summary(job)) for job in jobs)[:1]:
            sweep = view.fields(sweep)
        files = {name: folder.path / name for name in FILES if (folder.path / name).exists()}
        board = files.get(LEADERBOARD)
        comparison = Comparison.model_validate_json(board.read_bytes()) if board else None
        kept = [run.run_id for job, run in sent.items() if _is_kept(job, sweep)]
        outcome = outcome_markdown(comparison) if comparison else None
        parent = upload_sweep(
            self._connection, folder.path, sweep, comparison, outcome, files, kept
        )
        return Uploaded(parent, True)


def folders_under_runs() -> list[RunFolder]:
    """Return the finished runs and the sweeps, the oldest first."""
    patterns = (
        f"{depth}/{name}" for depth in ("*", "*/*") for name in (RunFolder.SUMMARY, SWEEP_FILE)
    )
    found = {file.parent for pattern in patterns for file in RUNS.absolute().glob(pattern)}
    return list(map(RunFolder, sorted(found)))


def tracking_of(folder: RunFolder, uri: str | None) -> TrackingSettings:
    """Return the settings with which a run or a sweep was made, or those with another `uri`."""
    if sweep := read_sweep(folder.path):
        saved = dict(sweep.tracking)
    else:
        read_summary(folder)
        saved = _recipe(folder).get("tracking") or {}
    saved["uri"] = uri or saved.get("uri")
    saved["timeout"] = max(saved.get("timeout", 0), _SECONDS_OF_PATIENCE)
    # An address with a password is saved as the variable that held it.
    if variable := re.fullmatch(r"\$\{oc\.env:(\w+).*\}", saved["uri"] or ""):
        saved["uri"] = os.environ.get(variable[1])
        if not saved["uri"]:
            raise InputError(
                f"{folder.shown}: its tracking.uri is {variable[1]}. Set that variable."
            )
    try:
        return TrackingSettings(**saved)
    except ValidationError:
        raise InputError(f"{folder.shown}: its tracking settings are damaged.") from None


def _goes_with(job: RunFolder, sweep: SweepSummary) -> bool:
    """A sweep may vary `tracking` itself, and keep a job from MLflow."""
    own = _recipe(job).get("tracking") or {}
    return all(own.get(key) == sweep.tracking.get(key) for key in ("enabled", "experiment"))


def _is_kept(job: RunFolder, sweep: SweepSummary) -> bool:
    made_in = read_summary(job).sweep
    return made_in is not None and made_in.id != sweep.id


def _recipe(folder: RunFolder) -> dict[str, Any]:
    try:
        return dict(yaml.safe_load((folder.path / folder.RECIPE).read_bytes()))
    except OSError, yaml.YAMLError, TypeError, ValueError:
        raise InputError(f"{folder.shown / folder.RECIPE} is missing or damaged.") from None


def _files(folder: RunFolder) -> dict[str, Path]:
    """By name, since `out` may hold other files of the user's."""
    named = [folder.path / name for name in folder.CONTENTS]
    named += sorted((folder.path / folder.PLOTS).glob("*.*"))
    return {file.relative_to(folder.path).as_posix(): file for file in named if file.is_file()}


def _copy(view: Private, recipe: dict[str, Any], into: RunFolder) -> None:
    for name in (into.SCORES, into.ROWS):
        schema = view.folder.schema(name)
        arrays = ([pyarrow.array(b[f.name], f.type) for f in schema] for b in view.batches(name))
        into.write_table(name, (pyarrow.table(columns, schema=schema) for columns in arrays))
    into.write(into.SUMMARY, view.summary.model_dump_json(indent=2))
    into.write(into.RECIPE, yaml.dump(recipe, Dumper=_Quoting, allow_unicode=True, sort_keys=False))
