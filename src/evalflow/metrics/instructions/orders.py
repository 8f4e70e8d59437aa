"""Read an order made only of checkable phrases. One unknown word, and nothing is read."""

import re
from dataclasses import dataclass

from evalflow.metrics.instructions.directions import HIDDEN, Sentence
from evalflow.metrics.instructions.grammar import LONGEST_SENTENCE, pattern
from evalflow.metrics.instructions.phrases import PHRASES, Phrase, Test, Use

# All that a clause may say around its phrases, if it is to be about the whole response.
_FILLER = frozenset(
    """
    a all also always an and answer answers any anywhere are as at be both but contain contains
    each ensure entire entirely ever every everything exclusively form format formatted give go
    has have i in include includes is it just keep kept length limit limited long make mention
    mentions message messages must need needs nothing of only or output outputs overall please
    present provide put remember replies reply respond response responses restrict return say
    shall should speak stay strictly sure that the to total use used uses using want whole
    with write written you your else assistant bot either times
    """.split()
)
NEGATOR = pattern(
    r"\b(?:never|not|no|nor|neither|without|avoid|refrain from|cannot)\b(?: do\b)?"
    r"|\b(?:do|does|may) not\b|\b(?:don|doesn|mustn|shouldn|can)'?t\b"
)
_BANNED = pattern(
    r" (?:is |are )?(?:strictly )?(?:not allowed|not permitted|forbidden|prohibited|banned)\W*$"
)
_SERIES = pattern(r"(?:,|,? (?P<or>or)|,? and)(?: (?:any|an?|use|include))? ")
# Without one of these, a phrase qualifies the one before: "no digits in tables".
_SEPARATE = pattern(r",|\b(?:and|but|without|with no|nor)\b")
_YES_NO = pattern(rf'"{HIDDEN}{{3}}"(?: or |/)"{HIDDEN}{{2}}\.?"')


@dataclass(frozen=True)
class Requirement:
    text: str
    kind: str
    test: Test
    negated: bool = False


def kinds(words: Sentence) -> set[str]:
    """Return what the words touch on, whether or not they require anything."""
    found = _phrases(words.cut(0, LONGEST_SENTENCE))
    return {
        phrase.pattern.pattern if phrase.kind == "feature" else phrase.kind for phrase, _ in found
    }


def _phrases(words: Sentence) -> list[tuple[Phrase, re.Match[str]]]:
    found, rest = [], words.masked
    if (quoted := _YES_NO.search(rest)) and words.text[quoted.start() + 1 :][:3].lower() == "yes":
        rest = rest.replace(quoted[0], "yes or no".center(len(quoted[0]))[: len(quoted[0])])
    for phrase in PHRASES:
        found += [(phrase, match) for match in phrase.pattern.finditer(rest)]
        rest = phrase.pattern.sub(lambda match: "\0" * len(match[0]), rest)
    return sorted(found, key=lambda pair: pair[1].start())


def only_requirements(words: Sentence) -> tuple[list[Requirement], bool]:
    """Read words that are all phrases and filler. Also return whether the tests settle them."""
    banned = _BANNED.search(words.masked)
    found = _phrases(words)
    if not found:
        return [], False
    masked = found[0][1].string[: banned.start() if banned else None]
    requirements: list[Requirement] = []
    position = 0
    for phrase, match in found:
        gap = words.masked[position : match.start()].rstrip(f'"{HIDDEN}')
        negated = _negated(gap, phrase, requirements[-1] if requirements else None)
        if (
            negated is None
            or not _is_filler(NEGATOR.sub(" ", gap))
            or (banned and negated and not requirements)
        ):
            return [], False
        use = Use(words.text[slice(*match.span())], match[0], negated or bool(banned), words.masked)
        if not (test := phrase.build(use)):
            return [], False
        requirements.append(Requirement(use.text, phrase.kind, test, use.negated))
        position = match.end()
    ending = masked[position:].replace("\0", "")
    if not _is_filler(ending) or re.search(r"\bor\b", ending):
        return [], False
    return requirements, all(phrase.settles for phrase, _ in found)


def _is_filler(text: str) -> bool:
    return _FILLER.issuperset(re.findall(r"[\w']+", text.replace(HIDDEN, "").lower()))


def _negated(gap: str, phrase: Phrase, previous: Requirement | None) -> bool | None:
    """Whether the words before a phrase forbid it, or None where they could be read two ways."""
    negators = len(NEGATOR.findall(gap))
    if negators > 1 or (negators and re.search(r"(?i)\b(?:only|just|need|have to)\b", gap)):
        return None
    if previous is None:
        return bool(negators)
    if previous.negated and (series := _SERIES.fullmatch(gap)):
        # "No emoji, links or tables", but "No emoji, 50 words at most".
        return bool(series["or"]) or phrase.kind in ("feature", "wording")
    if re.search(r"\bor\b", gap) or (previous.negated and "without" in gap):
        return None
    if _SEPARATE.search(gap) or (previous.kind == "language" and not previous.negated):
        return bool(negators)
    both = (previous.kind, phrase.kind) == ("length", "language")
    return False if both and not (previous.negated or negators) else None
