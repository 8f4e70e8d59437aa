"""Whether retrieval found the chunks that a row expects, and how early."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import PositiveInt, ValidationInfo, field_validator

from evalflow.inference import Models
from evalflow.metrics.base import ModelMetric, Request
from evalflow.metrics.context import Chunks, ContextChunk
from evalflow.metrics.lists import Texts, as_list
from evalflow.metrics.results import NotApplicable, ScoreWithParts, percent

_WHOLE_FLOAT = re.compile(r"(-?\d+)\.0?")


class RetrievalRequest(Request):
    # None lets a blank cell through: retrieving nothing is a result.
    context: Chunks | None
    expected_chunk_ids: Texts
    k: PositiveInt | None = None

    @field_validator("expected_chunk_ids", mode="before")
    @classmethod
    def _split_typed_ids(cls, cell: Any, info: ValidationInfo) -> Any:
        """Read `a, b`, `[a; b]` or `[7]`, unless that is the very id of a retrieved chunk."""
        if not isinstance(cell, str) or as_list(cell) != [cell]:
            return cell
        if cell.strip() in [chunk.chunk_id for chunk in info.data.get("context") or []]:
            return cell
        if re.fullmatch(r"\s*\[[-\d.\s]*\]\s*", cell):  # NumPy writes no commas.
            return re.findall(r"[-\d.]+", cell)
        return [part.strip("[]'\" ") for part in re.split(r"[,;|\n]", cell)]

    @field_validator("expected_chunk_ids")
    @classmethod
    def _comparable(cls, given: list[str], info: ValidationInfo) -> list[str]:
        expected = list(dict.fromkeys(filter(None, map(_plain_id, given))))
        chunks = info.data.get("context") or []
        unnamed = chunks and all(chunk.chunk_id is None for chunk in chunks)
        if expected and unnamed and set(expected).isdisjoint(_ids(chunks)):
            raise ValueError(
                "the context has no ids to compare these with. Write each chunk as "
                '{"chunk_id": ..., "chunk_text": ...}, or expect positions, counted from 1.'
            )
        return expected


class RetrievalResult(ScoreWithParts):
    """`score` is recall; `missing` holds the expected ids that are not among the first k."""

    missing: list[str]


class Retrieval(ModelMetric[RetrievalRequest]):
    """The share of the expected chunks that are among the first k retrieved."""

    request = RetrievalRequest
    result = RetrievalResult
    sub_scores = ("precision", "reciprocal_rank", "ndcg")
    column_settings = ("k",)
    batch_size = 256

    def decline(self, request: RetrievalRequest) -> NotApplicable | None:
        return None if request.expected_chunk_ids else NotApplicable("expected_chunk_ids is empty")

    def score(self, requests: Sequence[RetrievalRequest], models: Models) -> list[RetrievalResult]:
        return [_result(request) for request in requests]


def _result(request: RetrievalRequest) -> RetrievalResult:
    expected, k = request.expected_chunk_ids, request.k
    retrieved = _ids(request.context or [])[:k]
    # Only its first place counts, so a chunk retrieved twice wastes the second.
    ranks = [retrieved.index(wanted) + 1 for wanted in expected if wanted in retrieved]
    parts = {
        "precision": len(ranks) / (k or len(retrieved) or 1),
        "reciprocal_rank": 1 / min(ranks, default=math.inf),
        "ndcg": _gain(ranks) / _gain(range(1, len(expected[:k]) + 1)),
    }
    result = {
        "score": percent(len(ranks) / len(expected)),
        "scores": [{"label": name, "score": percent(part)} for name, part in parts.items()],
        "missing": [wanted for wanted in expected if wanted not in retrieved],
    }
    return RetrievalResult.model_validate(result)  # Quicker than a call for each part.


def _ids(chunks: list[ContextChunk]) -> list[str]:
    """Number the chunks only if none has an id, or a position could pass for a real id."""
    if all(chunk.chunk_id is None for chunk in chunks):
        return [str(position) for position in range(1, len(chunks) + 1)]
    return [_plain_id(chunk.chunk_id or "") for chunk in chunks]


def _plain_id(given: str) -> str:
    """A table with a blank in a column of whole numbers turns 7 into 7.0."""
    plain = given.strip()
    return whole[1] if "." in plain and (whole := _WHOLE_FLOAT.fullmatch(plain)) else plain


def _gain(ranks: Iterable[int]) -> float:
    return math.fsum(1 / math.log2(rank + 1) for rank in ranks)
