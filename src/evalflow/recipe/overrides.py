"""Let people type paths and prose in an override, which Hydra's grammar would refuse."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from evalflow.errors import InputError
from evalflow.recipe.files import SUFFIXES, names_files
from evalflow.recipe.text import literal
from evalflow.redaction import WITHHELD, is_secret, public_url, redact, secrets_in

# Settings of an endpoint that are text however they look, such as the model `3.10`.
_TEXT_KEY = re.compile(
    r"(judge|target|metrics\.[^.]+\.judge)\."
    r"(model|version|api_key|base_url|url|function|prompt|system|headers\.[^.]+)|baseline"
)
_PROSE_KEY = re.compile(r"metrics\.[^.]+\.rubric")
_DATA_KEY = re.compile(r"(data|datasets\.[^.]+)(\.path)?")
_BODY_TEMPLATE = re.compile(r"\+*target\.body\.[^=]+=\{[^:]*\}")
_WORDS = re.compile(r"\w[\w ./-]*(,\w[\w ./-]*)+")
_QUOTES = ("'", '"')
_HYDRAS_OWN = re.compile(r"null|['\"\[{].*|(choice|range|sort|shuffle|str)\(.*\)")
_PARSER = OverridesParser.create()


@lru_cache(256)
def parse(override: str) -> Override:
    return _PARSER.parse_override(override)


def protect_all(typed: Sequence[str], sweep: bool) -> list[str]:
    for before, word in pairwise(typed):
        if "=" not in word.rstrip("=") and not word.startswith("~") and _names_secret(before):
            key = before.partition("=")[0]
            raise InputError(f"{key}: its value holds a space. Put quotes around it: '{key}=...'.")
    return [protect(override, sweep) for override in typed]


def protect(typed: str, sweep: bool = False) -> str:
    """Return the override with quotes around whatever must be read as plain text."""
    key, equals, value = typed.partition("=")
    if not equals and not key.startswith("~"):
        shown = public_url(typed)
        meant = "recipe" if typed.endswith(SUFFIXES) else "data"
        hint = f"{meant}={shown}" if "." in typed else "KEY=VALUE, with no space around the ="
        raise InputError(f"'{shown}' is not an override. Write it as {hint}.")
    if not _parses(f"{key}=0"):
        raise InputError(
            f"'{public_url(key)}' is not a key: it should be plain words joined by dots."
        )
    is_list = value.startswith("[") and value.endswith("]")
    items = [item.strip() for item in (value[1:-1] if is_list else value).split(",")]
    is_name = key in ("out", "name", "resume") and value[:1] not in "'\"" and "${" not in value
    is_path = _is_data if _DATA_KEY.fullmatch(key.lstrip("+")) else _is_path
    if (_is_path if is_list else is_path)(value) or is_name:
        return f"{key}={_quoted(value)}"
    if all(map(is_path, items)):
        joined = ",".join(map(_quoted, items))
        return f"{key}=[{joined}]" if is_list else f"{key}={joined}"
    if _PROSE_KEY.fullmatch(key.lstrip("+")):
        return f"{key}={literal(value) if value.startswith(_QUOTES) else _quoted(value)}"
    if _TEXT_KEY.fullmatch(key.lstrip("+")) and not _HYDRAS_OWN.fullmatch(value):
        # A comma makes a sweep, unless it is part of an address, a phrase or an interpolation.
        comma = r",(?=https?://|\$\{)" if key.endswith("url") else r",(?! |[^{]*\})"
        return f"{key}={','.join(map(_as_text, re.split(comma, value)))}"
    if _parses(typed):
        return typed
    if sweep and _WORDS.fullmatch(value):  # Hydra refuses `café,thé` only for its accents.
        return f"{key}={','.join(map(_quoted, items))}"
    # Only a value that starts like a structure is refused for not being one.
    if value[:1] not in "[{'\"" or _BODY_TEMPLATE.match(typed):
        return f"{key}={_quoted(value)}"
    raise InputError(
        f"the override '{public(typed)}' cannot be read. Write a list as 'KEY=[a,b]' and a "
        "mapping as 'KEY={a:1,b:2}'. Put quotes around a value, but not a key, that holds more "
        "than letters and digits: \"KEY=['é b',c]\"."
    )


def public(override: str) -> str:
    """Return an override as it may be shown."""
    key, equals, _ = override.partition("=")
    return f"{key}={WITHHELD}" if equals and _names_secret(override) else public_url(override)


@contextmanager
def quoting_no_secret(overrides: Sequence[str]) -> Iterator[None]:
    """Hydra quotes the override that it refuses."""
    try:
        yield
    except InputError as error:
        problems, secrets = list(error.problems), list[str]()
        for line in overrides:
            secrets += typed_secrets(line)
            problems = [p.replace(line.lstrip("+"), public(line.lstrip("+"))) for p in problems]
        raise InputError(*(redact(problem, secrets) for problem in problems)) from None


def typed_secrets(line: str) -> Iterator[str]:
    override = parse(line)
    if override.is_choice_sweep() or not override.is_sweep_override():
        values = override.sweep_iterator() if override.is_sweep_override() else [override.value()]
        for value in values:
            plain = value.text if isinstance(value, QuotedString) else value
            yield from secrets_in(nested(override.key_or_group.split("."), plain))


def nested(keys: list[str], value: Any) -> dict[str, Any]:
    """Return the mapping that a dotted override stands for."""
    for key in reversed(keys):
        value = {key: value}
    return value if isinstance(value, dict) else {}


def _names_secret(override: str) -> bool:
    key, _, value = override.partition("=")
    keys = key.lstrip("+~").split(".")
    if keys[-2:-1] == ["headers"]:
        return is_secret(keys[-1], value) or any(secrets_in(nested(keys[-2:], value)))
    names = [*keys, *re.findall(r"([\w-]+)\s*:", value)]
    return any(name == "headers" or is_secret(name, value) for name in names)


def _parses(override: str) -> bool:
    try:
        parse(override)
    except HydraException:
        return False
    return True


def _is_path(value: str) -> bool:
    # A bare word or number keeps its meaning even if a file happens to bear that name.
    return not value.replace(".", "").isdigit() and not value.isalpha() and os.path.exists(value)


def _is_data(value: str) -> bool:
    path = Path(os.path.expanduser(value))
    return _is_path(value) or (any(mark in value for mark in "./*") and names_files(path))


def _as_text(value: str) -> str:
    """Quote a value, but leave its interpolations to work."""
    return QuotedString(value, Quote.single).with_quotes()


def _quoted(value: str) -> str:
    return _as_text(literal(value))
