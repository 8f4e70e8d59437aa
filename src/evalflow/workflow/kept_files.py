"""Read and write the JSON files that users commit, merge and edit: baselines and calibrations."""

import json
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, ValidationError

from evalflow.errors import InputError
from evalflow.store import RunFolder


def read_file[File: BaseModel](
    kind: type[File], path: Path, mark: str, noun: str, command: str
) -> File:
    """`mark` is a key by which to know such a file, and `command` the one that writes it."""
    remedy = f"Write one with: evalflow {command} RUN --out FILE"
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        where = f" (line {error.lineno})" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"{path} is damaged, or not a {noun}{where}. {remedy}") from None
    if not isinstance(content, dict) or mark not in content:
        raise InputError(f"{path} is not a {noun}. {remedy}")
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        why = first["msg"].removeprefix("Value error, ").rstrip(".")
        fault = ": ".join(filter(None, [".".join(map(str, first["loc"])), why]))
        said = f"{path} is damaged, or from another version of evalflow ({fault}). {remedy}"
        raise InputError(said) from None


def write_file(path: Path, content: bytes | Iterable[str]) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        RunFolder(path.parent).write(path.name, content)
    except OSError as error:
        raise InputError(f"--out: cannot write {path}: {error.strerror}.") from error
