"""Fine-tune the encoder through low-rank updates, which are small enough to ship."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import deberta
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_TOKENS_PER_BATCH = 1536

Weights = dict[str, Tensor]


@dataclass(frozen=True)
class Course:
    """What one update is taught."""

    outputs: list[str]
    # Each example's token ids, and its targets: a row of outputs for the whole text, or one for
    # each token. NaN stands for no label.
    inputs: list[np.ndarray]
    targets: list[np.ndarray]
    # Where each output starts from: its mix of contradiction, entailment and neutral.
    start: np.ndarray
    # How much each output counts. None makes the outputs exclusive classes.
    emphasis: np.ndarray | None
    rank: int
    epochs: int
    rate: float = 1e-3
    dropout: float = 0
    # The lowest layers are left as they are, which saves a pass back through them.
    frozen_layers: int = 0
    shallow: bool = False
    # An update to go on from, in place of an untrained one.
    resumed: Weights | None = None


def fine_tune(pretrained: Weights, course: Course) -> dict[str, np.ndarray]:
    """Return the update, as evalflow.inference.weights applies it."""
    torch.manual_seed(0)
    base, begun = _for_computing(pretrained), course.resumed or _untrained(pretrained, course)
    update = {name: tensor.float().to(DEVICE) for name, tensor in begun.items()}
    trained = [tensor.requires_grad_() for tensor in update.values()]
    optimizer = torch.optim.AdamW(trained, course.rate, fused=True)
    for done, batch in _schedule(course):
        optimizer.param_groups[0]["lr"] = course.rate * min(done / 0.06, (1 - done) / 0.94)
        inputs = [course.inputs[index] for index in batch]
        logits = _logits(base | _for_computing(update), inputs, course.shallow, course.dropout)
        targets = _padded([course.targets[i] for i in batch], torch.nan)
        _loss(logits[:, : targets.shape[1]], targets, course.emphasis).backward()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        optimizer.zero_grad()
    return {name: tensor.detach().half().cpu().numpy() for name, tensor in update.items()}


@torch.no_grad()
def predict(pretrained: Weights, update: dict, inputs: Sequence[np.ndarray]) -> np.ndarray:
    """Return the logits of each whole text."""
    weights = _for_computing(pretrained | {name: torch.tensor(t) for name, t in update.items()})
    parts = [_logits(weights, inputs[at : at + 64])[:, 0] for at in range(0, len(inputs), 64)]
    return torch.cat(parts).cpu().numpy()


def _untrained(base: Weights, course: Course) -> Weights:
    start = torch.tensor(course.start).float()
    update = {name: start @ base[name] for name in ("classifier.weight", "classifier.bias")}
    if course.emphasis is not None:  # Start at each output's mean, or rare ones take long to fall.
        means = torch.tensor(np.nanmean(np.concatenate(course.targets), axis=0))
        update["classifier.bias"] += means.logit(1e-3) * (start == 0).all(1)
    layers = range(
        course.frozen_layers, deberta.SHALLOW_LAYERS if course.shallow else deberta.LAYERS
    )
    taught = [f"deberta.encoder.layer.{n}." for n in layers] + (
        [] if course.shallow else ["pooler"]
    )
    for name, weight in base.items():
        if name.endswith(("_proj.weight", "dense.weight")) and name.startswith(tuple(taught)):
            rows, columns = weight.shape
            update[f"{name}.up"] = torch.zeros(rows, course.rank)
            update[f"{name}.down"] = torch.randn(course.rank, columns) / columns**0.5
    return update


def _for_computing(weights: Weights) -> Weights:
    return {name: weight.to(DEVICE, torch.bfloat16) for name, weight in weights.items()}


def _schedule(course: Course) -> Iterator[tuple[float, list[int]]]:
    """Yield the share done, and a batch of like lengths, since padding costs as much as text."""
    chance = random.Random(0)
    lengths = list(map(len, course.inputs))
    for epoch in range(course.epochs):
        batches: list[list[int]] = [[]]
        for index in sorted(range(len(lengths)), key=lambda i: lengths[i] * chance.uniform(1, 1.1)):
            if lengths[index] * (len(batches[-1]) + 1) > _TOKENS_PER_BATCH:
                batches.append([])
            batches[-1].append(index)
        chance.shuffle(batches)
        for number, batch in enumerate(batches):
            yield (epoch + number / len(batches)) / course.epochs, batch


def _logits(
    weights: Weights, inputs: Sequence[np.ndarray], shallow: bool = False, dropout: float = 0
) -> Tensor:
    ids = _padded(inputs, 0).long()
    vectors = weights["deberta.embeddings.word_embeddings.weight"][ids]
    found = deberta.logits(weights, vectors, ids != 0, "shallow" if shallow else "tokens", dropout)
    return (found[:, None] if shallow else found).float()


def _padded(arrays: Sequence[np.ndarray], filler: float) -> Tensor:
    return pad_sequence(list(map(torch.from_numpy, arrays)), True, filler).to(DEVICE)


def _loss(logits: Tensor, targets: Tensor, emphasis: np.ndarray | None) -> Tensor:
    known, targets = ~targets.isnan(), targets.nan_to_num()
    if emphasis is None:
        return -(targets * logits.log_softmax(2)).sum() / len(logits)
    each = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return (each * known * torch.from_numpy(emphasis).to(DEVICE)).sum() / len(logits)
