"""Start the process that talks to Ray, call workers through it, and stop it."""

import asyncio
import os
import pickle
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from evalflow.engine.settings import EngineSettings
from evalflow.errors import EvalflowError, InputError, describe
from evalflow.threads import in_background

_KNOCK_SECONDS, _JOIN_SECONDS, _START_SECONDS, _STOP_SECONDS = 5, 30, 180, 15
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name it holds on Linux too: use loopback, and look for no route to the internet.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Under `uv run`, Ray would upload the working directory.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
_OF_ANOTHER_CLUSTER = ("RAY_ADDRESS", "RAY_REDIS_ADDRESS", "RAY_JOB_CONFIG_JSON_ENV_VAR")


class ClusterError(EvalflowError):
    """The cluster cannot be reached or cannot do the work."""


class CallFailed(ClusterError):
    """What was called raised an exception."""


class WorkerDied(ClusterError):
    """Its process or its node is gone."""


def require_ray(settings: EngineSettings) -> None:
    if settings.name == "ray" and not (find_spec("ray") and find_spec("cloudpickle")):
        raise InputError("engine=ray needs Ray. Install it with: pip install 'evalflow[ray]'")


class Link:
    """One connection to a cluster, and its workers. It may outlive a run and its event loop."""

    def __init__(self, settings: EngineSettings) -> None:
        self.key = _key(settings)
        self.workers: set[int] = set()
        self.is_open = True
        self._address, self._needs = settings.address, {"CPU": settings.cpus, "GPU": settings.gpus}
        self._numbers = count()
        self._calls: dict[int, Future[Any]] = {}
        # Ray's sockets go in it, and a socket's path must be short.
        parent = os.environ.get("RAY_TMPDIR") or ("/tmp" if os.name == "posix" else None)
        self._folder = Path(tempfile.mkdtemp(prefix="evalflow-ray-", dir=parent))
        with (self._folder / "host.log").open("wb") as log:
            self._host = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("host.py"), self._folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self._folder,  # Ray puts it on every worker's import path.
                env=_environment(self._address),
                start_new_session=True,  # Ctrl-C is for evalflow to act on.
            )
        in_background(self._listen)

    async def connect(self) -> int:
        """Return the number of workers that the cluster has room for."""
        address = self._address
        seconds = _JOIN_SECONDS if address else _START_SECONDS
        try:
            async with asyncio.timeout(seconds):
                room: int = await self._ask("connect", address, self._needs)
                return room
        except (TimeoutError, CallFailed) as error:
            self.is_open = False
            cause = str(error).rstrip(".") or f"no answer in {seconds} s"
            raise ClusterError(
                f"engine.address: could not join the Ray cluster at {address} ({cause}). Run "
                "evalflow on one of its nodes, with the same Ray and Python, and its token if any."
                if address
                else f"A local Ray cluster could not be started ({cause})."
            ) from None

    def hire(self) -> int:
        """Return a new worker's number. It starts at its first call."""
        self.workers.add(worker := next(self._numbers))
        return worker

    def dismiss(self, worker: int) -> None:
        self.workers.discard(worker)
        self._send(None, ("dismiss", worker))

    async def call[T](self, worker: int, function: Callable[..., T], *arguments: object) -> T:
        value: T = await self._ask("call", worker, pickle.dumps((function, arguments)))
        return value

    def close(self) -> None:
        """The host stops all that it started when its input ends."""
        assert self._host.stdin
        with suppress(OSError):
            self._host.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._host.wait(_STOP_SECONDS)
        if self._host.returncode != 0 and sys.platform != "win32":
            with suppress(OSError):  # It was killed or hangs, so its process group is ours to end.
                os.killpg(self._host.pid, signal.SIGKILL)
        self._host.kill()
        self._host.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    async def _ask(self, *message: object) -> Any:
        future = self._calls[call := next(self._numbers)] = Future[Any]()
        future.set_running_or_notify_cancel()  # So that it takes a reply that is no longer wanted.
        if not self.is_open:
            raise self._lost()
        self._send(call, message)
        ending, value = await asyncio.wrap_future(future)
        if ending == "returned":
            return pickle.loads(value)
        raise {"raised": CallFailed(value), "died": WorkerDied(value)}.get(ending) or self._lost()

    def _send(self, call: int | None, message: object) -> None:
        assert self._host.stdin
        with suppress(OSError):  # The listener reports that the host is gone.
            pickle.dump((call, message), self._host.stdin)
            self._host.stdin.flush()

    def _listen(self) -> None:
        assert self._host.stdout
        with suppress(EOFError, pickle.UnpicklingError), self._host.stdout as replies:
            while True:
                call, ending, value = pickle.load(replies)
                if future := self._calls.pop(call, None):
                    future.set_result((ending, value))
        self.is_open = False
        for future in list(self._calls.values()):
            future.set_result(("lost", None))

    def _lost(self) -> ClusterError:
        last = (self._folder / "host.log").read_text("utf-8", "replace").strip().splitlines()[-1:]
        return ClusterError(" Ray last said: ".join(["The Ray cluster was lost.", *last]))


def _key(settings: EngineSettings) -> object:
    return settings.address, settings.cpus, settings.gpus


def _environment(address: str | None) -> dict[str, str]:
    if address:
        return os.environ | QUIET
    own = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_CLUSTER}
    # Other users of this machine can reach loopback too.
    return own | QUIET | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}


def _knock(address: str) -> None:
    """Ray would try for minutes."""
    place = urlsplit(f"//{address.removeprefix('ray://')}")
    try:
        socket.create_connection((place.hostname, place.port or 0), _KNOCK_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise ClusterError(
            f"engine.address: nothing answers at {address} ({describe(error)}). Check it with "
            "`ray status`, or leave it out to start a cluster on this machine."
        ) from None


# For each `keeping_workers` that is open, the link that the last run left.
_kept: list[list[Link]] = []


@contextmanager
def keeping_workers() -> Iterator[None]:
    """Let the runs inside it share one cluster and its workers, with their loaded models."""
    _kept.append([])
    try:
        yield
    finally:
        for link in _kept.pop():
            release(link)


async def acquire(settings: EngineSettings) -> Link:
    for kept in _kept:
        while kept:
            if (link := kept.pop()).key == _key(settings) and link.is_open:
                return link
            link.close()  # Its workers hold CPUs that the new ones need.
    if settings.address not in (None, "auto"):
        await asyncio.wrap_future(in_background(lambda: _knock(str(settings.address))))
    return Link(settings)


def release(link: Link) -> None:
    if _kept and link.is_open:
        _kept[-1].append(link)
    else:
        link.close()
