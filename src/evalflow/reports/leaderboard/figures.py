"""How a comparison's numbers and names are written, the same in every format."""

import math
import re

from evalflow.analysis.comparing.comparison import Comparison, Difference, Entry, Measure
from evalflow.analysis.comparing.paired import ALPHA
from evalflow.reports.spending import dollars
from evalflow.reports.wording import ABSENT, number

# The names are those of the page's styles.
_TONES = {
    "better": "better",
    "worse": "worse",
    "answers fewer": "flag",
    "higher": "moved",
    "lower": "moved",
}
_MOST_ROWS = 1_000_000
# A shorter time is given in milliseconds.
SHORTEST_SECONDS = 0.1
_UNITS = {"answers": "for 1,000 answers", "judging": "to judge 1,000 rows"}


def tone(found: Difference | None) -> str:
    return _TONES.get(found.verdict, "soft") if found else "soft"


def change(found: Difference, measure: Measure) -> str:
    return number(found.difference, measure.scale, "+")


def interval(found: Difference, measure: Measure) -> str:
    if found.interval is None or found.verdict == "same":
        return ABSENT
    return " to ".join(number(end, measure.scale, "+") for end in found.interval)


def p_value(found: Difference) -> str:
    """Never round across the line that the verdict turns on."""
    p = found.corrected_p_value
    if p < 0.001:
        return "<0.001"
    return f"{min(p, ALPHA - 0.001):.3f}" if p < ALPHA else f"{p:.2f}"


def rows_needed(found: Difference) -> str:
    if found.rows_needed is None:
        return ""
    most = max(_MOST_ROWS, 10 ** (len(str(found.rows)) + 1))
    return f"~{found.rows_needed:,}" if found.rows_needed < most else f">{most // 10**6}M"


def confidence(level: float) -> str:
    """Keep two digits of what it lacks of 100%."""
    decimals = max(1 - math.floor(math.log10(100 * (1 - level)) + 1e-9), 1)
    return f"{round(100 * level, decimals):.10g}%"


def cost(entry: Entry) -> str:
    return ABSENT if entry.cost is None else "~" * entry.cost_is_estimated + dollars(entry.cost)


def unit(comparison: Comparison) -> str:
    return _UNITS[comparison.cost_of]


def seconds(value: float) -> str:
    return f"{value:.2f} s" if value >= SHORTEST_SECONDS else f"{1000 * value:.1f} ms"


def labels(comparison: Comparison) -> tuple[str, dict[str, str]]:
    """Return a heading for the runs, and a label for each: in a sweep, just the swept values."""
    names, keys = [entry.name for entry in comparison.entries], list(comparison.entries[0].settings)
    pattern = re.compile(" ".join(f"{re.escape(key)}=(.*?)" for key in keys))
    values = {name: found.groups() for name in names if (found := pattern.fullmatch(name))}
    short = {name: ", ".join(groups) for name, groups in values.items()}
    if len(set(short.values())) < len(names):
        return "run", {name: name for name in names}
    ends = [key.rpartition(".")[2] for key in keys]
    return ", ".join(ends if len(set(ends)) == len(keys) else keys), short
