"""Wait for users' code only so long. What hangs is left behind, and holds up no exit."""

import asyncio
import os
import signal
import sys
import threading
import time
import types
import weakref
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from queue import SimpleQueue
from typing import Any

from evalflow.errors import EvalflowError
from evalflow.signals import can_handle, gentle_ctrl_c
from evalflow.threads import fulfil, in_background

# For cleaning up, once the time is over.
_GRACE_SECONDS = 5

_gave_up = threading.Event()
_call: ContextVar[_Call | None] = ContextVar("call", default=None)


class Overdue(EvalflowError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"no result within engine.timeout ({seconds:g} s)")


class Worker:
    """A daemon thread, which is started when first needed and replaced if it hangs."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[Callable[[], None] | None] | None = None

    def submit[T](self, call: Callable[[], T]) -> Future[T]:
        if self._calls is None:
            self._calls = SimpleQueue()
            self._dismiss = weakref.finalize(self, self._calls.put, None)
            in_background(partial(_serve, self._calls))
        future: Future[T] = Future()
        self._calls.put(partial(fulfil, future, call))
        return future

    def give_up(self) -> None:
        """Leave the thread to its call."""
        _gave_up.set()
        self._dismiss()
        self._calls = None

    async def attempt(self, call: Callable[[], None], timeout: float) -> None:
        future = self.submit(call)
        try:
            await asyncio.wait([asyncio.wrap_future(future)], timeout=timeout)
        finally:
            if not future.done():
                self.give_up()


def _serve(calls: SimpleQueue[Callable[[], None] | None]) -> None:
    while call := calls.get():
        call()
        del call  # It may hold the worker, whose end is this thread's.


async def finish_within(awaitable: Awaitable[Any], timeout: float) -> Any:
    """Return its value, what it raised, or `Overdue`."""
    call = _Call(timeout)
    task = asyncio.ensure_future(call.run(awaitable))
    try:
        await asyncio.wait([task], timeout=timeout)
    finally:
        if not task.done():
            _gave_up.set()
            call.is_unwanted = task.cancel()
            asyncio.get_running_loop().call_later(_GRACE_SECONDS, task.cancel)
    return task.result() if task.done() else Overdue(timeout)


class _Call:
    """A user's coroutine, taken a step at a time, since it may block or refuse to be cancelled."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.step_began: float | None = None
        self.is_unwanted = False

    async def run(self, awaitable: Awaitable[Any]) -> Any:
        _call.set(self)
        try:
            return await self._steps(awaitable.__await__())
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return error

    @types.coroutine
    def _steps(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        step, was_told = partial(steps.send, None), False
        while True:
            self.step_began = time.monotonic()
            try:
                awaited = step()
            except StopIteration as end:
                return end.value
            finally:
                self.step_began = None
            try:
                step = partial(steps.send, (yield awaited))
            except GeneratorExit:
                raise
            except BaseException as error:
                if was_told:
                    raise
                step, was_told = partial(steps.throw, error), self.is_unwanted


@contextmanager
def interrupting(timeout: float) -> Iterator[None]:
    """Break into a coroutine that blocks the loop for this long, where a signal can do that."""

    def check(*_: object) -> None:
        call = _call.get()
        if call and call.step_began and time.monotonic() - call.step_began > call.timeout:
            raise Overdue(call.timeout)

    if not can_handle("SIGALRM"):
        yield
        return
    signal.signal(signal.SIGALRM, check)
    signal.setitimer(signal.ITIMER_REAL, *[min(0.05 + timeout / 4, 60)] * 2)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)


class _Executor(ThreadPoolExecutor):
    """A loop waits for its executor's threads before it closes, but must not for users' calls."""

    def submit[T](self, call: Callable[..., T], /, *args: Any, **named: Any) -> Future[T]:
        if _call.get():
            return in_background(partial(call, *args, **named))
        return super().submit(call, *args, **named)


async def on_own_loop[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Wrap the work of a loop that was made for it, and will be closed after it."""
    asyncio.get_running_loop().set_default_executor(_Executor())
    with gentle_ctrl_c():
        return await coroutine


def exit_regardless(status: int) -> None:
    """Call it as the process ends: Python would wait for any threads that a hung call started."""
    if _gave_up.is_set():
        sys.stdout.flush()
        sys.stderr.flush()
        timer = threading.Timer(_GRACE_SECONDS, os._exit, [status])
        timer.daemon = True
        timer.start()
