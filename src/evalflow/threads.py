"""Blocking calls that must not hold up an event loop, or the exit."""

import asyncio
import inspect
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from typing import Any

from evalflow.errors import EvalflowError, describe


def in_background[T](call: Callable[[], T]) -> Future[T]:
    """Run `call` on a daemon thread. Unlike in a pool, one that hangs blocks nothing else."""
    future: Future[T] = Future()
    threading.Thread(target=fulfil, args=(future, call), daemon=True).start()
    return future


def fulfil[T](future: Future[T], call: Callable[[], T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(call())
        except (StopIteration, SystemExit) as error:  # Neither can pass through a loop.
            future.set_exception(EvalflowError(describe(error)))
        except BaseException as error:
            future.set_exception(error)


async def seen_through[T](call: Callable[..., T], /, *args: Any) -> T:
    """Run `call` on a thread. A first cancellation waits for it, lest it write a file later."""
    future = asyncio.wrap_future(in_background(partial(call, *args)))
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        await asyncio.gather(future, return_exceptions=True)
        raise


async def call_either(function: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
    """Call a user's function: on this loop if it is async, else on a thread."""
    call = partial(function, *args, **named)
    is_async = inspect.iscoroutinefunction(function)
    returned = call() if is_async else await asyncio.wrap_future(in_background(call))
    return await returned if inspect.isawaitable(returned) else returned


def run_blocking[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine on a loop of its own, so that it works inside a notebook's running one."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(coroutine)

    def run() -> T:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.get_loop().run_until_complete(task)

    future = in_background(run)
    try:
        return future.result()
    except KeyboardInterrupt:
        with suppress(RuntimeError):  # The loop has just closed.
            loop.call_soon_threadsafe(task.cancel)
        wait([future])
        raise
