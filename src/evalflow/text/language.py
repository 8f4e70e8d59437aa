"""Tell what language a text is in, and whether the English-only models can read it."""

import unicodedata
from collections.abc import Collection
from functools import cache, lru_cache
from statistics import fmean
from typing import Any

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from evalflow.text.words import commonness, words

_SAMPLE = 400
# Mean Zipf frequencies, in English, of a text's distinct words.
_PLAINLY_ENGLISH = 4.5
_HARDLY_ENGLISH = 2.0
# How much more familiar in another language than in the expected one the words may be.
_MARGIN = 0.3
# Their word lists need a segmenter, and their scripts give them away.
_UNSPACED = {"ja", "ko", "zh"}


@lru_cache(1024)  # Every metric asks about the same texts.
def is_foreign(text: str) -> bool:
    """Whether `text` is clearly not English. Slang, names, code and typos count as English."""
    found = words(unicodedata.normalize("NFKC", text))
    # An even spread, so that a foreign opening does not decide for a long text.
    sample = list(dict.fromkeys(map(str.casefold, found[:: len(found) // _SAMPLE + 1])))
    letters = "".join(sample)
    if sum(letter > "\u024f" for letter in letters) > len(letters) / 2:
        return True  # Most letters lie beyond the Latin script.
    if len(sample) < 3 or sum(not word.istitle() for word in found) < 2:
        return False  # Too little to go on, or only a name.
    if (english := _familiarity(sample, "en", "best")) >= _PLAINLY_ENGLISH:
        return False
    # The identifier often errs on short text, so the words must bear its guess out.
    language, confidence = _identifier().classify(" ".join(sample))
    if language in _listed_languages():
        return _familiarity(sample, language) > english + 1
    return bool(language != "zxx" and confidence > 0.5 and english < _HARDLY_ENGLISH)


def language_of(sample: list[str], among: Collection[str], expected: str) -> str:
    """Return the code of these words' language, giving `expected` the benefit of the doubt."""
    guess: str = next(code for code, _ in _identifier().rank(" ".join(sample)) if code in among)
    if not _UNSPACED.isdisjoint((expected, guess)):
        return guess
    # The identifier often errs on short text, so the words themselves decide.
    return max(
        (guess, expected, "en"),
        key=lambda code: _familiarity(sample, code) + _MARGIN * (code == expected),
    )


def _familiarity(sample: list[str], language: str, wordlist: str = "small") -> float:
    return fmean(commonness(word, language, wordlist) for word in sample)


@cache
def _listed_languages() -> set[str]:
    from wordfreq import available_languages

    return set(available_languages("small")) - _UNSPACED


@cache
def _identifier() -> Any:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
