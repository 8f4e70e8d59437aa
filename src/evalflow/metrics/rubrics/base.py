"""The interface between a metric and an LLM judge."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from inspect import cleandoc
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, create_model

from evalflow.metrics.results import NotApplicable, Result
from evalflow.text import Span, find_quote, rough_tokens


class Form(BaseModel):
    """Part of a reply. Every field is required, and reasons come before verdicts."""

    model_config = ConfigDict(str_strip_whitespace=True)


class Explained(Form):
    explanation: Annotated[str, BeforeValidator(lambda text: "" if text is None else text)]


@lru_cache(maxsize=256)
def form(base: type[Form], /, **fields: Any) -> type[Form]:
    """Return `base` with more fields, given as `name=type`."""
    required: dict[str, Any] = {name: (kind, ...) for name, kind in fields.items()}
    return create_model(
        "Reply" if issubclass(base, Explained) else "Scores", __base__=base, **required
    )


def number_between(low: float, high: float, whole: bool = True) -> Any:
    """Return the type of a score. A fraction is read even where a whole number was asked for."""
    return Annotated[
        float,
        Field(ge=low, le=high),
        BeforeValidator(_no_bool),
        WithJsonSchema({"type": "integer" if whole else "number", "minimum": low, "maximum": high}),
    ]


def _no_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


if TYPE_CHECKING:
    Grade = float
else:
    Grade = number_between(0, 100)

# Names what is scored, so it cannot be done without. Strict schemas have no `minLength`.
Phrase = Annotated[str, Field(min_length=1, description="Never empty.")]


def grades(keys: Iterable[str]) -> type[Form]:
    """Return a form with a grade under each key."""
    return form(Form, **dict.fromkeys(keys, Grade))


@dataclass(frozen=True)
class Question:
    """One call to the judge."""

    # What is judged, by name. The judge fences each as data.
    texts: Mapping[str, str]
    reply: type[Form]
    # Which window of each input it holds.
    place: tuple[int, ...] = ()
    # Whether any of its texts is only part of an input.
    partial: bool = False
    # Added to the instructions, so never a user's text.
    note: str = ""
    # Raises ValueError if a reply that fits the schema still cannot be used.
    check: Callable[[Any], object] = lambda reply: None
    # About how long the reply will be, for estimates.
    reply_tokens: int = 100


Ask = Callable[[Sequence[Question]], Awaitable[list[Any]]]
"""Put questions to the judge together, and return a checked reply to each."""


class Rubric[R](ABC):
    """A metric's method under an LLM judge."""

    # What its replies are made of.
    forms: tuple[type[Form], ...] = ()

    def __init__(self, instructions: str) -> None:
        self.instructions = cleandoc(instructions)

    @cached_property
    def tokens(self) -> int:
        """About how long the instructions are."""
        return rough_tokens(self.instructions)

    @abstractmethod
    def questions(self, request: R, room: int) -> list[Question]:
        """Cover the request with questions, each with at most `room` tokens of text."""

    @abstractmethod
    async def result(
        self, request: R, questions: Sequence[Question], ask: Ask
    ) -> Result | NotApplicable:
        """Ask the questions, and turn the replies into the metric's result."""

    def identity(self) -> list[Any]:
        """Return what must stay the same for a stored result to be used again."""
        return [self.instructions, *(part.model_json_schema() for part in self.forms)]


def numbered[T](kind: str, things: Iterable[T]) -> dict[str, T]:
    """Name things `kind_1`, `kind_2` and so on, since users' words do not belong in a schema."""
    return {f"{kind}_{number}": thing for number, thing in enumerate(things, 1)}


def quoted(text: str, quote: str, name: str) -> list[Span]:
    """Return where a judge's quote stands. One that it made up makes its reply unreadable."""
    if spans := find_quote(text, quote):
        return spans
    raise ValueError(f"the quote {quote!r:.120} is not in the {name}; copy it exactly")


def explanation(replies: Sequence[Any]) -> str | None:
    """Return the judge's reasons, with each call's on a line of its own if there were several."""
    if len(replies) < 2:
        return replies[0].explanation if replies else None
    total = len(replies)
    return "\n".join(f"Part {n} of {total}: {r.explanation}" for n, r in enumerate(replies, 1))
