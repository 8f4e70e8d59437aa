"""Read scores and labels that a caller hands over, onto the scale 0 to 1."""

import math
import re
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from evalflow.analysis.aggregates import Floats
from evalflow.datasets.row import as_truth
from evalflow.errors import EvalflowError
from evalflow.metrics import NotApplicable, Result

Scale = tuple[float, float] | str

_RESULT_SCALE = (0.0, 100.0)
# Arithmetic may leave a score a hair outside its scale.
_SLACK = 1e-9


class AnalysisError(EvalflowError, ValueError):
    """Scores, labels or arguments that cannot be analysed."""


def read_scale(scale: Scale | None, name: str) -> tuple[float, float]:
    if scale is None or (isinstance(scale, str) and scale == "yes/no"):
        return 0.0, 1.0
    try:
        low, high = map(float, re.split(r"(?<=\d)-", scale) if isinstance(scale, str) else scale)
    except TypeError, ValueError:
        low = high = math.nan
    if not (low < high and math.isfinite(high - low)):
        raise AnalysisError(f"{name} should be (lowest, highest), such as (0, 100), not {scale!r}.")
    return low, high


def read_score(returned: Any, scale: Scale | None) -> float:
    """Take what a feedback function returned. With no `scale`, our own results are out of 100."""
    if isinstance(returned, tuple) and returned:
        returned = returned[0]
    if isinstance(returned, Result):
        returned, scale = returned.number(), scale or _RESULT_SCALE
    elif isinstance(returned, NotApplicable):
        raise AnalysisError(f"not applicable: {returned.reason}")
    elif isinstance(returned, Mapping) and "score" in returned:
        returned = returned["score"]
    elif isinstance(returned, Mapping):
        numbers = [float(v) for v in returned.values() if isinstance(v, Real | np.bool_)]
        returned = sum(numbers) / len(numbers) if numbers else math.nan
    return float(_to_unit(np.array(_number(returned, "score")), scale, "score", "scale"))


def read_scores(given: Iterable[Any], scale: Scale | None) -> Floats:
    """None and NaN mark a row that has no score, and give NaN."""
    items = _items(given, "predicted")
    if items.dtype == object:
        return np.array([read_score(item, scale) for item in items], float)
    return _to_unit(items, scale, "score", "scale")


def read_labels(given: Iterable[Any], scale: Scale | None) -> Floats:
    """None, NaN and blank text mark a row that has no label, and give NaN."""
    items = _items(given, "expected")
    if items.dtype == object:
        bounds = read_scale(scale, "label_scale")
        truths = ((item, as_truth(item)) for item in items)
        items = np.array(
            [_number(x, "label") if t is None else bounds[t] for x, t in truths], float
        )
    return _to_unit(items, scale, "label", "label_scale")


def _items(given: Iterable[Any], name: str) -> Any:
    """Return an array of floats if all are plain numbers, else one of objects."""
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        raise AnalysisError(f"{name} should be a list, with an item for each row.")
    if isinstance(given, np.ndarray) and given.ndim == 1 and given.dtype.kind in "fiu":
        return _widened(given)
    items = np.fromiter(given, object)
    return items.astype(float) if set(map(type, items)) <= {float, int} else items


def _widened(values: Any) -> Any:
    """By way of its digits, or a float32's 0.7 would fall short of 0.7, into the bin below."""
    return (values.astype(str) if values.dtype.itemsize < 8 else values).astype(float)


def _number(value: Any, what: str) -> float:
    if value is None or (isinstance(value, str) and not value.strip()):
        return math.nan
    try:
        return float(_widened(value) if isinstance(value, np.floating) else value)
    except TypeError, ValueError:
        from pandas import NA

        if value is NA:
            return math.nan
        raise AnalysisError(f"the {what} {value!r:.60} is not a number.") from None


def _to_unit(values: Floats, scale: Scale | None, what: str, setting: str) -> Floats:
    low, high = read_scale(scale, setting)
    unit = (values - low) / (high - low)
    if (outside := (unit < -_SLACK) | (unit > 1 + _SLACK)).any():
        raise AnalysisError(
            f"the {what} {values[outside][0]:g} is not between {low:g} and {high:g}. "
            f"For another scale, pass it, as in {setting}=(0, 100) or {setting}=(1, 5)."
        )
    return unit.clip(0, 1)
