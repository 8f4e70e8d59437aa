"""One run from top to bottom."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING

from evalflow.analysis import Summary
from evalflow.engine import Engine
from evalflow.patience import on_own_loop
from evalflow.reports import print_note, show_progress, write_reports
from evalflow.store import RunFolder
from evalflow.threads import seen_through
from evalflow.workflow.calibration_file import apply_calibrations
from evalflow.workflow.plan import Plan
from evalflow.workflow.publishing import Publisher
from evalflow.workflow.record import save_scores
from evalflow.workflow.stopping import resumable
from evalflow.workflow.summarising import make_summary

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Run:
    """A finished run. It has no MLflow id if tracking was off or failed."""

    folder: RunFolder
    summary: Summary = field(repr=False)
    mlflow_run_id: str | None

    @property
    def passed(self) -> bool:
        return self.summary.verdict == "passed"

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A line for each dataset, row and metric."""
        return self.folder.read_table(self.folder.SCORES)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """What was scored."""
        return self.folder.read_table(self.folder.ROWS)


async def execute(plan: Plan, choose: Callable[[Run], Run] | None = None) -> Run:
    """`choose` is given the finished run, and returns the one to publish in its place."""
    recipe, sweep, started = plan.recipe, plan.sweep, datetime.now(UTC)
    folder = RunFolder(recipe.out) if recipe.out else RunFolder.named(plan.name)
    for note in () if sweep.is_known else plan.notes:  # A sweep says them once for all jobs.
        print_note(note)

    async with resumable(plan, folder) as paid:
        publisher = Publisher(recipe.tracking, sweep.record)
        engine = Engine(plan.tasks, plan.target, paid, recipe.engine, plan.secrets)
        with show_progress(engine.totals, sweep.is_known, not sweep.is_apart) as advance:
            scored = await engine.run(advance)
        for fault in paid.archive.faults:
            print_note(fault)

        apply_calibrations(plan, scored)
        await seen_through(save_scores, folder, plan, scored)
        summary = await asyncio.to_thread(make_summary, plan, scored, paid, started)
        parts = {(t.dataset.name, t.bound.name): o.sub_scores for t, o in scored.outcomes.items()}
        await seen_through(write_reports, folder, summary, parts)
        folder.write(folder.SUMMARY, summary.model_dump_json(indent=2))

    run = Run(folder, summary, mlflow_run_id=None)
    run = choose(run) if choose else run
    return replace(run, mlflow_run_id=await publisher.finish(run.folder))


def execute_blocking(plan: Plan, choose: Callable[[Run], Run] | None = None) -> Run:
    """Run it on this thread, which then gets the signals."""
    return asyncio.run(on_own_loop(execute(plan, choose)))
