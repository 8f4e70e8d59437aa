"""Check every job of a sweep before the first starts."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from evalflow.analysis.words import count
from evalflow.errors import InputError, suggest
from evalflow.metrics import Registry
from evalflow.recipe import Recipe, Sweeper, Variant
from evalflow.redaction import redact
from evalflow.reports.sweep import affecting
from evalflow.tracking.settings import TrackingSettings
from evalflow.workflow.plan import collected
from evalflow.workflow.planning import make_plan
from evalflow.workflow.stopping import has_unseen_parts
from evalflow.workflow.sweeps.objective import Objective
from evalflow.workflow.sweeps.out import check_out, has_errors, is_done

_UNSEEN = (
    "A finished job's results are kept, though its target or plugin may have changed. "
    "For new results, repeat the sweep with another out."
)


@dataclass(frozen=True)
class SweepPlan:
    name: str
    # The folder that all the jobs name, in which each gets one of its own.
    out: Path | None
    # The numbers of the jobs that a sweep which was cut short there has finished: without errors,
    # and with some.
    kept: set[int]
    retried: set[int]
    tracking: TrackingSettings
    objective: Objective | None
    has_budget: bool
    notes: list[str]

    @property
    def maximise(self) -> bool:
        return self.objective is not None and self.objective.maximise


class _Checked(NamedTuple):
    """What is kept of a job's plan, whose rows are let go."""

    name: str
    recipe: Recipe
    metrics: dict[str, Objective]


def plan_sweep(sweeper: Sweeper, dry_run: bool) -> SweepPlan:
    """Raise `InputError` with every problem, each said once with the jobs that have it."""
    problems: defaultdict[str, list[Variant]] = defaultdict(list)
    notes: defaultdict[str, list[Variant]] = defaultdict(list)
    jobs: list[_Checked] = []
    # By each `out` that is named, the jobs that are finished there already.
    outs: dict[Path | None, set[int]] = {}
    for variant in sweeper.variants:
        found: list[str] = []
        secrets = []
        with collected(found):
            job = variant.resolve()
            secrets = job.secrets
            named = job.config.pop("out", None)
            out = Path(os.path.expanduser(str(named))).absolute() if named else None
            done = outs.setdefault(out, set())
            plan = make_plan(job, Registry(), dry_run)
            if out and not sweeper.is_search and is_done(plan, out, variant.number):
                done.add(variant.number)
                if has_unseen_parts(plan):
                    notes[_UNSEEN].append(variant)
            metrics = {
                bound.name: Objective(bound.name, bound.metric.direction, bound.metric.range)
                for bound in plan.metrics
            }
            jobs.append(_Checked(plan.name, plan.recipe, metrics))
            for note in dict.fromkeys(plan.notes):
                notes[note].append(variant)
        for problem in dict.fromkeys(found):
            problems[redact(problem, secrets)].append(variant)

    said = list(_with_jobs(problems, sweeper))
    for out in filter(None, outs):
        with collected(said):
            check_out(out, outs[out])
    objective = None
    with collected(said):
        objective = _objective(jobs, sweeper.is_search) if jobs else None
    if sweeper.is_search:
        said += sweeper.problems(objective.maximise if objective else None)
    if said:
        raise InputError(*said)

    shared = list(_with_jobs(notes, sweeper))
    has_budget = any(job.recipe.budget is not None for job in jobs)
    if sweeper.is_parallel and has_budget and not dry_run:
        shared.append("The jobs take turns, so that the budget holds for the whole sweep.")
    names = {job.name for job in jobs}
    subject = names.pop() if len(names) == 1 else "sweep"
    out = next(iter(outs)) if len(outs) == 1 else None
    done = outs.get(out, set())
    retried = {number for number in done if out and has_errors(out / str(number))}
    if done:
        again = f" Rows that ended in errors are tried again, in {count(len(retried), 'job')}."
        kept = f"Going on with the stopped sweep in {out}, whose finished jobs are kept."
        shared.append(kept + again * bool(retried))
    return SweepPlan(
        name=" by ".join(filter(None, [subject, ", ".join(sweeper.keys)])),
        out=out,
        kept=done - retried,
        retried=retried,
        tracking=jobs[0].recipe.tracking,
        objective=objective,
        has_budget=has_budget,
        notes=shared,
    )


def _with_jobs(found: dict[str, list[Variant]], sweeper: Sweeper) -> Iterator[str]:
    everyone = [variant.differs for variant in sweeper.variants]
    for text, variants in found.items():
        jobs = [variant.differs for variant in variants]
        yield affecting(text, jobs, everyone, is_grid=not sweeper.is_search)


def _objective(jobs: list[_Checked], is_search: bool) -> Objective | None:
    """A search needs it in every trial. A leaderboard can do with it in some."""
    named = {job.recipe.objective for job in jobs} - {None}
    offered = {name: metric for job in jobs for name, metric in job.metrics.items()}
    if len(named) > 1:
        raise InputError("objective: it must be the same for every job.")
    if not named and not is_search:
        return None
    if not named and len(offered) > 1:
        choices = ", ".join(offered)
        raise InputError(f"objective: a search needs one. Pass objective=METRIC, one of {choices}.")
    [name] = named or offered
    if name not in offered:
        raise InputError(f"objective: no job scores '{name}'. {suggest(name, offered)}")
    if is_search and any(name not in job.metrics for job in jobs):
        raise InputError(f"objective: some trials would not score '{name}'.")
    if is_search and offered[name].direction == "neither":
        raise InputError(f"objective: neither a higher nor a lower {name} is better. Name another.")
    return offered[name]
