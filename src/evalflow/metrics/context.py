"""Retrieved context, in the forms that files hold it."""

import json
from itertools import count
from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field

from evalflow.metrics.lists import as_list

_TEXT_KEYS = ("chunk_text", "text", "content", "page_content")
_ID_KEYS = ("chunk_id", "id")


class ContextChunk(BaseModel):
    """One retrieved passage."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, validate_by_name=True)

    chunk_text: str = Field(validation_alias=AliasChoices(*_TEXT_KEYS))
    chunk_id: str | None = Field(default=None, validation_alias=AliasChoices(*_ID_KEYS))

    def __init__(self, /, chunk_text: str | None = None, chunk_id: str | None = None, **more: Any):
        super().__init__(**_present({"chunk_text": chunk_text, "chunk_id": chunk_id, **more}))

    # Otherwise pydantic would validate every chunk through it, which takes three times as long.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]


def _present(record: dict[str, Any]) -> dict[str, Any]:
    """A table gives every chunk every key, and one that is null must not hide another."""
    return {key: value for key, value in record.items() if value is not None}


def _as_chunks(value: Any) -> Any:
    return [_as_chunk(item) for item in as_list(value)]


def _as_chunk(item: Any) -> Any:
    if not isinstance(item, dict):
        return {"chunk_text": item} if isinstance(item, str | int | float) else item
    if item.keys().isdisjoint(_TEXT_KEYS):  # A record, as a tool returns.
        own = {key: item[key] for key in _ID_KEYS if isinstance(item.get(key), str | int | float)}
        return {"chunk_text": json.dumps(item, ensure_ascii=False, default=str), **own}
    return _present(item)


def _numbered(chunks: list[ContextChunk]) -> list[ContextChunk]:
    """Give each its position, or a number past the end if another chunk has that for its id."""
    taken = {chunk.chunk_id for chunk in chunks}
    spare = (name for name in map(str, count(len(chunks) + 1)) if name not in taken)
    return [
        chunk
        if chunk.chunk_id is not None
        else ContextChunk(chunk.chunk_text, next(spare) if str(number) in taken else str(number))
        for number, chunk in enumerate(chunks, 1)
    ]


Chunks = Annotated[list[ContextChunk], BeforeValidator(_as_chunks)]
"""Chunks or strings, one string, or a list written in a cell."""

Context = Annotated[Chunks, AfterValidator(_numbered)]
"""`Chunks`, where those with no id are numbered."""
