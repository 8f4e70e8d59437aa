"""The names in a function's bytecode, which is read because a notebook's may have no source."""

import dis
from collections.abc import Iterator
from itertools import takewhile
from types import CodeType
from typing import Any, NamedTuple

_CONSTANTS = ("LOAD_CONST", "LOAD_SMALL_INT")
_SCOPES = {
    **dict.fromkeys(("LOAD_GLOBAL", "STORE_GLOBAL"), "global"),
    **dict.fromkeys(("LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"), "global"),
    **dict.fromkeys(("LOAD_DEREF", "STORE_DEREF", "LOAD_FROM_DICT_OR_DEREF"), "closure"),
    **dict.fromkeys(("LOAD_ATTR", "STORE_ATTR", "IMPORT_FROM"), "attribute"),
}
_STORES = (
    *("STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR"),
    *("STORE_ATTR", "STORE_GLOBAL", "STORE_DEREF"),
)
_FILLERS = ("EXTENDED_ARG", "NOP", "NOT_TAKEN", "PUSH_NULL")


class Mention(NamedTuple):
    scope: str
    name: str
    # What is taken of it, as `get` is of `environ` in `os.environ.get`.
    attribute: Mention | None
    # Every attribute along the way, as `append` in `name[key].append(item)`.
    chain: list[str]
    # Whether it starts the target of an assignment, as in `name += 1` or `name[key] = 1`.
    is_assigned: bool
    # The constants that end its call or index, and whether they are all that it has.
    constants: list[Any]
    has_only_constants: bool


def mentions(code: CodeType) -> Iterator[Mention]:
    for steps in _bodies(code):
        yield from (_mention(steps, at) for at, step in enumerate(steps) if step.opname in _SCOPES)


def imports(code: CodeType) -> Iterator[tuple[str, Any, int]]:
    """Yield each import's module, the names taken from it, and its number of leading dots."""
    for steps in _bodies(code):
        for at, step in enumerate(steps):
            if step.opname == "IMPORT_NAME":
                yield step.argval, steps[at - 1].argval, steps[at - 2].argval


def _bodies(code: CodeType) -> Iterator[list[dis.Instruction]]:
    """Include those of the functions, classes and comprehensions inside it."""
    yield [step for step in dis.get_instructions(code) if step.opname not in _FILLERS]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _bodies(constant)


def _mention(steps: list[dis.Instruction], at: int) -> Mention:
    own, start = steps[at], _start(steps[at])
    # The expressions and statements that begin with it, the innermost first.
    around = [end for end in range(at + 1, len(steps)) if start and _start(steps[end]) == start]
    operands = steps[at + 1 : around[0]] if around and _calls_or_indexes(steps[around[0]]) else []
    constants = [*takewhile(lambda step: step.opname in _CONSTANTS, reversed(operands))][::-1]
    return Mention(
        scope=_SCOPES[own.opname],
        name=own.argval,
        attribute=_mention(steps, at + 1) if steps[at + 1].opname == "LOAD_ATTR" else None,
        chain=[steps[end].argval for end in around if steps[end].opname == "LOAD_ATTR"],
        is_assigned=any(steps[end].opname in _STORES for end in (at, *around)),
        constants=[step.argval for step in constants],
        has_only_constants=bool(constants) and constants == operands,
    )


def _calls_or_indexes(step: dis.Instruction) -> bool:
    return step.opname in ("CALL", "CALL_KW") or (step.opname, step.argrepr) == ("BINARY_OP", "[]")


def _start(step: dis.Instruction) -> tuple[int | None, int] | None:
    place = None if step.opname == "LOAD_CONST" else step.positions  # Keywords have their call's.
    return (place.lineno, place.col_offset) if place and place.col_offset is not None else None
