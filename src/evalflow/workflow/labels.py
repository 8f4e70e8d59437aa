"""Say, before any work, what cannot be checked for want of labels."""

from collections.abc import Iterator

from evalflow.workflow.plan import Plan


def label_problems(plan: Plan) -> Iterator[str]:
    """A gate on agreement must never pass because there was nothing to agree with."""
    if plan.tasks and not plan.labels:
        for key, _, _ in plan.recipe.analyzer.agreement_rules:
            yield (
                f"analyzer.{key}: no metric has labels. Add an expected_score column, or name "
                "one with data.labels.METRIC=COLUMN."
            )


def unchecked_notes(plan: Plan) -> Iterator[str]:
    analyzer = plan.recipe.analyzer
    unlabelled = [f"{t.bound.name} on {t.dataset.name}" for t in plan.tasks if t not in plan.labels]
    if (idle := analyzer.idle_without_labels) and unlabelled:
        which = f" for {', '.join(unlabelled)}" if plan.labels else ""
        yield f"With no labels, analyzer.fail_on cannot check {', '.join(idle)}{which}."
    if analyzer.agreement_rules and unlabelled:
        yield f"With no labels, agreement is not checked for {', '.join(unlabelled)}."
    for data in plan.datasets:
        if data.settings.label_sample == "random" and all(
            t.dataset is not data for t in plan.labels
        ):
            yield f"{data.name} has no labels, so label_sample gives it no corrected mean."
