"""One run's workers: started as they are needed, lent to one borrower at a time, and replaced."""

import asyncio
import platform
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version

from evalflow.engine.cluster import worker
from evalflow.engine.cluster.link import CallFailed, ClusterError, Link, WorkerDied

_MOST_FALSE_STARTS = 3
# How long all workers may be missing, as when other jobs hold the CPUs or a node is starting.
_PATIENCE_SECONDS = 600


class Pool:
    """`size` is the most workers that it may have."""

    def __init__(self, link: Link, size: int, brief: worker.Brief, say: Callable[[str], None]):
        self.size = size
        self._link, self._brief, self._say = link, brief, say
        self._makeup = worker.makeup()
        self._kept = sorted(link.workers, reverse=True)
        # The host of each worker that is ready for this run.
        self._ready: dict[int, str] = {}
        self._idle: asyncio.Queue[int | ClusterError] = asyncio.Queue()
        self._starting: set[asyncio.Task[None]] = set()
        self._waiting = self._false_starts = 0
        self._watch: asyncio.Task[None] | None = None

    async def borrow(self) -> int:
        self._waiting += 1
        try:
            self._staff()
            found = await self._idle.get()
        finally:
            self._waiting -= 1
        if isinstance(found, ClusterError):
            self._idle.put_nowait(found)
            raise found
        return found

    def give_back(self, number: int) -> None:
        if number in self._ready:
            self._idle.put_nowait(number)

    async def call[T](self, number: int, function: Callable[..., T], *arguments: object) -> T:
        try:
            return await self._link.call(number, function, *arguments)
        except CallFailed as error:
            raise ClusterError(f"On Ray node {self._ready[number]}: {error}") from None
        except BaseException:  # It is dead, or busy with what nobody wants.
            del self._ready[number]
            self._link.dismiss(number)
            self._staff()
            raise

    def close(self) -> None:
        self.size = 0
        for task in filter(None, [*self._starting, self._watch]):
            task.cancel()

    def _staff(self) -> None:
        while (
            len(self._starting) + self._idle.qsize() < self._waiting
            and len(self._starting) + len(self._ready) < self.size
        ):
            number = self._kept.pop() if self._kept else self._link.hire()
            self._starting.add(asyncio.create_task(self._start(number)))
        if self._starting and not self._ready and not self._watch:
            self._watch = asyncio.create_task(self._wait_for_any())

    async def _start(self, number: int) -> None:
        try:
            self._ready[number] = await self._briefed(number)
        except ClusterError as error:
            self._link.dismiss(number)
            self._false_starts += 1
            if not isinstance(error, WorkerDied):
                self._fail(error)
            elif not self._ready and self._false_starts >= _MOST_FALSE_STARTS * self.size:
                self._fail(ClusterError(f"Ray's workers die as they start ({error})."))
        else:
            self._false_starts = 0
            self._idle.put_nowait(number)
            if self._watch:
                self._watch.cancel()
                self._watch = None
        self._starting -= {asyncio.current_task()}
        self._staff()

    async def _briefed(self, number: int) -> str:
        """Until the version is known to be ours, only the standard library is called."""
        call, ours = self._link.call, self._makeup
        host, theirs = await call(number, platform.node), {}
        with suppress(CallFailed):
            theirs["evalflow"] = await call(number, version, "evalflow")
        try:
            if theirs.get("evalflow") == ours["evalflow"]:
                theirs = await call(number, worker.makeup)
            else:
                ours = {"evalflow": ours["evalflow"]}
            if differing := [
                f"{name} {theirs.get(name, 'missing')}, not {own}"
                for name, own in ours.items()
                if theirs.get(name) != own
            ]:
                raise ClusterError(
                    f"Ray node {host} has {'; '.join(differing)}, so its scores could differ. "
                    "Install the same versions on every node."
                )
            await call(number, worker.begin, self._brief)
        except CallFailed as error:
            raise ClusterError(f"On Ray node {host}: {error}") from None
        return host

    async def _wait_for_any(self) -> None:
        await asyncio.sleep(30)
        self._say("Waiting for Ray to find room for a worker.")
        await asyncio.sleep(_PATIENCE_SECONDS - 30)
        self._fail(ClusterError("Ray found no room for a worker in ten minutes. See `ray status`."))

    def _fail(self, error: ClusterError) -> None:
        self.size = 0
        self._idle.put_nowait(error)
