"""Metrics that a recipe defines with a rubric."""

import json

import pytest
import yaml
from server import chat
from test_llm_judge import LINES, LONG, shown

ROW = {"query": "My dog died.", "response": "I am so sorry."}
EMPATHY = {"inputs": ["query", "response"], "rubric": "1 is cold, 5 is warm.", "scale": [1, 5]}


@pytest.fixture
def run(project, server):
    def run(entry, *overrides, rows=(ROW,), **recipe):
        judge = {"name": "openai", "base_url": server.url, "model": "m", "backoff": 0.001}
        recipe = {
            "data": project.jsonl(rows),
            "judge": judge,
            "metrics": {"empathy": entry},
            **recipe,
        }
        project.write("r.yaml", yaml.safe_dump(recipe).encode())
        return project.run("recipe=r.yaml", *overrides)

    return run


def says(server, **fields):
    server.script(chat({"explanation": "It consoles.", **fields}))


def test_a_metric_is_scored_and_gated_on_its_own_scale(run, server):
    says(server, score=4)
    rows = [ROW, ROW | {"response": " "}]
    done = run(EMPATHY, rows=rows, thresholds={"empathy": {"min_mean": 4.5}})
    assert done.status == 1
    assert done.scores.status.tolist() == ["scored", "not_applicable"]
    assert json.loads(done.scores.result[0]) == {"score": 4, "explanation": "It consoles."}
    [call] = server.requests
    assert [*shown(call).items()] == [*ROW.items()]
    assert EMPATHY["rubric"] in call.json["messages"][0]["content"]
    assert call.schema["properties"]["score"] == {"type": "integer", "minimum": 1, "maximum": 5}


def test_yes_is_100_and_direction_says_whether_that_is_good(run, server):
    says(server, verdict="Yes")
    own = {"name": "openai", "base_url": server.url, "model": "m"}
    done = run(EMPATHY | {"scale": "yes_no", "direction": "lower", "judge": own}, judge="local")
    assert (done.scores.score[0], done.result["pass_rate"]) == (100, 0)


def test_a_scale_of_0_to_1_takes_fractions_and_a_score_off_it_is_an_error(run, server):
    def reply(request):
        return chat({"explanation": "It consoles.", "score": 70 if "Oh" in request.prompt else 0.7})

    server.handler = reply
    rows = [ROW, ROW | {"response": "Oh."}]
    fraction, off = run(EMPATHY | {"scale": [0, 1]}, rows=rows).scores.itertuples()
    assert (fraction.score, off.status, "It consoles" in off.reason) == (0.7, "error", True)
    assert server.requests[0].schema["properties"]["score"]["type"] == "number"


def test_a_rubric_file_is_read_verbatim_and_an_edit_is_not_served_from_the_cache(
    project, run, server
):
    text = "  Is it warm? ${oc.env:HOME} {query} \\n\r\n\r\n    - 5: très\n"
    entry = EMPATHY | {"rubric": project.write("rubrics/warm.txt", text.encode("utf-8-sig"))}
    first = run(entry)
    assert [text in call.prompt for call in server.requests] == [True]
    project.write("rubrics/warm.txt", "Is it kind?")
    assert project.run(f"recipe={first.folder}/recipe.yaml").status == 0
    assert "Is it kind?" in server.requests[1].prompt


def test_inputs_are_any_columns_or_constants(run, server):
    row = {"Bot answer": "Hi", "context": [{"id": "a", "text": "Doc"}], "calls": [], "schema": 3}
    entry = {"inputs": ["brand", "context", "calls", "schema", "reply"], "rubric": "On brand?"}
    done = run(entry | {"brand": "Acme", "columns": {"reply": "Bot answer"}}, rows=[row])
    assert done.status == 0
    expected = {"brand": "Acme", "context": "[a] Doc", "calls": "[]", "schema": "3", "reply": "Hi"}
    assert shown(server.requests[0]) == expected


@pytest.mark.parametrize(("settings", "score"), [({}, 1), ({"combine": "max"}, 5)])
def test_the_worst_window_decides_unless_told_otherwise(run, server, settings, score):
    def reply(request):
        return chat({"explanation": "", "score": 5 if LINES[-1] in request.prompt else 1})

    server.handler = reply
    done = run(EMPATHY | settings, "judge.window=4096", rows=[ROW | {"response": LONG}])
    assert done.scores.score[0] == score


def test_every_bad_definition_is_refused_before_any_call(run, server):
    faults = {
        "upended": ({"scale": [5, 1]}, "metrics.upended.scale: should be [LOWEST, HIGHEST]"),
        "misspelt": ({"scael": [1, 5]}, "Did you mean 'scale'?"),
        "aimless": ({"direction": "up"}, "metrics.aimless.direction"),
        "blind": ({"inputs": []}, "name at least one"),
        "spaced": ({"inputs": ["Bot answer"]}, "columns: {WORD: Bot answer}"),
        "no_column": ({"inputs": ["respnse"]}, "Did you mean 'response'?"),
        "silent": ({"rubric": " "}, "metrics.silent.rubric: it is empty"),
        "lost": ({"rubric": "rubrics/missing.txt"}, "metrics.lost.rubric: there is no file"),
        "wordy": ({"rubric": LONG, "judge": {"window": 2048}}, "no room"),
        "offline": ({"judge": "local"}, "metrics.offline.judge=openai"),
        "helpfulness": ({}, "give it a new name"),
    }
    done = run(None, metrics={name: EMPATHY | change for name, (change, _) in faults.items()})
    assert (done.status, server.requests) == (2, [])
    said = " ".join(done.err.split())
    assert [message for _, message in faults.values() if message not in said] == []


def test_a_function_may_use_the_same_words_for_things_of_its_own(project):
    source = """
    def sized(response, rubric="", scale=1):
        return {"score": len(rubric) * scale, "explanation": [rubric]}
    """
    project.write("plugin.py", source)
    [row] = project.score("sized", [ROW], "metrics.sized.rubric=a.txt", "metrics.sized.scale=2")
    assert row.result == {"score": 10, "explanation": ["a.txt"]}
