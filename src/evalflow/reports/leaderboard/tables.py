"""A comparison's tables as cells of text, which each format lays out in its own way."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from evalflow.analysis.comparing.comparison import Comparison, Difference, Entry, Measure, WorstRow
from evalflow.analysis.words import BLANK, count
from evalflow.reports.leaderboard import figures
from evalflow.reports.wording import ABSENT, number

# The columns that hold words. The rest hold figures.
_WORDS = ("verdict", "worse on", "slice", "metric")
_ASIDES = {
    "higher": "higher is better",
    "lower": "lower is better",
    "neither": "no better direction",
}


class Cell(NamedTuple):
    text: str
    # A few words beside or under the text. The tone is theirs if there are any.
    note: str = ""
    tone: str = ""


class Grid(NamedTuple):
    title: str
    headings: list[str]
    # The headings of the columns that hold words.
    words: set[str]
    lines: list[list[Cell]]


def ranking(comparison: Comparison, is_narrow: bool = False) -> Grid:
    """A column for each metric, or if narrow the primary one and the names of any that fell."""
    who, labels = figures.labels(comparison)
    lines, price = [], "judging/1k" if comparison.cost_of == "judging" else "cost/1k"
    for entry in comparison.entries:
        is_baseline = entry.name == comparison.baseline
        line = {"#": Cell(str(entry.rank or ABSENT)), "": Cell(labels[entry.name])}
        if is_narrow:
            line |= _in_brief(comparison, entry)
        else:
            line[""] = Cell(labels[entry.name], *["baseline", "soft"] * is_baseline)
            line |= {f" {name}": _standing(comparison, entry, name) for name in comparison.metrics}
        line[price] = Cell(figures.cost(entry))
        line["latency"] = Cell(figures.seconds(entry.latency.median) if entry.latency else ABSENT)
        lines.append(line)
    return _grid("Ranking", who, lines)


def _standing(comparison: Comparison, entry: Entry, metric: str) -> Cell:
    """A variant's mean is over the paired rows, so it says how many if that is not all."""
    measure, baseline = comparison.metrics[metric], comparison[comparison.baseline]
    if found := entry.differences.get(metric):
        change = "" if found.verdict == "same" else f"{figures.change(found, measure)} "
        rows = f"\non {count(found.rows, 'row')}" * (found.rows < baseline.means[metric].scored)
        note = f"{change}{found.verdict}{rows}"
        return Cell(number(found.mean, measure.scale), note, figures.tone(found))
    return Cell(number(entry.means[metric].mean if metric in entry.means else None, measure.scale))


def _in_brief(comparison: Comparison, entry: Entry) -> dict[str, Cell]:
    primary, measure = comparison.primary, comparison.metrics[comparison.primary]
    found = entry.differences.get(primary)
    worse = [name for name, d in entry.differences.items() if d.verdict == "worse"]
    role = "baseline" if entry.name == comparison.baseline else "not compared"
    return {
        "mean": Cell(_standing(comparison, entry, primary).text),
        "change": Cell(figures.change(found, measure) if found else ""),
        "verdict": Cell(found.verdict if found else role, tone=figures.tone(found)),
        "worse on": Cell(", ".join(name for name in worse if name != primary), tone="worse"),
    }


def differences(comparison: Comparison, is_narrow: bool = False) -> Iterator[Grid]:
    """Yield a table for each metric, or for a lone variant one table of them all."""
    who, labels = figures.labels(comparison)
    metrics, variants = comparison.metrics, comparison.variants
    if len(variants) == 1:
        found = variants[0].differences.items()
        lines = [{"": Cell(name)} | _tested(d, metrics[name], is_narrow) for name, d in found]
        if lines:
            variant = comparison.brief(variants[0].name)
            yield _grid(f"{variant} against the baseline", "metric", lines)
        return
    for name, measure in metrics.items():
        tested = {labels[e.name]: e.differences[name] for e in variants if name in e.differences}
        lines = [{"": Cell(run)} | _tested(d, measure, is_narrow) for run, d in tested.items()]
        if is_narrow:  # The caveats count the rows that are missing.
            lines = [{key: line[key] for key in line if key != "rows"} for line in lines]
        if lines:
            yield _grid(title(name, measure), who, lines)


def slices(
    comparison: Comparison, is_narrow: bool = False, is_whole: bool = True
) -> Iterator[Grid]:
    """Yield a table for each metric and column: all slices, or those with a verdict apart."""
    who, labels = figures.labels(comparison)
    lines = defaultdict(list)
    for entry in comparison.variants:
        for found in entry.slices:
            is_apart = found.verdict != entry.differences[found.metric].verdict
            if is_whole or (is_apart and figures.tone(found) != "soft"):
                value, tested = found.value or BLANK, comparison.metrics[found.metric]
                run = labels[entry.name] if len(comparison.variants) > 1 else ""
                line = {"": Cell(run), "slice": Cell(value)} | _tested(found, tested, is_narrow)
                lines[found.metric, found.column].append(line)
    for metric, column in sorted(lines, key=lambda key: list(comparison.metrics).index(key[0])):
        yield _grid(f"{metric} by {column}", who, lines[metric, column])


def tally(grid: Grid) -> str:
    verdicts = Counter(line[grid.headings.index("verdict")].text for line in grid.lines)
    return ", ".join(f"{slices} {verdict}" for verdict, slices in sorted(verdicts.items()))


def worst_rows(comparison: Comparison) -> Iterator[tuple[str, list[tuple[str, WorstRow]]]]:
    """Yield each variant's name and the rows that fell furthest, with their scores in words."""
    for entry in comparison.variants:
        rows = []
        for row in entry.worst_rows:
            measure = comparison.metrics[row.metric]
            before, after = (number(s, measure.scale) for s in (row.baseline_score, row.score))
            rows.append((f"{row.metric} {before} to {after}", row))
        if rows:
            yield comparison.brief(entry.name), rows


def row_name(comparison: Comparison, row: WorstRow) -> str:
    return f"{row.dataset}/{row.row_id}" if len(comparison.datasets) > 1 else row.row_id


def title(metric: str, measure: Measure) -> str:
    return f"{metric} ({_ASIDES[measure.direction]})"


def _tested(found: Difference, measure: Measure, is_narrow: bool) -> dict[str, Cell]:
    cells = {
        "rows": f"{found.rows:,}",
        "groups": f"{found.groups:,}" * (found.groups < found.rows),
        "unscored": f"{found.unscored:,}" * bool(found.unscored),
        "baseline": number(found.baseline_mean, measure.scale),
        "mean": number(found.mean, measure.scale),
        "change": figures.change(found, measure),
        "interval": figures.interval(found, measure),
        "p": figures.p_value(found),
    }
    for heading in ("groups", "unscored", "baseline") if is_narrow else ():
        del cells[heading]
    return {heading: Cell(text) for heading, text in cells.items()} | {
        "verdict": Cell(found.verdict, tone=figures.tone(found)),
        "rows needed": Cell(figures.rows_needed(found), tone="soft"),
    }


def _grid(name: str, who: str, lines: Sequence[Mapping[str, Cell]]) -> Grid:
    """Leave out the columns that say nothing. The one with no key is headed by `who`."""
    kept = [key for key in lines[0] if any(line[key].text not in ("", ABSENT) for line in lines)]
    headings = [key.strip() or who for key in kept]
    return Grid(name, headings, {who, *_WORDS}, [[line[key] for key in kept] for line in lines])
