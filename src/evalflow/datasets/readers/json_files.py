"""JSON Lines, and JSON in the shapes that tables are exported in."""

import json
import math
import re
from collections.abc import Iterator
from typing import IO, Any

from evalflow.datasets.readers import limits
from evalflow.datasets.readers.source import Record, Source
from evalflow.datasets.row import column_key
from evalflow.errors import InputError
from evalflow.metrics.lists import mended

_DECODER = json.JSONDecoder(strict=False)
_SPACE = re.compile(r"\s*")
_ONE_A_LINE = "line must hold one JSON object. Objects that span lines go in a .json file."


def read_json_lines(source: Source) -> Iterator[Record]:
    with source.text() as file:
        is_array = _Stream(file, source).peek() == "["
    return read_json(source) if is_array else _lines(source)


def _lines(source: Source) -> Iterator[Record]:
    for number, line in enumerate(source.lines(), 1):
        # Files that were joined keep their byte-order marks.
        if not (line := line.removeprefix("\ufeff").rstrip()):
            continue
        where = f"line {number}"
        try:
            record = mended(_DECODER.decode(line), line)
        except (ValueError, RecursionError) as error:
            fault = _not_json(source, error, number, getattr(error, "pos", 0) + 1)
            raise InputError(f"{fault} Each {_ONE_A_LINE}") from error
        if not isinstance(record, dict):
            raise source.fault(where, f"each {_ONE_A_LINE}")
        yield _record(source, where, record)


def read_json(source: Source) -> Iterator[Record]:
    with source.text() as file:
        for where, record in _values(_Stream(file, source), source):
            if not isinstance(record, dict):
                raise source.fault(where, 'each row must be an object, as in {"response": "Hi"}.')
            yield _record(source, where, record)


class _Stream:
    """Hands the JSON decoder one value at a time, so that a long array is never in memory."""

    def __init__(self, file: IO[str], source: Source) -> None:
        self._file, self._source = file, source
        self._text, self._at = "", 0
        self._line = self._column = 1

    @property
    def where(self) -> str:
        self.peek()
        return f"line {self._line}, column {self._column}"

    def peek(self) -> str:
        """Return the next character that is not a space, or nothing at the end."""
        while True:
            self._advance(_SPACE.match(self._text, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def skip(self, character: str) -> bool:
        if found := self.peek() == character:
            self._advance(self._at + 1)
        return found

    def value(self, limit: float = limits.ROW) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
                value = mended(value, self._text[self._at : end])
            except (ValueError, RecursionError) as error:
                if isinstance(error, json.JSONDecodeError):
                    cut = error.msg.startswith("Unterminated") or error.pos + 16 > len(self._text)
                    if cut and len(self._text) - self._at > limit:
                        raise self._source.fault(self.where, limits.LONG_ROW) from None
                    if cut and self._read_more():
                        continue
                    self._advance(error.pos)
                raise _not_json(self._source, error, self._line, self._column) from error
            self._advance(end)
            return value

    def _read_more(self) -> bool:
        """Doubling keeps the time linear, though a long value is decoded again each time."""
        if more := self._file.read(max(1 << 16, len(self._text) - self._at)):
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _advance(self, to: int) -> None:
        if breaks := self._text.count("\n", self._at, to):
            self._line += breaks
            self._column = to - self._text.rfind("\n", self._at, to)
        else:
            self._column += to - self._at
        self._at = to


def _values(stream: _Stream, source: Source) -> Iterator[tuple[str, Any]]:
    if stream.skip("["):
        while not stream.skip("]"):
            yield stream.where, stream.value()
            if not stream.skip(",") and stream.peek() != "]":
                raise source.fault(stream.where, "not valid JSON (Expecting ',' or ']').")
        if stream.peek():
            raise source.fault(stream.where, "not valid JSON (there is more after the array).")
    elif stream.peek():
        where, first = stream.where, stream.value(math.inf)
        if isinstance(first, dict) and not stream.peek():
            yield from ((f"row {n}", row) for n, row in enumerate(_rows_in(first, source), 1))
            return
        yield where, first  # JSON Lines under another name.
        while stream.peek():
            yield stream.where, stream.value()


def _rows_in(whole: dict[str, Any], source: Source) -> list[Any]:
    """Return the rows of a file that is one object."""
    parts = list(whole.values())
    is_named = not source.expected.known.isdisjoint(map(column_key, whole))
    if not parts:
        return []
    if isinstance(whole.get("columns"), list) and isinstance(whole.get("data"), list):
        return _zipped(whole["columns"], whole["data"], source)  # pandas: split.
    if all(isinstance(part, dict) for part in parts):
        inside = map(column_key, parts[0])
        if not is_named and ("0" in whole or not source.expected.known.isdisjoint(inside)):
            return parts  # pandas: index.
        if set(parts[0]).intersection(*parts):  # pandas: columns.
            rows: dict[str, dict[str, Any]] = {}
            for name, part in whole.items():
                for label, cell in part.items():
                    rows.setdefault(label, {})[name] = cell
            return list(rows.values())
    if not is_named and (tables := [name for name in whole if _holds_rows(whole[name])]):
        if len(tables) > 1:
            raise source.fault("", f"the rows could be in any of {', '.join(tables)}. Keep one.")
        return list(whole[tables[0]])
    if all(isinstance(part, list) for part in parts):
        if len(set(map(len, parts))) > 1:
            lengths = ", ".join(f"{name} has {len(part)}" for name, part in whole.items())
            raise source.fault("", f"the columns differ in length: {lengths}.")
        return [dict(zip(whole, cells, strict=True)) for cells in zip(*parts, strict=True)]
    return [whole] if is_named or [] not in parts else []


def _holds_rows(part: Any) -> bool:
    return isinstance(part, list) and bool(part) and isinstance(part[0], dict)


def _zipped(names: list[Any], rows: list[Any], source: Source) -> list[Any]:
    keys = source.keys(names, "columns")
    for number, cells in enumerate(rows, 1):
        if not isinstance(cells, dict) and (not isinstance(cells, list) or len(cells) != len(keys)):
            raise source.fault(f"row {number}", f"it must hold {len(keys)} cells, one a column.")
    return [row if isinstance(row, dict) else dict(zip(keys, row, strict=True)) for row in rows]


def _record(source: Source, where: str, record: dict[str, Any]) -> Record:
    if source.seen_keys.issuperset(record):
        return where, record
    return where, dict(zip(source.keys(list(record), where), record.values(), strict=True))


def _not_json(source: Source, error: Exception, line: int, column: int) -> InputError:
    cause = (
        "it is nested too deeply" if isinstance(error, RecursionError) else "a number is too long"
    )
    cause = getattr(error, "msg", cause).removesuffix(" at").removesuffix(" starting")
    return source.fault(f"line {line}, column {column}", f"not valid JSON ({cause}).")
