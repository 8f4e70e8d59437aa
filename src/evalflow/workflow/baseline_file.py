"""A run's scores by row id and no text, as a file to commit: JSON with a line for each row."""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from evalflow.analysis import MetricRecord, Summary
from evalflow.analysis.comparing.pairing import QUESTION, Table
from evalflow.analysis.comparing.regression import DIGITS
from evalflow.errors import InputError
from evalflow.store import KEY
from evalflow.workflow.kept_files import read_file, write_file

_MARK = "evalflow_baseline"


class Origin(BaseModel):
    """The run behind a baseline, and what computed its scores."""

    name: str
    finished: datetime
    git_commit: str | None
    metrics: dict[str, MetricRecord]

    @classmethod
    def of(cls, summary: Summary) -> Self:
        made = summary.provenance
        return cls(
            name=summary.name,
            finished=summary.finished.replace(microsecond=0),
            git_commit=made.git_commit,
            metrics={name: record.to_commit() for name, record in made.metrics.items()},
        )


@dataclass(frozen=True)
class Baseline:
    origin: Origin
    table: Table


class _File(Origin):
    model_config = ConfigDict(allow_inf_nan=False)

    evalflow_baseline: Literal[1]
    columns: list[str]
    # By dataset and row id, a score or null for each metric, and maybe the question's digest.
    rows: dict[str, dict[str, list[float | None]]]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        widths = {len(row) for rows in self.rows.values() for row in rows.values()}
        metrics = sorted(name for name in self.columns if name != QUESTION)
        if widths != {len(self.columns)} or metrics != sorted(self.metrics):
            raise ValueError("the rows, columns and metrics do not fit each other")
        return self


def read_baseline(path: Path) -> Baseline:
    import pandas as pd

    file = read_file(_File, path, _MARK, "baseline", "baseline")
    keys = [(dataset, row_id) for dataset, rows in file.rows.items() for row_id in rows]
    scores = np.array([row for rows in file.rows.values() for row in rows.values()], float)
    by_metric = dict(zip(file.columns, scores.T, strict=True))
    rows = pd.DataFrame(keys, columns=KEY)
    if QUESTION in by_metric:
        rows[QUESTION] = np.nan_to_num(by_metric.pop(QUESTION)).clip(0, 0xFFFF).astype(np.uint16)
    return Baseline(Origin(**dict(file)), Table(rows, by_metric))


def write_baseline(baseline: Baseline, path: Path) -> None:
    """It replaces an earlier baseline, and nothing else."""
    if path.exists() and not _is_baseline(path):
        raise InputError(f"--out: {path} exists, and is not a baseline. Name another file.")
    write_file(path, _text(baseline))


def _is_baseline(path: Path) -> bool:
    """Even one that a merge has left unreadable, which is when it needs writing again."""
    with suppress(OSError), path.open("rb") as stream:
        return f'"{_MARK}"'.encode() in stream.read(200).replace(b"\0", b"")  # As in UTF-16.
    return False


def _text(baseline: Baseline) -> Iterator[str]:
    table, origin = baseline.table, baseline.origin.model_dump(mode="json", exclude_defaults=True)
    columns = {metric: table.scores[metric] for metric in baseline.origin.metrics}
    if table.questions.any():
        columns[QUESTION] = table.questions.astype(float)
    yield json.dumps({_MARK: 1, **origin}, indent=2).removesuffix("\n}")
    yield f',\n  "columns": {json.dumps(list(columns))},\n  "rows": {{'
    scores = np.column_stack(list(columns.values()))
    for number, (dataset, rows) in enumerate(table.datasets.items()):
        yield f"{',' * bool(number)}\n    {json.dumps(dataset)}: {{"
        for row, row_id in zip(rows, table.rows["row_id"].iloc[rows], strict=True):
            cells = ", ".join("null" if math.isnan(s) else f"{s:.{DIGITS}g}" for s in scores[row])
            yield f"{',' * bool(row != rows[0])}\n      {json.dumps(row_id)}: [{cells}]"
        yield "\n    }"
    yield "\n  }\n}\n"
