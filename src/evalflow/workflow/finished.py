"""Open the finished run that a command names: a run folder, or an MLflow run id."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel, ValidationError

from evalflow.analysis import SWEEP_FILE, Summary, SweepSummary
from evalflow.errors import InputError
from evalflow.store import RunFolder
from evalflow.tracking.download import download
from evalflow.tracking.settings import TrackingSettings

_RECORD = (RunFolder.SUMMARY, RunFolder.SCORES, RunFolder.ROWS)


@contextmanager
def open_run(run: str, uri: str | None = None) -> Iterator[tuple[RunFolder, Summary]]:
    if Path(run, SWEEP_FILE).is_file():
        raise InputError(f"{run} is a sweep. Name the folder of a job; its sweep.json lists them.")
    if Path(run).is_dir():
        yield (folder := RunFolder(Path(run))), read_summary(folder)
    elif is_run_id(run):
        with TemporaryDirectory() as copy:
            download(TrackingSettings(uri=uri), run, [*_RECORD, RunFolder.RECIPE], Path(copy))
            yield (folder := RunFolder(Path(copy))), read_summary(folder)
    else:
        raise InputError(f"{run} is neither a run folder nor an MLflow run id.")


def is_run_id(run: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{32}", run)) and not Path(run).is_dir()


def read_summary(folder: RunFolder) -> Summary:
    if missing := [name for name in _RECORD if not (folder.path / name).exists()]:
        raise InputError(f"{folder.shown} holds no finished run: it lacks {', '.join(missing)}.")
    return _read(Summary, folder.path / folder.SUMMARY)


def read_sweep(folder: Path) -> SweepSummary | None:
    """Return None if the folder is not a sweep's."""
    return _read(SweepSummary, folder / SWEEP_FILE) if (folder / SWEEP_FILE).is_file() else None


def job_folder(sweep: Path, recorded: str) -> Path:
    """A job's folder is in the sweep's, or beside it, and they may have been moved together."""
    name = Path(recorded).name
    nearby = (sweep if name.isdigit() else sweep.parent) / name
    return nearby if nearby.is_dir() else Path(recorded)


def _read[Record: BaseModel](kind: type[Record], file: Path) -> Record:
    try:
        return kind.model_validate_json(file.read_bytes())
    except ValidationError:
        raise InputError(f"{file} is damaged, or from a later version of evalflow.") from None
