"""What `--cfg` and `--info` print: a checked config that holds no secret."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from hydra._internal.hydra import Hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from evalflow.errors import InputError, suggest
from evalflow.recipe.job import Job, make_job
from evalflow.recipe.loader import REMARKS, ROOT, RecipeLoader
from evalflow.recipe.overrides import public
from evalflow.recipe.plain import plain
from evalflow.redaction import public_recipe


class Display(Hydra):
    """Hydra for printing only. `check` raises if a job has a name wrong."""

    def __init__(self, folders: Sequence[Path], check: Callable[[Job], None]) -> None:
        super().__init__(ROOT, RecipeLoader(folders))
        self._folders, self._check = folders, check

    def show(self, overrides: list[str], part: str, package: str | None, resolve: bool) -> None:
        config = self.get_sanitized_cfg(self._checked(overrides), part)
        if resolve:
            OmegaConf.resolve(config)
        shown: Any = _public(config)
        for key in package.split(".") if package and package != "_global_" else ():
            keys = list(shown) if isinstance(shown, dict) else []
            if key not in keys:
                hint = suggest(key, map(str, keys))
                raise InputError(f"--package: the config has no '{package}'. {hint}")
            shown = shown[key]
        if isinstance(shown, dict | list):
            print(f"# @package {package}\n" if package else "", end="")
            shown = OmegaConf.to_yaml(shown).removesuffix("\n")
        print(shown)

    def describe(self, overrides: list[str], topic: str) -> None:
        self._checked(overrides)
        self.show_info(topic, ROOT, overrides)

    def _print_config_info(
        self, config_name: str | None, overrides: list[str], run_mode: RunMode = RunMode.RUN
    ) -> None:
        self._print_search_path(config_name, overrides)
        self._print_defaults_tree(config_name, overrides)
        self._print_defaults_list(config_name, overrides)
        self._log_header("Config", filler="*")
        self.show(overrides, "job", package=None, resolve=False)

    def _checked(self, overrides: list[str]) -> DictConfig:
        config = self.compose_config(ROOT, overrides, RunMode.RUN)
        HydraConfig.instance().set_config(config)
        OmegaConf.set_readonly(config.hydra, None)
        # Only these, so that a config which needs an absent variable can still be printed.
        self._check(make_job(config, self._folders, only=("plugins", REMARKS)))
        return config


def _public(config: DictConfig) -> dict[str, Any]:
    whole = plain(config)
    whole.pop(REMARKS, None)
    if hydra := whole.get("hydra"):
        typed = {kind: list(map(public, lines)) for kind, lines in hydra["overrides"].items()}
        hydra["overrides"], hydra["job"]["override_dirname"] = typed, ",".join(typed["task"])
    return public_recipe(whole)
