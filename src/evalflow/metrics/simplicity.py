"""Simplicity: how everyday each word is, taken alone."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import regex
from numpy.typing import NDArray

from evalflow.inference import TEXT_RATER, Model, Models
from evalflow.metrics.base import ModelMetric, TextRequest
from evalflow.metrics.fitted import head
from evalflow.metrics.results import NotApplicable, Score, percent
from evalflow.metrics.rubrics import Graded, mean
from evalflow.text import commonness, words

_ENDINGS = ((r"(?:e?s|ed|ing|ly)$", ""), (r"(?:es|ed|ing)$", "e"), (r"ie[sd]$", "y"))


class _WordsAlone(Graded[TextRequest]):
    """The judge is shown sorted words, so that order, case and punctuation cannot move it."""

    def texts(self, request: TextRequest) -> dict[str, str]:
        # Unlike `words`, this keeps the marks with which many scripts write their vowels.
        found = regex.findall(r"\p{L}[\p{L}\p{M}]*(?:'\p{L}+)*", _folded(request.text))
        return {"text": " ".join(sorted(found))}


class Simplicity(ModelMetric[TextRequest]):
    """How everyday the vocabulary is, whatever the order or punctuation."""

    request = TextRequest
    checkpoints = (TEXT_RATER,)
    batch_size = 256
    reads = ("text",)
    hosted_name = "simplicity"
    rubric = _WordsAlone(
        """
        Score how everyday the vocabulary of `text` is, for a speaker of its language. You are
        shown its words alone, in alphabetical order. The rarer words weigh most; names hardly
        count.
        100: only words that a young child knows.
        75: everyday words that nearly every adult uses.
        50: mostly common words, with some bookish or technical ones.
        25: many bookish or technical words.
        0: mostly rare words or jargon.
        """,
        text=mean,
    )

    def blank(self, request: TextRequest) -> NotApplicable | None:
        return None if words(request.text) else NotApplicable("text has no words")

    def score(self, requests: Sequence[TextRequest], models: Models) -> list[Score]:
        return [Score(score=percent(_ease(r.text, models[TEXT_RATER]))) for r in requests]


def _ease(text: str, model: Model) -> float:
    """One head was fitted to terms of a word or two, the other to the words of whole sentences."""
    found = features(text, model)
    as_a_term = min(2 / len(set(_vocabulary(text))), 1)
    [term], [prose] = head("simplicity_of_terms")(found), head("simplicity_of_prose")(found)
    return float(as_a_term * term + (1 - as_a_term) * prose)


def _vocabulary(text: str) -> list[str]:
    """Sorted and folded, so that not even rounding depends on order or on where sentences start."""
    return sorted(w.removesuffix("'s") for w in words(_folded(text)))


def _folded(text: str) -> str:
    return text.casefold().replace("\u2019", "'")


def features(text: str, model: Model) -> NDArray[np.float64]:
    """Return the mean of the words' features, each weighted by how much it holds a reader up."""
    weights, rows = zip(*(_word(word, model) for word in _vocabulary(text)), strict=True)
    return np.asarray(np.average(rows, axis=0, weights=weights))


@lru_cache(20_000)
def _word(word: str, model: Model) -> tuple[float, NDArray[np.float32]]:
    frequency = commonness(word)
    stems = [re.sub(ending, stand_in, word) for ending, stand_in in _ENDINGS]
    # The encoder's vocabulary is cased and in order of frequency, so it tells names from words.
    (lower, vectors), (title, _) = model.look_up(word), model.look_up(word.title())
    is_name = (len(title), max(title)) < (len(lower), max(lower))
    counts = [
        frequency,
        *np.minimum(frequency, [2, 3, 4, 5]),
        max([frequency, *(commonness(stem) for stem in stems if len(stem) > 3)]),
        min(len(word), 14) / 3,
        min(len(re.findall("[aeiouy]+", word)), 6) / 2,
        *(np.log(max(ids)) for ids in (lower, title)),
        *(min(len(ids), 4) for ids in (lower, title)),
    ]
    meaning = vectors.mean(axis=0)
    # A name is rare without being hard.
    weight = np.clip(6.2 - frequency, 0.02, 3.5) * (0.1 if is_name else 1)
    return weight, np.hstack([counts, meaning / np.linalg.norm(meaning)], dtype=np.float32)
