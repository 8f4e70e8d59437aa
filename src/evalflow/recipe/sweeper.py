"""A sweep as Hydra's sweeper and launcher run it, with its jobs known before any starts."""

import logging
import re
import warnings
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import cast

from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, flag_override

from evalflow.errors import InputError
from evalflow.recipe.job import Job, composition_errors, make_job
from evalflow.recipe.layer import COLLECTIONS
from evalflow.recipe.loader import ROOT
from evalflow.recipe.overrides import parse, protect, public, quoting_no_secret
from evalflow.recipe.plain import plain
from evalflow.recipe.vault import Vault

_BASIC_SWEEPER = "hydra._internal.core_plugins.basic_sweeper.BasicSweeper"
_BASIC_LAUNCHER = "hydra._internal.core_plugins.basic_launcher.BasicLauncher"
# A search may be over a range too long to check whole.
_MOST_PROBES = 20
_LONG_NUMBER = re.compile(r"-?\d+\.\d{9,}(e[+-]\d+)?")


@dataclass(frozen=True)
class Variant:
    """One job of a sweep. It is resolved on demand, so that a bad one ends no sweep."""

    number: int
    # By key, its value of each setting that is swept, without secrets.
    differs: dict[str, str]
    resolve: Callable[[], Job]

    @property
    def name(self) -> str:
        """A search draws numbers with more digits than anyone would read."""
        return " ".join(
            f"{key}={float(value):.4g}" if _LONG_NUMBER.fullmatch(value) else f"{key}={value}"
            for key, value in self.differs.items()
        )


# It runs a job, and returns its objective.
Work = Callable[[Variant], float]


class Sweeper:
    """Hydra's sweeper is given only what is swept. Every job gets the rest as it was typed."""

    def __init__(self, vault: Vault, master: DictConfig) -> None:
        self._vault, self._master = vault, master
        self._settings = master.hydra.sweeper
        declared = self._settings.get("params") or {}
        lines = [
            vault.hide(protect(f"{key}={value}", sweep=True)) for key, value in declared.items()
        ]
        lines += plain(master.hydra.overrides.task)
        overrides = _in_force(OverridesParser.create(vault).parse_overrides(lines))
        self._swept = [o for o in overrides if o.is_sweep_override()]
        self._fixed = [str(o.input_line) for o in overrides if not o.is_sweep_override()]
        self.keys = [override.get_key_element() for override in self._swept]
        # Whether each job is chosen by the objective of those before it.
        self.is_search: bool = self._settings._target_ != _BASIC_SWEEPER
        self.is_parallel: bool = master.hydra.launcher._target_ != _BASIC_LAUNCHER
        self._lines = self._foreseen()
        self.variants = [
            Variant(
                number, _differs(vault, job), partial(_composed, vault, self._fixed, job, number)
            )
            for number, job in enumerate(self._lines)
        ]
        self.size: int | None = (
            self._settings.get("n_trials") if self.is_search else len(self.variants)
        )

    @property
    def secrets(self) -> list[str]:
        return self._vault.secrets

    def problems(self, maximise: bool | None) -> list[str]:
        """Return what is wrong with a search's own settings."""
        problems = []
        if self._settings.get("storage"):
            problems.append("hydra.sweeper.storage: only a study in memory works. Remove it.")
        direction = self._settings.get("direction", "minimize")
        direction = getattr(direction, "name", direction)
        typed = {parse(line).key_or_group for line in plain(self._master.hydra.overrides.hydra)}
        is_stated = direction != "minimize" or "hydra.sweeper.direction" in typed
        if is_stated and maximise is not None and direction != _direction(maximise):
            problems.append(
                f"hydra.sweeper.direction: the objective's own is to {_direction(maximise)}. "
                "Remove it."
            )
        return problems

    def launch(
        self, work: Work, maximise: bool, here: bool = False, only: range | None = None
    ) -> None:
        """With `here`, no job leaves this process. `only` takes some of a grid's jobs by number."""
        master = deepcopy(self._master)
        hydra = master.hydra
        with flag_override(master, "struct", False), flag_override(hydra, "struct", False):
            hydra.overrides.hydra = [*plain(hydra.overrides.hydra), *self._fixed]
            hydra.overrides.task = swept = [str(o.input_line) for o in self._swept]
            if "params" in hydra.sweeper:
                hydra.sweeper.params = None
            if here:
                hydra.launcher = {"_target_": _BASIC_LAUNCHER}
            if directed := "direction" in hydra.sweeper:
                hydra.sweeper.direction = _direction(maximise)
        sign = -1 if maximise and not directed else 1  # Other searches minimise.
        task = partial(_task, self._vault, len(self._fixed), work, sign)

        callbacks = Callbacks(master)
        callbacks.on_multirun_start(config=master, config_name=ROOT)
        context = HydraContext(config_loader=self._vault, callbacks=callbacks)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="optuna|hydra_plugins")
            sweeper = Plugins.instance().instantiate_sweeper(
                config=master, hydra_context=context, task_function=task
            )
            logging.getLogger("optuna").setLevel(logging.WARNING)
            if not self.is_search:  # It would compose every job once more, to check it.
                vars(sweeper)["validate_batch_is_legal"] = lambda batch: None
            if only is None:
                sweeper.sweep(arguments=swept)
            else:
                vars(sweeper)["launcher"].launch([self._lines[n] for n in only], only.start)
        callbacks.on_multirun_end(config=master, config_name=ROOT)

    def _foreseen(self) -> list[Sequence[str]]:
        """Return what each job sweeps. A search gets jobs that try all its values between them."""
        axes = [
            [f"{key}={value}" for value in self._values(override)]
            for key, override in zip(self.keys, self._swept, strict=True)
        ]
        if not self.is_search:
            return list(product(*axes))
        probes = range(max(map(len, axes), default=1))
        return [[axis[probe % len(axis)] for axis in axes] for probe in probes]

    def _values(self, override: Override) -> list[str]:
        key, span = override.get_key_element(), override.value()
        if isinstance(span, IntervalSweep):
            if not self.is_search:
                raise InputError(
                    f"{key}: an interval needs hydra/sweeper=optuna. Or list the values to try."
                )
            # A draw from real numbers never falls on an end, which a setting may not allow.
            start, end = cast(float, span.start), cast(float, span.end)
            inset = (end - start) / 1000 if isinstance(start, float) else 0
            return [str(start + inset), str(end - inset)]
        if not (values := list(override.sweep_string_iterator())):
            raise InputError(f"{key}: there is no value to sweep over.")
        is_long = self.is_search and override.is_range_sweep() and len(values) > _MOST_PROBES
        return [values[0], values[-1]] if is_long else values


def _in_force(overrides: list[Override]) -> list[Override]:
    """Drop an override whose key is given again, but not one that adds or removes an entry."""
    kept: dict[object, Override] = {}
    for index, override in enumerate(overrides):
        key, sign = override.key_or_group, str(override.input_line)[0]
        is_entry = sign == "~" or (sign == "+" and key in (*COLLECTIONS, "data", "data.path"))
        if is_entry and override.is_sweep_override() and (sign + key) in kept:
            raise InputError(f"{sign}{key} is swept twice. List its values once.")
        slot = key if not is_entry else sign + key if override.is_sweep_override() else index
        kept[slot] = override
    return list(kept.values())


def _task(vault: Vault, fixed: int, work: Work, sign: int, composed: DictConfig) -> float:
    hydra = HydraConfig.get()
    lines = plain(hydra.overrides.task)

    def resolve() -> Job:
        return make_job(vault.opened(composed, lines), vault.folders)

    return sign * work(Variant(hydra.job.num, _differs(vault, lines[fixed:]), resolve))


def _composed(vault: Vault, fixed: Sequence[str], swept: Sequence[str], number: int) -> Job:
    lines = [*fixed, *swept]
    with quoting_no_secret(list(map(vault.reveal, lines))), composition_errors():
        config = vault.load_configuration(ROOT, lines, RunMode.RUN)
        config.hydra.job.num = config.hydra.job.id = number
        HydraConfig.instance().set_config(config)  # For `${hydra:...}`.
        return make_job(vault.opened(config, lines), vault.folders)


def _differs(vault: Vault, lines: Sequence[str]) -> dict[str, str]:
    """Return the values with no quotes around them, and no secret."""
    shown = {}
    for line in map(vault.reveal, lines):
        key, value = line.partition("=")[0], parse(line).value()
        if isinstance(value, bool):  # Hydra spells it as Python does.
            value = str(value).lower()
        shown[key] = public(f"{key}={value}" if isinstance(value, str) else line).partition("=")[2]
    return shown


def _direction(maximise: bool) -> str:
    return "maximize" if maximise else "minimize"
