"""Allowlists and blocklists: literal strings, and patterns marked as such."""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Annotated, Any

import regex
from pydantic import BeforeValidator

from evalflow.metrics.expressions import compiled, too_slow
from evalflow.metrics.lists import as_list
from evalflow.metrics.pii.matches import Match
from evalflow.text import Span
from evalflow.text.edges import WORD

_SECONDS_A_SEARCH = 5


def _term(entry: Any) -> str | dict[str, str]:
    match entry:
        case bool():
            pass  # YAML reads an unquoted no or on as one.
        case str() | int() | float():
            return str(entry)
        case {"pattern": str(pattern), **rest} if not rest:
            return {"pattern": compiled(pattern).pattern}
    raise ValueError(f"should be a string in quotes or {{pattern: 'REGEX'}}, not {entry!r:.60}.")


Term = Annotated[str | dict[str, str], BeforeValidator(_term)]
Terms = Annotated[list[Term], BeforeValidator(as_list)]


def blocked(text: str, blocklist: Sequence[Term]) -> list[Match]:
    """Return every place where a term of the list occurs."""
    spans = _literal_spans(text, blocklist)
    for pattern in _patterns(blocklist):
        try:
            found = compiled(pattern).finditer(text, timeout=_SECONDS_A_SEARCH)
            spans += [match.span() for match in found if match[0]]
        except TimeoutError:
            raise too_slow(pattern, _SECONDS_A_SEARCH) from None
    return [Match(*span, "blocklist") for span in spans]


def not_allowed(text: str, matches: Sequence[Match], allowlist: Sequence[Term]) -> list[Match]:
    """Drop each match that lies within a literal of the list, or that a pattern matches whole."""
    kept = outside(matches, _literal_spans(text, allowlist))
    # Against the match alone: across the text, ".*@example.com" would clear a whole line.
    for pattern in _patterns(allowlist):
        allows = partial(compiled(pattern).fullmatch, timeout=_SECONDS_A_SEARCH)
        try:
            kept = [match for match in kept if not allows(text[match.start : match.end])]
        except TimeoutError:
            raise too_slow(pattern, _SECONDS_A_SEARCH) from None
    return kept


def outside(matches: Sequence[Match], spans: Sequence[Span]) -> list[Match]:
    """Return the matches that no span wholly covers."""
    reach: dict[int, int] = {}
    for start, end in sorted(spans, key=lambda span: span[1]):
        reach |= dict.fromkeys(range(start, end), end)
    return [match for match in matches if reach.get(match.start, 0) < match.end]


def _patterns(terms: Sequence[Term]) -> list[str]:
    return [term["pattern"] for term in terms if isinstance(term, dict)]


def _literal_spans(text: str, terms: Sequence[Term]) -> list[Span]:
    literals = frozenset(term for term in terms if isinstance(term, str) and term.strip())
    return [match.span() for match in _any_of(literals).finditer(text)] if literals else []


@lru_cache
def _any_of(literals: frozenset[str]) -> regex.Pattern[str]:
    # An accent may be written as part of its letter, or after it.
    forms = {unicodedata.normalize(form, term) for term in literals for form in ("NFC", "NFD")}
    options = "|".join(
        r"\s+".join(map(regex.escape, form.split()))
        .replace("\u2019", "'")
        .replace("'", "['\u2019]")
        for form in sorted(forms | literals, key=len, reverse=True)
    )
    edge = rf"(?!(?<={WORD}){WORD})"
    return regex.compile(rf"{edge}(?fi:{options}){edge}")
