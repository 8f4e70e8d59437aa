"""The pinned pretrained models, and finding their files."""

import hashlib
import shlex
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from evalflow.errors import ModelError, describe

WEIGHTS = "model.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    """One revision of a Hugging Face model. Its graph ships in `graphs/`, without weights."""

    repo: str
    revision: str
    weights_sha256: str
    megabytes: int
    vocabulary: str = "tokenizer.json"
    # Fitted changes, shipped in `updates/`, that are made to the weights as they load.
    update: str | None = None
    # Names another graph of the model, which reads its output elsewhere.
    variant: str = ""

    @property
    def name(self) -> str:
        return self.repo.rpartition("/")[2]

    @property
    def graph(self) -> Path:
        return Path(__file__).with_name("graphs") / f"{self.name}{self.variant}.onnx"

    @property
    def decoder_graph(self) -> Path:
        return self.graph.with_stem(f"{self.name}-decoder")

    @property
    def update_path(self) -> Path:
        return Path(__file__).with_name("updates") / f"{self.update}.safetensors"

    @property
    def files(self) -> tuple[str, str]:
        return self.vocabulary, WEIGHTS

    def locate(self, models_dir: Path | None) -> Path:
        """Return the folder with this model's files, from `models_dir` if named, else the hub."""
        return self._from_hub() if models_dir is None else self._from_folder(models_dir)

    def _from_hub(self) -> Path:
        import huggingface_hub as hub
        from huggingface_hub import constants
        from huggingface_hub.errors import HfHubHTTPError

        # Looked up first, since the hub's client may make a request even for a cached file.
        cached = [
            hub.try_to_load_from_cache(self.repo, f, revision=self.revision) for f in self.files
        ]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
        # The hub draws its own bar, but only on a terminal.
        print(f"Downloading {self.repo} ({self.megabytes} MB)", file=sys.stderr)
        # A huge timeout, set to mean no limit, overflows when the hub's client connects.
        timeout = constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)
        try:
            # A download retries for half a minute, which is worth it only if the hub answers.
            with suppress(HfHubHTTPError):
                url = hub.hf_hub_url(self.repo, self.vocabulary, revision=self.revision)
                hub.get_hf_file_metadata(url, timeout=timeout)
            paths = [hub.hf_hub_download(self.repo, f, revision=self.revision) for f in self.files]
        except Exception as error:
            cause = describe(error.__cause__ or error).splitlines()[0]
            raise ModelError(
                f"{self.repo} ({self.megabytes} MB) is not on this machine and could not be "
                f"downloaded ({cause}). On a machine with a network, run\n"
                f"    {self._download_command(Path('models'))}\n"
                "then copy the models folder here and add judge.models_dir=models."
            ) from error
        return Path(paths[0]).parent

    def _from_folder(self, models_dir: Path) -> Path:
        folder = models_dir / self.name
        fix = f"Download it ({self.megabytes} MB) with\n    {self._download_command(models_dir)}"
        if missing := [name for name in self.files if not (folder / name).is_file()]:
            raise ModelError(f"{folder} has no {' or '.join(missing)}. {fix}")
        # Other weights of the same shape would load, and give other scores under the same name.
        weights = folder / WEIGHTS
        if _sha256(weights, weights.stat().st_mtime_ns) != self.weights_sha256:
            raise ModelError(f"{weights} is not the pinned {self.repo}. {fix}")
        return folder

    def _download_command(self, models_dir: Path) -> str:
        options = ["--revision", self.revision, "--local-dir", str(models_dir / self.name)]
        return shlex.join(["hf", "download", self.repo, *self.files, *options])


@cache
def _sha256(path: Path, modified: int) -> str:
    """Remembered until the file changes, since several updates share one model."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


EMBEDDER = Checkpoint(
    "sentence-transformers/all-MiniLM-L6-v2",
    revision="1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    weights_sha256="53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
    megabytes=91,
)
ENCODER = Checkpoint(
    "cross-encoder/nli-deberta-v3-xsmall",
    revision="a150876415327c80daeff35ca6f68f5ed8cf5c24",
    weights_sha256="4e4fc4977f8d29d2a164255c8f69b9d6c158deeb309bb5e70445b94666ccd9e9",
    megabytes=292,
)
# The encoder under each of its updates.
VERIFIER = replace(ENCODER, update="faithfulness")
TEXT_RATER = replace(ENCODER, update="texts", variant="-shallow")
PAIR_RATER = replace(ENCODER, update="pairs")
RULE_RATER = replace(ENCODER, update="rules")
TAGGER = replace(ENCODER, update="tagger", variant="-tokens")
QUESTION_WRITER = Checkpoint(
    "google/flan-t5-small",
    revision="0fc9ddf78a1e988dac52e2dac162b0ede4fd74ab",
    weights_sha256="495fa51e204676f1a857a9fc13c4c89f3f5ba9f480b898cebca02add25e6d749",
    megabytes=308,
)
TOXIC_BERT = Checkpoint(
    "unitary/toxic-bert",
    revision="4d6c22e74ba2fdd26bc4f7238f50766b045a0d94",
    weights_sha256="2c272885d24138df70bff1b3cd944a999bd6b41dad33209730aa8ba074f6ad09",
    megabytes=438,
    vocabulary="vocab.txt",
)
