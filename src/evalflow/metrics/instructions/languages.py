"""Tell whether a response is in a named language."""

import re

from evalflow.text import is_foreign, language_of, words

# Not those, such as Danish and Norwegian, that a short text cannot tell from a neighbour.
CODES = dict(
    pair.split(":")
    for pair in """
    arabic:ar bengali:bn chinese:zh czech:cs dutch:nl english:en finnish:fi french:fr german:de
    greek:el hebrew:he hindi:hi hungarian:hu italian:it japanese:ja korean:ko mandarin:zh
    persian:fa polish:pl portuguese:pt romanian:ro russian:ru spanish:es swedish:sv turkish:tr
    ukrainian:uk vietnamese:vi
    """.split()
)
_NOT_PROSE = re.compile(r"```.*?(?:```|\Z)|https?://\S+", re.DOTALL)
_SAMPLE = 300


def written_in(text: str, expected: str) -> str:
    """Return the name of the text's language, giving `expected` the benefit of the doubt."""
    found = words(_NOT_PROSE.sub(" ", text))
    sample = found[:: len(found) // _SAMPLE + 1]
    # Names, symbols and code are as English as anything.
    if not sample or (expected == "english" and not is_foreign(" ".join(sample))):
        return expected
    code = language_of(sample, CODES.values(), CODES[expected])
    return expected if code == CODES[expected] else next(n for n, c in CODES.items() if c == code)
