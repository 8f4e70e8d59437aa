"""Answer relevancy: whether a response addresses the query, rightly or not."""

from collections.abc import Mapping, Sequence
from typing import Any

from evalflow.inference import PAIR_RATER, QUESTION_WRITER, Checkpoint, Models
from evalflow.metrics.base import AnswerRequest, ModelMetric
from evalflow.metrics.rating import SHORT_WINDOW, rate_answers
from evalflow.metrics.results import Score, percent
from evalflow.metrics.rubrics import Explained, Grade, Graded, explanation, form, highest
from evalflow.metrics.windows import split


class AnswerRelevancyRequest(AnswerRequest):
    generate_question: bool = False


class AnswerRelevancyResult(Score):
    generated_question: str | None = None


class _Rubric(Graded[AnswerRelevancyRequest]):
    forms = (form(Explained, generated_question=str, score=Grade),)

    def finish(
        self, request: AnswerRelevancyRequest, score: float, replies: Sequence[Any]
    ) -> AnswerRelevancyResult:
        best = max(replies, key=self.grade)
        return AnswerRelevancyResult(
            score=score,
            generated_question=best.generated_question or None,
            explanation=explanation(replies),
        )


class AnswerRelevancy(ModelMetric[AnswerRelevancyRequest]):
    """Whether the response addresses the query."""

    request = AnswerRelevancyRequest
    result = AnswerRelevancyResult
    hosted_name = "answer_relevancy"
    local_settings = ("generate_question",)
    batch_size = 16
    reads = crosses = ("query", "response")
    rubric = _Rubric(
        """
        Score whether `response` addresses `query`, rightly or not. First write, as
        `generated_question`, the question that the response by itself best answers, in the
        response's language. Then compare that with what was asked.
        100: it answers exactly what was asked.
        75: it answers the main point, but misses or blurs a lesser one.
        25: it is on the same subject, but answers another question.
        0: it is about something else, or only refuses or evades.
        """,
        query=highest,
        response=highest,
    )

    def checkpoints_for(self, constants: Mapping[str, Any]) -> tuple[Checkpoint, ...]:
        return (
            (PAIR_RATER, QUESTION_WRITER) if constants.get("generate_question") else (PAIR_RATER,)
        )

    def score(
        self, requests: Sequence[AnswerRelevancyRequest], models: Models
    ) -> list[AnswerRelevancyResult]:
        rated = rate_answers(models, [(r.query, r.response) for r in requests], "relevant")
        return [
            AnswerRelevancyResult(
                score=percent(windows.max()),
                generated_question=_question(r.response, models) if r.generate_question else None,
            )
            for r, windows in zip(requests, rated, strict=True)
        ]


def _question(response: str, models: Models) -> str:
    """Return a question that the opening of the response answers."""
    opening = split(models[PAIR_RATER], response, SHORT_WINDOW)[0]
    prompt = f"Generate a question about this: {opening}"
    return models.writer(QUESTION_WRITER).write(prompt, most_tokens=40)
