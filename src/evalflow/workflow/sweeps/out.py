"""What a sweep finds in its `out`. One that was cut short there goes on from its finished jobs."""

from pathlib import Path
from typing import Any

import yaml

from evalflow.analysis import SweepSummary
from evalflow.errors import InputError
from evalflow.recipe import recipe_yaml
from evalflow.store import RunFolder
from evalflow.workflow.finished import read_summary, read_sweep
from evalflow.workflow.plan import Plan
from evalflow.workflow.provenance import provenance
from evalflow.workflow.record import resolved_recipe


def cut_short(out: Path) -> SweepSummary | None:
    sweep = read_sweep(out)
    return sweep if sweep and (sweep.interrupted or not sweep.finished) else None


def is_done(plan: Plan, out: Path, job: int) -> bool:
    """Tell whether a sweep that was cut short finished this very job, on the same files."""
    folder = out / str(job)
    if not (cut_short(out) and (folder / RunFolder.SUMMARY).is_file()):
        return False
    before, now = read_summary(RunFolder(folder)).provenance, provenance(plan)
    saved = (folder / RunFolder.RECIPE).read_text("utf-8")
    is_same = _settings(saved) == _settings(recipe_yaml(resolved_recipe(plan), plan.recipe))
    parts = {"datasets", "metrics", "target"}
    return is_same and before.model_dump(include=parts) == now.model_dump(include=parts)


def has_errors(folder: Path) -> bool:
    return any(result.errors for result in read_summary(RunFolder(folder)).results)


def _settings(recipe: str) -> dict[str, Any]:
    return dict(yaml.safe_load(recipe), name=None, budget=None)


def check_out(out: Path, done: set[int]) -> None:
    """Refuse a folder that holds a finished run, or a job other than those that are `done`."""
    RunFolder(out).check_free()
    for job in out.glob("*/"):
        if job.name.isdecimal() and int(job.name) not in done:
            try:
                RunFolder(job).check_free()
            except InputError:
                problem = f"out: {out} already holds the jobs of a sweep. Name another folder."
                raise InputError(problem) from None
