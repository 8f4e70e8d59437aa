"""What, other than the thing under test, could explain a difference between two runs."""

import hashlib
from collections.abc import Iterator, Set

from evalflow.analysis.comparing.pairing import Contender, Pairing
from evalflow.analysis.summary import MetricRecord

# How an id begins when its row has neither one of its own nor a query.
_BY_POSITION = f"{hashlib.sha256().hexdigest()[:12]}-"


def measuring_changes(before: MetricRecord, after: MetricRecord) -> list[str]:
    """Return phrases such as "version 2, not 1" for how a metric was computed differently."""
    if before.metric != after.metric:
        return [f"the metric {after.metric}, not {before.metric}"]
    changes = []
    if before.version != after.version:
        changes.append(f"version {after.version}, not {before.version}")
    elif before.file and after.file not in (None, before.file):
        changes.append("an edited plugin file")
    if _judge(before) != _judge(after):
        changes.append(f"the judge {_judge(after)}, not {_judge(before)}")
    elif not _nested(before.models.items(), after.models.items()):
        changes.append("another revision of its model")
    elif before.judge_digest and after.judge_digest not in (None, before.judge_digest):
        changes.append("another rubric, address or setting of its judge")
    if before.settings is not None and after.settings is not None:
        names = sorted({name for name, _ in before.settings.items() ^ after.settings.items()})
        changes += [f"another setting of {', '.join(names)}"] * bool(names)
    if before.calibration != after.calibration:
        changes.append("another calibration" if after.calibration else "no calibration")
    return changes


def data_changes(baseline: Contender, variant: Contender, pairing: Pairing) -> Iterator[str]:
    """Yield how the variant's data differs from the baseline's."""
    if not (shared := int(pairing.matched.sum())):
        yield "no row id in common with the baseline, so nothing is compared"
        return
    ours, theirs = (run.summary.provenance.datasets for run in (baseline, variant))
    if any(ours[a].sha256 != theirs[b].sha256 for a, b in pairing.datasets.items()):
        by_position = baseline.ids[0].as_py().startswith(_BY_POSITION)
        key = "position, for want of an id or a query" if by_position else "id"
        yield f"another data file than the baseline's, with rows paired by {key}"
    if others := int(pairing.other_questions.sum()):
        yield f"another question under the same id in {others:,} of {shared:,} paired rows"
    if missing := len(baseline.rows) - shared:
        yield f"no match for {missing:,} of the baseline's {len(baseline.rows):,} rows"
    if (extra := len(variant.rows) - shared) > 0:
        yield f"{extra:,} of {len(variant.rows):,} rows left out, with no match in the baseline"


def _nested(one: Set[object], other: Set[object]) -> bool:
    """A record may list models that the metric loaded but had no use for."""
    return one <= other or other <= one


def _judge(record: MetricRecord) -> str:
    return f"{record.judge} ({record.judge_model})" if record.judge_model else record.judge
