"""Correctness: whether a response says what the reference answer says."""

import math
import re
from collections.abc import Sequence
from functools import cache

from evalflow.inference import PAIR_RATER, Model, Models
from evalflow.metrics.base import ModelMetric, Request, all_of
from evalflow.metrics.rating import WHOLE_WINDOW, rate_pairs
from evalflow.metrics.results import Score, percent
from evalflow.metrics.rubrics import Graded, highest, lowest
from evalflow.metrics.windows import split
from evalflow.text import content_stems

_QUERY_TOKENS = 48
_REFERENCE_TOKENS = 64
_RESPONSE_TOKENS = WHOLE_WINDOW - 2 * (_QUERY_TOKENS + 8) - _REFERENCE_TOKENS
# How many windows of the response each part of a long reference is looked for in.
_NEAREST = 2


class CorrectnessRequest(Request):
    query: str | None
    response: str
    reference: str


class Correctness(ModelMetric[CorrectnessRequest]):
    """Whether the response says what the reference answer says, in any words."""

    request = CorrectnessRequest
    checkpoints = (PAIR_RATER,)
    version = "2"
    remote_version = "1"
    batch_size = 16
    reads = ("response", "reference")
    rubric = Graded(
        """
        Score whether `response` says what `reference` says. The reference is the right answer to
        `query`, even where you believe otherwise. Wording, order, language and equivalent units do
        not matter, and extra detail is neither rewarded nor punished unless it contradicts the
        reference. Hedging between the right answer and a wrong one is not right.
        100: it gives all that the reference gives in answer to the query.
        75: it gives the same answer, less a minor detail.
        25: it gives part of the answer, but a key fact is missing or wrong.
        0: it contradicts the reference, or gives no answer.
        """,
        reference=lowest,
        query=highest,
        response=highest,
    )

    def score(self, requests: Sequence[CorrectnessRequest], models: Models) -> list[Score]:
        grids = [_pairs(request, models[PAIR_RATER]) for request in requests]
        rated = iter(rate_pairs(models, [row for grid in grids for row in grid], ["correct"]))
        # Each part of the reference must be somewhere in the response.
        scores = [all_of([next(rated).max() for _ in grid]) if grid else 1 for grid in grids]
        return [Score(score=percent(score)) for score in scores]


def _pairs(request: CorrectnessRequest, model: Model) -> list[list[tuple[str, str]]]:
    """Return a row of pairs for each part of the reference: none if the response is a copy."""
    if request.response.split() == request.reference.split():
        return []
    # The query only tells what a terse answer means, and a long one tends to ask last.
    query = split(model, request.query or "", _QUERY_TOKENS)[-1]
    parts = split(model, request.reference, _REFERENCE_TOKENS)
    pieces = split(model, request.response, _RESPONSE_TOKENS)
    terms = cache(_terms)
    # The work grows with the longer text, not with both. A short reference meets every window.
    most = math.ceil(_NEAREST * max(len(pieces) / len(parts), 1))

    def nearest(part: str) -> list[str]:
        return sorted(pieces, key=lambda piece: -len(terms(part) & terms(piece)))[:most]

    return [
        [(answering(query, piece), answering(query, part)) for piece in nearest(part)]
        for part in parts
    ]


def _terms(text: str) -> set[str]:
    return content_stems(text) | set(re.findall(r"\d+", text))


def answering(query: str, answer: str) -> str:
    return f"Q: {query} A: {answer}" if query else answer
