"""What the jobs of one command share: a budget, and the faults that they would all meet."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from evalflow.analysis import Account
from evalflow.analysis.sweep import SweepRecord
from evalflow.errors import RunStopped


@dataclass
class Sweep:
    """A lone run is a sweep of one. A launcher's job has a copy, and is told what was spent."""

    # False for a lone run.
    is_known: bool = False
    # By job, what it spent or would spend.
    jobs: list[dict[str, Account]] = field(default_factory=list)
    # In a dry run, the keys of the results that the jobs so far would leave in the cache.
    foreseen: set[str] = field(default_factory=set)
    # The place of the job that is running.
    record: SweepRecord | None = None
    budget: float | None = None
    out_of_money: bool = False
    # Each is a value of `Plan.endpoints`.
    failed: list[object] = field(default_factory=list)
    process: int = field(default_factory=os.getpid)

    @property
    def accounts(self) -> dict[str, Account]:
        names = dict.fromkeys(name for job in self.jobs for name in job)
        return {n: Account.total([job[n] for job in self.jobs if n in job]) for n in names}

    @property
    def is_apart(self) -> bool:
        """Whether a launcher has sent this job to another process."""
        return self.process != os.getpid()

    def left_of(self, budget: float | None) -> float | None:
        spent = sum(account.cost or 0 for job in self.jobs for account in job.values())
        return None if budget is None else max(budget - spent, 0)

    def admit(self, endpoints: Mapping[str, object]) -> None:
        """Raise `RunStopped` if what stopped an earlier job would stop this one too."""
        if self.out_of_money and endpoints:
            raise RunStopped("not started, since the sweep's budget is spent.")
        for account, settings in endpoints.items():
            if settings in self.failed:
                raise RunStopped(f"not started, since {account} failed in an earlier job.")
