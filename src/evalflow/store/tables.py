"""The layout of `scores.parquet` and `rows.parquet`. Both are made a row group at a time."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow
from numpy.typing import NDArray

from evalflow.spool import Spool, in_lots
from evalflow.store.layout import INPUT_PREFIX
from evalflow.store.outcomes import STATUSES, Outcomes

KEY = ["dataset", "row_id"]
GROUP = "row.group"
LABEL_PREFIX = "label."

# A row counts as at least so many bytes, which makes about 32,000 rows a row group.
_GROUP_BYTES, _LEAST_BYTES = 16_000_000, 500

_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False, default=str)

_SCORES = pyarrow.schema(
    (name, pyarrow.float64() if name == "score" else pyarrow.string())
    for name in (*KEY, "metric", "status", "score", "reason", "result")
)
# What a target's answers to a row took.
_MEASURES = {
    "latency": pyarrow.float64(),
    "input_tokens": pyarrow.int64(),
    "output_tokens": pyarrow.int64(),
    "cost": pyarrow.float64(),
    "truncated": pyarrow.bool_(),
}


class StoredRows(NamedTuple):
    """A few rows of a dataset, by column."""

    dataset: str
    ids: Sequence[str]
    groups: Sequence[str] | None
    inputs: Mapping[str, Sequence[Any]]
    labels: Mapping[str, NDArray[np.float64]]
    # By row. Empty in a run with no target.
    measures: Sequence[Mapping[str, Any]]


def scores_table(scored: Iterable[tuple[str, str, Outcomes]]) -> Iterator[pyarrow.Table]:
    """Take a dataset's name, a metric's name and its outcomes, for each pair."""
    for dataset, metric, outcomes in scored:
        start, every_text = 0, map(outcomes.text, range(len(outcomes)))
        for texts in in_lots(every_text, lambda text: max(len(text), _LEAST_BYTES), _GROUP_BYTES):
            rows = slice(start, start := start + len(texts))
            codes = outcomes.status[rows]
            columns = [
                pyarrow.repeat(dataset, len(texts)),
                outcomes.ids[rows],
                pyarrow.repeat(metric, len(texts)),
                pyarrow.array(STATUSES).take(codes),
                pyarrow.array(outcomes.scores[rows], from_pandas=True),
                pyarrow.array(texts, pyarrow.string(), mask=codes == 0),
                pyarrow.array(texts, pyarrow.string(), mask=codes != 0),
            ]
            yield pyarrow.Table.from_arrays(columns, schema=_SCORES)


def rows_table(parts: Iterable[StoredRows]) -> Iterator[pyarrow.Table]:
    """Inputs are stored as text.

    In a column that holds anything else, each cell is JSON and the field's metadata says so:
    Parquet cannot hold the mixed shapes that JSONL can. So all rows are seen before any is written.
    """
    seen: Spool[StoredRows] = Spool()
    holds_json: dict[str, bool] = {}
    labelled: dict[str, None] = {}
    is_grouped = is_measured = False
    for part in parts:
        inputs = {name: _all_but_text_as_json(cells) for name, cells in part.inputs.items()}
        seen.append(part._replace(inputs=inputs))
        is_grouped, is_measured = (
            is_grouped or bool(part.groups),
            is_measured or bool(part.measures),
        )
        labelled |= dict.fromkeys(part.labels)
        for name, cells in inputs.items():
            holds_json[name] = holds_json.get(name) or bytes in map(type, cells)

    measured = _MEASURES if is_measured else {}
    fields = [pyarrow.field(name, pyarrow.string()) for name in KEY]
    for name, is_json in holds_json.items():
        clashes = name in (*KEY, GROUP, *measured) or name.startswith((LABEL_PREFIX, INPUT_PREFIX))
        metadata = {"encoding": "json"} if is_json else None
        stored = INPUT_PREFIX + name if clashes else name
        fields.append(pyarrow.field(stored, pyarrow.string(), metadata=metadata))
    fields += [pyarrow.field(name, kind) for name, kind in measured.items()]
    fields += [pyarrow.field(LABEL_PREFIX + metric, pyarrow.float64()) for metric in labelled]
    fields += [pyarrow.field(GROUP, pyarrow.string())] * is_grouped
    schema = pyarrow.schema(fields)

    def batch(part: StoredRows) -> pyarrow.RecordBatch:
        blank = [None] * len(part.ids)
        columns: list[Any] = [[part.dataset] * len(blank), part.ids]
        for name, is_json in holds_json.items():
            cells = part.inputs.get(name, blank)
            columns.append(
                [_json(c) if isinstance(c, str) else c for c in cells] if is_json else cells
            )
        columns += ([row.get(name) for row in part.measures] for name in measured)
        columns += (
            pyarrow.array(part.labels.get(metric, blank), "float64", from_pandas=True)
            for metric in labelled
        )
        columns += [part.groups or blank] * is_grouped
        return pyarrow.record_batch(columns, schema=schema)

    for batches in in_lots(map(batch, seen), _size, _GROUP_BYTES):
        yield pyarrow.Table.from_batches(batches)


def _all_but_text_as_json(cells: Iterable[Any]) -> list[str | bytes | None]:
    return [cell if cell is None or isinstance(cell, str) else _json(cell) for cell in cells]


def _json(cell: Any) -> bytes:
    """In bytes, so that it can be told from text."""
    return _ENCODER.encode(cell).encode(errors="replace")


def _size(batch: pyarrow.RecordBatch) -> int:
    return int(max(batch.get_total_buffer_size(), len(batch) * _LEAST_BYTES))
