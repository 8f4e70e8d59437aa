"""Serve MLflow's UI on loopback."""

import json
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from evalflow.errors import InputError, TrackingError
from evalflow.redaction import redact
from evalflow.tracking import process
from evalflow.tracking.settings import TrackingSettings

_HOST = "127.0.0.1"
_USUAL_PORT = 5000
_VIEW, _MOST_COLUMNS = "evalflow", 20
_OTHERS = {"target/cost", "target/latency_median"}


@contextmanager
def serve(
    settings: TrackingSettings, port: int | None
) -> Iterator[tuple[str, subprocess.Popen[bytes] | None]]:
    """Yield the UI's address once it answers, and its process. A remote server has its own UI."""
    if settings.store.startswith(("http://", "https://")):
        yield redact(settings.store), None
        return
    if settings.database and not settings.database.exists():
        raise InputError(f"there are no runs at {settings.database}. Start with: evalflow run")
    port = _free_port(port)
    address = f"http://{_HOST}:{port}"
    command = [sys.executable, "-m", "mlflow", "server", "--no-serve-artifacts"]
    command += ["--host", _HOST, "--port", str(port), "--workers", "1"]
    environment = {
        **process.environment(),
        "MLFLOW_BACKEND_STORE_URI": settings.store,  # Not an argument: it may hold a password.
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as server,
    ):
        try:
            while not _answers(address):
                if server.poll() is not None:
                    log.seek(0)
                    said = redact(log.read().decode(errors="replace")[-1000:])
                    raise TrackingError(f"MLflow's server stopped:\n{said}")
                time.sleep(0.2)
            yield address + _runs_page(address), server
        finally:
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(10)  # After Ctrl-C, Popen would leave it holding the port.


def _free_port(wanted: int | None) -> int:
    for port in [wanted] if wanted else [_USUAL_PORT, 0]:
        with suppress(OSError, OverflowError), socket.create_server((_HOST, port)) as listener:
            return int(listener.getsockname()[1])
    raise InputError(f"port {wanted} is not free. Choose another with --port.")


def _runs_page(address: str) -> str:
    """Go straight to the newest experiment's runs: MLflow opens on traces, and there are none."""
    import httpx

    with httpx.Client(base_url=f"{address}/api/2.0/mlflow", trust_env=False, timeout=60) as api:
        newest = {"max_results": 1, "order_by": ["creation_time DESC"]}
        if not (found := api.post("experiments/search", json=newest).json().get("experiments")):
            return ""
        experiment = found[0]["experiment_id"]
        latest = {"experiment_ids": [experiment], "max_results": 50}
        view = _view(api.post("runs/search", json=latest).json().get("runs", []))
        tag = {"experiment_id": experiment, "key": f"mlflow.sharedViewState.{_VIEW}", "value": view}
        is_saved = api.post("experiments/set-experiment-tag", json=tag).is_success
    page = f"/#/experiments/{experiment}/runs?workflowType=machine_learning"
    return f"{page}&viewStateShareKey={_VIEW}" if is_saved else page


def _view(runs: list[dict[str, Any]]) -> str:
    """Choose the table's columns. Left to itself, MLflow shows no score."""
    metrics: dict[str, None] = {}
    swept: dict[str, None] = {}
    for data in (run["data"] for run in runs):
        own = dict.fromkeys(metric["key"] for metric in data.get("metrics", []))
        metrics |= own
        if "sweep/jobs" in own:
            swept |= dict.fromkeys(param["key"] for param in data.get("params", []))
    means = [key for key in metrics if re.fullmatch(r"[^.]+/mean", key)]
    columns = [f"metrics.`{key}`" for key in [*means[:_MOST_COLUMNS], *metrics.keys() & _OTHERS]]
    columns += [f"params.`{key}`" for key in swept][:_MOST_COLUMNS]
    return json.dumps({"selectedColumns": [*columns, "tags.`verdict`", "tags.`best`"]})


def _answers(address: str) -> bool:
    import httpx

    try:
        return httpx.get(f"{address}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False
