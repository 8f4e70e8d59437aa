"""Text with placeholders for a row's cells. All else in it, and all in the cells, stays text."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from evalflow.errors import suggest
from evalflow.targets.cells import as_chunks, is_blank
from evalflow.text.files import read_prose

_NAME = r"[^\W\d][\w.-]*(?: [\w.-]+)*"
_DOUBLE = rf"(?<!\$)\{{\{{\s*({_NAME})\s*\}}\}}"
_SINGLE = r"(?<!\$)(?<!\$\{{)\{{ *({}) *\}}"
_IN_PLAIN_TEXT = re.compile(_SINGLE.format(_NAME))
# Double braces free the single ones for code or LaTeX, but `{query}` is never meant as text.
_BESIDE_DOUBLES = re.compile(f"{_DOUBLE}|{_SINGLE.format('query|context')}")


class Template:
    """`where` names the setting or file that the text came from."""

    def __init__(self, text: str, where: str) -> None:
        self.text, self.where = text, where
        self._pattern = _BESIDE_DOUBLES if re.search(_DOUBLE, text) else _IN_PLAIN_TEXT
        self.columns = list(dict.fromkeys(map(_column, self._pattern.finditer(text))))

    @classmethod
    def read(cls, path: Path, key: str) -> Template:
        may_be_text = "{" in str(path) or " " in path.name
        hint = "This setting should name a file: save the prompt in one." if may_be_text else ""
        return cls(read_prose(path, key, hint), f"{key}: {path}")

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()

    def problems(self, columns: Collection[str]) -> list[str]:
        """Return a line for each placeholder that names none of these columns."""
        as_text = " To keep such braces as text, write the real placeholders as {{query}}."
        return [
            f"{self.where} has the placeholder {found[0]}, but the data has no such column. "
            + suggest(_column(found), columns)
            + (as_text if self._pattern is _IN_PLAIN_TEXT else "")
            for found in self._pattern.finditer(self.text)
            if _column(found) not in columns
        ]

    def text_for(self, row: Mapping[str, Any]) -> str:
        # In one pass, so that what a cell holds is never taken for a placeholder.
        return self._pattern.sub(lambda found: _readable(row, _column(found)), self.text)

    @property
    def is_one_placeholder(self) -> bool:
        return bool(self._pattern.fullmatch(self.text))


def _column(found: re.Match[str]) -> str:
    return next(filter(None, found.groups())).casefold()


def _readable(row: Mapping[str, Any], column: str) -> str:
    cell = row[column]
    if is_blank(cell):
        return ""
    if column == "context":
        return _passages(cell)
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    # Parquet holds whole numbers as floats in a column that has gaps.
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _passages(cell: Any) -> str:
    """Label each chunk as the metrics do, so that a citation in the reply names the same one."""
    chunks = as_chunks(cell)
    if len(chunks) == 1 and "chunk_id" not in chunks[0]:
        return chunks[0]["chunk_text"]
    return "\n\n".join(
        f"[{chunk.get('chunk_id', number)}] {chunk['chunk_text']}"
        for number, chunk in enumerate(chunks, 1)
    )
