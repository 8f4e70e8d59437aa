"""A run that is ready to start."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from evalflow.analysis import Floats, ScoreMap
from evalflow.analysis.comparing.regression import Before
from evalflow.analysis.summary import BaselineRecord
from evalflow.datasets import Dataset
from evalflow.engine import Task, datasets_of
from evalflow.errors import InputError
from evalflow.judges import JudgeSettings
from evalflow.metrics import BoundMetric, Registry
from evalflow.recipe import Recipe
from evalflow.redaction import secrets_in
from evalflow.targets import ACCOUNT, Target
from evalflow.transport import Connections
from evalflow.workflow.shared import Sweep

# A change in these cannot mend a wrong key, model or address.
_BESIDE_THE_POINT = ("prompt", "system", "repeats", "version")


@dataclass
class Plan:
    """It has made no call and loaded no model, and serves one run."""

    recipe: Recipe
    registry: Registry
    connections: Connections
    notes: list[str]
    sweep: Sweep
    target: Target | None = None
    # By dataset, the columns that the target reads.
    target_reads: dict[str, list[str]] = field(default_factory=dict)
    # By metric, the judge that scores it, which is not always the one that was asked for.
    judges: dict[str, JudgeSettings] = field(default_factory=dict)
    tasks: list[Task] = field(default_factory=list)
    labels: dict[Task, Floats] = field(default_factory=dict)
    # By metric.
    calibrations: dict[str, ScoreMap] = field(default_factory=dict)
    baseline: BaselineRecord | None = None
    # For each task that is gated against it.
    before: dict[Task, Before] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.recipe.name or "+".join(self.recipe.datasets)

    @property
    def datasets(self) -> list[Dataset]:
        return datasets_of(self.tasks)

    @property
    def metrics(self) -> list[BoundMetric]:
        return list({task.bound.name: task.bound for task in self.tasks}.values())

    @property
    def accounts(self) -> list[str]:
        """Return the labels of the target and the judges that cost calls."""
        judges = [task.account for task in self.tasks if task.account]
        return list(dict.fromkeys([ACCOUNT, *judges] if self.target else judges))

    @property
    def endpoints(self) -> dict[str, list[dict[str, object]]]:
        """Return, by account, the settings that decide whether it is served."""
        callers = [(task.account, self.judges[task.bound.name]) for task in self.tasks]
        return {
            account: [
                {key: value for key, value in settings or () if key not in _BESIDE_THE_POINT}
                for label, settings in [(ACCOUNT, self.recipe.target), *callers]
                if label == account
            ]
            for account in self.accounts
        }

    @property
    def secrets(self) -> list[str]:
        settings = [bound.metric.settings | bound.settings.constants for bound in self.metrics]
        return [*self.recipe.secrets(), *secrets_in(settings)]


@contextmanager
def collected(problems: list[str]) -> Iterator[None]:
    """Go on after an `InputError`, so that one pass finds every problem."""
    try:
        yield
    except InputError as error:
        problems += error.problems
