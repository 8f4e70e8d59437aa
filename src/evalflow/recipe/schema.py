"""The typed recipe, assembled from the settings that each package owns."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    Field,
    PrivateAttr,
    SerializationInfo,
    ValidationInfo,
    field_serializer,
    field_validator,
)

from evalflow.analysis import AnalyzerSettings, Threshold, flatten_sub_scores
from evalflow.analysis.comparing.regression import BaselineName, RegressionSettings
from evalflow.datasets import DatasetSettings
from evalflow.engine import EngineSettings
from evalflow.judges import JudgeSettings, LocalJudgeSettings
from evalflow.metrics import MetricSettings
from evalflow.redaction import ADDRESSES, WITHHELD, keys_in_environment, secrets_in
from evalflow.settings import FilePath, Location, Name, Settings, Share, dotted, leaves, salvage
from evalflow.targets import TargetSettings
from evalflow.tracking.settings import TrackingSettings
from evalflow.transport import EndpointSettings

# Where a resolved config says which of its secrets came from variables.
REFERENCES = "_evalflow_references"


class MetricEntry(MetricSettings):
    """A metric's settings, with a judge that is checked and saved as the run's is."""

    judge: JudgeSettings | None = None  # type: ignore[assignment]
    # Unlike `judge: local`, this outlasts a `judge=` on the command line.
    local_only: bool = False
    # A file from `evalflow calibrate`, whose map is applied to every score.
    calibration: FilePath | None = None

    @field_validator("local_only")
    @classmethod
    def _has_no_judge(cls, local_only: bool, info: ValidationInfo) -> bool:
        if local_only and info.data.get("judge"):
            raise ValueError("the metric also has a judge. Keep one.")
        return local_only

    @field_serializer("judge")
    def _in_full(self, judge: JudgeSettings | None, info: SerializationInfo) -> Any:
        """A setting left out would be taken from the run's judge when the recipe is run again."""
        return judge and judge.model_dump(mode=info.mode)


class Recipe(Settings):
    """Everything that a run needs to know."""

    name: str | None = None
    plugins: list[FilePath] = []
    datasets: dict[Name, DatasetSettings] = {}
    metrics: dict[
        Name, Annotated[MetricEntry, BeforeValidator(lambda m: {} if m is None else m)]
    ] = {}
    thresholds: dict[str, Threshold] = {}
    max_error_rate: Share = 0.01
    # An earlier run, which this one may not be worse than.
    baseline: BaselineName | None = None
    regression: RegressionSettings = RegressionSettings()
    # The metric by which a sweep's jobs are ranked, and which a search optimises.
    objective: Name | None = None
    analyzer: AnalyzerSettings = AnalyzerSettings()
    judge: JudgeSettings = LocalJudgeSettings()
    target: Annotated[TargetSettings | None, BeforeValidator(lambda t: None if t == {} else t)] = (
        None
    )
    # Dollars. The run stops when it has spent them.
    budget: Annotated[float, Field(ge=0)] | None = None
    cache: bool = True
    # The folder of a stopped run.
    resume: FilePath | None = None
    engine: EngineSettings = EngineSettings()
    # False keeps the rows' text out of reports and MLflow.
    row_text: bool = True
    tracking: TrackingSettings = TrackingSettings()
    out: FilePath | None = None

    _references: dict[Location, str] = PrivateAttr(default_factory=dict)

    def judge_for(self, metric: str) -> JudgeSettings:
        entry = self.metrics[metric]
        return self.local_judge if entry.local_only else entry.judge or self.judge

    @property
    def local_judge(self) -> LocalJudgeSettings:
        """Return the settings for what is computed here even under a remote judge."""
        if isinstance(self.judge, LocalJudgeSettings):
            return self.judge
        folder = os.environ.get("EVALFLOW_MODELS_DIR")
        return LocalJudgeSettings(models_dir=Path(folder) if folder else None)

    @property
    def references(self) -> Mapping[Location, str]:
        """Return how each secret that came from a variable was written, by its keys."""
        return self._references

    def secrets(self) -> list[str]:
        """Return every key that a message about this run might quote."""
        parts = [self.judge, self.target, *(entry.judge for entry in self.metrics.values())]
        found = [s for part in parts if isinstance(part, EndpointSettings) for s in part.secrets()]
        written = [entry.constants for entry in self.metrics.values()]
        written.append(self.target.model_dump() if self.target else {})
        return [*found, *secrets_in(written), *keys_in_environment()]


def parse_recipe(config: Mapping[str, Any], problems: list[str]) -> Recipe:
    """Return the valid part of a composed config, adding the rest to `problems`."""
    flat = {**config, "thresholds": flatten_sub_scores(config.get("thresholds", {}))}
    for group, fix in [("datasets", "data=FILE"), ("metrics", "metrics=NAME")]:
        if not config.get(group) and not problems:
            problems.append(f"{group}: there are none. Add them to the recipe, or pass {fix}.")
    if isinstance(datasets := config.get("datasets"), dict) and "path" in datasets:
        problems.append("datasets: each dataset needs a name, as in 'tickets: {path: FILE}'.")
        flat["datasets"] = {}
    problems += _withheld_addresses(config)
    references = flat.pop(REFERENCES, {})
    recipe = salvage(Recipe, flat, problems) or Recipe()
    recipe._references = references
    return recipe


def _withheld_addresses(config: Mapping[str, Any]) -> Iterator[str]:
    for at, value in leaves(config):
        if at[-1] in ADDRESSES and f"={WITHHELD}" in str(value):
            key = dotted(at)
            yield f"{key}: a part of it was withheld when it was saved. Give it: {key}=URL."
