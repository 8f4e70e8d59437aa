"""From the names of finished runs to their leaderboard."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from evalflow.analysis import Summary
from evalflow.analysis.comparing.comparison import Comparison, short_name
from evalflow.analysis.comparing.ranking import compare
from evalflow.datasets import column_key
from evalflow.errors import InputError, suggest
from evalflow.privacy import Private
from evalflow.reports.leaderboard import write_leaderboard
from evalflow.store import GROUP, KEY, RunFolder
from evalflow.store.layout import Layout
from evalflow.tracking.download import SweepJobs, find_jobs
from evalflow.tracking.settings import TrackingSettings
from evalflow.workflow.contenders import add_texts, read_contenders
from evalflow.workflow.finished import is_run_id, job_folder, open_run, read_sweep


@dataclass(frozen=True, eq=False)
class _Run:
    # The folder or the MLflow id, as it was given.
    source: str
    folder: RunFolder
    summary: Summary


def leaderboard(
    folders: Sequence[RunFolder],
    out: Path | None,
    primary: str | None = None,
    *,
    missing: Mapping[str, str] | None = None,
) -> Comparison:
    """Compare a sweep's finished jobs. `missing` says by name why the others are not there."""
    with ExitStack() as stack:
        runs = [_opened(stack, str(folder.shown), None) for folder in folders]
        return _board(_sound_first(runs), out, primary, dict(missing or {}))


def compare_runs(
    sources: Sequence[str],
    baseline: str | None = None,
    primary: str | None = None,
    slices: Sequence[str] = (),
    out: Path | None = None,
    ungrouped: bool = False,
    uri: str | None = None,
) -> Comparison:
    """Compare runs and sweeps, each a folder or an MLflow id, by default with the first run."""
    runs, missing = list[_Run](), dict[str, str]()
    with ExitStack() as stack:
        for source in sources:
            if jobs := _jobs(source, uri):
                runs += _sound_first([_opened(stack, job, uri) for job in jobs.finished])
                missing |= jobs.missing
                primary = primary or jobs.objective
            else:
                runs.append(_opened(stack, source, uri))
        if baseline is not None:
            chosen = _find(baseline, runs, stack, uri)
            runs = [chosen, *(run for run in runs if run is not chosen)]
        if len(runs) < 2:
            raise InputError(
                f"a comparison needs two finished runs, and this names {len(runs)}. "
                "Name more runs, or a sweep's folder."
            )
        return _board(runs, out, primary, missing, slices, ungrouped)


def _board(
    runs: Sequence[_Run],
    out: Path | None,
    primary: str | None,
    missing: Mapping[str, str],
    slices: Sequence[str] = (),
    ungrouped: bool = False,
) -> Comparison:
    views = Private.together((run.folder, run.summary) for run in runs)
    # A swept setting, such as a blocklist, may put a finding in a run's name and its folder's.
    runs = [
        _Run(view.path(run.source), run.folder, view.summary)
        for run, view in zip(runs, views, strict=True)
    ]
    names = _names(runs)
    columns = _slice_columns(runs, slices, views[0].row_text)
    comparison = compare(read_contenders(names, views, columns, not ungrouped), primary, columns)
    # Why a job stopped may quote a row that the pii metric never saw.
    made = [record.metric for run in runs for record in run.summary.provenance.metrics.values()]
    is_private = "pii" in made or not views[0].row_text
    for name, why in missing.items():
        if name not in names:  # A search's own leaderboard leaves out the trials that failed.
            comparison.left_out[views[0].text(name)] = "see sweep.json." if is_private else why
    for name, run in zip(names, runs, strict=True):
        comparison[name].source = run.source
    add_texts(comparison, dict(zip(names, views, strict=True)))
    if out:
        try:
            out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"out: cannot write to {out}: {error.strerror}.") from error
        write_leaderboard(RunFolder(out), comparison)
    return comparison


def _jobs(source: str, uri: str | None) -> SweepJobs | None:
    """Return None if the source is not a sweep."""
    if is_run_id(source):
        return find_jobs(TrackingSettings(uri=uri), source)
    if not (sweep := read_sweep(Path(source))):
        return None
    return SweepJobs(
        [str(job_folder(Path(source), job.folder)) for job in sweep.jobs if job.folder],
        {job.name: job.why for job in sweep.jobs if not job.folder},
        sweep.objective,
    )


def _opened(stack: ExitStack, source: str, uri: str | None) -> _Run:
    return _Run(source, *stack.enter_context(open_run(source, uri)))


def _sound_first(jobs: list[_Run]) -> list[_Run]:
    """A job that ended in errors has too few scores to be a sweep's baseline."""
    first = next((job for job in jobs if job.summary.verdict != "error"), None)
    return sorted(jobs, key=lambda job: job is not first)


def _find(wanted: str, runs: Sequence[_Run], stack: ExitStack, uri: str | None) -> _Run:
    """Return the run with this name or source, which need not be one of those given."""
    names = _names(runs)
    for name, run in zip(names, runs, strict=True):
        short = short_name(name, run.summary.sweep.differs if run.summary.sweep else ())
        is_named = wanted in (name, short, run.source)
        if is_named or Path(wanted).resolve() == run.folder.path.resolve():
            return run
    try:
        return _opened(stack, wanted, uri)
    except InputError as error:
        raise InputError(f"baseline: {error} {suggest(wanted, names)}") from None


def _names(runs: Sequence[_Run]) -> list[str]:
    """Runs of one name go by their folders' names, or failing that by their whole paths."""
    names = [run.summary.name for run in runs]
    for fallback in (
        [Path(run.source).resolve().name for run in runs],
        [run.source for run in runs],
        [f"{run.source} ({number})" for number, run in enumerate(runs, 1)],
    ):
        uses = Counter(names)
        names = [n if uses[n] == 1 else other for n, other in zip(names, fallback, strict=True)]
    return names


def _slice_columns(runs: Sequence[_Run], asked: Sequence[str], row_text: bool) -> list[str]:
    """Return the columns asked for, or else the recipes' own and, with several, `dataset`."""
    records = [record for run in runs for record in run.summary.provenance.datasets.values()]
    declared = [column for record in records for column in record.slices]
    layouts = [Layout(run.folder.schema(RunFolder.ROWS)) for run in runs]
    for column in map(column_key, asked):
        if column in ("row_id", GROUP) or not any(layout.find(column) for layout in layouts):
            kept = [name for name in layouts[0].schema.names if name not in (*KEY, GROUP)]
            raise InputError(
                f"slice: no run kept a column '{column}'. {suggest(column, kept)} "
                f"To keep another, run again with data.slices=[{column}]."
            )
        if not row_text and column not in ("dataset", *declared):
            raise InputError(f"slice: '{column}' is row text, and a run has row_text=false.")
    several = len(runs[0].summary.provenance.datasets) > 1
    return list(dict.fromkeys(map(column_key, asked or ["dataset"] * several + declared)))
