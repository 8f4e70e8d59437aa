"""Find metrics by name: entry points (the built-in ones among them) and users' own files."""

import hashlib
import inspect
import sys
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from evalflow.errors import InputError, describe
from evalflow.metrics.base import Metric, ModelMetric
from evalflow.metrics.function import FunctionMetric

ENTRY_POINT_GROUP = "evalflow.metrics"
# The variable in which a file's module keeps the digest of the source that it ran.
SOURCE_DIGEST = "__evalflow_source__"


class _Entry(NamedTuple):
    origin: str
    load: Callable[[], Any]


class Registry:
    """Every metric that a recipe can name. One is imported only when it is asked for."""

    def __init__(self) -> None:
        self._entries: dict[str, list[_Entry]] = defaultdict(list)
        for point in entry_points(group=ENTRY_POINT_GROUP):
            origin = point.dist.name if point.dist else point.value
            self._entries[point.name].append(_Entry(origin, point.load))

    def add_file(self, path: Path) -> None:
        """Register each public function, and `ModelMetric` class, that the file defines."""
        if not path.is_file() or path.suffix != ".py":
            raise InputError(f"plugins: there is no Python file {path}.")
        with blamed_on(f"plugins: {path}", path):
            module = import_file(path)
        for name, found in vars(module).items():
            is_metric = inspect.isfunction(inspect.unwrap(found)) or _is_metric_class(found)
            if is_metric and not name.startswith("_") and found.__module__ == module.__name__:
                self.add(getattr(found, "name", name), found, origin=str(path))

    def add(self, name: str, definition: Any, origin: str) -> None:
        """Register a function or a `ModelMetric` class."""
        self._entries[name].append(_Entry(origin, lambda: definition))

    @property
    def names(self) -> list[str]:
        return sorted(self._entries)

    def origin(self, name: str) -> str:
        return self._entries[name][0].origin

    def load(self, name: str) -> Metric[Any]:
        entry, *others = self._entries[name]
        if others:
            raise InputError(
                f"metric '{name}' is defined by both {entry.origin} and {others[0].origin}. "
                "Rename one of them."
            )
        with blamed_on(f"metric '{name}' from {entry.origin}"):
            definition = entry.load()
            found: Metric[Any] = (
                definition() if _is_metric_class(definition) else FunctionMetric(definition)
            )
            found.check_declarations()
        return found


def _is_metric_class(found: object) -> bool:
    return inspect.isclass(found) and issubclass(found, ModelMetric)


def import_file(path: Path) -> ModuleType:
    """Run a user's Python file, and return it as a module."""
    # A name of its own, so that a file called metrics.py or json.py shadows nothing.
    name = f"evalflow_plugin_{hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path.resolve())
    # As for a script, the modules beside it can be imported.
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    # Compiled afresh: cached bytecode misses an edit made within a second of the last run.
    source = path.read_bytes()
    setattr(module, SOURCE_DIGEST, hashlib.sha256(source).hexdigest())
    exec(compile(source, str(path), "exec"), vars(module))
    return module


@contextmanager
def blamed_on(subject: str, path: Path | None = None) -> Iterator[None]:
    """Turn whatever a user's code raises into an `InputError`, with its line in `path`."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        raise InputError(
            f"{subject}{''.join(lines[-1:])} could not be loaded: {describe(error)}"
        ) from error
