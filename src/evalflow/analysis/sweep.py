"""The shape of `sweep.json`. Stored sweeps must keep opening: add fields only with defaults."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from evalflow.analysis.spending import Account

SWEEP_FILE = "sweep.json"

# A finished job has its verdict. An `invalid` one was refused, and a `stopped` one did not finish.
JobStatus = Literal["passed", "failed", "error", "invalid", "stopped", "not run"]


class SweepRecord(BaseModel):
    """A run's place in a sweep."""

    id: str
    name: str
    folder: str
    job: int
    # By key, this job's value of each setting that is swept.
    differs: dict[str, str]


class SweepJob(BaseModel):
    number: int
    name: str
    differs: dict[str, str]
    status: JobStatus = "not run"
    # Why it did not pass.
    reason: str | None = None
    # Only once it is finished.
    folder: str | None = None
    # The objective's mean, with the worst score for each row that has none.
    objective: float | None = None
    accounts: dict[str, Account] = {}

    @property
    def why(self) -> str:
        """Why it has no place on a leaderboard."""
        return self.reason or "it was not run."


class SweepSummary(BaseModel):
    format_version: Literal[1] = 1
    id: str
    name: str
    started: datetime
    finished: datetime | None = None
    interrupted: bool = False
    out_of_money: bool = False
    # The jobs' `tracking` settings, without secrets.
    tracking: dict[str, Any]
    objective: str | None = None
    # Of a search, the number of the job that passed with the best objective.
    best: int | None = None
    jobs: list[SweepJob] = []
