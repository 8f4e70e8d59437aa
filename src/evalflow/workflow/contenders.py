"""Read finished runs for a comparison: ids and scores whole, and text only for a few rows."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from evalflow.analysis import Floats, Summary
from evalflow.analysis.comparing.comparison import Comparison
from evalflow.analysis.comparing.pairing import QUESTION, Contender
from evalflow.datasets import question_digests
from evalflow.datasets.row import as_text
from evalflow.errors import InputError
from evalflow.privacy import MASK, Private, alike
from evalflow.privacy.pseudonyms import pseudonym
from evalflow.store import GROUP, KEY, RunFolder
from evalflow.store.layout import Layout

if TYPE_CHECKING:
    import pandas as pd

# A target may rewrite the query.
_QUERIES = ("original.query", "query")
_LONGEST_TEXT = 1_500


def contender(folder: RunFolder, summary: Summary) -> Contender:
    import pandas as pd

    layout = Layout(folder.schema(folder.ROWS))
    query = next(filter(None, map(layout.find, _QUERIES)), None)
    parts = []
    for batch in folder.batches(folder.ROWS, [*KEY, GROUP, query or GROUP]):
        if query:
            batch[QUESTION] = _questions(batch.pop(query), layout.is_json(query))
        parts.append(batch)
    rows = pd.concat(parts).astype({"dataset": "category"})
    return Contender(rows, _scores(folder, rows), summary.name, summary)


def read_contenders(
    names: Sequence[str], views: Sequence[Private], slices: Sequence[str], is_grouped: bool
) -> list[Contender]:
    runs: list[Contender] = []
    for name, view in zip(names, views, strict=True):
        run = contender(view.folder, view.summary)
        rows = run.rows.assign(**dict(_slices(view, slices)))
        rows = rows if is_grouped else rows.drop(columns=GROUP, errors="ignore")
        if runs and rows.equals(runs[0].rows):  # As in most sweeps: one copy will do.
            rows = runs[0].rows
        runs.append(replace(run, name=name, rows=rows))
    if any(run.summary.masked for run in runs):
        for column in ("row_id", *slices):
            held = [n for n, run in enumerate(runs) if column in run.rows]
            for n, agreed in zip(held, alike([runs[n].rows[column] for n in held]), strict=True):
                runs[n] = replace(runs[n], rows=runs[n].rows.assign(**{column: agreed}))
    return runs


def _slices(view: Private, columns: Sequence[str]) -> Iterator[tuple[str, pd.Series[str]]]:
    import pandas as pd

    layout = Layout(view.folder.schema(RunFolder.ROWS))
    for column in columns:
        if column != "dataset" and (stored := layout.find(column)):
            codes, values = pd.factorize(view.read_table(RunFolder.ROWS, [stored])[stored])
            is_json = layout.is_json(stored)
            texts = [as_text(json.loads(value) if is_json else value) for value in values]
            # The code of a blank is -1.
            yield column, pd.Series([*texts, ""]).take(codes).reset_index(drop=True)


def _questions(queries: pd.Series[str], is_json: bool) -> NDArray[np.uint16]:
    """A query that was masked or withheld on its way to MLflow is as good as a blank."""
    texts = (None if MASK in text else text for text in queries.fillna(MASK).tolist())
    return question_digests(text and json.loads(text) if is_json else text for text in texts)


def _scores(folder: RunFolder, rows: pd.DataFrame) -> dict[str, Floats]:
    """Each dataset's scores under a metric are stored in the order of its rows."""
    parts = defaultdict(list)
    for batch in folder.batches(folder.SCORES, ["dataset", "metric", "score"]):
        for key, found in batch.groupby(["dataset", "metric"], sort=False)["score"]:
            parts[key].append(found.to_numpy(float))
    scores: dict[str, Floats] = defaultdict(lambda: np.full(len(rows), np.nan))
    for (dataset, metric), pieces in parts.items():
        own, values = (rows["dataset"] == dataset).to_numpy(), np.concatenate(pieces)
        if own.sum() != len(values):
            raise InputError(f"{folder.path} is damaged: its scores do not match its rows.")
        scores[str(metric)][own] = values
    return dict(scores)


def add_texts(comparison: Comparison, views: dict[str, Private]) -> None:
    """Give the rows that got worst their texts, and mask their ids, as far as the runs allow."""
    baseline = views[comparison.baseline]
    worst = [row for entry in comparison.entries for row in entry.worst_rows]
    before = dict(_texts(baseline, {(row.dataset, row.row_id) for row in worst}))
    for entry in comparison.variants:
        keys = [(entry.datasets[row.dataset], row.row_id) for row in entry.worst_rows]
        after = dict(_texts(views[entry.name], keys))
        for row, (dataset, row_id) in zip(entry.worst_rows, keys, strict=True):
            query, row.baseline_response = before.get(
                (row.dataset, pseudonym(row_id)), (None, None)
            )
            own_query, row.response = after.get((dataset, pseudonym(row_id)), (None, None))
            row.query, row.row_id = own_query or query, baseline.name(row_id)


def _texts(
    view: Private, keys: Collection[tuple[str, str]]
) -> Iterator[tuple[tuple[str, str], tuple[str | None, str | None]]]:
    """Yield some rows' query and response, by their ids' pseudonyms, which masking leaves alone."""
    records = view.summary.provenance.datasets.values()
    read = [i["text"] for record in records for i in record.inputs.values() if "text" in i]
    responses = ["response", *read, "text"]
    columns = [*KEY, *_QUERIES, *responses]
    for batch in view.batches(RunFolder.ROWS, columns, set(keys)) if keys and view.row_text else ():
        for row in batch.to_dict("records"):
            query, response = (
                next((_cut(row[name]) for name in names if isinstance(row.get(name), str)), None)
                for names in (_QUERIES, responses)
            )
            yield (row["dataset"], pseudonym(row["row_id"])), (query, response)


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
