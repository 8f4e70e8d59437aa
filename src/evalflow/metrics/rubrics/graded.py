"""Rubrics whose reply is one grade, or a grade for each of several labels."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from statistics import fmean
from typing import Any

from evalflow.metrics.results import Result, Score
from evalflow.metrics.rubrics.base import (
    Ask,
    Explained,
    Form,
    Grade,
    Question,
    Rubric,
    explanation,
    form,
    grades,
)
from evalflow.metrics.rubrics.fitting import pieces, shares, size

Combine = Callable[[Sequence[float], Sequence[int]], float]
"""From the grades of an input's windows, and their lengths, to the grade of the whole."""


def highest(scores: Sequence[float], lengths: Sequence[int]) -> float:
    return max(scores)


def lowest(scores: Sequence[float], lengths: Sequence[int]) -> float:
    return min(scores)


def mean(scores: Sequence[float], lengths: Sequence[int]) -> float:
    # Clamped, since rounding could carry the mean of equal grades past the end of the scale.
    return min(max(fmean(scores, [length or 1 for length in lengths]), min(scores)), max(scores))


class Graded[R](Rubric[R]):
    """One score. Each keyword names an input, and says how its windows combine.

    If several inputs need windows, every combination is asked, and the last is combined first.
    """

    forms: tuple[type[Form], ...] = (form(Explained, score=Grade),)

    def __init__(self, instructions: str, /, **inputs: Combine) -> None:
        super().__init__(instructions)
        self.inputs = inputs

    def identity(self) -> list[Any]:
        return [*super().identity(), {name: how.__name__ for name, how in self.inputs.items()}]

    def texts(self, request: R) -> dict[str, str]:
        """Return the inputs as text, less any that this row leaves out."""
        return {name: text for name in self.inputs if (text := getattr(request, name))}

    def reply(self, request: R) -> type[Form]:
        return self.forms[0]

    def questions(self, request: R, room: int) -> list[Question]:
        texts = self.texts(request)
        share = shares({name: size(text) for name, text in texts.items()}, room)
        cut = {name: pieces(text, share[name]) for name, text in texts.items()}
        places = list(product(*(range(len(own)) for own in cut.values())))
        # Shown in the request's order, so that a query comes before its response.
        axes = {name: [*cut].index(name) for name in vars(request) if name in cut}
        return [
            Question(
                {name: cut[name][place[axis]] for name, axis in axes.items()},
                self.reply(request),
                place,
                partial=len(places) > 1,
            )
            for place in places
        ]

    async def result(self, request: R, questions: Sequence[Question], ask: Ask) -> Result:
        replies = await ask(questions)
        score = self.combined(questions, [self.grade(reply) for reply in replies])
        return self.finish(request, score, replies)

    def grade(self, reply: Any) -> float:
        return float(reply.score)

    def finish(self, request: R, score: float, replies: Sequence[Any]) -> Result:
        return Score(score=score, explanation=explanation(replies))

    def combined(
        self, questions: Sequence[Question], scores: Sequence[float], how: Combine | None = None
    ) -> float:
        """Return one grade for all the windows. `how` overrides the inputs' own rules."""
        rows = list(zip(questions, scores, strict=True))
        names = [name for name in self.inputs if name in questions[0].texts]
        for depth, name in reversed(list(enumerate(names))):
            groups = defaultdict(list)
            for question, grade in rows:
                groups[question.place[:depth]].append((question, grade))
            combine = how or self.inputs[name]
            rows = [
                (own[0][0], combine([g for _, g in own], [len(q.texts[name]) for q, _ in own]))
                for own in groups.values()
            ]
        return round(rows[0][1], 4)


class GradedParts[R](Graded[R]):
    """A score for each of several labels, of which a reply must leave none out."""

    forms = (Explained,)

    @abstractmethod
    def labels(self, request: R) -> Mapping[str, str]:
        """Return each label by its key in the reply."""

    def combine(self, label: str) -> Combine | None:
        """Return how this label's windows combine, if not as the others' do."""
        return None

    @abstractmethod
    def of_parts(self, request: R, parts: Mapping[str, float], reasons: str | None) -> Result:
        """Return the result, given each label's score."""

    def reply(self, request: R) -> type[Form]:
        return form(Explained, scores=grades(self.labels(request)))

    def questions(self, request: R, room: int) -> list[Question]:
        tokens = 100 + 6 * len(self.labels(request))
        return [replace(one, reply_tokens=tokens) for one in super().questions(request, room)]

    async def result(self, request: R, questions: Sequence[Question], ask: Ask) -> Result:
        replies = await ask(questions)
        parts = {
            label: self.combined(
                questions, [getattr(reply.scores, key) for reply in replies], self.combine(label)
            )
            for key, label in self.labels(request).items()
        }
        return self.of_parts(request, parts, explanation(replies))
