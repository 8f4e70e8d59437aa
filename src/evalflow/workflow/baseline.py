"""Open a recipe's baseline and lay it over the run's rows, before any work."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from evalflow.analysis.comparing.caveats import measuring_changes
from evalflow.analysis.comparing.pairing import QUESTION, Pairing, Table, pair
from evalflow.analysis.comparing.regression import Before
from evalflow.analysis.summary import BaselineRecord
from evalflow.datasets import question_digests
from evalflow.engine import Task
from evalflow.errors import InputError, suggest
from evalflow.privacy import Private, alike
from evalflow.store import RunFolder
from evalflow.tracking.download import find_run
from evalflow.tracking.settings import TrackingSettings
from evalflow.workflow.baseline_file import Baseline, Origin, read_baseline
from evalflow.workflow.contenders import contender
from evalflow.workflow.finished import is_run_id, open_run, read_sweep
from evalflow.workflow.plan import Plan
from evalflow.workflow.provenance import metric_record


def baseline_of_run(run: str, uri: str | None, to_share: bool = False) -> Baseline:
    """In one `to_share`, an id that holds what the pii metric found becomes a pseudonym."""
    with open_run(run, uri) as (folder, summary):
        table = contender(folder, summary)
        rows, scores = table.rows, table.scores
        if to_share and (view := Private(folder, summary)).hides:
            rows, summary = rows.assign(row_id=rows["row_id"].map(view.name)), view.summary
    if all(np.isnan(column).all() for column in scores.values()):
        raise InputError(f"{run} has no scored row, so it cannot be a baseline.")
    return Baseline(Origin.of(summary), Table(rows, scores))


def attach_baseline(plan: Plan) -> None:
    """Raise `InputError` if the gate could compare nothing."""
    recipe = plan.recipe
    if recipe.baseline is None:
        if recipe.regression.model_dump(exclude_defaults=True):
            plan.notes.append("There is no baseline, so the regression settings are unused.")
        return
    try:
        source, baseline = _open(recipe.baseline, recipe.tracking)
    except InputError as error:
        raise InputError(*(f"baseline: {problem}" for problem in error.problems)) from None
    origin, pairing = baseline.origin, _pair(plan, baseline.table)
    tasks = [task for task in plan.tasks if task.bound.metric.direction != "neither"]
    plan.before = {task: _before(plan, task, origin, pairing) for task in tasks}
    if problems := [*_tolerance_problems(plan), *_vacuity(plan, source, origin, pairing)]:
        raise InputError(*problems)
    plan.notes += _notes(plan, origin, pairing)
    plan.baseline = BaselineRecord(source=source, strict=recipe.regression.strict, **dict(origin))


def _open(named: str, tracking: TrackingSettings) -> tuple[str, Baseline]:
    """Return it with the path or MLflow id under which it was found."""
    path = Path(named)
    shown = str(RunFolder(path).shown)
    if (path.is_absolute() and path.exists()) or read_sweep(path):
        return shown, baseline_of_run(shown, None) if path.is_dir() else read_baseline(Path(shown))
    if path.suffix == ".json" or path.is_absolute():
        raise InputError(f"there is no file or finished run at {shown}.")
    if not is_run_id(named):
        try:
            named = find_run(tracking, named)
        except InputError as error:
            raise InputError(f"there is no file or finished run at {named}, and {error}") from None
    return named, baseline_of_run(named, tracking.uri)


def _pair(plan: Plan, theirs: Table) -> Pairing:
    """This run takes the first place, so that every array is in the order of its rows."""
    import pandas as pd

    frames = (pd.DataFrame({"dataset": data.name, "row_id": data.ids}) for data in plan.datasets)
    ours = pd.concat(frames, ignore_index=True)
    if theirs.questions.any():
        queries = chain.from_iterable(data.rows.column("query") for data in plan.datasets)
        ours[QUESTION] = question_digests(queries)
    ours["row_id"], ids = alike([ours["row_id"], theirs.rows["row_id"]])
    return pair(Table(ours, {}), replace(theirs, rows=theirs.rows.assign(row_id=ids)))


def _before(plan: Plan, task: Task, origin: Origin, pairing: Pairing) -> Before:
    dataset, metric, theirs = task.dataset.name, task.bound.name, pairing.variant
    rows = pairing.baseline.datasets[dataset]
    positions, matched = pairing.positions[rows], pairing.matched[rows]
    if metric not in origin.metrics or not matched.any():
        lacks = "none of these rows" if metric in origin.metrics else "no such metric"
        nothing = np.full(len(matched), np.nan), np.zeros_like(matched)
        return Before(*nothing, [f"the baseline has {lacks}: renew it"])
    doubts = []
    if changes := measuring_changes(origin.metrics[metric], metric_record(plan, task)):
        doubts.append(f"it is scored unlike the baseline, with {' and '.join(changes)}: renew it")
    # Either may be a sample of the other, but a chance overlap speaks for neither.
    their_rows = len(theirs.datasets[pairing.datasets[dataset]])
    if 2 * matched.sum() < min(len(matched), their_rows):
        doubts.append(f"only {matched.sum()} of {len(matched)} rows are in the baseline: renew it")
    scores = np.where(matched, theirs.scores[metric][positions], np.nan)
    return Before(scores, matched, doubts, int(pairing.other_questions[rows].sum()))


def _tolerance_problems(plan: Plan) -> Iterator[str]:
    settings, known = plan.recipe.regression, [*plan.recipe.metrics, *plan.registry.names]
    by_metric = settings.tolerance if isinstance(settings.tolerance, dict) else {}
    for name in by_metric.keys() - set(known):
        hint = suggest(name, plan.recipe.metrics)
        yield f"regression.tolerance.{name}: there is no such metric. {hint}"
    for bound in plan.metrics:
        tolerance, (low, high) = settings.tolerance_for(bound.name), bound.metric.range
        if bound.metric.direction == "neither":
            if bound.name in by_metric:
                yield f"regression.tolerance.{bound.name}: no score of it is worse than another."
        elif not isinstance(tolerance, str) and tolerance >= high - low:
            yield (
                f"regression.tolerance: {bound.name} runs from {low:g} to {high:g}, so it could "
                f"never lose more than {tolerance:g}. Give a share, such as 2%, or one by metric."
            )


def _vacuity(plan: Plan, source: str, origin: Origin, pairing: Pairing) -> Iterator[str]:
    shared = [bound.name for bound in plan.metrics if bound.name in origin.metrics]
    if not shared:
        theirs = ", ".join(origin.metrics)
        yield f"baseline: {source} has none of this run's metrics, only {theirs}."
    elif not any(task.bound.name in shared for task in plan.before):
        yield f"baseline: no score of {' or '.join(shared)} is worse than another. Use thresholds."
    elif not pairing.matched.any():
        ours, theirs = (side.rows["row_id"].iloc[0] for side in (pairing.baseline, pairing.variant))
        yield (
            f"baseline: {source} has none of this run's rows: its ids are like '{theirs}', and "
            f"these like '{ours}'. Rows pair up by their id column, or else by their query."
        )
    elif all(np.isnan(before.scores).all() for before in plan.before.values()):
        yield f"baseline: {source} has a score for none of this run's rows."


def _notes(plan: Plan, origin: Origin, pairing: Pairing) -> Iterator[str]:
    gated = {task.bound.name for task in plan.before}
    for name in dict.fromkeys([*origin.metrics, *(bound.name for bound in plan.metrics)]):
        if name not in gated:
            is_run = any(bound.name == name for bound in plan.metrics)
            why = "no score of it is worse than another" if is_run else "this run lacks it"
            yield f"{name} is not gated against the baseline: {why}."
    for ours, theirs in pairing.datasets.items():
        if ours != theirs:
            yield f"{ours} is paired with the baseline's {theirs}, by row id."
    shared = int(pairing.matched.sum())
    if others := int(pairing.other_questions.sum()):
        yield f"The baseline has another question in {others:,} of {shared:,} paired rows."
    if new := len(pairing.matched) - shared:
        yield f"The baseline lacks {new:,} of this run's {new + shared:,} rows."
    if gone := len(pairing.variant.rows) - shared:
        yield f"This run lacks {gone:,} of the baseline's {gone + shared:,} rows."
