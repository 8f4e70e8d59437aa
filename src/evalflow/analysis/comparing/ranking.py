"""Compare runs with a baseline on every metric, and rank them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from evalflow.analysis.comparing.caveats import data_changes, measuring_changes
from evalflow.analysis.comparing.comparison import (
    Comparison,
    Difference,
    Entry,
    Mean,
    Measure,
    SliceDifference,
    WorstRow,
)
from evalflow.analysis.comparing.contest import Contest, Sides
from evalflow.analysis.comparing.paired import Integers, fewest_groups, holm
from evalflow.analysis.comparing.pairing import Contender, Pairing, pair
from evalflow.analysis.comparing.prices import price, what_to_price
from evalflow.analysis.words import count
from evalflow.errors import InputError, suggest

_WORST_ROWS = 5
_MOST_SLICES = 20
_MOST_NAMED = 10
# Slices take this share of the 5% risk of a false verdict, so that they add nothing to it.
_SLICES_SHARE = 0.2


@dataclass
class _Variant:
    """A variant's tests, until all are known and can be corrected together."""

    entry: Entry
    caveats: list[str]
    whole: dict[str, Contest] = field(default_factory=dict)
    sliced: list[tuple[str, str, Contest]] = field(default_factory=list)
    falls: dict[str, list[tuple[int, float, float]]] = field(default_factory=dict)


def compare(
    contenders: Sequence[Contender], primary: str | None = None, slices: Sequence[str] = ()
) -> Comparison:
    """The first run is the baseline. Names must differ, and some run must hold each slice."""
    baseline, *others = contenders
    metrics = _metrics(contenders, primary)
    primary = next(iter(metrics))
    variants = [_tested(baseline, other, metrics, slices) for other in others]

    whole = [(v.entry, contest) for v in variants for contest in v.whole.values()]
    sliced = [(v.entry, *found) for v in variants for found in v.sliced]
    share = _SLICES_SHARE if sliced else 0
    differences, level = _concluded([contest for _, contest in whole], 1 - share)
    for (entry, _), found in zip(whole, differences, strict=True):
        entry.differences[found.metric] = found
    differences, slice_level = _concluded([contest for *_, contest in sliced], share or 1)
    for (entry, column, value, _), found in zip(sliced, differences, strict=True):
        entry.slices.append(SliceDifference(**dict(found), column=column, value=value))

    for variant in variants:
        variant.entry.worst_rows += _worst_rows(baseline, variant, primary)
        variant.caveats += _shortfalls(variant, level)
    entries = _ranked(_entry(baseline), variants, primary)
    priced, named = what_to_price([run.summary for run in contenders]), {e.name: e for e in entries}
    for run in contenders:
        named[run.name].cost, named[run.name].cost_is_estimated = price(run.summary, priced)
    better = (e for e in entries if (d := e.differences.get(primary)) and d.verdict == "better")
    return Comparison(
        baseline=baseline.name,
        datasets=list(baseline.datasets),
        primary=primary,
        best=next((entry.name for entry in better), None),
        metrics=metrics,
        cost_of=priced,
        tests=len(whole),
        confidence=1 - level,
        slice_tests=len(sliced),
        slice_confidence=1 - slice_level,
        caveats=list(_merged(variants)),
        entries=entries,
    )


def _metrics(contenders: Sequence[Contender], primary: str | None) -> dict[str, Measure]:
    """Return the metrics, the primary first: by default, the first shared one with a direction."""
    metrics: dict[str, Measure] = {}
    for run in contenders:
        for result in run.summary.results:
            measure = Measure(direction=result.direction, scale=run.scale(result.metric))
            metrics.setdefault(result.metric, measure)

    def suitability(name: str) -> tuple[bool, bool, int]:
        having = [name in run.scores for run in contenders]
        return having[0], metrics[name].direction != "neither" and sum(having) > 1, sum(having)

    primary = primary or max(metrics, key=suitability)
    if primary not in metrics:
        raise InputError(f"no run has the metric '{primary}'. {suggest(primary, metrics)}")
    return {primary: metrics[primary]} | metrics


def _entry(run: Contender) -> Entry:
    means = {}
    for metric, scores in run.scores.items():
        scored, rows = scores[~np.isnan(scores)], sum(r.rows for r in run.results(metric))
        mean = scored.mean() if len(scored) else None
        means[metric] = Mean(mean=mean, scored=len(scored), rows=rows)
    target = run.summary.target
    return Entry(
        name=run.name,
        settings=run.summary.sweep.differs if run.summary.sweep else {},
        verdict=run.summary.verdict,
        rows=len(run.rows),
        latency=target.latency if target else None,
        means=means,
    )


def _tested(
    baseline: Contender, run: Contender, metrics: dict[str, Measure], columns: Sequence[str]
) -> _Variant:
    pairing = pair(baseline, run)
    variant = _Variant(_entry(run), list(data_changes(baseline, run, pairing)))
    shared = int(pairing.matched.sum())
    variant.entry.datasets = pairing.datasets
    variant.entry.missing_rows = len(baseline.rows) - shared
    variant.entry.extra_rows = max(len(run.rows) - shared, 0)
    variant.entry.other_questions = int(pairing.other_questions.sum())
    slices = list(_slices(pairing, columns, variant.caveats))
    changed = defaultdict(list)
    for metric, measure in metrics.items():
        if metric not in baseline.scores or metric not in run.scores:
            if metric in baseline.scores or metric in run.scores:
                lacking = "no" if metric in baseline.scores else "the baseline has no"
                variant.caveats.append(f"{lacking} {metric} to compare")
            continue
        if run.results(metric)[0].direction != measure.direction:
            variant.caveats.append(f"{metric} runs in another direction, and is not compared")
            continue
        records = (each.summary.provenance.metrics[metric] for each in (baseline, run))
        if changes := measuring_changes(*records):
            changed["; ".join(changes)].append(metric)
            variant.entry.measured_otherwise.append(metric)
        sides = Sides.of(pairing, metric, measure)
        if contest := sides.contest():
            variant.whole[metric] = contest
            variant.sliced += [(c, v, found) for c, v, at in slices if (found := sides.contest(at))]
            variant.falls[metric] = sides.falls(_WORST_ROWS)
        elif shared:
            variant.caveats.append(f"no row that both runs scored on {metric}")
    variant.caveats += [f"{', '.join(on)} measured with {how}" for how, on in changed.items()]
    return variant


def _slices(
    pairing: Pairing, columns: Sequence[str], caveats: list[str]
) -> Iterator[tuple[str, str, Integers]]:
    """Yield the commonest values of each column, with their rows. The baseline's cells decide."""
    for column in columns:
        if column in pairing.baseline.rows:
            codes, values = pairing.baseline.rows[column].factorize(sort=True)
        elif column in pairing.variant.rows:
            codes, values = pairing.variant.rows[column].factorize(sort=True)
            codes = np.where(pairing.matched, codes[pairing.positions], -1)
        else:
            continue
        counts = np.bincount(codes[pairing.matched & (codes >= 0)], minlength=len(values))
        present = np.count_nonzero(counts)
        if present > _MOST_SLICES:
            caveats.append(f"the {_MOST_SLICES} commonest of {present:,} slices by {column} shown")
        commonest = np.argsort(-counts, kind="stable")[: min(present, _MOST_SLICES)]
        for code in sorted(commonest.tolist()):
            yield column, str(values[code]), np.flatnonzero(codes == code)


def _worst_rows(baseline: Contender, variant: _Variant, primary: str) -> Iterator[WorstRow]:
    """Yield those of the primary metric, and of any that got worse."""
    found = [*variant.entry.differences.values(), *variant.entry.slices]
    shown = {primary, *(d.metric for d in found if d.verdict == "worse")}
    datasets = baseline.rows["dataset"].array
    for metric, falls in variant.falls.items():
        for at, before, after in falls if metric in shown else ():
            row = {"dataset": datasets[at], "row_id": baseline.ids[at].as_py()}
            yield WorstRow(metric=metric, baseline_score=before, score=after, **row)


def _concluded(contests: Sequence[Contest], share: float) -> tuple[list[Difference], float]:
    """Correct a family of tests that may take a share of the risk of a false verdict."""
    corrected, level = holm([contest.test.p_value / share for contest in contests])
    pairs = zip(contests, corrected, strict=True)
    return [contest.difference(p, level * share) for contest, p in pairs], level * share


def _shortfalls(variant: _Variant, level: float) -> Iterator[str]:
    """Yield where rows went unscored, or are too few for any verdict."""
    gaps = defaultdict(list)
    for metric, found in variant.entry.differences.items():
        gaps["unscored on {} that the baseline scored", found.unscored].append(metric)
        gaps["scored on {} that the baseline did not", found.baseline_unscored].append(metric)
    for (gap, rows), metrics in gaps.items():
        if rows:
            yield f"{', '.join(metrics)} {gap.format(count(rows, 'row'))}"
    grouped = [d.groups for d in variant.entry.differences.values() if d.groups < d.rows]
    if grouped and max(grouped) < fewest_groups(level):
        yield (
            f"the rows fall into {max(grouped)} groups, and a verdict needs "
            f"{fewest_groups(level)}; if they are independent, compare with --ungrouped"
        )


def _ranked(baseline: Entry, variants: Sequence[_Variant], primary: str) -> list[Entry]:
    """Equal runs share a rank, and keep their order."""
    gains = {v.entry.name: v.whole[primary].fair_gain for v in variants if primary in v.whole}
    gains |= {baseline.name: 0.0} if gains else {}
    entries = [baseline, *(variant.entry for variant in variants)]
    for entry in entries:
        if entry.name in gains:
            entry.rank = 1 + sum(gain > gains[entry.name] for gain in gains.values())
    return sorted(entries, key=lambda entry: entry.rank or len(entries) + 1)


def _merged(variants: Sequence[_Variant]) -> Iterator[str]:
    """Say each caveat once, after the names of the variants that it is true of."""
    names = defaultdict(list)
    for variant in variants:
        for caveat in variant.caveats:
            names[caveat].append(variant.entry.name)
    for caveat, of in names.items():
        more = len(of) - _MOST_NAMED
        who = "; ".join(of[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
        yield f"{'Every variant' if len(of) == len(variants) > 1 else who}: {caveat}."
