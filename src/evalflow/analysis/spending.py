"""Calls, tokens, cost and latency. A figure that is unknown is None, never 0."""

from array import array
from collections.abc import Collection, Iterable
from typing import Any, Self

import numpy as np
from pydantic import BaseModel

from evalflow.targets import Answer
from evalflow.transport import Usage


class Bill(BaseModel):
    """What some calls took. Cost is in dollars."""

    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    # Whether any of the tokens were guessed from the length of the text.
    estimated: bool

    @classmethod
    def of(cls, usage: Usage, **others: Any) -> Self:
        """Where no call was made, nothing was spent whatever the price."""
        counted = usage.tokens or not usage.calls
        return cls(
            input_tokens=usage.input_tokens if counted else None,
            output_tokens=usage.output_tokens if counted else None,
            cost=usage.cost if usage.calls else 0,
            estimated=usage.estimated,
            **others,
        )


class Account(Bill):
    """What one run spent, or would spend, on the target or on one judge."""

    # The different answers or judgements that it needed, and how many of them were cached.
    results: int
    cached: int
    calls: int
    retries: int

    @classmethod
    def total(cls, accounts: Collection[Account]) -> Self:
        """Tokens are summed where they are known. The cost is known only if all of it is."""
        usages = (Usage(**a.model_dump(exclude_none=True)) for a in accounts)
        results, cached = sum(a.results for a in accounts), sum(a.cached for a in accounts)
        return cls.counted(sum(usages, Usage()), results, cached)

    @classmethod
    def counted(cls, usage: Usage, results: int, cached: int) -> Self:
        counts = {"calls": usage.calls, "retries": usage.retries}
        return cls.of(usage, results=results, cached=cached, **counts)


class CacheUse(BaseModel):
    """A metric's rows that needed a result, and how many of them got it from an earlier run."""

    results: int
    cached: int
    # Why a plugin's results are not shared between runs, if they are not.
    doubt: str | None = None


class Latency(BaseModel):
    """Seconds, without the time spent queued or on failed attempts."""

    mean: float
    median: float
    p95: float


class TargetSummary(Bill):
    """What the target's answers took when they were made, whichever run paid for them."""

    answers: int
    truncated: int
    failed_rows: int
    latency: Latency | None


class Estimate(BaseModel):
    """What a run would spend."""

    # By dataset.
    rows: dict[str, int]
    local_metrics: list[str]
    accounts: dict[str, Account]
    budget: float | None
    notes: list[str]


def summarise_target(answers: Iterable[Answer], failed_rows: int) -> TargetSummary:
    total, seconds, truncated = Usage(), array("d"), 0
    for answer in answers:
        total += answer.usage
        seconds.append(answer.seconds)
        truncated += answer.cut
    # With no answer there is no cost to compare, and $0 would win a sweep.
    usage, latency = Usage(calls=1), None
    if seconds:
        usage = total
        median, p95 = np.percentile(seconds, [50, 95])
        latency = Latency(mean=float(np.mean(seconds)), median=median, p95=p95)
    return TargetSummary.of(
        usage, answers=len(seconds), truncated=truncated, failed_rows=failed_rows, latency=latency
    )
