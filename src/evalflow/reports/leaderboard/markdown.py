"""The leaderboard for a pull request: the decision and the ranking, with the rest folded away."""

import re
from collections.abc import Iterable, Iterator

from evalflow.analysis.comparing.comparison import Comparison
from evalflow.reports.leaderboard import sentences, tables
from evalflow.reports.wording import excerpt, printable

# GitHub refuses a comment of more than 65,536 characters.
_MOST_CHARACTERS = 60_000
_EXCERPT = 120
# Markup, and what GitHub would turn into a link, a formula or a picture.
_ACTIVE = re.compile(
    r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|:(?=//|[\w+-]+:)|(?<=www)\.|^[-+#](?=[ #-])"
)
_MARKS = {"better": "🟢 ", "worse": "🔴 ", "flag": "🟡 "}


def outcome_markdown(comparison: Comparison) -> str:
    """Return the decision, the notes and the ranking."""
    decision = sentences.decision(comparison)
    blocks = [
        f"### {_MARKS.get(decision.tone, '')}{_text(decision.headline)}",
        " ".join(map(_text, decision.reasons)),
        _text(sentences.subject(comparison)),
        "\n".join(f"> - {_text(caveat)}" for caveat in sentences.caveats(comparison)),
        _table(tables.ranking(comparison)),
    ]
    return "\n\n".join(filter(None, blocks))


def leaderboard_markdown(comparison: Comparison) -> str:
    blocks = [outcome_markdown(comparison)]
    folds = {
        "Intervals and p-values": [
            *_titled(tables.differences(comparison)),
            *map(_text, sentences.method(comparison)),
        ],
        "Slices that depart from the whole": list(
            _titled(tables.slices(comparison, is_whole=False))
        ),
        "Rows that got worst": list(_titled(_worst_rows(comparison))),
    }
    for summary, inner in folds.items():
        if sum(map(len, blocks + inner)) > _MOST_CHARACTERS:
            inner = ["Too long for a comment: see leaderboard.html."]
        blocks += [f"<details><summary>{summary}</summary>", *inner, "</details>"] * bool(inner)
    return "\n\n".join(blocks) + "\n"


def _worst_rows(comparison: Comparison) -> Iterator[tables.Grid]:
    for name, rows in tables.worst_rows(comparison):
        lines = [
            {
                "row": tables.row_name(comparison, row),
                "score": scores,
                "query": row.query,
                "baseline's response": row.baseline_response,
                "response": row.response,
            }
            for scores, row in rows
        ]
        kept = [heading for heading in lines[0] if any(line[heading] for line in lines)]
        cells = [[tables.Cell(excerpt(line[h], _EXCERPT)) for h in kept] for line in lines]
        yield tables.Grid(name, kept, set(kept), cells)


def _titled(grids: Iterable[tables.Grid]) -> Iterator[str]:
    return (f"#### {_text(grid.title)}\n\n{_table(grid)}" for grid in grids)


def _table(grid: tables.Grid) -> str:
    lines = [
        list(map(_text, grid.headings)),
        [":--" if heading in grid.words else "--:" for heading in grid.headings],
        *(list(map(_cell, line)) for line in grid.lines),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(cell: tables.Cell) -> str:
    mark = _MARKS.get(cell.tone, "")
    return f"{mark}{_text(cell.text)}" + f" ({_text(cell.note)})" * bool(cell.note)


def _text(text: str) -> str:
    """Escape a text. A joiner after `@` and `#` keeps it from naming a person or an issue."""
    escaped = _ACTIVE.sub(r"\\\g<0>", printable(" ".join(text.split())))
    escaped = re.sub(r"^(\d+)([.)]) ", r"\1\\\2 ", escaped)
    return re.sub(r"[@#](?=\w)", r"\g<0>&#8288;", escaped)
