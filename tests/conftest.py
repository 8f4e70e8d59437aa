import gc
import json
import os
import re
import signal
import subprocess
import sys
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from textwrap import dedent

import pandas as pd
import pytest
import yaml
from server import Server

from evalflow.cli import main
from evalflow.inference.session import Session

# Tests press Ctrl-C, which a job that a script put in the background would ignore.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Some tests import MLflow or start its server themselves.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
# Each process of tests has a core, so more threads would only spin.
os.environ["OMP_NUM_THREADS"], Session.threads = "1", 1
gc.set_threshold(50_000)  # As the program does when the process is its own.

PROGRAM = [sys.executable, "-m", "evalflow"]
# Model-free metrics, so that most tests run the whole command in milliseconds.
PLUGIN = '''
import evalflow

def given(value):
    """The number in the row, or the ending that it names."""
    if value == "raise":
        raise RuntimeError("the judge fell over")
    if value == "skip":
        return evalflow.NotApplicable("nothing to judge")
    return float(value)

@evalflow.metric(direction="lower", sub_scores=["part"])
def harm(value):
    score = given(value)
    return {"score": score, "part": score / 2} if isinstance(score, float) else score

def length(response: str, per_letter: float = 1):
    return len(response) * per_letter
'''


@dataclass
class Finished:
    status: int
    out: str
    err: str
    folder: Path

    @property
    def scores(self):
        return pd.read_parquet(self.folder / "scores.parquet")

    @property
    def rows(self):
        return pd.read_parquet(self.folder / "rows.parquet")

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_bytes())

    @property
    def result(self):
        [only] = self.summary["results"]
        return only

    @property
    def recipe(self):
        return yaml.safe_load((self.folder / "recipe.yaml").read_bytes())


class Project:
    """An empty working directory, and the command line as a user would type in it."""

    def __init__(self, capsys):
        self._capsys = capsys
        self._numbers = count()
        self.write("plugin.py", PLUGIN)

    def write(self, name, content):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return name

    def jsonl(self, rows, name="data.jsonl"):
        return self.write(name, "".join(json.dumps(row) + "\n" for row in rows).encode())

    def command(self, *words, folder="."):
        status = main(words)
        return Finished(status, *self._capsys.readouterr(), Path(folder))

    def run(self, *overrides, tracked=False):
        folder = f"out{next(self._numbers)}"
        tracking = [] if tracked else ["tracking=none"]
        common = [f"out={folder}", "plugins=plugin.py", *tracking]
        return self.command("run", *common, *overrides, folder=folder)

    def run_values(self, values, *overrides, metric="given", **options):
        data = self.jsonl({"value": value} for value in values)
        return self.run(f"data={data}", f"metrics={metric}", *overrides, **options)

    def score(self, metric, rows, *overrides):
        """Return each row's line of scores.parquet, with its result parsed."""
        run = self.run(f"data={self.jsonl(rows)}", f"metrics={metric}", *overrides)
        assert run.status == 0, run.out + run.err
        scores = run.scores
        scores["result"] = [json.loads(r) if isinstance(r, str) else None for r in scores.result]
        return list(scores.itertuples())

    def process(self, *words, **options):
        return subprocess.run([*PROGRAM, *words], capture_output=True, encoding="utf-8", **options)

    def start(self, *words, **options):
        """Return a process that is under way, with all that it prints in its `stdout`."""
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        return subprocess.Popen([*PROGRAM, *words], **output, **options)


# The files with the longest tests go first, so that the processes end together.
LONGEST = ["tracking", "ray", "sweeps", "resuming", "report", "install", "walkthrough"]


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in LONGEST)


@pytest.fixture
def no_keys(monkeypatch):
    """Hide the developer's own keys and endpoints, and keep loopback calls from their proxy."""
    for name in list(os.environ):
        if re.match(r"(AZURE_)?OPENAI_|TW_|OLLAMA_|VLLM_", name):
            monkeypatch.delenv(name)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, f"127.0.0.1,localhost,{os.environ.get(name, '')}")


@pytest.fixture
def server(no_keys):
    with Server() as running:
        yield running


@pytest.fixture
def project(tmp_path, tmp_path_factory, monkeypatch, capsys, no_keys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EVALFLOW_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    for name in ("MLFLOW_TRACKING_URI", "EVALFLOW_MODELS_DIR", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    return Project(capsys)
