"""Stability: whether answers to one query mean the same."""

from collections.abc import Sequence
from functools import cache
from itertools import chain, combinations
from statistics import fmean
from typing import Annotated

from pydantic import Field

from evalflow.inference import EMBEDDER, PAIR_RATER, VERIFIER, Models
from evalflow.metrics.base import ModelMetric, Request, not_english
from evalflow.metrics.context import ContextChunk
from evalflow.metrics.faithfulness import Check, check_claims
from evalflow.metrics.faithfulness.claims import find_claims
from evalflow.metrics.faithfulness.result import Statement
from evalflow.metrics.lists import Texts
from evalflow.metrics.rating import rate_pairs
from evalflow.metrics.results import NotApplicable, Result
from evalflow.metrics.rubrics import Ask, Question, Rubric, explanation
from evalflow.metrics.stability_rubric import INSTRUCTIONS, pair_questions, pair_scores
from evalflow.metrics.windows import split
from evalflow.text import is_foreign

Pair = tuple[str, str]

# The rater was taught on texts of about this many tokens at most.
_SHORT = 120
# What is left of the similarity of two texts that differ in a fact.
_WITH_A_CHANGED_FACT = 0.4


class StabilityRequest(Request):
    responses: Annotated[Texts, Field(min_length=2)]


class StabilityResult(Result):
    min: int
    avg: int

    def number(self) -> float:
        return self.avg

    def sub_scores(self) -> dict[str, float]:
        return {"min": self.min}


class _Rubric(Rubric[StabilityRequest]):
    """Code settles the pairs that are identical, or of which one is empty."""

    def questions(self, request: StabilityRequest, room: int) -> list[Question]:
        return pair_questions(_distinct(request), room)

    async def result(
        self, request: StabilityRequest, questions: Sequence[Question], ask: Ask
    ) -> StabilityResult:
        replies = await ask(questions)
        graded = pair_scores(_distinct(request), replies)
        pairs = map(frozenset, combinations(map(str.strip, request.responses), 2))
        scores = [100 if len(pair) == 1 else 0 if "" in pair else graded[pair] for pair in pairs]
        return _result(scores, explanation(replies))


def _distinct(request: StabilityRequest) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, request.responses))))


def _result(scores: Sequence[float], reasons: str | None = None) -> StabilityResult:
    return StabilityResult(min=round(min(scores)), avg=round(fmean(scores)), explanation=reasons)


class Stability(ModelMetric[StabilityRequest]):
    """Whether several responses mean the same, over all their pairs."""

    request = StabilityRequest
    result = StabilityResult
    hosted_name = "stability"
    sub_scores = ("min",)
    checkpoints = (PAIR_RATER, EMBEDDER, VERIFIER)
    batch_size = 32
    reads = ("responses",)
    rubric = _Rubric(INSTRUCTIONS)

    def decline(self, request: StabilityRequest) -> NotApplicable | None:
        foreign = any(map(is_foreign, request.responses))
        return not_english("a response") if foreign else super().decline(request)

    def score(self, requests: Sequence[StabilityRequest], models: Models) -> list[StabilityResult]:
        groups = [list(combinations(map(str.strip, r.responses), 2)) for r in requests]
        sameness = _sameness([pair for group in groups for pair in group], models)
        return [_result([100 * sameness[pair] for pair in group]) for group in groups]


def _sameness(pairs: list[Pair], models: Models) -> dict[Pair, float]:
    found: dict[Pair, float] = {}
    to_rate = {}
    claims = cache(find_claims)
    for pair in dict.fromkeys(pairs):
        if pair[0] == pair[1] or not all(any(map(str.isalnum, text)) for text in pair):
            found[pair] = float(pair[0] == pair[1])
            continue
        first, second = (split(models[PAIR_RATER], text, _SHORT) for text in pair)
        if len(first + second) > 2 and all(map(claims, pair)):
            checks = [Check(a, claims(a), [ContextChunk(b)]) for a, b in (pair, pair[::-1])]
            found[pair] = _by_claims(check_claims(checks, models))
        else:  # A long text with no claim, such as a refusal, says what it is as it opens.
            to_rate[pair] = [(first[0], second[0]), (second[0], first[0])]
    # Both ways round, so that order does not matter.
    rated = rate_pairs(models, list(to_rate.values()), ["similar", "same"])
    for pair, ratings in zip(to_rate, rated, strict=True):
        found[pair] = _discounted(*ratings.mean(axis=0))
    return found


def _by_claims(sides: list[list[Statement]]) -> float:
    """Each side is the verdicts on one text's claims, with the other text as their context."""
    similar = fmean(fmean(claim.probability for claim in side) for side in sides)
    denied = [c.probability for c in chain(*sides) if c.label == "Intrinsic Hallucination"]
    return _discounted(similar, 2 * min(denied, default=0.5))


def _discounted(similar: float, same: float) -> float:
    return similar * (_WITH_A_CHANGED_FACT + (1 - _WITH_A_CHANGED_FACT) * same)
