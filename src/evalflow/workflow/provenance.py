"""What produced a run's figures: data, metrics, judges, models and packages."""

import inspect
import platform
import re
import subprocess
from collections.abc import Mapping, Set
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from evalflow.analysis import DatasetRecord, MetricRecord, Provenance
from evalflow.datasets import column_key
from evalflow.digests import json_digest
from evalflow.engine import Task, installed
from evalflow.judges import RemoteJudge
from evalflow.metrics import FunctionMetric, Metric, RubricMetric
from evalflow.redaction import without_secrets
from evalflow.workflow.plan import Plan

_NAMING_A_TARGET = ("model", "url", "function", "version", "system", "prompt")


def provenance(plan: Plan) -> Provenance:
    return Provenance(
        datasets={
            data.name: DatasetRecord(
                path=str(data.settings.path),
                sha256=data.sha256,
                rows=len(data.rows),
                inputs={t.bound.name: _inputs(t) for t in plan.tasks if t.dataset is data},
                slices=data.settings.slices,
            )
            for data in plan.datasets
        },
        metrics={task.bound.name: metric_record(plan, task) for task in plan.tasks},
        target=_target(plan),
        python=platform.python_version(),
        platform=platform.platform(),
        packages=installed() | {"pyarrow": version("pyarrow")},  # It stores the scores.
        git_commit=_git_commit(),
    )


def metric_record(plan: Plan, task: Task) -> MetricRecord:
    bound, judge = task.bound, plan.judges[task.bound.name]
    score_map = plan.calibrations.get(bound.name)
    remote = task.judge if isinstance(task.judge, RemoteJudge) else None
    in_recipe = isinstance(bound.metric, RubricMetric)
    return MetricRecord(
        metric=bound.registered_name,
        description=bound.metric.description,
        version=bound.metric.remote_version if remote else bound.metric.version,
        origin="the recipe" if in_recipe else plan.registry.origin(bound.registered_name),
        judge=judge.name,
        judge_model=getattr(judge, "model", None),
        models={model.repo: model.revision for model in task.checkpoints},
        settings=_settings(task),
        judge_digest=_digest(remote.fingerprint(bound.metric)) if remote else None,
        source=None if remote else task.identity.code,
        file=_plugin_file(bound.metric),
        calibration=_digest(score_map.points) if score_map else None,
    )


def _plugin_file(metric: Metric[Any]) -> str | None:
    """Line ends are left out, since git changes them. A notebook's function has no file."""
    defined = metric.function if isinstance(metric, FunctionMetric) else type(metric)
    if str(getattr(defined, "__module__", None)).startswith("evalflow."):
        return None
    try:
        return _digest(Path(inspect.getfile(inspect.unwrap(defined))).read_bytes().splitlines())
    except OSError, TypeError:
        return None


def _inputs(task: Task) -> dict[str, str]:
    return {name: column_key(column) for name, column in task.sources.items()}


def _settings(task: Task) -> dict[str, str]:
    """A default and the same value written out are one setting. A new key changes none."""
    values = task.bound.metric.settings | task.bound.settings.constants
    values |= {name: "from a column" for name in values if name in task.sources}
    return {name: _digest(value) for name, value in without_secrets(values).items()}


def _digest(value: object) -> str:
    return json_digest(_canonical(value))[:16]


def _canonical(value: object) -> object:
    """Return what is the same in every process, and for 1 as for 1.0."""
    if isinstance(value, BaseModel | Mapping):
        return sorted((str(key), _digest(inner)) for key, inner in dict(value).items())
    if isinstance(value, Set):
        return sorted(map(_digest, value))
    if isinstance(value, list | tuple):
        return list(map(_canonical, value))
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return re.sub(r" at 0x[0-9a-fA-F]+", "", str(value)) if not isinstance(value, int) else value


def _target(plan: Plan) -> dict[str, str] | None:
    if not (plan.target and plan.recipe.target):
        return None
    settings = without_secrets(plan.recipe.target.model_dump(mode="json"))
    named = {key: settings[key] for key in _NAMING_A_TARGET if settings.get(key)}
    return named | plan.target.provenance


def _git_commit() -> str | None:
    """Return the working directory's commit, marked if tracked files have changed."""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
    except OSError, subprocess.CalledProcessError:
        return None
