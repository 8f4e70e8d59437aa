"""Check that every threshold names something in the run, and can be applied to it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from evalflow.analysis import Scores
from evalflow.analysis.slices import Partition
from evalflow.analysis.thresholds import ColumnRules, DatasetRules
from evalflow.analysis.words import BLANK
from evalflow.datasets import Dataset, column_key
from evalflow.errors import suggest
from evalflow.metrics import BoundMetric
from evalflow.recipe import Recipe
from evalflow.workflow.plan import Plan

_VALUES_SUGGESTED = 30


def threshold_problems(
    recipe: Recipe, metrics: list[BoundMetric], written: Mapping[str, Any], flawed: bool
) -> Iterator[str]:
    """`written` is the config before validation, which has reported what it left out."""
    by_name = {bound.name: bound for bound in metrics}
    for address, threshold in recipe.thresholds.items():
        where = f"thresholds.{address}"
        name, _, part = address.partition(".")
        if not (threshold.stated or threshold.datasets or threshold.slices or flawed):
            yield f"{where}: there is no rule. Give one, such as min_mean, or remove it."
        own = {dataset for dataset, rules in threshold.datasets.items() if rules}
        for dataset in own - set(map(str, written.get("datasets") or ())):
            hint = suggest(dataset, recipe.datasets)
            yield f"{where}.datasets.{dataset}: not one of this run's datasets. {hint}"
        if name not in by_name:
            if name not in (written.get("metrics") or ()):
                yield f"{where}: not one of this run's metrics. {suggest(name, recipe.metrics)}"
            continue
        metric, known = by_name[name].metric, by_name[name].sub_scores
        if part and known is not None and part not in known:
            yield f"{where}: {name} has no sub-score '{part}'. {suggest(part, known)}"
        scale = Scores(np.empty(0), 0, 0, metric.range, metric.direction)
        for dataset in recipe.datasets:
            yield from _faults(where, threshold.rules_for(dataset), scale, flawed)


def _faults(where: str, whole: DatasetRules, scale: Scores, flawed: bool) -> Iterator[str]:
    yield from (f"{where}: {fault}" for fault in whole.faults(scale))
    for column, rules in whole.by_column.items():
        at = f"{where}.slices.{column}"
        if not (rules.stated or rules.values or flawed):
            yield f"{at}: there is no rule. Give one, such as min_mean, or remove it."
        shared = list(rules.rules_for(None, whole).faults(scale))
        yield from (f"{at}: {fault}" for fault in shared)
        for value, own in rules.values.items():
            faults = rules.rules_for(own, whole).faults(scale)
            yield from (f"{at}.values.{value}: {fault}" for fault in faults if fault not in shared)


def with_gated_slices(recipe: Recipe, dataset: Dataset) -> Dataset:
    """A column that a threshold slices by is one of the dataset's slices, listed or not."""
    gated = [
        column
        for threshold in recipe.thresholds.values()
        for column in threshold.rules_for(dataset.name).by_column
        if column in dataset.columns
    ]
    slices = list(dict.fromkeys([*map(column_key, dataset.settings.slices), *gated]))
    return replace(dataset, settings=dataset.settings.model_copy(update={"slices": slices}))


def slice_problems(plan: Plan) -> Iterator[str]:
    """A rule must find rows in some dataset. Those that it leaves ungated get a note."""
    datasets = {data.name: data for data in plan.datasets}
    partition = cache(lambda name, column: Partition(datasets[name].texts(column)))
    for address, threshold in plan.recipe.thresholds.items():
        by_column: dict[str, dict[str, ColumnRules]] = {}
        for name in datasets:
            for column, rules in threshold.rules_for(name).by_column.items():
                by_column.setdefault(column, {})[name] = rules
        for column, by_dataset in by_column.items():
            where = f"thresholds.{address}.slices.{column}"
            lacking = [name for name in by_dataset if column not in datasets[name].settings.slices]
            if len(lacking) == len(by_dataset):
                yield f"{where}: {datasets[lacking[0]].lacks(column)}"
                continue
            plan.notes += [
                f"{where} is not checked on {n}, which lacks the column." for n in lacking
            ]
            held = {n: (r, partition(n, column)) for n, r in by_dataset.items() if n not in lacking}
            yield from _unknown_values(where, list(held.values()))
            yield from _small_values(plan, where, held)


def _unknown_values(where: str, held: list[tuple[ColumnRules, Partition]]) -> Iterator[str]:
    named = [(value, by) for rules, by in held for value, own in rules.values.items() if own]
    found = {value for value, by in named if by.find(value)}
    for value, by in named:
        if value not in found:
            values = [by.values[code] or BLANK for code in by.largest_first]
            hint = suggest(value, values)
            if hint.startswith("Available") and len(values) > _VALUES_SUGGESTED:
                hint = f"Of {len(values)}, the commonest are {', '.join(values[:5])}."
            yield f"{where}.values: no row holds '{value or BLANK}'. {hint}"


def _small_values(
    plan: Plan, where: str, held: Mapping[str, tuple[ColumnRules, Partition]]
) -> Iterator[str]:
    for name, (rules, by) in held.items():
        small = by.sizes < rules.min_rows
        if small.all() and rules.stated:
            yield (
                f"{where}: no value has {rules.min_rows} rows in {name}, so none would be gated. "
                f"The largest has {by.sizes.max()}: lower min_rows."
            )
        named = [code for value, own in rules.values.items() if own for code in by.find(value)]
        small[named] = False
        if small.any() and rules.stated:
            plan.notes.append(
                f"{where} is not checked on {small.sum()} of {len(small)} values in {name}, which "
                f"have under {rules.min_rows} rows each and {by.sizes[small].sum()} in all."
            )
