"""What a comparison comes to, and how it was reached."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalflow.analysis.comparing.comparison import Comparison, Entry
from evalflow.analysis.words import count
from evalflow.reports.leaderboard import figures
from evalflow.reports.wording import excerpt, number

_MOST_NAMED = 3


class Decision(NamedTuple):
    tone: str
    headline: str
    reasons: list[str]


def subject(comparison: Comparison) -> str:
    runs = count(len(comparison.entries), "run")
    baseline = comparison.brief(comparison.baseline)
    return f"{runs}, ranked by {comparison.primary}. The baseline is {baseline}."


def decision(comparison: Comparison) -> Decision:
    tone, headline, reasons = _decision(comparison)
    return Decision(tone, comparison.brief(headline), list(map(comparison.brief, reasons)))


def _decision(comparison: Comparison) -> Decision:
    primary = comparison.primary
    compared = [entry for entry in comparison.variants if primary in entry.differences]
    if not compared:
        why = f"no variant shares a row scored on {primary} with the baseline"
        why = why if comparison.variants else "there is only one finished run"
        return Decision("flag", f"Nothing to rank: {why}.", list(_others(comparison, None)))
    verdicts = {entry.differences[primary].verdict for entry in compared}
    lead: Entry | None = comparison[comparison.best] if comparison.best else compared[0]
    if comparison.best:
        tone = "better"
        first = "ranks first and " * (len(compared) > 1 and comparison[comparison.best].rank == 1)
        headline = f"{comparison.best} {first}beats the baseline on {primary}."
    elif comparison.metrics[primary].direction == "neither":
        tone, headline, lead = "", f"No run is best: {primary} has no better direction.", None
    elif verdicts == {"same"}:
        tone, headline, lead = "", f"No change: {primary} is the same on every paired row.", None
    elif verdicts == {"worse"}:
        who = "every variant" if len(compared) > 1 else compared[0].name
        tone, headline = "worse", f"The baseline wins: {who} is worse on {primary}."
    elif verdicts == {"cannot tell"} and len(compared) == 1:
        tone, headline = "", f"Cannot tell {compared[0].name} from the baseline on {primary}."
    else:
        who = "No variant is" if len(compared) > 1 else f"{compared[0].name} is not"
        tone, headline = "", f"{who} shown to be better than the baseline on {primary}."
    reasons = list(_of_lead(comparison, lead)) if lead else []
    if tone == "better" and len(reasons) > 1:
        tone = "flag"
    return Decision(tone, headline, [*reasons, *_others(comparison, lead)])


def _of_lead(comparison: Comparison, lead: Entry) -> Iterator[str]:
    """Yield its figures, and then whatever counts against it."""
    found, measure = lead.differences[comparison.primary], comparison.metrics[comparison.primary]
    is_plain = lead.name == comparison.best or len(comparison.variants) == 1
    who = "It" if is_plain else f"The leading variant, {lead.name},"
    mean, before = (number(value, measure.scale) for value in (found.mean, found.baseline_mean))
    said = f"{who} scores {mean} against {before} on {count(found.rows, 'row')}"
    if found.verdict != "same" and found.interval:
        said += f": {figures.change(found, measure)} ({figures.interval(found, measure)})"
    if needed := figures.rows_needed(found):
        needed = needed.replace("~", "about ").replace(">", "over ")
        said += f". A difference of that size would take {needed} rows to show"
    baseline = comparison[comparison.baseline]
    if lead.cost is not None and baseline.cost is not None and lead.cost != baseline.cost:
        unit = figures.unit(comparison)
        said += f". It costs {figures.cost(lead)} {unit}, against {figures.cost(baseline)}"
    yield f"{said}."
    if lead.name == comparison.best and (
        fewer := [name for name, d in lead.differences.items() if d.left_out_many]
    ):
        yield f"But it left more rows unscored under {_listed(fewer)}."
    if lead.verdict != "passed" and lead.name == comparison.best:
        fault = "failed a gate" if lead.verdict == "failed" else "had too many errors"
        yield f"But its own run {fault}."
    if comparison.primary in lead.measured_otherwise:
        yield f"But its {comparison.primary} was measured in another way, which may be the cause."
    if lead.other_questions:
        yield f"But its query differs in {count(lead.other_questions, 'paired row')}."
    if worse := _where(lead, "worse", comparison.primary):
        yield f"{'But it' if lead.name == comparison.best else 'It'} is worse on {_listed(worse)}."


def _others(comparison: Comparison, lead: Entry | None) -> Iterator[str]:
    primary = comparison.primary
    if lead and (better := _where(lead, "better", primary)):
        yield f"It is {'also ' * (lead.name == comparison.best)}better on {_listed(better)}."
    rivals = [e for e in comparison.variants if e is not lead]
    if close := [e.name for e in rivals if _verdict(e, primary) == "better"]:
        yield (
            f"Also better than the baseline: {_listed(close, 'runs')}. "
            "To tell the leaders apart, make one of them the baseline."
        )
    if fewer := [e.name for e in comparison.variants if _verdict(e, primary) == "answers fewer"]:
        yield f"Ahead only on the rows answered, having left others out: {_listed(fewer, 'runs')}."
    if not lead:
        for verdict in ("worse", "better"):
            for entry in rivals if len(rivals) <= _MOST_NAMED else ():
                if where := _where(entry, verdict, primary):
                    yield f"{entry.name} is {verdict} on {_listed(where)}."


def _verdict(entry: Entry, metric: str) -> str | None:
    return entry.differences[metric].verdict if metric in entry.differences else None


def _where(entry: Entry, verdict: str, primary: str) -> list[str]:
    """Return the other metrics with this verdict, and the slices whose metric lacks it."""
    whole = [name for name in entry.differences if _verdict(entry, name) == verdict]
    parts = [found for found in entry.slices if found.verdict == verdict]
    return [name for name in whole if name != primary] + [
        f"{found.metric} where {found.column} is {found.value or 'blank'}"
        for found in parts
        if found.metric not in whole
    ]


def _listed(names: Sequence[str], noun: str = "") -> str:
    if len(names) > _MOST_NAMED + 1:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED} more {noun}".strip()]
    comma = "; " if any("," in name for name in names) else ", "
    return " and ".join(filter(None, [comma.join(names[:-1]), names[-1]]))


def caveats(comparison: Comparison) -> list[str]:
    reasons = defaultdict(list)
    for name, why in comparison.left_out.items():
        reasons[excerpt(why, 200)].append(name)
    absent = [f"Left out {_listed(names, 'jobs')}: {why}" for why, names in reasons.items()]
    return list(map(comparison.brief, [*comparison.caveats, *absent]))


def method(comparison: Comparison) -> Iterator[str]:
    if not comparison.tests:
        return
    said = "A change is a run less the baseline, on the rows that both scored. "
    if comparison.tests > 1 or comparison.slice_tests:
        tests = count(comparison.tests, "test")
        tests += f", and {comparison.slice_tests:,} more on slices" * bool(comparison.slice_tests)
        said += (
            f"p is Holm-corrected over {tests}, so the risk of any false verdict is at most 5%. "
        )
    said += f"Intervals are at {figures.confidence(comparison.confidence)}"
    if comparison.slice_tests:
        said += f" ({figures.confidence(comparison.slice_confidence)} for slices)"
    yield f"{said}, and leave out 0 just when p is under 0.05."
    found = [d for entry in comparison.entries for d in entry.differences.values()]
    if any(d.rows_needed for d in found):
        yield "Rows needed: how many would show a change of the size seen, four times in five."
    if any(d.groups < d.rows for d in found):
        yield "Rows that share a document, or another group, count as one draw."
    if any(d.unscored for d in found) or any(entry.missing_rows for entry in comparison.entries):
        yield "In the ranking, a row that a variant left out has the worst score seen."
    if comparison.cost_of == "judging":
        yield "The cost of judging is unknown where it has no price, or was all cached."
    elif any(entry.latency for entry in comparison.entries):
        yield "Cost and median latency are those of the answers when made, even if since cached."
