"""From a plan and its outcomes to `summary.json`."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

import numpy as np

from evalflow.analysis import (
    Floats,
    Summary,
    TargetSummary,
    overall_verdict,
    summarise,
    summarise_target,
)
from evalflow.analysis.comparing.regression import Trial, judge_trials, regression_gate
from evalflow.analysis.slices import Partition, numbered
from evalflow.analysis.summarise import Rows
from evalflow.engine import Answered, Paid, Scored, Task
from evalflow.redaction import redact
from evalflow.targets import Answer
from evalflow.workflow.plan import Plan
from evalflow.workflow.provenance import provenance
from evalflow.workflow.spending import cache_use, spent


def make_summary(plan: Plan, scored: Scored, paid: Paid, started: datetime) -> Summary:
    recipe = plan.recipe
    results, trials = [], {}
    for task, rows in _rows_by_task(plan, scored):
        bound, outcomes = task.bound, scored.outcomes[task]
        limits = recipe.thresholds, recipe.analyzer, recipe.max_error_rate
        results.append(summarise(bound, outcomes, rows, *limits))
        if before := plan.before.get(task):
            tolerance = recipe.regression.tolerance_for(bound.name)
            trials[len(results) - 1] = Trial(before, rows.scores(bound, outcomes), tolerance)
    for at, found in zip(trials, judge_trials(list(trials.values())), strict=True):
        results[at].regression = found
        results[at].gates.append(regression_gate(found, recipe.regression.strict))
    return Summary(
        name=plan.name,
        verdict=overall_verdict(results),
        started=started,
        finished=datetime.now(UTC),
        max_error_rate=recipe.max_error_rate,
        row_text=recipe.row_text,
        notes=[*plan.notes, *paid.archive.faults],
        results=results,
        accounts=spent(plan, paid),
        cache=cache_use(scored),
        target=_target_summary(scored) if plan.target else None,
        adaptations=[redact(line, plan.secrets) for line in plan.connections.adaptations()],
        baseline=plan.baseline,
        sweep=plan.sweep.record,
        provenance=provenance(plan),
    )


def _rows_by_task(plan: Plan, scored: Scored) -> Iterator[tuple[Task, Rows]]:
    """Each column is read once, for all of a dataset's metrics."""
    for data in plan.datasets:
        groups = numbered(data.groups)[1] if data.groups else None
        slices = {column: Partition(data.texts(column)) for column in data.settings.slices}
        is_random, lengths = data.settings.label_sample == "random", {}
        for task in (task for task in plan.tasks if task.dataset is data):
            text = task.sources.get("response") or task.sources.get("text")
            if text and text not in lengths:
                lengths[text] = _lengths(task, text, scored.answers[data.name])
            labels = plan.labels.get(task)
            yield task, Rows(data.name, groups, slices, labels, is_random, lengths.get(text or ""))


def _lengths(task: Task, column: str, answers: Mapping[int, Answered]) -> Floats:
    """Return the characters in each row's judged text."""
    rows = task.dataset.rows
    answered = (answers[at].filled_in(row, task.given)[column] for at, row in enumerate(rows))
    texts = answered if answers else rows.column(column)
    return np.fromiter((len(text) if isinstance(text, str) else np.nan for text in texts), float)


def _target_summary(scored: Scored) -> TargetSummary:
    datasets = scored.answers.values()
    failed = sum(isinstance(row.fault, Exception) for rows in datasets for row in rows.values())
    return summarise_target(_distinct_answers(scored), failed)


def _distinct_answers(scored: Scored) -> Iterator[Answer]:
    """Rows that ask the same share an answer. The rows' order makes every run's sums the same."""
    seen = set()
    for rows in scored.answers.values():
        for index in range(len(rows)):
            for key, answer in rows[index].answers.items():
                if (brief := int(key[:15], 16)) not in seen:
                    seen.add(brief)
                    yield answer
