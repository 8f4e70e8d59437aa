"""Metrics that a recipe defines with a rubric, and no code."""

import json
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ValidationError

from evalflow.digests import json_digest
from evalflow.errors import InputError
from evalflow.metrics.base import Direction, Metric, Request, request_of
from evalflow.metrics.binding import BoundMetric, MetricSettings, rubric_path
from evalflow.metrics.context import Context, ContextChunk
from evalflow.metrics.lists import as_list
from evalflow.metrics.results import NotApplicable
from evalflow.metrics.rubrics import (
    Combine,
    Explained,
    Graded,
    form,
    highest,
    lowest,
    mean,
    number_between,
)
from evalflow.settings import Settings, explain
from evalflow.text.files import read_prose

_COMBINE: dict[str, Combine] = {"min": lowest, "max": highest, "mean": mean}
# For each direction, how the windows of the judged text combine, and those of any other input.
_BY_DEFAULT = {"higher": ("min", "max"), "lower": ("max", "min"), "neither": ("mean", "mean")}
_YES_NO = "yes_no"


def _names(names: list[str]) -> list[str]:
    if not names:
        raise ValueError("name at least one, as in [query, response].")
    for name in names:
        reserved = name.startswith("model_") and hasattr(Request, name)
        if not name.isidentifier() or name.startswith("_") or reserved:
            raise ValueError(
                f"'{name}' cannot name an input. Use a plain word, and point it at its column "
                f"with columns: {{WORD: {name}}}."
            )
    return list(dict.fromkeys(names))


def _scale(given: Any) -> tuple[float, float] | None:
    """Return the ends of the scale, or None for yes or no."""
    match given:
        # YAML reads an unquoted yes or no as a bool.
        case "yes_no" | "yes/no" | [bool(), bool()] | ["yes", "no"] | ["no", "yes"]:
            return None
        case [int() | float() as low, int() | float() as high] if low < high:
            return low, high
    raise ValueError(f"should be [LOWEST, HIGHEST], such as [1, 5], or {_YES_NO}.")


class Definition(Settings):
    """The keys of a recipe's entry that define a metric."""

    inputs: Annotated[list[str], BeforeValidator(as_list), AfterValidator(_names)]
    rubric: str
    scale: Annotated[tuple[float, float] | None, BeforeValidator(_scale)] = (0, 100)
    direction: Direction = "higher"
    combine: Literal["min", "max", "mean"] | None = None


class _Rubric(Graded[Request]):
    def __init__(self, text: str, definition: Definition) -> None:
        names = definition.inputs
        judged = next((name for name in ("response", "text") if name in names), names[-1])
        own, others = _BY_DEFAULT[definition.direction]
        inputs = {judged: _COMBINE[definition.combine or own]}
        super().__init__("", **inputs, **{n: _COMBINE[others] for n in names if n != judged})
        if scale := definition.scale:
            low, high = (int(end) if end == int(end) else end for end in scale)
            whole = isinstance(low + high, int) and high - low > 1
            self.forms = (form(Explained, score=number_between(low, high, whole)),)
            task = f"Give a `score` from {low} to {high}"
        else:
            self.forms = (form(Explained, verdict=_Answer),)
            task = "Give a `verdict` of yes or no"
        shown = ", ".join(f"`{name}`" for name in names)
        self.instructions = f"You are shown {shown}. {task}, by this rubric:\n\n{text}"

    def texts(self, request: Request) -> dict[str, str]:
        return {name: _as_text(getattr(request, name)) for name in self.inputs}

    def grade(self, reply: Any) -> float:
        return 100.0 * (reply.verdict == "yes") if hasattr(reply, "verdict") else float(reply.score)


def _yes_or_no(value: Any) -> Any:
    return ("no", "yes")[value] if isinstance(value, bool) else str(value).strip().lower()


_Answer = Annotated[Literal["yes", "no"], BeforeValidator(_yes_or_no)]


def _as_text(value: Any) -> str:
    if isinstance(value, list) and value and all(isinstance(item, ContextChunk) for item in value):
        return "\n\n".join(f"[{chunk.chunk_id}] {chunk.chunk_text}" for chunk in value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


class RubricMetric(Metric[Request]):
    """Scored by an LLM judge, against a rubric from the recipe."""

    def __init__(self, definition: Definition, text: str) -> None:
        fields: dict[str, Any] = {
            name: (Context if name == "context" else Any, ...) for name in definition.inputs
        }
        self.request = request_of(fields)
        self.rubric = _Rubric(text, definition)
        self.reads = ("context",) if "context" in fields else ()
        self.range = definition.scale or (0, 100)
        self.direction = definition.direction
        # So that two runs show whether they shared a rubric.
        self.version = json_digest(self.rubric.identity())[:8]

    def blank(self, request: Request) -> NotApplicable | None:
        empty = [name for name, value in request if value is None or not str(value).strip()]
        return NotApplicable(f"{empty[0]} is empty") if empty else super().blank(request)


def bind_rubric(name: str, settings: MetricSettings) -> BoundMetric:
    """Return the metric that an entry with a `rubric` defines, or raise `InputError`."""
    given = settings.constants
    # An input can be given as a constant. Any other key is for the definition to judge.
    constant = [
        key for key in as_list(given.get("inputs")) if str(key) not in Definition.model_fields
    ]
    defining = {key: value for key, value in given.items() if key not in constant}
    try:
        definition = Definition.model_validate(defining)
    except ValidationError as error:
        where = ("metrics", name)
        raise InputError(*(explain(Definition, e, where) for e in error.errors())) from None
    metric = RubricMetric(definition, _rubric_text(name, definition.rubric))
    rest = settings.model_copy()
    for key in defining:
        del rest.constants[key]
    return BoundMetric(name, metric, rest)


def _rubric_text(name: str, rubric: str) -> str:
    where = f"metrics.{name}.rubric"
    if path := rubric_path(rubric):
        hint = "If that is the rubric itself and not a file's name, end it with a full stop."
        # Its line ends are in the keys of paid results, and in baselines and calibrations.
        return read_prose(path, where, hint, verbatim=True)
    if not rubric.strip():
        raise InputError(f"{where}: it is empty. Say what to judge, and what each score means.")
    return rubric
