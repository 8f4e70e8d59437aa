"""Regular expressions that users write. Unlike `re`, the regex package can stop a search."""

from functools import lru_cache

import regex

from evalflow.errors import EvalflowError


@lru_cache
def compiled(pattern: str, ignore_case: bool = False) -> regex.Pattern[str]:
    """Raise ValueError for a bad one. The package's own cache takes longer than most searches."""
    try:
        return regex.compile(pattern, regex.IGNORECASE if ignore_case else 0)
    except regex.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}.") from None


def too_slow(pattern: str, seconds: float) -> EvalflowError:
    return EvalflowError(
        f"the pattern {pattern!r} gave no answer in {seconds} s. Simplify it: "
        "a repeat within a repeat, such as (a|aa)+, can take forever."
    )
