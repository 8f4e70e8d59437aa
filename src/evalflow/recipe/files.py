"""Find recipe files, and read each as a layer of choices and settings."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from evalflow.datasets import files_at
from evalflow.errors import InputError, suggest
from evalflow.recipe.layer import COLLECTIONS, Layer, is_choice
from evalflow.recipe.reading import checked, read_yaml, take_defaults
from evalflow.recipe.text import literal, with_literal_prose
from evalflow.store import RunFolder

_PACKAGE = Path(__file__).parents[1]
# A wheel carries conf/ inside the package; a checkout has it at the top.
SHIPPED = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
SUFFIXES = (".yaml", ".yml")
Exists = Callable[[Path], bool]


def config_folders(first: Path | None = None) -> list[Path]:
    """Return the folders to search, in order."""
    if first is not None and not first.is_dir():
        raise InputError(f"--config-dir: there is no folder {first}.")
    folders = [folder for folder in (first, Path("conf"), SHIPPED) if folder and folder.is_dir()]
    return list(dict.fromkeys(folder.resolve() for folder in folders))


def options(group: str, folders: Sequence[Path]) -> list[str]:
    """Return the names that the config folders offer for a group."""
    found = (path.relative_to(f / group) for f in folders for path in (f / group).rglob("*"))
    return sorted({path.with_suffix("").as_posix() for path in found if path.suffix in SUFFIXES})


def read_recipe(name: str, folders: Sequence[Path]) -> list[Layer]:
    """Return the layers of a recipe, given by name or path, with those it builds on first."""
    seen = set()

    def layers(name: str, included_by: tuple[Path, ...]) -> Iterator[Layer]:
        path = _find(name, folders, included_by[-1].parent if included_by else None)
        if path in included_by:
            raise InputError(f"{path} builds on itself through its defaults.")
        if path in seen:  # A shared base, applied again, would undo the changes made since.
            return
        seen.add(path)
        for part in _parts(path):
            if isinstance(part, Layer):
                part.settings = located(part.settings, path, folders)
                yield part
            else:
                yield from layers(part, (*included_by, path))

    return list(layers(name, ()))


def stopped_recipe(folder: str) -> str:
    """Return the path of the recipe with which a stopped run goes on."""
    path = Path(os.path.expanduser(folder), RunFolder.RESUME)
    if not _is_file(path):
        raise InputError(f"resume: {folder} is not the folder of a stopped run.")
    return str(path)


def located(settings: dict[str, Any], file: Path, folders: Sequence[Path]) -> dict[str, Any]:
    """Look for each path beside the file, then in the working directory, then in `folders`."""

    def find(path: str, exists: Exists) -> str:
        places = () if "${" in path else (file.parent, Path(), *folders)
        return next((literal(str(at / path)) for at in places if exists(at / path)), path)

    return with_paths(settings, find)


def with_paths(settings: dict[str, Any], find: Callable[[str, Exists], str]) -> dict[str, Any]:
    """Return the settings with `find` applied to whatever may be a path."""

    def found_at(path: Any, exists: Exists = _is_file) -> Any:
        return find(path, exists) if isinstance(path, str) else path

    def with_found(entry: Any, *keys: str) -> Any:
        if not isinstance(entry, dict):
            return entry
        return entry | {
            key: found_at(entry[key], names_files if key == "path" else _is_file)
            for key in keys
            if key in entry
        }

    found = dict(settings)
    for group, keys in [("datasets", ["path"]), ("metrics", ["rubric", "calibration"])]:
        if isinstance(entries := settings.get(group), dict):
            found[group] = {name: with_found(entry, *keys) for name, entry in entries.items()}
    if "plugins" in settings:
        found["plugins"] = list(map(found_at, settings["plugins"]))
    if isinstance(target := settings.get("target"), dict):
        found["target"] = with_found(target, "prompt", "system")
        source, _, function = str(target.get("function")).rpartition(":")
        if source.endswith(".py"):
            found["target"]["function"] = f"{found_at(source)}:{function}"
    return found


def names_files(path: Path) -> bool:
    """Tell whether it is a file, or a glob that matches one."""
    try:
        return bool(files_at(path))
    except InputError, ValueError:
        return False


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113  Path.is_file raises on a long rubric.


def _parts(path: Path) -> Iterator[Layer | str]:
    """Yield what one file says, in order: its layers, and the names of other recipes."""
    content = checked(with_literal_prose(read_yaml(path)), path)
    defaults = take_defaults(content, path)
    if "data" in content and "datasets" in content:
        raise InputError(f"{path} has both data and datasets. List every file under datasets.")
    named: set[str] = set()

    def choice(key: str, value: Any) -> Layer:
        # One file never drops what it has itself said about a group.
        group = "datasets" if key == "data" else key
        if group in named and group not in COLLECTIONS:
            raise InputError(f"{path} chooses {group} twice. Keep one.")
        layer = Layer()
        layer.choose(key, value, add=group in named)
        named.add(group)
        return layer

    for entry in defaults if "_self_" in defaults else [*defaults, "_self_"]:
        if entry != "_self_":
            for key, value in (entry if isinstance(entry, dict) else {"recipe": entry}).items():
                group = str(key).removeprefix("override ").strip("/ ")
                yield str(value) if group == "recipe" else choice(group, value)
            continue
        own = Layer()
        for key, value in content.items():
            if key != "data" and not is_choice(key, value):
                own.merge({key: value})
            elif value is not None:  # A key with nothing under it says nothing.
                yield choice(key, value)
        named.update(own.settings.keys() & COLLECTIONS)
        yield own


def _find(name: str, folders: Sequence[Path], beside: Path | None) -> Path:
    places = [*filter(None, [beside]), *(folder / "recipe" for folder in folders), Path()]
    if name.endswith(SUFFIXES):
        candidates = [place / os.path.expanduser(name) for place in [beside or Path(), *places]]
    else:
        candidates = [place / f"{name}{end}" for place in places for end in SUFFIXES]
    for candidate in candidates:
        if candidate.is_file():
            return candidate.resolve()
    raise InputError(
        f"recipe: '{name}' is neither a YAML file nor a recipe in conf/recipe. "
        + suggest(name, options("recipe", folders))
    )
