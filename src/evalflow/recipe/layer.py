"""What one recipe, or the command line, says. A choice replaces; a setting merges."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalflow.analysis import flatten_sub_scores
from evalflow.errors import InputError
from evalflow.recipe.plain import merged
from evalflow.recipe.presets import PRESET_GROUPS, names_preset, with_choice_apart

# Groups whose options are named entries, of which a run may have several.
COLLECTIONS = ("datasets", "metrics", "thresholds")
GROUPS = (*COLLECTIONS, "analyzer", *PRESET_GROUPS, "engine", "tracking")


@dataclass
class Layer:
    # Options that replace what earlier layers say about their group, and options on top of it.
    choices: dict[str, list[str]] = field(default_factory=dict)
    additions: dict[str, list[str]] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)

    def choose(self, group: str, value: Any, add: bool = False) -> None:
        """Record a choice: an option, or a list of options and inline entries."""
        items = listed(value)
        if group in PRESET_GROUPS and names_preset(value):
            items = [value["name"], {key: value[key] for key in value if key != "name"}]
        if group == "data":
            group, items = "datasets", [named_by_file(items)]
        if not add:
            self.choices[group] = []
            self.settings.pop(group, None)
        for item in items:
            if isinstance(item, dict):
                self.merge({group: item})
            else:
                (self.additions if add else self.choices).setdefault(group, []).append(str(item))

    def merge(self, settings: dict[str, Any]) -> None:
        self.settings = merged(self.settings, expanded(settings))


def is_choice(key: str, value: Any) -> bool:
    """Tell `judge: ollama` and `judge: {name: ollama}` from a setting: `judge: {model: x}`."""
    is_preset = key in PRESET_GROUPS and names_preset(value)
    return is_preset or (key in GROUPS and not isinstance(value, dict))


def listed(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]


def named_by_file(files: list[Any], taken: Collection[str] = ()) -> dict[str, Any]:
    """Return a dataset for each file, numbering a name that is in use."""
    datasets: dict[str, Any] = {}
    for file in files:
        entry = file if isinstance(file, dict) else {"path": str(file)}
        if "path" not in entry:
            raise InputError(
                "data: there is no path. It names files, and replaces the datasets. To change one "
                "that exists, write 'datasets: {NAME: {sample: 1}}', or pass data.sample=1."
            )
        stem = _stem(Path(str(entry["path"])))
        name, number = stem, 1
        while name in datasets or name in taken:
            number += 1
            name = f"{stem}_{number}"
        datasets[name] = entry
    return datasets


def _stem(path: Path) -> str:
    """`chats.jsonl.gz`, `chats-*.csv` and `chats/**/*.csv` are all `chats`."""
    names = [Path(re.sub(r"(?i)\.gz$", "", path.name)).stem]
    if not os.path.exists(path):  # It may be a glob.
        names = [re.sub(r"[*?]|\[.+?\]", "", name) for name in (*names, *path.parent.parts[::-1])]
    stems = (re.sub(r"[^\w-]+", "_", name).strip("_-")[:56] for name in names)
    return next(filter(None, stems), "data")


def expanded(settings: dict[str, Any]) -> dict[str, Any]:
    """Give each short form one spelling, so that a later layer merges into it."""
    long = dict(settings)
    if isinstance(datasets := settings.get("datasets"), dict):
        long["datasets"] = {
            str(name): {"path": entry} if isinstance(entry, str) else entry
            for name, entry in datasets.items()
        }
    if isinstance(metrics := settings.get("metrics"), dict):
        long["metrics"] = {
            name: {} if entry is None else with_choice_apart(entry)
            for name, entry in metrics.items()
        }
    if "thresholds" in settings:
        long["thresholds"] = flatten_sub_scores(settings["thresholds"])
    if "plugins" in settings:
        long["plugins"] = listed(settings["plugins"])
    return long
