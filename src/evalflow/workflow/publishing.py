"""Publish a run or a sweep as it ends. If MLflow is down, say how to do so later, and go on."""

import asyncio
import shlex
import time
from contextlib import suppress
from pathlib import Path

from evalflow.analysis import SweepRecord
from evalflow.errors import TrackingError, describe
from evalflow.redaction import redact
from evalflow.reports import print_note
from evalflow.store import RunFolder
from evalflow.threads import in_background
from evalflow.tracking import process
from evalflow.tracking.connection import Connection
from evalflow.tracking.runs import connect
from evalflow.tracking.settings import TrackingSettings
from evalflow.workflow.uploading import Uploader

# In a sweep's folder, it tells the other jobs, in any process, not to wait for MLflow again.
_DOWN = ".mlflow-down"
_SECONDS_STILL_DOWN = 60
_SECONDS_AFTER_CTRL_C = 2


class Publisher:
    """Make one as the run starts: MLflow then gets ready while the rows are scored."""

    def __init__(self, tracking: TrackingSettings, sweep: SweepRecord | None = None) -> None:
        self._tracking, self._sweep = tracking, sweep and RunFolder(Path(sweep.folder))
        self._failed_at = 0.0
        self._connecting = in_background(self._connect) if self._is_wanted() else None
        if not tracking.enabled:
            process.dismiss()

    def _is_wanted(self) -> bool:
        return self._tracking.enabled and not (self._sweep and (self._sweep.path / _DOWN).exists())

    def _connect(self) -> Connection:
        try:
            return connect(self._tracking)
        except TrackingError:
            self._failed_at = time.monotonic()
            raise

    async def finish(self, folder: RunFolder) -> str | None:
        """Return the MLflow run's id, if there is one. Ctrl-C waits only for a quick store."""
        upload = asyncio.wrap_future(in_background(lambda: self._publish(folder)))
        try:
            return await asyncio.shield(upload)
        except asyncio.CancelledError:
            await asyncio.wait([upload], timeout=_SECONDS_AFTER_CTRL_C)
            if upload.cancel():
                stop = TrackingError("it was interrupted.")
                _say_not_logged("run", self._sweep or folder, self._tracking, stop)
            raise

    def _publish(self, folder: RunFolder) -> str | None:
        if not (self._connecting and self._is_wanted()):
            return None
        try:
            is_stale = self._connecting.exception() and (
                time.monotonic() - self._failed_at > _SECONDS_STILL_DOWN
            )
            connection = self._connect() if is_stale else self._connecting.result()
            return Uploader(connection).run(folder).run_id
        except Exception as error:  # Whatever it is, it must not cost the run its exit status.
            _say_not_logged("run", self._sweep or folder, self._tracking, error)
            if self._sweep:
                with suppress(OSError):
                    (self._sweep.path / _DOWN).touch()
            return None


def publish_sweep(folder: RunFolder, tracking: TrackingSettings) -> str | None:
    """Return the parent's id, if there is one. Jobs that MLflow missed are uploaded now."""
    if not tracking.enabled:
        return None
    try:
        (folder.path / _DOWN).unlink(missing_ok=True)
        return Uploader(connect(tracking)).sweep(folder).run_id
    except Exception as error:
        _say_not_logged("sweep", folder, tracking, error)
        return None


def _say_not_logged(
    what: str, folder: RunFolder, tracking: TrackingSettings, error: Exception
) -> None:
    command = f"evalflow upload {shlex.quote(str(folder.shown))}"
    if tracking.uri and tracking.uri != redact(tracking.uri):  # The folder keeps no password.
        command += " --uri URI"
    why = redact(describe(error))
    print_note(f"The {what} is complete on disk, but was not logged to MLflow: {why}")
    print_note(f"To log it later: {command}")
