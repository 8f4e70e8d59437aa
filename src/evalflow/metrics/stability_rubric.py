"""Stability under an LLM judge, which grades many pairs in one call."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from evalflow.metrics.rubrics import (
    Explained,
    Question,
    form,
    grades,
    named_parts,
    packed,
    pieces,
    size,
)

INSTRUCTIONS = """
    The texts are responses to one query. For each pair that `scores` names, score whether the two
    mean the same. Rewording, order, length and language do not matter, and nor does which is right.
    If you are shown parts of longer responses, go by what both parts cover.
    100: the same meaning.
    75: the same answer, but one has a minor detail that the other lacks.
    25: much in common, but a fact, a number, a name or a yes or no differs.
    0: opposite or unrelated answers, or only one of them answers.
    """
_AND = "_and_"
# Ten texts make 45 pairs, which is as many as one reply should hold.
_MOST_TEXTS = 10


class _Part(NamedTuple):
    response: int
    part: int

    @classmethod
    def named(cls, name: str) -> _Part:
        _, response, *part = name.split("_")
        return cls(int(response), int(part[-1]) if part else 1)


def pair_questions(responses: Sequence[str], room: int) -> list[Question]:
    """Ask about every pair of these responses, in one call if they fit."""
    whole = len(responses) <= _MOST_TEXTS and size(*responses) <= room
    texts: dict[str, str] = {}
    for number, response in enumerate(responses, 1):
        parts = [response] if whole else pieces(response, room // 2)
        texts |= named_parts(f"response_{number}", parts)
    halves = packed(texts, room // 2, _MOST_TEXTS // 2)
    groups = [texts] if whole else [first | second for first, second in combinations(halves, 2)]
    questions = []
    covered: set[tuple[str, str]] = set()
    for group in groups:
        pairs = [
            pair
            for pair in combinations(group, 2)
            if pair not in covered and len({_Part.named(name).response for name in pair}) == 2
        ]
        covered.update(pairs)
        if pairs:
            reply = form(Explained, scores=grades(map(_AND.join, pairs)))
            questions.append(Question(group, reply, reply_tokens=100 + 14 * len(pairs)))
    return questions


def pair_scores(responses: Sequence[str], replies: Sequence[Any]) -> Mapping[frozenset[str], float]:
    """Each part of a response meets its best match in the other, and the worst of those decides."""
    best: dict[tuple[_Part, int], float] = defaultdict(float)
    for key, score in (pair for reply in replies for pair in reply.scores):
        first, second = map(_Part.named, key.split(_AND))
        for own, other in ((first, second), (second, first)):
            best[own, other.response] = max(best[own, other.response], score)
    worst: dict[frozenset[str], float] = {}
    for (own, number), score in best.items():
        pair = frozenset((responses[own.response - 1], responses[number - 1]))
        worst[pair] = min(score, worst.get(pair, score))
    return worst
