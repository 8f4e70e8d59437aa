"""Plain functions as metrics."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, overload

import numpy as np

from evalflow.errors import EvalflowError
from evalflow.metrics.base import Direction, Metric, Request, request_of
from evalflow.metrics.results import Labelled, NotApplicable, Result, Score, ScoreWithParts

WHOLE_ROW = "row"
_DECLARATION = "__evalflow_metric__"


@overload
def metric[F: Callable[..., Any]](function: F, /) -> F: ...
@overload
def metric[F: Callable[..., Any]](
    *,
    direction: Direction = ...,
    range: tuple[float, float] = ...,
    version: str | None = ...,
    sub_scores: Sequence[str] = ...,
    cache: bool = ...,
) -> Callable[[F], F]: ...
def metric[F: Callable[..., Any]](
    function: F | None = None,
    /,
    *,
    direction: Direction = "higher",
    range: tuple[float, float] = (0, 100),
    version: str | None = None,
    sub_scores: Sequence[str] = (),
    cache: bool = True,
) -> F | Callable[[F], F]:
    """Declare a function's direction, range or sub-scores. It stays a plain function.

    With a `version`, its results are cached even if it reads files or calls services: change the
    version when they change. With `cache=False` it is called for every row of every run.
    """
    declared: dict[str, object] = {
        "direction": direction,
        "range": range,
        "sub_scores": (sub_scores,) if isinstance(sub_scores, str) else tuple(sub_scores),
        "cache": bool(cache),
    }
    if version is not None:
        declared["version"] = str(version)

    def declare(function: F) -> F:
        setattr(function, _DECLARATION, declared)
        return function

    return declare if function is None else declare(function)


class FunctionMetric(Metric[Request]):
    """A sync or async function, whose parameters are its request.

    A parameter named `row` receives the whole row as a dict.
    """

    is_built_in = False

    def __init__(self, function: Callable[..., Any]) -> None:
        vars(self).update(getattr(function, _DECLARATION, {}))
        self.__doc__ = function.__doc__
        self.function, self.is_async = function, inspect.iscoroutinefunction(function)
        fields: dict[str, Any] = {
            name: (
                Any if given.annotation is given.empty or name == WHOLE_ROW else given.annotation,
                ... if given.default is given.empty else given.default,
            )
            for name, given in inspect.signature(function, eval_str=True).parameters.items()
            if given.kind not in (given.VAR_POSITIONAL, given.VAR_KEYWORD)
        }
        self.request = request_of(fields)

    def read(self, returned: Any) -> Result | NotApplicable:
        """Turn what the function returned into a result."""
        if isinstance(returned, Result | NotApplicable):
            return returned
        if not isinstance(returned, Mapping):
            return Score(score=self._number(returned))
        if "score" not in returned:
            raise EvalflowError("the metric returned a dict with no 'score' key")
        fields = {**returned, "score": self._number(returned["score"])}
        parts = [
            Labelled(label=name, score=self._number(fields.pop(name)))
            for name in self.sub_scores
            if name in fields
        ]
        return ScoreWithParts(**fields, scores=parts) if parts else Score(**fields)

    def _number(self, value: Any) -> float:
        if isinstance(value, bool | np.bool_):
            return self.range[bool(value)]
        if isinstance(value, Real):
            return float(value)
        raise EvalflowError(
            f"the metric returned {value!r:.60}; return a number, a bool, a dict with a 'score' "
            "or evalflow.NotApplicable(reason)"
        )
