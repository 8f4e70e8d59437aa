"""Hydra's access to group files, which are read by the same rules as recipes."""

import pickle
import posixpath
from collections.abc import Sequence
from copy import copy
from pathlib import Path
from typing import Any, Self, cast

from hydra._internal.config_repository import ConfigRepository
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.default_element import ConfigDefault
from hydra.plugins.config_source import ConfigResult, ConfigSource
from omegaconf import OmegaConf

from evalflow.errors import InputError
from evalflow.judges import JUDGES
from evalflow.recipe.files import SUFFIXES, located
from evalflow.recipe.layer import GROUPS, expanded
from evalflow.recipe.presets import PRESET_GROUPS
from evalflow.recipe.reading import checked, read_yaml, take_defaults
from evalflow.recipe.text import with_literal_prose

# Every job needs a fresh copy of these, and unpickling is far quicker than parsing or copying.
_HYDRAS_OWN: dict[str, bytes] = {}


class GroupFiles(ConfigRepository):
    def __init__(self, search_path: ConfigSearchPath, folders: Sequence[Path]) -> None:
        super().__init__(search_path)
        self.folders = folders

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Hydra copies it for each composition, only to replace its list of sources."""
        return copy(self)

    def load_config(self, config_path: str, within: tuple[Path, ...] = ()) -> ConfigResult | None:
        """`within` holds the files whose defaults led to this one."""
        files = (folder / f"{config_path}{end}" for folder in self.folders for end in SUFFIXES)
        if (file := next(filter(Path.is_file, files), None)) is None:
            return self._elsewhere(config_path)
        if file.suffix == ".yml":
            raise InputError(f"Hydra reads only .yaml files: rename {file} to {file.stem}.yaml.")
        if file in within:
            raise InputError(f"{file} builds on itself through its defaults.")
        group = posixpath.dirname(config_path)
        result = self._read(config_path, file, group)
        for default in result.defaults_list or ():
            if isinstance(default, ConfigDefault) and not default.is_self():
                included = posixpath.join(group, str(default.path)).lstrip("/")
                self.load_config(included.removesuffix(".yaml"), (*within, file))
        return result

    def _elsewhere(self, config_path: str) -> ConfigResult | None:
        if config_path not in _HYDRAS_OWN:
            result = super().load_config(config_path)
            if result is None or result.provider != "hydra":
                return result
            _HYDRAS_OWN[config_path] = pickle.dumps(result)
        return cast(ConfigResult, pickle.loads(_HYDRAS_OWN[config_path]))

    def _read(self, config_path: str, file: Path, group: str) -> ConfigResult:
        content = read_yaml(file)
        header = ConfigSource._get_header_dict(file.read_text("utf-8-sig")[:512])
        top, is_nested, _ = group.partition("/")
        if is_nested and top in GROUPS:  # A subfolder only keeps a group's options tidy.
            header["package"] = header["package"] or top
        package = header["package"] or group.replace("/", ".") or "_global_"
        defaults = take_defaults(content, file)
        # As in a recipe, `name: ollama` builds on that preset.
        if package in PRESET_GROUPS and content.get("name") not in (None, file.stem, *JUDGES):
            defaults = [f"/{package}/{content.pop('name')}@_here_", *defaults]
        elif package == "target" and content.get("name") is not None:
            del content["name"]
        whole = content if package == "_global_" else {package: content}
        whole = located(expanded(checked(with_literal_prose(whole), file)), file, self.folders)
        return ConfigResult(
            provider="main",
            path=f"file://{next(folder for folder in self.folders if file.is_relative_to(folder))}",
            config=OmegaConf.create(whole if package == "_global_" else whole[package]),
            header=header,
            defaults_list=self._create_defaults_list(config_path, OmegaConf.create(defaults)),
        )
