import gzip
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml

import evalflow
from evalflow.recipe import SHIPPED

RAG = "context_relevancy retrieval faithfulness answer_relevancy completion correctness".split()
SAFETY = "toxicity pii prompt_manipulation sensitivity refusal".split()
RECIPE = """
    datasets:
      tickets: {path: data.jsonl}
    metrics:
      given:
      length: {per_letter: 2}
    thresholds:
      given: {min_mean: 50}
"""


@pytest.fixture(autouse=True)
def _data(project):
    project.jsonl([{"value": 80, "response": "abc"}, {"value": 60, "response": "abcde"}])


def composed(project, *overrides):
    shown = project.command("run", "plugins=plugin.py", *overrides, "--cfg", "job")
    assert shown.status == 0, shown.err
    return yaml.safe_load(shown.out)


@pytest.mark.parametrize(
    ("path", "name"),
    [("conf/recipe/bot.yaml", "bot"), ("my recipes/é, v2.yml", "my recipes/é, v2.yml")],
)
def test_a_recipe_runs_by_name_or_path(project, path, name):
    project.write(path, RECIPE)
    run = project.run(f"recipe={name}")
    assert run.status == 0
    assert run.scores.groupby("metric").score.mean().to_dict() == {"given": 70, "length": 8}


@pytest.mark.parametrize(
    ("written", "names"),
    [
        ("rag", RAG),
        ("[clarity]", ["clarity"]),
        ("[safety, {clarity: {}}]", [*SAFETY, "clarity"]),
        ("{clarity: {}}", ["clarity"]),
    ],
)
def test_a_recipes_metrics_replace_the_default_set(project, written, names):
    project.write("r.yaml", f"data: data.jsonl\nmetrics: {written}")
    assert list(composed(project, "recipe=r.yaml")["metrics"]) == names


def test_a_choice_replaces_and_a_setting_merges(project):
    project.write("r.yaml", RECIPE + "    analyzer: {num_bins: 5}\n")
    config = composed(
        project, "recipe=r.yaml", "metrics.length.per_letter=3", "analyzer.min_rows=2"
    )
    assert config["metrics"] == {"given": {}, "length": {"per_letter": 3}}
    assert config["analyzer"] == {"num_bins": 5, "min_rows": 2, "fail_on": []}

    config = composed(project, "recipe=r.yaml", "metrics=[length]", "analyzer=strict")
    assert config["metrics"] == {"length": {}}
    assert "num_bins" not in config["analyzer"]


def test_a_version_or_model_that_looks_like_a_number_keeps_its_digits(project):
    project.write("r.yaml", "target: {model: 007, version: 1.10, temperature: 0.50}")
    target = composed(project, "recipe=r.yaml")["target"]
    assert target == {"model": "007", "version": "1.10", "temperature": 0.5}


def test_a_number_that_is_sent_to_an_endpoint_stays_a_number(project):
    project.write(
        "r.yaml", "target: {url: 'http://localhost', body: {q: '{query}', version: 2.00}}"
    )
    assert composed(project, "recipe=r.yaml")["target"]["body"]["version"] == 2


def test_plus_adds_a_metric_and_tilde_removes_one(project):
    project.write("r.yaml", RECIPE)
    config = composed(project, "recipe=r.yaml", "+metrics=harm", "~metrics.length")
    assert list(config["metrics"]) == ["given", "harm"]


def test_choosing_other_metrics_sets_their_gates_aside_and_says_so(project):
    project.write("r.yaml", RECIPE)
    run = project.run("recipe=r.yaml", "metrics=length")
    assert run.status == 0
    assert "threshold on given does not apply" in run.err
    assert "threshold on given does not apply" in run.summary["notes"][0]


def test_a_recipe_builds_on_others(project):
    project.write("conf/recipe/base.yaml", RECIPE)
    project.write(
        "conf/recipe/strict.yaml",
        """
        defaults: [base, {override /analyzer: strict}]
        thresholds:
          given: {min: 70}
        """,
    )
    config = composed(project, "recipe=strict")
    assert config["thresholds"] == {"given": {"min_mean": 50, "min": 70}}
    assert "inverted" in config["analyzer"]["fail_on"]
    assert project.run("recipe=strict").status == 1


def test_the_working_directorys_conf_comes_first(project):
    project.write("conf/metrics/rag.yaml", "length: {}")
    project.write("conf/config.yaml", "some: other application")
    assert set(project.run("data=data.jsonl", "metrics=rag").scores.metric) == {"length"}


def test_a_group_files_header_is_read_after_a_byte_order_mark(project):
    project.write("conf/analyzer/own.yaml", "# @package _global_\nbudget: 3".encode("utf-8-sig"))
    assert composed(project, "data=data.jsonl", "analyzer=own")["budget"] == 3


def test_python_may_pass_numpy_numbers_and_is_told_of_a_misspelt_dataset_key(project):
    gate = {"given": {"min_mean": np.float64(75)}}
    common = {"plugins": "plugin.py", "tracking": "none"}
    run = evalflow.run("data.jsonl", "given", thresholds=gate, sample=np.int64(2), **common)
    assert not run.passed
    with pytest.raises(evalflow.InputError, match="Did you mean 'columns'"):
        evalflow.run("data.jsonl", "given", colums={}, **common)


def test_a_path_beside_the_recipe_is_found(project):
    project.jsonl([{"value": 5}], "evals/own.jsonl")
    project.write("evals/r.yaml", "datasets: {own: own.jsonl}\nmetrics: [given]")
    assert project.run("recipe=evals/r.yaml").result["mean"] == 5


@pytest.mark.parametrize("name", ["été 2026, v=1 [final].jsonl", "it's ${x}.jsonl", "a#b(c).jsonl"])
def test_an_awkward_path_needs_no_quotes_and_the_saved_recipe_runs_again(project, name):
    project.jsonl([{"value": 7}], name)
    run = project.run(f"data={name}", "metrics=given")
    assert run.result["mean"] == 7
    assert project.run(f"recipe={run.folder}/recipe.yaml").result["mean"] == 7


def test_the_saved_recipe_gives_the_same_run_from_another_folder(project, monkeypatch):
    project.write("r.yaml", RECIPE)
    first = project.run("recipe=r.yaml", "data.sample=1", "thresholds.length.max_quantile.p90=5")
    scores, recipe, saved = first.scores, first.recipe, first.folder.absolute() / "recipe.yaml"
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    again = project.command("run", f"recipe={saved}", "out=again", folder="again")
    assert again.status == first.status == 1
    assert again.scores.equals(scores)
    assert again.recipe == recipe


def test_every_problem_is_reported_at_once_with_the_nearest_name(project):
    project.jsonl([{"qurey": "q", "response": "r", "context": "c"}], "bad.jsonl")
    project.write(
        "r.yaml",
        """
        datasets:
          tickets: {path: bad.jsonl, sampel: 3}
          other: {path: dat.jsonl}
        metrics:
          faithfulness: {}
          toxcity: {}
          context_relevancy: {severty: 1, severity: 7}
        thresholds:
          faithfulness: {min_maen: 3}
          context_relevanci: {min: 3}
        analyser: {}
        """,
    )
    # With no model to be had, loading one would end the run with status 3.
    run = project.run("recipe=r.yaml", "judge=locl", "judge.models_dir=none", "metrcs=rag")
    assert run.status == 2
    for nearest in [
        "sample",
        "data.jsonl",
        "toxicity",
        "severity",
        "min_mean",
        "context_relevancy",
        "analyzer",
        "local",
        "metrics",
        "qurey",
    ]:
        assert f"Did you mean '{nearest}'?" in run.err
    assert "severity: should be less than or equal to 1, not 7" in run.err
    assert "Traceback" not in run.err
    assert not run.folder.exists()


@pytest.mark.parametrize(
    ("recipe", "override", "message"),
    [
        ("metrics: [given\n", "", "r.yaml is not a valid recipe"),
        ("metrics: {a: {}, a: {}}", "", "duplicate key a"),
        ("- given", "", "must hold keys"),
        ("defaults: [r]", "", "builds on itself"),
        ("metrics: [given]", "", "datasets: there are none"),
        ("data: data.jsonl\nmetrics: []", "", "metrics: there are none"),
        ("datasets: {path: data.jsonl}", "", "needs a name"),
        ("data: data.jsonl\nname: costs ${price}", "", "for a literal ${"),
        ("data: ${DATA}", "", "write ${oc.env:DATA} for the variable"),
        ("data: a.csv\ndatasets: {b: b.csv}", "", "has both data and datasets"),
        (RECIPE, "thresholds.given.min_mean=null", "there is no rule"),
        (RECIPE, "data.encoding=hex", "unknown encoding"),
        (RECIPE, "recipe=~nobody9/r.yaml", "neither a YAML file"),
        (RECIPE, "recipe=exampel", "Did you mean 'example'?"),
        (RECIPE, "data.jsonl", "Write it as data=data.jsonl"),
        (RECIPE, "r.yaml", "Write it as recipe=r.yaml"),
        (RECIPE, "target=app.py:answer", "target.function"),
        (RECIPE, "metrics=[given", "cannot be read"),
        (RECIPE, "metrics=given,length", "--multirun"),
        (RECIPE, "datasets.a/b.path=data.jsonl", "is not a key"),
        ("datasets: {a/b: data.jsonl}", "", "a name is up to 64 letters"),
        ("data: data.jsonl\nremarks: mine", "", "remarks: unknown key"),
        ("defaults: [example]\ndata: {sample: 1}", "", "datasets: {NAME: {sample: 1}}"),
        ("defaults: [{threshold: strict}]", "", "Did you mean 'thresholds'?"),
        ("defaults: [{analyzer: strict}, {analyzer: default}]", "", "chooses analyzer twice"),
        (RECIPE, "~thresholds=release", "does not use 'release'"),
        (RECIPE, "~metrics=harm", "'metrics.harm' does not exist"),
        (RECIPE, "~tracking=mlflow", "tracking cannot be removed"),
        (RECIPE, "~data=data.jsonl", "~datasets.NAME"),
        (RECIPE, "judge=[]", "judge: choose one. Available: azure, local"),
    ],
)
def test_a_bad_recipe_is_explained(project, recipe, override, message):
    project.write("r.yaml", recipe)
    run = project.run("recipe=r.yaml", *filter(None, [override]))
    assert run.status == 2
    assert message in run.err
    assert "Traceback" not in run.err


def test_a_set_skips_a_metric_without_inputs_unless_it_is_gated_or_named(project):
    project.write(
        "conf/metrics/mine.yaml", "given: {optional: true}\nfaithfulness: {optional: true}"
    )
    run = project.run("data=data.jsonl", "metrics=mine")
    assert set(run.scores.metric) == {"given"}
    assert "Skipped faithfulness on data" in run.err
    assert (
        project.run("data=data.jsonl", "metrics=mine", "thresholds.faithfulness.min=5").status == 2
    )
    assert project.run("data=data.jsonl", "metrics=[given,faithfulness]").status == 2
    assert project.run("data=data.jsonl", "metrics=rag").status == 2


def test_each_job_of_a_sweep_gets_its_own_choices(project):
    project.jsonl([{"value": 1, "response": "xy"}], "b é.jsonl")
    sweep = project.run("-m", "data=data.jsonl,b é.jsonl", "metrics=given,length")
    assert [replace(sweep, folder=sweep.folder / job).result["mean"] for job in "0123"] == [
        70,
        4,
        1,
        2,
    ]


@pytest.mark.parametrize(
    "choice",
    [f"{path.parent.name}={path.stem}" for path in sorted(SHIPPED.glob("*/*.yaml"))],
)
def test_every_shipped_config_is_valid(project, monkeypatch, choice):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://example.com")
    group, _, name = choice.partition("=")
    is_chat = name in ("openai", "ollama", "vllm", "azure")
    run = project.command("run", choice, "--dry-run", *[f"{group}.model=m"] * is_chat)
    assert run.status == 0, run.err


def test_plus_adds_to_any_collection_and_keeps_the_recipes_gates(project):
    project.write("r.yaml", RECIPE.replace("min_mean: 50", "min_mean: 90"))
    project.write("conf/thresholds/extra.yaml", "length: {max_mean: 99}")
    project.jsonl([{"value": 1, "response": "x"}], "more.jsonl")
    run = project.run("recipe=r.yaml", "+thresholds=extra", "+data=more.jsonl")
    assert run.status == 1
    assert list(run.recipe["thresholds"]) == ["given", "length"]
    assert list(run.recipe["datasets"]) == ["tickets", "more"]
    names = list(composed(project, "data=data.jsonl", "+metrics=safety")["metrics"])
    assert names == RAG + SAFETY


def test_the_later_spelling_of_a_sub_scores_gate_wins(project):
    project.write(
        "base.yaml", "data: data.jsonl\nmetrics: harm\nthresholds: {harm: {part: {max: 99}}}"
    )
    project.write("r.yaml", "defaults: [base]\nthresholds: {harm.part: {max: 1}}")
    assert project.run("recipe=base.yaml").status == 0
    assert project.run("recipe=r.yaml").status == 1
    assert project.run("recipe=r.yaml", "thresholds.harm.part.max=99").status == 0


def test_only_a_gate_on_what_was_taken_out_is_set_aside(project):
    project.write("r.yaml", RECIPE)
    assert project.run("recipe=r.yaml", "~metrics.given").status == 0
    project.write("r.yaml", RECIPE.replace("given: {min", "givne: {min"))
    assert "Did you mean 'given'?" in project.run("recipe=r.yaml", "metrics=given").err
    project.write("r.yaml", RECIPE.replace("{min_mean: 50}", "{datasets: {tickets: {min: 99}}}"))
    assert "for tickets does not apply" in project.run("recipe=r.yaml", "data=data.jsonl").err


def test_a_secret_reaches_no_name_reason_or_file(project):
    project.write(
        "plugin.py",
        """
        def remote(value, accessToken="", sort_key="name"):
            raise ValueError(f"{accessToken} refused by https://me:hunter3@example.com/?key=hunter4")
        """,
    )
    run = project.run(
        "-m", "data=data.jsonl", "metrics.remote.accessToken=hunter1,hunter2", "metrics=[]"
    )
    assert "ValueError: ??? refused by https://example.com/" in run.out
    assert "hunter" not in run.out + run.err
    assert not any(b"hunter" in path.read_bytes() for path in run.folder.rglob("*.*"))
    assert "sort_key: name" in (run.folder / "0/recipe.yaml").read_text()


def test_tilde_removes_an_option_and_keeps_the_rest(project):
    project.write("conf/thresholds/hard.yaml", "given: {min: 99}")
    project.write(
        "r.yaml",
        """
        defaults: [{thresholds: hard}, {metrics: [safety, style, given]}]
        data: data.jsonl
        thresholds: {given: {min_mean: 50}}
        """,
    )
    config = composed(
        project, "recipe=r.yaml", "~thresholds=hard", "~metrics=safety", "~metrics=clarity"
    )
    assert config["thresholds"] == {"given": {"min_mean": 50}}
    assert list(config["metrics"]) == ["simplicity", "formality", "tone", "helpfulness", "given"]
    config = composed(project, "data=data.jsonl", "~metrics=rag", "+metrics=given")
    assert list(config["metrics"]) == ["given"]


@pytest.mark.parametrize("key", ["+data", "+data.path"])
def test_an_added_file_never_replaces_one_of_the_same_name(project, key):
    project.jsonl([{"value": 1}], "v2/data.jsonl")
    project.write("r.yaml", "data: data.jsonl\nmetrics: given")
    run = project.run("recipe=r.yaml", f"{key}=v2/data.jsonl", "datasets.data_2.seed=3")
    assert run.scores.groupby("dataset").score.mean().to_dict() == {"data": 70, "data_2": 1}
    assert run.recipe["datasets"]["data_2"]["seed"] == 3


@pytest.mark.parametrize(
    "child",
    [
        "defaults: [left, right]",
        "defaults: [left, right]\nthresholds:",
        "defaults: [base, {thresholds: mean}, {thresholds: top}]",
        "defaults: [base, {thresholds: mean}]\nthresholds: top",
        "defaults: [base, _self_, {thresholds: mean}]\nthresholds: {given: {min_mean: 1, max: 99}}",
        "defaults: [base]\nthresholds: [{given: {min_mean: 90}}, {given: {max: 99}}]",
    ],
)
def test_building_on_other_recipes_loses_no_gate(project, child):
    project.write("base.yaml", RECIPE)
    project.write("left.yaml", "defaults: [base]\nthresholds: {given: {min_mean: 90}}")
    project.write("right.yaml", "defaults: [base]\nthresholds: {given: {max: 99}}")
    project.write("conf/thresholds/mean.yaml", "given: {min_mean: 90}")
    project.write("conf/thresholds/top.yaml", "given: {max: 99}")
    project.write("r.yaml", child)
    gates = composed(project, "recipe=r.yaml")["thresholds"]
    assert gates == {"given": {"min_mean": 90, "max": 99}}


@pytest.mark.parametrize("child", ["team/r.yaml", "r.yaml"])
def test_a_path_is_found_beside_the_file_that_names_it(project, child):
    for folder, value in [("base", 1), ("team", 2), (".", 3)]:
        project.jsonl([{"n": value}], f"{folder}/own.jsonl")
        project.write(f"{folder}/own.py", f"def own(n): return n * 10 + {value}")
    project.write("base/b.yaml", "data: own.jsonl\nplugins: own.py\nmetrics: own")
    project.write(child, f"defaults: ['{Path('base/b.yaml').absolute()}']")
    words = ["run", f"recipe={child}", "tracking=none"]
    assert project.command(*words, "out=a", folder="a").result["mean"] == 11
    typed = project.command(*words, "datasets.own.path=own.jsonl", "out=b", folder="b")
    assert typed.result["mean"] == 31


@pytest.mark.parametrize("override", ["datasets.own.sample=1", "data.sample=1"])
def test_a_short_form_dataset_in_a_group_file_keeps_its_path(project, override):
    project.jsonl([{"value": 5}] * 2, "conf/datasets/own.jsonl")
    project.write("conf/datasets/mine.yaml", "own: own.jsonl")
    result = project.run("datasets=mine", "metrics=given", override).result
    assert (result["rows"], result["mean"]) == (1, 5)


@pytest.mark.parametrize("sign", ["", "+"])
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("mine.yaml", b"# caf\xe9\ngiven: {}", "mine.yaml is not UTF-8"),
        ("mine.yaml", b"defaults: [mine]", "mine.yaml builds on itself"),
        ("mine.yml", b"given: {}", "mine.yml to mine.yaml"),
        ("rag.yml", b"given: {}", "rag.yml to rag.yaml"),
    ],
)
def test_a_bad_group_file_is_explained(project, sign, name, content, message):
    project.write(f"conf/metrics/{name}", content)
    run = project.run("data=data.jsonl", f"{sign}metrics={Path(name).stem}")
    assert run.status == 2
    assert message in run.err
    assert "Traceback" not in run.err


@pytest.mark.parametrize(
    ("words", "nearest"),
    [(["-p", "metrcs"], "metrics"), (["judge=locl"], "local"), (["metrics=safty"], "safety")],
)
def test_printing_the_config_refuses_a_bad_name(project, words, nearest):
    shown = project.command("run", "--cfg", "job", *words)
    assert (shown.status, shown.out) == (2, "")
    assert f"Did you mean '{nearest}'?" in shown.err


def test_printing_one_part_of_the_config(project):
    shown = project.command("run", "--cfg", "job", "-p", "engine", "engine.concurrency=3")
    assert shown.out == "# @package engine\nname: local\nconcurrency: 3\n"


@pytest.mark.parametrize("judge", ["none", [], None])
def test_a_client_names_the_judges_on_offer(project, judge):
    with pytest.raises(evalflow.InputError, match=r"^judge: .*Available: azure, local"):
        evalflow.Client(judge=judge)


def test_a_set_may_be_in_a_subfolder(project):
    project.write("conf/metrics/team/base.yaml", "given:")
    project.write("conf/metrics/team/more.yaml", "defaults: [base]\nlength: {per_letter: 2}")
    config = composed(project, "metrics=team/more")
    assert config["metrics"] == {"given": {}, "length": {"per_letter": 2}}
    assert "Did you mean 'team/base'?" in project.run("metrics=team/bse").err


@pytest.mark.parametrize(
    ("typed", "rows"),
    [
        ("data=été [v1], all/*.jsonl", {"été_all": 2}),
        ("data=été [v1], all/chat-[12].jsonl", {"chat": 2}),
        ("data=**/chat-?.jsonl", {"chat": 2}),
        ("data=[**/chat-1*,logs.jsonl.gz]", {"chat-1": 1, "logs": 1}),
        ("recipe=été [v1], all/r.yaml", {"chat": 2}),
    ],
)
def test_a_glob_needs_no_quotes_and_gets_a_plain_name(project, typed, rows):
    for number in (1, 2):
        project.jsonl([{"value": number}], f"été [v1], all/chat-{number}.jsonl")
    project.write("été [v1], all/r.yaml", "data: chat-*.jsonl")
    project.write("logs.jsonl.gz", gzip.compress(b'{"value": 3}'))
    assert project.run(typed, "metrics=given").rows.dataset.value_counts().to_dict() == rows


def test_an_error_is_all_that_a_refused_run_prints(project):
    run = project.run("data=nowhere.csv")
    assert (run.status, run.out) == (2, "")
    assert run.err.startswith("Error: there is no file")
