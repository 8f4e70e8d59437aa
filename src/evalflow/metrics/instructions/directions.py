"""Separate what a prompt says from the material that it quotes or pastes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from evalflow.metrics.instructions.grammar import (
    ASKS,
    LIST_MARKER,
    LONGEST_SENTENCE,
    POLITELY,
    RESPONSE,
    STANDING,
    TASK,
    any_of,
    pattern,
)
from evalflow.text import Span, sentences

# Stands for each quoted character, so that offsets hold and no pattern reads the quotation.
HIDDEN = "\u01c2"
_QUOTED = re.compile(
    r'(?P<block>```.*?(?:```|\Z)|""".*?(?:"""|\Z)|^>[^\n]*)|"[^"]+"|\u201c[^\u201c\u201d]+\u201d'
    r"|`[^`\n]+`|(?<!\w)['\u2018](?:[^'\n]|(?<=\w)'(?=\w)){1,200}'(?!\w)",
    re.DOTALL | re.MULTILINE,
)
# A long line that runs on in lower case was wrapped.
_LINE = re.compile(r"[^\n]+(?:(?<=[^\n]{59}[\w,])\n(?=[ \t]*[a-z])[^\n]+)*")
_MARKER = re.compile(rf"\s*{LIST_MARKER}\s+")
_MISSED_END = re.compile(r'(?:(?<=[.!?]")|(?<=\bno\.)|(?<=\b[A-Z]\.)(?<![A-Z]\.[A-Z]\.)) (?=[A-Z])')
_MATERIAL = any_of(
    """
    text article passage paragraph sentence essay email letter document review story note
    transcript message post tweet comment prompt input context data code content example
    excerpt draft report conversation dialogue premise option choice history log plot
    """
)
_LABEL = pattern(rf"<{_MATERIAL}s?>|(?:\w+ )?{_MATERIAL}s?(?: \w)?:|(?:{_MATERIAL}|-{{3,}})$")
_POINTS_AHEAD = pattern(
    rf"\b(?:following|below|(?:this|these)"
    rf"(?: \S+)? {_MATERIAL}s?|this\W*$)|^(?:is|are|does) th[ie]se?\b"
)
_POINTS_BACK = pattern(
    rf"\b(?:above|preceding|previous|(?:this|that|these|the) {_MATERIAL}s?|(?:this|that)\W*$)"
    rf"|^{POLITELY}(?:translate|summari[sz]e|rewrite)\b(?: (?:it|this|that|to|into)\b|\W*$)"
)
_HANDS_OVER = pattern(
    r"\b(?:here(?:'s| is| are)|says?|said|wrote|writes|reads?|asked|asks|told me|was|this|these"
    r"|following|below)\b"
)
# What follows the colon is more of the instruction.
_MORE_ORDERS = pattern(
    r"\b(?:follow|obey|observe|with|using|are|to) (?:these|the following|the|your|our|my) "
    r"(?:\w+ )?(?:rules|guidelines|instructions|requirements|constraints)\b"
    r"|\b(?:do|answer|complete|help(?: me)? with) (?:the following|these|both)(?: \w+)?"
    r"(?: questions| tasks| things| steps)?$|^(?:i have )?(?:\w+ ){1,2}(?:questions|things|tasks)$"
)
_STEM = pattern(
    rf"\W*((?:(?:you|(?:the |your )?{RESPONSE}) (?:must|should)(?: not| never| always)?)"
    r"|always|never|do not|don't|avoid)\W*"
)
_COLON = re.compile(r":(?!\S)")
_LONG_PREAMBLE = 400


@dataclass(frozen=True)
class Sentence:
    """Some of the prompt's own words."""

    text: str
    # The same length as `text`, with whatever is quoted hidden.
    masked: str
    start: int
    listed: bool = False
    # The line that introduces its list, such as "When a customer is upset:".
    heading: Sentence | None = None

    def cut(self, start: int, end: int) -> Sentence:
        text, masked = self.text[start:end], self.masked[start:end]
        return replace(self, text=text, masked=masked, start=self.start + start)

    def completed(self) -> Sentence:
        """Join an item to a heading that begins it: "Never:" and "- swear" make "Never swear"."""
        if not self.heading or not (stem := _STEM.fullmatch(self.heading.masked)):
            return self
        return Sentence(f"{stem[1]} {self.text}", f"{stem[1]} {self.masked}", self.start, True)

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def asks(self) -> bool:
        """Whether it is a question or orders a piece of work."""
        return self.masked.endswith("?") or bool(TASK.match(self.masked) or ASKS.match(self.masked))


def directions(prompt: str) -> tuple[list[Sentence], bool]:
    """Return the prompt's own sentences, and whether it also holds pasted material."""
    plain = prompt.replace("\u2019", "'")
    said = list(_sentences(prompt, _QUOTED.sub(_hide, plain).replace("\r", " ")))
    own = _before_material(said, prompt)
    if len(own) < len(said) and _follows_material(said[-1], prompt, final=True):
        own = [*own, said[-1]]
    elif own == said:
        later = (
            i for i in range(1, len(said)) if _follows_material(said[i], prompt, i + 1 == len(said))
        )
        own = said[next(later, 0) :]
    return own, own != said or any(quoted["block"] for quoted in _QUOTED.finditer(plain))


def _hide(quoted: re.Match[str]) -> str:
    stop = quoted[0][-2:-1] if quoted[0][-2:-1] in (".", "!", "?") else ""
    return f'"{stop.rjust(len(quoted[0]) - 2, HIDDEN)}"'[: len(quoted[0])]


def _sentences(prompt: str, masked: str) -> Iterator[Sentence]:
    heading, under_heading, last_end = None, False, 0
    for line in _LINE.finditer(masked):
        if not line[0].strip():
            continue
        marker = _MARKER.match(line[0])
        is_heading = line[0].lstrip().startswith("#") or line[0].rstrip(" *").endswith(":")
        after_gap = under_heading and masked.count("\n", last_end, line.start()) > 1
        if not marker and (is_heading or after_gap):
            heading = None
        offset = line.start() + (marker.end() if marker else 0)
        sentence = None
        for start, end in _spans(masked[offset : line.end()].replace("\n", " ")):
            span = slice(offset + start, offset + end)
            sentence = Sentence(prompt[span], masked[span], span.start, bool(marker), heading)
            yield sentence
        if is_heading and sentence:
            heading = replace(sentence.cut(0, LONGEST_SENTENCE), heading=None)
        under_heading, last_end = not is_heading, line.end()


def _spans(line: str) -> Iterator[Span]:
    for start, end in sentences(line):
        cuts = [found.end() for found in _MISSED_END.finditer(line, start, end)]
        for first, following in pairwise([start, *cuts, end + 1]):
            yield first, following - 1


def _before_material(said: list[Sentence], prompt: str) -> list[Sentence]:
    """Return the sentences up to the point where pasted material begins."""
    pointed = standing = False
    for index, sentence in enumerate(said):
        new_line = index > 0 and "\n" in prompt[said[index - 1].end : sentence.start]
        illustrates = standing and sentence.masked.lower().startswith("example: ")
        if (_LABEL.match(sentence.masked) and not illustrates) or (pointed and new_line):
            return said[:index]
        colon = _COLON.search(sentence.masked)
        opening = sentence.cut(0, colon.start()) if colon else sentence
        if _MORE_ORDERS.search(opening.masked):
            continue
        standing = standing or bool(STANDING.search(opening.masked))
        if colon and (opening.asks or (not standing and _HANDS_OVER.search(opening.masked))):
            if not sentence.listed or opening.end + 1 == sentence.end:
                return [*said[:index], opening]
        elif (
            sentence.asks
            and HIDDEN not in sentence.masked
            and _POINTS_AHEAD.search(sentence.masked)
        ):
            pointed = not sentence.listed
            # With no line or quotation to come, the next sentence can only be the material.
            rest = prompt[sentence.end : sentence.end + _LONG_PREAMBLE]
            if "following" in sentence.masked and not re.search(r'[\n:"]', rest):
                return said[: index + 1]
    return said


def _follows_material(sentence: Sentence, prompt: str, final: bool) -> bool:
    """Whether it asks about what came before it, as in "Translate the above"."""
    if not sentence.asks or sentence.listed:
        return False
    new_paragraph = prompt.endswith("\n\n", 0, sentence.start)
    if final and new_paragraph and sentence.start > _LONG_PREAMBLE:
        return True
    points_back = _POINTS_BACK.search(sentence.masked)
    return bool(points_back and (points_back[0] == "above" or (final and new_paragraph)))
