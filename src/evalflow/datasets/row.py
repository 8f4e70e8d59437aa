"""A row, and reading its cells the same way whichever format they came from."""

import unicodedata
from functools import lru_cache
from typing import Any

_TRUTH = {"true": True, "yes": True, "y": True, "false": False, "no": False, "n": False}


def column_key(name: object) -> str:
    """Return the name under which a column is kept: `Ticket ID` is `ticket_id`."""
    text = str(name)
    return _remembered_key(text) if len(text) < 100 else _key(text)


def _key(name: str) -> str:
    visible = name.replace("\ufeff", "").replace("\u200b", "")
    return "_".join(unicodedata.normalize("NFC", visible.casefold()).split())


_remembered_key = lru_cache(4096)(_key)


class Row(dict[str, Any]):
    """A dict of cells that finds a column whatever the case or spacing of its name."""

    def __missing__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        return self[column_key(name)]

    def __contains__(self, name: object) -> bool:
        return super().__contains__(column_key(name))

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(column_key(name), default)


def as_text(cell: Any) -> str:
    """Return a cell as trimmed text. A whole number has no decimal point; no value is empty."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return "" if cell is None else str(cell).strip()


def as_truth(cell: Any) -> bool | None:
    return _TRUTH.get(as_text(cell).casefold())
