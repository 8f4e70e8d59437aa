"""Which row is which, and which rows belong together."""

import hashlib
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalflow.datasets.row import as_text
from evalflow.datasets.rows import Rows
from evalflow.metrics.lists import as_list


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def given_ids(rows: Rows, problems: list[str]) -> list[str]:
    ids, column = list(map(as_text, rows.column("id"))), rows.sources.get("id", "id")
    seen = {""}
    for index, row_id in enumerate(ids):
        if row_id in seen:
            first = rows.place(ids.index(row_id), beside=index)
            fault = f"{row_id!r:.80} is also on {first}" if row_id else "is empty"
            problems.append(
                f"{rows.place(index)}: the id {fault}. Give every row an id of its own in "
                f"'{column}', or rename the column to have ids derived from the query."
            )
            break
        seen.add(row_id)
    return ids


def derived_ids(queries: Iterable[Any]) -> list[str]:
    """Use the query and its occurrence number, never the answer, so that runs pair up."""
    digests = (int(digest(" ".join(as_text(query).split()))[:12], 16) for query in queries)
    keys = np.fromiter(digests, np.int64)
    order = keys.argsort(kind="stable")
    occurrences = np.empty_like(order)
    occurrences[order] = np.arange(1, len(keys) + 1) - keys[order].searchsorted(keys[order])
    return [f"{key:012x}-{n}" for key, n in zip(keys.data, occurrences.data, strict=True)]


def question_digests(queries: Iterable[Any]) -> NDArray[np.uint16]:
    """Enough to tell that a row's question changed, and too little to tell what it was.

    Baseline files hold them, so they must never change. A blank's is 0.
    """
    texts = ("".join(as_text(query).split()).encode(errors="replace") for query in queries)
    return np.fromiter((zlib.crc32(t) % 0xFFFF + 1 if t else 0 for t in texts), np.uint16)


def group_ids(ids: Sequence[str], cells: Iterable[Any], largest: float) -> list[str] | None:
    """Return the id of the first row with the same cell as each, or None if each is on its own.

    So are the rows of a group that would be over the `largest`.
    """
    # A row with nothing in the cell is a group of its own.
    keys = np.fromiter((hash(_content(cell) or at) for at, cell in enumerate(cells)), np.int64)
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    own = np.arange(len(ids))
    leaders = np.where(np.bincount(groups)[groups] > largest, own, firsts[groups])
    return [ids[leader] for leader in leaders.data] if (leaders != own).any() else None


def _content(cell: Any) -> str:
    return "\0".join(filter(None, map(as_text, as_list(cell))))
