"""Make a job from a run's record, standing in for whatever has moved, changed or gone."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

from evalflow.analysis import Summary
from evalflow.datasets import digest_of, files_at
from evalflow.errors import InputError
from evalflow.metrics import Registry
from evalflow.privacy import MASK
from evalflow.recipe import Exists, Job, with_paths
from evalflow.settings import dotted, leaves
from evalflow.store import GROUP, KEY, RUNS, RunFolder, save_rows
from evalflow.store.layout import Layout, data_name
from evalflow.targets.loading import load_function

# The origin of a metric that was passed to `evalflow.run`. Its file and name may follow.
CALLER = "the calling program"
# These decide a verdict, and no score.
_GATES = ("thresholds", "analyzer", "baseline", "regression", "objective")


@dataclass
class Restored:
    folder: RunFolder
    summary: Summary
    job: Job
    registry: Registry = field(default_factory=Registry)
    omitted: list[str] = field(default_factory=list)
    # By dataset whose rows come from the record, the digest that its file has now, if it is there.
    from_record: dict[str, str] = field(default_factory=dict)


def restore(folder: RunFolder, summary: Summary, job: Job) -> Restored:
    config, restored = job.config, Restored(folder, summary, job)
    for key in _GATES:
        config.pop(key, None)
    masked = [dotted(at) for at, value in leaves(config) if MASK in str(value)]
    if summary.masked and masked:
        said = "{0}: this copy has it masked. Give it, {0}=VALUE, or name the run's own folder."
        raise InputError(*map(said.format, masked))
    recorded = summary.provenance.datasets
    datasets = {name: e for name, e in config["datasets"].items() if isinstance(e, dict)}
    given = {n for n, e in datasets.items() if n not in recorded or e["path"] != recorded[n].path}
    config.update(with_paths(config, partial(_followed, folder, job.notes)))
    _restore_metrics(restored)
    _restore_target(restored)
    for name in datasets:
        config["datasets"][name].pop("labels", None)
        if name not in given:
            _restore_dataset(restored, name)
    return restored


def _followed(folder: RunFolder, notes: list[str], path: str, exists: Exists) -> str:
    """Find a file of a project that has moved, or is checked out elsewhere, by its path's end."""
    if exists(Path(path)):
        return path
    written = PureWindowsPath(path)  # It takes either kind of slash.
    homes = [Path.cwd()]
    if (runs := folder.path.absolute().parent).name == RUNS.name:
        homes.insert(0, runs.parent)
    for start in range(1, len(written.parts)) if written.root else ():
        for home in homes:
            if exists(found := home.joinpath(*written.parts[start:])):
                notes.append(f"There is no {path}, so {found} stands in for it.")
                return str(found)
    return path


def _restore_metrics(restored: Restored) -> None:
    """A function that a program passed is imported from its module, if it had one."""
    config, registry, made = restored.job.config, restored.registry, restored.summary.provenance
    passed = {n: m for n, m in made.metrics.items() if m.origin.startswith(CALLER)}
    offered = Registry()
    for path in config.get("plugins", []) if passed else ():
        offered.add_file(Path(path).expanduser().absolute())
    for name, record in passed.items():
        if name not in config["metrics"] or record.metric in (*offered.names, *registry.names):
            continue
        with suppress(InputError):
            if place := record.origin.removeprefix(CALLER).removeprefix(", from "):
                registry.add(record.metric, load_function(place), record.origin)
                continue
        del config["metrics"][name]
        restored.omitted.append(
            f"{name} was passed by a program. Name a file that defines it: plugins=FILE.py."
        )
    if restored.omitted and not config["metrics"]:
        raise InputError(*restored.omitted)


def _restore_target(restored: Restored) -> None:
    config = restored.job.config
    if function := (config.get("target") or {}).get("function"):
        try:
            load_function(function)
        except InputError as error:
            if restored.summary.masked:
                raise
            config["target"] = None
            restored.omitted.append(f"The target, so its recorded answers were scored. {error}")


def _restore_dataset(restored: Restored, name: str) -> None:
    """Use the file if it is what it was, and otherwise the rows that the record holds."""
    config, summary = restored.job.config, restored.summary
    entry, asks_again = config["datasets"][name], bool(config.get("target"))
    lacks_answers = summary.provenance.target is not None and not asks_again
    digest = _digest(Path(entry["path"]))
    is_same = digest == summary.provenance.datasets[name].sha256
    if is_same and not lacks_answers:
        return
    if summary.masked:
        if digest and not lacks_answers:
            return
        need = "the target's answers are needed" if digest else f"{entry['path']} cannot be read"
        fix = "Keep the target" if digest else f"Give the file, datasets.{name}.path=FILE"
        raise InputError(
            f"datasets.{name}: {need}, and this copy of the run has text masked or withheld. "
            f"{fix}, or name the run's own folder."
        )
    if not is_same:
        state = "has changed" if digest else "cannot be read"
        restored.job.notes.append(f"{entry['path']} {state}, so the record's own rows are used.")
    restored.from_record[name] = digest
    kept = {key: entry[key] for key in ("sample", "seed", "label_scale") if key in entry}
    path = save_rows(_recorded_rows(restored, name, asks_again))
    config["datasets"][name] = {"path": str(path), **kept}


def _digest(path: Path) -> str:
    with suppress(InputError):
        return digest_of(files_at(path))
    return ""


def _recorded_rows(restored: Restored, dataset: str, asks_again: bool) -> Iterator[dict[str, Any]]:
    """Yield the rows as they were scored or, for a target, as it was given them."""
    folder, inputs = restored.folder, restored.summary.provenance.datasets[dataset].inputs
    needed = {column for columns in inputs.values() for column in columns.values()}
    layout = Layout(folder.schema(folder.ROWS))
    is_json = {
        name: layout.is_json(name)
        for name in layout.schema.names
        if name not in (*KEY, GROUP)
        and (layout.is_text(name) or (name == "latency" and not asks_again))
    }
    for batch in folder.batches(folder.ROWS, [*KEY, *is_json]):
        own = batch[batch["dataset"] == dataset].astype(object)
        for cells in own.where(own.notna(), None).to_dict("records"):
            row = {
                data_name(name): json.loads(cells[name]) if encoded and cells[name] else cells[name]
                for name, encoded in is_json.items()
            }
            for name in [name for name in row if name.startswith("original.")]:
                original = row.pop(name)
                row |= {name.removeprefix("original."): original} if asks_again else {}
            # The table has the other datasets' columns too, which are blank in this one's rows.
            kept = {name: cell for name, cell in row.items() if cell is not None or name in needed}
            yield {"id": cells["row_id"]} | kept
