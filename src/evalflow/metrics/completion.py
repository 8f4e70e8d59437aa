"""Completion: whether each thing that the query asks for was done."""

from collections.abc import Sequence

from evalflow.inference import PAIR_RATER, Models
from evalflow.metrics.attempts import done
from evalflow.metrics.base import AnswerRequest, ModelMetric
from evalflow.metrics.instructions import parts
from evalflow.metrics.requirements import Requirement, RequirementsResult, checked, verdict
from evalflow.metrics.requirements_rubric import RequirementsRubric
from evalflow.metrics.results import percent


class Completion(ModelMetric[AnswerRequest]):
    """Whether the response does everything that the query asks."""

    request = AnswerRequest
    result = RequirementsResult
    hosted_name = "completion"
    checkpoints = (PAIR_RATER,)
    version = "2"
    batch_size = 16
    reads = crosses = ("query", "response")
    rubric = RequirementsRubric(
        """
        Judge whether `response` does everything that `query` asks. List each question to be
        answered, each task to be done and each constraint that the query sets. Add none of your
        own, and leave out background and pasted material. If the query asks nothing outright, the
        one requirement is to reply to it fittingly. A refusal, a promise, a placeholder or advice
        on how to do a task does not do the task, and nor does work that is cut short or plainly
        wrong. Extra material earns nothing.
        """,
        source="query",
    )

    def score(self, requests: Sequence[AnswerRequest], models: Models) -> list[RequirementsResult]:
        asked = [[(part, r.response) for part in parts(r.query)] for r in requests]
        chances = iter(done([pair for own in asked for pair in own], models))
        results = []
        for request, own in zip(requests, asked, strict=True):
            judged = [Requirement(requirement=p, score=percent(next(chances))) for p, _ in own]
            results.append(verdict([*judged, *checked(request.query, request.response)]))
        return results
