"""Agreement, the corrected mean and calibration, through the command line."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

LABELS = np.linspace(0, 1, 60)
PLUGIN = """
import evalflow

@evalflow.metric(version="{version}", sub_scores=["part"])
def judge(value: float, response: str, floor: float = 0):
    return dict(score=max(value, floor), part=value)
"""


@pytest.fixture
def judged(project):
    """Run a judge that ranks the rows well, but harshly."""
    project.write("plugin.py", PLUGIN.format(version=1))

    def run(*overrides, scores=LABELS**3, labels=LABELS, lengths=(1,) * 60, **options):
        rows = [
            {"id": f"r{n}", "value": 100 * score, "response": "x" * size, "expected_score": label}
            for n, (score, label, size) in enumerate(zip(scores, labels, lengths, strict=True))
        ]
        return project.run(f"data={project.jsonl(rows)}", "metrics=judge", *overrides, **options)

    return run


def test_agreement_and_the_corrected_mean_reach_every_report(judged, project):
    from mlflow import MlflowClient

    some = [None if n % 2 else label for n, label in enumerate(LABELS)]
    assert judged(labels=some).result["corrected_mean"] is None
    run = judged("data.label_sample=random", labels=some, tracked=True)
    low, high = run.result["corrected_mean"]["interval"]
    assert run.result["mean"] < low < 50 < high
    worst = run.result["distribution"]["agreement"]["disagreements"][0]["row_id"]
    for text in (run.out, (run.folder / "report.html").read_text("utf-8")):
        assert all(x in text.lower() for x in ("kendall", "corrected mean", "harshness", worst))

    [run_id] = re.findall(r"MLflow: run (\w+)", run.out)
    logged = MlflowClient(f"sqlite:///{Path('runs/mlflow.db').absolute()}").get_run(run_id).data
    assert logged.metrics["judge/corrected_mean_low"] == low
    assert logged.metrics["judge/label_auc_low"] < logged.metrics["judge/label_auc"] == 1
    assert project.command("calibrate", run_id).out == project.command("calibrate", "out1").out
    assert len(list(Path("calibrations").iterdir())) == 1
    assert "there is no MLflow run" in project.command("calibrate", "0" * 32).err


def test_gates_on_agreement_never_pass_unchecked(judged, project):
    run = judged("analyzer.min_agreement=0.9", "analyzer.max_disagreement.mae=0.1")
    assert (run.status, [gate["passed"] for gate in run.result["gates"]]) == (1, [True, False])
    few = judged("analyzer.min_agreement.auc=0.5", labels=[0, *[None] * 58, 1])
    assert few.status == 1
    assert "it takes 20 scored rows with a label, and there are 2" in few.out
    assert judged("analyzer.min_agreement.auc=0.5", labels=[1] * 60).status == 1
    none = project.run_values(
        [1], "analyzer.min_agreement=0.5", "metrics=judge", "data.columns.response=value"
    )
    assert none.status == 2
    assert "no metric has labels" in none.err


def test_leniency_fails_no_run_without_labels(judged):
    run = judged(
        "analyzer.fail_on=[leniency,saturation]", scores=0.9 + LABELS / 10, labels=[None] * 60
    )
    assert "leniency" in [flag["code"] for flag in run.result["flags"]]
    assert [gate["rule"] for gate in run.result["gates"]] == ["flag.saturation"]
    assert "analyzer.fail_on cannot check leniency." in run.out


def test_a_metric_that_has_no_labels_beside_one_that_has_is_named(judged):
    run = judged("metrics.other.use=judge", "data.labels.judge=expected_score", "analyzer=strict")
    assert "cannot check inverted, unrelated, leniency, harshness for other on data." in run.err


def test_a_run_measures_the_judged_texts(judged):
    lengths = np.tile([10, 200, 900], 20)
    run = judged(scores=0.7 * LABELS + lengths / 3000, lengths=lengths)
    assert [flag["code"] for flag in run.result["flags"]] == ["length_bias"]


def test_a_calibration_is_applied_and_can_be_fitted_again(judged, project):
    raw = judged()
    fitted = project.command("calibrate", str(raw.folder), "--out", "conf/recipe/map.json")
    assert "Suggested pass mark: min 50 on calibrated scores" in fitted.out
    project.write("conf/recipe/r.yaml", "metrics: {judge: {calibration: map.json, floor: 0.0}}")
    run = project.run("recipe=r", "data=data.jsonl")
    assert run.scores.score.tolist() == pytest.approx(100 * LABELS, abs=1e-4)
    assert [json.loads(r)["raw_score"] for r in run.scores.result] == raw.scores.score.tolist()
    assert "was fitted on data" in run.err
    assert project.run(f"recipe={run.folder}/recipe.yaml").result["mean"] == run.result["mean"]

    project.command("calibrate", str(run.folder), "--out", "again.json")
    assert Path("again.json").read_bytes() == Path("conf/recipe/map.json").read_bytes()
    assert project.command("calibrate", str(run.folder), "--out", "plugin.py").status == 2


def test_gates_that_a_calibration_misses_or_disarms_are_named(judged, project):
    project.command("calibrate", str(judged(labels=0.2 + 0.6 * LABELS).folder), "--out", "map.json")
    rules = (f"thresholds.judge.{rule}" for rule in ("max=90", "min_mean=30", "part.max=50"))
    notes = judged("metrics.judge.calibration=map.json", *rules).err
    assert "every score passes max 90, since calibrated scores run only from 20 to 80" in notes
    assert "thresholds.judge.part tests raw scores" in notes
    assert "min_mean" not in notes


def test_a_calibration_is_refused_for_anything_else(judged, project):
    project.command("calibrate", str(judged().folder), "--out", "map.json")

    def refusal(*overrides, file="map.json"):
        run = judged(f"metrics.judge.calibration={file}", *overrides)
        assert run.status == 2
        return run.err

    assert "another setting of floor" in refusal("metrics.judge.floor=5")
    assert "not a calibration (line " in refusal(file="plugin.py")
    saved = Path("map.json").read_text("utf-8")
    assert "plugin.py" not in saved
    project.write("edited.json", saved.replace('"rows": 60', '"rows": null').encode("utf-16"))
    assert "(rows: Input should be" in refusal(file="edited.json")
    assert "cannot be read" in refusal(file="missing.json")
    project.write("plugin.py", PLUGIN.format(version=22))
    assert "this run has version 22, not 1" in refusal()


def test_a_calibration_is_refused_for_another_judge(project, server):
    texts = ["The cat sat.", "Obfuscatory sesquipedalian verbiage."]
    data = project.jsonl({"text": texts[n % 2], "expected_score": 1 - n % 2} for n in range(20))
    words = [f"data={data}", "metrics=simplicity"]
    project.command("calibrate", str(project.run(*words).folder), "--out", "map.json")
    judge = ["judge=openai", f"judge.base_url={server.url}", "judge.model=m"]
    run = project.run(*words, "metrics.simplicity.calibration=map.json", *judge)
    assert run.status == 2
    assert "the judge openai (m), not local" in run.err

    file = json.loads(Path("map.json").read_bytes())
    for model, reason in [("other", "(m), not openai (other)"), ("m", "another rubric, address")]:
        file["fitted_for"] |= {"judge": "openai", "judge_model": model, "models": {}}
        file["fitted_for"]["judge_digest"] = "other"
        project.write("map.json", json.dumps(file))
        assert reason in project.run(*words, "metrics.simplicity.calibration=map.json", *judge).err


def test_what_cannot_be_calibrated(judged, project):
    for folder, reason in [
        (judged(labels=[None] * 60).folder, "no scored row of this run has a label"),
        (judged(labels=[1, 0] + [None] * 58).folder, "takes 20 scored rows"),
        (judged(labels=1 - LABELS).folder, "inverted"),
        (".", "holds no finished run"),
        ("nowhere", "neither a run folder nor"),
    ]:
        refused = project.command("calibrate", str(folder))
        assert (refused.status, reason in refused.err) == (2, True)


def test_a_summary_without_the_newer_fields_still_opens(judged, project):
    run = judged()
    summary = run.summary
    [result], record = summary["results"], summary["provenance"]["metrics"]["judge"]
    shape, first = result["distribution"], ("count", "mean_error", "mae", "spearman")
    shape["agreement"] = {key: shape["agreement"][key] for key in (*first, "calibration_curve")}
    del result["corrected_mean"], result["notes"], record["settings"], record["calibration"]
    (run.folder / "summary.json").write_text(json.dumps(summary))
    assert project.command("calibrate", str(run.folder), "--out", "map.json").status == 0
    assert "they are not checked" in judged("metrics.judge.calibration=map.json").err
