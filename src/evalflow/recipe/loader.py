"""The layer in front of Hydra's composition.

Each job's recipe is flattened into Hydra's config store and its choices become group overrides.
Hydra then composes as it always does, for a single run, a sweep or `--cfg job` alike.
"""

import threading
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.defaults_list import DefaultsList
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from evalflow.errors import suggest
from evalflow.recipe.adjust import (
    add_files,
    drop_orphan_gates,
    expand_short_forms,
    share_data_settings,
)
from evalflow.recipe.command_line import CommandLine
from evalflow.recipe.files import options, read_recipe, stopped_recipe
from evalflow.recipe.layer import COLLECTIONS, GROUPS, Layer
from evalflow.recipe.metric_judges import complete_metric_judges
from evalflow.recipe.overrides import parse
from evalflow.recipe.plain import section
from evalflow.recipe.repository import GroupFiles
from evalflow.recipe.text import literal

# Not "config": the conf/ folder of a user's own Hydra application would shadow it.
ROOT = "evalflow"
# Where composition leaves its problems and notes, to be reported with those found later.
REMARKS = "_evalflow_remarks"
_EXAMPLE = "example"
_FLATTENED = "_flattened"
_NOT_AN_OPTION = {
    "datasets": " A file's path goes in data.",
    "judge": " A model's name goes in judge.model.",
    "target": " Your own goes in target.model, target.url or target.function.",
}
# The store is global, and threads must not compose each other's recipes.
_STORE_LOCK = threading.Lock()


class RecipeLoader(ConfigLoaderImpl):
    """Composes from `folders`, of which the first that has a file wins."""

    def __init__(self, folders: Sequence[Path]) -> None:
        search_path = create_config_search_path(None)
        for folder in folders:
            search_path.prepend("main", f"file://{folder}", SearchPathQuery(provider="schema"))
        super().__init__(search_path)
        self.folders = folders
        self.repository = GroupFiles(search_path, folders)

    def load_configuration(
        self,
        config_name: str | None,
        overrides: list[str],
        run_mode: RunMode,
        from_shell: bool = True,
        validate_sweep_overrides: bool = True,
    ) -> DictConfig:
        parsed = [parse(override) for override in overrides]
        self.validate_sweep_overrides_legal(parsed, run_mode, from_shell)
        own = [override for override in parsed if not override.is_hydra_override()]
        for_hydra = [str(o.input_line) for o in parsed if o.is_hydra_override()]

        typed = CommandLine.of([override for override in own if not override.is_sweep_override()])
        config = self.compose_job(config_name, typed, for_hydra)
        # Sweepers and launchers compose each job again from what was typed.
        config.hydra.overrides.task = [override.input_line for override in own]
        config.hydra.overrides.hydra = for_hydra
        return config

    def compute_defaults_list(
        self, config_name: str | None, overrides: list[str], run_mode: RunMode
    ) -> DefaultsList:
        """What `--info` lists."""
        for_hydra = [line for line in overrides if parse(line).is_hydra_override()]
        typed = CommandLine.of([parse(line) for line in overrides if line not in for_hydra])
        _, chosen = self._flatten(config_name, self._layers(typed), typed)
        return super().compute_defaults_list(config_name, [*chosen, *for_hydra], run_mode)

    def compose_job(self, root: str | None, typed: CommandLine, for_hydra: list[str]) -> DictConfig:
        layers = self._layers(typed)
        config = self._compose(root, layers, typed, for_hydra)
        with open_dict(config):
            expand_short_forms(config)
            add_files(config, typed.files)
            share_data_settings(config)
            judges, read = options("judge", self.folders), cache(partial(self._judge, root))
            notes = complete_metric_judges(config, typed, judges, read)
            if layers:
                as_written = cache(partial(self._compose, root, layers, CommandLine(), []))
                notes += drop_orphan_gates(config, as_written, typed)
            remarks = {"problems": typed.problems, "notes": notes}
            config[REMARKS] = {kind: list(map(literal, said)) for kind, said in remarks.items()}
        return config

    def _judge(self, root: str | None, name: str) -> dict[str, Any]:
        """Return the settings of a judge that only some metrics use."""
        chosen = [_choice("judge", [name])]
        return section(super().load_configuration(root, chosen, RunMode.RUN), "judge")

    def _layers(self, typed: CommandLine) -> list[Layer]:
        recipe = typed.recipe
        if recipe is None and "datasets" not in typed.replacing.choices:
            recipe = stopped_recipe(typed.resume) if typed.resume else _EXAMPLE
        if not recipe:
            return []
        named = Layer(settings={"name": literal(Path(recipe).stem)})
        return [named, *read_recipe(recipe, self.folders)]

    def _compose(
        self, root: str | None, layers: list[Layer], typed: CommandLine, for_hydra: list[str]
    ) -> DictConfig:
        settings, chosen = self._flatten(root, layers, typed)
        with _STORE_LOCK:
            ConfigStore.instance().store(_FLATTENED, settings, group="recipe", package="_global_")
            # In a launcher's worker this loader arrives holding a stale copy of the store.
            self.repository.initialize_sources(self.config_search_path)
            return super().load_configuration(
                root, [*chosen, *typed.edits, *for_hydra], RunMode.RUN
            )

    def _flatten(
        self, root: str | None, layers: list[Layer], typed: CommandLine
    ) -> tuple[DictConfig, list[str]]:
        """Return the settings of all the layers, and the overrides that make their choices."""
        choices: dict[str, list[str]] = {}
        added: dict[str, list[str]] = {}
        settings = OmegaConf.create()
        for layer in [*layers, typed.replacing, typed.adding]:
            for group, names in layer.choices.items():
                settings.pop(group, None)
                choices[group], added[group] = names, []
            for group, names in layer.additions.items():
                added.setdefault(group, []).extend(names)
                for name in self._options(group, names, settings, typed):
                    option = super().load_configuration(root, [_choice(group, [name])], RunMode.RUN)
                    settings.merge_with(OmegaConf.masked_copy(option, group))
            settings.merge_with(layer.settings)
            if layer is not typed.adding:  # Entries written in a recipe replace the default ones.
                choices = {group: [] for group in COLLECTIONS if group in layer.settings} | choices

        overrides = [f"recipe={_FLATTENED}"]
        for group, names in choices.items():
            known = self._options(group, names, settings, typed)
            if known or group in COLLECTIONS:
                overrides.append(_choice(group, known))
        for group, names in typed.removing.items():
            for name in names:
                if name in choices.get(group, []) + added.get(group, []):
                    continue  # It was left out above.
                if name not in options(group, self.folders):
                    overrides.append(f"~{group}.{name}")
                elif group not in choices:  # Only the root config can have chosen it.
                    overrides.append(f"~{group}={name}")
                else:
                    typed.problems.append(f"~{group}={name}: the recipe does not use '{name}'.")
        return settings, overrides

    def _options(
        self, group: str, names: list[str], settings: DictConfig, typed: CommandLine
    ) -> list[str]:
        """Return the names that the group offers. Under `metrics`, any other is one metric's."""
        offered = options(group, self.folders) if group in GROUPS else self.get_group_options(group)
        if not offered and group not in GROUPS:
            hint = suggest(group, [*GROUPS, "recipe"])
            typed.problems.append(f"defaults: there is no group '{group}'. {hint}")
            return []
        if not names and group in GROUPS and group not in COLLECTIONS:
            typed.problems.append(f"{group}: choose one. Available: {', '.join(offered)}.")
        names = [name for name in names if name not in typed.removing.get(group, ())]
        for name in [name for name in names if name not in offered]:
            if group == "metrics" and "/" not in name:
                settings.merge_with({group: {name: {}}})
            else:
                hint = suggest(name, offered) + _NOT_AN_OPTION.get(group, "")
                typed.problems.append(f"{group}: there is no option named '{name}'. {hint}")
        return [name for name in names if name in offered]


def _choice(group: str, names: list[str]) -> str:
    quoted = ",".join(f"'{name}'" for name in names)
    return f"{group}=[{quoted}]" if group in COLLECTIONS or len(names) > 1 else f"{group}={quoted}"
