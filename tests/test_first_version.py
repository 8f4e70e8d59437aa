"""`first_version` holds a run and a cache in their first formats. They must keep opening."""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

# With no budget, a result that is not found stops the run before any call.
AGAIN = ("recipe=quiz.yaml", "budget=0")


@pytest.fixture
def saved(project):
    shutil.copytree(Path(__file__).with_name("first_version"), ".", dirs_exist_ok=True)
    return pd.read_parquet("run/scores.parquet")


def test_its_cache_still_spares_every_call(project, saved):
    shutil.move("results.sqlite", os.environ["EVALFLOW_CACHE_DIR"])
    run = project.run(*AGAIN)
    assert run.scores.equals(saved)
    assert [account["cached"] for account in run.summary["accounts"].values()] == [40, 40]
    assert "80 results" in project.command("cache").out


def test_what_an_llm_was_paid_for_the_built_in_metrics_is_not_bought_again(project, saved):
    shutil.move("built_ins.sqlite", Path(os.environ["EVALFLOW_CACHE_DIR"], "results.sqlite"))
    run = project.run("recipe=built_ins.yaml", "budget=0")
    assert (run.status, len(run.scores)) == (0, 17)


def test_its_stopped_runs_can_be_resumed_and_are_left_as_they_were(project, saved):
    paid = Path(shutil.move("results.sqlite", "run/paid.sqlite"))
    before = paid.read_bytes()
    assert project.run(*AGAIN, "resume=run").scores.equals(saved)
    assert paid.read_bytes() == before


def test_its_run_can_be_calibrated_and_compared(project, saved):
    assert project.command("calibrate", "run").status == 0
    shutil.copytree("run", "copy")
    compared = project.command("compare", "run", "copy")
    assert (compared.status, "grade" in compared.out) == (0, True)


def test_a_run_of_a_later_version_is_refused_clearly(project, saved):
    summary = Path("run/summary.json")
    summary.write_text(summary.read_text().replace('"format_version": 1', '"format_version": 99'))
    refused = project.command("calibrate", "run")
    assert (refused.status, "later version" in refused.err) == (2, True)
