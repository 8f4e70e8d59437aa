"""Render the templates under `reports/`. Whatever is put in one is escaped."""

import hashlib
import zlib
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined
from jinja2.bccache import Bucket
from markupsafe import Markup

from evalflow.analysis.words import count
from evalflow.reports import spending, wording
from evalflow.reports.page import charts


def render(template: str, /, **context: Any) -> str:
    return "".join(stream(template, **context))


def stream(template: str, /, **context: Any) -> Iterator[str]:
    return _environment().get_template(template).generate(context)


class _Compiled(FileSystemBytecodeCache):
    """Compiling takes longer than writing a small report, so Jinja keeps the code between runs.

    Its folder is among the temporary files, and open to this user alone.
    """

    def __init__(self) -> None:
        # Jinja notices an edited template, but not other options or another version of itself.
        made_by = hashlib.sha256(Path(__file__).read_bytes() + version("jinja2").encode())
        super().__init__(pattern=f"evalflow-{made_by.hexdigest()[:12]}-%s.cache")

    def load_bytecode(self, bucket: Bucket) -> None:
        """zlib's checksum turns away a file that is damaged, or that another run is writing."""
        with suppress(OSError, zlib.error):
            bucket.bytecode_from_string(zlib.decompress(self._file(bucket).read_bytes()))

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            self._file(bucket).write_bytes(zlib.compress(bucket.bytecode_to_string()))

    def _file(self, bucket: Bucket) -> Path:
        return Path(self.directory, self.pattern % bucket.key)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("evalflow.reports", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )
    with suppress(OSError, RuntimeError):  # There is no such folder to be had.
        environment.bytecode_cache = _Compiled()
    environment.globals.update(inline=_inline, digest=_digest, counted=count)
    environment.globals.update(charts=charts, spending=spending, wording=wording)
    return environment


def _printable(value: Any) -> Any:
    is_plain = isinstance(value, str) and not isinstance(value, Markup)
    return wording.printable(value.replace("\r", "")) if is_plain else value


def _inline(*names: str) -> Markup:
    """Return our own styles or scripts, as they are."""
    return Markup("\n".join((files("evalflow.reports") / n).read_text("utf-8") for n in names))


def _digest(script: str) -> str:
    """Return the name by which a Content-Security-Policy allows this script alone."""
    return f"sha256-{b64encode(hashlib.sha256(script.encode()).digest()).decode()}"
