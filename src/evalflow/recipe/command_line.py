"""Sort one job's overrides by what each does to the recipe."""

import re
from dataclasses import dataclass, field
from typing import Any, Self

from hydra.core.override_parser.types import Override
from omegaconf import OmegaConf

from evalflow.errors import suggest
from evalflow.recipe.layer import COLLECTIONS, GROUPS, Layer, is_choice, listed
from evalflow.recipe.overrides import nested
from evalflow.recipe.plain import merged, plain
from evalflow.recipe.presets import PRESET_GROUPS, names_preset
from evalflow.recipe.schema import Recipe

_TOP_LEVEL = (*Recipe.model_fields, "data", "recipe")


@dataclass
class CommandLine:
    recipe: str | None = None
    # The folder of a stopped run, which is also one of the edits.
    resume: str | None = None
    # `metrics=safety`
    replacing: Layer = field(default_factory=Layer)
    # `+metrics=safety`, rules for thresholds, and metrics' own judges
    adding: Layer = field(default_factory=Layer)
    # `+data=more.csv`
    files: list[Any] = field(default_factory=list)
    # `~metrics=safety`
    removing: dict[str, list[str]] = field(default_factory=dict)
    # `judge.models_dir=x` and `~metrics.clarity`, which Hydra applies last
    edits: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, overrides: list[Override]) -> Self:
        typed = cls()
        rules = OmegaConf.create()
        judges = []
        for override in overrides:
            key, value, line = override.key_or_group, override.value(), str(override.input_line)
            top, *rest = key.split(".")
            key = "data" if key == "data.path" else key
            key = top if top in PRESET_GROUPS and rest == ["name"] else key
            is_collection = key in (*COLLECTIONS, "data")
            if top not in _TOP_LEVEL:
                typed.problems.append(f"{top}: unknown key. {suggest(top, _TOP_LEVEL)}")
            elif override.is_delete():
                typed._remove(key, value, line)
            elif key == "recipe":
                typed.recipe = str(value or "").replace("\\${", "${")
            elif key == "data" and line.startswith("+"):
                typed.files += listed(value)
            elif is_collection and line.startswith("+"):
                typed.adding.choose(key, value, add=True)
            elif is_collection or is_choice(key, value):
                typed.replacing.choose(key, "none" if (key, value) == ("target", None) else value)
            elif top == "metrics" and "judge" in (entry := nested(rest[1:], value)):
                judges.append((rest[0], entry))
            elif top == "thresholds":  # Their names hold dots, which Hydra would take for nesting.
                OmegaConf.update(rules, key, value)
            else:  # A setting needs no "+": validation catches a misspelt one.
                typed.edits.append(f"++{line.lstrip('+')}")
            if key == "resume" and value:
                typed.resume = str(value).replace("\\${", "${")
        if rules:
            typed.adding.choose("thresholds", plain(rules.thresholds), add=True)
        # Choices first, so that the order in which they and their settings are typed is free.
        for name, entry in sorted(judges, key=lambda said: _is_setting(said[1]["judge"])):
            typed.adding.merge({"metrics": {name: entry}})
        return typed

    def metric_entry(self, name: str) -> dict[str, Any]:
        """Return what was typed about one metric, as opposed to what the recipe says."""
        said = (layer.settings.get("metrics", {}) for layer in (self.replacing, self.adding))
        entries = [metrics[name] for metrics in said if isinstance(metrics.get(name), dict)]
        return merged(*entries)

    def _remove(self, key: str, value: Any, line: str) -> None:
        if key in COLLECTIONS and value is None:
            self.replacing.choose(key, [])
        elif key in COLLECTIONS:
            self.removing.setdefault(key, []).extend(map(str, listed(value)))
        elif key == "data":
            self.problems.append(f"{line}: remove a dataset by its name, as in ~datasets.NAME.")
        elif key == "target":
            self.replacing.choose(key, "none")
        elif own := re.fullmatch(r"metrics\.([^.]+)\.judge", key):
            self.adding.merge({"metrics": {own[1]: {"judge": None}}})
        elif re.fullmatch(r"metrics\.[^.]+\.judge\..+", key):
            self.problems.append(f"{line}: choose this judge again, or write {key}=null.")
        elif key in (*GROUPS, "recipe"):
            self.problems.append(f"{line}: {key} cannot be removed. Choose another: {key}=NAME.")
        else:
            self.edits.append(line)


def _is_setting(judge: Any) -> bool:
    return isinstance(judge, dict) and not names_preset(judge)
