import json

import pytest

import evalflow


def test_the_public_names_all_exist():
    assert all(getattr(evalflow, name) for name in evalflow.__all__)
    assert not hasattr(evalflow, "Registry")


def test_plain_functions_are_metrics(project):
    project.write(
        "plugin.py",
        """
        import asyncio
        from textwrap import shorten

        import numpy

        import evalflow

        def _helper(): ...

        def whole_row(row):
            return len(row["Bot Answer"]) + row.get("absent", 0)

        async def awaited(row):
            await asyncio.sleep(0)
            return numpy.float32(12.5)

        def yes(bot_answer, word="ab"):
            return word in bot_answer

        @evalflow.metric(range=(0, 1), sub_scores=["style"])
        def detailed(row):
            return {"score": 0.5, "style": True, "why": numpy.arange(2)}
        """,
    )
    rows = project.score("[whole_row,awaited,yes,detailed]", [{"Bot Answer": "abc"}])
    assert [row.score for row in rows] == [3, 12.5, 100, 0.5]
    assert rows[3].result == {
        "score": 0.5,
        "scores": [{"label": "style", "score": 1}],
        "why": [0, 1],
    }
    listed = project.command("metrics", "plugin.py").out
    assert "whole_row" in listed
    assert "_helper" not in listed
    assert "shorten" not in listed


def test_metrics_lists_inputs_settings_and_direction(project):
    listed = " ".join(project.command("metrics").out.split())
    assert "inputs query, response, context" in listed
    assert "inputs text settings severity=1.0 score 0 to 100, lower is better" in listed


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ("request = None", "request must be set to a subclass of evalflow.Request"),
        ("direction = 'up'", "direction must be 'higher', 'lower' or 'neither', not 'up'"),
        ("range = (5, 1)", "range must be (lowest, highest)"),
        ("batch_size = 0", "batch_size must be 1 or more"),
    ],
)
def test_a_mistake_in_a_class_is_reported_before_the_run(project, declared, message):
    source = f"""
        import evalflow
        class Mine(evalflow.ModelMetric):
            request = evalflow.Request
            {declared}
            def score(self, requests, models): ...
        """
    project.write("plugin.py", source)
    run = project.run_values([1], metric="Mine")
    assert message in run.err
    assert "Traceback" not in run.err


def test_one_sub_score_may_be_named_without_a_list(project):
    source = """
        import evalflow
        @evalflow.metric(sub_scores="part")
        def given(value):
            return {"score": value, "part": 2}
        """
    project.write("plugin.py", source)
    assert project.run_values([1], "thresholds={given.part: {min: 2}}").status == 0


def test_an_installed_package_adds_a_metric(project, monkeypatch):
    project.write("site/acme.py", "def half(value): return value / 2")
    project.write("site/acme-1.dist-info/METADATA", "Name: acme\nVersion: 1")
    project.write("site/acme-1.dist-info/entry_points.txt", "[evalflow.metrics]\nhalf = acme:half")
    monkeypatch.syspath_prepend("site")
    run = project.run_values([30], metric="half")
    assert run.result["mean"] == 15
    assert run.summary["provenance"]["metrics"]["half"]["origin"] == "acme"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def toxicity(row): return 1", "defined by both evalflow and"),
        ("\nimport nonesuch", "plugin.py, line 2 could not be loaded: ModuleNotFoundError"),
        ("def broken(:", "SyntaxError"),
    ],
)
def test_a_bad_plugin_is_reported(project, source, message):
    project.write("plugin.py", source)
    run = project.run_values([1], metric="toxicity")
    assert run.status == 2
    assert message in run.err


def test_a_metric_cannot_change_the_row_for_another(project):
    project.write("plugin.py", "def pop(row): return row['items'].pop()")
    rows = project.score("pop", [{"items": [1, 2]}], "metrics.again.use=pop")
    assert [row.score for row in rows] == [2, 2]


def test_a_setting_is_not_taken_from_a_column_unless_asked(project):
    rows = [{"response": "ab", "per_letter": 10}]
    assert project.score("length", rows)[0].score == 2
    assert (
        project.score("length", rows, "metrics.length.columns.per_letter=per_letter")[0].score == 20
    )


def test_an_input_can_be_a_constant_typed_as_prose(project):
    [row] = project.score("length", [{"other": 1}], "metrics.length.response=Don't, é!")
    assert json.dumps(row.result) == '{"score": 9.0}'


KEYED = """
    def keyed(value, api_key="hunter1", url="https://me:hunter2@example.com", options: dict = {}):
        return 1
"""


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({"openai_key": "hunter", "azureKey": "hunter", "sort_key": "name"}, "name"),
        ({"api_keys": ["hunter"], "auth": ["me", "hunter"], "author": "Ann"}, "Ann"),
        ({"pwd": "hunter", "headers": {"Cookie": "id=hunter", "Accept": "a/b"}}, "a/b"),
        ({"key": "sk-hunter-4f9a81c2", "monkey": "Bobo"}, "Bobo"),
        ({"url": "https://example.com/a?X-Amz-Signature=hunter&page=2"}, "page=2"),
        ({"url": "postgres://me:hun/ter/hunter@example.com/db"}, "postgres://example.com/db"),
        ({"token": "hunter333", "header": "Bearer ${.token}"}, "header: ???"),
        ({"url": "https://example.com:8080/@ann"}, "https://example.com:8080/@ann"),
    ],
)
def test_the_saved_recipe_holds_no_secret(project, options, kept):
    project.write("plugin.py", KEYED)
    project.write("r.yaml", json.dumps({"metrics": {"keyed": {"options": options}}}))
    run = project.run("recipe=r.yaml", f"data={project.jsonl([{'value': 1}])}")
    saved = (run.folder / "recipe.yaml").read_text()
    assert "hunter" not in saved
    assert kept in saved


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("--cfg job", 0, "api_key: ${oc.env:KEY}"),
        ("--cfg job --resolve", 0, "api_key: ???"),
        ("--cfg job --resolve -p metrics.keyed.api_key", 0, "???"),
        ("--cfg all metrics.keyed.api_key=hunter5", 0, "api_key: ???"),
        ("--info all metrics.keyed.api_key=hunter5", 0, "api_key: ???"),
        ("metrics.keyed.options=[hunter5]", 2, "options: should be a valid dictionary, not a list"),
        ("metrics.keyed.api_key=hunter5,hunter6", 2, "--multirun"),
        ("metrics.keyed.api_key=[hunter5", 2, "cannot be read"),
    ],
)
def test_no_secret_is_printed(project, monkeypatch, words, status, said):
    monkeypatch.setenv("KEY", "hunter333")
    project.write("plugin.py", KEYED)
    project.write(
        "r.yaml",
        f"""
        data: {project.jsonl([{"value": 1}])}
        plugins: plugin.py
        metrics:
          keyed:
            api_key: ${{oc.env:KEY}}
            url: https://example.com/${{.api_key}}
        tracking: {{uri: "https://me:hunter4@example.com", enabled: false}}
        """,
    )
    # In a process of its own, since --info sets up logging.
    shown = project.process("run", "recipe=r.yaml", *words.split())
    assert shown.returncode == status
    assert said in shown.stdout + shown.stderr
    assert "hunter" not in shown.stdout + shown.stderr


def test_metrics_lists_no_secret_default(project):
    project.write("plugin.py", KEYED)
    listed = project.command("metrics", "plugin.py").out
    assert 'api_key="???", url="https://example.com"' in listed


def test_the_saved_recipe_runs_again_whatever_a_metrics_defaults(project):
    project.write(
        "plugin.py",
        """
        import re

        def odd(
            row, key="id", pattern=re.compile("a+"), words=frozenset("b"), clean=str.strip,
            by_size={1: 2}, unset: str = None, top=float("inf"), api_key="hunter", limit=3,
        ):
            found = pattern.findall(clean(row[key]))
            return len(found) + len(words | {"c"}) + by_size[1] + len(api_key) + min(top, limit)
        """,
    )
    first = project.run_values(["a b a"], "metrics.odd.key=value", metric="odd")
    assert first.recipe["metrics"]["odd"] == {"key": "value", "limit": 3}
    again = project.run(f"recipe={first.folder}/recipe.yaml")
    assert again.result["mean"] == first.result["mean"] == 15
