"""What `evalflow cache` prints."""

from collections.abc import Sequence
from datetime import date

from rich.filesize import decimal
from rich.table import Column

from evalflow.analysis.words import count
from evalflow.reports.console import console, new_table, print_note
from evalflow.reports.wording import ABSENT, printable
from evalflow.store import Cache, Holding


def print_cache(cache: Cache, holdings: Sequence[Holding]) -> None:
    if not holdings:
        print_note(f"{cache.path} holds nothing.", stderr=False)
        return
    results = count(sum(holding.entries for holding in holdings), "result")
    size = decimal(sum(file.stat().st_size for file in cache.files()))
    print_note(f"{cache.path} holds {results} in {size}.\n", stderr=False)
    figures = (Column(name, justify="right") for name in ("results", "size", "oldest", "newest"))
    table = new_table("metric", "from", *figures)
    for held in holdings:
        table.add_row(
            *(printable(name) or ABSENT for name in (held.metric, held.judge)),
            f"{held.entries:,}",
            decimal(held.size),
            *(date.fromtimestamp(saved).isoformat() for saved in (held.oldest, held.newest)),
        )
    console().print(table)


def print_cleared(cleared: int, held: int) -> None:
    print_note(f"Cleared {cleared:,} of {count(held, 'result')}.", stderr=False)
