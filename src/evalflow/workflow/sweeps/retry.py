"""Run a finished job again for its errors. It stays whole until there is a better run."""

import shutil
from operator import le

from evalflow.reports import print_note
from evalflow.store import RunFolder
from evalflow.workflow.finished import read_summary
from evalflow.workflow.run import Run

KEPT = "The job keeps its earlier results"


def retry_folder(job: RunFolder) -> RunFolder:
    """Of an earlier try, only what it paid for stays."""
    retry = RunFolder(job.path / "retry")
    shutil.rmtree(retry.path / retry.PLOTS, ignore_errors=True)
    for name in retry.CONTENTS:
        (retry.path / name).unlink(missing_ok=True)
    return retry


def as_it_is(job: RunFolder) -> Run:
    return Run(job, read_summary(job), mlflow_run_id=None)


def keep_better(job: RunFolder, retry: Run) -> Run:
    """A plugin that is not cached scores every row again, and may now fail on more of them."""
    before, after = ([r.errors for r in s.results] for s in (read_summary(job), retry.summary))
    source, names = retry.folder.path, [job.PAID]
    if after != before and all(map(le, after, before, strict=True)):
        shutil.rmtree(job.path / job.PLOTS, ignore_errors=True)
        # The summary is last, so that a job which is left half replaced is tried again.
        names += sorted(job.CONTENTS, key=lambda name: name == job.SUMMARY)
    else:
        print_note(f"{KEPT}: the new try did no better.")
    for name in names:
        if (source / name).exists():
            (source / name).replace(job.path / name)
    shutil.rmtree(source)
    return as_it_is(job)
