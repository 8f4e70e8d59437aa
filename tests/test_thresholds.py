from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalflow.analysis import Rules, Scores
from evalflow.analysis.thresholds import check

VALUES = [10, 60, 70, 80, 80]


@pytest.mark.parametrize(
    ("rules", "passes"),
    [
        ("min_mean:60", True),
        ("min_mean:60.01", False),
        ("max_mean:60", True),
        ("max_mean:59", False),
        ("min_quantile:{p50:70}", True),
        ("min_quantile:{p25:61}", False),
        ("max_quantile:{p25:60}", True),
        ("max_quantile:{p95:79}", False),
        ("min:10", True),
        ("min:11", False),
        ("max:79", False),
        ("min:70,min_pass_rate:0.6", True),
        ("min:70,min_pass_rate:0.61", False),
        ("min_pass_rate:0.8", True),
        ("max_pass_rate:0.7", False),
    ],
)
def test_floors_and_ceilings_set_the_exit_status(project, rules, passes):
    assert project.run_values(VALUES, f"thresholds.given={{{rules}}}").status == (
        0 if passes else 1
    )


@pytest.mark.parametrize(
    ("values", "rules", "observed"),
    [
        ([90, "raise"], "min_mean:50", 45),
        ([10, "raise"], "max_mean:50", 55),
        ([90, "raise"], "min_quantile:{p0:1}", 0),
        ([90, "raise"], "min_pass_rate:0.6", 0.5),
        ([10, "raise"], "max_pass_rate:0.4", 0.5),
    ],
)
def test_an_error_counts_as_the_worst_score(project, values, rules, observed):
    run = project.run_values(
        values, f"thresholds.given={{{rules},min_coverage:0}}", "max_error_rate=1"
    )
    assert run.status == 1
    assert run.result["gates"][0]["observed"] == observed


def test_not_applicable_rows_answer_to_coverage(project):
    values, gate = [90, "skip", "skip", 90], "thresholds.given.min_mean=80"
    run = project.run_values(values, gate)
    assert run.status == 1
    assert "50% of rows have a score; at least 80% must (min_coverage" in run.out
    assert project.run_values(values, gate, "thresholds.given.min_coverage=0.5").status == 0


@pytest.mark.parametrize("address", ["harm", "harm.part"])
def test_a_gate_with_nothing_scored_fails(project, address):
    rules = f"thresholds.{address}={{max_mean:100,min_coverage:0}}"
    run = project.run_values(["skip"], rules, metric="harm")
    assert run.status == 1
    assert run.result["mean"] is None
    assert "no row was scored" in run.out


def test_a_sub_score_is_gated_and_shown(project):
    assert project.run_values([40], "thresholds.harm.part.max=20", metric="harm").status == 0
    run = project.run_values([42], "thresholds.harm.part.max=20", metric="harm")
    assert run.status == 1
    assert "FAILED  harm.part" in run.out


def test_a_dataset_can_have_its_own_limit(project):
    project.jsonl([{"value": 90}], "easy.jsonl")
    project.jsonl([{"value": 60}], "hard.jsonl")
    both = ["data=[easy.jsonl,hard.jsonl]", "metrics=given", "thresholds.given.min_mean=80"]
    assert project.run(*both).status == 1
    assert project.run(*both, "thresholds.given.datasets.hard.min_mean=55").status == 0
    assert "Did you mean 'hard'" in project.run(*both, "thresholds.given.datasets.hrad.min=5").err


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("harm.prat.max=1", "Did you mean 'part'?"),
        ("harm.max=120", "scores run from 0 to 100"),
        ("harm.min_mean=0.85", "Write 85"),
        ("harm.min_pass_rate=90", "less than or equal to 1"),
        ("harm.max_quantile.median=5", "such as p10 or p95"),
        ("harm=5", "name the rule, as in min_mean: 5"),
        ("harm={min:60,max:40}", "nothing could pass"),
        ("clarity.min=5", "not one of this run's metrics"),
    ],
)
def test_a_threshold_that_cannot_work_is_refused(project, override, message):
    run = project.run_values([1], f"thresholds.{override}", metric="harm")
    assert run.status == 2
    assert message in run.err


def test_too_many_errors_outrank_a_failed_gate_in_status_and_junit(project):
    assert project.run_values([1] * 99 + ["raise"]).status == 0
    run = project.run_values([1] * 98 + ["raise"], "thresholds.given.min_mean=50")
    assert run.status == 3
    root = ElementTree.parse(run.folder / "junit.xml").getroot()
    assert [root.get(count) for count in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert {case.get("name"): case[0].tag for case in root.iter("testcase")} == {
        "given max_error_rate": "error",
        "given min_mean": "failure",
        "given min_coverage": "system-out",
    }


score, rate = st.integers(0, 100), st.floats(0, 1)
any_rules = st.builds(
    Rules,
    min_mean=st.none() | score,
    max_mean=st.none() | score,
    min_quantile=st.dictionaries(st.just("p10"), score),
    max_quantile=st.dictionaries(st.just("p90"), score),
    min=st.none() | score,
    max=st.none() | score,
    min_pass_rate=st.none() | rate,
    max_pass_rate=st.none() | rate,
    min_coverage=st.none() | rate,
)


@given(any_rules, st.lists(score, min_size=1, max_size=8))
@settings(derandomize=True, max_examples=300, deadline=None, database=None)
def test_losing_a_row_to_an_error_never_helps_any_gate(rules, values):
    whole = check(rules, Scores(np.array(values, float), 0, 0, (0, 100), "higher"))
    broken = check(rules, Scores(np.array(values[1:], float), 0, 1, (0, 100), "higher"))
    assert all(was.passed or not now.passed for was, now in zip(whole, broken, strict=True))


def test_a_sub_score_takes_its_metrics_min_coverage(project):
    gates = ["thresholds.harm.min_coverage=0.5", "thresholds.harm.part.max=20"]
    assert project.run_values([10, "skip"], *gates, metric="harm").status == 0


def test_a_flag_that_cannot_be_checked_is_no_passed_gate(project):
    run = project.run_values([1], "analyzer=strict")
    assert run.result["gates"] == []
    assert "With no labels, analyzer.fail_on cannot check inverted" in run.err


def test_the_report_has_a_sub_score_wherever_its_result_keeps_it(project):
    own = """
        import evalflow

        class Nested(evalflow.Score):
            def sub_scores(self):
                return {"half": self.model_extra["inner"]["half"]}

        @evalflow.metric(sub_scores=["half"])
        def nested(value: float):
            return Nested(score=value, inner={"half": value / 2})
    """
    project.write("plugin.py", own)
    run = project.run_values([42], "thresholds.nested.half.min=30", metric="nested")
    assert "nested 42, nested.half 21" in (run.folder / "report.html").read_text("utf-8")
