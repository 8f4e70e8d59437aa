"""The leaderboard on the console. The decision comes last, where the eye is left."""

from rich.console import Console
from rich.measure import Measurement
from rich.text import Text

from evalflow.analysis.comparing.comparison import Comparison
from evalflow.reports.console import console, new_table
from evalflow.reports.leaderboard import sentences, tables
from evalflow.reports.wording import excerpt, printable

_STYLES = {"better": "green", "worse": "red", "flag": "yellow", "moved": "cyan", "soft": "dim"}
_WIDE = 110
_MOST_SLICES = 24
_WORST_ROWS = 3


def print_leaderboard(comparison: Comparison) -> None:
    out = console()
    is_narrow = out.width < _WIDE
    _say(out, f"\nLeaderboard: {sentences.subject(comparison)}", "bold")
    for caveat in sentences.caveats(comparison):
        _say(out, f"Note: {caveat}", "yellow")
    is_whole = comparison.slice_tests <= _MOST_SLICES
    for grid in tables.differences(comparison, is_narrow):
        _print_grid(out, grid)
    for grid in tables.slices(comparison, is_narrow, is_whole):
        _print_grid(out, grid)
    if not is_whole:
        _say(out, "\nOnly slices that depart from the whole are shown. The HTML has all.", "dim")
    _print_worst_rows(out, comparison)
    if method := " ".join(sentences.method(comparison)):
        _say(out, f"\n{method}", "dim")
    _print_grid(out, tables.ranking(comparison, is_narrow=True), f"Ranking by {comparison.primary}")
    decision = sentences.decision(comparison)
    _say(out, f"\n{decision.headline}", f"bold {_STYLES.get(decision.tone, '')}")
    for reason in decision.reasons:
        _say(out, reason)


def _say(out: Console, text: str, style: str = "") -> None:
    out.print(printable(text), style=style, soft_wrap=not out.is_terminal)


def _print_grid(out: Console, grid: tables.Grid, title: str = "") -> None:
    table = new_table()
    for heading in grid.headings:
        if heading in grid.words:
            table.add_column(printable(heading), overflow="fold", no_wrap=heading == "verdict")
        else:
            table.add_column(heading.replace(" ", "\n"), justify="right", no_wrap=True)
    for line in grid.lines:
        table.add_row(*(Text(printable(cell.text), _STYLES.get(cell.tone, "")) for cell in line))
    _say(out, f"\n{title or grid.title}", "bold")
    if Measurement.get(out, out.options.update_width(2 * out.width), table).maximum > out.width:
        table.padding = 0  # Better crowded than a name broken in two.
    out.print(table)


def _print_worst_rows(out: Console, comparison: Comparison) -> None:
    """Of the leading variant only. The files have the others'."""
    for name, rows in list(tables.worst_rows(comparison))[:1]:
        _say(out, f"\nRows that got worst in {name}", "bold")
        for metric in dict.fromkeys(row.metric for _, row in rows):
            for scores, row in [found for found in rows if found[1].metric == metric][:_WORST_ROWS]:
                line = f"{scores}  row {tables.row_name(comparison, row)}  "
                line += excerpt(row.query or row.response, max(out.width - len(line), 20))
                out.print(printable(line.rstrip()), no_wrap=True, overflow="crop")
