"""Find, anywhere in a context, the few passages that bear on a claim."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalflow.inference import Model
from evalflow.metrics.context import ContextChunk
from evalflow.metrics.windows import split
from evalflow.text import content_stems, sentences

_PASSAGE_TOKENS = 80
_EVIDENCE_TOKENS = 180
_MOST_PASSAGES = 7
_LEAST_GAIN = 0.12
_KEY_WORD_BREAK = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])|_")


@dataclass(frozen=True)
class Passage:
    """A sentence of the context, or a field of a record."""

    text: str
    chunk_id: str | None
    tokens: int
    stems: set[str]


def passages(context: list[ContextChunk], reader: Model) -> list[Passage]:
    """Cut the context into passages, sized in the tokens of the model that will read them."""
    return [
        Passage(piece, chunk.chunk_id, len(reader.tokens(piece)), content_stems(piece))
        for chunk in context
        for text in _as_prose(chunk.chunk_text)
        for start, end in sentences(text)
        for piece in split(reader, " ".join(text[start:end].split()), _PASSAGE_TOKENS)
    ]


def _as_prose(text: str) -> list[str]:
    """Spell a JSON record out, a field a line: the entailment model was trained on sentences."""
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return list(_fields(json.loads(text), ())) or [text]
    return [text]


def _fields(value: Any, keys: tuple[str, ...]) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _fields(inner, (*keys[-1:], _KEY_WORD_BREAK.sub(" ", key)))
    elif isinstance(value, list):
        for inner in value:
            yield from _fields(inner, keys)
    elif value is False:
        yield f"No {' '.join(keys)}."
    elif value is None:
        yield f"{' '.join(keys)}: unknown."
    else:
        yield f"{' '.join(keys)}: {'yes' if value is True else value}".rstrip(".") + "."


class EvidenceIndex:
    """Ranks one context's passages by shared rare words and by meaning."""

    def __init__(self, found: list[Passage], vectors: NDArray[np.float32]) -> None:
        self._passages, self._vectors = found, vectors
        # By stem, the numbers of the passages that have it.
        self._places: dict[str, list[int]] = defaultdict(list)
        for number, passage in enumerate(found):
            for stem in passage.stems:
                self._places[stem].append(number)

    def unknown(self, stems: set[str]) -> set[str]:
        """Return the stems that occur nowhere in the context."""
        return stems - self._places.keys()

    def select(self, stems: set[str], vector: NDArray[np.float32]) -> list[int]:
        """Return passage numbers, best first. Each adds most of what the others leave out."""
        # Sorted, so that rounding does not depend on the order of a set.
        uncovered = {
            stem: math.log(1 + len(self._passages) / len(self._places[stem]))
            for stem in sorted(stems & self._places.keys())
        }
        total = math.fsum(uncovered.values())
        similarity = (self._vectors @ vector).astype(np.float64)
        chosen: list[int] = []
        room = _EVIDENCE_TOKENS
        while len(chosen) < _MOST_PASSAGES:
            gains = similarity / 2
            for stem, rarity in uncovered.items():
                gains[self._places[stem]] += rarity / total
            gains[chosen] = -np.inf
            best = int(gains.argmax())
            passage = self._passages[best]
            if chosen and (gains[best] < _LEAST_GAIN or passage.tokens > room):
                break
            chosen.append(best)
            room -= passage.tokens
            uncovered = {stem: r for stem, r in uncovered.items() if stem not in passage.stems}
        return chosen
