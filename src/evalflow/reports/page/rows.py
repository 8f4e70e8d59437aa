"""The rows that a report holds, packed for `data.js`. All their text comes through `Private`."""

import json
import zlib
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from markupsafe import Markup

from evalflow.analysis import DatasetRecord, Summary
from evalflow.metrics.lists import as_list
from evalflow.privacy import Private
from evalflow.privacy.findings import Key
from evalflow.reports.page.ranking import SubScores, by_metric, rank
from evalflow.store import GROUP, KEY, LABEL_PREFIX
from evalflow.store.layout import Layout, data_name

# The browser unpacks a whole part to show one cell of it.
_PART_ROWS = 2_000
# How many rows, and how much of each text, are also written out for readers with scripts off.
_PLAIN_ROWS, _PLAIN_CHARACTERS = 10, 2_000


class Part(NamedTuple):
    """Some cells of a column, from the report's row `first` on, as gzip in base64."""

    column: str
    first: int
    packed: Markup


class Rows:
    """The report numbers its rows in the order of `rows.parquet`."""

    def __init__(self, view: Private, summary: Summary, sub_scores: SubScores) -> None:
        self._view, self._summary, self._folder = view, summary, view.folder
        self._ranking = rank(view.folder, summary, sub_scores)
        self._lines = np.sort(self._ranking.worst)
        self._order = np.searchsorted(self._lines, self._ranking.worst)
        self._layout = Layout(self._folder.schema(self._folder.ROWS))
        self.kept = len(self._lines)
        self.total = sum(record.rows for record in summary.provenance.datasets.values())
        self.columns = {self._name(*key): column for key, column in self._ranking.columns.items()}

    @cached_property
    def about(self) -> dict[str, Any]:
        """What the script must know besides the parts."""
        datasets = self._summary.provenance.datasets
        slices = {self._stored(name) for record in datasets.values() for name in record.slices}
        scales = {r.metric: r.distribution.scale for r in self._summary.results if r.distribution}
        return {
            "rows": self.kept,
            "previews": self._view.row_text and any(map(self._preview, datasets.values())),
            "metrics": [
                {
                    "name": self._name(metric, part),
                    "part": part is not None,
                    "direction": column.direction,
                    "percent": scales.get(metric) == (0, 100),
                }
                for (metric, part), column in self._ranking.columns.items()
            ],
            "fields": [
                {
                    "name": name,
                    "title": _title(name),
                    "json": self._layout.is_json(name),
                    "slice": name in slices,
                    "context": name in self._contexts,
                }
                for name in self._layout.schema.names
                if name not in (*KEY, GROUP)
            ],
            "datasets": [
                {
                    "name": name,
                    "end": self._row(self._ranking.starts[name] + record.rows),
                    "preview": self._preview(record),
                    "responses": {
                        metric: self._stored(columns["response"])
                        for metric, columns in record.inputs.items()
                        if "response" in columns
                    },
                }
                for name, record in datasets.items()
            ],
        }

    def parts(self) -> Iterator[Part]:
        yield _part("order", 0, self._order.astype("<u4").tobytes())
        for name, column in self.columns.items():
            yield _part(f"scores:{name}", 0, column.scores[self._lines].astype("<f8").tobytes())
            yield _part(f"states:{name}", 0, column.states[self._lines].tobytes())
        if self._view.hides:
            yield from _parts(
                "withheld", 0, pd.Series([self._view.withheld(*k) for k in self._keys])
            )

        only = set(self._keys) if self.kept < self.total else None
        for batch in self._view.batches(self._folder.ROWS, only=only):
            for name in batch.columns.difference(["dataset", GROUP]) if len(batch) else ():
                cells = batch[name]
                if name in self._contexts and not self._layout.is_json(name):
                    cells = cells.map(_list_as_json, na_action="ignore")
                yield from _parts(f"input:{name}", self._row(batch.index[0]), cells)
        for batch in self._view.batches(self._folder.SCORES, only=only):
            for (dataset, metric), own in by_metric(batch):
                first = self._row(own.index[0] + self._ranking.shifts[dataset, metric])
                for name in ("reason", "result"):
                    yield from _parts(f"{name}:{metric}", first, own[name])

    @cached_property
    def worst(self) -> list[tuple[Key, dict[str, float]]]:
        """The first few rows, by the ids that are shown, and their scores."""
        found = []
        for row in self._order[:_PLAIN_ROWS]:
            (dataset, row_id), line = self._keys[row], self._lines[row]
            scores = {name: column.scores[line] for name, column in self.columns.items()}
            scored = {name: score for name, score in scores.items() if not np.isnan(score)}
            found.append(((dataset, self._view.name(row_id)), scored))
        return found

    @cached_property
    def texts(self) -> dict[Key, dict[str, str]]:
        """The inputs of those rows, and of the rows that disagree most with their labels."""
        keys = {key for key, _ in self.worst} | {
            (result.dataset, row.row_id)
            for result in self._view.summary.results
            if result.distribution and result.distribution.agreement
            for row in result.distribution.agreement.disagreements
        }
        return {
            (row["dataset"], row["row_id"]): {
                _title(str(name)): cell[:_PLAIN_CHARACTERS] + " …" * (len(cell) > _PLAIN_CHARACTERS)
                for name, cell in row.items()
                if isinstance(cell, str) and name not in (*KEY, GROUP)
            }
            for batch in self._view.batches(self._folder.ROWS, only=keys)
            for row in batch.to_dict("records")
        }

    @cached_property
    def _contexts(self) -> set[str]:
        records = self._summary.provenance.datasets.values()
        read = [columns for record in records for columns in record.inputs.values()]
        return {self._stored(columns["context"]) for columns in read if "context" in columns}

    @cached_property
    def _keys(self) -> list[Key]:
        keys: list[Key] = []
        for batch in self._folder.batches(self._folder.ROWS, KEY):
            own = batch.loc[self._lines[self._row(batch.index[0]) : self._row(batch.index[-1] + 1)]]
            keys += zip(own["dataset"].tolist(), own["row_id"].tolist(), strict=True)
        return keys

    def _name(self, metric: str, part: str | None) -> str:
        return metric if part is None else f"{metric}.{self._view.part(part)}"

    def _row(self, line: int) -> int:
        return int(np.searchsorted(self._lines, line))

    def _stored(self, column: str) -> str:
        return self._layout.find(column) or column

    def _preview(self, record: DatasetRecord) -> str | None:
        """Return the column to show in the table: the response, if a metric reads one."""
        read = [pair for columns in record.inputs.values() for pair in columns.items()]
        judged = Counter(column for name, column in read if name in ("response", "text"))
        columns = [*(column for column, _ in judged.most_common(1)), *(c for _, c in read)]
        return self._stored(columns[0]) if columns else None


def _title(column: str) -> str:
    if column.startswith(LABEL_PREFIX):
        return f"{column.removeprefix(LABEL_PREFIX)} label (0 to 1)"
    return data_name(column)


def _list_as_json(cell: str) -> str:
    """The page can read JSON, but a cell may hold a list as Python or NumPy writes it."""
    if (items := as_list(cell)) == [cell]:
        return cell
    text = json.dumps(items, ensure_ascii=False, skipkeys=True, default=str)
    return text.encode(errors="replace").decode()  # An escape may stand for half an emoji.


def _parts(column: str, first: int, cells: pd.Series) -> Iterator[Part]:
    for start in range(0, len(cells), _PART_ROWS):
        some = cells.iloc[start : start + _PART_ROWS]
        if some.notna().any():
            text = some.to_json(orient="records", force_ascii=False, double_precision=15)
            yield _part(column, first + start, text.encode())


def _part(column: str, first: int, content: bytes) -> Part:
    return Part(column, first, Markup(b64encode(zlib.compress(content, 1, wbits=31)).decode()))
