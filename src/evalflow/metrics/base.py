"""The interface that every metric implements, built-in or not."""

import inspect
import unicodedata
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, create_model, field_validator

from evalflow.inference import Checkpoint, Models
from evalflow.metrics.context import ContextChunk
from evalflow.metrics.lists import is_missing
from evalflow.metrics.results import NotApplicable, Result, Score
from evalflow.metrics.rubrics import Rubric
from evalflow.text import is_foreign

Direction = Literal["higher", "lower", "neither"]

# Past this many characters in each, holding one input against another takes minutes.
_LONGEST_OF_BOTH = 30_000


class Request(BaseModel):
    """What a metric needs for one row.

    A field with no default is an input, read from the column of its name. A field with a default
    is a setting. A recipe can point either at a column or give it a constant.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    @field_validator("*", mode="before")
    @classmethod
    def _nan_is_missing(cls, value: Any) -> Any:
        return None if is_missing(value) else value


def request_of(fields: Mapping[str, Any]) -> type[Request]:
    """Return a request with these fields, each given as its type and default."""
    with warnings.catch_warnings(action="ignore"):  # Of a field named `schema` or `json`.
        return create_model("Request", __base__=Request, **fields)


class TextRequest(Request):
    text: str


class AnswerRequest(Request):
    query: str
    response: str


class Metric[R: Request]:
    """What a metric declares. Concurrency, failures and logging belong to the engine."""

    request: type[R]
    result: type[Result] = Score
    # A plugin that declares one vouches that it changes with whatever else decides its results.
    version: str = "1"
    # False if equal inputs may give different results.
    cache: bool = True
    direction: Direction = "higher"
    range: tuple[float, float] = (0, 100)
    sub_scores: tuple[str, ...] = ()
    # The field, if any, whose items name the sub-scores that a result has.
    sub_scores_field: str | None = None
    checkpoints: tuple[Checkpoint, ...] = ()
    # Columns that stand in for an input when the dataset has none of that name.
    fallback_columns: Mapping[str, str] = {"text": "response"}
    # Settings read from a column of their name, if there is one and the recipe gives no constant.
    column_settings: tuple[str, ...] = ()
    # Settings of which the recipe or the dataset must give at least one.
    needs_one_of: tuple[str, ...] = ()
    # The inputs that must hold text: for a local model, English text.
    reads: tuple[str, ...] = ()
    # How an LLM judges it, if one can.
    rubric: Rubric[R] | None = None
    # Its name in the hosted API, if it is there, and the settings which that API does not take.
    hosted_name: str | None = None
    local_settings: tuple[str, ...] = ()

    @property
    def description(self) -> str:
        return (inspect.cleandoc(self.__doc__ or "")).partition("\n")[0]

    @property
    def is_built_in(self) -> bool:
        return _is_ours(type(self))

    @property
    def remote_version(self) -> str:
        """Its version under a remote judge. Keep it when only the local method changes."""
        return self.version

    @property
    def declares_version(self) -> bool:
        own = [self, *(kind for kind in type(self).__mro__ if not _is_ours(kind))]
        return any("version" in vars(part) for part in own)

    @property
    def inputs(self) -> list[str]:
        return [name for name, field in self.request.model_fields.items() if field.is_required()]

    @property
    def settings(self) -> dict[str, Any]:
        return {
            name: field.get_default(call_default_factory=True)
            for name, field in self.request.model_fields.items()
            if not field.is_required()
        }

    def check_declarations(self) -> None:
        """Raise ValueError for a mistake in a plugin, which would otherwise show mid-run."""
        request = getattr(self, "request", None)
        if not (inspect.isclass(request) and issubclass(request, BaseModel)):
            raise ValueError("request must be set to a subclass of evalflow.Request")
        if self.direction not in get_args(Direction):
            raise ValueError(
                f"direction must be 'higher', 'lower' or 'neither', not {self.direction!r}"
            )
        if not self.range[0] < self.range[1]:
            raise ValueError(f"range must be (lowest, highest), not {self.range!r}")

    def checkpoints_for(self, constants: Mapping[str, Any]) -> tuple[Checkpoint, ...]:
        """Return the models that a recipe with these constants needs."""
        return self.checkpoints

    def label(self, name: str) -> str:
        """Return a field's name, with its description if it has one: `latency (in seconds)`."""
        field = self.request.model_fields.get(name)
        return f"{name} ({field.description})" if field and field.description else name

    def blank(self, request: R) -> NotApplicable | None:
        """Say so if there is nothing to judge, even for a judge that reads any language."""
        for name in self.reads:
            if not any(map(_has_meaning, chain(*_texts(request, name)))):
                return NotApplicable(f"{name} has no words")
        return None


class ModelMetric[R: Request](Metric[R], ABC):
    """A metric computed a batch at a time, on a thread of its own, usually by local models."""

    batch_size: int = 64
    # Two inputs of which every window is read beside every window of the other.
    crosses: tuple[str, ...] = ()

    @abstractmethod
    def score(self, requests: Sequence[R], models: Models) -> Sequence[Result | NotApplicable]:
        """Return one result for each request, in order."""

    def check_declarations(self) -> None:
        super().check_declarations()
        if not (isinstance(self.batch_size, int) and self.batch_size > 0):
            raise ValueError(f"batch_size must be 1 or more, not {self.batch_size!r}")

    def decline(self, request: R) -> NotApplicable | None:
        """Say why `score` should not be given this request, if it should not."""
        if blank := self.blank(request):
            return blank
        for name in self.reads:
            worded = [text for text in _texts(request, name) if any(map(str.isalnum, text))]
            if not worded:
                return NotApplicable(f"{name} has no words")
            # A part of a word or two, such as a heading, says nothing of the language.
            if all(map(is_foreign, [text for text in worded if len(text) > 20] or worded)):
                return not_english(name)
        if self.crosses and min(_length(request, name) for name in self.crosses) > _LONGEST_OF_BOTH:
            return NotApplicable(
                f"{' and '.join(self.crosses)} each have over {_LONGEST_OF_BOTH:,} characters, "
                "too many for the local judge to compare; shorten one, or pass judge=openai"
            )
        return None


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("evalflow.")


def _texts(request: Request, name: str) -> list[str]:
    value = getattr(request, name)
    parts = value if isinstance(value, list) else [value]
    return [part.chunk_text if isinstance(part, ContextChunk) else part for part in parts]


def _length(request: Request, name: str) -> int:
    return sum(map(len, _texts(request, name)))


def _has_meaning(character: str) -> bool:
    return character.isalnum() or unicodedata.category(character) == "So"  # Such as an emoji.


def not_english(name: str) -> NotApplicable:
    return NotApplicable(
        f"{name} is not in English, which is all that the local judge reads; "
        "other languages need an LLM judge: pass judge=openai"
    )


def blend(worst: float, parts: Sequence[float], severity: float) -> float:
    """Move from the mean of the parts (severity 0) to the worst of them (severity 1)."""
    return round(severity * worst + (1 - severity) * sum(parts) / len(parts), 4)


def all_of(chances: Sequence[float]) -> float:
    """Return the weakest chance if each is at least even. Below a half, count how many hold."""
    weakest = min(chances)
    return weakest if weakest >= 0.5 else sum(min(c, 0.5) for c in chances) / len(chances)
