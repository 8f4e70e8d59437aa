"""Which code is a library's, and which libraries compute from their arguments alone."""

import asyncio
import io
import logging
import os
import signal
import sys
import sysconfig
import threading
import time
import warnings
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from itertools import accumulate
from pathlib import Path
from typing import Any

_PURE = frozenset(
    """
    __future__ abc array ast base64 binascii bisect builtins calendar cmath
    collections contextlib copy copyreg csv dataclasses datetime decimal difflib enum fnmatch
    fractions functools hashlib heapq html ipaddress itertools json keyword math numbers operator
    pathlib pprint re reprlib shlex sre statistics string struct textwrap tomllib types typing
    unicodedata urllib.parse zlib

    Levenshtein annotated_types bs4 editdistance emoji evalflow jiwer nltk.metrics nltk.stem.porter
    nltk.translate.bleu_score numpy pandas pydantic pydantic_core rapidfuzz regex rouge_score scipy
    sklearn.feature_extraction sklearn.metrics sqlparse typing_extensions unidecode yaml
    """.split()
)
# Those libraries' ways to files, the clock, chance and other code. Methods of these names count.
_OUTWARD = frozenset(
    """
    AsyncClient Client DataSource ExcelFile HDFStore bootstrap cwd eval exists fromfile fromregex
    genfromtxt glob home io is_dir is_file iterdir load loadtxt lstat memmap monte_carlo_test now
    open permutation_test random readlink rglob rvs sample stat today utcnow walk
    """.split()
)
# More of them, whose names are too common among users' own attributes.
_OUTWARD_IN_A_LIBRARY = ("__import__", "api", "datasets", "exec", "globals", "input")
# What only waits, logs, ends the process or puts a path together.
_HARMLESS = (
    *(time.sleep, asyncio.sleep, asyncio.gather, asyncio.to_thread, asyncio.Lock),
    *(asyncio.Semaphore, threading.Lock, threading.RLock, warnings.warn, logging.getLogger),
    *(logging.debug, logging.info, logging.warning, logging.error, logging.exception),
    *(sys.exit, os._exit, os.kill, os.getpid, os.fsync, os.makedirs, signal.raise_signal),
    *(os.path.join, os.path.dirname, os.path.basename, os.path.splitext, io.StringIO),
)
_HARMLESS_KINDS = (
    *(logging.Logger, signal.Signals, asyncio.Lock, asyncio.Semaphore, threading.Semaphore),
    *(type(threading.Lock()), type(threading.RLock())),
)
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()


def is_library(namespace: Mapping[str, Any]) -> bool:
    """Take a module's variables. Whatever is not installed is the user's own."""
    package = str(namespace.get("__name__")).partition(".")[0]
    if not (file := namespace.get("__file__")):
        return package in sys.stdlib_module_names
    return package == "evalflow" or (package != "__main__" and _is_installed(file))


@cache
def _is_installed(file: str) -> bool:
    path = Path(file).resolve()
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_packages or path.is_relative_to(_STANDARD_LIBRARY)


def is_pure(module: str, name: str = "") -> bool:
    path = [*module.split("."), name]
    # A compiled module has the name of the one that it serves, after an underscore.
    is_known = not _PURE.isdisjoint([path[0].lstrip("_"), *accumulate(path, "{}.{}".format)])
    return is_known and not any(leads_out(part) or part in _OUTWARD_IN_A_LIBRARY for part in path)


def leads_out(name: str) -> bool:
    return name in _OUTWARD or name.startswith("read_")


def is_harmless(value: object) -> bool:
    if isinstance(value, io.IOBase):
        return value in (sys.stdout, sys.stderr) or value.closed or not value.readable()
    return isinstance(value, _HARMLESS_KINDS) or any(value is known for known in _HARMLESS)


@cache
def versions(package: str) -> list[str]:
    """Return those of the distributions that provide an importable name."""
    if package in sys.stdlib_module_names or package == "evalflow":
        return []
    # The search reads every distribution's list of files, so the usual case goes first.
    with suppress(PackageNotFoundError):
        return [version(package)]
    return [version(name) for name in packages_distributions().get(package, ())]
