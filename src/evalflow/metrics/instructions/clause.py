"""Read one clause of an instruction, as a plain order or else as a task."""

from dataclasses import dataclass

from evalflow.metrics.instructions.directions import Sentence
from evalflow.metrics.instructions.grammar import RESPONSE, pattern
from evalflow.metrics.instructions.orders import Requirement, only_requirements
from evalflow.metrics.instructions.tasks import in_task

# A remark or a question, though made of the same words as an order: "I have a table".
_REMARK = pattern(
    r"(?:i (?!want|need)|(?:i want|i need|have|is|are|should|must|shall) (?!(?:you|your"
    r"|the) \w+ (?:to|in)|be\b)"
    r"|(?:it|that|you|the \w+|your \w+) (?:is|are|has|have|uses?|contains?)\b(?! to\b))"
)
# "Be brief: 50 words at most" and "Answer in one word: red or blue".
_WITH_ASIDE = pattern(
    r"(?:be|keep \w+(?: \w+)?) (?:short|brief|concise)"
    r"(?:[,:]| -) (.+)|([^:]+ words?): [^:]+ or [^:]+"
)
_WHOLE_RESPONSE = pattern(
    rf"\b(?:(?:your|the|every|each|all|entire|whole) {RESPONSE}|responses|replies|answers"
    r"|total|overall|always|never)\b"
)


@dataclass(frozen=True)
class Clause:
    words: Sentence
    requirements: list[Requirement]
    # It says nothing beyond its requirements.
    mechanical: bool = False

    @property
    def is_task(self) -> bool:
        return self.words.asks and not self.mechanical

    @property
    def names_response(self) -> bool:
        return bool(_WHOLE_RESPONSE.search(self.words.masked))


def read(words: Sentence) -> Clause:
    if not words.masked.endswith("?") and not _REMARK.match(words.masked):
        requirements, settled = only_requirements(words)
        if requirements and not _only_names(words, requirements):
            return Clause(words, requirements, settled)
    if aside := _WITH_ASIDE.fullmatch(words.masked):
        core = words.cut(*aside.span(1 if aside[1] else 2))
        return Clause(words, only_requirements(core)[0])
    return Clause(words, in_task(words))


def _only_names(words: Sentence, requirements: list[Requirement]) -> bool:
    """Whether it only names something, as "French" and "Links:" do."""
    bare = words.masked.strip(" .:*#").casefold() in (r.text.casefold() for r in requirements)
    return words.masked.endswith(":") or (bare and requirements[0].kind not in ("length", "edge"))
