"""MLflow runs in a process of its own, which one process of evalflow starts once and keeps.

Its seconds of importing then take nothing from scoring or from a target's latency, its memory
and its settings stay apart, and a call that hangs can be ended. This module is quick to import,
so that a command can start the process before it imports the rest.
"""

import atexit
import math
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import wait
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from evalflow.threads import in_background

_NOTHING_SENT = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
_DEFAULTS = {
    # MLflow would retry a dead server for minutes, while the run waits complete on disk.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0",
    "MLFLOW_HTTP_REQUEST_BACKOFF_JITTER": "0.5",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
# A SQLite file may be replaced between one run and the next.
_NOTHING_HELD = {"MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool"}
# For it to close the runs that it has under way.
_SECONDS_TO_LEAVE = 3


class Refusal(Exception):
    """MLflow's code for an error, if it has one, and its message."""


def environment() -> dict[str, str]:
    """Return the variables for any process of MLflow's."""
    return _DEFAULTS | os.environ | _NOTHING_SENT


def start() -> None:
    """Let MLflow be imported meanwhile. If that cannot start, the first call says so."""
    with suppress(OSError):
        _agent(os.getpid()).start()


def dismiss() -> None:
    """End a process that was started in vain."""
    _agent(os.getpid()).dismiss()


def call(uri: str, timeout: float, seconds: float | None, method: str, *arguments: Any) -> Any:
    """Call a method of `agent.Store`. Raise `Refusal`, or `TimeoutError` after `seconds`."""
    # A server may be silent for a while after a large file, as it passes it on.
    silence = {"MLFLOW_HTTP_REQUEST_TIMEOUT": str(math.ceil(6 * timeout))}
    request = _NOTHING_HELD | silence | environment(), Path.cwd(), uri, method, arguments
    succeeded, answer = _agent(os.getpid()).exchange(request, seconds)
    if not succeeded:
        raise Refusal(*answer)
    return answer


class _Agent:
    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._is_in_use = False

    def exchange(self, request: object, seconds: float | None) -> Any:
        with self._turn:
            if not self._process or self._process.poll() is not None:
                self.start()
            if not self._is_in_use:  # Its import does not count against `seconds`.
                self._is_in_use = True
                loaded = self._exchange((environment(), Path.cwd(), "", "load", (False,)), None)
                if not self._process:
                    return loaded
            return self._exchange(request, seconds)

    def dismiss(self) -> None:
        if self._turn.acquire(blocking=False):
            if not self._is_in_use:
                self.stop()
            self._turn.release()

    def start(self) -> None:
        self.stop()
        self._said = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("agent.py"), *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._said,
            env=environment(),
            start_new_session=True,  # Ctrl-C is for evalflow, which may still have a sweep to log.
        )

    def _exchange(self, request: object, seconds: float | None) -> Any:
        process = self._process
        assert process and process.stdin and process.stdout  # noqa: PT018
        try:
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            answer = in_background(pickle.Unpickler(process.stdout).load)
            if not wait([answer], seconds).done:
                raise TimeoutError
            return answer.result()
        except EOFError, BrokenPipeError:
            self._said.seek(0)
            last = self._said.read().decode(errors="replace").strip().rpartition("\n")[2]
            self.stop()
            return False, (None, f"MLflow's process ended. {last}")
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        process, self._process, self._is_in_use = self._process, None, False
        if process:
            with suppress(OSError), self._said, process:
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_SECONDS_TO_LEAVE)
                process.kill()


@cache
def _agent(process: int) -> _Agent:
    """A fork must not speak to its parent's."""
    agent = _Agent()
    atexit.register(lambda: agent.stop() if process == os.getpid() else None)
    return agent
