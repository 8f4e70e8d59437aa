"""Time evalflow or a peer as a whole process, and check that it scored every row."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ENVIRONMENTS = HERE / ".peers"

_TRANSFORMERS = ("transformers==5.27.1", "torch==2.16.0", "sentencex==1.0.32")
_PEERS = {
    "pydantic_evals": (
        "pydantic-evals==2.86.0",
        "pydantic-ai-slim[openai]",
        "openai[aiohttp]==3.80.0",
    ),
    "inspect": ("inspect-ai==0.3.299", "openai==3.80.0"),
    "deepeval": ("deepeval==4.3.7", "openai[aiohttp]==3.80.0"),
    "toxic_bert": _TRANSFORMERS,
    "entailment": _TRANSFORMERS,
}
_UNSET = ("MLFLOW_TRACKING_URI", "PYTHONDONTWRITEBYTECODE")
_QUIET = {
    "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
    "DEEPEVAL_DISABLE_DOTENV": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "NO_PROXY": "127.0.0.1",
}


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    printed: str


def timed(command, folder, **variables):
    """Run a command to its end, in `folder`."""
    inherited = {name: value for name, value in os.environ.items() if name not in _UNSET}
    printed, said = folder / "stdout", folder / "stderr"
    with printed.open("w") as out, said.open("w") as err:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=inherited | _QUIET | variables,
            stdout=out,
            stderr=err,
        )
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        sys.exit(f"{command} failed:\n{said.read_text()[-3000:]}")
    return Timing(seconds, usage.ru_maxrss / 1024, printed.read_text())


def write_rows(rows, folder):
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "rows.jsonl").open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return folder / "rows.jsonl"


def evalflow(folder, *overrides):
    """Score the rows in `folder`, which also holds the cache and the MLflow store."""
    command = [sys.executable, "-m", "evalflow", "run", "data=rows.jsonl", "max_error_rate=0"]
    timing = timed([*command, *overrides], folder, EVALFLOW_CACHE_DIR=str(folder / "cache"))
    assert "tracking=none" in overrides or "MLflow: run" in timing.printed
    return timing


def peer(name, rows, folder, *arguments, every=1):
    """Return a peer's seconds. With `every`, they are scaled up from a sample, start-up aside."""
    python = _environment(_PEERS[name])

    def seconds(given):
        command = [python, HERE / "peers" / f"with_{name}.py", write_rows(given, folder)]
        timing = timed([*command, *arguments], folder)
        assert int(timing.printed.split()[-1]) == len(given), f"{name} left rows unscored"
        return timing.seconds

    seconds(rows[:1])  # Downloads and compiles what it needs.
    if every == 1:
        return seconds(rows)
    start_up, sample = seconds(rows[:1]), rows[::every]
    return start_up + (seconds(sample) - start_up) * (len(rows) - 1) / (len(sample) - 1)


def _environment(packages):
    home = ENVIRONMENTS / packages[0].replace("==", "-")
    python = home / "bin" / "python"
    if not (home / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *packages], check=True)
        (home / "installed").touch()
    return python
