"""Put each claim beside its evidence, ready for the entailment model."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from evalflow.inference import EMBEDDER, VERIFIER, Models
from evalflow.metrics.context import ContextChunk
from evalflow.metrics.faithfulness.evidence import EvidenceIndex, Passage, passages
from evalflow.metrics.windows import run_groups
from evalflow.text import commonness, content_stems, words

_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_SPELLED = {
    "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "eight": 8, "nine": 9,
    "ten": 10, "eleven": 11, "twelve": 12, "thirteen": 13, "fourteen": 14, "fifteen": 15,
    "twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "ninety": 90,
}  # fmt: skip
_CLOCK = re.compile(r"\b(1[3-9]|2[0-3]|0{1,2}):\d")
_PRONOUN_OPENING = re.compile(r"(?:He|She|It|They|This|These|That|His|Her|Its|Their)\b")


@dataclass(frozen=True)
class Case:
    """A claim, the evidence found for it, and counts of what it adds to the context."""

    claim: str
    evidence: str
    chunk_id: str | None
    additions: list[float]


def build_cases(claims: Sequence[str], context: list[ContextChunk], models: Models) -> list[Case]:
    found = passages(context, models[VERIFIER])
    passage_vectors, claim_vectors = run_groups(
        models[EMBEDDER], [[passage.text for passage in found], claims]
    )
    index = EvidenceIndex(found, passage_vectors)
    numbers = _numbers(" ".join(passage.text for passage in found))
    cases = []
    for claim, vector in zip(claims, claim_vectors, strict=True):
        selection = index.select(content_stems(claim), vector)
        additions = _additions(claim, index, numbers)
        chunk_id = found[selection[0]].chunk_id
        cases.append(Case(claim, _joined(found, selection), chunk_id, additions))
    return cases


def _joined(found: list[Passage], selection: list[int]) -> str:
    """Return the passages in their own order, with the one that the best may refer back to."""
    best, numbers = selection[0], set(selection)
    if best > 0 and _PRONOUN_OPENING.match(found[best].text):
        numbers.add(best - 1)
    return " ".join(found[number].text for number in sorted(numbers))


def _additions(claim: str, index: EvidenceIndex, context_numbers: set[float]) -> list[float]:
    """Measure the rare words, names and numbers that occur nowhere in the context."""
    unknown = index.unknown(content_stems(claim))
    new_words = [word for word in words(claim) if content_stems(word) & unknown]
    return [
        math.log1p(sum(max(6 - commonness(word), 0) for word in new_words)),
        float(any(word[0].isupper() and not claim.startswith(word) for word in new_words)),
        float(bool(_numbers(claim, as_written=True) - context_numbers)),
    ]


def _numbers(text: str, as_written: bool = False) -> set[float]:
    """Return the numbers in digits or words. Unless `as_written`, 21:00 also yields 9."""
    numbers = {float(digits.replace(",", "")) for digits in _NUMBER.findall(text)}
    numbers |= {_SPELLED[word] for word in words(text.casefold()) if word in _SPELLED}
    if not as_written:
        numbers |= {abs(float(hour) - 12) for hour in _CLOCK.findall(text)}
    return numbers
