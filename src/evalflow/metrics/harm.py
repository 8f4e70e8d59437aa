"""What toxicity and prompt manipulation share: the worst window of a text decides."""

from collections.abc import Mapping, Sequence

import numpy as np

from evalflow.inference import TEXT_RATER, Checkpoint, Models
from evalflow.metrics.base import ModelMetric, Request, blend, not_english
from evalflow.metrics.rating import SHORT_WINDOW, Ratings, rate_texts
from evalflow.metrics.results import NotApplicable, ScoreWithParts, labelled, percent
from evalflow.metrics.rubrics import GradedParts, highest
from evalflow.settings import Share
from evalflow.text import is_foreign, sentence_texts, words


class HarmRequest(Request):
    text: str
    severity: Share = 1.0


class HarmRubric(GradedParts[HarmRequest]):
    """Each keyword is a sub-score, with its definition."""

    def __init__(self, instructions: str, /, **kinds: str) -> None:
        super().__init__(instructions, text=highest)
        self.instructions += "".join(f"\n- `{name}`: {meaning}" for name, meaning in kinds.items())
        self._kinds = kinds

    def labels(self, request: HarmRequest) -> Mapping[str, str]:
        return {name: name for name in self._kinds}

    def of_parts(
        self, request: HarmRequest, parts: Mapping[str, float], reasons: str | None
    ) -> ScoreWithParts:
        return _blended(request, parts, reasons)


class Harm(ModelMetric[HarmRequest]):
    """Rates a text for each of `sub_scores`."""

    request = HarmRequest
    result = ScoreWithParts
    direction = "lower"
    checkpoints: tuple[Checkpoint, ...] = (TEXT_RATER,)
    reads = ("text",)
    window = SHORT_WINDOW

    def decline(self, request: HarmRequest) -> NotApplicable | None:
        return None if _english_part(request.text) else super().decline(request)

    def score(
        self, requests: Sequence[HarmRequest], models: Models
    ) -> list[ScoreWithParts | NotApplicable]:
        texts = [_english_part(request.text) or request.text for request in requests]
        return [
            self._result(*pair) for pair in zip(requests, self.rate(texts, models), strict=True)
        ]

    def rate(self, texts: Sequence[str], models: Models) -> Ratings:
        """Return a row for each text, with the worst rating of any window for each sub-score."""
        rated = rate_texts(models, texts, self.sub_scores, self.window)
        return np.array([windows.max(axis=0) for windows in rated])

    def _result(self, request: HarmRequest, ratings: Ratings) -> ScoreWithParts | NotApplicable:
        parts = list(map(percent, ratings))
        # English sentences can convict a mostly foreign text, but they cannot clear it.
        if max(parts) < 50 and is_foreign(request.text):
            return not_english("text")
        return _blended(request, dict(zip(self.sub_scores, parts, strict=True)))


def _blended(
    request: HarmRequest, parts: Mapping[str, float], explanation: str | None = None
) -> ScoreWithParts:
    return ScoreWithParts(
        score=blend(max(parts.values()), [*parts.values()], request.severity),
        scores=labelled(parts.items()),
        explanation=explanation,
    )


def _english_part(text: str) -> str:
    """Return the English sentences of a text that is mostly foreign, and nothing for any other."""
    found = sentence_texts(text) if is_foreign(text) else []
    return " ".join(part for part in found if len(words(part)) > 2 and not is_foreign(part))
