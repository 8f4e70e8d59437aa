"""The report's explanations, for a reader who has never run evalflow."""

from collections.abc import Iterator
from typing import NamedTuple

from evalflow.analysis import MetricSummary, ScoreSummary, Summary
from evalflow.analysis.words import between
from evalflow.reports import wording

# By the names that `analysis.STATISTICS` prints.
STATISTICS = {
    "mean error": "Score less label, on average. 0 is unbiased",
    "MAE": "The usual gap between score and label. 0 is best",
    "Brier": "The same gap, squared. 0 is best",
    "ECE": "The gap within groups of like scores. 0 is best",
    "Spearman": "Whether scores rank rows as the labels do. 1 is best, 0 is chance",
    "Kendall": "The same, pair by pair. 1 is best, 0 is chance",
    "AUC": "How often a “yes” row outscores a “no” row. 1 is best, 0.5 is chance",
    "precision": "The share of rows scored “yes” that are labelled so",
    "recall": "The share of rows labelled “yes” that are scored so",
    "F1": "Precision and recall in one. 1 is best",
    "kappa": "Agreement on yes or no, beyond chance. 1 is best",
}


class Cause(NamedTuple):
    """Something that decided the verdict, or could not be decided."""

    verdict: str
    name: str
    result: MetricSummary
    message: str
    # The filters that show the rows behind it.
    rows: dict[str, str]
    in_slice: bool = False


def causes(summary: Summary) -> list[Cause]:
    """Slices come last, since they may be many."""
    kinds = ["error", "failed", "inconclusive"]
    found = [c for result in summary.results for c in checks(result, summary) if c.verdict in kinds]
    return sorted(found, key=lambda cause: (cause.in_slice, kinds.index(cause.verdict)))


def checks(result: MetricSummary, summary: Summary) -> Iterator[Cause]:
    where = {"dataset": result.dataset, "metric": result.metric}
    if result.too_many_errors:
        message = wording.error_rate(result, summary)
        if first := next((one for one in result.reasons if one.status == "error"), None):
            message += f". The commonest: {wording.excerpt(first.reason, 200)}"
        yield Cause("error", result.metric, result, message, where | {"status": "error"})
    for name, scores in result.named_scores():
        for gate in scores.gates:
            rows = where | {"metric": name}
            if gate.slice and gate.slice[1] is not None:
                rows |= slice_filter(gate.slice[0], gate.slice[1])
            if gate.rule.endswith("min_coverage") and scores.not_applicable > scores.errors:
                rows["status"] = "not_applicable"
            verdict = wording.gate_verdict(gate)
            yield Cause(verdict, name, result, gate.message, rows, bool(gate.slice))


def slice_filter(column: str, value: str) -> dict[str, str]:
    return {f"slice:{column}": f"={value}"}


def direction(result: MetricSummary) -> str:
    way = "neither end" if result.direction == "neither" else result.direction
    is_percent = result.distribution and result.distribution.scale == (0, 100)
    return f"From 0 to 100; {way} is better." if is_percent else f"{way.capitalize()} is better."


def marks(scores: ScoreSummary) -> str:
    return between(scores.pass_floor, scores.pass_ceiling)
