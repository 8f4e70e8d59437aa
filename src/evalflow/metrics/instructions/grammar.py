"""The wording by which instructions ask, forbid and qualify."""

import re


def pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


def any_of(choices: str) -> str:
    """Return a group matching any of the space-separated choices; `_` stands for a space."""
    return f"(?:{'|'.join(choices.split()).replace('_', ' ')})"


RESPONSE = r"(?:responses?|answers?|repl(?:y|ies)|outputs?|messages?)"
LIST_MARKER = r"(?:[-*+•]|\(?(?:\d{1,2}|[a-z])[.)])"
POLITELY = (
    r"(?:(?:please|kindly|now|first|then|next|also|finally|lastly|and|briefly|just"
    r"|(?:can|could|would|will) you|i(?: need| want| would like|'d like) you to),? ){0,4}"
)
WRITE = any_of("write draft compose create generate produce give provide make")
# Verbs that order a piece of work, and that are seldom nouns.
_WORK = any_of(
    """
    write draft compose create generate produce give provide explain describe summari[sz]e
    translate rewrite rephrase paraphrase proofread suggest recommend brainstorm tell define
    compare calculate convert extract identify classify analy[sz]e discuss justify evaluate solve
    determine shorten simplify come_up_with
    """
)
_WORK_OR_NOUN = any_of(
    "list name show state outline fix correct edit sort rank find plan review check count say share"
    " return repeat echo label rate estimate turn combine pick choose"
)
_CONDUCT = any_of("keep always never avoid do_not don't ensure make_sure include respond refrain")
_CONDUCT_OR_NOUN = any_of(
    "use be answer reply end start begin finish close sign add put format limit mention offer ask"
    " cite thank greet stay make"
)
_OBJECT = any_of(
    r"""
    an? the it its them their this that these me us your my each every all some any no only in
    with as at what how why whether which who when where \d+ one two three four five
    """
)
_AUXILIARY = any_of("is are was were do does did can could will would should has have")
QUESTION = (
    rf"(?:(?:what|when|where|which|why|how)(?:'s|(?: \w+){{0,2}} {_AUXILIARY})|who"
    rf"|what \w+s(?= \w)|{_AUXILIARY} (?:i|you|we|it|there|they|he|she|that|this))\b"
)
# The start of a new order, as opposed to the next noun in a series.
ORDER = (
    rf"(?:(?:{_WORK}|{_CONDUCT})\b|(?:{_WORK_OR_NOUN}|{_CONDUCT_OR_NOUN}) {_OBJECT}\b|use (?!of))"
)
# "Write in French" says how to work, and orders no work of its own.
TASK = pattern(
    rf"{POLITELY}(?!(?:{WRITE}|say|return) (?:in|as|with|only|using|like)\b)"
    rf"(?:{_WORK}|{_WORK_OR_NOUN}|make(?= an? | me ))\b(?! (?:your|all|every|each) {RESPONSE})"
)
ASKS = pattern(rf"{POLITELY}(?!when |who )(?:{QUESTION})")
PROHIBITS = pattern(
    r"\b(?:never|do not|don'?t|(?:must|should|shall|may|can|will) ?not|(?:must|should)n't|can't"
    r"|avoid|refrain from|refuse to|steer clear of"
    r"|(?:make|give|use|offer|include) no(?! (?:more|less|fewer) )"
    r"|under no circumstances|not to)\b|^no (?!(?:more|less|fewer|longer) )"
    r"|\b(?:is|are) (?:strictly )?(?:not (?:allowed|permitted)|forbidden|prohibited|banned)\b"
)
CONDITION = pattern(
    rf"\b(?:(?:when|where)\b(?! {_AUXILIARY} )|if|whenever|unless|except|otherwise|until"
    r"|in (?:that )?case|wherever|while"
    r"|depending|provided that|as long as|as needed|upon|once|apart from|other than|ideally"
    r"|preferably|sometimes|usually|by default|optional\w*)\b|^should (?:the|a|you)\b"
    rf"|^for (?!(?:all|each|every) (?:\w+ )?{RESPONSE})"
)
# It takes back some of the sentence before it.
EXCEPTION = pattern(
    r"(?:not|n't) (?:apply|count)\b|\bexceptions?\b|^(?:unless|except|however|but)\b"
)
EACH = pattern(rf"\b(?:each|every|per|apiece)\b(?! (?:single )?{RESPONSE})")
# Marks a policy for all responses, as opposed to one job.
STANDING = pattern(
    rf"\b(?:always|never|(?:every|each|all) {RESPONSE}|responses|replies|the (?:user|assistant"
    r"|customer|bot)|users|customers)\b|^you(?: are|'re) "
)
_JOINT = pattern(
    rf"[:,;]?(?: and)? \(?\d[.)] (?={ORDER}|{QUESTION})|"
    rf"; (?:(?:and|but) )?|(?:,? (?:and|but)(?: then| also| finally)?,?|,? then|,) "
    rf"(?=(?:please )?{ORDER})|(?P<question>,? and (?:also )?(?={QUESTION} \S))"
)
# After these, "and" may continue an inner clause: "a script to read a file and sort it".
_INNER = pattern(
    r"\b(?:(?:how|ways?|function|script|program|code|query|me|him|her|them) to|that|which|who"
    r"|(?:how|why|where) (?:\w+ )?(?:i|you|we|they)|asking|telling)\b"
)
_FRESH_START = pattern(r"keep|always|never|avoid|do not|don't|be\b")
_NOT_A_CLAUSE = pattern(r"(?:in|using|with|without|as|for|to|after|before|based|given)\b[^,]*$")
LONGEST_SENTENCE = 600


def clauses(sentence: str) -> list[tuple[int, int]]:
    """Return the spans of the separate orders or questions in a sentence."""
    spans, start = [], 0
    if len(sentence) <= LONGEST_SENTENCE:
        for joint in _JOINT.finditer(sentence):
            if _divides(sentence[start : joint.start()], joint):
                spans.append((start, joint.start()))
                start = joint.end()
    return [*spans, (start, len(sentence))]


def _divides(before: str, joint: re.Match[str]) -> bool:
    if " " not in before or _NOT_A_CLAUSE.match(before):
        return False  # "Summarise and translate this", "In one line, explain it".
    if joint["question"]:
        return before.count(" ") > 1  # Not "Who gains and who loses from it?"
    if re.search(r"[;\d]", joint[0]) or _FRESH_START.match(joint.string, joint.end()):
        return True
    if PROHIBITS.search(before):
        return "but" in joint[0]  # The ban may cover both: "Don't guess and give a date".
    if _INNER.search(before):
        return joint[0].startswith(", and") or "also" in joint[0]
    return joint[0] != ", " or bool(TASK.match(before) or re.match(ORDER, before, re.IGNORECASE))
