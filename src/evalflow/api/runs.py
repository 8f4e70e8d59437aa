"""`evalflow.run` and `evalflow.arun`."""

import asyncio
import os
import sys
from collections.abc import Callable, Coroutine, Mapping, Sequence
from functools import wraps
from typing import Any

import pandas as pd

from evalflow.errors import InputError
from evalflow.metrics import Registry
from evalflow.patience import on_own_loop
from evalflow.recipe import compose
from evalflow.store import save_rows
from evalflow.threads import run_blocking
from evalflow.workflow import Run, execute, make_plan
from evalflow.workflow.restoring import CALLER

PathLike = str | os.PathLike[str]
Rows = pd.DataFrame | Sequence[Mapping[str, Any]]
MetricChoice = str | Callable[..., Any] | Mapping[str, Any]


async def arun(
    data: PathLike | Sequence[PathLike] | Rows | None = None,
    metrics: MetricChoice | Sequence[MetricChoice] | None = None,
    *,
    recipe: PathLike | None = None,
    judge: str | Mapping[str, Any] | None = None,
    target: str | Mapping[str, Any] | Callable[..., Any] | None = None,
    **settings: Any,
) -> Run:
    """Score `data` as `evalflow run` does, leaving a run folder and an MLflow run.

    `metrics` holds names, sets, functions, or names mapped to settings. Any other recipe key may
    be given, and the keys of a dataset, such as `columns` and `sample`, apply to every dataset.
    `judge` and `target` are as in a recipe, and `target` may also be the function to test.
    A bad recipe or input raises `InputError`, and a spent budget or a refusing endpoint
    `RunStopped`. A failed gate raises nothing, see `Run.passed`.
    """
    registry = Registry()
    settings |= {k: v for k, v in [("judge", judge), ("target", target)] if v is not None}
    if data is not None:
        settings["data"] = await asyncio.to_thread(_as_paths, data)
    if metrics is not None:
        chosen = metrics if isinstance(metrics, list | tuple) else [metrics]
        settings["metrics"] = [_registered(choice, registry) for choice in chosen]
    job = compose(None if recipe is None else os.fspath(recipe), settings)
    return await execute(await asyncio.to_thread(make_plan, job, registry))


def _blocking[**P](function: Callable[P, Coroutine[Any, Any, Run]]) -> Callable[P, Run]:
    @wraps(function, assigned=("__module__", "__doc__"))
    def run(*args: P.args, **kwargs: P.kwargs) -> Run:
        return run_blocking(on_own_loop(function(*args, **kwargs)))

    return run


run = _blocking(arun)


def _as_paths(data: Any) -> list[Any]:
    """Rows in memory are saved first, so that the run's recipe can be run again."""
    if isinstance(data, pd.DataFrame):
        if data.columns.has_duplicates:
            raise InputError("data: two columns of the DataFrame have the same name.")
        # An index with a name, such as `id`, is a column of the user's.
        named = [name for name in data.index.names if name is not None and name not in data]
        data = (data.reset_index(named) if named else data).to_dict("records")
    items = list(data) if isinstance(data, list | tuple) else [data]
    if not items:
        raise InputError("data has no rows.")
    if all(isinstance(item, str | os.PathLike) for item in items):
        return items
    if isinstance(data, list | tuple) and all(isinstance(item, Mapping) for item in items):
        return [save_rows(items)]
    raise InputError("data must be a path, a list of paths, a DataFrame or a list of dicts.")


def _registered(choice: Any, registry: Registry) -> Any:
    if not callable(choice):
        return choice
    name = getattr(choice, "name", None) or getattr(choice, "__name__", "")
    if not name.isidentifier():
        raise InputError(f"metrics: {choice!r} has no name. Define it with def.")
    registry.add(name, choice, origin=_origin(choice))
    return {name: {}}


def _origin(metric: Any) -> str:
    """Say where `evalflow reproduce` can import it from. A script would run again if imported."""
    module = sys.modules.get(getattr(metric, "__module__", "__main__"))
    name, file = getattr(metric, "__qualname__", ""), getattr(module, "__file__", None)
    if (
        not (module and file)
        or module.__name__ == "__main__"
        or vars(module).get(name) is not metric
    ):
        return CALLER
    return f"{CALLER}, from {module.__name__ if module.__package__ else file}:{name}"
