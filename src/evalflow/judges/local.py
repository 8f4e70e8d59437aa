"""The local judge: models that run on this machine."""

import asyncio
import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import astuple
from functools import partial
from threading import TIMEOUT_MAX
from typing import Any, Literal

from evalflow.errors import EvalflowError, ModelError
from evalflow.inference import Checkpoint, Device, Models
from evalflow.metrics import BoundMetric, ModelMetric, NotApplicable, Request, Result
from evalflow.patience import Overdue, Worker
from evalflow.settings import FilePath, Settings
from evalflow.threads import in_background

Judged = Result | NotApplicable | BaseException

# One thread, because ONNX Runtime already spreads each batch over every core.
_MODEL_THREAD = ThreadPoolExecutor(1, thread_name_prefix="evalflow-models")
_PLUGIN_THREAD = Worker()


class LocalJudgeSettings(Settings):
    """`judge=local`."""

    name: Literal["local"] = "local"
    # Read models from this folder, and never from the hub.
    models_dir: FilePath | None = None
    device: Device = "auto"


class LocalJudge:
    """Scores without blocking the event loop."""

    def __init__(self, settings: LocalJudgeSettings) -> None:
        self.settings = settings
        self._models = Models(settings.models_dir, settings.device)

    async def prepare(self, metrics: Sequence[BoundMetric]) -> None:
        """Download and load every model needed, so that a missing one stops the run at once."""
        needed = [checkpoint for metric in metrics for checkpoint in metric.checkpoints]
        failures: dict[str, str] = {}
        for checkpoint in dict.fromkeys(needed):
            if checkpoint.repo in failures:
                continue  # Another update of a model that is missing.
            try:
                await asyncio.wrap_future(in_background(partial(self._models.prepare, checkpoint)))
            except ModelError as error:
                failures[checkpoint.repo] = str(error)
        if failures:
            raise ModelError("\n".join(dict.fromkeys(failures.values())))

    def fingerprint(self, checkpoints: Sequence[Checkpoint]) -> list[object]:
        """Return all about these models that can change a result. Nothing is loaded."""
        found: list[object] = [astuple(checkpoint) for checkpoint in checkpoints]
        # A folder's weights are checked against the pinned digest as they load. The rest is not.
        if folder := self._models.folder:
            for path in sorted({folder / one.name / one.vocabulary for one in checkpoints}):
                with suppress(OSError):  # Loading will say what is wrong.
                    found.append(hashlib.sha256(path.read_bytes()).hexdigest())
        return found

    async def score(
        self, metric: ModelMetric[Any], requests: Sequence[Request], timeout: float | None = None
    ) -> list[Judged]:
        """Return each request's result, or the exception that it alone caused."""
        call, unwanted = partial(self._batch, metric, requests), Future[Any]()
        try:
            job = partial(_within, timeout, unwanted, call) if timeout else call
            return [*await asyncio.wrap_future(_MODEL_THREAD.submit(job))]
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (current := asyncio.current_task()) and current.cancelling():
                raise  # We are being stopped; otherwise a metric leaked its own cancellation.
            if len(requests) == 1 or isinstance(error, ModelError):
                return [error] * len(requests)
        finally:
            unwanted.set_result(None)
        return [(await self.score(metric, [request], timeout))[0] for request in requests]

    def score_one(self, metric: ModelMetric[Any], request: Request) -> Result | NotApplicable:
        """Wait for one request's result, with no event loop."""
        return _MODEL_THREAD.submit(self._batch, metric, [request]).result()[0]

    def _batch(
        self, metric: ModelMetric[Any], requests: Sequence[Request]
    ) -> list[Result | NotApplicable]:
        declined = [metric.decline(request) for request in requests]
        accepted = [request for request, why in zip(requests, declined, strict=True) if not why]
        results = metric.score(accepted, self._models) if accepted else []
        if len(results) != len(accepted):
            raise EvalflowError(f"the metric gave {len(results)} results for {len(accepted)} rows")
        if not all(isinstance(result, Result | NotApplicable) for result in results):
            raise EvalflowError("the metric must give an evalflow.Score or NotApplicable a row")
        remaining = iter(results)
        return [why or next(remaining) for why in declined]


def _within[T](timeout: float, unwanted: Future[Any], call: Callable[[], T]) -> T:
    """A plugin's batch takes its turn on the models' thread, but runs on one that may hang."""
    future = _PLUGIN_THREAD.submit(call)
    wait([future, unwanted], min(timeout, TIMEOUT_MAX), FIRST_COMPLETED)
    if not future.done():
        _PLUGIN_THREAD.give_up()
        raise Overdue(timeout)
    return future.result()
