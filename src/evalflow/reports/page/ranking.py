"""Put a run's rows in order, worst first, and choose those that fit in its report."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import accumulate

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute
from numpy.typing import NDArray

from evalflow.analysis import Floats, MetricSummary, ScoreSummary, Summary
from evalflow.metrics import Direction
from evalflow.store import RunFolder

MOST_ROWS = 100_000
# Of inputs and results, before they are compressed.
MOST_BYTES = 200_000_000

# One failed gate outweighs any number of marks missed under gates that held.
_GATE_FAILED = 1000

# By dataset and metric, and then by name, a value for each row.
SubScores = Mapping[tuple[str, str], Mapping[str, Floats]]


class State(IntEnum):
    """How a row did under a metric. `data.js` has the same numbers."""

    SCORED, FAILS, NOT_APPLICABLE, ERROR, ABSENT = range(5)


@dataclass
class Column:
    """A metric or a gated sub-score, for each line of `rows.parquet`."""

    direction: Direction
    scores: Floats
    states: NDArray[np.uint8]


@dataclass
class Ranking:
    # The first line of each dataset in rows.parquet.
    starts: dict[str, int]
    # By metric and sub-score.
    columns: dict[tuple[str, str | None], Column] = field(default_factory=dict)
    # What to add to a line of scores.parquet to get the row's, by dataset and metric.
    shifts: dict[tuple[str, str], int] = field(default_factory=dict)
    # The lines that fit, worst first.
    worst: NDArray[np.intp] = field(init=False)


def rank(folder: RunFolder, summary: Summary, sub_scores: SubScores) -> Ranking:
    counts = {name: record.rows for name, record in summary.provenance.datasets.items()}
    *starts, total = accumulate(counts.values(), initial=0)
    ranking = Ranking(dict(zip(counts, starts, strict=True)))
    badness, sizes = np.zeros(total), np.zeros(total, np.int64)

    for batch in folder.batches(folder.ROWS):
        sizes[batch.index] += _sizes(batch)
    ended = defaultdict(list)
    for batch in folder.batches(folder.SCORES):
        for key, own in by_metric(batch):
            shift = ranking.shifts.setdefault(key, ranking.starts[key[0]] - own.index[0])
            sizes[own.index + shift] += _sizes(own[["reason", "result"]])
            ended[key].append((own["score"].to_numpy(float), own["status"].eq("error")))

    for result in summary.results:
        key, start = (result.dataset, result.metric), ranking.starts[result.dataset]
        whole, errors = (np.concatenate(pieces) for pieces in zip(*ended.pop(key), strict=True))
        lines = slice(start, start + result.rows)
        for part, figures, scores in _shown(result, whole, sub_scores.get(key, {})):
            if (column := ranking.columns.get((result.metric, part))) is None:
                column = ranking.columns[result.metric, part] = Column(
                    result.direction, np.full(total, np.nan), np.full(total, State.ABSENT, "u1")
                )
            states = _states(scores, errors, figures)
            column.scores[lines], column.states[lines] = scores, states
            badness[lines] += _badness(scores, states, figures, result)

    worst = np.argsort(-badness, kind="stable")[:MOST_ROWS]
    ranking.worst = worst[: max(1, np.searchsorted(sizes[worst].cumsum(), MOST_BYTES, "right"))]
    return ranking


def by_metric(batch: pd.DataFrame) -> Iterator[tuple[tuple[str, str], pd.DataFrame]]:
    for (dataset, metric), own in batch.groupby(["dataset", "metric"], sort=False):
        yield (str(dataset), str(metric)), own


def _sizes(batch: pd.DataFrame) -> NDArray[np.int64]:
    sizes = np.zeros(len(batch), np.int64)
    for cells in pyarrow.Table.from_pandas(batch, preserve_index=False, nthreads=1).columns:
        if cells.type in (pyarrow.string(), pyarrow.large_string()):
            sizes += pyarrow.compute.binary_length(cells).fill_null(0).to_numpy()
    return sizes


def _shown(
    result: MetricSummary, whole: Floats, parts: Mapping[str, Floats]
) -> Iterator[tuple[str | None, ScoreSummary, Floats]]:
    yield None, result, whole
    for name, figures in result.sub_scores.items():
        if figures.gates and name in parts:
            yield name, figures, parts[name]


def _states(scores: Floats, errors: NDArray[np.bool_], figures: ScoreSummary) -> NDArray[np.uint8]:
    floor, ceiling = np.array([figures.pass_floor, figures.pass_ceiling], float)
    return np.select(
        [errors, np.isnan(scores), (scores < floor) | (scores > ceiling)],
        [State.ERROR, State.NOT_APPLICABLE, State.FAILS],
        State.SCORED,
    ).astype(np.uint8)


def _badness(
    scores: Floats,
    states: NDArray[np.uint8],
    figures: ScoreSummary,
    result: MetricSummary,
) -> Floats:
    """Count a missed mark or an error, and a little more the further a score is from the best."""
    distance = np.zeros(len(scores))
    if result.distribution and result.direction != "neither":
        low, high = result.distribution.scale
        distance = np.nan_to_num(abs(scores - (high if result.direction == "higher" else low)))
        distance /= high - low
    distance[states == State.ERROR] = 1
    failed = result.too_many_errors or not all(gate.passed for gate in figures.gates)
    misses = np.isin(states, [State.FAILS, State.ERROR])
    return (misses + distance / 100) * (_GATE_FAILED if failed else 1)
