"""A sweep on the console: a line or two for each job, and what became of them all."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path

from rich.text import Text

from evalflow.analysis import Summary, SweepJob, SweepSummary
from evalflow.analysis.words import count
from evalflow.reports import wording
from evalflow.reports.console import console, print_note
from evalflow.store import RunFolder

Differs = Mapping[str, str]
_MOST_NAMED = 6


def affecting(
    text: str, jobs: Sequence[Differs], everyone: Sequence[Differs], is_grid: bool
) -> str:
    """Add which jobs a problem or note is about: in a grid, by the settings that matter to it."""
    if len(jobs) == len(everyone):
        return text
    others, keys = [job for job in everyone if job not in jobs], list(jobs[0])
    sizes = range(1 if is_grid else len(keys), len(keys) + 1)
    choices = (some for size in sizes for some in combinations(keys, size))
    for chosen in choices:
        names = dict.fromkeys(_named(job, chosen) for job in jobs)
        if not any(_named(job, chosen) in names for job in others):
            break
    more = f"; {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
    return f"{text} [With {'; '.join(list(names)[:_MOST_NAMED])}{more}]"


def _named(job: Differs, keys: Sequence[str]) -> str:
    return " ".join(f"{key}={job[key]}" for key in keys)


def shortfall(summary: Summary) -> str | None:
    """Say why a finished run did not pass, quoting nothing from its rows."""
    for result in summary.results:
        if result.too_many_errors:
            return f"{result.metric}: {wording.error_rate(result, summary)}."
    failed = dict.fromkeys(r.metric for r in summary.results if r.verdict == "failed")
    return f"it failed a gate on {', '.join(failed)}." if failed else None


def print_job_start(number: int, size: int | None, text: str) -> None:
    line = wording.printable(f"{_place(number, size)} {text}")
    console(stderr=True).print(line, style="dim", soft_wrap=True)


def print_job(job: SweepJob, size: int | None, summary: Summary | None) -> None:
    """Print it in one piece, since other jobs may be printing too."""
    style = "green" if job.status == "passed" else "bold red"
    line = Text.assemble(
        f"{_place(job.number, size)} ", (wording.printable(job.name), "bold"), ": "
    )
    line.append(job.status, style)
    if summary and job.folder:
        line.append(f"  {RunFolder(Path(job.folder)).shown}", "dim")
        for detail in _details(summary):
            line.append(wording.printable(f"\n  {detail}"))
    console().print(line, soft_wrap=True)


def _place(number: int, size: int | None) -> str:
    return f"[{number + 1}/{size}]" if size else f"[{number + 1}]"


def _details(summary: Summary) -> Iterator[str]:
    has_several = len(summary.provenance.datasets) > 1
    named = {f"{r.dataset}/" * has_several + r.metric: r for r in summary.results}
    yield ", ".join(
        f"{name} {wording.score(r.mean, r)}" + f" ({r.scored}/{r.rows})" * (r.scored < r.rows)
        for name, r in named.items()
    )
    for name, result in named.items():
        if result.too_many_errors:
            yield f"ERROR   {name}: {wording.error_rate(result, summary)}"
            yield from (f"        {line}" for line in wording.unscored(result)[:2])
        for part, scores in result.named_scores():
            label = name + part.removeprefix(result.metric)
            yield from (f"FAILED  {label}: {g.message}" for g in scores.gates if not g.passed)


def print_conclusion(summary: SweepSummary, is_search: bool) -> None:
    statuses = Counter(job.status for job in summary.jobs)
    tally = ", ".join(f"{jobs} {status}" for status, jobs in statuses.items())
    jobs = count(len(summary.jobs), "trial" if is_search else "job")
    print_note(f"\n{jobs}: {tally or 'none ran'}.", stderr=False)
    if not is_search:
        return
    for job in summary.jobs:
        if job.number == summary.best:
            values = shlex.join(f"{key}={value}" for key, value in job.differs.items())
            print_note(f"Best {summary.objective}: {values or job.name}", stderr=False)
            return
    print_note(f"No trial passed with a score for {summary.objective}: none is best.", stderr=False)
