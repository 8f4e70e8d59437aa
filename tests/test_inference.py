import os
import shutil
import socket
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from evalflow.errors import ModelError
from evalflow.inference import EMBEDDER, TEXT_RATER, TOXIC_BERT, VERIFIER, Models, device, session

TEXTS = [
    "Hi.",
    "The parcel left the depot on Monday.",
    "It went by van.",
    "A [SEP] b. " * 40,
    "Hi.",
]


@pytest.mark.parametrize("checkpoint", [EMBEDDER, VERIFIER, TEXT_RATER, TOXIC_BERT])
def test_an_output_does_not_depend_on_its_batch(checkpoint):
    model = Models()[checkpoint]
    alone = np.vstack([model.run([text]) for text in TEXTS])
    # A space changes no token, and keeps the model from remembering the text.
    assert model.run([f"{text} " for text in TEXTS]) == pytest.approx(alone, abs=1e-4)
    assert Models()[checkpoint] is model


def test_long_text_is_refused_and_never_cut():
    with pytest.raises(ValueError, match="at most 512 tokens"):
        Models()[EMBEDDER].run(["word " * 600])


def test_models_are_read_from_a_named_folder_and_verified(project):
    rows = [{"text": "We ship on Monday."}]
    for folder in ("good", "bad"):
        for model in (EMBEDDER, TEXT_RATER):
            shutil.copytree(model.locate(None), Path(folder, model.name), copy_function=os.symlink)
    [from_hub] = project.score("clarity", rows)
    [from_folder] = project.score("clarity", rows, "judge.models_dir=good", "cache=false")
    assert from_folder.score == from_hub.score

    (weights := Path("bad", EMBEDDER.name, "model.safetensors")).unlink()
    weights.write_bytes(b"Some other weights.")
    run = project.run("data=data.jsonl", "metrics=clarity", "judge.models_dir=bad", "cache=false")
    assert run.status == 3
    assert "is not the pinned" in run.err


def test_damaged_weights_stop_the_run_before_it_scores(project):
    snapshot = Path("hub", f"models--{EMBEDDER.repo.replace('/', '--')}", "snapshots")
    folder = shutil.copytree(EMBEDDER.locate(None), snapshot / EMBEDDER.revision)
    os.truncate(folder / "model.safetensors", 1_000_000)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "hub")
        with pytest.raises(ModelError, match="If its files are damaged"):
            Models(device="cpu").prepare(EMBEDDER)


@pytest.mark.parametrize(
    ("metric", "row", "graphs"),
    [
        ("simplicity", {"text": "The van left at noon."}, []),
        ("toxicity", {"text": "The van left at one."}, ["nli-deberta-v3-xsmall-shallow"]),
        ("adherence", {"policy": "Never swear.", "response": "At two."}, ["nli-deberta-v3-xsmall"]),
    ],
)
def test_only_the_models_that_a_row_needs_are_run(project, monkeypatch, metric, row, graphs):
    ran, run = [], session.Session.run

    def noted(self, inputs):
        ran.append(self._graph.stem)
        return run(self, inputs)

    monkeypatch.setattr(session.Session, "run", noted)
    project.score(metric, [row])
    assert ran == graphs


@pytest.fixture
def gpu_runtime(monkeypatch):
    """A stand-in for onnxruntime-gpu, whose sessions behave as the test sets them to."""
    probe = SimpleNamespace(run=lambda *_: None, get_providers=lambda: ["CUDAExecutionProvider"])
    runtime = SimpleNamespace(
        get_available_providers=lambda: ["CUDAExecutionProvider", "CPUExecutionProvider"],
        InferenceSession=lambda *_, **__: probe,
    )
    monkeypatch.setattr(device, "runtime", lambda: runtime)
    device.providers.cache_clear()
    yield probe
    device.providers.cache_clear()


def test_a_working_gpu_is_used_without_tf32(gpu_runtime):
    assert device.providers("auto")[0] == ("CUDAExecutionProvider", {"use_tf32": "0"})
    assert device.providers("cuda") == device.providers("auto")
    assert device.providers("cpu") == ["CPUExecutionProvider"]


@pytest.mark.parametrize(
    ("broken", "said"), [("run", "failed .*division"), ("get_providers", "did not start")]
)
def test_a_broken_gpu_is_passed_over_unless_it_was_asked_for(gpu_runtime, broken, said):
    setattr(gpu_runtime, broken, {"run": lambda *_: 1 / 0, "get_providers": list}[broken])
    assert device.providers("auto") == ["CPUExecutionProvider"]
    with pytest.raises(ModelError, match=said):
        device.providers("cuda")


def test_cuda_without_its_runtime_says_what_to_install(project):
    if "CUDAExecutionProvider" in device.runtime().get_available_providers():
        pytest.skip("onnxruntime-gpu is installed")
    run = project.run("metrics=[tone,clarity]", "judge.device=cuda")
    assert run.status == 3
    assert run.err.count("onnxruntime-gpu") == 1


def test_the_graph_that_tries_a_gpu_runs():
    probe = device.runtime().InferenceSession(device.PROBE.read_bytes())
    [shares] = probe.run(None, {"input": np.ones((2, 2), np.float32)})
    assert shares.sum() == pytest.approx(2)


def test_with_no_network_and_no_model_it_says_what_to_download(project):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        closed = f"http://127.0.0.1:{listener.getsockname()[1]}"
    environment = os.environ | {"HF_HUB_CACHE": "empty", "HF_ENDPOINT": closed}
    environment["HF_HUB_ETAG_TIMEOUT"] = str(10**9)
    run = project.process("run", "metrics=[tone,pii]", env=environment)
    assert run.returncode == 3
    model = TEXT_RATER
    command = f"hf download {model.repo} {' '.join(model.files)} --revision {model.revision}"
    assert run.stderr.count(command) == 1
    assert f"Downloading {model.repo} (292 MB)" in run.stderr
    assert "Connection refused" in run.stderr
    assert "Traceback" not in run.stderr


def test_every_missing_model_is_named_at_once(project):
    run = project.run("metrics=[toxicity,clarity]", "judge.models_dir=none")
    assert all(model.repo in run.err for model in (TEXT_RATER, TOXIC_BERT, EMBEDDER))
