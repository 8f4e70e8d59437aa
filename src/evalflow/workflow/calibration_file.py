"""Apply a recipe's calibration files, each only to the judge that it was fitted for."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np

from evalflow.analysis import Calibration, MetricRecord, ScoreMap
from evalflow.analysis.comparing.caveats import measuring_changes
from evalflow.engine import Scored, Task
from evalflow.errors import InputError
from evalflow.workflow.kept_files import read_file
from evalflow.workflow.plan import Plan, collected
from evalflow.workflow.provenance import metric_record

RAW_SCORE = "raw_score"


class CalibrationFile(Calibration):
    """What `evalflow calibrate` saves. `datasets` holds the digests of the files it learnt from."""

    format_version: Literal[1] = 1
    fitted_for: MetricRecord
    datasets: list[str]


def attach_calibrations(plan: Plan, problems: list[str]) -> None:
    for name, task in {task.bound.name: task for task in plan.tasks}.items():
        found: list[str] = []
        if path := plan.recipe.metrics[name].calibration:
            with collected(found):
                _attach(plan, task, path)
        problems += [f"metrics.{name}.calibration: {problem}" for problem in found]


def _attach(plan: Plan, task: Task, path: Path) -> None:
    name = task.bound.name
    file = read_file(CalibrationFile, path, "fitted_for", "calibration", "calibrate")
    # A plugin's file may hold much else, so its metric's `version` is left to tell of a change.
    now = metric_record(plan, task).model_copy(update={"file": None, "calibration": None})
    if changes := measuring_changes(file.fitted_for, now):
        raise InputError(
            f"{path} was fitted to other scores: this run has {' and '.join(changes)}. "
            "Score the labelled rows without it, and run `evalflow calibrate` again."
        )
    low, high = task.bound.metric.range
    if not all(low <= value <= high for point in file.map.points for value in point):
        raise InputError(f"{path} has scores outside this metric's range, {low:g} to {high:g}.")
    plan.calibrations[name] = file.map
    plan.notes += _gate_notes(plan, name, file.map)
    if file.fitted_for.settings is None:
        plan.notes.append(f"{path} does not record the settings of {name}: they are not checked.")
    plan.notes += [
        f"The calibration of {name} was fitted on {own.dataset.name}: on the rows that it saw, "
        "agreement looks better, and a corrected mean surer, than it is."
        for own in plan.labels
        if own.bound.name == name and own.dataset.sha256 in file.datasets
    ]


def _gate_notes(plan: Plan, name: str, score_map: ScoreMap) -> Iterator[str]:
    """A map may squeeze every score to one side of a limit, and leaves sub-scores as they were."""
    low, high = score_map.points[0][1], score_map.points[-1][1]
    for address, threshold in plan.recipe.thresholds.items():
        if address.startswith(f"{name}."):
            yield f"thresholds.{address} tests raw scores: sub-scores are not calibrated."
        elif address == name:
            rules = (threshold.rules_for(dataset) for dataset in plan.recipe.datasets)
            for rule, limit in dict.fromkeys(pair for own in rules for pair in own.limits.items()):
                if limit <= low if rule.startswith("min") else limit >= high:
                    yield (
                        f"thresholds.{name}: every score passes {rule} {limit:g}, since calibrated "
                        f"scores run only from {low:.3g} to {high:.3g}."
                    )


def apply_calibrations(plan: Plan, scored: Scored) -> None:
    """This follows the engine, so that the cache holds raw scores only."""
    for task, outcomes in scored.outcomes.items():
        if score_map := plan.calibrations.get(task.bound.name):
            rows = np.flatnonzero(outcomes.ended("scored"))
            raws = outcomes.scores[rows]
            for row, raw, score in zip(map(int, rows), raws, score_map.apply(raws), strict=True):
                result = json.loads(outcomes.text(row) or "{}") | {"score": score, RAW_SCORE: raw}
                outcomes.rescore(row, score, json.dumps(result, ensure_ascii=False))
