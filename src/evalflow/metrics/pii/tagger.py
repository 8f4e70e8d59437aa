"""Names, street addresses and likely phone numbers, by a token tagger over short windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import regex
from numpy.typing import NDArray
from scipy.special import softmax

from evalflow.inference import TAGGER, Models
from evalflow.metrics.pii.matches import Match
from evalflow.text import window_spans
from evalflow.text.edges import WORD

TAGS = ("O", "B-person", "I-person", "B-street_address", "I-street_address", "B-phone", "I-phone")
TAGGED = tuple(tag.removeprefix("B-") for tag in TAGS[1::2])

_WINDOW = 128
# A possessive is no part of a name.
_WORD = regex.compile(rf"(?!(?<=\w['\u2019])[sS]\b){WORD}+")
# What may stand between two words of one span.
_GAPS = {
    "person": regex.compile(r"""[.,]?[ \xa0]{0,2}["“]?|["”] |['\u2019-]"""),
    "street_address": regex.compile(r"(?:[^\w!?]|\s){1,12}"),
    "phone": regex.compile(r"[ ()./-]{1,3}"),
}


@dataclass(frozen=True)
class Tagging:
    """For each character of a text, the votes for each tag from the windows that hold it."""

    text: str
    votes: NDArray[np.float32]

    def matches(self, taken: Sequence[Match] = ()) -> list[Match]:
        """Return spans of whole words, which go round what is already `taken`."""
        skipped = {at for match in taken for at in range(match.start, match.end)}
        found: list[Match] = []
        for word, begins in self._words:
            if not skipped.isdisjoint(range(word.start, word.end)):
                continue
            if found and self._continues(found[-1], word, begins):
                word = word._replace(start=found.pop().start)
            found.append(word)
        return list(filter(self._is_plausible, found))

    @cached_property
    def _words(self) -> list[tuple[Match, bool]]:
        """Each tagged word, and whether it begins a span."""
        found = []
        for word in _WORD.finditer(self.text):
            votes = self.votes[word.start() : word.end()]
            total = votes.sum(axis=0)
            categories = total[1::2] + total[2::2]
            best = int(categories.argmax())
            if categories[best] > total[0]:
                begin, inside = votes[0, 1::2][best], votes[0, 2::2][best]
                found.append((Match(*word.span(), TAGGED[best]), bool(begin > inside)))
        return found

    def _continues(self, span: Match, word: Match, begins: bool) -> bool:
        gap = self.text[span.end : word.start]
        joined = not begins or gap in ("-", "'", "\u2019")
        return (
            span.category == word.category and joined and bool(_GAPS[word.category].fullmatch(gap))
        )

    def _is_plausible(self, match: Match) -> bool:
        letters = sum(map(str.isalpha, self.text[match.start : match.end]))
        return match.category == "phone" or letters > 1


def tag(texts: Sequence[str], models: Models) -> list[Tagging]:
    """Read every text whole. With no texts, the model is not loaded."""
    if not texts:
        return []
    model = models[TAGGER]
    taggings = [Tagging(text, np.zeros((len(text), len(TAGS)), np.float32)) for text in texts]
    pieces = [
        (tagging.text[start:end], tagging.votes[start:end])
        for tagging in taggings
        for start, end in window_spans(tagging.text, model.tokens(tagging.text), _WINDOW)
    ]
    outputs = model.run_tokens([piece for piece, _ in pieces])
    for (_, votes), (offsets, logits) in zip(pieces, outputs, strict=True):
        for (start, end), shares in zip(offsets, softmax(logits, axis=1), strict=True):
            votes[start:end] += shares
    return taggings
