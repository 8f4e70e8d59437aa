"""Whatever stops a run, keep what it has done and say how to go on."""

import shlex
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

from evalflow.engine import LOCAL, Archive, Paid
from evalflow.errors import BudgetReached, RunStopped
from evalflow.recipe import recipe_yaml
from evalflow.redaction import redact
from evalflow.reports import print_accounts, print_note
from evalflow.signals import stopped_by_sigterm
from evalflow.store import Cache, RunFolder
from evalflow.workflow.plan import Plan
from evalflow.workflow.record import resolved_recipe
from evalflow.workflow.spending import open_paid, spent


@asynccontextmanager
async def resumable(plan: Plan, folder: RunFolder) -> AsyncIterator[Paid]:
    """Claim the folder, and open the cache and the connections. The summary must be written last.

    A `RunStopped` leaves with the way to go on.
    """
    if plan.accounts:
        plan.sweep.admit(plan.endpoints)
    with stopped_by_sigterm(), folder.claimed():
        stopped = _stopped_run(plan, folder)
        # Written first, so that even a run that is killed can be resumed.
        recipe = resolved_recipe(plan) | dict.fromkeys(("out", "resume"), str(folder.path))
        folder.write(folder.RESUME, recipe_yaml(recipe, plan.recipe))
        paid = open_paid(plan, folder.path / folder.PAID)
        with closing(paid.archive):
            if stopped:
                _take_over(plan, stopped, stopped == folder, paid.archive)
            async with plan.connections:
                try:
                    yield paid
                except RunStopped as stop:
                    await _settle(plan, folder, paid, stop)
                    said = [_warn_later_jobs(plan, stop), _way_on(plan, folder, paid, stop)]
                    raise type(stop)("\n".join(said).strip()) from None
                except BaseException as error:
                    plan.connections.stop(RunStopped("The run is stopping."))
                    await _settle(plan, folder, paid, error)
                    if way := _way_on(plan, folder, paid, error):
                        print_note(way)
                    raise
                finally:
                    if plan.accounts:
                        plan.sweep.jobs.append(spent(plan, paid))
            _keep_only_what_was_paid_for(paid.archive.own)
        (folder.path / folder.RESUME).unlink()


def _stopped_run(plan: Plan, folder: RunFolder) -> RunFolder | None:
    """Return the run that this one repeats, if it left results that are nowhere else."""
    if plan.recipe.resume:
        return RunFolder(plan.recipe.resume)
    last = folder if plan.recipe.out else RunFolder.last_named(plan.name, before=folder)
    return last if last and last.holds_work and (last == folder or not last.is_claimed) else None


def _take_over(plan: Plan, stopped: RunFolder, is_here: bool, archive: Archive) -> None:
    """A run that was killed could not say how to go on."""
    is_recovered = archive.recover(stopped.path / stopped.PAID)
    if not plan.recipe.resume:
        print_note(
            f"Going on with the stopped run in {stopped.shown}."
            if (is_here or is_recovered) and not has_unseen_parts(plan)
            else f"{stopped.shown} holds a stopped run, with results that the cache does not share."
            f" They are computed again. To reuse them, stop now and add {_resume(stopped)}."
        )


def has_unseen_parts(plan: Plan) -> bool:
    local = (task for task in plan.tasks if not task.account)
    return bool(plan.target and plan.target.opaque) or any(task.identity.doubt for task in local)


def _keep_only_what_was_paid_for(own: Cache) -> None:
    """Those serve to score the same answers again, for which no plugin's old results should."""
    if has_paid := any(holding.judge != LOCAL for holding in own.holdings()):
        own.clear(judge=LOCAL)
    own.close()
    for file in [] if has_paid or own.fault else own.files():
        file.unlink()


def _warn_later_jobs(plan: Plan, stop: RunStopped) -> str:
    """Spare the rest of a sweep the same end, and return its cause."""
    sweep = plan.sweep
    if isinstance(stop, BudgetReached):
        sweep.out_of_money = True
        if sweep.is_known:  # The transport knows only what the earlier jobs left of it.
            return f"the sweep's budget of ${plan.recipe.budget:g} is reached."
    if stop.account:
        sweep.failed.append(plan.endpoints[stop.account])
    return str(stop)


async def _settle(plan: Plan, folder: RunFolder, paid: Paid, error: BaseException) -> None:
    cause = f": {redact(str(error), plan.secrets)}" if str(error) else "."
    note = f"Stopping{cause}\nWaiting for the calls in flight, to keep them. Ctrl-C abandons them."
    try:
        await paid.settle(waiting=lambda: print_note(note))
    except BaseException:
        print_note(_way_on(plan, folder, paid, error))
        raise


def _way_on(plan: Plan, folder: RunFolder, paid: Paid, error: BaseException) -> str:
    """Print what was spent. A run whose folder is of no use leaves nothing behind."""
    by_budget, archive = isinstance(error, BudgetReached), paid.archive
    for fault in archive.faults:
        print_note(fault)
    has_paid = plan.accounts and archive.holds_any
    may_hold_any = archive.own.has_entries() or (archive.own.fault and archive.own.files())
    if not (has_paid or may_hold_any or plan.recipe.resume or by_budget):
        archive.own.close()
        with suppress(OSError):
            folder.discard()
        return "The cache keeps what was scored: repeat the command to go on." * archive.holds_any
    print_accounts(spent(plan, paid), stderr=True)
    way = f"To go on, repeat the command with {_resume(folder)}, or:"
    if plan.sweep.is_known:
        again = f"Repeat the sweep{' with another out' * bool(plan.recipe.out)} to finish it. "
        way = f"{again * plan.recipe.cache}To go on with this job alone:"
    kept = "The results so far are kept. " * bool(archive.holds_any or may_hold_any)
    afresh = "Each command may spend the budget afresh. " if kept else "Raise the budget. "
    return f"{kept}{afresh * by_budget}{way}\n  evalflow run {_resume(folder)}"


def _resume(folder: RunFolder) -> str:
    return f"resume={shlex.quote(folder.shown.as_posix())}"
