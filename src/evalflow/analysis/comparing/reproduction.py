"""How a run differs from the one that it repeats: in its scores, and in what made them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from evalflow.analysis.summary import MetricRecord, MetricSummary, Provenance

if TYPE_CHECKING:
    import pandas as pd

_EXAMPLES = 5
# The fields of a metric's record that can change its scores, and what each is called.
_OF_A_METRIC = {
    "metric": "metric",
    "version": "version",
    "source": "source",
    "judge": "judge",
    "judge_model": "judge's model",
    "judge_digest": "rubric or judge's settings",
    "calibration": "calibration",
}
# A run from before these were recorded has none.
_RECORDED_LATER = ("source", "judge_digest")


class Change(BaseModel):
    what: str
    before: str | None
    after: str | None


class ChangedRow(BaseModel):
    """Each side is a score, or the status of a row that has none."""

    row_id: str
    before: float | str
    after: float | str


class ScoreChanges(BaseModel):
    """One dataset under one metric. The means are over the `paired` rows, which both runs have."""

    dataset: str
    metric: str
    paired: int
    changed: int
    missing: int
    added: int
    # Among rows that were scored both times.
    largest: float
    mean_before: float | None
    mean_after: float | None
    examples: list[ChangedRow]
    # By sub-score whose mean has moved, what it was and is.
    sub_scores: dict[str, tuple[float | None, float | None]] = {}

    @property
    def is_same(self) -> bool:
        return not (self.changed or self.missing or self.added or self.sub_scores)


class Reproduction(BaseModel):
    """The shape of `reproduction.json`."""

    of: str
    scores: list[ScoreChanges]
    # By dataset, the rows that the target answered differently.
    other_answers: dict[str, int]
    changes: list[Change]
    # What could not be run again, and why.
    omitted: list[str]

    @property
    def is_same(self) -> bool:
        return bool(self.scores) and all(scores.is_same for scores in self.scores)


def score_changes(
    dataset: str, metric: str, before: pd.DataFrame, after: pd.DataFrame, tolerance: float
) -> ScoreChanges:
    """Pair two frames of `row_id`, `status` and `score`."""
    both = before.merge(after, on="row_id", suffixes=("_before", "_after"))
    gaps = (both["score_after"] - both["score_before"]).abs()
    is_changed = (gaps > tolerance) | (both["status_before"] != both["status_after"])
    # A row that gained or lost its score has changed the most.
    furthest = gaps[is_changed].fillna(float("inf")).nlargest(_EXAMPLES).index
    return ScoreChanges(
        dataset=dataset,
        metric=metric,
        paired=len(both),
        changed=int(is_changed.sum()),
        missing=len(before) - len(both),
        added=len(after) - len(both),
        largest=gaps.max() if gaps.count() else 0,
        mean_before=_mean(both["score_before"]),
        mean_after=_mean(both["score_after"]),
        examples=[
            ChangedRow(row_id=row["row_id"], before=_side(row, "before"), after=_side(row, "after"))
            for row in both.loc[furthest].to_dict("records")
        ],
    )


def moved_sub_scores(
    before: MetricSummary, after: MetricSummary, tolerance: float
) -> dict[str, tuple[float | None, float | None]]:
    """Each metric stores its rows' sub-scores in a shape of its own, so the means stand in."""
    means = {
        name: (part.mean, after.sub_scores[name].mean)
        for name, part in before.sub_scores.items()
        if name in after.sub_scores
    }
    return {
        name: (old, new)
        for name, (old, new) in means.items()
        if (old != new if old is None or new is None else abs(new - old) > tolerance)
    }


def _mean(scores: pd.Series[float]) -> float | None:
    return scores.mean() if scores.count() else None


def _side(row: dict[Any, Any], side: str) -> float | str:
    status = str(row[f"status_{side}"])
    return float(row[f"score_{side}"]) if status == "scored" else status


def changes(before: Provenance, after: Provenance) -> list[Change]:
    """Return what differs, with the likelier causes of another score first."""
    return [
        Change(what=what, before=old, after=new)
        for what, old, new in _sides(before, after)
        if old != new
    ]


def _sides(before: Provenance, after: Provenance) -> Iterator[tuple[str, str | None, str | None]]:
    for name, data in before.datasets.items():
        if name in after.datasets:
            yield f"{name}: data digest", data.sha256, after.datasets[name].sha256 or None
    if before.target and after.target:
        for key in {**before.target, **after.target}:
            if key not in ("prompt", "system"):  # A file that only moved has the same digest.
                what = key.replace("_sha256", " digest")
                yield f"target: {what}", before.target.get(key), after.target.get(key)
    for name, metric in before.metrics.items():
        if name in after.metrics:
            for what, old, new in _metric_sides(metric, after.metrics[name]):
                yield f"{name}: {what}", old, new
    for package in sorted(before.packages.keys() & after.packages.keys()):
        yield f"package {package}", before.packages[package], after.packages[package]
    yield "Python", before.python, after.python
    yield "platform", before.platform, after.platform
    yield "git commit", before.git_commit, after.git_commit


def _metric_sides(
    before: MetricRecord, after: MetricRecord
) -> Iterator[tuple[str, str | None, str | None]]:
    for field, what in _OF_A_METRIC.items():
        if getattr(before, field) or field not in _RECORDED_LATER:
            yield what, getattr(before, field), getattr(after, field)
    for model in {**before.models, **after.models}:
        yield f"revision of {model}", before.models.get(model), after.models.get(model)
    if before.settings is not None and after.settings is not None:
        for name in {**before.settings, **after.settings}:
            yield (
                f"digest of the setting {name}",
                before.settings.get(name),
                after.settings.get(name),
            )
