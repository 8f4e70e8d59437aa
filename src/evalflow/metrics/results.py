"""What a metric returns for a row, and how each row ends."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, SkipValidation

_AS_IT_IS = PlainSerializer(lambda value: value, return_type=Any)


class Labelled(BaseModel):
    """A named part of a result."""

    label: str
    score: float


def labelled(scores: Iterable[tuple[str, float]]) -> list[Labelled]:
    return [Labelled(label=label, score=score) for label, score in scores]


class Result(BaseModel, ABC):
    """Everything a metric found in one row. It is stored whole, as JSON."""

    model_config = ConfigDict(extra="allow")

    # An LLM judge's reasons. Unchecked, since a user's own metric may keep anything under the name.
    explanation: Annotated[str | None, SkipValidation, _AS_IT_IS] = Field(
        None, exclude_if=lambda text: text is None
    )

    @abstractmethod
    def number(self) -> float:
        """Return the row's one number, for the `score` column."""

    def sub_scores(self) -> dict[str, float]:
        """Return the parts that thresholds and summaries address as `metric.part`."""
        return {}


class Score(Result):
    """A result led by its `score`. Any other field given is kept with it."""

    score: float

    def number(self) -> float:
        return self.score


class ScoreWithParts(Score):
    """A score and the sub-scores behind it."""

    scores: list[Labelled]

    def sub_scores(self) -> dict[str, float]:
        return {part.label: part.score for part in self.scores}


class Scores(Result):
    """Sub-scores alone. The highest stands for the row."""

    scores: list[Labelled]

    def number(self) -> float:
        return max(part.score for part in self.scores)

    def sub_scores(self) -> dict[str, float]:
        return {part.label: part.score for part in self.scores}


@dataclass(frozen=True)
class NotApplicable:
    """Returned in place of a result when a row holds nothing to judge."""

    reason: str


@dataclass(frozen=True, slots=True)
class Outcome:
    """How one row ended under one metric."""

    status: Literal["scored", "not_applicable", "error"]
    score: float | None = None
    reason: str | None = None
    result: str | None = None
    sub_scores: dict[str, float] = field(default_factory=dict)


def percent(share: float) -> float:
    """Return a share from 0 to 1 as a score."""
    return round(100 * float(share), 4)
