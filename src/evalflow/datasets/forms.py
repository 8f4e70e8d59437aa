"""Bring other tools' cells to our form."""

import re
from itertools import zip_longest
from typing import Any

from evalflow.datasets.row import as_text
from evalflow.datasets.rows import Converter
from evalflow.metrics.lists import as_list, as_texts, parse_literal


def converter(ours: str, theirs: str) -> Converter | None:
    """Return what brings another tool's cell to our form, where the two differ."""
    match ours, theirs.rpartition(".")[2]:
        case "query", "messages" | "input" | "user_input":
            return Converter(_asked, beside=("record_json",))
        case "response", "output":
            return Converter(_unquoted, beside=("record_json",))
        case "response", "messages" | "choices":
            return Converter(lambda cell: _last_said(cell, ("assistant", "ai")))
        case "reference", "ground_truths":
            return Converter(lambda cell: "\n".join(map(str, as_list(cell))) or None)
        case "context", "retrieval_context":
            return Converter(_split_at_bars)
    return None


def with_ids(context: Any, listed: Any) -> Any:
    """Ragas lists the ids of the chunks apart from their texts, which it may leave out."""
    is_written = isinstance(listed, str) and listed.lstrip().startswith("[")
    ids, chunks = as_texts(parse_literal(listed) if is_written else listed), as_list(context)
    if not ids or any(isinstance(chunk, dict) for chunk in chunks):
        return context
    return [
        {"chunk_id": chunk_id, "chunk_text": as_text(text)}
        for chunk_id, text in zip_longest(ids, chunks)
    ]


def _asked(cell: Any, record: Any) -> Any:
    return _last_said(_unquoted(cell, record), ("user", "human"))


def _unquoted(cell: Any, record: Any) -> Any:
    """TruLens's table of records holds each text as JSON, in quotes."""
    is_quoted = record is not None and isinstance(cell, str) and cell.startswith('"')
    return parse_literal(cell) if is_quoted else cell


def _last_said(cell: Any, speakers: tuple[str, ...]) -> Any:
    """Return the text of a chat's last message from one side. Any other cell stays as it is."""
    if isinstance(cell, list) and cell and all(isinstance(item, dict) for item in cell):
        messages = [cell[0]["message"]] if isinstance(cell[0].get("message"), dict) else cell
        for message in reversed(messages):
            if (message.get("role") or message.get("type") or "assistant") in speakers:
                return message.get("content", cell)
    return cell


def _split_at_bars(cell: Any) -> Any:
    """DeepEval joins the chunks with a bare `|`. A Markdown table has one at a line's start."""
    if not isinstance(cell, str) or as_list(cell) != [cell] or re.search(r"(?m)^\|", cell):
        return cell
    return re.split(r"(?<![ |])\|(?![ |])", cell) if "|" in cell else cell
