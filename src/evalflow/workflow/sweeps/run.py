"""One sweep from top to bottom."""

import uuid
from concurrent.futures import BrokenExecutor
from datetime import UTC, datetime
from pathlib import Path

from evalflow.analysis import SweepJob, SweepSummary
from evalflow.engine import keeping_workers
from evalflow.errors import InputError, RunStopped
from evalflow.metrics import Registry
from evalflow.recipe import Sweeper, Variant
from evalflow.redaction import without_secrets
from evalflow.reports import print_estimate, print_heading, print_note, print_total
from evalflow.reports.leaderboard import print_leaderboard
from evalflow.reports.sweep import print_conclusion
from evalflow.store import RunFolder
from evalflow.workflow.comparing import leaderboard
from evalflow.workflow.planning import make_plan
from evalflow.workflow.publishing import publish_sweep
from evalflow.workflow.shared import Sweep
from evalflow.workflow.spending import estimate
from evalflow.workflow.sweeps.checks import SweepPlan, plan_sweep
from evalflow.workflow.sweeps.folder import SweepFolder
from evalflow.workflow.sweeps.jobs import UNDER_WAY, Jobs, enlist
from evalflow.workflow.sweeps.out import cut_short


def run_sweep(sweeper: Sweeper) -> SweepSummary:
    """However it ends, the jobs that finished are compared and published."""
    plan = plan_sweep(sweeper, dry_run=False)
    for note in plan.notes:
        print_note(note)
    # A sweep that was killed left its MLflow run open, to go on with unless that would give it one
    # job twice. One that was interrupted closed it.
    earlier = cut_short(plan.out) if plan.out and plan.kept and not plan.retried else None
    killed = earlier if earlier and not earlier.finished else None
    summary = SweepSummary(
        id=killed.id if killed else uuid.uuid4().hex,
        name=plan.name,
        started=killed.started if killed else datetime.now(UTC),
        tracking=without_secrets(plan.tracking.model_dump(mode="json")),
        objective=plan.objective.metric if plan.objective else None,
    )
    for variant in () if sweeper.is_search else sweeper.variants:
        enlist(summary, variant)
    folder = SweepFolder(plan.out) if plan.out else SweepFolder.named(f"sweep-{plan.name}")
    jobs = Jobs(folder, sweeper.size, sweeper.is_search, plan, sweeper.secrets)

    with folder.started(summary):
        interrupted = True
        try:
            with keeping_workers():
                _launch(sweeper, jobs)
            interrupted = False
        finally:
            with folder.updating() as summary:
                summary.finished, summary.interrupted = datetime.now(UTC), interrupted
                summary.best = _best(summary.jobs, plan.maximise) if sweeper.is_search else None
            _conclude(folder, summary, plan, sweeper.is_search)
    return summary


def _launch(sweeper: Sweeper, jobs: Jobs, only: range | None = None) -> None:
    """A worker that dies takes the others with it. To find the job at fault, each is run alone."""
    try:
        return sweeper.launch(jobs.run, jobs.plan.maximise, only=only)
    except BrokenExecutor:
        if sweeper.is_search or jobs.plan.has_budget:  # Its study, or what it spent, is lost.
            raise RunStopped(
                "a worker crashed or was killed, perhaps for memory, so the sweep was stopped. "
                "Try a lower hydra.launcher.n_jobs."
            ) from None
    numbers = only or range(len(sweeper.variants))
    with jobs.folder.updating() as summary:
        left = [job for job in summary.jobs if job.number in numbers]
    if len(numbers) == 1:
        return jobs.record_death(left[0])
    print_note("A worker died. The jobs that were under way start again, one at a time.")
    last = max((job.number for job in left if job.status != "not run"), default=numbers.start)
    for job in left:
        if job.number <= last and (job.status == "not run" or job.reason == UNDER_WAY):
            _launch(sweeper, jobs, range(job.number, job.number + 1))
    if rest := range(last + 1, numbers.stop):
        _launch(sweeper, jobs, rest)
    return None


def estimate_sweep(sweeper: Sweeper) -> None:
    """Print what each job would spend, and then the whole."""
    plan, sweep = plan_sweep(sweeper, dry_run=True), Sweep(is_known=True)

    def foresee(variant: Variant) -> float:
        print_heading(f"Job {variant.name or plan.name}")
        job = variant.resolve()
        job.config.pop("out", None)
        print_estimate(estimate(make_plan(job, Registry(), dry_run=True, sweep=sweep)))
        return 0

    sweeper.launch(foresee, plan.maximise, here=True)
    print_total(sweep.accounts, dry_run=True, budget=sweep.budget)
    if sweeper.is_search:
        print_note("A search follows its scores, so it will try other values.", stderr=False)


def _best(jobs: list[SweepJob], maximise: bool) -> int | None:
    sign = -1 if maximise else 1
    passed = [job for job in jobs if job.status == "passed"]
    ranked = sorted((sign * j.objective, j.number) for j in passed if j.objective is not None)
    return ranked[0][1] if ranked else None


def _conclude(folder: SweepFolder, summary: SweepSummary, plan: SweepPlan, is_search: bool) -> None:
    try:
        _compare(folder, summary, is_search)
    except InputError as error:  # As when the jobs share no metric.
        print_note(f"There is no leaderboard: {error}")
    spent = Sweep(jobs=[job.accounts for job in summary.jobs]).accounts
    print_total(spent, dry_run=False, budget=None)
    print_conclusion(summary, is_search)
    print_note(f"Sweep: {folder.shown}", stderr=False)
    if parent := publish_sweep(folder, plan.tracking):
        print_note(f"MLflow: run {parent} (evalflow ui)", stderr=False)


def _compare(folder: SweepFolder, summary: SweepSummary, is_search: bool) -> None:
    """A search ranks only the trials that passed, so that no other is called the best."""
    ranked, missing = [], {}
    for job in sorted(summary.jobs, key=lambda job: job.number):
        if job.folder and (job.status == "passed" or not is_search):
            ranked.append(RunFolder(Path(job.folder)))
        else:
            missing[job.name] = job.why
    if ranked:
        print_leaderboard(leaderboard(ranked, folder.path, summary.objective, missing=missing))
