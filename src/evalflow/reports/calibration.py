"""What `evalflow calibrate` prints."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from evalflow.analysis import STATISTICS, Calibration, MetricSummary
from evalflow.reports.console import print_heading, print_note


def print_calibration(result: MetricSummary, fitted: Calibration, path: Path) -> None:
    print_heading(f"{result.metric}: calibrated on {fitted.rows} labelled rows")
    print_note("\n".join(_lines(result, fitted, path)), stderr=False)


def _lines(result: MetricSummary, fitted: Calibration, path: Path) -> Iterator[str]:
    yield "error, 0 to 1  before  after (cross-validated)"
    for (name, before), (_, after) in zip(fitted.before, fitted.after, strict=True):
        yield f"{STATISTICS[name]:<15}{before:>6.3f}{after:>7.3f}"
    if mark := fitted.pass_mark:
        rule = "max" if result.direction == "lower" else "min"
        yield (
            f"Suggested pass mark: {rule} {mark.calibrated:.10g} on calibrated scores, or {rule} "
            f"{mark.raw:.10g} on raw ones. Its cross-validated balanced accuracy is "
            f"{mark.balanced_accuracy:.0%}, against {mark.balanced_accuracy_before:.0%} at the "
            "middle of the raw scale."
        )
        if mark.balanced_accuracy <= mark.balanced_accuracy_before:
            yield "That mark does no better on held-out rows: on raw scores, keep the middle."
    else:
        yield "No pass mark is suggested: there are too few high labels, or too few low ones."
    if not fitted.helps:
        yield "The map does not lower the Brier score on held-out rows: better to leave it unused."
    setting = shlex.quote(f"metrics.{result.metric}.calibration={path}")
    yield f"Saved {path}. To apply it, add {setting}"
