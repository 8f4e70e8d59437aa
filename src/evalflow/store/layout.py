"""How to read the columns of a stored table, as `tables.py` wrote them."""

from dataclasses import dataclass

import pyarrow

# Put before a column of the data whose name is one of ours.
INPUT_PREFIX = "input."


def data_name(stored: str) -> str:
    return stored.removeprefix(INPUT_PREFIX)


@dataclass(frozen=True)
class Layout:
    schema: pyarrow.Schema

    def find(self, column: str) -> str | None:
        """Return the name under which a column of the data is stored, if it is."""
        return next((n for n in (INPUT_PREFIX + column, column) if n in self.schema.names), None)

    def is_text(self, stored: str) -> bool:
        return bool(self.schema.field(stored).type == pyarrow.string())

    def is_json(self, stored: str) -> bool:
        return bool(self.schema.field(stored).metadata)
