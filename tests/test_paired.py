"""The statistics of a comparison. `-rP` prints the figures that docs/comparing.md quotes."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from evalflow.analysis import Summary
from evalflow.analysis.comparing.paired import holm, paired
from evalflow.analysis.comparing.pairing import Contender
from evalflow.analysis.comparing.ranking import compare

SCALE = (0, 100)
SIZES = [30, 12, 8, 6, 5, 4, 3, 3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1]
GROUPS = np.repeat(np.arange(len(SIZES)), SIZES)


# Each returns the scores of some runs, the later ones raised by `shift` on average.
def bounded(random, runs, rows, shift=0):
    scores = 90 * random.beta(30 * (ease := random.beta(5, 2, rows)), 31 - 30 * ease, (runs, rows))
    scores[1:] += shift
    return scores


def skewed(random, runs, rows, shift=0):
    """Like toxicity: a trace in most rows, and about 60 in one of twenty."""
    rates = np.array([0.05] + [0.05 + shift / 60] * (runs - 1))[:, None]
    spikes = (random.random((runs, rows)) < rates) * random.uniform(25, 95, (runs, rows))
    return random.lognormal(-3, 1, (runs, rows)) + spikes


def binary(random, runs, rows, shift=0):
    marks = np.array([0.7] + [0.7 + shift / 100] * (runs - 1))[:, None]
    drawn = np.where(
        random.random((runs, rows)) < 0.8, random.random(rows), random.random((runs, rows))
    )
    return 100.0 * (drawn < marks)


def grouped(random, runs, rows, shift=0):
    """Half of the noise is a run's luck with a whole document."""
    groups = groups_of(grouped, rows)
    scores = 50 + random.normal(0, 5, (runs, groups[-1] + 1))[:, groups]
    scores[1:] += shift
    return scores + random.normal(0, 5, (runs, rows))


def groups_of(kind, rows):
    """The groups repeat every 100 rows."""
    at = np.arange(rows)
    return GROUPS[at % 100] + at // 100 * len(SIZES) if kind is grouped else None


KINDS = [bounded, skewed, binary, grouped]


def trials(kind, rows, shift, count):
    random, groups = np.random.default_rng(0), groups_of(kind, rows)
    return [paired(*kind(random, 2, rows, shift), groups, SCALE) for _ in range(count)]


def of_changes(changes, groups=None):
    return paired(np.full(len(changes), 50.0), 50 + np.array(changes, float), groups, SCALE)


@pytest.mark.parametrize("rows", [21, 50, 2_000])
def test_it_is_scipys_paired_t_test(rows):
    before, after = np.random.default_rng(rows).normal([[50], [53]], 10, (2, rows))
    found, expected = paired(before, after), stats.ttest_rel(after, before)
    assert found.p_value == pytest.approx(expected.pvalue)
    assert found.interval(0.01) == pytest.approx(tuple(expected.confidence_interval(0.99)))


@pytest.mark.parametrize(("gained", "lost"), [(3, 0), (4, 0), (6, 0), (1, 9), (40, 22), (5, 5)])
def test_yes_and_no_get_the_exact_mcnemar_test(gained, lost):
    before = np.array([0.0] * gained + [100.0] * (200 - gained))
    after = np.array([100.0] * (200 - lost) + [0.0] * lost)
    found = paired(before, after, scale=SCALE)
    assert found.p_value == pytest.approx(stats.binomtest(gained, gained + lost).pvalue)
    low, high = found.interval()
    assert (low <= 0 <= high) == (found.p_value >= 0.05)


@pytest.mark.parametrize("changes", [[5, 7], [9, 10, 11, 12], [1, 2, 3, 4, 5, 6, -1.5, 0, 0, 80]])
def test_few_rows_get_the_larger_of_scipys_t_and_permutation_tests(changes):
    exact = stats.permutation_test([changes], np.mean, permutation_type="samples")
    expected = max(exact.pvalue, stats.ttest_1samp(changes, 0).pvalue)
    assert of_changes(changes).p_value == pytest.approx(expected)


def test_equal_groups_get_the_t_test_of_their_means():
    changes = np.random.default_rng(0).normal(1, 5, (30, 4))
    found = of_changes(changes.ravel(), np.repeat(np.arange(30), 4))
    expected = stats.ttest_1samp(changes.mean(axis=1), 0)
    assert found.p_value == pytest.approx(expected.pvalue)
    assert found.interval() == pytest.approx(tuple(expected.confidence_interval()))


def test_one_huge_group_does_not_hide_a_change_in_all():
    groups = np.maximum(np.arange(-100, 100), 0)
    assert of_changes(np.random.default_rng(0).normal(20, 1, 200), groups).p_value < 0.001


@pytest.mark.parametrize("sizes", [[60] + [2] * 7, [100] + [1] * 40, SIZES])
def test_unequal_groups_get_few_false_verdicts(sizes):
    random, groups = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    luck = random.normal(0, 5, (1_000, len(sizes)))
    assert np.mean([of_changes(drawn[groups], groups).p_value < 0.05 for drawn in luck]) <= 0.065


def test_degenerate_rows():
    same = of_changes([0] * 50)
    assert (same.p_value, same.interval(), same.rows_needed()) == (1, (0, 0), None)
    assert (of_changes([5]).p_value, of_changes([5]).interval()) == (1, None)
    assert (of_changes([5] * 3).p_value, of_changes([5] * 3).interval()) == (0.25, (0, 10))
    assert of_changes([5] * 3).rows_needed() == 6
    assert of_changes([5] * 3).smallest_drop() == math.inf
    assert of_changes([5] * 30).interval() == (5, 5)
    assert of_changes([5] * 30, np.zeros(30, int)).p_value == 1
    assert paired(np.array([1, np.nan]), np.array([np.nan, 1])) is None
    # Twenty passes in both runs do not prove that no row could fail.
    assert paired(np.full(20, 100.0), np.full(20, 100.0), scale=SCALE).interval()[0] < -10


def test_holm():
    corrected, level = holm([0.04, 0.01, 0.03, 0.005])
    assert corrected == pytest.approx([0.06, 0.03, 0.06, 0.02])
    assert level == 0.025
    assert holm([]) == ([], 0.05)


@pytest.mark.parametrize("kind", KINDS)
def test_an_interval_leaves_out_zero_exactly_when_the_test_does(kind):
    for found in (found for rows in (2, 7, 40, 150) for found in trials(kind, rows, 5, 50)):
        for alpha in (0.05, 0.002) if found.groups > 1 else ():
            low, high = found.interval(alpha)
            assert low <= found.difference <= high
            assert (low > 0 or high < 0) == (found.p_value < alpha)


@pytest.mark.parametrize("kind", KINDS)
def test_intervals_cover_and_the_rows_needed_are_enough(kind):
    shift = 2.5 if kind is bounded else 5
    found = trials(kind, 100, shift, 1_000)
    covered = np.mean([low <= shift <= high for low, high in (f.interval() for f in found)])
    power = np.mean([f.p_value < 0.05 for f in found])
    # What is promised when the difference seen is the true one.
    typical = [f.rows_needed() for f in found if abs(f.difference / shift - 1) < 0.1]
    needed = int(np.median(typical))
    then = np.mean([f.p_value < 0.05 for f in trials(kind, needed, shift, 500)])
    print(f"covered {covered:.1%}, power {power:.0%}; at the {needed} rows needed, {then:.0%}")
    assert covered > 0.93
    assert 0.72 < then < 0.9


def summary_of(datasets):
    """Take each dataset's metrics."""
    counts = dict.fromkeys(["rows", "scored", "not_applicable", "errors", "coverage"], 0)
    absent = "mean interval median pass_floor pass_ceiling pass_rate distribution".split()
    blank = dict.fromkeys(absent) | counts | {"gates": [], "reasons": [], "flags": []}
    blank |= {"direction": "higher", "too_many_errors": False, "sub_scores": {}}
    pairs = [(dataset, metric) for dataset, metrics in datasets.items() for metric in metrics]
    return Summary(
        name="run",
        verdict="passed",
        started=0,
        finished=0,
        max_error_rate=0,
        notes=[],
        results=[blank | {"dataset": dataset, "metric": metric} for dataset, metric in pairs],
        provenance={
            "datasets": {name: {"path": name, "sha256": "", "rows": 0} for name in datasets},
            "metrics": {
                m: {"metric": m, "version": "1", "origin": "", "models": {}} for _, m in pairs
            },
            "python": "",
            "platform": "",
            "packages": {},
            "git_commit": None,
        },
    )


def false_verdicts(count, runs, slices=()):
    """Return the share of trials in which runs that differ only by chance get any verdict.

    One dataset has independent rows under three metrics, and the other has rows in groups.
    """
    summary = summary_of({"plain": ["bounded", "skewed", "binary"], "documents": ["grouped"]})
    rows = pd.DataFrame(
        {
            "dataset": pd.Categorical(["plain"] * 100 + ["documents"] * 100),
            "row_id": list(map(str, range(200))),
            "row.group": [None] * 100 + list(map(str, GROUPS)),
            "language": list("abc") * 66 + ["a", "b"],
        }
    )
    random, wrong = np.random.default_rng(0), 0
    for _ in range(count):
        scores = {kind.__name__: np.full((runs, 200), np.nan) for kind in KINDS}
        for kind in KINDS:
            start = 100 * (kind is grouped)
            scores[kind.__name__][:, start : start + 100] = kind(random, runs, 100)
        contenders = [
            Contender(
                rows, {name: all_runs[n] for name, all_runs in scores.items()}, f"{n}", summary
            )
            for n in range(runs)
        ]
        comparison = compare(contenders, slices=slices)
        assert comparison.tests == 4 * (runs - 1)
        found = [d for e in comparison.entries for d in [*e.differences.values(), *e.slices]]
        wrong += any(d.verdict not in ("cannot tell", "same") for d in found)
    print(f"false verdicts in {wrong} of {count} trials")
    return wrong / count


def test_ten_identical_variants_seldom_get_any_verdict():
    assert false_verdicts(200, runs=10) <= 0.065


def test_slices_add_no_false_verdicts():
    assert false_verdicts(300, runs=2, slices=["language"]) <= 0.065
