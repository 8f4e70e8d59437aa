"""A composed config as plain values, with Hydra's errors in our own terms."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import (
    InterpolationResolutionError,
    MissingMandatoryValue,
    OmegaConfBaseException,
)

from evalflow.errors import InputError
from evalflow.recipe.files import options
from evalflow.recipe.loader import REMARKS
from evalflow.recipe.plain import plain
from evalflow.recipe.saving import references
from evalflow.recipe.schema import REFERENCES
from evalflow.redaction import secrets_in

_ABSENT_PLUGIN = re.compile(r"Could not find 'hydra/(launcher/joblib|sweeper/optuna)'")
_SEVERAL_VALUES = re.compile(r"Ambiguous value for argument '(.+?)=")


@dataclass(frozen=True)
class Job:
    """One run's resolved config, and what composing it turned up."""

    config: dict[str, Any] = field(repr=False)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # The metric sets on offer, for suggesting a name.
    metric_sets: list[str] = field(default_factory=list)

    @property
    def secrets(self) -> list[str]:
        """Return the endpoints' keys, for what goes wrong before the recipe is validated."""
        return list(secrets_in([self.config.get("judge"), self.config.get("target")]))


def make_job(composed: DictConfig, folders: Sequence[Path], only: Collection[str] = ()) -> Job:
    """Resolve the interpolations: all of them, or `only` those under these keys."""
    config = plain(composed)
    config.pop("hydra", None)
    try:
        keys = [key for key in config if key in only or not only]
        resolved: Any = OmegaConf.to_container(
            OmegaConf.masked_copy(composed, keys), resolve=True, throw_on_missing=True
        )
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {_unresolved(error)}") from error
    config |= resolved | {REFERENCES: references(config, resolved)}
    return Job(config, metric_sets=options("metrics", folders), **config.pop(REMARKS))


@contextmanager
def composition_errors() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise InputError("a group file builds on itself through its defaults.") from None
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        causes = [_brief(found) for found in (error, error.__cause__) if str(found or "")]
        if plugin := _ABSENT_PLUGIN.search(str(error)):
            kind, name = plugin[1].split("/")
            raise InputError(
                f"hydra/{kind}={name} needs: pip install hydra-{name}-{kind}"
            ) from error
        if several := _SEVERAL_VALUES.search(str(error)):
            raise InputError(
                f"{several[1]} has several values. Write a list as 'KEY=[a,b]' and text as "
                "\"KEY='a,b'\", or add --multirun for a run with each."
            ) from error
        raise InputError(f"the recipe cannot be composed. {' '.join(causes)}") from error


def _unresolved(error: OmegaConfBaseException) -> str:
    if isinstance(error, MissingMandatoryValue):
        return f"it is ???, as a secret is in a saved recipe. Give it: {error.full_key}=VALUE."
    if unset := re.search(r"Environment variable '(.+?)' not found", str(error)):
        return f"the variable {unset[1]} is not set. Set it, or pass {error.full_key}=VALUE."
    if name := re.search(r"Interpolation key '([A-Z][A-Z0-9_]*)' not found", str(error)):
        return f"write ${{oc.env:{name[1]}}} for the variable, or \\${{ for a literal ${{."
    is_text = isinstance(error, InterpolationResolutionError)
    return f"{_brief(error)}." + (" Write \\${ for a literal ${." if is_text else "")


def _brief(error: BaseException | None) -> str:
    """Drop the key dump and the search path that OmegaConf and Hydra add to a message."""
    return " ".join(str(error).split("\n    full_key")[0].split("Config search path")[0].split())
