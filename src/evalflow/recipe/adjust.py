"""Finish a composed config in place. Parts of the wrong shape are left for validation to report."""

from collections.abc import Callable
from typing import Any

from omegaconf import DictConfig, OmegaConf

from evalflow.recipe.command_line import CommandLine
from evalflow.recipe.layer import expanded, named_by_file
from evalflow.recipe.plain import section, written


def add_files(config: DictConfig, files: list[Any]) -> None:
    """`+data=FILE` is one more dataset, whatever the others are called."""
    datasets = section(config, "datasets")
    taken = [
        name for name, entry in datasets.items() if isinstance(entry, dict) and "path" in entry
    ]
    for name, entry in named_by_file(files, taken).items():
        OmegaConf.update(config, f"datasets[{name}]", entry, force_add=True)


def expand_short_forms(config: DictConfig) -> None:
    """Overrides such as `datasets.tickets=FILE` and `plugins=FILE` are short forms too."""
    short = {key: written(config, key) for key in ("datasets", "plugins") if key in config}
    for key, value in expanded(short).items():
        config[key] = value


def share_data_settings(config: DictConfig) -> None:
    """`data.sample=50` is a setting for every dataset."""
    if isinstance(shared := config.pop("data", None), DictConfig):
        for name in section(config, "datasets"):
            OmegaConf.update(config, f"datasets[{name}]", shared, force_add=True)


def drop_orphan_gates(
    config: DictConfig, as_written: Callable[[], DictConfig], typed: CommandLine
) -> list[str]:
    """Set aside gates on what the command line took out of the recipe. Return a note for each."""

    def was_taken_out(group: str, name: str) -> bool:
        return name not in section(config, group) and name in section(as_written(), group)

    typed_gates = {name.partition(".")[0] for name in typed.adding.settings.get("thresholds", {})}
    notes = []
    for address, threshold in section(config, "thresholds").items():
        metric = str(address).partition(".")[0]
        if metric not in typed_gates and was_taken_out("metrics", metric):
            del config.thresholds[address]
            notes.append(f"The threshold on {address} does not apply: this run has other metrics.")
        elif isinstance(threshold, dict) and isinstance(own := threshold.get("datasets"), dict):
            for name in [name for name in own if was_taken_out("datasets", str(name))]:
                config.thresholds[address].datasets[name] = None
                notes.append(f"The threshold on {address} for {name} does not apply to this data.")
    return notes
