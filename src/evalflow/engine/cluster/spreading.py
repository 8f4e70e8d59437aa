"""From requests to outcomes, on a cluster. It starts at the first request that the cache lacks."""

import asyncio
import os
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from evalflow.engine.cluster import worker
from evalflow.engine.cluster.link import ClusterError, Link, WorkerDied, acquire, release
from evalflow.engine.cluster.parcels import Parcel, dumps, pack
from evalflow.engine.cluster.pool import Pool
from evalflow.engine.computing import Computer, Done
from evalflow.engine.keys import identity_of
from evalflow.engine.settings import EngineSettings
from evalflow.errors import describe
from evalflow.judges import LocalJudge
from evalflow.metrics import BoundMetric, ModelMetric, Outcome, Request
from evalflow.redaction import redact

# A function's rows go in lots that take about this long, which is all that a death can undo.
_LOT_SECONDS = 0.5
_TRIES_ALONE = 2
# A metric that has scored nothing, and has killed workers with this many rows, stops the run.
_MOST_FATAL_ROWS = 5
# Anything shorter may be in a pickle by chance.
_SHORTEST_SECRET = 8

_Lot = Sequence[tuple[int, Request]]


class ClusterComputer(Computer):
    """A metric that cannot leave this process is computed in it."""

    def __init__(
        self,
        everything: Sequence[tuple[BoundMetric, LocalJudge]],
        settings: EngineSettings,
        secrets: Sequence[str],
    ) -> None:
        super().__init__(everything, settings, secrets)
        self._parcels: dict[str, Parcel] = {}
        for name, (bound, judge) in {one.name: (one, own) for one, own in everything}.items():
            if isinstance(packed := _packed(bound, judge, secrets), Parcel):
                self._parcels[name] = packed
            else:
                _say(redact(f"{name} is computed here, not on Ray: {packed}.", secrets))
        self._link: Link | None = None
        self._pool: asyncio.Future[Pool] = asyncio.get_running_loop().create_future()
        self._is_wanted = False
        # By task, inside `together`: the worker that it holds, once it holds one.
        self._held: dict[object, int | None] = {}
        self._calling = asyncio.Semaphore(settings.concurrency)
        self._threads = 1
        self._lot_sizes: defaultdict[str, int] = defaultdict(int)
        self._has_scored: set[str] = set()
        self._fatal_rows: Counter[str] = Counter()

    async def compute(
        self, bound: BoundMetric, judge: LocalJudge, requests: Sequence[Request], done: Done
    ) -> None:
        if (name := bound.name) not in self._parcels:
            return await super().compute(bound, judge, requests, done)
        if not self._is_wanted:
            self._is_wanted = True
            self._pool.set_result(await self._start())
        await asyncio.shield(self._pool)
        numbered = list(enumerate(requests))
        if isinstance(bound.metric, ModelMetric):
            with self.together():
                return await self._see_through(name, numbered, done)
        size = max(self._threads, self._lot_sizes[name])
        async with asyncio.TaskGroup() as group:
            for start in range(0, len(numbered), size):
                group.create_task(self._call(name, numbered[start : start + size], done))
        return None

    async def spread(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Two for each worker, so that a batch is ready when one ends."""
        async with asyncio.TaskGroup() as group:
            first: asyncio.Future[Any] = group.create_task(work())
            await asyncio.wait([first, self._pool], return_when=asyncio.FIRST_COMPLETED)
            for _ in range(0 if first.done() else 2 * self._pool.result().size - 1):
                group.create_task(work())

    @contextmanager
    def together(self) -> Iterator[None]:
        if (task := asyncio.current_task()) in self._held:
            yield
            return
        self._held[task] = None
        try:
            yield
        finally:
            if (number := self._held.pop(task)) is not None:
                self._pool.result().give_back(number)

    def close(self) -> None:
        if self._pool.done():
            self._pool.result().close()
        if self._link:
            release(self._link)

    async def _start(self) -> Pool:
        settings = self._settings
        self._link = await acquire(settings)
        room = await self._link.connect()
        size = settings.workers or room
        if not settings.address:  # Only a cluster that was joined may grow to what is asked of it.
            size = min(size, room)
        if not size:
            to_grow = ", or set engine.workers to wait for it to grow" if settings.address else ""
            raise ClusterError(
                "The Ray cluster has no room for a worker with "
                f"engine.cpus={settings.cpus} and engine.gpus={settings.gpus:g}. "
                f"Ask for less{to_grow}."
            )
        has_functions = any(not isinstance(one.metric, ModelMetric) for one, _ in self._everything)
        if has_functions and size > settings.concurrency:
            _say(f"Functions use {settings.concurrency} of {size} workers: see engine.concurrency.")
        self._threads = max(1, settings.concurrency // size)
        share = settings.model_copy(update={"concurrency": self._threads})
        places = None if settings.address else (str(Path.cwd()), sys.path)
        return Pool(self._link, size, worker.Brief(self._parcels, share, places), _say)

    async def _call(self, name: str, lot: _Lot, done: Done) -> None:
        async with self._calling:
            with self.together():
                await self._see_through(name, lot, done)

    async def _see_through(self, name: str, lot: _Lot, done: Done) -> None:
        """After a death the rows go one at a time, so that only the one at fault is lost."""
        with suppress(WorkerDied):
            return done(await self._attempt(name, lot))
        for one in lot:
            done(await self._alone(name, one))
        return None

    async def _alone(self, name: str, one: tuple[int, Request]) -> list[tuple[int, Outcome]]:
        deaths = 0
        while deaths < _TRIES_ALONE:
            is_its_doing = False
            try:
                await self._on_worker(os.getpid)  # An idle worker may have died with its node.
                is_its_doing = True
                return await self._attempt(name, [one])
            except WorkerDied:
                deaths += is_its_doing
        self._fatal_rows[name] += 1
        cause = "the Ray worker died each time, as from a crash or a lack of memory"
        if name not in self._has_scored and self._fatal_rows[name] >= _MOST_FATAL_ROWS:
            raise ClusterError(f"{name} has scored none of {_MOST_FATAL_ROWS} rows: {cause}.")
        return [(one[0], Outcome("error", reason=cause))]

    async def _attempt(self, name: str, lot: _Lot) -> list[tuple[int, Outcome]]:
        states, _ = dumps(
            [request.__getstate__() for _, request in lot], self._parcels[name].copied
        )
        await self._worker()
        began = time.perf_counter()
        outcomes = await self._on_worker(worker.compute, name, states)
        self._lot_sizes[name] = int(len(lot) * _LOT_SECONDS / (time.perf_counter() - began))
        self._has_scored.add(name)
        return [(at, self._redacted(one)) for (at, _), one in zip(lot, outcomes, strict=True)]

    async def _worker(self) -> int:
        if (number := self._held[task := asyncio.current_task()]) is None:
            number = self._held[task] = await self._pool.result().borrow()
        return number

    async def _on_worker(self, function: Callable[..., Any], *arguments: object) -> Any:
        try:
            return await self._pool.result().call(await self._worker(), function, *arguments)
        except WorkerDied:
            self._held[asyncio.current_task()] = None
            raise

    def _redacted(self, outcome: Outcome) -> Outcome:
        """Workers are not told this run's secrets, even to hide them."""
        if outcome.status != "error":
            return outcome
        return replace(outcome, reason=redact(str(outcome.reason), self._secrets))


def _packed(bound: BoundMetric, judge: LocalJudge, secrets: Sequence[str]) -> Parcel | str:
    """Return the metric's parcel, or why it must stay."""
    metric, identity = bound.metric, identity_of(bound, judge)
    if metric.cache and not identity.is_repeatable:
        return f"{identity.doubt}. If each worker may have its own, declare a version"
    # A metric's own judge is not the one that scores it here, and may hold a key.
    settings = bound.settings.model_copy(update={"judge": None})
    try:
        parcel = pack(metric, settings, judge.settings)
    except Exception as error:
        return f"it cannot be pickled ({describe(error)})"
    if any(parcel.holds(secret) for secret in secrets if len(secret) >= _SHORTEST_SECRET):
        return "it holds a key, and keys are not sent"
    return parcel


def _say(note: str) -> None:
    print(note, file=sys.stderr)
