"""Check a recipe against the registry and the data, before any call is made or model loaded."""

from collections.abc import Iterator

from evalflow.engine import require_ray
from evalflow.errors import InputError, suggest
from evalflow.judges import RemoteJudge
from evalflow.metrics import BoundMetric, Registry, bind_rubric
from evalflow.recipe import Job, parse_recipe
from evalflow.redaction import redact, secrets_in
from evalflow.store import RunFolder
from evalflow.targets import make_target
from evalflow.transport import ChatSettings, Connections
from evalflow.workflow.baseline import attach_baseline
from evalflow.workflow.calibration_file import attach_calibrations
from evalflow.workflow.gates import slice_problems, threshold_problems
from evalflow.workflow.judging import assign_judges
from evalflow.workflow.labels import label_problems, unchecked_notes
from evalflow.workflow.plan import Plan, collected
from evalflow.workflow.shared import Sweep
from evalflow.workflow.tasks import add_tasks


def make_plan(
    job: Job, registry: Registry, dry_run: bool = False, sweep: Sweep | None = None
) -> Plan:
    """Return the plan, or raise `InputError` with every problem found. A dry run needs no key."""
    problems = list(job.problems)
    recipe = parse_recipe(job.config, problems)
    flawed = bool(problems)
    sweep = sweep or Sweep()
    connections = Connections(sweep.left_of(recipe.budget), dry_run=dry_run)
    plan = Plan(recipe, registry, connections, list(job.notes), sweep)
    for path in recipe.plugins:
        with collected(problems):
            registry.add_file(path)
    metrics = _bind_metrics(plan, job.metric_sets, problems)
    problems += threshold_problems(recipe, metrics, job.config, flawed)
    if recipe.target:
        with collected(problems):
            plan.target = make_target(recipe.target, plan.connections)
    judged = assign_judges(plan, metrics, problems)
    add_tasks(plan, judged, bool(job.config.get("target")), problems)
    if not problems:  # Otherwise labels may be missing, or a judge a stand-in, for another reason.
        problems += [*label_problems(plan), *slice_problems(plan)]
        attach_calibrations(plan, problems)
        with collected(problems):
            attach_baseline(plan)
    problems += [*_unknown_prices(plan), *recipe.tracking.problems()]
    with collected(problems):
        require_ray(recipe.engine)
    if recipe.resume:
        with collected(problems):
            RunFolder(recipe.resume).check_resumable()
    if recipe.out:
        with collected(problems):
            RunFolder(recipe.out).check_free()
    if problems:
        raise InputError(*problems)
    plan.notes += unchecked_notes(plan)
    return plan


def check_names(job: Job) -> None:
    """Raise `InputError` if a choice names nothing, without reading any data."""
    problems, registry = list(job.problems), Registry()
    recipe = parse_recipe(job.config, [])
    if not recipe.metrics.keys() <= set(registry.names):
        for path in recipe.plugins:
            with collected(problems):
                registry.add_file(path)
    problems += [
        _unknown_metric(name, name, registry, job.metric_sets)
        for name, settings in recipe.metrics.items()
        if not settings.use and not settings.has_rubric and name not in registry.names
    ]
    if problems:
        raise InputError(*problems)


def _bind_metrics(plan: Plan, sets: list[str], problems: list[str]) -> list[BoundMetric]:
    metrics = []
    for name, settings in plan.recipe.metrics.items():
        registered = settings.use or name
        with collected(problems):
            if registered in plan.registry.names:
                metrics.append(BoundMetric(name, plan.registry.load(registered), settings))
            elif settings.has_rubric:
                metrics.append(bind_rubric(name, settings))
            else:
                raise InputError(_unknown_metric(name, registered, plan.registry, sets))
            secrets = list(secrets_in(settings.constants))  # A validator may quote one.
            problems += [redact(problem, secrets) for problem in metrics[-1].problems()]
    return metrics


def _unknown_metric(name: str, registered: str, registry: Registry, sets: list[str]) -> str:
    hint = suggest(registered, [*registry.names, *sets])
    if registered in sets:
        hint = f"It is a set: choose it with 'metrics: [{registered}]'."
    return f"metrics.{name}: there is no metric '{registered}'. {hint}"


def _unknown_prices(plan: Plan) -> Iterator[str]:
    """A budget that left some calls uncounted would be no limit."""
    if plan.recipe.budget is None:
        return
    callers: list[tuple[str, str, object]] = []
    if plan.target and not plan.target.priced:
        # Only a chat model can be given a price, and the judges' is still worth a limit.
        if isinstance(plan.recipe.target, ChatSettings) or len(plan.accounts) == 1:
            callers.append(("the target", "target", plan.recipe.target))
        else:
            plan.notes.append("The budget covers the judges alone: the target's cost is unknown.")
    for task in plan.tasks:
        if isinstance(task.judge, RemoteJudge) and not task.judge.priced:
            key = f"metrics.{task.bound.name}.judge" if task.bound.settings.judge else "judge"
            callers.append((task.judge.account, key, plan.judges[task.bound.name]))
    for account, key, settings in callers:
        fix = "Remove the budget."
        if isinstance(settings, ChatSettings):
            fix = f"Set {key}.price.input and {key}.price.output, in dollars a million tokens."
        yield f"budget: the price of {account} is unknown, so its calls cannot be counted. {fix}"
