"""Split a request into the separate things that it asks."""

from evalflow.metrics.instructions.clause import read
from evalflow.metrics.instructions.directions import Sentence, directions
from evalflow.metrics.instructions.grammar import (
    CONDITION,
    LIST_MARKER,
    LONGEST_SENTENCE,
    clauses,
    pattern,
)
from evalflow.text import Span, is_small_talk

# It only narrows the request before it: "Why?", "Give me three.", "If so, when?".
_NARROWS = pattern(
    r"(?:\S+ )?\S+$|(?:give|name|list)(?: me)? \w+\W*$|(?:if (?:so|not)|or)\b"
    r"|\w+ it (?:\w+ly|in|like|as|an? \w+ (?:tone|style))\b"
)
# A heading, or a speaker's turn in a transcript.
_NOT_ASKED = pattern(r":$|^(?!q\d*:|question)[^\W\d]\w*: ")
_WH = pattern(r"(?:what|when|where|which|who|why|how|is|are|do|does|did|can|will|should)\b")
_JOINING = pattern(r"[ ,;]*+(?:(?:and|but|then|also|finally),? )*")
_MARKER = pattern(rf"(?<!\S){LIST_MARKER} $")
# More than this is a pasted quiz or a transcript.
_MOST_PARTS = 30


def parts(query: str) -> list[str]:
    """Return each thing that the query asks, with all its background and none of its small talk."""
    said, _ = directions(query)
    chat: list[Span] = []
    asks: list[Span] = []
    for sentence in said:
        if is_small_talk(sentence.text):
            chat.append((sentence.start, sentence.end))
            continue
        for piece in _asks(sentence):
            narrows = asks and not piece.listed and _NARROWS.match(piece.masked)
            asks.append((asks.pop()[0] if narrows else piece.start, piece.end))
    if 1 < len(asks) <= _MOST_PARTS:
        return [_keeping(query, ask, [*asks, *chat]) for ask in asks]
    return [(chat and _keeping(query, None, chat)) or query]


def _asks(sentence: Sentence) -> list[Sentence]:
    """Return the clauses that ask for something, as opposed to saying how to answer."""
    if len(sentence.text) > LONGEST_SENTENCE or _NOT_ASKED.search(sentence.masked):
        return []
    pieces = [sentence.cut(*span) for span in clauses(sentence.masked)]
    # In "Who built it and when did it open?", only the last has the question mark.
    questions = any(piece.asks for piece in pieces)
    asks = [piece for piece in pieces if piece.asks or (questions and _WH.match(piece.masked))]
    if asks and CONDITION.match(sentence.masked) and ", " in sentence.masked:
        return [sentence]  # The condition covers them all.
    return [ask for ask in asks if not read(ask).mechanical]


def _keeping(query: str, own: Span | None, spans: list[Span]) -> str:
    """Return the query less all the spans but one, and less the words that joined them."""
    pieces, position = [], 0
    for start, end in sorted(spans):
        between = _MARKER.sub("", query[position:start])
        pieces.append("" if _JOINING.fullmatch(between) else between)
        if (start, end) == own:
            pieces.append(query[start:end])
        position = max(position, end)
    return "".join(map(_spaced, [*pieces, query[position:]])).strip()


def _spaced(piece: str) -> str:
    if not piece.strip():
        return ""
    return piece.rstrip() if piece[0] in ":\r\n" else f" {piece.strip()}"
