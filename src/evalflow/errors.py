"""The exception tree, and the wording that error messages share."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class EvalflowError(Exception):
    """Root of every error that evalflow raises on purpose. Its message is for the user."""


class InputError(EvalflowError):
    """A recipe, dataset or plugin is wrong. Raised before any scoring, with every problem found."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = tuple(dict.fromkeys(problems))

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        return "\n  - ".join([f"{len(self.problems)} problems:", *self.problems])


class NotApplicableError(EvalflowError):
    """A client was given nothing that the metric can judge. The message is the reason."""


class ModelError(EvalflowError):
    """A local model is missing, damaged or not the pinned one."""


class TrackingError(EvalflowError):
    """MLflow could not be reached or refused the run."""


class CallError(EvalflowError):
    """A call to an endpoint failed for one row. The message holds the cause and the raw reply."""


class RunStopped(EvalflowError):
    """No more calls can be made. What was done so far is kept."""

    # The target or judge at fault, if one is.
    account: str | None = None


class EndpointError(RunStopped):
    """An endpoint can serve no row: its key, model or URL is wrong, or its quota is gone."""


class BudgetReached(RunStopped):
    """Another call would cost more than what is left of the budget."""


def suggest(name: object, valid: Iterable[str]) -> str:
    """Return a sentence naming the nearest valid name, or all of them when none is near."""
    by_folded = {option.casefold(): option for option in valid}
    nearest = get_close_matches(str(name).casefold(), by_folded, n=1, cutoff=0.7)
    if nearest:
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Available: {', '.join(by_folded.values()) or 'none'}."


def no_file(path: Path) -> str:
    """Say that there is no such file, and what there is of its kind beside it."""
    beside = [other.name for other in path.parent.glob("*.*") if other.suffix == path.suffix]
    hint = f" {suggest(path.name, beside[:50])}" if beside else ""
    return f"there is no file {str(path).rstrip('.')}.{hint}"


def describe(error: BaseException) -> str:
    """Return one line about an exception, for a row's reason or a message."""
    if isinstance(error, EvalflowError):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")
