"""Find a dataset's files, and hand each to its reader."""

import glob
import hashlib
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from evalflow.datasets.readers import limits
from evalflow.datasets.readers.delimited import read_delimited
from evalflow.datasets.readers.excel import read_excel
from evalflow.datasets.readers.json_files import read_json, read_json_lines
from evalflow.datasets.readers.parquet import read_parquet
from evalflow.datasets.readers.source import Record, Source
from evalflow.errors import InputError, no_file

_READERS: dict[str, Callable[[Source], Iterator[Record]]] = {
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".json": read_json,
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".txt": read_delimited,
    ".parquet": read_parquet,
    ".xlsx": read_excel,
    ".xlsm": read_excel,
    ".xls": read_excel,
}


def files_at(path: Path) -> list[Path]:
    """Return the file of this very name, or else those that it matches as a glob, in order."""
    with _reading(path):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file, or a glob such as {path}/*.csv.")
        if path.exists():
            return [path]
        # The folders that exist are no part of the pattern, whatever their names hold.
        root = next((folder for folder in path.parents if folder.is_dir()), path.parent)
        pattern = str(path.relative_to(root))
        matches = {root / name for name in glob.glob(pattern, root_dir=root, recursive=True)}  # noqa: PTH207
        # Excel keeps a ~$ file beside a workbook that is open.
        if files := sorted(m for m in matches if m.is_file() and not m.name.startswith("~$")):
            return files
        if re.search(r"[*?]", pattern):
            raise InputError(f"no file matches {path}.")
        raise InputError(no_file(path))


def digest_of(files: Sequence[Path]) -> str:
    """Return the SHA-256 of one file, or that of the digests of several."""
    digests = []
    for path in files:
        with _reading(path), path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digests[0] if len(files) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()


def read_records(source: Source) -> Iterator[Record]:
    name = source.path.name.lower().removesuffix(".gz")
    if not (reader := _READERS.get("." + name.rpartition(".")[2])):
        raise source.fault(
            "", f"the name must end in one of {', '.join(_READERS)}, or that and .gz."
        )
    with _reading(source.path):
        if source.is_gzip:
            _check_expansion(source)
        yield from reader(source)


def _check_expansion(source: Source) -> None:
    """Unpacking alone is quick, where parsing all that comes out would not be."""
    with source.open() as file:
        most = limits.most_unpacked(source.path.stat().st_size)
        while file.read(1 << 20):
            if file.tell() > most:
                raise source.fault("", limits.EXPANDS)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {cause}.") from error
