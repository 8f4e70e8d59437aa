"""Find the function that a recipe names, and name the one that a program passes."""

import importlib
import inspect
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from evalflow.errors import InputError, no_file, suggest
from evalflow.metrics import blamed_on, import_file

Function = Callable[..., Any]

# Where an object lies in memory, which differs from one process to the next.
_ADDRESS = re.compile(r" at 0x\w+")


def name_of(function: str | Function) -> str:
    """Return the `module:name` under which a saved recipe can find it again, if any can."""
    if isinstance(function, str):
        return function
    if isinstance(function, partial):
        return f"{name_of(function.func)}.<partial>"
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{named.__module__}:{named.__qualname__}"


def state_of(function: Function) -> list[Any]:
    """Return what tells apart functions of one name: source, bound arguments and the text in reach.

    That text is often a prompt or a model's name. Numbers and lists are left out, since they
    often count or log the calls.
    """
    if isinstance(function, partial):
        bound = [function.args, function.keywords]
        return [state_of(function.func), _ADDRESS.sub("", repr(bound))]
    owner, function = getattr(function, "__self__", function), inspect.unwrap(function)
    source, reached = None, dict(getattr(owner, "__dict__", {}))
    with suppress(OSError, TypeError):
        source = inspect.getsource(function)
    with suppress(TypeError, ValueError):
        variables = inspect.getclosurevars(function)
        reached |= {**variables.globals, **variables.nonlocals}
    return [source, sorted(item for item in reached.items() if isinstance(item[1], str))]


def _checked(given: Any) -> Any:
    if callable(given):
        return given
    place, _, name = given.rpartition(":") if isinstance(given, str) else ("", "", "")
    if not place or not name or "\\" in name:
        raise ValueError("should be FILE.py:NAME or MODULE:NAME, as in app.py:answer.")
    # Absolute, so that the saved recipe runs again from any folder.
    return f"{Path(os.path.expanduser(place)).absolute()}:{name}" if _is_file(place) else given


FunctionOrName = Annotated[str | Function, PlainValidator(_checked), PlainSerializer(name_of)]


def load_function(given: str | Function) -> Function:
    if not isinstance(given, str):
        return given
    place, _, name = given.rpartition(":")
    if place == "__main__" or "<" in name:
        raise InputError(
            f"target.function: {given} was passed by a program, and cannot be imported. "
            "Pass it to evalflow.run again, or set target.function=FILE.py:NAME."
        )
    found: Any = _module(place)
    for part in name.split("."):
        if not hasattr(found, part):
            others = [key for key in dir(found) if key[0] != "_" and callable(getattr(found, key))]
            raise InputError(f"target.function: {place} has no '{name}'. {suggest(part, others)}")
        found = getattr(found, part)
    function: Function = found
    if not callable(found):
        raise InputError(f"target.function: {given} is a {type(found).__name__}, not a function.")
    return function


def _is_file(place: str) -> bool:
    return place.endswith(".py")


def _module(place: str) -> Any:
    if _is_file(place):
        if not os.path.exists(place):
            raise InputError(f"target.function: {no_file(Path(place))}")
        with blamed_on(f"target.function: {place}", Path(place)):
            return import_file(Path(place))
    # Unlike `python -m`, an installed command does not look in the working directory.
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
    with blamed_on(f"target.function: {place}"):
        return importlib.import_module(place)
