"""`evalflow upload`"""

from pathlib import Path

from evalflow.cli.status import BAD_INPUT, BROKE, PASSED
from evalflow.errors import InputError, TrackingError
from evalflow.reports import print_error, print_note
from evalflow.store import RUNS, RunFolder
from evalflow.tracking.runs import connect
from evalflow.workflow.uploading import Uploader, folders_under_runs, tracking_of


def command(folders: list[Path], uri: str | None) -> int:
    """A folder that is named is uploaded even if it was run untracked, or deleted in MLflow."""
    chosen = [RunFolder(path.absolute()) for path in folders] or folders_under_runs()
    if not chosen:
        raise InputError(f"there is no finished run under {RUNS}/. Name a run's folder.")
    uploaders: dict[tuple[str, str], Uploader] = {}
    down: set[str] = set()
    status, counts = PASSED, dict.fromkeys(["uploaded", "already there", "untracked", "failed"], 0)
    for folder in chosen:
        ended = "failed"
        try:
            tracking = tracking_of(folder, uri)
            place = tracking.store, tracking.experiment
            if not (tracking.enabled or folders):
                ended = "untracked"
            elif tracking.store not in down:
                if place not in uploaders:
                    down.add(tracking.store)
                    uploaders[place] = Uploader(connect(tracking), bool(folders))
                    down.remove(tracking.store)
                run_id, is_new = uploaders[place].either(folder)
                ended = "uploaded" if is_new else "already there"
                if is_new or folders:
                    print_note(f"{folder.shown}: {ended}, as MLflow run {run_id}", stderr=False)
        except InputError as error:
            print_error(str(error))
            status = max(status, BAD_INPUT)
        except TrackingError as error:
            print_error(f"{folder.shown} was not uploaded: {error}")
            uploaders.pop(place, None)  # The next folder finds out whether the store is down.
            status = BROKE
        counts[ended] += 1
    if len(chosen) > 1 or not folders:
        print_note(", ".join(f"{n} {what}" for what, n in counts.items() if n) + ".", stderr=False)
    if counts["untracked"]:
        print_note("A run that was made with tracking=none is uploaded only if it is named.")
    return status
