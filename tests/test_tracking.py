import hashlib
import json
import os
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pandas as pd
import pytest
from quiz import GRADE

pytest_plugins = ["quiz"]


def logged(uri=None):
    """Return a client and the runs that it finds, by default in the project's own store."""
    from mlflow import MlflowClient

    client = MlflowClient(uri or f"sqlite:///{Path('runs/mlflow.db').absolute()}")
    return client, client.search_runs([client.get_experiment_by_name("evalflow").experiment_id])


@contextmanager
def running(*command, **options):
    """Start a server and yield it with the first address that it prints."""
    with subprocess.Popen(
        [sys.executable, "-m", *command],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    ) as server:
        try:
            lines = (
                re.search(r"(?:is at|running on) (http://[\d.:]+)", line) for line in server.stdout
            )
            yield server, next(filter(None, lines))[1]
        finally:
            server.terminate()


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Gateway(BaseHTTPRequestHandler):
    """Passes requests on to MLflow, unless the server's `fault` names another fate for one."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.paths.append(self.path)
        self.server.tokens.add(self.headers["Authorization"])
        fate = self.server.fault(self.path)
        if fate == "hang":
            self.rfile.read(1)  # Until the caller gives up.
            self.server.hung_up.set()
        elif fate == "500":
            self.send_error(500)
        elif fate != "drop":
            kind = {"Content-Type": self.headers.get("Content-Type", "application/json")}
            reply = self.server.mlflow.request(self.command, self.path, content=body, headers=kind)
            if fate == "lose the reply":
                return
            time.sleep(1.2 if fate == "slow" else 0)
            self.send_response(reply.status_code)
            self.send_header("Content-Length", str(len(reply.content)))
            self.end_headers()
            self.wfile.write(reply.content)

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass


def table(client, run, name="rows_and_scores.json"):
    content = json.loads(Path(client.download_artifacts(run.info.run_id, name)).read_bytes())
    return [dict(zip(content["columns"], row, strict=True)) for row in content["data"]]


def test_a_run_reaches_mlflow_whole_and_the_ui_serves_it(project):
    project.write("out0/private.txt", "not the run's")
    run = project.run_values(
        [10, 30, "skip"], "thresholds.harm.max_mean=15", metric="harm", tracked=True
    )
    client, [found] = logged()
    assert found.info.run_id in run.out
    assert found.info.status == "FINISHED"
    assert found.data.metrics["harm/mean"] == 20
    assert found.data.metrics["harm.part/mean"] == 10
    assert found.data.metrics["harm/coverage"] == 2 / 3
    assert found.data.params == {"datasets": "data", "metrics": "harm", "judge.name": "local"}
    assert "must be at most 15" in found.data.tags["mlflow.note.content"]
    assert found.data.tags["verdict"] == found.data.tags["harm/verdict"] == "failed"
    assert found.data.tags["harm/flags"] == "too_few_rows"
    [used] = found.inputs.dataset_inputs
    assert run.summary["provenance"]["datasets"]["data"]["sha256"].startswith(used.dataset.digest)
    artifacts = {artifact.path for artifact in client.list_artifacts(found.info.run_id)}
    kept = {path.name for path in run.folder.iterdir()} - {"private.txt"}
    assert artifacts == kept | {"rows_and_scores.json"}
    assert not Path("mlruns").exists()

    with running("evalflow", "ui", "--no-browser", f"--port={unused_port()}") as (ui, address):
        assert address.startswith("http://127.0.0.1:")
        query = {"run_uuid": found.info.run_id, "path": "rows_and_scores.json"}
        shown = httpx.get(f"{address}/get-artifact", params=query, trust_env=False).json()
        named = {"experiment_name": "evalflow"}
        url = f"{address}/api/2.0/mlflow/experiments/get-by-name"
        assert "metrics.`harm/mean`" in httpx.get(url, params=named, trust_env=False).text
    column = shown["columns"].index("harm/score")
    assert [row[column] for row in shown["data"]] == [10, 30, None]
    assert ui.returncode == 0
    with pytest.raises(httpx.ConnectError):
        httpx.get(address, trust_env=False)


def test_spending_and_latency_reach_mlflow_under_names_that_hold_no_model(quiz, project):
    project.write("prompt.txt", "{query}")
    quiz.write([1, 2], target=quiz.endpoint("pupil", prompt="prompt.txt"))
    run = quiz.run("judge.price=null", tracked=True)
    _, [found] = logged()
    metrics, params, tags = found.data.metrics, found.data.params, found.data.tags
    assert metrics["target/cost"] == metrics["spent/target/cost"] == pytest.approx(0.06)
    assert metrics["target/latency_p95"] == run.summary["target"]["latency"]["p95"]
    assert (metrics["spent/calls"], metrics["spent/judges/input_tokens"]) == (4, 2000)
    assert "spent/cost" not in metrics
    assert tags["spent/cost"] == tags["spent/judges/cost"] == "unknown"
    assert (params["target.model"], params["judge.model"]) == ("pupil", "teacher")
    assert params["target.prompt"].endswith("prompt.txt")
    assert params["target.prompt_sha256"] == hashlib.sha256(b"{query}").hexdigest()


@pytest.fixture(scope="module")
def mlflow_server(tmp_path_factory):
    options = f"--port {unused_port()} --workers 1 --backend-store-uri sqlite:///s.db".split()
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_MODEL_CATALOG_URI": ""}
    place = {"cwd": tmp_path_factory.mktemp("mlflow"), "env": os.environ | quiet}
    with running("mlflow", "server", *options, **place) as (server, address):
        threading.Thread(target=server.stdout.read, daemon=True).start()  # Or its log would block.
        yield address


@pytest.fixture
def gateway(project, mlflow_server, monkeypatch, request):
    """A real `mlflow server`, behind a gateway that can be made to fail."""
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_JITTER", "0")
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Gateway) as front,
        httpx.Client(base_url=mlflow_server, trust_env=False, timeout=60) as front.mlflow,
    ):
        front.address, front.paths, front.fault = mlflow_server, [], lambda path: None
        front.tokens, front.hung_up = set(), threading.Event()
        monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "let-me-in")
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{front.server_port}")
        threading.Thread(target=front.serve_forever, args=[0.05], daemon=True).start()
        yield front
        front.shutdown()
    client, [found, *_] = logged(mlflow_server)
    client.rename_experiment(found.info.experiment_id, request.node.name)  # Out of the next's way.


def statuses(gateway):
    return sorted(run.info.status for run in logged(gateway.address)[1])


def test_a_server_gets_a_run_whole_and_once_though_a_reply_is_lost_or_slow(project, gateway):
    project.jsonl([{"value": 1}], "a.jsonl")
    project.jsonl([{"value": 2}], "b.jsonl")
    fates = {"create": "lose the reply"}
    gateway.fault = lambda path: fates.pop(path.removeprefix("/api/2.0/mlflow/runs/"), None)
    words = ["data=[a.jsonl,b.jsonl]", "metrics=given", "tracking.tags.team=x"]
    run = project.run(*words, tracked=True)
    assert "MLflow: run" in run.out, run.err
    client, [found] = logged(gateway.address)
    assert (fates, gateway.tokens) == ({}, {"Bearer let-me-in"})
    assert [found.data.metrics[f"{name}/given/mean"] for name in "ab"] == [1, 2]
    assert found.data.tags["team"] == "x"
    assert len(client.list_artifacts(found.info.run_id, "plots")) == 2
    assert [row["dataset/row_id"][:2] for row in table(client, found)] == ["a/", "b/"]

    fates["log-batch"] = "slow"
    assert "MLflow: run" in project.run(*words, "tracking.timeout=1", tracked=True).out
    assert (fates, statuses(gateway)) == ({}, ["FINISHED"] * 2)
    assert not Path("runs").exists()


def test_a_server_that_fails_at_any_step_gets_each_run_once_later(project, gateway):
    for fate, at, said in [
        ("500", "experiments", "it answered with status 500."),
        ("drop", "scores.parquet", "it closed the connection."),
        ("drop", "runs/update", "it closed the connection."),
    ]:
        gateway.fault = lambda path, fate=fate, at=at: fate if at in path else None
        run = project.run_values([1], "thresholds.given.min=2", tracked=True)
        assert run.status == 1
        assert f"{said}\nTo log it later: evalflow upload {run.folder}\n" in run.err
    assert project.command("upload", "out0").status == 3

    gateway.fault = lambda path: None
    folders = ["out0", "out1", "out2"]
    assert project.command("upload", *folders).out.endswith("3 uploaded.\n")
    assert project.command("upload", *folders).out.endswith("3 already there.\n")
    assert statuses(gateway) == ["FINISHED"] * 3
    client, found = logged(gateway.address)
    assert all(client.list_artifacts(run.info.run_id) for run in found)


def test_a_server_that_hangs_holds_a_sweep_up_twice_and_gets_it_later(project, gateway):
    gateway.fault = lambda path: "hang"
    words = ["-m", "max_error_rate=0,0.5,1", "tracking.timeout=1"]
    sweep = project.run_values([1], *words, tracked=True)
    assert sweep.status == 0
    said = "no answer in 1 s (see tracking.timeout).\nTo log it later: evalflow upload out0\n"
    assert said in sweep.err
    assert len(gateway.paths) == 2  # For the first job, and at the end.

    gateway.fault = lambda path: None
    assert project.command("upload", "out0").out.startswith("out0: uploaded")
    assert statuses(gateway) == ["FINISHED"] * 4


def test_a_sweep_killed_in_its_second_upload_leaves_nothing_running(project, gateway):
    def kill(path):
        if "rows.parquet" in path and sum("rows.parquet" in seen for seen in gateway.paths) == 2:
            doomed.kill()
            return "hang"
        return None

    gateway.fault = kill
    words = [f"data={project.jsonl([{'value': 1}])}", "plugins=plugin.py", "metrics=given"]
    words.append("max_error_rate=0,0.5,1")
    with project.start("run", "-m", *words) as doomed:
        doomed.communicate(timeout=120)
    assert gateway.hung_up.wait(30)  # MLflow's process went with it.
    _, found = logged(gateway.address)
    assert sum(run.info.run_name.startswith("Unfinished: ") for run in found) == 2
    assert statuses(gateway) == ["FINISHED", "KILLED", "KILLED"]
    gateway.fault = lambda path: None
    assert project.command("upload").status == 0
    assert statuses(gateway) == ["FINISHED", "FINISHED", "KILLED"]


def test_a_sweep_makes_one_family_on_a_server(project, gateway):
    sweep = project.run_values([1], "-m", "max_error_rate=0,1", tracked=True)
    client, found = logged(gateway.address)
    [parent] = [run.info.run_id for run in found if "mlflow.parentRunId" not in run.data.tags]
    assert parent in sweep.out
    assert {run.info.run_name for run in found if parent in run.data.tags.values()} == {
        "max_error_rate=0",
        "max_error_rate=1",
    }
    assert statuses(gateway) == ["FINISHED"] * 3
    assert "leaderboard.html" in {file.path for file in client.list_artifacts(parent)}


def test_a_locked_or_damaged_file_costs_nothing(project):
    project.jsonl([{"value": 1}])
    words = ["run", "data=data.jsonl", "plugins=plugin.py", "metrics=given"]
    project.write("runs/mlflow.db", "not a database, though it has the name of one")
    damaged = project.command(*words)
    assert (damaged.status, "not a database" in damaged.err) == (0, True)
    Path("runs/mlflow.db").unlink()
    assert "MLflow: run" in project.command(*words).out
    with closing(sqlite3.connect("runs/mlflow.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        locked = project.command(*words, "tracking.timeout=0.1")
    assert (locked.status, "database is locked" in locked.err) == (0, True)
    project.command(*words, "tracking=none")

    assert project.command("upload").out.endswith("2 uploaded, 1 already there, 1 untracked.\n")
    client, found = logged()
    client.delete_run(found[0].info.run_id)
    assert project.command("upload").out == "3 already there, 1 untracked.\n"
    client.delete_tag(found[1].info.run_id, "evalflow.id")  # As the first version logged it.
    copy = shutil.copytree(found[1].data.tags["run_folder"], "a copy")
    assert found[1].info.run_id in project.command("upload", copy).out
    wrong = project.command("upload", "nowhere")
    assert (wrong.status, "nowhere holds no finished run" in wrong.err) == (2, True)


def test_a_sweep_is_a_parent_whose_children_line_up(project):
    project.write(
        "plugin.py",
        """
        def scaled(value, factor: float = 1):
            return value * factor
        """,
    )
    rows = [{"id": n, "value": n % 10, "kind": "ab"[n % 2]} for n in range(2100)]
    project.jsonl(rows, "one/data.jsonl")
    project.jsonl(rows[::-1], "two/data.jsonl")
    words = ["metrics=scaled", "data.slices=[kind]", "metrics.scaled.factor=1,2"]
    sweep = project.run("-m", "data=one/data.jsonl,two/data.jsonl", *words, tracked=True)
    client, found = logged()
    [parent] = [run for run in found if "mlflow.parentRunId" not in run.data.tags]
    jobs = [run for run in reversed(found) if run is not parent]
    assert parent.info.run_id in sweep.out
    assert [job.data.tags["mlflow.parentRunId"] for job in jobs] == [parent.info.run_id] * 4
    assert parent.data.params["metrics.scaled.factor"] == "1, 2"
    assert parent.data.metrics["sweep/top_mean"] == 9
    assert parent.data.tags["best"] == jobs[1].info.run_name
    assert "It scores 9.0 against 4.5 on 2,100 rows" in parent.data.tags["mlflow.note.content"]
    held = {file.path for file in client.list_artifacts(parent.info.run_id)}
    assert {"leaderboard.html", "leaderboard.md", "leaderboard-intervals.svg"} <= held

    assert [job.data.params["metrics.scaled.factor"] for job in jobs] == ["1", "2", "1", "2"]
    assert len({frozenset(job.data.metrics) for job in jobs}) == 1
    first, last = ({row["row_id"] for row in table(client, job)} for job in (jobs[0], jobs[3]))
    assert (first, len(first)) == (last, 2000)
    means = {row["slice"]: row["mean"] for row in table(client, jobs[0], "slices.json")}
    assert means == {"scaled: kind=a": 4, "scaled: kind=b": 5}
    assert jobs[3].info.run_id in project.command("calibrate", parent.info.run_id).err


def test_a_dead_server_costs_no_score_and_no_secret_is_kept(project):
    project.write("plugin.py", "def keyed(value, api_key=''): return len(api_key)")
    uri = f"tracking.uri=http://me:hunter2@127.0.0.1:{unused_port()}"
    run = project.run_values(
        [1], uri, "metrics.keyed.api_key=hunter2", metric="keyed", tracked=True
    )
    assert run.status == 0
    assert run.result["mean"] == len("hunter2")
    assert "was not logged to MLflow" in run.err
    assert "Connection refused.\nTo log it later: evalflow upload out0 --uri URI" in run.err
    assert "hunter2" not in run.out + run.err
    assert not any(b"hunter2" in path.read_bytes() for path in run.folder.rglob("*.*"))
    assert "metrics.keyed.api_key" in project.run(f"recipe={run.folder}/recipe.yaml").err


def test_runs_that_start_together_share_a_cache_and_a_new_store_with_telemetry_off(quiz, project):
    # Python runs this as it starts, in MLflow's process too.
    project.write(
        "hook/sitecustomize.py",
        """
        import os, sys
        if any(word.endswith("agent.py") for word in sys.orig_argv):
            with open("telemetry_off", "a") as seen:
                print(os.environ["MLFLOW_DISABLE_TELEMETRY"], file=seen)
        """,
    )
    # DO_NOT_TRACK keeps a failure of this test from sending anything.
    changes = {"MLFLOW_DISABLE_TELEMETRY": "false", "DO_NOT_TRACK": "true", "PYTHONPATH": "hook"}
    quiz.write(range(150), metrics={"grade": GRADE, "length": {}})
    words = ["run", "recipe=quiz.yaml", "plugins=plugin.py"]
    both = [project.start(*words, f"out={name}", env=os.environ | changes) for name in "ab"]
    for name, process in zip("ab", both, strict=True):
        said, _ = process.communicate(timeout=300)
        assert (process.returncode, "cannot be used" in said) == (0, False), said
        scores = pd.read_parquet(f"{name}/scores.parquet").query("metric == 'grade'")
        assert scores.score.tolist() == [n % 101 for n in range(150)]
    assert [run.info.status for run in logged()[1]] == ["FINISHED"] * 2
    assert Path("telemetry_off").read_text().split() == ["true", "true"]
    assert "From the cache: 300 of 300 results" in quiz.run().out


@pytest.mark.skipif(os.name == "nt", reason="there the signal cannot be caught")
def test_ctrl_c_does_not_wait_for_a_server_that_hangs(project):
    words = ["run", f"data={project.jsonl([{'value': 1}])}", "plugins=plugin.py", "metrics=given"]
    with socket.create_server(("127.0.0.1", 0)) as mute:
        uri = f"tracking.uri=http://127.0.0.1:{mute.getsockname()[1]}"
        with project.start(*words, uri, "tracking.timeout=120", "out=out") as run, mute.accept()[0]:
            while not Path("out/summary.json").exists() or Path("out/resume.yaml").exists():
                time.sleep(0.05)
            time.sleep(0.2)
            run.send_signal(signal.SIGINT)
            assert "To log it later: evalflow upload out\n" in run.communicate(timeout=60)[0]


@pytest.mark.parametrize("uri", ["localhost:5000", "127.0.0.1:5000", "runs/mlflow.db"])
def test_an_address_with_no_scheme_is_refused_before_any_work(project, uri):
    run = project.run_values([1], f"tracking.uri='{uri}'", tracked=True)
    assert (run.status, "tracking.uri: it has no scheme" in run.err) == (2, True)
    assert not run.folder.exists()


def test_ui_with_no_runs_says_what_to_do(project):
    ui = project.command("ui")
    assert (ui.status, "evalflow run" in ui.err) == (2, True)
