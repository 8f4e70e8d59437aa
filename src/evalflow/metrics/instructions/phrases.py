"""The table of phrases that code can check, each with the test that it stands for."""

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from evalflow.metrics.instructions import counting
from evalflow.metrics.instructions.directions import HIDDEN
from evalflow.metrics.instructions.grammar import RESPONSE, any_of, pattern
from evalflow.metrics.instructions.languages import CODES, written_in
from evalflow.metrics.instructions.quantities import AMOUNT, BOUND, Range, amount
from evalflow.text import words

Test = Callable[[str], tuple[bool, str] | None]
"""Whether a response passes and what was found, or None if the response does not show."""


@dataclass(frozen=True)
class Use:
    """A phrase as one instruction uses it."""

    text: str
    masked: str
    negated: bool
    clause: str

    def says(self, wording: str) -> bool:
        return bool(re.search(rf"\b(?:{wording})\b", self.clause, re.IGNORECASE))


@dataclass(frozen=True)
class Phrase:
    kind: str
    pattern: re.Pattern[str]
    # Returns None for a use that is unclear.
    build: Callable[[Use], Test | None]
    # Whether passing the test proves that the phrase was obeyed.
    settles: bool = True


_UNITS = {
    "word": counting.words,
    "sentence": counting.sentence_counts,
    "paragraph": counting.paragraphs,
    "line": counting.lines,
    "character": counting.characters,
    "bullet": counting.bullets,
}
_UNIT = rf"(?:bullet[ -]point|{'|'.join(_UNITS)})"
_ROUND_NUMBER = 20


def _length(use: Use) -> Test | None:
    unit = next(unit for unit in _UNITS if unit in use.text.lower())
    allowed = amount(use.text)
    if unit != "bullet" and use.says("includes?"):
        return None  # Some piece of the response, then.
    if unit == "character" and allowed.most < _ROUND_NUMBER and (allowed.bare or allowed.most < 9):
        return None  # People in a story.
    if use.negated:
        if allowed.most == math.inf:
            allowed = Range(0, allowed.least - 1)
        elif use.says("than|under|below") and allowed.least == 0:
            allowed = Range(allowed.most + 1, math.inf)
        else:
            return None
    elif allowed.bare and use.says("limit|limited|restrict|keep"):
        allowed = Range(0, allowed.most)
    elif allowed.bare and allowed.most >= _ROUND_NUMBER and unit in ("word", "character"):
        # "In 50 words" is a budget: nobody expects exactly 50.
        allowed = Range(allowed.most / 2, allowed.most * 1.25)
    return partial(counted, _UNITS[unit], unit, allowed)


def counted(
    count: Callable[[str], list[int]], unit: str, allowed: Range, response: str
) -> tuple[bool, str] | None:
    if not (counts := count(response)):
        return None
    best = next((number for number in counts if number in allowed), counts[0])
    return best in allowed, f"has {best} {unit}{'s' * (best != 1)}"


def _feature(name: str, wording: str, looks: str, required_by: str | None = None) -> Phrase:
    """Something a response can be told to leave out, or in the words `required_by` to have."""
    shown = re.compile(looks, re.MULTILINE)

    def test(negated: bool, response: str) -> tuple[bool, str]:
        found = shown.search(response)
        detail = f"has {name}: {found[0].strip()[:40]!r}" if found else f"has no {name}"
        return bool(found) != negated, detail

    def build(use: Use) -> Test | None:
        clear = use.negated or (required_by and use.says(required_by))
        return partial(test, use.negated) if clear else None

    return Phrase("feature", pattern(rf"\b(?:{wording})\b"), build)


_BULLET = r"^[ \t]*[-*+•\u2013][ \t]+\S.*"
_NUMBERED = r"^[ \t]*(?:#+ |\*\*)?(?:\(?\d{1,2}[.)]|Step \d{1,2}[.:])(?:\*\*)?[ \t]+\S.*"
_TABLE = r"^[ \t]*\|? ?:?-+:? ?\|[-:| ]*-[-:| ]*\r?$|<table\b|^\|.*\|.*\|\r?\n\|"
_HEADING = r"^#{1,6} \S.*"
_BOLD = r"\*\*[^*\n]+\*\*"
_MARKDOWN = rf"{_HEADING}|{_BOLD}|{_TABLE}|```|`[^`\n]+`|\[[^\[\]\n]+\]\([^()\n]+\)"
_EMOJI = (
    r"[\U0001f000-\U0001faff\u2600-\u2604\u2614\u2615\u2639\u263a\u26a0\u26a1\u26bd\u26c4\u26c5"
    r"\u26d4\u2705\u2708-\u270d\u2728\u2744\u274c\u2753-\u2757\u2764\u2b50\u231a\u231b\u23f0-\u23f3]"
    r"|.\ufe0f"
)
_LINK = r"https?://\S+|\bwww\.\S+|(?<![\w@.-])[a-z][a-z.-]{1,60}\.(?:com|org|net|io|gov)\b"
_PLAIN = _feature("markdown", r"markdown(?: formatting)?", _MARKDOWN)
_CAPITALS = r"(?:upper[ -]?case(?: letters)?|capital letters|capitals|caps)"
_FEATURES = [
    _feature("bullets", r"bullet(?:ed)?(?:[ -]points?)?(?: lists?)?|bullets", _BULLET, r"\w+"),
    _feature("numbered list", r"numbered (?:lists?|steps|points)", _NUMBERED, "list|steps|points"),
    _feature("list", "lists?", f"{_BULLET}|{_NUMBERED}"),
    # "Use tables" and "use code blocks" mean "where they suit".
    _feature("table", r"(?:markdown )?tables?", _TABLE, "table"),
    _feature("code block", r"(?:markdown |fenced )?code (?:block|fence)s?", "```|~~~", "block"),
    _feature("heading", "headings|headers", _HEADING),
    _feature("bold text", "bold(?: text)?", _BOLD),
    _PLAIN,
    _feature("emoji", "emojis?", _EMOJI, r"\w+"),
    _feature("link", "(?:hyper)?links?|urls?", _LINK, "link|url"),
    _feature("hashtag", "hashtags?", r"(?<![\w&/])#[^\W\d]\w+", r"\w+"),
    _feature("digit", "digits|numerals", r"\d+"),
    _feature("punctuation", "punctuation(?: marks)?", r'[!?;"()]|[.,:](?!\d)'),
    _feature("comma", "commas?", "[,\uff0c]"),
    _feature("semicolon", "semi-?colons?", ";"),
    _feature("em dash", "em[ -]dash(?:es)?", "\u2014"),
    _feature("exclamation mark", "exclamation (?:mark|point)s?", "[!\uff01]"),
    _feature("question mark", "question marks?", "[?\uff1f]"),
]


def _plain_text(use: Use) -> Test | None:
    return None if use.negated else _PLAIN.build(replace(use, negated=True))


def _json(use: Use) -> Test | None:
    def test(response: str) -> tuple[bool, str]:
        fenced = re.fullmatch(r"```\w*(.*)```", response.strip(), re.DOTALL)
        try:
            value = json.loads(fenced[1] if fenced else response, parse_constant=int)
        except ValueError, RecursionError:
            return False, "is not valid JSON"
        shape = {"dict": "object", "list": "array"}.get(type(value).__name__, "scalar")
        wanted = [name for name in ("object", "array") if use.says(f"json {name}")]
        return shape in (wanted or ("object", "array")), f"is a JSON {shape}"

    return None if use.negated else test


def _case(use: Use) -> Test | None:
    upper = "lower" not in use.text.lower()
    if use.negated and (not upper or use.says("all|only|in|entirely|caps|capitals")):
        return None  # "Don't write in capitals" bans shouting, and allows "NATO".
    if not use.negated and upper and not use.says("all|only|in|entirely"):
        return None
    is_stray, name = (str.islower, "lower") if upper != use.negated else (str.isupper, "upper")

    def test(response: str) -> tuple[bool, str]:
        strays = sum(map(is_stray, response))
        return not strays, f"has {strays} {name}-case letter{'s' * (strays != 1)}"

    return test


def _yes_or_no(use: Use) -> Test | None:
    alone = use.says("only|just|nothing|single|simple")

    def test(response: str) -> tuple[bool, str]:
        said = words(response.casefold())
        if {"yes", "no"}.isdisjoint(said):
            return False, "says neither yes nor no"
        more = counting.words(response)[0] > 1
        return not (alone and more), "says more than yes or no" if more else f"says {said[0]}"

    return None if use.negated else test


def _language(use: Use) -> Test | None:
    expected = use.text.split()[-1].lower()

    def test(response: str) -> tuple[bool, str]:
        found = written_in(response, expected)
        return found == expected, f"reads as {found.title()}"

    return None if use.negated else test


_QUOTE = rf'"{HIDDEN}*[.!?{HIDDEN}]"'
_QUOTES = rf"{_QUOTE}(?:(?:,? (?:and|or|nor)|,)? {_QUOTE}){{0,30}}"
_NAMED = r"the (?:exact )?(?:word|phrase|term|keyword|sentence|line|text)s?:?"
_BARE = r"(?!(?:count|limit|of|in|from|that|you|above|below|order|list|for|and|or)\b)[\w'-]+"
_BARE_WORDS = rf"the words {_BARE}(?:, {_BARE}){{0,30}},? (?:and|or) {_BARE}|the word {_BARE}"
_PLACEHOLDER = re.compile(r"[<\[{]|\.\.\.|…|___|\b[XY]\b")


def _terms(use: Use) -> list[str]:
    """Return the words that a phrase quotes or names, unless one is a template."""
    spans = [quote.span() for quote in re.finditer(_QUOTE, use.masked)]
    terms = [use.text[start + 1 : end - 1] for start, end in spans]
    terms = terms or re.split(
        r",? (?:and|or) |, ", re.split(r"(?i)\bwords? ", use.text, maxsplit=1)[1]
    )
    if any(map(_PLACEHOLDER.search, terms)):
        return []
    # Punctuation inside the quotation marks often belongs to the instruction.
    return [_folded(term.rstrip(".,") or term) for term in terms]


def _folded(text: str) -> str:
    return " ".join(text.replace("\u2019", "'").replace("**", "").casefold().split())


def _whole(term: str) -> str:
    """Return a pattern for the term that does not match inside a longer word."""
    before = r"(?<!\w)" if re.match(r"[a-z\d]", term) else ""
    return before + re.escape(term) + (r"(?!\w)" if re.search(r"[a-z\d]$", term) else "")


def _wording(use: Use) -> Test | None:
    terms = _terms(use)

    def test(response: str) -> tuple[bool, str]:
        folded = _folded(response)
        present = [term for term in terms if re.search(_whole(term), folded)]
        missing = [term for term in terms if term not in present]
        enough = not missing or bool(present and " or " in use.masked)
        verb, named = (
            ("has", present) if (present if use.negated else enough) else ("lacks", missing)
        )
        return not present if use.negated else enough, f"{verb} {', '.join(map(repr, named))}"

    # 'Use "plain English"' names a style.
    literal = use.negated or use.says("words?|phrases?|terms?|includes?|contains?|mentions?|say")
    return test if terms and literal else None


def _edge(side: str, use: Use) -> Test | None:
    terms = ["?"] if use.masked.endswith("question mark") else _terms(use)
    shapes = [
        rf"^\W*{_whole(term)}" if side == "starts" else rf"{_whole(term)}\W*$" for term in terms
    ]

    def test(response: str) -> tuple[bool, str]:
        reach = max(map(len, terms)) + 20
        edge = _folded(response)[slice(reach) if side == "starts" else slice(-reach, None)]
        return any(re.search(shape, edge) for shape in shapes) != use.negated, f"{side} {edge!r}"

    return test if terms and " and " not in use.masked else None


_WITH = (
    rf"(?: (?:it|(?:(?:your|the|every|each|all|a|any) ){{0,2}}{RESPONSE}))? (?:with|by saying):? "
    rf"(?:(?:{_NAMED} )?{_QUOTES}|the word {_BARE}|a question mark)"
)
_JSON = r"\b(?:valid |raw )?json(?: object| array)?"
_LENGTH = (
    rf"(?<![\w.$£-]){AMOUNT}[ -](?:(?:short|full|complete) )?{_UNIT}s?\b(?:,? {BOUND}(?! \w))?"
)

# Where two overlap, the earlier one is read.
PHRASES = [
    Phrase("edge", pattern(rf"\b(?:start|begin|open)s?{_WITH}"), partial(_edge, "starts")),
    Phrase(
        "edge",
        pattern(rf"\b{any_of('end finish close conclude sign_off')}(?:e?s)?{_WITH}"),
        partial(_edge, "ends"),
    ),
    Phrase("yes or no", pattern(r"\b(?:simple )?yes(?: or |/)no\b"), _yes_or_no),
    Phrase("length", pattern(_LENGTH), _length),
    Phrase("wording", pattern(rf"(?:\b{_NAMED} )?{_QUOTES}|\b(?:{_BARE_WORDS})"), _wording),
    Phrase(
        "format", pattern(rf"{_JSON}(?: format)? with (?:the )?(?:keys?|fields?)\b.*"), _json, False
    ),
    Phrase("format", pattern(rf"{_JSON}\b"), _json),
    Phrase("format", pattern(r"\bplain text\b"), _plain_text),
    Phrase("case", pattern(rf"\b(?:lower[ -]?case(?: letters)?|{_CAPITALS})\b"), _case),
    Phrase("language", pattern(rf"\b(?:{'|'.join(CODES)})\b"), _language),
    *_FEATURES,
]
