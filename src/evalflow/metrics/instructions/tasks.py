"""Read the requirements built into a task, such as "Explain rain in 50 words"."""

import re
from dataclasses import replace
from functools import partial

from evalflow.metrics.instructions import counting
from evalflow.metrics.instructions.directions import Sentence
from evalflow.metrics.instructions.grammar import ASKS, POLITELY, TASK, WRITE, any_of, pattern
from evalflow.metrics.instructions.orders import NEGATOR, Requirement, only_requirements
from evalflow.metrics.instructions.phrases import Test, counted
from evalflow.metrics.instructions.quantities import AMOUNT, NUMBER, amount

# Where a task's own words end and a requirement may begin.
_TAIL = pattern(
    r"(?:,| -|) \(?(?=(?:in|using|with|within|without|as|of|under|no|max\w*|that|which)\b|\d)"
)
# A task with these may be about a requirement: "Explain how to write a bio in 50 words".
_INDIRECT = pattern(
    r"\b(?:who|that|which|whether|(?:how|ways?|me|you|us) to|tips|advice|function|script|program"
    r"|code|query|regex|command|prompt|(?:about|on|for|of) \w+ing|written|limit\w*"
    r"|(?:can|do|should) i)\b"
)
_TOPIC = pattern(r"\b(?:about|on|of|for|how|why|what|explain|describe|discuss|define|to)\b")
_SEARCHES = pattern(
    POLITELY + any_of("find count fix correct edit sort extract identify check review calculate")
)
_VERSE = pattern(r"\b(?:poem|verse|rhyme|rap|song|dialogue)\b")
_ANSWER = pattern(rf"{POLITELY}(?:answer|reply|respond)\b")
_ONE_WORK = pattern(rf"{POLITELY}{WRITE}(?: me| us)? an? ")
_SIZED_WORK = pattern(
    rf"{POLITELY}{WRITE}(?: me| us)? (?:an? (?:\w+,? )?(?P<adjective>{AMOUNT}[ -]"
    r"(?:word|sentence|paragraph|line|character))(?= (?!limit|count)\w)"
    rf"|(?P<noun>{AMOUNT} (?:words|sentences?|paragraphs?|bullet points))(?= (?:about|on)\b|\W*$))"
)
_SECOND_WORK = pattern(r"(?:(?!\b(?:about|between)\b).)*?\b(?:and|plus)\b|.*-(?:word|line)\b")
_ITEM = any_of(
    """
    example reason tip idea way name title fact suggestion option benefit advantage disadvantage
    drawback cause step question synonym alternative thing use slogan tagline difference factor
    """
)
_MEASURE = any_of("second minute hour day week month year time dollar pound star line character")
_ITEMS = pattern(
    rf"{POLITELY}(?:(?P<listing>list|name|suggest|recommend|brainstorm)|{WRITE}|tell|share"
    rf"|come up with|what are)(?: me| us)?(?: a list of)?(?: the)?(?: top)? (?P<amount>{AMOUNT})"
    rf" (?!{_MEASURE}s?\b)(?:(?!of |in |for |to |by )[a-z-]+ ){{0,2}}?"
    rf"(?(listing)(?:[a-z]+[^\Wsu]s|people)|{_ITEM}s)\b"
)
_SEVERAL_LISTS = pattern(rf"\b(?:and|plus|{NUMBER} (?:\w+ )?\w+s)\b")
_MOST_ITEMS = 50


def in_task(words: Sentence) -> list[Requirement]:
    found = [*_size(words), *_items(words), *_opening(words), *_tail(words)]
    return [replace(one, test=partial(_of_work, one.test)) for one in found]


def _of_work(test: Test, response: str) -> tuple[bool, str] | None:
    """A task's requirement binds the work, and not a "Here it is:" around it."""
    inner = test(counting.unwrapped(response))
    whole = test(response)
    return whole if whole and whole[0] else inner


def _size(words: Sentence) -> list[Requirement]:
    """Read "Write a 50-word story" and "Write two paragraphs on bees"."""
    sized = _SIZED_WORK.match(words.masked)
    if not sized or _SECOND_WORK.match(words.masked, sized.end()):
        return []
    size = words.cut(*sized.span("adjective" if sized["adjective"] else "noun"))
    return only_requirements(size)[0]


def _items(words: Sentence) -> list[Requirement]:
    """Read "List five rivers"."""
    asked = _ITEMS.match(words.masked)
    if not asked or _SEVERAL_LISTS.search(words.masked, asked.end()):
        return []
    allowed = amount(asked["amount"])
    if allowed.least > _MOST_ITEMS:
        return []  # A year, more likely.
    text = words.text[asked.start("amount") : asked.end()]
    return [Requirement(text, "items", partial(counted, counting.items, "item", allowed))]


def _opening(words: Sentence) -> list[Requirement]:
    """Read "In one sentence, what is rain?"."""
    opening, comma, rest = words.masked.partition(", ")
    if (
        comma
        and re.match(r"(?i)(?:in|using|without) ", opening)
        and (TASK.match(rest) or ASKS.match(rest))
    ):
        found = only_requirements(words.cut(0, len(opening)))[0]
        # "In French, how do plurals work?" gives the topic.
        return [one for one in found if one.kind == "length" or one.negated]
    return []


def _tail(words: Sentence) -> list[Requirement]:
    """Read "Explain rain in 50 words"."""
    order = TASK.match(words.masked) or _ANSWER.match(words.masked)
    if not order:
        return []
    for joint in _TAIL.finditer(words.masked, order.end()):
        task, tail = words.masked[: joint.start()], words.cut(joint.end(), len(words.masked))
        if _INDIRECT.search(task, order.end()) or NEGATOR.search(task):
            break
        if found := only_requirements(tail)[0]:
            return found if _binds(found[0], task, tail.masked.lower(), joint[0] != " ") else []
    return []


def _binds(first: Requirement, task: str, tail: str, set_apart: bool) -> bool:
    """Whether the end of a task says how to answer, and is no part of the topic."""
    one_work = bool(_ONE_WORK.match(task))
    off_topic = not _TOPIC.search(task)
    if tail.startswith(("using", "without using")) and (first.negated or first.kind == "length"):
        return True
    if tail.startswith("in ") and (tail.startswith("in the") or _SEARCHES.match(task)):
        return False  # "Find duplicates in a table".
    if first.text.endswith(("line", "lines")) and not _VERSE.search(task):
        return False  # Lines of code, or as wrapped on a screen.
    if first.kind == "length":
        return set_apart or tail.startswith(("in ", "within ")) or (one_work and off_topic)
    if first.kind in ("wording", "edge"):
        return one_work and not tail.startswith("of") and not re.search(r"\b(?:word|name)$", task)
    if first.kind == "language":
        return one_work and off_topic and tail.startswith("in ")
    if re.match(r"(?:in|as|using) (?:an? )?(?:bullet|numbered)", tail):
        return True
    return off_topic and tail.startswith(("in ", "as ", "without ", "with no ", "using "))
