"""Plain text handling: sentences, windows, quotes, words and language."""

from evalflow.text.language import is_foreign, language_of
from evalflow.text.quotes import find_quote
from evalflow.text.small_talk import is_small_talk
from evalflow.text.spans import Span, sentence_texts, sentences, window_spans, windows
from evalflow.text.storable import storable
from evalflow.text.tokens import rough_tokens, rough_windows
from evalflow.text.words import commonness, content_stems, words

__all__ = [
    "Span",
    "commonness",
    "content_stems",
    "find_quote",
    "is_foreign",
    "is_small_talk",
    "language_of",
    "rough_tokens",
    "rough_windows",
    "sentence_texts",
    "sentences",
    "storable",
    "window_spans",
    "windows",
    "words",
]
