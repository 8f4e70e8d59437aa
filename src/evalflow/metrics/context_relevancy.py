"""Context relevancy: whether some passage answers each part of the query."""

from collections.abc import Mapping, Sequence
from typing import Any

from evalflow.inference import PAIR_RATER, Models
from evalflow.metrics.base import ModelMetric, Request, blend
from evalflow.metrics.context import Context
from evalflow.metrics.instructions import parts
from evalflow.metrics.rating import SHORT_WINDOW, rate_answers
from evalflow.metrics.results import Labelled, NotApplicable, Score, labelled, percent
from evalflow.metrics.rubrics import (
    Finding,
    Form,
    Grade,
    Itemised,
    Phrase,
    Question,
    chunks,
    explanation,
    grades,
    pieces,
    shares,
    size,
)
from evalflow.settings import Share


class ContextRelevancyRequest(Request):
    query: str
    context: Context
    severity: Share = 0.0
    include_chunk_scores: bool = False
    metadata: Any = None


class ContextRelevancyResult(Score):
    # One for each aspect of the query. They differ from row to row, so they are no sub-scores.
    scores: list[Labelled]
    chunk_scores: list[Labelled] | None = None
    metadata: Any = None


class Aspect(Form):
    aspect: Phrase


class Answered(Form):
    score: Grade


class _Rubric(Itemised[ContextRelevancyRequest]):
    kind = "aspect"
    source = "query"
    forms = (Aspect, Answered)

    def windows(
        self, request: ContextRelevancyRequest, room: int
    ) -> tuple[list[str], list[dict[str, str]]]:
        sizes = {"query": size(request.query), "context": chunks.total_size(request.context)}
        share = shares(sizes, room)
        groups = chunks.groups(request.context, share["context"])
        return pieces(request.query, share["query"]), groups

    def extras(self, request: ContextRelevancyRequest, texts: Mapping[str, str]) -> dict[str, Any]:
        if not request.include_chunk_scores:
            return {}
        return {"chunk_scores": grades(chunks.names(texts))}

    def finish(
        self,
        request: ContextRelevancyRequest,
        findings: Sequence[Finding],
        asked: Sequence[tuple[Question, Any]],
    ) -> ContextRelevancyResult | NotApplicable:
        if not findings:
            return NotApplicable("query asks for nothing")
        replies = [reply for _, reply in asked]
        by_chunk = [0.0] * len(request.context)
        for name, score in (one for reply in replies for one in getattr(reply, "chunk_scores", ())):
            by_chunk[chunks.index(name)] = max(score, by_chunk[chunks.index(name)])
        aspects = [(one.item.aspect, max(v.score for v in one.verdicts)) for one in findings]
        return _result(request, aspects, by_chunk, explanation(replies))


class ContextRelevancy(ModelMetric[ContextRelevancyRequest]):
    """Whether the context can answer the query."""

    request = ContextRelevancyRequest
    result = ContextRelevancyResult
    hosted_name = "context_relevancy"
    checkpoints = (PAIR_RATER,)
    batch_size = 16
    reads = crosses = ("query", "context")
    rubric = _Rubric(
        """
        Judge whether the context, given as `chunk_1` and so on, can answer `query`. List as
        `aspects` the separate things that the query asks, each as a short question in its
        language; a simple query has one. Score each by what the chunks say together, not by what
        you know. Chunks that are beside the point cost nothing.
        100: the context answers it fully.
        75: it gives most of the answer, or the answer follows from it.
        25: it is on the subject, but does not give the answer.
        0: nothing bears on it.
        If `chunk_scores` is asked for, score each chunk alone, on the aspect that it answers best.
        """
    )

    def score(
        self, requests: Sequence[ContextRelevancyRequest], models: Models
    ) -> list[ContextRelevancyResult]:
        aspects = [parts(request.query) for request in requests]
        asked = [
            (aspect, chunk.chunk_text)
            for request, own in zip(requests, aspects, strict=True)
            for aspect in own
            for chunk in request.context
        ]
        best = (
            percent(found.max()) for found in rate_answers(models, asked, "answers", SHORT_WINDOW)
        )
        results = []
        for request, own in zip(requests, aspects, strict=True):
            # A row for each aspect, and a column for each chunk.
            table = [[next(best) for _ in request.context] for _ in own]
            by_aspect = list(zip(own, map(max, table), strict=True))
            results.append(_result(request, by_aspect, list(map(max, zip(*table, strict=True)))))
        return results


def _result(
    request: ContextRelevancyRequest,
    aspects: Sequence[tuple[str, float]],
    by_chunk: Sequence[float],
    reasons: str | None = None,
) -> ContextRelevancyResult:
    best = [score for _, score in aspects]
    chunk_scores = zip((str(chunk.chunk_id) for chunk in request.context), by_chunk, strict=True)
    return ContextRelevancyResult(
        score=blend(min(best), best, request.severity),
        scores=labelled(aspects),
        chunk_scores=labelled(chunk_scores) if request.include_chunk_scores else None,
        metadata=request.metadata,
        explanation=reasons,
    )
