"""Text that must stay text inside a config, where `${...}` would otherwise be evaluated."""

import re
from collections.abc import Callable
from typing import Any

from evalflow.settings import Location

_FROM_A_VARIABLE = "oc.env:"


def literal(text: str, only: Callable[[str], bool] = lambda rest: True) -> str:
    """Escape interpolations. Backslashes count only where they stand just before one."""

    def escape(found: re.Match[str]) -> str:
        return found[1] * 2 + "\\${" if only(text[found.end() :]) else found[0]

    return re.sub(r"(\\*)\$\{", escape, text)


def with_literal_prose(content: dict[str, Any]) -> dict[str, Any]:
    """Return what a file says, with `${` escaped where it is text."""
    return dict(_escaped(content, in_prose=True))


def as_file(config: dict[str, Any]) -> dict[str, Any]:
    """Return what a file must say to give these values."""
    return dict(_escaped(config, in_prose=False))


def _is_prose(at: Location, rest: str) -> bool:
    """A rubric is read word for word. So is an HTTP target's body, though it may need a key."""
    if at[:2] == ("target", "body"):
        return not rest.startswith(_FROM_A_VARIABLE)
    return len(at) == 3 and (at[0], at[2]) == ("metrics", "rubric")


def _escaped(value: Any, in_prose: bool, at: Location = ()) -> Any:
    if isinstance(value, dict):
        return {key: _escaped(inner, in_prose, (*at, key)) for key, inner in value.items()}
    if isinstance(value, list):
        return [_escaped(inner, in_prose, at) for inner in value]
    if isinstance(value, str):
        return literal(value, lambda rest: _is_prose(at, rest) == in_prose)
    return value
