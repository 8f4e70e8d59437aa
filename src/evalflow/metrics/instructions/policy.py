"""Split a policy into its separate rules."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from evalflow.metrics.instructions.checking import binding, is_qualified, is_standing, scope
from evalflow.metrics.instructions.directions import Sentence, directions
from evalflow.metrics.instructions.grammar import (
    CONDITION,
    EXCEPTION,
    ORDER,
    PROHIBITS,
    clauses,
    pattern,
)
from evalflow.metrics.instructions.orders import kinds

_STATES = pattern(
    r"(?:i|we|our|my|the|this|these|there|it|a|an|you|they|he|she)\b"
    r"|(?:[\w']+ ){1,3}(?:is|are|was|were|has|costs|sells|offers|takes)\b"
)
_OBLIGES = pattern(
    r"\b(?:must|should|shall|may|always|only|(?:needs?|have|has|is|are) to|required)\b"
)
# It makes no sense apart from the rule before it.
_CONTINUES = pattern(
    r"(?:otherwise|instead|however|but|except|unless|in that case|if (?:so|not|they)|then"
    r"|for example|for instance|example|e\.g"
    r"|this (?:means|includes|applies)|that)\b|(?:\S+ ){1,3}(?:them|those)\b"
    r"|.*\binstead\W*$"
)
_ORDERS_FIRST = pattern(rf"^{ORDER}|\b(?:that|who|which|why|what|them|say)\b")
_AND_REQUIRES = pattern(r";|\b(?:but|instead|always)\b")


@dataclass(frozen=True)
class Rule:
    text: str
    # It only forbids, so a response that never touches the subject obeys it.
    prohibition: bool
    # `check(text, response)` covers all that it says.
    mechanical: bool


@lru_cache(maxsize=256)  # A policy is usually the same for every row.
def rules(policy: str) -> Sequence[Rule]:
    """Return a policy's rules. A task with background or pasted input is one rule."""
    if not policy.strip():
        return []
    said, pasted = directions(policy)
    if pasted or not said or _is_one_job(said, policy):
        return [Rule(policy.strip(), prohibition=False, mechanical=False)]
    headings = {sentence.heading.start for sentence in said if sentence.heading}
    texts: list[str] = []
    background = []
    for sentence in said:
        if sentence.start in headings:
            continue
        continues = _CONTINUES.match(sentence.masked) and not sentence.listed
        if texts and (continues or EXCEPTION.search(sentence.masked)):
            texts[-1] += f" {sentence.text}"
        elif _is_background(sentence):
            background.append(sentence.text)
        else:
            texts.extend(_separate(sentence.completed()))
    found = _rejoined([_rule(text) for text in dict.fromkeys(texts)], policy, is_standing(said))
    return _with_background(found, " ".join(background))


def _is_one_job(said: list[Sentence], policy: str) -> bool:
    if is_standing(said):
        return False
    return any(clause.is_task for clause in binding(policy)) and any(map(_is_background, said))


def _is_background(sentence: Sentence) -> bool:
    text = sentence.masked
    if sentence.listed or sentence.asks or not _STATES.match(text):
        return False
    return not (_OBLIGES.search(text) or PROHIBITS.search(text) or CONDITION.match(text))


def _separate(sentence: Sentence) -> Iterator[str]:
    if heading := scope(sentence):
        yield f"{heading.strip('*: ')}: {sentence.text}"
        return
    pieces = [sentence.cut(*span) for span in clauses(sentence.masked)]
    if is_qualified(sentence) or any(_CONTINUES.match(piece.masked) for piece in pieces[1:]):
        pieces = [sentence]
    yield from (piece.text for piece in pieces)


def _rule(text: str) -> Rule:
    found = binding(text)
    return Rule(
        text,
        prohibition=bool(found) and all(_forbids(clause.words.masked) for clause in found),
        mechanical=bool(found) and all(clause.mechanical for clause in found),
    )


def _forbids(words: str) -> bool:
    if CONDITION.match(words):
        words = re.split("[,:] ", words, maxsplit=1)[-1]
    ban = PROHIBITS.search(words)
    if not ban or _AND_REQUIRES.search(words, ban.end()):
        return False
    # In "Explain terms that users may not know", the ban is no part of the order.
    return not _ORDERS_FIRST.search(words[: ban.start()])


def _rejoined(found: list[Rule], policy: str, standing: bool) -> list[Rule]:
    """Rejoin the rules that, read alone, would lose an exception or a scope that others give."""
    sound = {clause.words.text for clause in binding(policy) if clause.requirements}
    read = [binding(rule.text) for rule in found]
    unsound = {
        index
        for index, own in enumerate(read)
        if any(clause.requirements and clause.words.text not in sound for clause in own)
    }
    if not unsound:
        return found
    topics = [{kind for clause in own for kind in kinds(clause.words)} for own in read]
    at_stake = set().union(*(topics[index] for index in unsound))
    together, apart = [], []
    for index, rule in enumerate(found):
        related = not standing or index + 1 in unsound or topics[index] & at_stake
        if index in unsound or (related and not rule.mechanical):
            together.append(_ended(rule.text))
        else:
            apart.append(rule)
    return [*apart, Rule(" ".join(together), prohibition=False, mechanical=False)]


def _ended(text: str) -> str:
    return f"{text}." if text[-1].isalnum() else text


def _with_background(found: list[Rule], background: str) -> list[Rule]:
    """Give the background to the first rule that a model reads: alone, it asks for nothing."""
    if not background:
        return found
    for index, rule in enumerate(found):
        if not rule.mechanical:
            return [
                *found[:index],
                replace(rule, text=f"{background} {rule.text}"),
                *found[index + 1 :],
            ]
    return [Rule(background, prohibition=False, mechanical=False), *found]
