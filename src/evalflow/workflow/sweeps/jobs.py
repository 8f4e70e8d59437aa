"""Run one job of a sweep, in whichever process the launcher chose."""

import multiprocessing
import os
import time
import traceback
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from evalflow.analysis import SweepJob, SweepRecord, SweepSummary
from evalflow.errors import EvalflowError, InputError, RunStopped, describe
from evalflow.metrics import Registry
from evalflow.recipe import Job, Variant
from evalflow.redaction import WITHHELD, keys_in_environment, redact
from evalflow.reports import print_error, print_note
from evalflow.reports.sweep import print_job, print_job_start, shortfall
from evalflow.store import RunFolder
from evalflow.threads import in_background
from evalflow.workflow.planning import make_plan
from evalflow.workflow.run import Run, execute_blocking
from evalflow.workflow.shared import Sweep
from evalflow.workflow.sweeps.checks import SweepPlan
from evalflow.workflow.sweeps.folder import SweepFolder
from evalflow.workflow.sweeps.retry import KEPT, as_it_is, keep_better, retry_folder

# A job has this reason from its start, in case it never gets to give another.
UNDER_WAY = "it was interrupted."


def enlist(summary: SweepSummary, variant: Variant) -> SweepJob:
    """Return the variant's entry, which is made if it is new."""
    for job in summary.jobs:
        if job.number == variant.number:
            return job
    name = variant.name or summary.name
    if any(job.name == name for job in summary.jobs):  # As when only a secret differs.
        name += f" #{variant.number}"
    summary.jobs.append(job := SweepJob(number=variant.number, name=name, differs=variant.differs))
    return job


@cache
def _end_with(driver: int) -> None:
    """Left alone, the workers of a sweep that was killed would go on with its jobs, and spend."""

    def watch() -> None:
        while os.getppid() == driver:
            time.sleep(0.2)
        os._exit(1)

    if (parent := multiprocessing.parent_process()) and parent.pid == driver:
        in_background(watch)


@dataclass(frozen=True)
class Jobs:
    folder: SweepFolder
    size: int | None
    is_search: bool
    plan: SweepPlan
    secrets: list[str] = field(repr=False)
    sweep: Sweep = field(default_factory=lambda: Sweep(is_known=True))

    def run(self, variant: Variant) -> float:
        """Return the objective. Whatever goes wrong is recorded, and counts as the worst."""
        _end_with(self.sweep.process)
        with self.folder.updating() as summary:
            earlier = self._same_trial(summary, variant)
            job = earlier or enlist(summary, variant)
            if not earlier:
                job.status, job.reason = "stopped", UNDER_WAY
        if earlier:
            print_job_start(variant.number, self.size, f"{job.name} was tried already.")
        else:
            self._attempt(job, variant)
        if job.objective is None:
            return self.plan.objective.worst if self.plan.objective else 0
        return job.objective

    def record_death(self, job: SweepJob) -> None:
        job.status, job.reason = "stopped", "its process crashed or was killed, perhaps for memory."
        self._record(job)
        print_job(job, self.size, None)
        print_error(job.reason)

    def _same_trial(self, summary: SweepSummary, variant: Variant) -> SweepJob | None:
        """A search draws some choices again. A second run would only add a chance to be lucky."""
        if not self.is_search or any(WITHHELD in value for value in variant.differs.values()):
            return None
        done = (job for job in summary.jobs if job.objective is not None)
        return next((job for job in done if job.differs == variant.differs), None)

    def _attempt(self, entry: SweepJob, variant: Variant) -> None:
        secrets = [*self.secrets, *keys_in_environment()]
        try:
            with ExitStack() as held:
                job = variant.resolve()
                secrets += job.secrets
                if job.config.get("budget") is not None:
                    held.enter_context(self.folder.turn_to_spend())
                print_job_start(entry.number, self.size, entry.name)
                run = self._execute(entry, job, secrets)
        except Exception as error:
            is_expected = isinstance(error, EvalflowError | OSError)
            said = redact(describe(error) if is_expected else traceback.format_exc(), secrets)
            entry.status = "invalid" if isinstance(error, InputError) else "stopped"
            entry.reason = redact(describe(error), secrets)
            if not isinstance(error, InputError):  # The rest says how to go on.
                entry.reason = entry.reason.partition("\n")[0]
            self._record(entry)
            print_job(entry, self.size, None)
            print_error(said)
        else:
            entry.status, entry.reason = run.summary.verdict, shortfall(run.summary)
            entry.folder = str(run.folder.path)
            entry.objective = self.plan.objective.of(run.summary) if self.plan.objective else None
            self._record(entry)
            print_job(entry, self.size, run.summary)

    def _execute(self, entry: SweepJob, job: Job, secrets: list[str]) -> Run:
        """Tell the job what the others have spent, and them what it does."""
        folder = RunFolder(self.folder.path / str(entry.number))
        if entry.number in self.plan.kept:
            return as_it_is(folder)
        sweep = self.sweep
        with self.folder.updating() as summary:
            sweep.jobs = [other.accounts for other in summary.jobs if other.accounts]
            sweep.out_of_money, earlier = summary.out_of_money, len(sweep.jobs)
        sweep.record = SweepRecord(
            id=summary.id,
            name=summary.name,
            folder=str(self.folder.path),
            job=entry.number,
            differs=entry.differs,
        )
        job.config["name"] = entry.name
        if is_retried := entry.number in self.plan.retried:
            # What it paid for serves again, as it would if it were kept.
            job.config.update(out=str(retry_folder(folder).path), resume=str(folder.path))
        elif out := job.config.get("out"):
            job.config["out"] = str(Path(str(out), str(entry.number)))
        plan = make_plan(job, Registry(), sweep=sweep)
        secrets += plan.secrets
        try:
            return execute_blocking(plan, partial(keep_better, folder) if is_retried else None)
        except RunStopped as stop:
            if not is_retried:
                raise
            print_note(f"{KEPT}: {redact(describe(stop), secrets).splitlines()[0]}")
            return as_it_is(folder)
        finally:
            entry.accounts = sweep.jobs[-1] if len(sweep.jobs) > earlier else {}
            self._record(entry)

    def _record(self, entry: SweepJob) -> None:
        with self.folder.updating() as summary:
            summary.jobs = [entry if job.number == entry.number else job for job in summary.jobs]
            summary.out_of_money |= self.sweep.out_of_money
