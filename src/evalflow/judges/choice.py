"""Which judge scores a metric, when the one that was asked for cannot."""

from typing import Any

from evalflow.errors import InputError
from evalflow.judges.local import LocalJudgeSettings
from evalflow.judges.settings import JudgeSettings
from evalflow.metrics import FunctionMetric, Metric, ModelMetric


def choose_judge(
    name: str, metric: Metric[Any], wanted: JudgeSettings, local: LocalJudgeSettings
) -> tuple[JudgeSettings, str | None]:
    """Return the judge, with a note if a local model stands in for the one wanted.

    Text never goes to an endpoint that was not chosen, so only the local judge can stand in.
    """
    if not isinstance(wanted, LocalJudgeSettings) and wanted.offers(metric):
        return wanted, None
    if not isinstance(metric, ModelMetric | FunctionMetric):
        raise InputError(
            f"metrics.{name}: a rubric needs an LLM judge, and its judge is {wanted.name}. "
            f"Set judge=openai, or metrics.{name}.judge=openai for this metric alone."
        )
    if isinstance(wanted, LocalJudgeSettings):
        return wanted, None
    note = f"The {wanted.name} judge does not offer {name}, so the local judge scores it."
    return local, note if metric.checkpoints else None
