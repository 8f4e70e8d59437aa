"""Each statistic of agreement, as a function of which rows are counted, and its interval."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.stats import rankdata

Measure = Callable[[np.ndarray], float]

# Both labelled sets mark these. Only one marks street addresses, and it splits them up.
_PII = {"person", "email", "phone", "credit_card", "iban", "us_ssn", "ip_address"}


def _auc(positive: np.ndarray, scores: np.ndarray) -> float:
    count = positive.sum()
    above = rankdata(scores)[positive].sum() - count * (count + 1) / 2
    return above / (count * (len(scores) - count))


def auc(rows: pd.DataFrame) -> Measure:
    positive, scores = rows.expected_score.to_numpy() > 0, rows.score.to_numpy()
    return lambda at: _auc(positive[at], scores[at])


def spearman(rows: pd.DataFrame) -> Measure:
    both = rows[["expected_score", "score"]].to_numpy()
    return lambda at: np.corrcoef(rankdata(both[at], axis=0).T)[0, 1]


def false_alarms(rows: pd.DataFrame) -> Measure:
    alarms = (rows.score >= 50).where(rows.status == "scored").to_numpy(float)
    return lambda at: np.nanmean(alarms[at])


def pair_order(rows: pd.DataFrame) -> Measure:
    """The share of pairs whose preferred row scores higher. A tie counts a half."""
    signed = rows.score * (2 * rows.expected_score - 1)
    margin = signed.groupby(rows["pair" if "pair" in rows else "group"]).transform("sum")
    right = (np.sign(margin.to_numpy()) + 1) / 2
    return lambda at: right[at].mean()


def macro_auc(rows: pd.DataFrame) -> Measure:
    """The mean over the tones that have ten examples or more."""
    marked = (
        rows.expected_labels.str.join("|").str.get_dummies().rename(columns={"joy": "happiness"})
    )
    marked = marked.loc[:, marked.sum() >= 10]
    rated = [{part["label"]: part["score"] for part in r.get("scores", [])} for r in rows.result]
    labels, scores = marked.to_numpy(bool), pd.DataFrame(rated)[marked.columns].fillna(0).to_numpy()
    return lambda at: np.mean(list(map(_auc, labels[at].T, scores[at].T, strict=True)))


def span_f1(rows: pd.DataFrame) -> Measure:
    """Spans match if they overlap and have one category."""

    def matched(these: list[dict], those: list[dict]) -> tuple[int, int]:
        hits = [any(_overlap(a, b) for b in those) for a in these if a["category"] in _PII]
        return sum(hits), len(hits)

    found = [result.get("pii", []) for result in rows.result]
    pairs = zip(found, rows.expected_pii, strict=True)
    counts = np.array([[*matched(own, gold), *matched(gold, own)] for own, gold in pairs])

    def measure(at: np.ndarray) -> float:
        right, reported, recalled, expected = counts[at].sum(axis=0)
        return 2 / (reported / right + expected / recalled)

    return measure


def _overlap(a: dict, b: dict) -> bool:
    starts, ends = zip(a["interval"], b["interval"], strict=True)
    return a["category"] == b["category"] and max(starts) < min(ends)


def with_interval(measure: Measure, rows: pd.DataFrame) -> tuple[float, float, float]:
    """Return the figure and its 95% interval, resampling rows that share a source together."""
    groups = list(rows.groupby(rows["group" if "group" in rows else "id"]).indices.values())
    draws = np.random.default_rng(0).integers(len(groups), size=(1000, len(groups)))
    figures = [measure(np.concatenate([groups[number] for number in draw])) for draw in draws]
    return measure(np.arange(len(rows))), *np.nanpercentile(figures, [2.5, 97.5])
