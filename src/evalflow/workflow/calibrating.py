"""Fit calibration files to a finished run's labels."""

import hashlib
import json
from pathlib import Path

from evalflow.analysis import AnalysisError, MetricSummary, Sample, Summary, fit_calibration
from evalflow.errors import InputError, suggest
from evalflow.store import KEY, LABEL_PREFIX, RunFolder
from evalflow.workflow.calibration_file import RAW_SCORE, CalibrationFile
from evalflow.workflow.kept_files import write_file

CALIBRATIONS = Path("calibrations")


def labelled_metrics(summary: Summary, only: str | None) -> dict[str, list[MetricSummary]]:
    """Return each metric's results on the datasets that have labels for it."""
    found: dict[str, list[MetricSummary]] = {}
    for result in summary.results:
        if result.distribution and result.distribution.agreement:
            found.setdefault(result.metric, []).append(result)
    if not found:
        raise InputError(
            "no scored row of this run has a label. Add an expected_score column, or name one "
            "with data.labels.METRIC=COLUMN, and run it again."
        )
    if only and only not in found:
        raise InputError(f"--metric: the run has no labels for '{only}'. {suggest(only, found)}")
    return {only: found[only]} if only else found


def fit(folder: RunFolder, summary: Summary, results: list[MetricSummary]) -> CalibrationFile:
    """Fit one map to one metric's raw scores, on all its labelled datasets together."""
    name, shape = results[0].metric, results[0].distribution
    assert shape
    record, (low, high) = summary.provenance.metrics[name], shape.scale
    stored = "result" if record.calibration else "score"
    scores = folder.read_table(folder.SCORES, [*KEY, "metric", stored])
    labels = folder.read_table(folder.ROWS, [*KEY, LABEL_PREFIX + name])
    rows = scores[scores["metric"] == name].merge(labels, on=KEY)
    if record.calibration:
        rows[stored] = rows[stored].map(lambda t: json.loads(t)[RAW_SCORE], na_action="ignore")
    raw = rows[stored].to_numpy(float)
    sample = Sample(
        (raw - low) / (high - low), rows[LABEL_PREFIX + name].to_numpy(float), scale=shape.scale
    )
    try:
        fitted = fit_calibration(sample)
    except AnalysisError as error:
        raise InputError(f"{name}: {error}") from None
    return CalibrationFile(
        **dict(fitted),
        fitted_for=record.to_commit().model_copy(update={"calibration": None}),
        datasets=[summary.provenance.datasets[result.dataset].sha256 for result in results],
    )


def save(file: CalibrationFile, name: str, out: Path | None) -> Path:
    """By default it is named for its content, so that no recipe's file changes under it."""
    content = file.model_dump_json(indent=1).encode()
    path = out or CALIBRATIONS / f"{name}-{hashlib.sha256(content).hexdigest()[:8]}.json"
    if path.is_dir():
        raise InputError(f"--out: {path} is a folder. Name a file.")
    if path.exists() and path.read_bytes() != content:
        raise InputError(f"--out: {path} exists. Remove it, or name another file.")
    write_file(path, content)
    return path
