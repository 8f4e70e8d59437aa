"""A reproduction on the console: the scores, what else differs, and the conclusion."""

import re
from collections.abc import Iterator

from evalflow.analysis.comparing.reproduction import Reproduction, ScoreChanges
from evalflow.analysis.words import count
from evalflow.reports import wording
from evalflow.reports.console import console, print_heading, print_note


def print_reproduction(reproduction: Reproduction) -> None:
    has_several = len({scores.dataset for scores in reproduction.scores}) > 1
    print_heading("Scores")
    for scores in reproduction.scores:
        name = f"{scores.dataset}/" * has_several + scores.metric
        _print(f"{name}: {'; '.join(_findings(scores))}.")
        for row in scores.examples:
            _print(f"  row {row.row_id}: was {_figure(row.before)}, is {_figure(row.after)}")
        for part, (before, after) in scores.sub_scores.items():
            _print(f"{name}.{part}: the mean was {_figure(before)}, and is {_figure(after)}.")

    if reproduction.changes or reproduction.other_answers:
        print_heading("What else differs")
    for dataset, rows in reproduction.other_answers.items():
        _print(f"{dataset}: the target gave another answer to {count(rows, 'row')}")
    for change in reproduction.changes:
        _print(f"{change.what}: was {_short(change.before)}, is {_short(change.after)}")

    if reproduction.omitted:
        print_heading("Not run again")
    for line in reproduction.omitted:
        _print(line)
    is_whole = reproduction.is_same and not reproduction.omitted
    style = "green" if is_whole else "bold red"
    console().print(f"\n{_conclusion(reproduction)}", style=style, soft_wrap=True)


def _findings(scores: ScoreChanges) -> Iterator[str]:
    rows = count(scores.paired, "row")
    if scores.changed:
        yield f"{scores.changed:,} of {rows} changed" + (
            f", by up to {_figure(scores.largest)}" if scores.largest else ""
        )
        yield f"the mean was {_figure(scores.mean_before)}, and is {_figure(scores.mean_after)}"
    elif scores.paired:
        yield f"the same on {rows}"
    if scores.missing:
        yield f"{count(scores.missing, 'row')} of the record had no match"
    if scores.added:
        yield f"{count(scores.added, 'row')} had no match in the record"


def _conclusion(reproduction: Reproduction) -> str:
    if reproduction.is_same and reproduction.omitted:
        return "Reproduced in part: what could be run again has the same scores."
    if reproduction.is_same:
        return "Reproduced: the scores are the same."
    if reproduction.changes or reproduction.other_answers:
        return "Not reproduced: the scores differ."
    return (
        "Not reproduced: the scores differ, though nothing else in the record does. A remote "
        "judge, or a metric that draws at random or reads other files, can do that."
    )


def _print(line: str) -> None:
    print_note(f"  {line}", stderr=False)


def _figure(value: float | str | None) -> str:
    return wording.ABSENT if value is None else value if isinstance(value, str) else f"{value:.6g}"


def _short(value: str | None) -> str:
    """Twelve digits of a digest are enough to tell it by."""
    return re.sub(r"\b([0-9a-f]{12})[0-9a-f]{4,}\b", r"\1", value) if value else "none"
