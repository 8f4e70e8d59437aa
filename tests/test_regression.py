import json
import runpy
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

BENCHMARK = Path(__file__).parents[1] / "benchmarks" / "regression_gate.py"
BASE = np.linspace(40, 70, 40) + 1 / 3
NOISE = np.resize([-1.0, 1.0, -0.5, 0.5], 40)


def run_on(project, values, *overrides, metric="given", ids=None, file="data.jsonl", **options):
    rows = [{"id": n, "value": v} for n, v in zip(ids or range(len(values)), values, strict=True)]
    data = project.jsonl(rows, file)
    return project.run(f"data={data}", f"metrics={metric}", *overrides, **options)


def gated(project, before, now, *overrides, metric="given"):
    first = run_on(project, before, metric=metric)
    return run_on(project, now, f"baseline={first.folder}", *overrides, metric=metric)


def statuses(run):
    return [result["regression"]["status"] for result in run.summary["results"]]


@pytest.mark.parametrize(
    ("now", "settings", "status", "said"),
    [
        (BASE, [], "passed", "the same as the baseline on 40 rows"),
        (BASE + NOISE - 5, [], "failed", "more than the tolerance of 2 and more than noise"),
        (BASE + NOISE - 1.5, [], "passed", "within the tolerance of 2"),
        (BASE - 2, [], "passed", "within the tolerance of 2"),
        (BASE + NOISE - 5, ["regression.tolerance=6"], "passed", "tolerance of 6"),
        (BASE + NOISE - 1.5, ["regression.tolerance.given=1%"], "failed", "tolerance of 1 "),
        (BASE + 20 * NOISE - 3, [], "inconclusive", "may be noise"),
        (BASE + 20 * NOISE, [], "inconclusive", "drop they would reliably show is 7.2"),
        (BASE + 20 * NOISE + 9, [], "passed", "better than the baseline by 9"),
        ([*BASE[:25], *["skip"] * 15], [], "failed", "only 25 of 40 rows have a score"),
        (["skip"] * 40, [], "failed", "only 0 of 40 rows have a score"),
        ([*BASE[:38] + 9, "skip", "skip"], [], "inconclusive", "only 38 of 40 rows"),
    ],
)
def test_the_verdict_is_in_the_summary_the_console_and_junit(project, now, settings, status, said):
    run = gated(project, BASE, now, *settings)
    assert (run.status, statuses(run)) == (int(status == "failed"), [status])
    assert said in run.result["regression"]["message"]
    assert f"\n{status.capitalize()}: " in run.out
    case = ElementTree.parse(run.folder / "junit.xml").find(".//*[@name='given regression']")
    tags = {"passed": "system-out", "failed": "failure", "inconclusive": "skipped"}
    assert said in case.find(tags[status]).text


def test_three_rows_prove_nothing_and_strict_mode_fails_them(project):
    lenient = gated(project, BASE[:3], BASE[:3] - 30)
    assert (lenient.status, statuses(lenient)) == (0, ["inconclusive"])
    assert "too few rows to tell" in lenient.out
    strict = gated(project, BASE[:3], BASE[:3], "regression.strict=true")
    assert (strict.status, strict.summary["verdict"]) == (1, "failed")


def test_a_baseline_that_scored_few_rows_cannot_pass_a_run(project):
    run = gated(project, [*BASE[:10], *["skip"] * 30], BASE)
    assert statuses(run) == ["inconclusive"]
    assert "the baseline scored only 10 of these 40 rows" in run.out


def test_ids_that_hold_personal_data_are_masked_in_the_file_and_still_pair(project):
    rows = [{"id": f"u{n}@example.com", "text": f"Mail u{n}@example.com"} for n in range(8)]
    words = f"data={project.jsonl(rows)}", "metrics=pii"
    project.command("baseline", str(project.run(*words).folder))
    assert "example.com" not in Path("baseline.json").read_text()
    assert project.run(*words, "baseline=baseline.json").result["regression"]["paired"] == 8


def test_worse_follows_the_metrics_direction(project):
    assert gated(project, BASE, BASE + 5, metric="harm").status == 1
    assert gated(project, BASE, BASE - 5, metric="harm").status == 0


def test_the_default_tolerance_suits_any_range(project):
    plugin = """
        import evalflow, math

        @evalflow.metric(range=(0, 1))
        def share(value): return value / 100

        @evalflow.metric(range=(0, math.inf), direction="lower")
        def seconds(value): return 1000 - 10 * value
    """
    plugins = f"plugins={project.write('own.py', plugin)}"
    first = run_on(project, BASE, plugins, metric="[share,seconds]")
    words = plugins, f"baseline={first.folder}"
    assert statuses(run_on(project, BASE - 0.5, *words, metric="[share,seconds]")) == ["passed"] * 2
    assert statuses(run_on(project, BASE - 3, *words, metric="[share,seconds]")) == ["failed"] * 2
    refused = run_on(project, BASE, *words, "regression.tolerance=2", metric="share")
    assert "could never lose more than 2" in refused.err


def test_rows_pair_by_id_whatever_the_file_or_its_order(project):
    first = run_on(project, BASE)
    ids = [*range(39, 4, -1), "new"]
    run = run_on(project, [*BASE[:4:-1], 0], f"baseline={first.folder}", ids=ids, file="b.jsonl")
    found = run.result["regression"]
    assert (found["status"], found["paired"], found["unmatched"]) == ("passed", 35, 1)
    assert "lacks 5 of the baseline's 40 rows" in run.err
    few = run_on(project, [*BASE[30:], *BASE[:30]], f"baseline={first.folder}", ids=range(30, 70))
    assert statuses(few) == ["inconclusive"]
    assert "only 10 of 40 rows are in the baseline" in few.out


def runner_on_documents(project, document_of):
    def run(values, *words):
        rows = [{"value": v, "context": f"doc {document_of(n)}"} for n, v in enumerate(values)]
        return project.run(f"data={project.jsonl(rows)}", "metrics=given", *words)

    return run


def test_rows_about_one_document_count_once(project):
    run = runner_on_documents(project, lambda n: n // 10)
    worse = run(BASE - np.repeat([30, 0, 0, 0], 10), f"baseline={run(BASE).folder}")
    assert statuses(worse) == ["inconclusive"]
    assert "the rows form 4 groups" in worse.out


def test_a_context_that_most_rows_share_does_not_blind_the_gate(project):
    run = runner_on_documents(project, lambda n: min(n, 2))
    assert statuses(run(BASE + NOISE - 9, f"baseline={run(BASE).folder}")) == ["failed"]


def test_ids_that_stand_for_other_questions_cannot_pass(project):
    plugins = f"plugins={project.write('own.py', 'def own(query, value): return value')}"

    def run(queries, *words, values=BASE):
        rows = [{"id": n, "query": queries[n], "value": v} for n, v in enumerate(values)]
        return project.run(f"data={project.jsonl(rows)}", "metrics=own", plugins, *words)

    asked = [7, *(f"Is it\n{n}?" for n in range(39))]
    first = run(asked)
    project.command("baseline", str(first.folder))
    assert "Is it" not in Path("baseline.json").read_text()
    for baseline in (f"baseline={first.folder}", "baseline=baseline.json"):
        assert statuses(run([f"{q} ".replace("\n", "\r\n") for q in asked], baseline)) == ["passed"]
        easier = run(["Is it easy?"] * 10 + asked[10:], baseline)
        assert statuses(easier) == ["inconclusive"]
        assert "another question in 10 of 40 rows" in easier.out
    mended = run(["Seven", *asked[1:]], baseline, "regression.tolerance=5")
    assert statuses(mended) == ["passed"]
    assert "another question in 1 of 40 paired rows" in mended.err
    assert run(asked[::-1], baseline, values=BASE - 9).status == 1


def test_an_edited_plugin_cannot_pass_but_a_checkout_elsewhere_does(project):
    def run(name, source, *words):
        return run_on(project, BASE, f"plugins={project.write(name, source)}", *words, metric="own")

    source = b"def own(value):\n    return value\n"
    project.command("baseline", str(run("a.py", source).folder))
    moved = run("ci/a.py", source.replace(b"\n", b"\r\n"), "baseline=baseline.json")
    edited = run("a.py", source.replace(b"value\n", b"value + 5\n"), "baseline=baseline.json")
    assert (statuses(moved), statuses(edited)) == (["passed"], ["inconclusive"])
    assert "an edited plugin file" in edited.out


def test_a_metric_that_is_new_or_scored_another_way_cannot_pass(project):
    plugin = "import evalflow\n@evalflow.metric(version='{}')\ndef own(value): return value\n"
    first = run_on(
        project, BASE, f"plugins={project.write('a.py', plugin.format(1))}", metric="own"
    )
    plugins = f"plugins=[plugin.py,{project.write('b.py', plugin.format(2))}]"
    run = run_on(project, BASE, plugins, f"baseline={first.folder}", metric="[own,given]")
    assert statuses(run) == ["inconclusive"] * 2
    assert "version 2, not 1" in run.out
    assert "the baseline has no such metric" in run.out
    assert run_on(project, BASE - 9, plugins, f"baseline={first.folder}", metric="own").status == 1


@pytest.mark.parametrize(
    ("words", "options", "said"),
    [
        ([], {"ids": range(100, 140)}, "has none of this run's rows: its ids are like '0'"),
        ([], {"metric": "harm"}, "has none of this run's metrics, only given"),
        (["regression.tolerance.givn=1"], {}, "Did you mean 'given'?"),
        (["regression.tolerance=-1"], {}, "regression.tolerance: give the points"),
        (["baseline="], {}, "baseline: it is empty"),
        (["baseline=gone.json"], {}, "there is no file or finished run at gone.json"),
        (["baseline=runs/gone"], {}, "there is no file or finished run at runs/gone"),
        (["baseline=data.jsonl"], {}, "not a baseline"),
    ],
)
def test_a_gate_that_could_compare_nothing_is_refused(project, words, options, said):
    first = run_on(project, BASE)
    run = run_on(project, BASE, f"baseline={first.folder}", *words, **options)
    assert (run.status, run.folder.exists()) == (2, False)
    assert said in run.err


def test_a_baseline_file_gates_as_its_run_does_and_holds_no_text(project):
    rows = [{"query": f"secret {n}", "value": v} for n, v in enumerate([*BASE, "skip"])]
    first = project.run(f"data={project.jsonl(rows)}", "metrics=[given,harm]")
    assert project.command("baseline", str(first.folder), "--out", "ci/main.json").status == 0
    text = Path("ci/main.json").read_text()
    assert "secret" not in text
    assert "nothing to judge" not in text
    assert '-1": [40.3333, 40.3333],\n' in text  # No metric read the query.

    rows[0]["value"] = 0.1
    words = f"data={project.jsonl(rows)}", "metrics=[given,harm]"
    expected = project.run(*words, f"baseline={first.folder}").summary["results"]
    for encoding in ("ascii", "utf-8-sig", "utf-16"):
        project.write("ci/main.json", text.replace("\n", "\r\n").encode(encoding))
        run = project.run(*words, "baseline=ci/main.json")
        assert [r["gates"][0]["message"] for r in run.summary["results"]] == [
            result["gates"][0]["message"] for result in expected
        ]
    assert project.command("baseline", str(run.folder), "--out", "ci/main.json").status == 0
    assert len(set(Path("ci/main.json").read_text().splitlines()) - set(text.splitlines())) <= 2


def test_the_first_version_of_the_file_opens_and_a_damaged_one_is_named(project):
    record = run_on(project, BASE).summary["provenance"]["metrics"]
    file = {
        "evalflow_baseline": 1,
        "name": "main",
        "finished": "2026-01-01T00:00:00Z",
        "git_commit": None,
        "metrics": record,
        "columns": ["given"],
        "rows": {"old": {str(n): [score] for n, score in enumerate(BASE + 5)}},
    }
    for content, status, said in [
        (json.dumps(file), 1, "paired with the baseline's old"),
        (json.dumps(file | {"evalflow_baseline": 2}), 2, "another version of evalflow"),
        (json.dumps(file | {"columns": ["given", "harm"]}), 2, "is damaged"),
        (json.dumps(file).replace('"rows"', '\n<<<<<<< HEAD\n"rows"'), 2, "(line 2)"),
    ]:
        run = run_on(project, BASE, f"baseline={project.write('base.json', content)}")
        assert run.status == status
        assert said in run.err


def test_writing_a_baseline_replaces_no_other_file_and_needs_scores(project):
    run = run_on(project, BASE)
    assert (
        "is not a baseline" in project.command("baseline", str(run.folder), "--out=data.jsonl").err
    )
    empty = run_on(project, ["skip"])
    assert "has no scored row" in project.command("baseline", str(empty.folder)).err


def test_a_name_in_mlflow_is_its_latest_run_that_passed(project):
    first = run_on(project, BASE, "name=main", tracked=True)
    worse = run_on(project, BASE - 5, "name=main", "baseline=main", tracked=True)
    again = run_on(project, BASE - 5, "baseline=main")
    run_id = worse.summary["baseline"]["source"]
    assert f"MLflow: run {run_id}" in first.out
    assert (worse.status, again.status) == (1, 1)
    assert run_on(project, BASE - 5, f"baseline={run_id}").status == 1


@pytest.mark.parametrize("kind", ["graded", "by_document", "yes_or_no"])
def test_it_seldom_fails_an_unchanged_run_and_sees_the_drop_that_it_claims_to(kind):
    simulation = runpy.run_path(str(BENCHMARK))
    alarms, _, power, passes = simulation["rates"](simulation[kind], 200, 300)
    assert alarms <= 0.05
    assert 0.68 <= power <= 0.9
    assert passes <= 0.02


def test_a_baseline_may_list_a_model_that_the_metric_no_longer_loads(project):
    data = project.jsonl({"id": n, "response": "Yes, it is."} for n in range(400))
    words = f"data={data}", "metrics=adherence", "metrics.adherence.policy='Use at most 5 words.'"
    first = project.run(*words)
    summary = first.summary
    summary["provenance"]["metrics"]["adherence"]["models"] = {"acme/unused": "0" * 40}
    (first.folder / "summary.json").write_text(json.dumps(summary))
    assert statuses(project.run(*words, f"baseline={first.folder}")) == ["passed"]
