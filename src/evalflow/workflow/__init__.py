"""One run, from a composed config to a run folder and its copy in MLflow."""

from evalflow.workflow.finished import open_run
from evalflow.workflow.planning import check_names, make_plan
from evalflow.workflow.run import Run, execute, execute_blocking
from evalflow.workflow.spending import estimate

__all__ = [
    "Run",
    "check_names",
    "estimate",
    "execute",
    "execute_blocking",
    "make_plan",
    "open_run",
]
