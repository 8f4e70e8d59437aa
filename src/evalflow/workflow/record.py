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
from evalflow.store import RunFolder, StoredRows, rows_table, scores_table
from evalflow.transport import Usage
from evalflow.workflow.plan import Plan


def save_scores(folder: RunFolder, plan: Plan, scored: Scored) -> None:
    """Write what cannot be worked out again, the scores first."""
    ended = [(task.dataset.name, task.bound.name, o) for task, o in scored.outcomes.items()]
    folder.write_table(folder.SCORES, scores_table(ended))
    rows = (row for data in plan.datasets for row in _rows(plan, data, scored.answers[data.name]))
    folder.write_table(folder.ROWS, rows_table(rows))
    folder.write(folder.RECIPE, recipe_yaml(resolved_recipe(plan), plan.recipe))


def _rows(plan: Plan, dataset: Dataset, answers: Mapping[int, Answered]) -> Iterator[StoredRows]:
    tasks = [task for task in plan.tasks if task.dataset is dataset]
    given, asked = tasks[0].given, [*map(column_key, plan.target_reads.get(dataset.name, []))]
    # Only what was read: the other columns have no business on a tracking server.
    read = [*asked, *(column for task in tasks for column in task.columns_read), *sorted(given)]
    read += map(column_key, dataset.settings.slices)
    kept = [column for column in dict.fromkeys(read) if column != "latency" or not given]
    labels = {task.bound.name: plan.labels[task] for task in tasks if task in plan.labels}
    for at, block in dataset.rows.blocks({*kept, *asked, *given}):
        inputs, measures = {column: block[column] for column in kept}, []
        if given:
            answered = [answers[index] for index in range(at.start, at.stop)]
            contexts = block.get("context", [None] * len(answered))
            filled = [one.cells(own) for one, own in zip(answered, contexts, strict=True)]
            inputs |= {c: [cells[c] for cells in filled] for c in kept if c in given}
            inputs |= {f"original.{c}": block[c] for c in asked if c in given}
            measures = list(map(_measures, answered))
        own_labels = {name: column[at] for name, column in labels.items()}
        groups = dataset.groups and dataset.groups[at]
        yield StoredRows(dataset.name, dataset.ids[at], groups, inputs, own_labels, measures)


def _measures(answered: Answered) -> dict[str, Any]:
    """Return what a row's answers took, over all its repeats."""
    if not (answers := answered.answers.values()):
        return {}
    bill = Bill.of(sum((answer.usage for answer in answers), Usage()))
    return dict(bill, latency=answered.latency, truncated=any(answer.cut for answer in answers))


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
