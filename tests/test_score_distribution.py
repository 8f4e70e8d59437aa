"""The public report and analyzer. Numbered cases are inputs that TruLens 2.16 gets wrong."""

import asyncio
import math
import threading

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats
from sklearn import metrics

import evalflow
from evalflow import ScoreDistributionAnalyzer as Analyzer
from evalflow import ScoreDistributionReport as Report

NAN = math.nan
SPREAD = [0.05, 0.25, 0.5, 0.75, 0.95]


def golden(labels):
    return [{"query": "q", "expected_response": x, "expected_score": x} for x in labels]


def returning(*values, **options):
    return Analyzer(
        lambda value: value, [{"v": v} for v in values], 10, dict.values, **options
    ).run()


def counts(report):
    return [count for _, _, count in report.histogram()]


def test_the_reference_figures():
    report = Report([0.05, 0.15, 0.45, 0.55, 0.85, 0.95], [0, 0.2, 0.5, 0.5, 0.8, 1])
    figures = (report.count, report.mean, report.std, report.unique_count, report.entropy)
    assert figures == approx((6, 0.5, 0.330404, 6, 0.778151), abs=1e-6)
    assert counts(report) == [1, 1, 0, 0, 1, 1, 0, 0, 1, 1]
    assert report.bucket_spread() == {
        name: approx({"n": 2, "predicted_mean": mean, "predicted_std": 0.05})
        for name, mean in [("low", 0.1), ("medium", 0.5), ("high", 0.9)]
    }
    found = Report([0.1, 0.6, 0.4, 0.9], [0, 0, 1, 1]).agreement
    expected = {"mae": 0.35, "brier": 0.185, "auc": 0.75, "kendall": 0.408248, "kappa": 0}
    expected |= {"spearman": 0.447214, "precision": 0.5, "recall": 0.5, "f1": 0.5}
    assert {name: getattr(found, name) for name in expected} == approx(expected, abs=1e-6)
    assert all(low <= getattr(found, name) <= high for name, (low, high) in found.intervals.items())
    assert len(found.intervals) == 11


def test_1_a_score_on_an_edge_falls_in_its_own_bin():
    report = Report([n / 10 for n in range(10)])
    assert (counts(report), report.entropy) == ([1] * 10, approx(1))


def test_2_the_curve_gives_each_bins_mean_score():
    curve = Report([0.3, 0.6, 0.7], [0.3, 0.6, 0.7]).calibration_curve()
    assert curve == [(0.35, 0.3, 1), (0.65, 0.6, 1), (0.75, 0.7, 1)]
    assert [point.mean_predicted for point in curve] == [0.3, 0.6, 0.7]


def test_3_a_failed_row_hides_no_flag():
    report = Report([0.79, 0.8, 0.81, NAN] * 20)
    assert (report.count, report.failed_count, report.mean) == (60, 20, approx(0.8))
    assert report.flag_codes() == ["poor_discrimination", "leniency"]
    assert report.flags()[0].startswith("Low discrimination")
    assert all("The data may be the cause" in flag for flag in report.flags())


def test_4_a_failed_row_is_left_out_everywhere():
    report = Report([0.79, 0.8, 0.81, NAN], [0.8, 0.8, 0.8, 0])
    assert (report.unique_count, report.failed_count, report.agreement.count) == (3, 1, 3)
    assert [label for _, label, _ in report.calibration_curve()] == [0.8, 0.8]
    assert list(report.bucket_spread()) == ["high"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        pytest.param([[10, 50, 90]], r"10 is not between 0 and 1.* scale=\(0, 100\)", id="5"),
        pytest.param([[-0.5, 0.5, 1.5]], "-0.5 is not between 0 and 1", id="6"),
        pytest.param([[0.1, 0.5, 0.9], [1, 3, 5]], "label 3 .* label_scale=", id="7"),
        pytest.param([[0.1, 0.9], [0.1]], "expected has length 1", id="21"),
        pytest.param([[1], [0, 1, 1]], "expected has length 3", id="25"),
        ([[0.5], None, 0], "num_bins"),
        ([["high"]], "'high' is not a number"),
        ([[math.inf]], "inf is not between"),
    ],
)
def test_bad_input_is_refused_at_once(arguments, message):
    with pytest.raises(ValueError, match=message):
        Report(*arguments)


def test_other_scales():
    report = Report([10, 50, 90, 20], [1, "3", "yes", None], scale=(0, 100), label_scale="1-5")
    assert report.predicted.tolist() == [0.1, 0.5, 0.9, 0.2]
    assert report.expected == approx([0, 0.5, 1, NAN], nan_ok=True)


def test_6_the_analyzer_counts_scores_out_of_range_as_failures():
    report = returning(-0.5, 0.5, 1.5)
    assert (report.count, report.failed_count) == (1, 2)


def test_8_failures_are_reported_with_their_labels(capsys):
    def judge(query, response):
        if response < 0.2:
            raise RuntimeError("too hard")
        return response

    report = Analyzer(judge, golden([0, 0.1, 0.5, 0.9, 1])).run()
    assert report.failures == [
        ("0", 0, "RuntimeError: too hard"),
        ("1", 0.1, "RuntimeError: too hard"),
    ]
    assert "leniency" not in report.flag_codes()
    report.print_summary()
    assert (
        "2 of 5 labelled rows, which have no score. Their labels average 0.05"
        in capsys.readouterr().out
    )


@pytest.mark.parametrize(
    ("scores", "labels", "code", "seen"),
    [
        pytest.param(SPREAD, SPREAD[::-1], "inverted", "Spearman -1.00", id="9"),
        pytest.param([0.25, 0.95, 0.5, 0.05, 0.75], SPREAD, "unrelated", "Spearman 0.00", id="10"),
        pytest.param(
            [0, 0.1, 0.2, 0.3, 0.4], [0, 0.25, 0.5, 0.75, 1], "harshness", "0.3 below", id="11"
        ),
        pytest.param(
            [0.1, 0.85, 0.9, 0.95, 1], [0, 0.1, 0.2, 0.3, 0.4], "leniency", "0.56 above", id="12"
        ),
        pytest.param([0, 0.5] + [1] * 8, None, "saturation", "80% of scores", id="13"),
        pytest.param(
            [0, 0.5] + [1] * 8, [n / 9 for n in range(10)], "saturation", "80%", id="13 labelled"
        ),
        ([0.05, 0.95], None, "binary_scoring", "100% of scores"),
        ([0.1, 0.2, 0.4], None, "harshness", "below 0.5"),
        ([0.3, 0.4, 0.5, 0.6, 0.7], SPREAD, "miscalibrated", "evalflow calibrate"),
        ([0.5] * 5, SPREAD, "unrelated", "all the same"),
    ],
)
def test_a_fault_is_flagged(scores, labels, code, seen):
    report = Report(scores * 20, labels and labels * 20)
    assert seen in dict(zip(report.flag_codes(), report.flags(), strict=True))[code]


@pytest.mark.parametrize(
    "scores",
    [
        pytest.param([0, 0.5] + [1] * 8, id="13"),
        pytest.param([0, 0, 1, 1], id="14"),
        pytest.param([0.6, 0.8, 1], id="15"),
        pytest.param([0.02, 0.06, 0.1, 0.14, 0.18], id="16"),
    ],
)
def test_a_perfect_judge_is_not_flagged(scores):
    report = Report(scores * 20, scores * 20)
    assert (report.flags(), report.agreement.spearman) == ([], approx(1))
    assert ("no low labels" in " ".join(report.notes())) == (min(scores) > 0.5)


def test_17_the_extremes_do_not_depend_on_the_bins():
    assert Report([0.1, 0.4, 0.6, 0.9] * 20, num_bins=2).flags() == []


@pytest.mark.parametrize("scores", [[0.5], []])
def test_18_too_few_rows(scores, capsys):
    assert Report(scores).flag_codes() == ["too_few_rows"]
    Report(scores).print_summary()
    assert "Too few rows" in capsys.readouterr().out


def test_19_and_20_what_a_function_may_return():
    report = returning(
        {"score": 0.8, "tokens": 120},
        {"score": 0.2, "ok": True},
        {"a": np.float32(0.5)},
        {"a": 0.5, "b": True, "why": "text"},
        (0.6, {"reason": "text"}),
        "0.7",
        True,
        evalflow.Score(score=90),
        *[None, [0.5], {"why": "text"}, NAN, evalflow.NotApplicable("empty")],
    )
    assert report.predicted == approx([0.8, 0.2, 0.5, 0.75, 0.6, 0.7, 1, 0.9])
    assert report.failed_count == 5


def test_22_a_constant_judge_and_narrow_bins(capsys):
    report = Report([0.12] * 3, num_bins=20)
    assert str(report.entropy) == str(Report([0.1, 0.9], num_bins=1).entropy) == "0.0"
    report.print_summary()
    assert "[0.10-0.15) 3 ###" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("scores", "labels", "statistic", "value"),
    [
        pytest.param([0, 0], [1, 1], "ece", 1, id="23"),
        pytest.param([(0.2, 1), (0.8, 1)], [0.2, 0.8], "ece", 0, id="24"),
        pytest.param([(0, 0.9), (1, 0.9)], [0, 1], "mae", 0, id="26"),
        pytest.param([0.9] * 3, [1, 0.2, 0.2], "precision", approx(1 / 3), id="27"),
        ([0.1, 0.2], [0, 0], "auc", None),
        ([0.1, 0.2], [0, 1], "precision", None),
        ([0.5], [1], "spearman", None),
    ],
)
def test_agreement(scores, labels, statistic, value):
    assert getattr(Report(scores, labels).agreement, statistic) == value


def test_the_statistics_are_those_of_scipy_and_scikit_learn():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 5, 200) / 4
    scores = (labels + rng.normal(0.1, 0.3, 200)).clip(0, 1).round(1)
    found, truth, said = Report(scores, labels).agreement, labels >= 0.5, scores >= 0.5
    expected = {
        "spearman": stats.spearmanr(scores, labels).statistic,
        "kendall": stats.kendalltau(scores, labels).statistic,
        "auc": metrics.roc_auc_score(truth, scores),
        "kappa": metrics.cohen_kappa_score(truth, said),
        "precision": metrics.precision_score(truth, said),
        "recall": metrics.recall_score(truth, said),
        "f1": metrics.f1_score(truth, said),
    }
    assert {name: getattr(found, name) for name in expected} == approx(expected)
    recall = stats.binomtest((truth & said).sum(), truth.sum()).proportion_ci(method="wilson")
    assert found.intervals["recall"] == approx(tuple(recall))


@pytest.mark.parametrize("rows", [300, 6000])
def test_intervals_are_seeded_and_as_wide_as_theory_says(rows):
    rng = np.random.default_rng(0)
    labels = rng.random(rows)
    scores = (labels + 2 * rng.random(rows)) / 3
    found = Report(scores, labels).agreement
    assert found == Report(scores, labels).agreement
    theory = stats.pearsonr(scores, labels).confidence_interval()
    assert np.ptp(found.intervals["spearman"]) == approx(np.ptp(theory), rel=0.4)


def test_the_greatest_disagreements_are_named_by_id():
    report = Report([None, 0.5, 0.9, 0.2, 0.1], [1, 0.5, 0.1, None, 0.3], ids="abcde")
    assert [row.row_id for row in report.agreement.disagreements] == ["c", "e"]


def test_shape_flags_respect_the_direction():
    assert Report([0.01, 0.02] * 20, direction="lower").flags() == []
    assert Report([0.6, 0.9] * 20, direction="lower").flag_codes() == ["harshness"]
    assert Report([0.6, 0.9] * 20, direction="neither").flags() == []


def test_a_perfect_ranking_of_rare_labels_is_not_unrelated():
    scores = np.append(np.linspace(0, 0.05, 1990), [1] * 10)
    assert Report(scores, scores.round()).flags() == []


def test_length_bias_is_what_the_labels_do_not_explain():
    rng = np.random.default_rng(0)
    labels, padding = rng.uniform(0.2, 0.8, (2, 200))
    lengths, noise = 1000 * (labels + padding), rng.normal(0, 0.03, 200)
    assert Report(labels + noise, labels, lengths=lengths).flags() == []
    [flag] = Report(labels + noise + (padding - 0.5) / 3, labels, lengths=lengths).flags()
    assert "the longest texts score about" in flag
    cued = 0.25 + labels / 2  # Length is a fair cue, and all that this judge goes by.
    assert Report(cued, cued + 2 * noise, lengths=1000 * labels).flags() == []
    assert Report(labels, lengths=1000 * labels).flag_codes() == ["length_bias"]


def test_limits_can_be_set():
    assert Report(SPREAD, limits={"min_rows": 5}).flags() == []
    with pytest.raises(ValueError, match="Did you mean 'min_rows'"):
        Report(SPREAD, limits={"min_row": 5})


def test_a_corrected_mean_needs_a_random_sample():
    report = Report(SPREAD * 4, SPREAD * 4)
    assert report.corrected_mean(random_sample=True).interval == approx((0.5, 0.5))
    with pytest.raises(ValueError, match="random sample"):
        report.corrected_mean(random_sample=False)


def test_calibration_is_monotone_and_its_error_is_held_out():
    rng = np.random.default_rng(0)
    labels = rng.random(300)
    scores = ((labels + rng.normal(0, 0.1, 300)).clip(0, 1)) ** 3
    found = Report(scores, labels).calibrate()
    assert np.all(np.diff(found.map.apply(np.linspace(0, 1, 99))) >= 0)
    assert np.abs(found.map.apply(scores) - labels).mean() < found.after.mae < found.before.mae / 2
    assert (found.pass_mark.raw, found.pass_mark.calibrated) == approx((0.125, 0.5), abs=0.08)
    with pytest.raises(ValueError, match="inverted"):
        Report(1 - scores, labels).calibrate()


def test_sync_functions_run_concurrently_inside_a_running_loop():
    together = threading.Barrier(4, timeout=30)

    def judge(query, response):
        together.wait()
        return response

    async def notebook_cell():
        return Analyzer(judge, pd.DataFrame(golden([0, 0.25, 0.5, 1]))).run()

    assert asyncio.run(notebook_cell()).predicted.tolist() == [0, 0.25, 0.5, 1]


def test_async_functions_run_concurrently():
    together = asyncio.Barrier(2)

    async def judge(query, response):
        await asyncio.wait_for(together.wait(), 30)
        return response

    for function in (judge, lambda *row: judge(*row)):
        assert Analyzer(function, golden([0, 1])).run().count == 2
        together = asyncio.Barrier(2)


def test_nothing_scored_is_an_error_and_bad_labels_cost_no_call():
    with pytest.raises(ValueError, match=r"none of the 2 rows was scored.* scale=\(0, 100\)"):
        returning(40, 80)
    assert returning(40, 80, scale=(0, 100)).mean == approx(0.6)
    calls = []
    with pytest.raises(ValueError, match="label_scale"):
        Analyzer(lambda *row: calls.append(row), golden([1, 5])).run()
    assert calls == []


def test_plot_returns_the_figure():
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    assert [len(Report(SPREAD, labels).plot().axes) for labels in (None, SPREAD)] == [1, 2]
    pyplot.close("all")


@pytest.mark.parametrize("container", [np.array, list])
def test_float32_scores_fall_in_their_own_bins(container):
    report = evalflow.ScoreDistributionReport(container(np.float32([0.7, 0.9])))
    assert [low for low, _, count in report.histogram() if count] == [0.7, 0.9]
