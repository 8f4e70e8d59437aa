"""Real processes that are killed or hang, and a disk that fills up."""

import asyncio
import errno
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pandas as pd
import pytest
from quiz import APP, GRADE, once_each, reply

from evalflow.store import Cache, RunFolder

pytest_plugins = ["quiz"]

PLUGIN = """
import os, time

def slow(response):
    time.sleep(0.02)
    with open("calls.txt", "a") as calls:
        print(response, file=calls)
    return len(response)

def unseen(response):
    return slow(response) * len(os.listdir(".")[:1])
"""
CONTENTS = sorted(RunFolder.CONTENTS)


def lines(name):
    return Path(name).read_text().splitlines()


def held(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def test_a_run_killed_at_random_moments_loses_only_the_calls_in_flight(quiz, project, server):
    rows, chance = range(60), random.Random(7)
    project.write("plugin.py", PLUGIN)
    quiz.write(rows, metrics={"grade": GRADE, "slow": {}}, engine={"concurrency": 2})
    words = ["recipe=quiz.yaml", "plugins=plugin.py", "tracking=none", "out=killed"]
    moments, reached = sorted(chance.sample(range(2, 110), 3)), threading.Event()

    def watching(request):
        if len(server.requests) >= moment:
            reached.set()
        answer = reply(request)
        answer.delay = 0.02
        return answer

    server.handler = watching
    for moment in moments:  # noqa: B007
        with project.start("run", *words) as process:
            reached.clear()
            assert reached.wait(120)
            time.sleep(chance.uniform(0, 0.02))
            process.kill()
    finished = project.command("run", *words, folder="killed")
    assert finished.status == 0
    assert held("killed") == CONTENTS
    # Each endpoint takes four calls at once, and a judge's reply may wait its turn to be saved.
    assert (quiz.calls() - once_each(rows)).total() <= 8 * len(moments)
    assert len(lines("calls.txt")) - len(rows) <= 4 * len(moments)
    assert finished.scores.equals(quiz.run("cache=false").scores)


@pytest.mark.skipif(os.name == "nt", reason="there the signal cannot be caught")
def test_sigterm_keeps_the_calls_in_flight(quiz, project, server):
    def terminating(request):
        if len(server.requests) == 9:
            process.terminate()
        answer = reply(request)
        answer.delay = 0.05
        return answer

    quiz.write(range(30))
    server.handler = terminating
    words = ["recipe=quiz.yaml", "tracking=none", "out=o"]
    with project.start("run", *words) as process:
        assert "evalflow run resume=o" in process.communicate(timeout=120)[0]
    assert process.returncode == -signal.SIGTERM
    assert project.command("run", *words).status == 0
    assert quiz.calls() == once_each(range(30))


def test_the_process_ends_whatever_a_plugin_left_hanging(project):
    project.write(
        "plugin.py",
        """
        import asyncio, concurrent.futures, signal, threading, time
        import evalflow

        def _hang(value):
            if not value:
                threading.Event().wait()
            return value

        def pooled(value):
            return concurrent.futures.ThreadPoolExecutor().submit(_hang, value).result()

        async def threaded(value):
            return await asyncio.to_thread(_hang, value)

        async def stubborn(value):
            while not value:
                try:
                    await asyncio.sleep(600)
                except asyncio.CancelledError:
                    pass
            return value

        class _Value(evalflow.Request):
            value: int

        class Batch(evalflow.ModelMetric):
            name, request = "batch", _Value
            def score(self, requests, models):
                return [evalflow.Score(score=_hang(r.value)) for r in requests]
        """,
    )
    project.jsonl({"value": value} for value in (1, 0, 3))
    words = ["data=data.jsonl", "metrics=[pooled,threaded,stubborn,batch]", "plugins=plugin.py"]
    ended = project.process(
        "run", *words, "engine.timeout=2", "tracking=none", "out=o", timeout=120
    )
    assert ended.returncode == 3, ended.stderr
    scores = pd.read_parquet("o/scores.parquet")
    assert scores.status.tolist() == ["scored", "error", "scored"] * 4
    assert scores.reason.dropna().str.contains("engine.timeout").all()


def test_the_process_ends_whatever_a_target_left_hanging(project):
    hanging = """
        import asyncio, threading

        async def answer(query):
            if query == "hang":
                await asyncio.to_thread(threading.Event().wait)
            return query
        """
    project.jsonl({"query": query} for query in ("go", "hang"))
    words = ["data=data.jsonl", "metrics=length", "plugins=plugin.py", "tracking=none", "out=o"]
    target = [f"target.function={project.write('app.py', hanging)}:answer", "target.timeout=1"]
    assert project.process("run", *words, *target, timeout=120).returncode == 3
    scores = pd.read_parquet("o/scores.parquet")
    assert scores.status.tolist() == ["scored", "error"]
    assert "target.timeout" in scores.reason[1]


@pytest.mark.skipif(os.name == "nt", reason="needs SIGALRM")
def test_a_coroutine_that_blocks_the_loop_is_broken_into(project):
    project.write(
        "plugin.py", "import time\nasync def stuck(value):\n time.sleep(value)\n return 1"
    )
    run = project.run_values(
        [0, 600, 0.0], "engine.timeout=0.5", "engine.concurrency=1", metric="stuck"
    )
    assert run.scores.status.tolist() == ["scored", "error", "scored"]
    assert "engine.timeout" in run.scores.reason[1]


def full_at(monkeypatch, failing):
    """Let the disk fill up at one of the run folder's files."""
    replace = Path.replace

    def replacing(path, target):
        if Path(target).name == failing:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", replacing)


@pytest.mark.parametrize("cache", ["true", "false"])
def test_the_same_command_goes_on_after_a_stop_between_any_two_files(
    quiz, project, monkeypatch, cache
):
    project.write("plugin.py", PLUGIN)
    quiz.write(range(3), metrics={"grade": GRADE, "slow": {}}, cache=cache == "true")
    words = ["run", "recipe=quiz.yaml", "plugins=plugin.py", "tracking=none", "out=o"]
    for name in ("resume.yaml", "scores.parquet", "rows.parquet", "report.html", "summary.json"):
        with monkeypatch.context() as patched:
            full_at(patched, name)
            stopped = project.command(*words)
        assert (stopped.status, name in stopped.err) == (3, True)
        project.write(f"o/.{name}.0123abcd", "What a kill leaves.")
        project.write("o/.lock", "")
    assert project.command(*words).status == 0
    assert held("o") == sorted(CONTENTS + ["paid.sqlite"] * (cache == "false"))
    assert quiz.calls() == once_each(range(3))
    assert len(lines("calls.txt")) == 3
    assert "already holds a finished run" in project.command(*words).err


def test_a_run_that_can_save_nothing_stops_paying(quiz, monkeypatch):
    opened = Cache._open

    def cramped(cache):
        (database := opened(cache)).execute("PRAGMA max_page_count = 1")
        return database

    quiz.write(range(200), target=None)
    with monkeypatch.context() as patched:
        patched.setattr(Cache, "_open", cramped)
        stopped = quiz.run()
    assert (stopped.status, "disk is full" in stopped.err) == (3, True)
    assert (calls := quiz.calls()).total() < 100
    assert quiz.run(f"resume={stopped.folder}").status == 0
    assert (calls + quiz.calls() - once_each(range(200))).total() <= 8


@pytest.mark.parametrize("out", [[], ["out=o"]])
def test_what_cannot_be_seen_into_is_reused_only_under_resume(project, monkeypatch, out):
    project.write("app.py", APP + PLUGIN)
    project.jsonl({"query": f"question {n}"} for n in range(3))
    words = ["run", "data=data.jsonl", "plugins=app.py", "metrics=unseen", "tracking=none", *out]
    words.append("target.function=app.py:answer")
    with monkeypatch.context() as patched:
        full_at(patched, "scores.parquet")
        project.command(*words)
        stopped = Path("o") if out else next(Path("runs").iterdir())
        shutil.copytree(stopped, "copy")
        assert f"add resume={stopped.as_posix()}" in project.command(*words).err
    assert len(lines("answers.txt")) == len(lines("calls.txt")) == 6

    assert project.command(*words, "resume=copy", "out=done").status == 0
    assert len(lines("answers.txt")) == len(lines("calls.txt")) == 6
    # A finished run gives its answers to be scored again, and not its plugin's results.
    assert project.command(*words, "resume=done", "out=again").status == 0
    assert (len(lines("answers.txt")), len(lines("calls.txt"))) == (6, 9)


@pytest.mark.skipif(os.name == "nt", reason="needs a limit on the size of files")
def test_the_same_command_goes_on_after_the_disk_was_full(project):
    project.write("plugin.py", PLUGIN.replace("return len(response)", "return 1"))
    project.jsonl({"response": f"answer {n}"} for n in range(60))
    words = ["run", "data=data.jsonl", "plugins=plugin.py", "metrics=slow", "tracking=none"]
    words.append("engine.concurrency=1")
    limit = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (150_000, 150_000))"
    script = f"{limit}; import sys, evalflow.cli as c; sys.exit(c.main(sys.argv[1:]))"
    command = [sys.executable, "-B", "-c", script, *words]
    full = subprocess.run(command, capture_output=True, text=True)
    assert (full.returncode, "has room" in full.stderr) == (3, True)
    assert "Delete" not in full.stderr
    again = project.command(*words)
    assert (again.status, "Going on with the stopped run" in again.err) == (0, True)
    assert 60 <= len(lines("calls.txt")) <= 62
    assert "60 of 60" in project.command(*words).out


def test_files_that_are_not_a_runs_are_never_replaced(project):
    for name in ("resume.yaml", "recipe.yaml"):
        project.write(f"{name}.d/{name}", "name: Ann")
        refused = project.run_values([1], f"out={name}.d")
        assert (refused.status, name in refused.err) == (2, True)


def test_a_second_ctrl_c_abandons_the_calls_in_flight(quiz, server):
    async def hanging(request):
        if len(server.requests) == 2:
            os.kill(os.getpid(), signal.SIGINT)
            await asyncio.sleep(0.3)
            os.kill(os.getpid(), signal.SIGINT)
            await asyncio.sleep(600)
        return reply(request)

    quiz.write(range(2), target=None)
    server.handler = hanging
    stopped = quiz.run()
    assert (stopped.status, "evalflow run resume=" in stopped.err) == (130, True)
    assert held(stopped.folder) == ["resume.yaml"]
