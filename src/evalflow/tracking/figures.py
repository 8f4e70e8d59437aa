"""A run's metrics, params and tags. Names depend on no model or file, so that runs line up."""

import json
from collections.abc import Collection, Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import Any

from evalflow.analysis import STATISTICS, Account, MetricSummary, Summary
from evalflow.settings import dotted, leaves
from evalflow.targets import ACCOUNT

# Params are what changes a score, unlike timeouts, limits and gates. The rest is in recipe.yaml.
_OF_A_MODEL = ("name", "model", "deployment", "temperature", "max_tokens", "options.*")
_PARAMS = (
    *(f"{user}.{key}" for user in ("judge", "target") for key in _OF_A_MODEL),
    "target.repeats",
    "target.arguments.*",
    "datasets.*.sample",
    "datasets.*.filter.*",
    "metrics.*",
)
_FILES = ("function", "prompt", "system")
_NOT_PARAMS = [
    f"metrics.*.{key}" for key in ("judge.*", "columns.*", "optional", "local_only", "*list")
]


def _prefix(summary: Summary, result: MetricSummary) -> str:
    """With one dataset its name is left out, so that runs on different files line up."""
    return f"{result.dataset}/" if len(summary.provenance.datasets) > 1 else ""


def metrics(summary: Summary) -> Iterator[tuple[str, float]]:
    for result in summary.results:
        low, high = result.interval or (None, None)
        figures = {
            "mean_low": low,
            "mean_high": high,
            "coverage": result.coverage,
            "pass_rate": result.pass_rate,
            "errors": result.errors,
            "change": result.regression.difference if result.regression else None,
        }
        if result.distribution and (agreement := result.distribution.agreement):
            figures |= {f"label_{name}": getattr(agreement, name) for name in STATISTICS}
            figures["label_count"] = agreement.count
            for name, (low, high) in agreement.intervals.items():
                figures |= {f"label_{name}_low": low, f"label_{name}_high": high}
        if corrected := result.corrected_mean:
            low, high = corrected.interval
            figures["corrected_mean"] = corrected.mean
            figures |= {"corrected_mean_low": low, "corrected_mean_high": high}
        if shape := result.distribution:
            figures |= {"entropy": shape.entropy, "unique_count": shape.unique_count}
        named = {f"{name}/mean": scores.mean for name, scores in result.named_scores()}
        named |= {f"{result.metric}/{name}": value for name, value in figures.items()}
        for key, value in named.items():
            if value is not None:
                yield _prefix(summary, result) + key, value
    yield from ((key, value) for key, value in _spending(summary) if value is not None)


def _spending(summary: Summary) -> Iterator[tuple[str, float | None]]:
    accounts = summary.accounts
    groups = {
        "spent": list(accounts.values()),
        "spent/target": [account for name, account in accounts.items() if name == ACCOUNT],
        "spent/judges": [account for name, account in accounts.items() if name != ACCOUNT],
    }
    parts = {name: dict(Account.total(group)) for name, group in groups.items() if group}
    if target := summary.target:
        parts["target"] = dict(target) | {f"latency_{n}": s for n, s in target.latency or ()}
    for prefix, figures in parts.items():
        for name, value in figures.items():
            if name not in ("estimated", "latency"):
                yield f"{prefix}/{name}", value


def params(summary: Summary, recipe: Mapping[str, Any]) -> dict[str, str]:
    """Keys are those of overrides. What a sweep varies is always among them."""
    record = summary.provenance
    found = {"datasets": ", ".join(record.datasets), "metrics": ", ".join(record.metrics)}
    for key, value in _flat(recipe):
        if _matches(key, _PARAMS) and not _matches(key, _NOT_PARAMS):
            found[key] = value
    for name, value in (record.target or {}).items():
        # MLflow shows only the start of a value, and a folder differs from machine to machine.
        found[f"target.{name}"] = PurePath(value).name if name in _FILES else value
    usual = found.get("judge.name"), found.get("judge.model")
    for name, metric in record.metrics.items():
        if (judge := (metric.judge, metric.judge_model)) != usual:
            found[f"metrics.{name}.judged_by"] = " ".join(filter(None, judge))
    return found | (summary.sweep.differs if summary.sweep else {})


def _matches(key: str, patterns: Collection[str]) -> bool:
    return any(fnmatchcase(key, pattern) for pattern in patterns)


def _flat(recipe: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield dotted keys, leaving out what is unset."""
    for at, value in leaves(recipe):
        if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
            value = ", ".join(value)
        if value not in (None, []):
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield dotted(at), text


def tags(summary: Summary) -> Iterator[tuple[str, str]]:
    if summary.provenance.git_commit:
        yield "mlflow.source.git.commit", summary.provenance.git_commit
    for key, value in _spending(summary):
        if value is None and key.endswith("/cost"):
            yield key, "unknown"
    if summary.adaptations:
        yield "adaptations", " ".join(summary.adaptations)
    if summary.baseline:
        yield "baseline", summary.baseline.name
        ended = {result.regression.status for result in summary.results if result.regression}
        yield "regression", next((s for s in ("failed", "inconclusive") if s in ended), "passed")
    for result in summary.results:
        key = _prefix(summary, result) + result.metric
        if result.is_gated:
            yield f"{key}/verdict", result.verdict
        if result.flags:
            yield f"{key}/flags", ", ".join(flag.code for flag in result.flags)
