"""Log a sweep as the parent of its jobs' runs."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from evalflow.analysis import Account, SweepRecord, SweepSummary
from evalflow.analysis.comparing.comparison import Comparison, short_name
from evalflow.store import RunFolder
from evalflow.tracking import notes, runs
from evalflow.tracking.connection import Connection
from evalflow.tracking.runs import JOB, NOTE, PARENT, SWEEP, Content, Heading

_BEST_FIRST = ("passed", "failed", "invalid", "not run", "stopped", "error")


def uploaded_sweep(connection: Connection, sweep: SweepSummary, deleted_too: bool) -> str | None:
    """Return the parent's id, if MLflow already holds it whole."""
    found = runs.find(connection, sweep.id + SWEEP, deleted_too)
    return found.id if found and runs.is_whole(found) else None


def parent_of(
    connection: Connection, sweep: SweepRecord | SweepSummary, folder: Path, started: datetime
) -> str:
    """Find the sweep's run, or create it."""
    with runs.opened(connection, _heading(sweep, folder, started)) as run:
        if not runs.is_whole(run):
            runs.show_as(connection, run, is_under_way=RunFolder(folder).is_claimed)
        return run.id


def upload_sweep(
    connection: Connection,
    folder: Path,
    sweep: SweepSummary,
    comparison: Comparison | None,
    outcome: str | None,
    files: dict[str, Path],
    kept: list[str],
) -> str:
    """Complete the parent, with a child for each job that began and left no run.

    `outcome` is the comparison in Markdown. The `kept` runs, which an interrupted sweep made, move
    to this parent from that sweep's.
    """
    assert sweep.finished
    parent = parent_of(connection, sweep, folder, sweep.started)
    for run_id in kept:
        runs.tag(connection, run_id, {PARENT: parent})
    tags = {**sweep.tracking.get("tags", {}), "run_folder": str(folder)}
    # A job that was interrupted as it uploaded has a run, though the sweep never heard of it.
    logged = {run.tags.get(JOB) for run in runs.children(connection, parent) if runs.is_whole(run)}
    tried: dict[str, dict[str, None]] = {}
    for job in sweep.jobs:
        for key, value in job.differs.items():
            tried.setdefault(key, {})[value] = None
        if not job.folder and job.status != "not run" and str(job.number) not in logged:
            name = short_name(job.name, job.differs)
            family = {PARENT: parent, JOB: str(job.number)}
            heading = Heading(f"{sweep.id}-{job.number}", name, sweep.started, family)
            own = tags | {NOTE: notes.UNFINISHED}
            runs.put(connection, heading, Content(job.status, sweep.finished, job.differs, {}, own))

    worst = max((job.status for job in sweep.jobs), key=_BEST_FIRST.index, default="not run")
    content = Content(
        "stopped" if sweep.interrupted else worst,
        sweep.finished,
        {key: ", ".join(values) for key, values in tried.items()},
        {key: value for key, value in _headline(sweep, comparison) if value is not None},
        tags | {NOTE: notes.of_sweep(outcome)},
        files=files,
    )
    if comparison:
        content.tags |= {
            "primary_metric": comparison.primary,
            "baseline": comparison.brief(comparison.baseline),
            "best": comparison.brief(comparison.best or "none beats the baseline"),
        }
    return runs.put(connection, _heading(sweep, folder, sweep.started), content)


def _heading(sweep: SweepRecord | SweepSummary, folder: Path, started: datetime) -> Heading:
    return Heading(sweep.id + SWEEP, sweep.name, started, {NOTE: notes.UNDER_WAY}, folder)


def _headline(
    sweep: SweepSummary, comparison: Comparison | None
) -> Iterator[tuple[str, float | None]]:
    """Under names of their own, so that the parent is no extra bar in the jobs' charts."""
    yield "sweep/jobs", len(sweep.jobs)
    yield "sweep/jobs_passed", sum(job.status == "passed" for job in sweep.jobs)
    if accounts := [account for job in sweep.jobs for account in job.accounts.values()]:
        yield "sweep/cost", Account.total(accounts).cost
    if comparison:
        roles = {"top": comparison.entries[0], "baseline": comparison[comparison.baseline]}
        for role, entry in roles.items():
            if own := entry.means.get(comparison.primary):
                yield f"sweep/{role}_mean", own.mean
