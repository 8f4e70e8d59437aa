import asyncio
import json
import os
import random
import re
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from quiz import GRADE, asked, once_each, reply
from server import drop, error

pytest_plugins = ["quiz"]


def test_every_dataset_meets_every_metric(project):
    project.jsonl([{"id": "x", "value": 1}], "a.jsonl")
    project.write("b.csv", "id,value\nx,2\ny,3\n")
    run = project.run("data=[a.jsonl,b.csv]", "metrics=[given,harm]")
    assert list(run.scores) == [
        "dataset",
        "row_id",
        "metric",
        "status",
        "score",
        "reason",
        "result",
    ]
    assert run.scores[["dataset", "row_id", "metric", "score"]].values.tolist() == [
        ["a", "x", "given", 1],
        ["a", "x", "harm", 1],
        ["b", "x", "given", 2],
        ["b", "y", "given", 3],
        ["b", "x", "harm", 2],
        ["b", "y", "harm", 3],
    ]
    assert re.search(r"b harm: 2/2, [\d.]+ rows/s", run.err)


def test_each_row_ends_with_a_status_and_none_counts_as_zero(project):
    run = project.run_values([80, "raise", "skip", None, "nan", 101, 60])
    assert run.scores.status.tolist() == [
        "scored",
        "error",
        "not_applicable",
        "not_applicable",
        "error",
        "error",
        "scored",
    ]
    assert run.scores.score.notna().tolist() == (run.scores.status == "scored").tolist()
    assert run.scores.reason.isna().tolist() == (run.scores.status == "scored").tolist()
    assert run.scores.reason[1] == "RuntimeError: the judge fell over"
    assert run.result["mean"] == 70


MISDEEDS = [
    ("def", "return None", "returned None"),
    ("def", "return '80'", "returned '80'"),
    ("def", "return {'grade': 1}", "no 'score' key"),
    ("def", "sys.exit(4)", "SystemExit"),
    ("def", "next(iter([]))", "StopIteration"),
    ("def", "raise ValueError('\\ud83d\\x1b')", "ValueError"),
    ("def", "threading.Event().wait()", "engine.timeout"),
    ("async def", "await asyncio.Event().wait()", "engine.timeout"),
    ("async def", "raise TimeoutError('its own')", "its own"),
    ("async def", "raise asyncio.CancelledError", "CancelledError"),
    ("async def", "sys.exit(4)", "SystemExit"),
]


def test_a_misbehaving_function_costs_only_its_row(project):
    functions = {
        f"odd{n}": f"{kind} odd{n}(value):\n if value: return value\n {body}\n"
        for n, (kind, body, _) in enumerate(MISDEEDS)
    }
    project.write("plugin.py", "import asyncio, sys, threading\n" + "".join(functions.values()))
    run = project.run_values([1, 0, 3], "engine.timeout=1", metric=f"[{','.join(functions)}]")
    assert run.scores.status.tolist() == ["scored", "error", "scored"] * len(MISDEEDS)
    for (*_, expected), reason in zip(MISDEEDS, run.scores.reason[1::3], strict=True):
        assert expected in reason


def test_a_bad_row_in_a_batch_costs_only_itself(project):
    project.write(
        "plugin.py",
        """
        import threading
        import evalflow

        class Value(evalflow.Request):
            value: float

        class Inverse(evalflow.ModelMetric):
            name = "inverse"
            request = Value
            batch_size = 3

            def score(self, requests, models):
                assert threading.current_thread() is not threading.main_thread()
                return [evalflow.Score(score=1 / r.value, batch=len(requests)) for r in requests]
        """,
    )
    values = [{"value": value} for value in (1, 0, 2, 4, "text", 5)]
    rows = project.score("inverse", values, "max_error_rate=1")
    assert [row.result for row in rows] == [
        {"score": 1, "batch": 1},
        None,
        {"score": 0.5, "batch": 1},
        {"score": 0.25, "batch": 2},
        None,
        {"score": 0.2, "batch": 2},
    ]
    assert "value: should be a valid number" in rows[4].reason


def test_concurrency_is_used_and_bounded_across_metrics(project):
    project.write(
        "plugin.py",
        """
        import asyncio

        _active, _full = set(), asyncio.Barrier(3)

        async def in_flight(row):
            _active.add(call := object())
            await asyncio.sleep(0)
            count = len(_active)
            await _full.wait()
            _active.remove(call)
            return count
        """,
    )
    run = project.run_values(
        range(6), "engine.concurrency=3", "metrics.again.use=in_flight", metric="in_flight"
    )
    assert run.status == 0
    assert run.scores.score.max() == 3


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_a_terminal_shows_a_bar_and_ctrl_c_stops_the_run(project):
    project.write("plugin.py", "import time\ndef stuck(value):\n time.sleep(value)\n return 1")
    project.jsonl([{"value": 0}, {"value": 600}])
    ours, theirs = os.openpty()
    words = [
        "run",
        "data=data.jsonl",
        "metrics=stuck",
        "plugins=plugin.py",
        "tracking=none",
        "out=o",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "evalflow", *words],
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
    ) as process:
        os.close(theirs)
        shown = b""
        while not re.search(rb"1/2.*rows/s, [\d:]+ left", shown):
            shown += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert not Path("o").exists()


def test_2000_rows_are_each_scored_once_though_a_fifth_of_calls_fail(quiz, server):
    attempts, served = Counter(), Counter()

    def unreliable(request):
        call = asked(request)
        attempts[call] += 1
        # Seeded by the call, so that the order of arrival changes nothing.
        chance = random.Random(f"{call} {attempts[call]}")
        if chance.random() < 0.2:
            return chance.choice([error(429), error(500), drop()])
        served[call] += 1
        return reply(request)

    server.handler = unreliable
    quiz.write(range(2000), target=None)
    run = quiz.run("judge.concurrency=32")
    assert run.status == 0
    assert run.scores.score.tolist() == [n % 101 for n in range(2000)]
    assert served == once_each(range(2000), ["judge"])
    [account] = run.summary["accounts"].values()
    assert (account["calls"], account["retries"]) == (2000, attempts.total() - 2000)
    assert account["retries"] > 400
    assert server.most_in_flight <= 32


def test_a_judge_is_kept_at_its_limit(quiz, server):
    full = asyncio.Barrier(4)

    async def in_fours(request):
        if len(server.requests) > 1:  # The first goes alone.
            await asyncio.wait_for(full.wait(), 20)
        return reply(request)

    server.handler = in_fours
    quiz.write(range(13), target=None)
    assert quiz.run().status == 0
    assert server.most_in_flight == 4


def test_scoring_overlaps_generation_and_stays_batched(quiz, project, server):
    project.write(
        "plugin.py",
        """
        import pathlib
        import evalflow

        class Answer(evalflow.Request):
            response: str

        class Batch(evalflow.ModelMetric):
            name = "batch"
            request = Answer

            def score(self, requests, models):
                pathlib.Path("scored").touch()
                return [evalflow.Score(score=len(requests)) for _ in requests]
        """,
    )
    judged = asyncio.Event()

    async def last_answer_waits(request):
        if request.schema:
            judged.set()
        elif asked(request)[1] == 19:
            async with asyncio.timeout(20):
                await judged.wait()
                while not Path("scored").exists():
                    await asyncio.sleep(0.01)
        return reply(request)

    server.handler = last_answer_waits
    quiz.write(range(20), metrics={"grade": GRADE, "batch": {}})
    run = quiz.run()
    assert run.status == 0
    assert 1 < run.scores.query("metric == 'batch'").score.max() < 20
    judges = {name: m["judge"] for name, m in run.summary["provenance"]["metrics"].items()}
    assert judges == {"grade": "openai", "batch": "local"}


APP = """
import itertools
_turn = itertools.count()

def answer(query):
    if query == "fail":
        raise RuntimeError("out of order")
    return {"response": f"{query} {next(_turn)}", "context": ["A source."]}
"""


def test_a_targets_columns_feed_the_metrics_that_read_them(project):
    project.write("app.py", APP)
    project.write(
        "plugin.py",
        "def kinds(responses): return len(set(responses))\n"
        "def sources(context): return len(context)\n"
        "def asks(query): return 1",
    )
    rows = [{"query": query, "response": "stale"} for query in ("one", "fail", " ")]
    data = f"data={project.jsonl(rows)}"
    host = {"provider": "aws", "region": "us-east-1", "instance_type": "p4d.24xlarge"}
    run = project.run(
        data,
        "metrics=[kinds,sources,asks,carbon]",
        *(f"metrics.carbon.{key}={value}" for key, value in host.items()),
        "target.function=app.py:answer",
        "target.repeats=3",
        "target.concurrency=1",
    )
    ended = run.scores.groupby("metric").status.agg(list).to_dict()
    assert ended.pop("asks") == ["scored", "scored", "not_applicable"]
    assert list(ended.values()) == [["scored", "error", "not_applicable"]] * 3
    scores = run.scores.groupby("metric").score.first()
    assert (scores["kinds"], scores["sources"]) == (3, 1)
    assert scores["carbon"] > 0
    assert "out of order" in run.scores.reason[1]
    assert "replaces the response column" in run.err
    assert run.rows.response[0] == "one 0"
    assert run.rows.response[1:].isna().all()
    assert json.loads(run.rows.context[0]) == [{"chunk_text": "A source."}]
    assert (run.summary["target"]["answers"], run.summary["target"]["failed_rows"]) == (3, 1)
    assert project.run(data, "metrics=asks").rows.row_id.equals(run.rows.row_id)


def test_every_problem_with_targets_and_judges_is_found_before_any_call(quiz, project, server):
    project.write("prompt.txt", "{qeury}")
    metrics = {"grade": GRADE | {"judge": "local"}, "stability": {}, "correctness": {}}
    quiz.write([1], target=quiz.endpoint("pupil", prompt="prompt.txt"), metrics=metrics)
    run = quiz.run("judge.api_key_env=NOT_SET")
    assert run.status == 2
    assert "5 problems" in run.err
    for fix in ("'query'", "metrics.grade.judge=openai", "repeats", "'reference'", "NOT_SET"):
        assert fix in run.err
    assert not server.requests


def test_what_may_surprise_is_said_before_the_run(project, server):
    project.jsonl([{"query": "Sum it up.", "text": "An article.", "reference": "Short."}])
    hosted = ["judge=trustwise", f"judge.base_url={server.url}"]
    target = ["target.model=pupil", f"target.base_url={server.url}"]
    dry = project.run(
        "--dry-run", "data=data.jsonl", "metrics=[clarity,correctness]", *hosted, *target
    )
    assert dry.status == 0
    assert "clarity scores the text column of data, not the target's answer" in dry.err
    assert "does not offer correctness, so the local judge scores it" in dry.err


def test_rows_beyond_the_commonest_reasons_are_counted(project):
    run = project.run_values([f"bad {number}" for number in range(12)])
    assert run.out.count("1 error") == 5
    assert "7 more" in run.out


def test_metrics_with_models_meet_the_same_rows_together(project):
    project.write(
        "plugin.py",
        """
        import itertools
        import evalflow
        from evalflow.inference import EMBEDDER

        _turn = itertools.count()

        class _Value(evalflow.Request):
            value: int

        class Few(evalflow.ModelMetric):
            name, request, checkpoints, batch_size = "few", _Value, (EMBEDDER,), 1
            def score(self, requests, models):
                return [evalflow.Score(score=next(_turn)) for _ in requests]

        class Many(Few):
            name, batch_size = "many", 4
        """,
    )
    turns = project.run_values(range(12), metric="[few,many]").scores.groupby("row_id").score
    assert (turns.max() - turns.min()).tolist() == [4] * 12
