"""MLflow shows work as RUNNING only while it is under way."""

import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

PLUGIN = """
import pathlib, time

def slow(value, seconds: float = 0):
    if seconds:
        pathlib.Path("waiting").touch()
        time.sleep(seconds)
    return value
"""


def sql(statement):
    with closing(sqlite3.connect("runs/mlflow.db", isolation_level=None)) as store:
        return [cell for (cell,) in store.execute(statement)]


def statuses():
    return sql("SELECT status FROM runs ORDER BY status")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.skipif(os.name == "nt", reason="there a process cannot tell that its parent is gone")
def test_a_sweep_is_running_until_it_is_killed_or_falls_silent(project):
    words = [f"data={project.jsonl([{'value': 1}])}", f"plugins={project.write('p.py', PLUGIN)}"]
    words.append("metrics=slow")
    with project.start("run", "-m", *words, "metrics.slow.seconds=0,600") as sweep:
        try:
            wait_until(Path("waiting").exists)
            assert "MLflow: run" in project.command("run", *words).out
            assert statuses() == ["FINISHED", "FINISHED", "RUNNING"]
        finally:
            sweep.kill()
    wait_until(lambda: statuses() == ["FINISHED", "FINISHED", "KILLED"])

    # As if its machine had died, long ago.
    sql("UPDATE runs SET status = 'RUNNING' WHERE status = 'KILLED'")
    sql("UPDATE tags SET value = '2020-01-01T00:00:00+00:00' WHERE key = 'evalflow.alive'")
    project.command("run", *words)
    assert statuses() == ["FINISHED"] * 3 + ["KILLED"]
