"""`evalflow reproduce`"""

from evalflow.cli.status import BROKE, GATE_FAILED, PASSED, guarded
from evalflow.errors import InputError
from evalflow.reports import print_estimate, print_note
from evalflow.reports.reproduction import print_reproduction
from evalflow.workflow import estimate, execute_blocking, make_plan, open_run
from evalflow.workflow.reproducing import judge_reproduction, recorded_job
from evalflow.workflow.restoring import restore


def command(
    run: str, overrides: list[str], uri: str | None, tolerance: float | None, dry_run: bool
) -> int:
    if tolerance is not None and not tolerance >= 0:
        raise InputError("--tolerance: it should be 0 or more.")
    secrets: list[str] = []

    def work() -> int:
        with open_run(run, uri) as (folder, summary):
            job = recorded_job(folder, summary, overrides)
            secrets.extend(job.secrets)
            restored = restore(folder, summary, job)
            plan = make_plan(job, restored.registry, dry_run)
            secrets.extend(plan.secrets)
            if dry_run:
                print_estimate(estimate(plan))
                return PASSED
            again = execute_blocking(plan)
            reproduction = judge_reproduction(restored, plan, again, overrides, tolerance)
        print_reproduction(reproduction)
        print_note(f"The new run: {again.folder.shown}", stderr=False)
        if reproduction.is_same:
            return GATE_FAILED if reproduction.omitted else PASSED
        return BROKE if again.summary.verdict == "error" else GATE_FAILED

    return guarded(work, secrets)
