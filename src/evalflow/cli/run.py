"""`evalflow run`"""

from functools import partial
from pathlib import Path

from evalflow.analysis import JobStatus
from evalflow.cli.status import BAD_INPUT, BROKE, GATE_FAILED, PASSED, guarded
from evalflow.metrics import Registry
from evalflow.recipe import Application, Job, Sweeper
from evalflow.reports import print_estimate, print_note, print_summary
from evalflow.workflow import check_names, estimate, execute_blocking, make_plan
from evalflow.workflow.sweeps import estimate_sweep, run_sweep

_STATUS: dict[JobStatus, int] = {"passed": PASSED, "failed": GATE_FAILED, "invalid": BAD_INPUT}


def command(
    overrides: list[str],
    multirun: bool,
    dry_run: bool,
    cfg: str | None,
    resolve: bool,
    package: str | None,
    info: str | None,
    config_dir: Path | None,
) -> int:
    application = Application(overrides, config_dir, sweep=multirun)
    secrets = application.secrets
    if cfg:
        application.show(cfg, package, resolve, check_names)
    elif info:
        application.show_info(info, check_names)
    else:
        many = partial(_many, dry_run, secrets)

        def one(job: Job) -> int:
            """Hydra would print a line of its own for an error that passed through it."""
            return guarded(partial(_one, dry_run, secrets, job), secrets)

        return guarded(lambda: application.run(one, many), secrets)
    return PASSED


def _one(dry_run: bool, secrets: list[str], job: Job) -> int:
    secrets += job.secrets
    plan = make_plan(job, Registry(), dry_run)
    secrets += plan.secrets
    if dry_run:
        print_estimate(estimate(plan))
        return PASSED
    run = execute_blocking(plan)
    print_summary(run.summary)
    print_note(f"Report: {run.folder.shown / run.folder.REPORT}", stderr=False)
    if run.mlflow_run_id:
        print_note(f"MLflow: run {run.mlflow_run_id} (evalflow ui)", stderr=False)
    return _STATUS.get(run.summary.verdict, BROKE)


def _many(dry_run: bool, secrets: list[str], sweeper: Sweeper) -> int:
    secrets += sweeper.secrets
    if dry_run:
        estimate_sweep(sweeper)
        return PASSED
    return max(_STATUS.get(job.status, BROKE) for job in run_sweep(sweeper).jobs)
