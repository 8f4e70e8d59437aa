"""Pack a metric for workers that cannot see this machine's files."""

import ast
import io
import os
import pickle
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from evalflow.engine.reach import imports, is_library
from evalflow.metrics import FunctionMetric, Metric, Request


class Source(NamedTuple):
    file: str
    code: bytes
    is_package: bool


@dataclass(frozen=True)
class Parcel:
    """A pickle, and by name each of the user's own modules that it may import."""

    content: bytes
    sources: dict[str, Source]
    # Those whose functions and classes went by value.
    copied: list[str]

    def holds(self, text: str) -> bool:
        parts = [self.content, *(source.code for source in self.sources.values())]
        return any(text.encode(errors="replace") in part for part in parts)


def pack(metric: Metric[Any], *more: object) -> Parcel:
    """The user's code goes by value, with the data that it refers to as it is now.

    If that holds something like a lock, its files go instead, and are run again on the worker.
    """
    definition: object = type(metric)
    if isinstance(metric, FunctionMetric):
        definition = copy(metric)
        vars(definition)["request"] = Request  # Requests arrive validated.
    own = [name for name, module in list(sys.modules.items()) if _is_own(name, module)]
    try:
        content, imported = dumps((definition, *more), own)
    except Exception:
        own = []
        content, imported = dumps((definition, *more), own)
    return Parcel(content, _sources(imported), own)


def dumps(value: object, copied: Iterable[str]) -> tuple[bytes, set[str]]:
    """Return a pickle, and the modules that loading it or running its code may import."""
    import cloudpickle

    imported: set[str] = set()
    modules = {name: sys.modules[name] for name in copied if name in sys.modules}

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, part: Any) -> Any:
            if part is os.environ:  # It must stand for the worker's, not carry ours.
                return getattr, (os, "environ")
            reduced = super().reducer_override(part)
            if isinstance(part, FunctionType) and reduced is not NotImplemented:
                package = part.__globals__.get("__package__")
                for statement in imports(part.__code__):
                    imported.update(_named(*statement, package))
            elif isinstance(part, ModuleType):
                imported.update({part.__name__} - modules.keys())
            elif reduced is NotImplemented and hasattr(part, "__qualname__"):
                imported.add(getattr(part, "__module__", None) or "builtins")
            return reduced

    added = modules.keys() - cloudpickle.list_registry_pickle_by_value()
    try:
        for name in added:
            cloudpickle.register_pickle_by_value(modules[name])
        Pickler(written := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    finally:
        for name in added:
            cloudpickle.unregister_pickle_by_value(modules[name])
    return written.getvalue(), imported


def _is_own(name: str, module: object) -> bool:
    if type(module) is not ModuleType or name == "__main__":  # A script goes by value anyway.
        return False
    variables = vars(module)
    is_source = str(variables.get("__file__")).endswith(".py")
    return is_source and variables.get("__name__") == name and not is_library(variables)


def _sources(names: Iterable[str]) -> dict[str, Source]:
    """Follow imports through the user's own files, running none of them."""
    sources: dict[str, Source] = {}
    waiting, seen = list(names), {"", "__main__"}
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        file, folders = _locate(name)
        if file and file.endswith(".py") and not is_library({"__name__": name, "__file__": file}):
            sources[name] = source = Source(file, Path(file).read_bytes(), bool(folders))
            parent = name.rpartition(".")[0]
            waiting += [parent, *_imported_by_source(source.code, name if folders else parent)]
    for name, source in list(sources.items()):
        above = iter(Path(source.file).parents[source.is_package :])
        while name := name.rpartition(".")[0]:  # A folder with no __init__.py is a package too.
            sources.setdefault(name, Source(str(next(above) / "__init__.py"), b"", True))
    return sources


def _locate(name: str) -> tuple[str | None, list[str]]:
    """Return a module's file, and its folders if it is a package."""
    if module := sys.modules.get(name):
        return getattr(module, "__file__", None), list(getattr(module, "__path__", ()))
    parent, _, last = name.rpartition(".")
    spec = PathFinder.find_spec(last, _locate(parent)[1]) if parent else find_spec(name)
    return (spec.origin, list(spec.submodule_search_locations or ())) if spec else (None, [])


def _imported_by_source(source: bytes, package: str) -> Iterator[str]:
    with suppress(SyntaxError):  # Importing it will say so.
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                names = [alias.name for alias in node.names]
                yield from _named(node.module or "", names, node.level, package)


def _named(module: str, names: Any, level: int, package: str | None) -> Iterator[str]:
    """Any name taken from a package may be a module."""
    with suppress(ImportError):
        yield (module := resolve_name("." * level + module, package))
        yield from (f"{module}.{name}" for name in names or ())
