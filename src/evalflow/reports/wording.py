"""How figures and verdicts are written, the same in every report."""

import math
import re

from evalflow.analysis import MetricSummary, ScoreSummary, Summary
from evalflow.analysis.aggregates import Aggregate
from evalflow.analysis.slices import Slice
from evalflow.analysis.summary import BaselineRecord
from evalflow.analysis.thresholds import Gate
from evalflow.analysis.words import BLANK, rounded

ABSENT = "-"
HEADINGS = ("mean", "95% interval", "coverage", "pass rate", "verdict")
CHANGE_HEADINGS = ("paired", "baseline", "now", "change", "interval", "tolerance", "verdict")
_LONGEST_VALUE = 60


def printable(text: str) -> str:
    """Replace control characters, which XML forbids and a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)


def excerpt(text: str | None, length: int) -> str:
    line = " ".join((text or "").split())
    return line if len(line) <= length else f"{line[: length - 3].rstrip()}..."


def number(value: float | None, scale: tuple[float, float] | None, sign: str = "") -> str:
    """Show a thousandth of the scale, or enough more that only zero reads as zero."""
    if value is None:
        return ABSENT
    low, high = scale or (0, 100)
    decimals = max(0, 3 - math.floor(math.log10(high - low)))
    if not value:
        return "0" if sign or decimals > 5 else f"{0:.{decimals}f}"
    if not round(value, decimals):
        decimals = 1 - math.floor(math.log10(abs(value)))
    return f"{value:{sign}.2e}" if decimals > 5 else f"{value:{sign},.{decimals}f}"


def score(value: float | None, result: MetricSummary, sign: str = "") -> str:
    """Out of 100 a trace is as good as nothing; on a scale such as carbon's it is the usual."""
    scale = result.distribution.scale if result.distribution else None
    shown = value and round(value, 1) if scale == (0, 100) else value
    return number(shown, scale, sign if shown else "")


def share(value: float | None) -> str:
    """Never round to all or nothing what is neither."""
    if value is None:
        return ABSENT
    return ">99%" if 0.99 < value < 1 else "<1%" if 0 < value < 0.01 else f"{value:.0%}"


def figures(scores: ScoreSummary, result: MetricSummary) -> list[str]:
    """Return the cells under `HEADINGS` for a metric, or one of its sub-scores."""
    is_broken = scores is result and result.too_many_errors
    return [*_cells(scores, result), "error" if is_broken else gate_verdict(*scores.gates)]


def gate_verdict(*gates: Gate) -> str:
    if not all(gate.passed for gate in gates):
        return "failed"
    if any(gate.inconclusive for gate in gates):
        return "inconclusive"
    return "passed" if gates else "no gate"


def slice_name(value: str) -> str:
    return excerpt(value, _LONGEST_VALUE) or BLANK


def slice_figures(part: Slice, result: MetricSummary) -> list[str]:
    """Return the cells under `HEADINGS` for a slice."""
    return [*_cells(part, result), {True: "passed", False: "failed", None: "no gate"}[part.passed]]


def against(baseline: BaselineRecord) -> str:
    commit = f", commit {baseline.git_commit[:8]}" if baseline.git_commit else ""
    run = f"{baseline.name}, {baseline.finished:%Y-%m-%d %H:%M %Z}{commit}"
    return f"Against the baseline {baseline.source} ({run})"


def change_figures(result: MetricSummary) -> list[str]:
    """Return the cells under `CHANGE_HEADINGS` for a metric that has a `regression`."""
    found = result.regression
    assert found
    allowed = found.tolerance
    return [
        f"{found.paired}/{result.rows}",
        score(found.baseline_mean, result),
        score(found.mean, result),
        score(found.difference, result, "+"),
        " to ".join(score(end, result, "+") for end in found.interval or []) or ABSENT,
        rounded(allowed) if allowed and allowed < 1 else score(allowed, result),
        found.status,
    ]


def _cells(scores: Aggregate, result: MetricSummary) -> list[str]:
    interval = " to ".join(score(end, result) for end in scores.interval or [])
    return [
        score(scores.mean, result),
        interval or ABSENT,
        f"{scores.scored}/{scores.rows}",
        share(scores.pass_rate),
    ]


def error_rate(result: MetricSummary, summary: Summary) -> str:
    return (
        f"{result.errors} of {result.rows} rows ended in errors; "
        f"max_error_rate allows {100 * summary.max_error_rate:g}%"
    )


def unscored(result: MetricSummary) -> list[str]:
    lines = [
        f"{found.count} {found.status.replace('_', ' ')}: {excerpt(found.reason, 300)} "
        f"(first: row {found.first_row_id})"
        for found in result.reasons
    ]
    others = result.rows - result.scored - sum(found.count for found in result.reasons)
    return [*lines, f"{others} more, whose reasons are in scores.parquet"] if others else lines


def conclusion(summary: Summary) -> str:
    gates = _gates(summary)
    if summary.verdict == "error":
        return "Error: too many rows could not be scored."
    if summary.verdict == "failed":
        return (
            f"Failed: {sum(not gate.passed for gate in gates)} of {len(gates)} gates did not pass."
        )
    if unsure := sum(gate.inconclusive for gate in gates):
        return f"Inconclusive: no gate failed, but {unsure} of {len(gates)} could not tell."
    return (
        f"Passed: {len(gates)} of {len(gates)} gates." if gates else "Finished, with no gates set."
    )


def run_verdict(summary: Summary) -> str:
    """Return the summary's verdict, but `inconclusive` for a pass that some gate is unsure of."""
    is_unsure = summary.verdict == "passed" and gate_verdict(*_gates(summary)) == "inconclusive"
    return "inconclusive" if is_unsure else summary.verdict


def _gates(summary: Summary) -> list[Gate]:
    parts = [scores for result in summary.results for _, scores in result.named_scores()]
    return [gate for scores in parts for gate in scores.gates]
