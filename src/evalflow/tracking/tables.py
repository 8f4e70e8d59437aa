"""The tables that MLflow shows for a run, and sets side by side for several."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from evalflow.analysis import Summary
from evalflow.privacy import Private
from evalflow.store import GROUP, KEY

if TYPE_CHECKING:
    import pandas as pd

# MLflow's pages load a table whole.
MOST_ROWS, _LONGEST_CELL = 2000, 2000


def row_table(view: Private) -> pd.DataFrame:
    """One line a row: its scores, its inputs, and why a score is missing."""
    import pandas as pd

    folder, only = view.folder, _chosen(view)
    rows = pd.concat(map(_shortened, view.batches(folder.ROWS, only=only))).set_index(KEY)
    ended = view.batches(folder.SCORES, [*KEY, "metric", "score", "reason"], only)
    scores, reasons = {}, {}
    for metric, own in (
        pd.concat(map(_shortened, ended)).set_index(KEY).groupby("metric", sort=False)
    ):
        scores[f"{metric}/score"] = own["score"]
        if own["reason"].notna().any():
            reasons[f"{metric}/reason"] = own["reason"]
    inputs = [column for column in rows if column != GROUP and rows[column].notna().any()]
    # MLflow shows the first few columns, so those are the ones that matter.
    columns = ["row_id", *scores, *inputs, *reasons, "dataset"]
    table = rows.assign(**scores, **reasons).reset_index()[columns]
    if len(view.summary.provenance.datasets) > 1:  # It lines runs up by the first column.
        table.insert(0, "dataset/row_id", table["dataset"] + "/" + table["row_id"])
    return table


def _chosen(view: Private) -> set[tuple[str, str]] | None:
    """Sample by a hash of the id, so that all runs on a dataset keep the same rows."""
    import pandas as pd

    if sum(record.rows for record in view.summary.provenance.datasets.values()) <= MOST_ROWS:
        return None
    kept = None
    for batch in view.folder.batches(view.folder.ROWS, KEY):
        batch["hash"] = pd.util.hash_pandas_object(batch["row_id"], index=False, categorize=False)
        kept = pd.concat([kept, batch]).nsmallest(MOST_ROWS, "hash")
    return None if kept is None else set(zip(kept["dataset"], kept["row_id"], strict=True))


def _shortened(batch: pd.DataFrame) -> pd.DataFrame:
    def short(cell: Any) -> Any:
        is_long = isinstance(cell, str) and len(cell) > _LONGEST_CELL
        return cell[:_LONGEST_CELL] + "…" if is_long else cell

    return batch.assign(**{name: batch[name].map(short) for name in batch.columns.difference(KEY)})


def slice_table(summary: Summary) -> pd.DataFrame:
    """One line for each metric and slice. As metrics they would swamp the rest."""
    import pandas as pd

    return pd.DataFrame(_slices(summary))


def _slices(summary: Summary) -> Iterator[dict[str, Any]]:
    for result in summary.results:
        for name, scores in result.named_scores():
            for column, breakdown in scores.slices.items():
                for part in breakdown.slices:
                    low, high = part.interval or (None, None)
                    yield {
                        "slice": f"{name}: {column}={part.value}",
                        "mean": part.mean,
                        "mean_low": low,
                        "mean_high": high,
                        "rows": part.rows,
                        "coverage": part.coverage,
                        "pass_rate": part.pass_rate,
                        "verdict": {True: "passed", False: "failed", None: None}[part.passed],
                        "dataset": result.dataset,
                    }
