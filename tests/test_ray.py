"""`engine=ray`, on a real cluster of two nodes whose workers may not read the tests' folders."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from ipaddress import ip_address
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from server import chat, instance

import evalflow
from evalflow.engine import keeping_workers
from evalflow.engine.cluster import link, spreading, worker

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Ray's clusters are for Linux")

NODES = """
import os, sys
from ray.cluster_utils import Cluster
from evalflow.engine.cluster.host import stop_children, unobserved

cluster = Cluster()
with unobserved():
    for name in "ab":
        cluster.add_node(
            num_cpus=1, resources={"TPU": 0}, include_dashboard=False, include_log_monitor=False,
            env_vars={"NODE": name},
        )
print(cluster.address, flush=True)
sys.stdin.read()
stop_children()
os._exit(0)
"""

BLINDFOLD = """
import os, sys

def refuse(event, arguments):
    if event in ("open", "os.listdir") and str(arguments[0]).startswith({hidden!r}):
        raise FileNotFoundError(2, "No such file on this node", str(arguments[0]))

if "NODE" in os.environ:
    sys.addaudithook(refuse)
"""

PLUGIN = """
import os, signal, time
import evalflow
from evalflow.inference.session import Session

def _place():
    return {"score": 1, "pid": os.getpid(), "node": os.environ.get("NODE")}

def _note(value, folder):
    with open(f"{folder}/calls", "a") as calls:
        calls.write(f"{value} {os.getpid()}\\n")

def _wait_for_both_nodes(folder):
    open(f"{folder}/node-{os.environ['NODE']}", "w").close()
    while not all(os.path.exists(f"{folder}/node-{name}") for name in "ab"):
        time.sleep(0.01)

def where(value):
    return _place()

def deadly(value, folder):
    _note(value, folder)
    is_first = value == "once" and not os.path.exists(f"{folder}/died")
    if is_first or value == "always":
        open(f"{folder}/died", "w").close()
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(0.02)
    return _place()

def timed(value):
    began = time.time()
    time.sleep(0.03)
    return {"score": 1, "began": began, "ended": time.time()}

class _Batch(evalflow.Request):
    value: str
    folder: str

class First(evalflow.ModelMetric):
    name, request, batch_size, checkpoints = "first", _Batch, 4, (evalflow.inference.TEXT_RATER,)

    def score(self, requests, models):
        _wait_for_both_nodes(requests[0].folder)
        return [evalflow.Score(**_place(), threads=Session.threads) for _ in requests]

class Second(First):
    name = "second"
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    hidden = (str(tmp_path_factory.getbasetemp()), str(Path(__file__).parent))
    with (
        pytest.MonkeyPatch.context() as patch,
        tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder,
    ):
        Path(folder, "sitecustomize.py").write_text(BLINDFOLD.format(hidden=hidden))
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", os.urandom(32).hex())
        path = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
        with subprocess.Popen(
            [sys.executable, "-c", NODES],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=folder,
            env=os.environ | link.QUIET | {"RAY_TMPDIR": folder, "PYTHONPATH": path},
            text=True,
        ) as nodes:
            address = nodes.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            with keeping_workers():
                yield SimpleNamespace(address=address, folder=folder)


@pytest.fixture
def ray(cluster):
    """The words that choose the cluster, and a folder that its workers can write in."""
    words = ["engine=ray", f"engine.address={cluster.address}"]
    return SimpleNamespace(words=words, folder=tempfile.mkdtemp(dir=cluster.folder))


def run(project, ray, metrics, values, *overrides):
    project.write("far.py", PLUGIN)
    data = project.jsonl({"value": value, "folder": ray.folder} for value in values)
    words = [f"data={data}", "plugins=far.py", f"metrics={metrics}", *ray.words, *overrides]
    return project.run(*words)


def results(scores):
    return [json.loads(result) for result in scores.result]


def test_scores_equal_those_of_one_process(project, ray):
    texts = [
        "Thanks, that helped!",
        "You are a useless idiot.",
        "Write to ann@example.com",
        "",
        "?",
    ]
    values = ["raise", "skip", "7", "200", "1e1"]
    rows = [
        {"response": f"{text} {n or ''}", "value": value}
        for n in range(6)
        for text, value in zip(texts, values, strict=True)
    ]
    words = [f"data={project.jsonl(rows)}", "metrics=[tone,pii,harm,length]", "cache=false"]
    here, there = project.run(*words), project.run(*words, *ray.words)
    assert "not on Ray" not in there.err
    assert set(here.scores.status) == {"scored", "not_applicable", "error"}
    assert there.scores.score.tolist() == pytest.approx(
        here.scores.score.tolist(), abs=0.01, nan_ok=True
    )
    columns = ["row_id", "metric", "status", "reason"]
    assert there.scores[columns].equals(here.scores[columns])
    exact = here.scores.metric != "tone"
    assert there.scores.result[exact].equals(here.scores.result[exact])


def test_both_nodes_work_and_metrics_with_models_share_a_rows_worker(project, ray):
    done = run(project, ray, "[first,second]", range(40))
    first, second = (results(part) for _, part in done.scores.groupby("metric"))
    assert {result["node"] for result in first} == {"a", "b"}
    assert first == second
    assert {result["threads"] for result in first} == {1}


def test_a_plugin_takes_its_modules_and_data_and_nothing_else(project, ray):
    project.write("words.txt", "good fine")
    project.write("far_words.py", "WORDS = open('words.txt').read().split()")
    project.write("far_tools/__init__.py", "")
    project.write("far_bare/extra.py", "ZERO = 0")
    project.write("far_tools/late.py", "from . import base\nBONUS = base.ONE + 1")
    project.write("far_tools/base.py", "ONE = 1")
    project.write("far_tools/unused.py", "")
    plugin = """
        from __future__ import annotations
        import importlib.util
        import pydantic
        import far_words

        class Pair(pydantic.BaseModel):
            left: int

        def known(value: str, pair: Pair):
            from far_tools.late import BONUS
            assert isinstance(pair, Pair) and not importlib.util.find_spec("far_tools." + "unused")
            return (value in far_words.WORDS) + BONUS + pair.left

        def reads(value):
            return len(open(far_words.__file__).read())
    """
    locked = """
        import threading
        from far_bare.extra import ZERO
        from far_tools import base
        _LOCK = threading.Lock()

        def locked(value):
            with _LOCK:
                return base.ONE + ZERO
    """
    files = project.write("far.py", plugin), project.write("locked.py", locked)
    data = project.jsonl({"value": value, "pair": {"left": 10}} for value in ["good", "bad"])
    words = [f"data={data}", f"plugins=[{','.join(files)}]", "metrics=[known,locked,reads]"]
    done = project.run(*words, *ray.words)
    assert "not on Ray" not in done.err
    assert done.scores.score[:4].tolist() == [13, 12, 1, 1], done.scores.reason.tolist()
    assert done.scores.reason[4:].str.contains("No such file on this node").all()


def test_a_programs_own_functions_reach_the_workers(project, cluster):
    weight = 3

    def weighed(response):
        return {"score": weight * len(response), "node": os.environ.get("NODE")}

    async def awaited(response):
        return weighed(response)

    engine = {"name": "ray", "address": cluster.address}
    done = evalflow.run([{"response": "four"}], [weighed, awaited], engine=engine, tracking="none")
    assert [(r["score"], r["node"] in ("a", "b")) for r in results(done.scores)] == [(12, True)] * 2


def test_keys_and_state_stay_on_the_driver(project, ray, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "shop-0123456789abcdef")
    plugin = """
        import os
        from os import environ
        _KEY, _seen = os.environ["SHOP_API_KEY"], set()

        def keyed(value):
            return {"score": len(_KEY), "pid": os.getpid()}

        def repeated(value):
            was_seen = value in _seen
            _seen.add(value)
            return was_seen

        def looks(value):
            return "SHOP_API_KEY" in environ
    """
    words = [f"plugins={project.write('far.py', plugin)}", "engine.concurrency=1", *ray.words]
    done = project.run_values(["x", "x"], *words, metric="[keyed,repeated,looks]")
    assert results(done.scores)[0]["pid"] == os.getpid()
    assert done.scores.score[2:].tolist() == [0, 100, 0, 0]
    assert done.err.count("not on Ray") == 2
    assert "keyed is computed here, not on Ray: it holds a key" in done.err
    assert "repeated is computed here, not on Ray: it keeps state in _seen" in done.err


def test_limits_hold_across_the_cluster(project, ray, server):
    server.handler = lambda request: chat(instance(request.schema), delay=0.02)
    judge = {"name": "vllm", "model": "m", "base_url": server.url, "concurrency": 3}
    grade = {"inputs": ["value"], "rubric": "Is it good?", "judge": judge}
    project.write("r.yaml", json.dumps({"metrics": {"grade": grade, "timed": {}}}).encode())
    data = project.jsonl({"value": n} for n in range(40))
    words = ["recipe=r.yaml", f"data={data}", f"plugins={project.write('far.py', PLUGIN)}"]
    done = project.run(*words, "engine.concurrency=4", *ray.words)
    assert set(done.scores.status) == {"scored"}
    assert (len(server.requests), server.most_in_flight) == (40, 3)
    calls = results(done.scores[done.scores.metric == "timed"])
    at_once = [sum(c["began"] <= call["began"] < c["ended"] for c in calls) for call in calls]
    assert 2 <= max(at_once) <= 4


def test_a_killed_worker_loses_nothing_and_only_its_lot_is_redone(project, ray):
    values = [*map(str, range(150)), "once", *map(str, range(150, 200))]
    done = run(project, ray, "deadly", values, "engine.concurrency=2")
    assert done.scores.row_id.tolist() == done.rows.row_id.tolist()
    assert done.scores.status.tolist() == ["scored"] * len(values)
    calls = [line.split() for line in Path(ray.folder, "calls").read_text().splitlines()]
    killed = next(pid for value, pid in calls if value == "once")
    its_calls = [value for value, pid in calls if pid == killed]
    counts = Counter(value for value, _ in calls)
    redone = [value for value in values if counts[value] > 1]
    assert max(counts.values()) == 2
    # A lot is half a second's work at most, and each row takes a fiftieth.
    assert redone == its_calls[-len(redone) :]
    assert len(redone) <= 25


def test_a_row_that_always_kills_its_worker_is_the_only_error(project, ray):
    values = [*map(str, range(30)), "always", *map(str, range(30, 40))]
    done = run(project, ray, "deadly", values, "engine.concurrency=4")
    assert done.scores.status.tolist() == ["scored"] * 30 + ["error"] + ["scored"] * 10
    assert "worker died" in done.scores.reason[30]


def test_a_metric_that_only_kills_workers_stops_the_run(project, ray, monkeypatch):
    monkeypatch.setattr(spreading, "_MOST_FATAL_ROWS", 1)
    done = run(project, ray, "deadly", ["always"], "engine.workers=1")
    assert done.status == 3
    assert "deadly has scored none of" in done.err


def test_a_missing_model_folder_names_the_node(project, ray):
    data = project.jsonl([{"response": "Thank you."}])
    done = project.run(f"data={data}", "metrics=tone", "judge.models_dir=/no/models", *ray.words)
    assert done.status == 3
    assert f"On Ray node {socket.gethostname()}: /no/models/" in done.err


@pytest.mark.parametrize("part", ["evalflow", "metric code"])
def test_workers_of_another_version_are_refused(project, ray, monkeypatch, part):
    ours = worker.makeup()
    if part == "evalflow":
        monkeypatch.setattr(worker, "installed", lambda: ours | {"evalflow": "9.9"})
    else:
        monkeypatch.setattr(worker, "own_code", lambda: b"edit")
    done = run(project, ray, "where", ["x"])
    assert done.status == 3
    assert f"has {part} {ours[part]}, not " in " ".join(done.err.split())


def test_a_sweep_reuses_the_workers(project, ray, monkeypatch):
    while link._kept[-1]:  # The sweep must keep its own.
        link._kept[-1].pop().close()
    monkeypatch.setattr(link, "_kept", [])
    run(project, ray, "where", ["x"], "-m", "engine.workers=1", "metrics.where.value=a,b")
    tables = Path().rglob("scores.parquet")
    first, second = (results(pd.read_parquet(table)) for table in tables)
    assert first == second
    assert first[0]["node"]


def test_a_cached_run_starts_no_cluster(project, monkeypatch):
    project.run_values([1, 2])
    monkeypatch.delattr(link, "Link")
    assert project.run_values([1, 2], "engine=ray").scores.score.tolist() == [1, 2]


def test_an_address_where_nothing_listens(project):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        done = project.run_values([1], "engine=ray", f"engine.address={address}")
    assert done.status == 3
    assert f"nothing answers at {address}" in done.err


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["engine.address=127.0.0.1:6379"], "Add engine=ray"),
        (["engine=ray", "engine.address=head"], "should be HOST:PORT"),
        (["engine=ray"], "pip install 'evalflow[ray]'"),
    ],
)
def test_faults_are_found_at_planning(project, monkeypatch, words, said):
    monkeypatch.setitem(sys.modules, "ray", None)
    done = project.run_values([1], *words, "--dry-run")
    assert done.status == 2
    assert said in done.err


def test_a_local_cluster_with_no_room_is_not_waited_for(project):
    done = project.run_values([1], "engine=ray", "engine.cpus=9999", "engine.workers=1")
    assert done.status == 3
    assert "engine.cpus=9999 and engine.gpus=0. Ask for less." in " ".join(done.err.split())


def test_a_local_cluster_keeps_to_loopback_and_ends_on_ctrl_c(project):
    pytest.importorskip("ray")  # It brings psutil.
    import psutil

    waits = "import time\ndef waits(value):\n    open('called', 'w').close()\n    time.sleep(600)"
    words = [f"data={project.jsonl([{'value': 1}])}", f"plugins={project.write('far.py', waits)}"]
    words += ["metrics=waits", "engine=ray", "tracking=none"]
    command = [sys.executable, "-m", "evalflow", "run", *words]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as driver:
        try:
            while driver.poll() is None and not Path("called").exists():
                time.sleep(0.05)
            started = driver.children(recursive=True)
            sockets = [one for process in started for one in process.net_connections()]
            lines = [" ".join(process.cmdline()) for process in started]
        finally:
            driver.send_signal(signal.SIGINT)
        assert "Traceback" not in driver.stderr.read()
    assert driver.returncode == 130
    assert any(one.status == "LISTEN" for one in sockets)
    ends = {end.ip.removeprefix("::ffff:") for s in sockets for end in (s.laddr, s.raddr) if end}
    assert all(ip_address(end).is_loopback for end in ends)
    assert not [line for line in lines if "dashboard.py" in line]
    assert not [one for one in started if one.is_running() and one.status() != "zombie"]
    assert not Path(lines[0].split()[-1]).exists()
