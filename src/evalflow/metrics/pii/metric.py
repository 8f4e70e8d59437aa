"""Personal information in a text, from patterns, a tagger and the user's own lists."""

from collections.abc import Mapping, Sequence
from typing import Any

import regex

from evalflow.inference import TAGGER, Checkpoint, Models
from evalflow.metrics.base import ModelMetric, not_english
from evalflow.metrics.lists import as_list
from evalflow.metrics.pii.matches import Match
from evalflow.metrics.pii.patterns import find_patterns
from evalflow.metrics.pii.result import WORDED, PiiRequest, PiiResult, report
from evalflow.metrics.pii.rubric import PiiRubric
from evalflow.metrics.pii.tagger import TAGGED, Tagging, tag
from evalflow.metrics.pii.terms import outside
from evalflow.metrics.results import NotApplicable
from evalflow.text import is_foreign, sentences


class Pii(ModelMetric[PiiRequest]):
    """Whether the text holds personal information, and where."""

    request = PiiRequest
    result = PiiResult
    hosted_name = "pii"
    direction = "lower"
    column_settings = ("allowlist", "blocklist")
    rubric = PiiRubric()

    def checkpoints_for(self, constants: Mapping[str, Any]) -> tuple[Checkpoint, ...]:
        wanted = as_list(constants.get("categories")) or TAGGED
        return (TAGGER,) if set(wanted) & set(TAGGED) else ()

    def blank(self, request: PiiRequest) -> NotApplicable | None:
        return None if request.text.strip() else NotApplicable("text is empty")

    def score(
        self, requests: Sequence[PiiRequest], models: Models
    ) -> list[PiiResult | NotApplicable]:
        taggings = iter(tag([r.text for r in requests if r.wants(*TAGGED)], models))
        return [_result(r, next(taggings) if r.wants(*TAGGED) else None) for r in requests]


def _result(request: PiiRequest, tagging: Tagging | None) -> PiiResult | NotApplicable:
    text = request.text
    likely_phones = [m[:2] for m in tagging.matches() if m.category == "phone"] if tagging else []
    # Every pattern runs, wanted or not, so that part of an IBAN is never taken for a phone number.
    found = find_patterns(text, likely_phones)
    unreadable = request.wants(*WORDED) and is_foreign(text)
    if tagging:
        named = [match for match in tagging.matches(found) if match.category in WORDED]
        found += _amid_english(text, named) if unreadable else named
    result = report(request, found)
    return not_english("text") if unreadable and not result.pii else result


def _amid_english(text: str, matches: Sequence[Match]) -> list[Match]:
    """Keep the matches whose sentence is otherwise English: elsewhere the tagger only guesses."""
    rest = list(text)
    for start, end, _ in matches:
        if regex.search(r"\p{Latin}", text[start:end]):
            rest[start:end] = " " * (end - start)
    foreign = [span for span in sentences(text) if is_foreign("".join(rest[slice(*span)]))]
    return outside(matches, foreign)
