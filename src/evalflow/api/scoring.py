"""Send each of a client's requests to the judge that a run would choose."""

import asyncio
import atexit
import threading
import weakref
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, cast

from evalflow.engine import Batcher
from evalflow.judges import JudgeSettings, LocalJudge, RemoteJudge, choose_judge, make_judge
from evalflow.metrics import ModelMetric, NotApplicable, Request, Result
from evalflow.recipe import compose_judge
from evalflow.transport import Connections

Judged = Result | NotApplicable


class Scorer(NamedTuple):
    """One metric's judge, for async code and for the rest."""

    awaited: Callable[[Request], Awaitable[Judged]]
    blocking: Callable[[Request], Judged]


class Scoring:
    """A client's judges. Callers on any thread or loop share its connections and limits."""

    def __init__(self, judge: str | Mapping[str, Any]) -> None:
        recipe = compose_judge(judge)
        self._wanted, self._local_settings = recipe.judge, recipe.local_judge
        self._local = LocalJudge(recipe.local_judge)
        self._lock = threading.Lock()
        self._home: _Home | None = None
        make_judge(self._wanted, Connections())  # A missing key is reported now.

    def scorer(self, name: str, metric: ModelMetric[Any]) -> Scorer:
        chosen, _ = choose_judge(name, metric, self._wanted, self._local_settings)
        if chosen == self._local_settings:
            local = self._local
            return Scorer(Batcher(metric, local).score, partial(local.score_one, metric))
        submit = partial(self._submit, metric)
        return Scorer(
            lambda request: asyncio.wrap_future(submit(request)),
            lambda request: _wait_for(submit(request)),
        )

    def close(self) -> None:
        with self._lock:
            home, self._home = self._home, None
        if home:
            home.close()

    def _submit(self, metric: ModelMetric[Any], request: Request) -> Future[Judged]:
        with self._lock:
            # A forked process has none of its parent's threads.
            if self._home is None or not self._home.thread.is_alive():
                self._home = _Home(self._wanted)
                weakref.finalize(self, self._home.stop)
            call = self._home.judge.judge(metric, request)
            return asyncio.run_coroutine_threadsafe(call, self._home.loop)


def _wait_for(call: Future[Judged]) -> Judged:
    try:
        return call.result()
    finally:
        call.cancel()  # After Ctrl-C it would go on retrying.


class _Home:
    """A remote judge on an event loop of its own, since a connection belongs to one loop."""

    def __init__(self, settings: JudgeSettings) -> None:
        self._connections = Connections()
        self.judge = cast(RemoteJudge, make_judge(settings, self._connections))
        self.loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self.thread = threading.Thread(target=self._run, name="evalflow-client", daemon=True)
        self.thread.start()
        atexit.register(self.close)

    def stop(self) -> None:
        """It does not wait, since the collector calls it on any thread and at any moment."""
        with suppress(RuntimeError):  # It is closed already.
            self.loop.call_soon_threadsafe(self._closing.set)

    def close(self) -> None:
        self.stop()
        self.thread.join()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            runner.run(self._serve())
        atexit.unregister(self.close)

    async def _serve(self) -> None:
        await self._closing.wait()
        calls = asyncio.all_tasks() - {asyncio.current_task()}
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)
        await self._connections.aclose()
