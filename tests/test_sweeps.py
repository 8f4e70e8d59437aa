import json
import signal
from dataclasses import replace
from pathlib import Path

import pytest
from joblib.externals.loky import get_reusable_executor
from quiz import asked, reply
from server import chat, error
from test_tracking import logged

pytest_plugins = ["quiz"]

PLUGIN = """
    import multiprocessing
    import os
    import signal
    import time
    from pathlib import Path
    import evalflow

    def near(value: float, aim: float = 5, mode: str = "plain"):
        if mode == "raise":
            raise RuntimeError("the judge fell over")
        if mode == "interrupt" and value == 0 and not os.path.exists("interrupted"):
            signal.raise_signal(signal.SIGINT)
        if mode == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if mode == "kill the command":
            while '"passed"' not in Path("out/sweep.json").read_text():
                time.sleep(0.1)
            os.kill(multiprocessing.parent_process().pid, signal.SIGKILL)
            time.sleep(60)
        if mode == "picky":
            return 100 if value == 0 else evalflow.NotApplicable("too hard")
        return 90 - abs(aim - 5) * 5 - value

    @evalflow.metric(direction="lower")
    def far(value: float, aim: float = 5):
        return abs(aim - 5) * 5 + value

    @evalflow.metric(direction="neither")
    def size(value: float):
        return value
"""
NEAR = ("data=data.jsonl", "metrics=near")
JOBLIB = ("hydra/launcher=joblib", "hydra.launcher.n_jobs=2")
OPTUNA = ("hydra/sweeper=optuna", "hydra.sweeper.sampler.seed=1")


@pytest.fixture(autouse=True)
def _files(project):
    project.write("plugin.py", PLUGIN)
    project.jsonl({"id": n, "value": n % 4} for n in range(12))


@pytest.fixture
def workers():
    yield JOBLIB
    get_reusable_executor().shutdown()  # They would keep this test's working directory.


def record(sweep):
    return json.loads((sweep.folder / "sweep.json").read_bytes())


def statuses(sweep):
    return {job["name"]: job["status"] for job in record(sweep)["jobs"]}


def job(sweep, number):
    return replace(sweep, folder=sweep.folder / str(number))


def test_a_sweep_names_its_jobs_goes_on_after_failures_and_ends_with_a_leaderboard(project):
    gate = "thresholds.near.min_mean=80"
    sweep = project.run("-m", *NEAR, gate, "metrics.near.mode=raise,plain", "metrics.near.aim=5,1")
    assert sweep.status == 3
    assert statuses(sweep) == {
        "metrics.near.mode=raise metrics.near.aim=5": "error",
        "metrics.near.mode=raise metrics.near.aim=1": "error",
        "metrics.near.mode=plain metrics.near.aim=5": "passed",
        "metrics.near.mode=plain metrics.near.aim=1": "failed",
    }
    assert sweep.out.index("the judge fell over") < sweep.out.index("[2/4]")
    assert "4 jobs: 2 error, 1 passed, 1 failed." in sweep.out
    assert job(sweep, 3).summary["sweep"] == {
        "id": record(sweep)["id"],
        "name": "data by metrics.near.mode, metrics.near.aim",
        "folder": str(sweep.folder.absolute()),
        "job": 3,
        "differs": {"metrics.near.mode": "plain", "metrics.near.aim": "1"},
    }
    assert "worse" in (sweep.folder / "leaderboard.md").read_text("utf-8")
    assert {path.name for path in Path().iterdir()} == {"data.jsonl", "plugin.py", "out0"}
    assert not list(sweep.folder.glob(".*"))

    again = project.command("run", "-m", *NEAR, "plugins=plugin.py", "out=out0", "data.seed=1,2")
    assert again.status == 2
    assert again.err.count("already holds the jobs of a sweep") == 1


def test_every_job_is_checked_before_the_first_starts(project):
    words = ["data=data.jsonl,gone.jsonl", "metrics.near.aim=1,2,high", "analyzer.num_bin=3"]
    sweep = project.run("-m", "metrics=near", *words)
    assert sweep.status == 2
    problems = [line for line in sweep.err.splitlines() if line.startswith("  - ")]
    assert [problem.partition(" [With ")[2] for problem in problems] == [
        "",
        "metrics.near.aim=high]",
        "data=gone.jsonl]",
    ]
    assert not sweep.folder.exists()


def test_a_recipe_declares_a_sweep_and_the_command_line_changes_it(project):
    project.jsonl([{"value": 1}], "b é.jsonl")
    project.write(
        "r.yaml",
        """
        data: data.jsonl
        metrics: [near]
        hydra:
          mode: MULTIRUN
          sweeper:
            params:
              datasets.data.path: data.jsonl,b é.jsonl
              metrics.near.aim: 5,high
        """,
    )
    assert project.run("recipe=r.yaml").status == 2
    sweep = project.run("recipe=r.yaml", "metrics.near.aim=4", "+metrics=far", "+metrics=size")
    assert list(statuses(sweep)) == [f"datasets.data.path={n}.jsonl" for n in ("data", "b é")]
    assert job(sweep, 1).scores.set_index("metric").score.to_dict() == {
        "near": 84,
        "far": 1,
        "size": 1,
    }


def test_ctrl_c_leaves_the_finished_jobs_compared_and_the_command_goes_on(project):
    words = ["-m", *NEAR, "metrics.near.mode=plain,picky,interrupt,other"]
    sweep = project.run(*words, tracked=True)
    assert sweep.status == 130
    assert list(statuses(sweep).values()) == ["passed", "passed", "stopped", "not run"]
    assert record(sweep)["interrupted"]
    board = (sweep.folder / "leaderboard.md").read_text("utf-8")
    assert all(word in board for word in ("picky", "it was interrupted", "it was not run"))

    # With other data, the finished jobs would be stale.
    assert project.run(*words, "out=out0", "data.sample=5").status == 2
    finished = job(sweep, 0).summary["finished"]
    Path("interrupted").touch()
    again = project.run(*words, "out=out0", tracked=True)
    assert (again.status, "plugin may have changed" in again.err) == (0, True)
    assert list(statuses(sweep).values()) == ["passed"] * 4
    assert job(sweep, 0).summary["finished"] == finished
    assert "it was" not in (sweep.folder / "leaderboard.md").read_text("utf-8")
    _, runs = logged()
    whole = [run for run in runs if run.info.status == "FINISHED"]
    [parent] = [run.info.run_id for run in whole if "mlflow.parentRunId" not in run.data.tags]
    assert [run.data.tags.get("mlflow.parentRunId") for run in whole].count(parent) == 4


def repeat_as_if_killed(sweep, run, *words):
    as_if_killed = record(sweep) | {"finished": None}
    (sweep.folder / "sweep.json").write_text(json.dumps(as_if_killed))
    return run(*words, f"out={sweep.folder}")


def test_a_stopped_sweep_tries_its_errors_again_and_pays_for_nothing_else(quiz, server):
    quiz.write(range(3), target=None, cache=False, max_error_rate=0.5)
    words = ["-m", "judge.model=sound,flaky"]

    def flaky(request):
        is_bad = request.json["model"] == "flaky" and asked(request) == ("judge", 1)
        return chat("no verdict") if is_bad else reply(request)

    server.handler = flaky
    sweep = quiz.run(*words)
    first = job(sweep, 1).summary
    assert [job(sweep, n).result["errors"] for n in (0, 1)] == [0, 1]

    server.script(error(401))
    refused = repeat_as_if_killed(sweep, quiz.run, *words)
    assert (refused.status, "keeps its earlier results" in refused.err) == (0, True)
    assert job(sweep, 1).summary == first
    assert job(sweep, 1).scores.score.dropna().tolist() == [0, 2]

    server.handler = reply
    quiz.calls()
    again = repeat_as_if_killed(sweep, quiz.run, *words)
    assert (again.status, "tried again, in 1 job" in again.err) == (0, True)
    assert job(sweep, 1).scores.score.tolist() == [0, 1, 2]
    assert quiz.calls() == {("judge", 1): 1}
    assert not (job(sweep, 1).folder / "retry").exists()


def test_a_new_try_with_more_errors_does_not_replace_a_job(project):
    read = "def read(value, aim=0): return int(pathlib.Path('known').read_text()[value])"
    project.write("plugin.py", f"import pathlib\n{read}")
    project.write("known", "123")
    words = ["-m", "data=data.jsonl", "metrics=read", "metrics.read.aim=0,1", "max_error_rate=0.5"]
    sweep = project.run(*words)
    project.write("known", "")
    again = repeat_as_if_killed(sweep, project.run, *words)
    assert (again.status, "did no better" in again.err) == (0, True)
    assert job(sweep, 0).scores.score.dropna().tolist() == [1, 2, 3] * 3


def test_a_sweep_outlives_a_worker_but_no_worker_outlives_the_sweep(project):
    words = ["plugins=plugin.py", "tracking=none", "out=out", *NEAR, *JOBLIB]
    # It returns once the workers too have closed their output.
    ended = project.process("run", "-m", *words, "metrics.near.mode=die,plain,kill the command")
    assert ended.returncode == -signal.SIGKILL
    died, *others = json.loads(Path("out/sweep.json").read_bytes())["jobs"]
    assert "its process crashed" in died["reason"]
    assert [job["status"] for job in others] == ["passed", "stopped"]
    assert "Traceback" not in ended.stderr


@pytest.mark.parametrize(
    ("setting", "values"),
    [("metrics.near.mode", ["café noir", "thé"]), ("cache", ["true", "false"])],
)
def test_jobs_are_named_as_their_values_were_typed(project, setting, values):
    sweep = project.run("-m", *NEAR, f"{setting}={','.join(values)}")
    assert list(statuses(sweep)) == [f"{setting}={value}" for value in values]
    assert "is a sweep" in project.command("reproduce", str(sweep.folder)).err


def test_six_jobs_in_parallel_make_one_family_in_a_new_sqlite_store(project, workers):
    six = ["metrics.near.aim=5,3,1", "metrics.near.mode=plain,picky"]
    sweep = project.command("run", "-m", "plugins=plugin.py", *NEAR, *six, *workers)
    assert sweep.status == 0, sweep.err
    client, runs = logged()
    [parent] = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    children = {
        run.info.run_name: run.data.metrics["near/mean"]
        for run in runs
        if run.data.tags.get("mlflow.parentRunId") == parent.info.run_id
    }
    assert children == {
        f"metrics.near.aim={aim} metrics.near.mode={mode}": 100 if mode == "picky" else mean
        for aim, mean in [(5, 88.5), (3, 78.5), (1, 68.5)]
        for mode in ("plain", "picky")
    }
    assert len(runs) == 7
    assert {run.info.status for run in runs} == {"FINISHED"}
    assert parent.info.run_id in sweep.out
    artifacts = {artifact.path for artifact in client.list_artifacts(parent.info.run_id)}
    assert artifacts >= {f"leaderboard.{kind}" for kind in ("md", "json", "html")}
    assert len(list(Path("runs").glob("*/summary.json"))) == 6
    assert len(list(Path("runs").glob("*/sweep.json"))) == 1
    assert {path.name for path in Path().iterdir()} == {"data.jsonl", "plugin.py", "runs"}


def test_one_budget_covers_the_jobs_of_a_launcher(quiz, workers):
    quiz.write(range(3), target=None, budget=0.16)
    sweep = quiz.run("-m", "judge.model=a,b,c", *workers)
    assert sweep.status == 3
    assert quiz.calls().total() == 5
    assert sorted(statuses(sweep).values()) == ["passed", "stopped", "stopped"]
    assert "$0.15" in sweep.out.split("spent by the sweep")[1]


@pytest.mark.parametrize(("objective", "best"), [("near", max), ("far", min)])
def test_a_search_goes_the_way_of_its_objective(project, objective, best):
    sweep = project.run(
        *("-m", "data=data.jsonl", "metrics=[near,far]", f"objective={objective}", *OPTUNA),
        *(f"metrics.{objective}.aim=interval(0,10)", "hydra.sweeper.n_trials=8"),
        *("hydra.sweeper.sampler.n_startup_trials=4", "hydra.sweep.dir=hydra"),
    )
    assert sweep.status == 0, sweep.err
    trials = record(sweep)["jobs"]
    winner = best(trials, key=lambda trial: trial["objective"])
    assert record(sweep)["best"] == winner["number"]
    [(key, aim)] = winner["differs"].items()
    assert f"Best {objective}: {key}={aim}" in sweep.out
    # Optuna itself was told the direction.
    assert f"{key}: {aim}" in Path("hydra/optimization_results.yaml").read_text()


def test_no_trial_wins_by_failing_or_by_leaving_rows_unscored(project):
    modes = "metrics.near.mode=raise,picky,plain"
    sweep = project.run("-m", *NEAR, modes, *OPTUNA, "hydra.sweeper.n_trials=9")
    assert sweep.status == 3
    objectives = {j["differs"]["metrics.near.mode"]: j["objective"] for j in record(sweep)["jobs"]}
    assert objectives == {"raise": None, "picky": 25, "plain": 88.5}
    assert "Best near: metrics.near.mode=plain" in sweep.out
    assert "was tried already" in sweep.err
    assert {path.name for path in Path().iterdir()} == {"data.jsonl", "plugin.py", "out0"}

    gated = project.run(
        "-m", *NEAR, modes, *OPTUNA, "hydra.sweeper.n_trials=3", "thresholds.near.max=1"
    )
    assert record(gated)["best"] is None
    assert "none is best" in gated.out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["objective=naer"], "Did you mean 'near'?"),
        (["metrics.near.aim=interval(0,1)"], "needs hydra/sweeper=optuna"),
        ([*OPTUNA, "+metrics=far"], "a search needs one"),
        ([*OPTUNA, "metrics=size"], "neither a higher nor a lower size"),
        ([*OPTUNA, "hydra.sweeper.direction=minimize"], "own is to maximize"),
        ([*OPTUNA, "hydra.sweeper.storage=sqlite:///study.db"], "only a study in memory"),
        ([*OPTUNA, "max_error_rate=interval(0,2)"], "[With data.seed=2 max_error_rate=1.998]"),
    ],
)
def test_a_bad_objective_or_search_is_refused(project, words, message):
    sweep = project.run("-m", *NEAR, "data.seed=1,2", *words)
    assert sweep.status == 2
    assert message in sweep.err
    assert not sweep.folder.exists()


def test_a_dry_run_of_a_search_under_a_launcher_is_totalled(quiz):
    quiz.write(range(2))
    words = ["target.temperature=interval(0,1)", "hydra.sweeper.n_trials=3", *OPTUNA, *JOBLIB]
    dry = quiz.run("-m", "--dry-run", *words)
    assert (dry.status, dry.out.count("Job "), quiz.calls().total()) == (0, 3, 0)
    assert "the sweep would spend" in dry.out
    assert not dry.folder.exists()
