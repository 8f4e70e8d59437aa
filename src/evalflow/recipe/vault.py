"""Keep secrets from Hydra, whose sweepers and launchers log and save what they are given."""

import re
from collections.abc import Sequence
from pathlib import Path

from hydra.types import RunMode
from omegaconf import DictConfig, open_dict

from evalflow.recipe.loader import ROOT, RecipeLoader
from evalflow.recipe.overrides import parse, public, typed_secrets
from evalflow.recipe.plain import plain
from evalflow.redaction import public_recipe

_STAND_IN = re.compile(r"evalflow_secret_(\d+)")
_HAS_SECRETS = "_evalflow_has_secrets"


class Vault(RecipeLoader):
    """A loader that takes overrides with stand-ins for secrets, and gives configs without them."""

    def __init__(self, folders: Sequence[Path]) -> None:
        super().__init__(folders)
        self.secrets: list[str] = []
        self._values: list[str] = []
        self._ready: dict[tuple[str, ...], DictConfig] = {}

    def hide(self, line: str) -> str:
        override = parse(line)
        self.secrets += typed_secrets(line)
        if public(line) == line or override.is_hydra_override():
            return line
        key, _, value = line.partition("=")
        values = override.sweep_string_iterator() if override.is_discrete_sweep() else [value]
        return f"{key}={','.join(map(self._stand_in, values))}"

    def reveal(self, line: str) -> str:
        return _STAND_IN.sub(lambda found: self._values[int(found[1])], line)

    def load_configuration(
        self,
        config_name: str | None,
        overrides: list[str],
        run_mode: RunMode,
        from_shell: bool = True,
        validate_sweep_overrides: bool = True,
    ) -> DictConfig:
        typed = list(map(self.reveal, overrides))
        if (config := self._ready.pop(tuple(overrides), None)) is not None:
            self.validate_sweep_overrides_legal(list(map(parse, typed)), run_mode, from_shell)
            return config
        config = super().load_configuration(config_name, typed, run_mode, from_shell)
        task = [line for line in overrides if not parse(line).is_hydra_override()]
        config.hydra.overrides.task, config.hydra.job.override_dirname = task, ",".join(task)
        whole = {key: value for key, value in plain(config).items() if key != "hydra"}
        with open_dict(config):
            for key, value in public_recipe(whole).items():
                if value != whole[key]:
                    config[key], config[_HAS_SECRETS] = value, True
        if not validate_sweep_overrides:  # Hydra is finding the mode, and asks again to run it.
            self._ready[tuple(overrides)] = config
        return config

    def opened(self, config: DictConfig, overrides: Sequence[str]) -> DictConfig:
        """Return a job's config with its secrets."""
        if _HAS_SECRETS not in config:
            return config
        return super().load_configuration(ROOT, list(map(self.reveal, overrides)), RunMode.RUN)

    def _stand_in(self, value: str) -> str:
        self._values.append(value)
        return f"evalflow_secret_{len(self._values) - 1}"
