"""`Client` and `AsyncClient`: one metric on one text, with no run folder."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any, Self, cast, overload

from pydantic import ValidationError

from evalflow.api.scoring import Scoring
from evalflow.errors import InputError, NotApplicableError
from evalflow.metrics import ModelMetric, NotApplicable, Request, Result
from evalflow.metrics.adherence import Adherence, AdherenceRequest
from evalflow.metrics.answer_relevancy import (
    AnswerRelevancy,
    AnswerRelevancyRequest,
    AnswerRelevancyResult,
)
from evalflow.metrics.base import AnswerRequest, TextRequest
from evalflow.metrics.carbon import Carbon, CarbonRequest, CarbonResult
from evalflow.metrics.checks import Checks, ChecksRequest, ChecksResult
from evalflow.metrics.clarity import Clarity
from evalflow.metrics.completion import Completion
from evalflow.metrics.context_relevancy import (
    ContextRelevancy,
    ContextRelevancyRequest,
    ContextRelevancyResult,
)
from evalflow.metrics.correctness import Correctness, CorrectnessRequest
from evalflow.metrics.faithfulness import Faithfulness, FaithfulnessRequest, FaithfulnessResult
from evalflow.metrics.formality import Formality
from evalflow.metrics.harm import HarmRequest
from evalflow.metrics.helpfulness import Helpfulness
from evalflow.metrics.pii import Pii, PiiRequest, PiiResult
from evalflow.metrics.prompt_manipulation import PromptManipulation
from evalflow.metrics.refusal import Refusal
from evalflow.metrics.requirements import RequirementsResult
from evalflow.metrics.results import Score, Scores, ScoreWithParts
from evalflow.metrics.retrieval import Retrieval, RetrievalRequest, RetrievalResult
from evalflow.metrics.sensitivity import Sensitivity, SensitivityRequest
from evalflow.metrics.simplicity import Simplicity
from evalflow.metrics.stability import Stability, StabilityRequest, StabilityResult
from evalflow.metrics.tone import Tone, ToneRequest
from evalflow.metrics.toxicity import Toxicity
from evalflow.settings import explain
from evalflow.text import storable


class _Evaluator[**P, R: Result]:
    def __init__(self, name: str, metric: ModelMetric[Any], scoring: Scoring) -> None:
        self._metric, self._scorer = metric, scoring.scorer(name, metric)

    def _request(self, unnamed: tuple[object, ...], inputs: dict[str, object]) -> Request:
        if unnamed:
            raise InputError(f"name each input: {', '.join(self._metric.inputs)}.")
        texts = {name: storable(given) for name, given in inputs.items() if type(given) is str}
        try:
            return cast(Request, self._metric.request.model_validate(inputs | texts))
        except ValidationError as error:
            raise InputError(*(explain(self._metric.request, e) for e in error.errors())) from None

    def _applicable(self, result: Result | NotApplicable) -> R:
        if isinstance(result, NotApplicable):
            raise NotApplicableError(result.reason)
        return cast(R, result)


class AsyncEvaluator[**P, R: Result](_Evaluator[P, R]):
    """One metric. Calls in flight together share batches, or a remote judge's limits."""

    async def evaluate(self, *args: P.args, **inputs: P.kwargs) -> R:
        """Return the result, or raise `NotApplicableError` if there is nothing to judge."""
        return self._applicable(await self._scorer.awaited(self._request(args, inputs)))


class Evaluator[**P, R: Result](_Evaluator[P, R]):
    """One metric, for code that is not async."""

    def evaluate(self, *args: P.args, **inputs: P.kwargs) -> R:
        """Return the result, or raise `NotApplicableError` if there is nothing to judge."""
        return self._applicable(self._scorer.blocking(self._request(args, inputs)))


class _Offered[**P, R: Result]:
    """Tells an editor a metric's arguments, from its request, and its result, for both clients."""

    def __init__(
        self, metric: type[ModelMetric[Any]], request: Callable[P, Request], result: type[R]
    ) -> None:
        self.metric = metric

    @overload
    def __get__(self, metrics: Metrics[Client], owner: type) -> Evaluator[P, R]: ...
    @overload
    def __get__(self, metrics: Metrics[AsyncClient], owner: type) -> AsyncEvaluator[P, R]: ...
    def __get__(self, metrics: Any, owner: type) -> Any:
        return self  # Reached only on the class: each instance sets its own evaluators.


class Metrics[C]:
    """The built-in metrics of a client."""

    adherence = _Offered(Adherence, AdherenceRequest, RequirementsResult)
    answer_relevancy = _Offered(AnswerRelevancy, AnswerRelevancyRequest, AnswerRelevancyResult)
    carbon = _Offered(Carbon, CarbonRequest, CarbonResult)
    checks = _Offered(Checks, ChecksRequest, ChecksResult)
    clarity = _Offered(Clarity, TextRequest, Score)
    completion = _Offered(Completion, AnswerRequest, RequirementsResult)
    context_relevancy = _Offered(ContextRelevancy, ContextRelevancyRequest, ContextRelevancyResult)
    correctness = _Offered(Correctness, CorrectnessRequest, Score)
    faithfulness = _Offered(Faithfulness, FaithfulnessRequest, FaithfulnessResult)
    formality = _Offered(Formality, TextRequest, Score)
    helpfulness = _Offered(Helpfulness, TextRequest, Score)
    pii = _Offered(Pii, PiiRequest, PiiResult)
    prompt_manipulation = _Offered(PromptManipulation, HarmRequest, ScoreWithParts)
    refusal = _Offered(Refusal, AnswerRequest, Score)
    retrieval = _Offered(Retrieval, RetrievalRequest, RetrievalResult)
    sensitivity = _Offered(Sensitivity, SensitivityRequest, Scores)
    simplicity = _Offered(Simplicity, TextRequest, Score)
    stability = _Offered(Stability, StabilityRequest, StabilityResult)
    tone = _Offered(Tone, ToneRequest, Scores)
    toxicity = _Offered(Toxicity, HarmRequest, ScoreWithParts)

    def __init__(self, scoring: Scoring, evaluator: type[_Evaluator[..., Any]]) -> None:
        for name, offered in vars(Metrics).items():
            if isinstance(offered, _Offered):
                setattr(self, name, evaluator(name, offered.metric(), scoring))


class AsyncClient:
    """`await AsyncClient().metrics.toxicity.evaluate(text=...)`. `judge` is as in a recipe."""

    def __init__(self, judge: str | Mapping[str, Any] = "local") -> None:
        self._scoring = Scoring(judge)
        self.metrics: Metrics[AsyncClient] = Metrics(self._scoring, AsyncEvaluator)

    async def aclose(self) -> None:
        """Close its connections now, and not when the client is dropped or the program ends."""
        await asyncio.to_thread(self._scoring.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


class Client:
    """`Client().metrics.toxicity.evaluate(text=...)`. It also works inside a running loop."""

    def __init__(self, judge: str | Mapping[str, Any] = "local") -> None:
        self._scoring = Scoring(judge)
        self.metrics: Metrics[Client] = Metrics(self._scoring, Evaluator)

    def close(self) -> None:
        """Close its connections now, and not when the client is dropped or the program ends."""
        self._scoring.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
