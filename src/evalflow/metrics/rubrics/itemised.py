"""Rubrics in which the judge lists the items of one text, and rules on each against another."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

from pydantic import conlist, create_model

from evalflow.metrics.results import NotApplicable, Result
from evalflow.metrics.rubrics.base import Ask, Explained, Form, Question, Rubric, form, numbered
from evalflow.text import rough_tokens

Texts = Mapping[str, str]


@dataclass
class Finding:
    """An item, with a verdict for each window of the evidence."""

    # The question in whose reply it was listed.
    source: Question
    item: Any
    verdicts: list[Any] = field(default_factory=list)


class Itemised[R](Rubric[R]):
    """One call lists the items and rules on them.

    Evidence that needs more calls is held against the same items, so that verdicts can be combined.
    """

    # What an item is called. Its `forms` are an item, with a field of this name, and a verdict.
    kind: str
    # The input whose items are listed.
    source: str
    may_be_empty = False

    @abstractmethod
    def windows(self, request: R, room: int) -> tuple[Sequence[str], Sequence[Texts]]:
        """Return the windows of the source, and those of the evidence."""

    @abstractmethod
    def finish(
        self, request: R, findings: Sequence[Finding], asked: Sequence[tuple[Question, Any]]
    ) -> Result | NotApplicable:
        """Return the result. `asked` holds every question that was put, with its reply."""

    def verdict(self, texts: Texts) -> type[Form]:
        return self.forms[1]

    def extras(self, request: R, texts: Texts) -> dict[str, Any]:
        """Return any more fields that each reply needs."""
        return {}

    def check(self, texts: Texts, item: Any) -> None:
        """Raise ValueError if a listed item cannot be used."""

    def questions(self, request: R, room: int) -> list[Question]:
        sources, evidence = self.windows(request, room)
        # One window of a long source may be all background.
        fewest = None if self.may_be_empty or len(sources) > 1 else 1
        in_parts = len(sources) * len(evidence) > 1
        return [
            replace(
                self._listing(request, {self.source: source, **shown}, fewest),
                place=(first, second),
                partial=in_parts,
            )
            for first, source in enumerate(sources)
            for second, shown in enumerate(evidence)
        ]

    async def result(
        self, request: R, questions: Sequence[Question], ask: Ask
    ) -> Result | NotApplicable:
        opening = [question for question in questions if question.place[1] == 0]
        listings = await ask(opening)
        found = [
            numbered(self.kind, [Finding(question, item, [item]) for item in self._items(reply)])
            for question, reply in zip(opening, listings, strict=True)
        ]
        following = [
            self._following(request, question, found[question.place[0]])
            for question in questions
            if question.place[1] and found[question.place[0]]
        ]
        rulings = await ask(following)
        for question, reply in zip(following, rulings, strict=True):
            for name, finding in found[question.place[0]].items():
                finding.verdicts.append(getattr(reply, name))
        asked = list(zip([*opening, *following], [*listings, *rulings], strict=True))
        return self.finish(request, [one for own in found for one in own.values()], asked)

    def _items(self, reply: Any) -> list[Any]:
        return list(getattr(reply, f"{self.kind}s"))

    def _listing(self, request: R, texts: Texts, fewest: int | None) -> Question:
        items = conlist(_joined(self.forms[0], self.verdict(texts)), min_length=fewest)
        return Question(
            texts,
            form(Explained, **{f"{self.kind}s": items}, **self.extras(request, texts)),
            check=partial(self._check_all, texts),
            reply_tokens=120 + min(2 * rough_tokens(texts[self.source]), 2000),
        )

    def _check_all(self, texts: Texts, reply: Any) -> None:
        for item in self._items(reply):
            self.check(texts, item)

    def _following(self, request: R, question: Question, found: Mapping[str, Finding]) -> Question:
        verdicts = dict.fromkeys(found, self.verdict(question.texts))
        listed = {name: getattr(finding.item, self.kind) for name, finding in found.items()}
        return replace(
            question,
            texts={**question.texts, **listed},
            reply=form(Explained, **verdicts, **self.extras(request, question.texts)),
            note=f"The {self.kind}s have been listed already, as {self.kind}_1 and so on. Do not "
            "list them again: rule on each of them against what you are shown here.",
            check=lambda reply: None,
        )


@lru_cache(maxsize=256)
def _joined(item: type[Form], verdict: type[Form]) -> type[Form]:
    """The last base's fields come first, so an item is named before it is ruled on."""
    return create_model("Item", __base__=(verdict, item))
