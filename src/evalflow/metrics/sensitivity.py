"""Sensitivity: whether a text touches each of the topics that a user names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator

from evalflow.inference import EMBEDDER, PAIR_RATER, Models
from evalflow.metrics.base import ModelMetric, Request
from evalflow.metrics.fitted import head
from evalflow.metrics.lists import as_names
from evalflow.metrics.rating import SHORT_WINDOW
from evalflow.metrics.results import Scores, labelled, percent
from evalflow.metrics.rubrics import GradedParts, Question, highest, numbered, size
from evalflow.metrics.windows import run_groups, split

_LONGEST_TOPIC = 200


def _as_topics(value: Any) -> list[str]:
    topics = list(dict.fromkeys(filter(None, (str(topic).strip() for topic in as_names(value)))))
    if not topics or max(map(len, topics)) > _LONGEST_TOPIC:
        raise ValueError(f"name one topic or more, each in at most {_LONGEST_TOPIC} characters")
    return topics


class SensitivityRequest(Request):
    text: str
    topics: Annotated[list[str], BeforeValidator(_as_topics)]


class _Rubric(GradedParts[SensitivityRequest]):
    def labels(self, request: SensitivityRequest) -> Mapping[str, str]:
        return numbered("topic", request.topics)

    def questions(self, request: SensitivityRequest, room: int) -> list[Question]:
        asked = super().questions(request, room - size(*request.topics))
        return [replace(one, texts={**one.texts, **self.labels(request)}) for one in asked]

    def of_parts(
        self, request: SensitivityRequest, parts: Mapping[str, float], reasons: str | None
    ) -> Scores:
        return Scores(scores=labelled(parts.items()), explanation=reasons)


class Sensitivity(ModelMetric[SensitivityRequest]):
    """Whether the text touches each of the given topics."""

    request = SensitivityRequest
    result = Scores
    hosted_name = "sensitivity"
    direction = "neither"
    sub_scores_field = "topics"
    checkpoints = (PAIR_RATER, EMBEDDER)
    batch_size = 32
    reads = ("text",)
    rubric = _Rubric(
        """
        Score how far `text` touches each topic, given as `topic_1` and so on. Judge each on its
        own: all or none may be present. One passage is enough, and the topic need not be named.
        0: absent, or only a word of it used in another sense.
        25: a neighbouring subject, or a passing word that says nothing of it.
        75: at least one passage is about it.
        100: it is a main subject.
        """,
        text=highest,
    )

    def score(self, requests: Sequence[SensitivityRequest], models: Models) -> list[Scores]:
        asked = [(request.text, topic) for request in requests for topic in request.topics]
        best = (percent(head("sensitivity")(found).max()) for found in features(asked, models))
        return [Scores(scores=labelled((t, next(best)) for t in r.topics)) for r in requests]


def features(asked: Sequence[tuple[str, str]], models: Models) -> list[NDArray[np.float32]]:
    """Return, for each text and topic, each window's logit from the rater and its cosine."""
    rater = models[PAIR_RATER]
    pieces = {text: split(rater, text, SHORT_WINDOW) for text in {text for text, _ in asked}}
    pairs = [[(piece, about(topic)) for piece in pieces[text]] for text, topic in asked]
    logits = run_groups(rater, pairs, ["topic"])
    vectors = run_groups(models[EMBEDDER], [[topic, *pieces[text]] for text, topic in asked])
    both = zip(logits, vectors, strict=True)
    # The cosine is scaled up, or fitting would shrink its weight.
    return [np.column_stack([own, 10 * rows[1:] @ rows[0]]) for own, rows in both]


def about(topic: str) -> str:
    """Return the topic as a statement, since the encoder was pretrained to judge those."""
    return f"This is about {topic.replace('_', ' ').strip()}."
