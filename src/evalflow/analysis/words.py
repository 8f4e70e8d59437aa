"""The pieces of wording that gates' messages and reports share."""

BLANK = "(blank)"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def rounded(value: float, digits: int = 3) -> str:
    """Keep some significant digits, but write 1230 and not 1.23e+03."""
    return f"{float(f'{value:.{digits}g}'):.12g}"


def between(floor: float | None, ceiling: float | None) -> str:
    """Return a row's pass marks in words. The default ceiling is a hair under a round number."""
    if ceiling is None:
        return "" if floor is None else f"{floor:g} or more"
    if floor is not None:
        return f"{floor:g} to {ceiling:g}"
    is_open = 0 < float(f"{ceiling:g}") - ceiling < 1e-9
    return f"less than {ceiling:g}" if is_open else f"{ceiling:g} or less"
