"""Gates on scores. A row that was not scored can never help one pass."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, PositiveInt, model_validator

from evalflow.analysis.aggregates import Floats, Scores
from evalflow.analysis.words import BLANK, between, rounded
from evalflow.datasets import column_key
from evalflow.errors import suggest
from evalflow.settings import Settings, Share

DEFAULT_MIN_COVERAGE = 0.8
_NESTED_RULES = ("min_quantile", "max_quantile", "datasets")


def _check_percentile(name: str) -> str:
    if not re.fullmatch(r"p(100|\d{1,2}(\.\d+)?)", name):
        raise ValueError("name a quantile by its percentile, such as p10 or p95.")
    return name


Quantiles = dict[Annotated[str, AfterValidator(_check_percentile)], float]


class Rules(Settings):
    """Floors and ceilings for one metric or sub-score."""

    min_mean: float | None = None
    max_mean: float | None = None
    min_quantile: Quantiles = {}
    max_quantile: Quantiles = {}
    # A row passes between these marks. Every row must, unless a pass rate says otherwise.
    min: float | None = None
    max: float | None = None
    min_pass_rate: Share | None = None
    max_pass_rate: Share | None = None
    min_coverage: Share | None = None

    @model_validator(mode="before")
    @classmethod
    def _named(cls, given: Any) -> Any:
        if isinstance(given, int | float):
            raise ValueError(f"name the rule, as in min_mean: {given} or max_mean: {given}.")
        return given

    @property
    def stated(self) -> dict[str, Any]:
        rules = {name: getattr(self, name) for name in Rules.model_fields}
        return {name: rule for name, rule in rules.items() if rule not in (None, {})}

    def changed_by(self, other: Rules | None) -> Self:
        given = other.model_fields_set if other else ()
        return self.model_copy(update={name: getattr(other, name) for name in given})

    @property
    def is_rated(self) -> bool:
        return self.min_pass_rate is not None or self.max_pass_rate is not None

    @property
    def limits(self) -> dict[str, float]:
        """Return the floors and ceilings that are on the metric's scale."""
        limits = {name: getattr(self, name) for name in ("min_mean", "max_mean", "min", "max")}
        for name in ("min_quantile", "max_quantile"):
            limits |= {f"{name}.{key}": limit for key, limit in getattr(self, name).items()}
        return {name: limit for name, limit in limits.items() if limit is not None}

    def marks(self, scores: Scores) -> tuple[float | None, float | None]:
        if self.min is None and self.max is None:
            return scores.dividing_line
        return self.min, self.max

    def faults(self, empty: Scores) -> Iterator[str]:
        """Yield what is wrong with these rules for a metric of this range and direction."""
        low, high = empty.range
        for name, limit in self.limits.items():
            if not low <= limit <= high:
                yield f"{name} is {limit:g}, but scores run from {low:g} to {high:g}."
            elif name.startswith("min") and limit and limit < 1 and high - low == 100:
                # A floor copied from a tool that scores from 0 to 1 would pass almost anything.
                yield f"{name} is {limit:g}, but scores run to {high:g}. Write {100 * limit:g}."
        for kind in ("", "_mean", "_pass_rate"):
            floor, ceiling = getattr(self, f"min{kind}"), getattr(self, f"max{kind}")
            if floor is not None and ceiling is not None and floor > ceiling:
                yield f"min{kind} is {floor:g} and max{kind} is {ceiling:g}, so nothing could pass."
        if self.is_rated and self.marks(empty) == (None, None):
            yield "a pass rate needs a mark for each row. Add min or max."


def _rejoin_values(given: Any) -> Any:
    """`values.v1.2.min_mean=70` arrives nested, and means the value `v1.2`."""
    if not isinstance(given, Mapping):
        return given
    flat: dict[str, Any] = {}
    for written, entry in given.items():
        value = "" if written == BLANK else str(written).strip()
        if not isinstance(entry, Mapping):
            flat[value] = entry
            continue
        rules, parts = _rules_and_parts(entry)
        found = _rejoin_values({f"{value}.{key}": inner for key, inner in parts.items()})
        for name, own in (({value: rules} if rules or not parts else {}) | found).items():
            flat[name] = (flat.get(name) or {}) | own
    return flat


class ColumnRules(Rules):
    """Rules for every value of a column, and changes for some."""

    # A value with fewer rows is not gated, unless it is named.
    min_rows: PositiveInt = 1
    values: Annotated[dict[str, Rules | None], BeforeValidator(_rejoin_values)] = {}

    @model_validator(mode="before")
    @classmethod
    def _values_in_place(cls, given: Any) -> Any:
        for key, inner in given.items() if isinstance(given, Mapping) else ():
            if key not in cls.model_fields and isinstance(inner, Mapping):
                hint = suggest(key, cls.model_fields)
                raise ValueError(
                    f"if '{key}' is a value of the column, put it under values. {hint}"
                )
        return given

    def rules_for(self, named: Rules | None, whole: Rules) -> Rules:
        """Marks for a pass rate, and the coverage, are those of the `whole` unless given."""
        rules = Rules(**self.changed_by(named).stated)
        lent: dict[str, float | None] = {}
        if rules.stated and rules.min_coverage is None:
            lent["min_coverage"] = whole.min_coverage
        if rules.is_rated and rules.min is None and rules.max is None:
            lent |= {"min": whole.min, "max": whole.max}
        return rules.model_copy(update=lent)


def _key_columns(given: Any) -> Any:
    if not isinstance(given, Mapping):
        return {} if given is None else given
    keyed = {column_key(column): rules for column, rules in given.items()}
    if len(keyed) < len(given):
        raise ValueError("one column is written in two ways. Keep to one spelling.")
    return keyed


class DatasetRules(Rules):
    """Rules for all of a dataset's rows, and by column for its slices."""

    slices: Annotated[dict[str, ColumnRules | None], BeforeValidator(_key_columns)] = {}

    @property
    def by_column(self) -> dict[str, ColumnRules]:
        return {column: rules for column, rules in self.slices.items() if rules}

    @property
    def gates_anything(self) -> bool:
        return bool(self.stated or self.by_column)


class Threshold(DatasetRules):
    """One entry of a recipe's `thresholds`: rules for all datasets, and changes for some."""

    datasets: dict[str, DatasetRules | None] = {}

    def rules_for(self, dataset: str) -> DatasetRules:
        shared = DatasetRules(**self.stated, slices=self.slices)
        return shared.changed_by(self.datasets.get(dataset))


def _rules_and_parts(entry: Mapping[Any, Any]) -> tuple[Any, Any]:
    """Tell an entry's own rules from the entries nested in it by a dotted name."""

    def is_part(key: Any, inner: Any) -> bool:
        if not isinstance(inner, Mapping):
            return False
        if key == "slices":  # A sub-score may bear this name: it holds rules, not columns.
            return any(isinstance(inner.get(rule), int | float) for rule in Rules.model_fields)
        return key not in _NESTED_RULES

    parts = {key: inner for key, inner in entry.items() if is_part(key, inner)}
    return {key: inner for key, inner in entry.items() if key not in parts}, parts


def flatten_sub_scores(given: Any) -> Any:
    """`thresholds.toxicity.threat.max=20` arrives nested, and means `toxicity.threat`."""
    if not isinstance(given, Mapping):
        return given
    flat: dict[str, Any] = {}
    nested: dict[str, Any] = {}
    for name, rules in given.items():
        if isinstance(rules, Mapping):
            rules, parts = _rules_and_parts(rules)
            nested |= {f"{name}.{key}": inner for key, inner in parts.items()}
            if parts and not rules:
                continue
        flat[name] = rules
    for name, rules in nested.items():
        dotted = flat.setdefault(name, {})
        flat[name] = {**rules, **dotted} if isinstance(dotted, Mapping) else dotted
    return flat


class Gate(BaseModel):
    """The verdict of one rule on one dataset."""

    rule: str
    passed: bool
    observed: float | None = None
    limit: float | None = None
    message: str
    # The column and value of the rows it was checked on, if not all. None stands for many values.
    slice: tuple[str, str | None] | None = None
    # It could not tell. It then passes, unless the recipe is strict.
    inconclusive: bool = False


def check(rules: Rules, scores: Scores) -> list[Gate]:
    """Apply the rules, counting each error as the score that is worst for the rule."""
    if not rules.stated:
        return []
    gates = [_gate(*measured, scores) for measured in _measurements(rules, scores)]
    least = DEFAULT_MIN_COVERAGE if rules.min_coverage is None else rules.min_coverage
    coverage = _gate("min_coverage", "have a score", scores.coverage, least, scores)
    if rules.min_coverage is None and not coverage.passed:
        coverage.message += " (min_coverage can allow fewer)"
    return [*gates, coverage]


def _measurements(rules: Rules, scores: Scores) -> Iterator[tuple[str, str, float, float]]:
    """Yield each rule's name, what it measures, the value found and the limit."""
    for side, worst in zip(("min", "max"), scores.range, strict=True):
        values = np.append(scores.values, np.full(scores.errors, worst))
        if (limit := getattr(rules, f"{side}_mean")) is not None:
            yield f"{side}_mean", "the mean score", _mean(values), limit
        for name, limit in getattr(rules, f"{side}_quantile").items():
            what = f"the score at percentile {name[1:]}"
            yield f"{side}_quantile.{name}", what, _percentile(values, float(name[1:])), limit

    floor, ceiling = rules.marks(scores)
    what = f"score {between(floor, ceiling)}"
    passing, judged = scores.passing(floor, ceiling), max(len(scores.values) + scores.errors, 1)
    if rules.max_pass_rate is not None:
        yield "max_pass_rate", what, (passing + scores.errors) / judged, rules.max_pass_rate
    if rules.min_pass_rate is not None:
        yield "min_pass_rate", what, passing / judged, rules.min_pass_rate
    elif rules.max_pass_rate is None and (rules.min is not None or rules.max is not None):
        yield "min_pass_rate", what, passing / judged, 1.0


def _mean(values: Floats) -> float:
    return math.fsum(values) / len(values) if len(values) else math.nan


def _percentile(values: Floats, percent: float) -> float:
    with np.errstate(invalid="ignore"):  # On an unbounded scale an error is infinite.
        return float(np.percentile(values, percent)) if len(values) else math.nan


def _gate(rule: str, what: str, observed: float, limit: float, scores: Scores) -> Gate:
    if not len(scores.values):
        message = f"no row was scored, so {rule} cannot be met"
        return Gate(rule=rule, passed=False, limit=limit, message=message)
    if not math.isfinite(observed):
        message = f"{what}: an error counts as the worst score, and this scale has no end"
        return Gate(rule=rule, passed=False, limit=limit, message=message)
    gate = compared(rule, what, observed, limit)
    if scores.errors and rule != "min_coverage":
        gate.message += f" (errors count as the worst score: {scores.errors} of {scores.rows} rows)"
    return gate


def compared(rule: str, what: str, observed: float, limit: float) -> Gate:
    """A rule whose name starts with `min` is a floor, and any other a ceiling.

    `what` names the figure or, for a share of the rows, says what those rows do.
    """
    is_floor = rule.startswith("min")
    passed = math.isclose(observed, limit, rel_tol=1e-12) or (observed > limit) == is_floor
    is_share = rule.endswith(("rate", "coverage"))
    shown, wanted = _told_apart(*(100 * x if is_share else x for x in (observed, limit)))
    bound = f"{'at least' if is_floor else 'at most'} {wanted}"
    if is_share:
        message = f"{shown}% of rows {what}; {'all' if is_floor and limit == 1 else f'{bound}%'} "
        message += "must" if is_floor else "may"
    else:
        message = f"{what} is {shown}; it must be {bound}"
    return Gate(rule=rule, passed=passed, observed=observed, limit=limit, message=message)


def _told_apart(observed: float, limit: float) -> tuple[str, str]:
    """Round no further than leaves a near miss visible."""
    digits = next((n for n in range(3, 12) if f"{observed:.{n}g}" != f"{limit:.{n}g}"), 6)
    return rounded(observed, digits), f"{limit:.12g}"
