"""Turn a plan and its outcomes into the files of the run folder."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from pydantic import PydanticUserError, TypeAdapter

from evalflow.analysis import Bill
from evalflow.datasets import Dataset, column_key
from evalflow.engine import Answered, Scored
from evalflow.judges import RemoteJudge
from evalflow.metrics import BoundMetric, MetricSettings
from evalflow.recipe import recipe_yaml
from evalflow.redaction import public_recipe, without_secrets
from evalflow.store import RunFolder, StoredRow, rows_table, scores_table
from evalflow.transport import Usage
from evalflow.workflow.plan import Plan


def save_scores(folder: RunFolder, plan: Plan, scored: Scored) -> None:
    """Write what cannot be worked out again, the scores first."""
    ended = [(task.dataset.name, task.bound.name, o) for task, o in scored.outcomes.items()]
    folder.write_table(folder.SCORES, scores_table(ended))
    rows = (row for data in plan.datasets for row in _rows(plan, data, scored.answers[data.name]))
    folder.write_table(folder.ROWS, rows_table(rows))
    folder.write(folder.RECIPE, recipe_yaml(resolved_recipe(plan), plan.recipe))


def _rows(plan: Plan, dataset: Dataset, answers: Mapping[int, Answered]) -> Iterator[StoredRow]:
    tasks = [task for task in plan.tasks if task.dataset is dataset]
    given, asked = tasks[0].given, [*map(column_key, plan.target_reads.get(dataset.name, []))]
    # Only what was read: the other columns have no business on a tracking server.
    read = [*asked, *(column for task in tasks for column in task.columns_read), *sorted(given)]
    read += map(column_key, dataset.settings.slices)
    kept = [column for column in dict.fromkeys(read) if column != "latency" or not given]
    labels = {task.bound.name: plan.labels[task] for task in tasks if task in plan.labels}
    for index, (row_id, row) in enumerate(zip(dataset.ids, dataset.rows, strict=True)):
        answered = answers.get(index)
        cells = answered.filled_in(row, given) if answered else row
        inputs = {column: cells[column] for column in kept}
        inputs |= {f"original.{c}": row[c] for c in asked if c in given}
        measures = {"latency": cells["latency"], **_measures(answered)} if answered else {}
        own_labels = {name: at[index] for name, at in labels.items()}
        group = dataset.groups[index] if dataset.groups else None
        yield StoredRow(dataset.name, row_id, group, inputs, own_labels, measures)


def _measures(answered: Answered) -> dict[str, Any]:
    """Return what a row's answers took, over all its repeats."""
    if not (answers := answered.answers.values()):
        return {}
    bill = Bill.of(sum((answer.usage for answer in answers), Usage()))
    return dict(bill, truncated=any(answer.cut for answer in answers))


def resolved_recipe(plan: Plan) -> dict[str, Any]:
    """Return the recipe with its defaults written out, free of secrets, ready to run again."""
    recipe = plan.recipe
    resolved = recipe.model_dump(mode="json", exclude={"out", "resume"})
    resolved["name"] = plan.name
    for group in ("datasets", "metrics", "thresholds"):
        resolved[group] = recipe.model_dump(mode="json", exclude_unset=True).get(group, {})
    entries = resolved["metrics"]
    for task in plan.tasks:
        if not (isinstance(task.judge, RemoteJudge) and task.judge.has_own_defaults):
            entries[task.bound.name] = dict(_defaults(task.bound)) | entries[task.bound.name]
    return public_recipe(resolved)


def _defaults(bound: BoundMetric) -> Iterator[tuple[str, Any]]:
    """Yield the defaults that read back unchanged. The metric supplies the others again itself."""
    for name, default in bound.metric.settings.items():
        is_plain = default is None or type(default) in (bool, int, float, str, list, dict)
        if is_plain and name not in (*bound.settings.columns, *MetricSettings.model_fields):
            annotation = bound.metric.request.model_fields[name].rebuild_annotation()
            with suppress(TypeError, ValueError, PydanticUserError):
                saved = without_secrets({name: json.loads(json.dumps(default, allow_nan=False))})
                if TypeAdapter(annotation).validate_python(saved[name]) == default:
                    yield name, default
