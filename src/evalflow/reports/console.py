"""The console: results on standard output, everything else on standard error."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import compress
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from evalflow.analysis import Account, Estimate, MetricSummary, Summary
from evalflow.analysis.words import count
from evalflow.metrics import Metric
from evalflow.redaction import without_secrets
from evalflow.reports import agreement, spending, wording

_STYLES = {
    "passed": "green",
    "inconclusive": "yellow",
    "failed": "bold red",
    "error": "bold red",
    "no gate": "dim",
}
_SLICES_SHOWN = 10
_BARS = " ▁▂▃▄▅▆▇█"


def console(stderr: bool = False) -> Console:
    """Return a console that takes no markup, and wraps nothing that goes to a file or a log."""
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = 200
    return made


def print_note(text: str, stderr: bool = True) -> None:
    console(stderr).print(wording.printable(text), soft_wrap=True)


def print_heading(text: str) -> None:
    console().print(wording.printable(f"\n{text}"), style="bold", soft_wrap=True)


def print_error(text: str) -> None:
    message = Text.assemble(("Error: ", "bold red"), wording.printable(text))
    console(stderr=True).print(message, soft_wrap=True)


def print_summary(summary: Summary) -> None:
    out = console()
    for dataset, record in summary.provenance.datasets.items():
        results = [result for result in summary.results if result.dataset == dataset]
        print_heading(f"{dataset}: {count(record.rows, 'row')}")
        # The bars need block characters, and room.
        out.print(_results_table(results, out.encoding.startswith("utf") and out.width >= 90))
        for column in record.slices:
            out.print("", _slices_table(column, results))
        if summary.baseline and any(result.regression for result in results):
            print_note(f"\n{wording.against(summary.baseline)}", stderr=False)
            out.print(_changes_table(results, out.width >= 100))
        if columns := agreement.by_metric(results):
            out.print("", _agreement_table(columns))
        for result in results:
            for style, remark in _remarks(result, summary):
                out.print(wording.printable(remark), style=style, soft_wrap=True)
    print_accounts(summary.accounts)
    for line in spending.remarks(summary):
        print_note(line, stderr=False)
    out.print(f"\n{wording.conclusion(summary)}", style=_STYLES[wording.run_verdict(summary)])


def print_accounts(
    accounts: Mapping[str, Account], heading: str = "spent by this run", stderr: bool = False
) -> None:
    if not accounts:
        return
    numbers = (Column(name, justify="right", no_wrap=True) for name in spending.HEADINGS)
    table = new_table(Column(heading, overflow="fold"), *numbers)
    for cells in spending.lines(accounts):
        table.add_row(*map(wording.printable, cells))
    console(stderr).print("", table)


def print_estimate(estimate: Estimate) -> None:
    for note in estimate.notes:
        print_note(note)
    for dataset, rows in estimate.rows.items():
        print_heading(f"Dry run on {dataset}: {count(rows, 'row')}")
    if estimate.local_metrics:
        print_note(f"Scored here, at no cost: {', '.join(estimate.local_metrics)}.", stderr=False)
    print_accounts(estimate.accounts, "would spend")
    for line in spending.forecast(estimate.accounts, estimate.budget):
        print_note(line, stderr=False)


def print_total(accounts: Mapping[str, Account], dry_run: bool, budget: float | None) -> None:
    """Print what all the jobs of a sweep spent, or would."""
    print_accounts(accounts, "the sweep would spend" if dry_run else "spent by the sweep")
    if dry_run:
        for line in spending.forecast(accounts, budget):
            print_note(line, stderr=False)


def _results_table(results: list[MetricSummary], with_bars: bool) -> Table:
    table = _figures_table("metric", wording.HEADINGS, *[Column("low to high")] * with_bars)
    for result in results:
        for name, scores in result.named_scores():
            if scores is result or scores.gates:
                bars = [_bars(result) if scores is result else ""] if with_bars else []
                table.add_row(*_line(name, wording.figures(scores, result)), *bars)
    return table


def _slices_table(column: str, results: list[MetricSummary]) -> Table:
    """The slices that failed come first, and then the largest."""
    table = _figures_table(f"by {column}", wording.HEADINGS)
    for result in results:
        for name, scores in result.named_scores():
            if not (found := scores.slices.get(column)):
                continue
            shown = sorted(found.slices, key=lambda part: part.passed is not False)[:_SLICES_SHOWN]
            table.add_row(wording.printable(name))
            for part in shown:
                value = f"  {wording.slice_name(part.value)}"
                table.add_row(*_line(value, wording.slice_figures(part, result)))
            if others := found.values - len(shown):
                table.add_row(f"  and {others:,} more", style="dim")
    return table


def _changes_table(results: list[MetricSummary], is_wide: bool) -> Table:
    kept = [is_wide or heading not in ("now", "tolerance") for heading in wording.CHANGE_HEADINGS]
    table = _figures_table("metric", compress(wording.CHANGE_HEADINGS, kept))
    for result in results:
        if result.regression:
            table.add_row(*_line(result.metric, compress(wording.change_figures(result), kept)))
    return table


def _figures_table(name: str, headings: Iterable[str], *extra: Column) -> Table:
    *numbers, verdict = headings
    return new_table(
        Column(wording.printable(name), overflow="fold"),
        *(Column(heading, justify="right", no_wrap=True) for heading in numbers),
        Column(verdict, no_wrap=True),
        *extra,
    )


def _line(name: str, figures: Iterable[str]) -> list[str | Text]:
    *numbers, verdict = figures
    return [wording.printable(name), *numbers, Text(verdict, _STYLES[verdict])]


def _agreement_table(columns: Mapping[str, Mapping[str, str]]) -> Table:
    """A column for each metric, so that judges of one golden set stand side by side."""
    headings = (Column(wording.printable(name), overflow="fold") for name in columns)
    table = new_table(Column(agreement.HEADING, no_wrap=True), *headings)
    for cells in agreement.lines(columns):
        table.add_row(*cells)
    return table


def _bars(result: MetricSummary) -> str:
    counts = [found.count for found in result.distribution.histogram] if result.distribution else []
    if len(counts) > 20:
        return ""
    return "".join(_BARS[math.ceil(8 * rows / max(counts))] for rows in counts)


def _remarks(result: MetricSummary, summary: Summary) -> Iterator[tuple[str, str]]:
    if result.too_many_errors:
        yield "red", f"ERROR   {result.metric}: {wording.error_rate(result, summary)}"
    for name, scores in result.named_scores():
        failed = [gate for gate in scores.gates if not gate.passed]
        sliced = [gate for gate in failed if gate.slice]
        for gate in [gate for gate in failed if not gate.slice] + sliced[:_SLICES_SHOWN]:
            yield "red", f"FAILED  {name}: {' '.join(gate.message.split())}"
        if others := len(sliced[_SLICES_SHOWN:]):
            yield "red", f"FAILED  {name}: {others} more gates on slices, which junit.xml lists"
        for gate in scores.gates:
            if gate.passed and gate.inconclusive:
                yield "yellow", f"unsure  {name}: {gate.message}"
    for code, message in agreement.flag_messages(result.flags):
        yield "yellow", f"flag    {result.metric}: {code}. {message}"
    if result.corrected_mean:
        yield "", f"labels  {result.metric}: {agreement.corrected(result.corrected_mean)}"
    if (shape := result.distribution) and shape.agreement and shape.agreement.disagreements:
        worst = list(agreement.disagreements(shape.agreement, shape.scale))[:3]
        rows = ", ".join("{} (score {}, label {})".format(*row) for row in worst)
        yield "dim", f"labels  {result.metric}: furthest from them are rows {rows}"
    for note in result.notes:
        yield "dim", f"labels  {result.metric}: {note}"
    if summary.provenance.metrics[result.metric].calibration:
        yield "dim", f"scores  {result.metric}: calibrated, but not any sub-scores"
    for line in wording.unscored(result):
        yield "dim", f"rows    {result.metric}: {line}"


def print_metric(name: str, metric: Metric[Any]) -> None:
    out = console()
    # A default may be a key, read from the environment when a plugin was imported.
    defaults = without_secrets(metric.settings)
    settings = [f"{key}={json.dumps(value, default=str)}" for key, value in defaults.items()]
    low, high = metric.range
    judges = {"local": True, "openai": metric.rubric, "trustwise": metric.hosted_name}
    facts = {
        "inputs": ", ".join(metric.inputs),
        "settings": ", ".join(settings),
        "score": f"{low:g} to {high:g}, {metric.direction} is better",
        "sub-scores": ", ".join(metric.sub_scores),
        "judges": ", ".join(judge for judge, offers in judges.items() if offers),
    }
    out.print(Text.assemble((name, "bold"), "  ", metric.description), soft_wrap=True)
    for label, fact in facts.items():
        if fact:
            out.print(Text.assemble((f"  {label:<12}", "dim"), fact), soft_wrap=True)
    out.print()


def new_table(*columns: Column | str) -> Table:
    return Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
