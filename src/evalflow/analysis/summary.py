"""The shape of `summary.json`. Stored runs must keep opening: add fields only with defaults."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel

from evalflow.analysis.aggregates import Aggregate
from evalflow.analysis.corrected_mean import CorrectedMean
from evalflow.analysis.distribution import Distribution
from evalflow.analysis.flags import Flag
from evalflow.analysis.slices import Breakdown
from evalflow.analysis.spending import Account, CacheUse, TargetSummary
from evalflow.analysis.sweep import SweepRecord
from evalflow.analysis.thresholds import Gate
from evalflow.metrics import Direction

Verdict = Literal["passed", "failed", "error"]


class Reason(BaseModel):
    """Why some rows were not scored."""

    status: str
    reason: str
    count: int
    first_row_id: str


class ScoreSummary(Aggregate):
    """The figures of a metric or sub-score, and its gates."""

    gates: list[Gate]
    # By column.
    slices: dict[str, Breakdown] = {}


class Regression(BaseModel):
    """A metric against the baseline. The means are over the `paired` rows, scored in both runs."""

    status: Literal["passed", "failed", "inconclusive"]
    message: str
    tolerance: float | None = None
    paired: int = 0
    # This run's rows that the baseline lacks, and those that only the baseline has a score for.
    unmatched: int = 0
    unanswered: int = 0
    baseline_mean: float | None = None
    mean: float | None = None
    # This run less the baseline, whichever way is better.
    difference: float | None = None
    interval: tuple[float, float] | None = None
    p_value: float | None = None
    # The smallest drop that would fail the gate four times in five.
    smallest_drop: float | None = None


class MetricSummary(ScoreSummary):
    """One dataset under one metric."""

    dataset: str
    metric: str
    direction: Direction
    too_many_errors: bool
    reasons: list[Reason]
    sub_scores: dict[str, ScoreSummary]
    distribution: Distribution | None
    flags: list[Flag]
    # Only when the recipe declares that the labelled rows are a random sample.
    corrected_mean: CorrectedMean | None = None
    # Where the labels fall short.
    notes: list[str] = []
    # Only with a baseline. It is also among the gates, as the rule `regression`.
    regression: Regression | None = None

    def named_scores(self) -> Iterator[tuple[str, ScoreSummary]]:
        """Yield the metric and its sub-scores, by the names that thresholds use."""
        yield self.metric, self
        for name, part in self.sub_scores.items():
            yield f"{self.metric}.{name}", part

    @property
    def is_gated(self) -> bool:
        return self.too_many_errors or any(scores.gates for _, scores in self.named_scores())

    @property
    def verdict(self) -> Verdict:
        if self.too_many_errors:
            return "error"
        gates = [gate for _, scores in self.named_scores() for gate in scores.gates]
        return "passed" if all(gate.passed for gate in gates) else "failed"


class DatasetRecord(BaseModel):
    path: str
    sha256: str
    rows: int
    # By metric, the column that each of its inputs was read from.
    inputs: dict[str, dict[str, str]] = {}
    # The columns that break its figures down, as rows.parquet names them but for `input.`.
    slices: list[str] = []


class MetricRecord(BaseModel):
    """What computed a metric. `models` maps each local model's repository to its revision."""

    metric: str
    description: str = ""
    version: str
    origin: str
    judge: str = "local"
    judge_model: str | None = None
    models: dict[str, str]
    # Digests, by which a calibration knows its judge: of each setting, and of a remote judge's.
    settings: dict[str, str] | None = None
    judge_digest: str | None = None
    # The digest of a plugin's code, and of the data within its reach.
    source: str | None = None
    # That of its file alone, which is the same on every machine.
    file: str | None = None
    # The digest of the map that was applied to the scores.
    calibration: str | None = None

    def to_commit(self) -> Self:
        """Leave out what may quote a rubric, or differs from one checkout to the next."""
        return self.model_copy(update={"description": "", "origin": "", "source": None})


class Provenance(BaseModel):
    datasets: dict[str, DatasetRecord]
    metrics: dict[str, MetricRecord]
    # What names the target, and the digests of its prompt files.
    target: dict[str, str] | None = None
    python: str
    platform: str
    packages: dict[str, str]
    git_commit: str | None


class BaselineRecord(BaseModel):
    """The run that this one was gated against. `source` is what the recipe called it."""

    source: str
    name: str
    finished: datetime
    git_commit: str | None
    strict: bool


class Summary(BaseModel):
    format_version: Literal[1] = 1
    name: str
    verdict: Verdict
    started: datetime
    finished: datetime
    max_error_rate: float
    # Whether reports and MLflow may hold the rows' text.
    row_text: bool = True
    # Only in a copy, such as MLflow's: some of the run's text may be masked or withheld.
    masked: bool = False
    notes: list[str]
    results: list[MetricSummary]
    # What this run spent, by the label of the target or judge.
    accounts: dict[str, Account] = {}
    # By metric.
    cache: dict[str, CacheUse] = {}
    target: TargetSummary | None = None
    # How requests were changed to suit a server.
    adaptations: list[str] = []
    baseline: BaselineRecord | None = None
    sweep: SweepRecord | None = None
    provenance: Provenance
