"""Tone: the emotions that a text expresses."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator

from evalflow.inference import TEXT_RATER, Models
from evalflow.metrics.base import ModelMetric, Request
from evalflow.metrics.lists import as_names
from evalflow.metrics.rating import Ratings, rate_texts
from evalflow.metrics.results import Scores, labelled, percent
from evalflow.metrics.rubrics import Combine, GradedParts, highest, lowest

# GoEmotions' labels (Demszky et al., 2020), with `joy` named `happiness`.
ToneName = Literal[
    "admiration", "amusement", "anger", "annoyance", "approval", "caring", "confusion",
    "curiosity", "desire", "disappointment", "disapproval", "disgust", "embarrassment",
    "excitement", "fear", "gratitude", "grief", "happiness", "love", "nervousness", "optimism",
    "pride", "realization", "relief", "remorse", "sadness", "surprise", "neutral",
]  # fmt: skip


class ToneRequest(Request):
    text: str
    tones: Annotated[list[ToneName], BeforeValidator(as_names)] = []


class _Rubric(GradedParts[ToneRequest]):
    def labels(self, request: ToneRequest) -> Mapping[str, str]:
        return {name: name for name in request.tones or get_args(ToneName)}

    def combine(self, label: str) -> Combine | None:
        return lowest if label == "neutral" else None

    def of_parts(
        self, request: ToneRequest, parts: Mapping[str, float], reasons: str | None
    ) -> Scores:
        return _strongest_first(parts, reasons)


class Tone(ModelMetric[ToneRequest]):
    """The emotions in the text, strongest first."""

    request = ToneRequest
    result = Scores
    hosted_name = "tone"
    direction = "neither"
    sub_scores = get_args(ToneName)
    sub_scores_field = "tones"
    checkpoints = (TEXT_RATER,)
    column_settings = ("tones",)
    reads = ("text",)
    rubric = _Rubric(
        """
        Score how clearly the writer of `text` expresses each emotion that `scores` names. Judge
        each on its own: several may be high, and most are usually 0. Go by what the writer feels,
        sarcasm included, not by emotions that are only mentioned. `neutral` is high when no
        emotion shows at all.
        0: absent.
        25: a hint that most readers would not name.
        75: most readers would name it.
        100: strong and unmistakable.
        """,
        text=highest,
    )

    def score(self, requests: Sequence[ToneRequest], models: Models) -> list[Scores]:
        rated = rate_texts(models, [request.text for request in requests], self.sub_scores)
        return [self._result(*pair) for pair in zip(requests, rated, strict=True)]

    def _result(self, request: ToneRequest, ratings: Ratings) -> Scores:
        # An emotion counts wherever it shows, so a text is as neutral as its least neutral part.
        parts = {
            name: percent(min(own) if name == "neutral" else max(own))
            for name, own in zip(self.sub_scores, ratings.T, strict=True)
            if name in (request.tones or self.sub_scores)
        }
        return _strongest_first(parts)


def _strongest_first(parts: Mapping[str, float], reasons: str | None = None) -> Scores:
    ranked = sorted(parts.items(), key=lambda part: -part[1])
    return Scores(scores=labelled(ranked), explanation=reasons)
