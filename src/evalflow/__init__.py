"""Evaluate LLM applications from declarative recipes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evalflow.analysis.comparing.comparison import Comparison
    from evalflow.api.analyzer import ScoreDistributionAnalyzer
    from evalflow.api.client import AsyncClient, Client
    from evalflow.api.comparing import compare
    from evalflow.api.runs import arun, run
    from evalflow.errors import (
        BudgetReached,
        CallError,
        EndpointError,
        EvalflowError,
        InputError,
        ModelError,
        NotApplicableError,
        RunStopped,
    )
    from evalflow.metrics import (
        Context,
        ContextChunk,
        ModelMetric,
        NotApplicable,
        Request,
        Score,
        metric,
    )
    from evalflow.reports.score_distribution import ScoreDistributionReport
    from evalflow.workflow import Run

__all__ = [
    "AsyncClient",
    "BudgetReached",
    "CallError",
    "Client",
    "Comparison",
    "Context",
    "ContextChunk",
    "EndpointError",
    "EvalflowError",
    "InputError",
    "ModelError",
    "ModelMetric",
    "NotApplicable",
    "NotApplicableError",
    "Request",
    "Run",
    "RunStopped",
    "Score",
    "ScoreDistributionAnalyzer",
    "ScoreDistributionReport",
    "arun",
    "compare",
    "metric",
    "run",
]
# The other names are in `errors` or `metrics`.
_HOMES = {
    "AsyncClient": "api.client",
    "Client": "api.client",
    "Comparison": "analysis.comparing.comparison",
    "Run": "workflow",
    "ScoreDistributionAnalyzer": "api.analyzer",
    "ScoreDistributionReport": "reports.score_distribution",
    "arun": "api.runs",
    "compare": "api.comparing",
    "run": "api.runs",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `import evalflow` and `evalflow --help` are immediate."""
    if name in __all__:
        for home in [_HOMES[name]] if name in _HOMES else ["errors", "metrics"]:
            if hasattr(module := import_module(f"evalflow.{home}"), name):
                return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module 'evalflow' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
