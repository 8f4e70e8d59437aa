"""Lists, in the forms that recipes and files hold them."""

import ast
import json
import math
import re
from contextlib import suppress
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

_LISTS = (list, tuple, set, np.ndarray)
_NUMBER = r"-?\d+(?:\.\d*)?"
_LIST_IN_A_CELL = re.compile(r"""\s*\[\s*(?:(?:["'{]|(?:None|null),).*)?\]\s*""", re.DOTALL)
# Two or more, since one number in brackets is more often a citation than a list.
_NUMBERS_IN_A_CELL = re.compile(rf"\s*\[\s*{_NUMBER}(?:[\s,]+{_NUMBER})+\s*\]\s*")
_ESCAPED_SURROGATE = re.compile(r"\\ud[89a-f]", re.IGNORECASE)
_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_STRINGS = re.compile(rf"\s*\[\s*(?:(?:{_QUOTED})\s*+,?\s*+)++\]\s*")
# A quote that is never closed takes the rest, or each later one would be tried to the end again.
_BETWEEN_OBJECTS = re.compile(rf"""({_QUOTED}|['"](?s:.*))|\}}\s++(?=\{{)""")


def as_list(value: Any) -> list[Any]:
    """Return the items of a list, a tuple or a list written in a cell. All else is one item."""
    if isinstance(value, str) and _LIST_IN_A_CELL.fullmatch(value):
        value = parse_literal(value)
    items = value if isinstance(value, _LISTS) else [value]
    return [item for item in items if not is_missing(item)]


def is_missing(value: Any) -> bool:
    """Whether it is None, or the NaN that pandas puts in its place."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def parse_literal(cell: str) -> Any:
    """Read a JSON or Python list or object, running nothing. What only looks so stays text."""
    with suppress(ValueError, RecursionError):
        return mended(json.loads(cell, strict=False), cell)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        # NumPy writes no commas, and Python would join such strings into one.
        if _STRINGS.fullmatch(cell):
            items = re.findall(_QUOTED, cell)
            return [ast.literal_eval(item) if "\\" in item else item[1:-1] for item in items]
        return ast.literal_eval(_BETWEEN_OBJECTS.sub(lambda at: at[1] or "}, ", cell.strip()))
    return cell


def mended(value: Any, text: str) -> Any:
    """Replace half an emoji, left by a log that cut the text short: it cannot be stored."""
    if _ESCAPED_SURROGATE.search(text):
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return value


def as_names(value: Any) -> list[Any]:
    """Also accept one text with commas, semicolons or bars between its names."""
    if isinstance(value, str) and as_list(value) == [value]:
        return [name for part in re.split("[,;|]", value.strip("[] ")) if (name := part.strip())]
    return as_list(value)


def as_texts(value: Any) -> list[Any]:
    if isinstance(value, str) and _NUMBERS_IN_A_CELL.fullmatch(value):
        return re.findall(_NUMBER, value)
    return as_list(value)


Texts = Annotated[list[str], BeforeValidator(as_texts)]
"""A list or tuple of strings, one string, or a JSON, Python or NumPy list written in a cell."""
