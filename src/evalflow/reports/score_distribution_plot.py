"""The matplotlib figure of `ScoreDistributionReport.plot`: a histogram and a calibration curve."""

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from evalflow.analysis import Agreement, Distribution
from evalflow.metrics import Direction

_BLUE, _GREY = "#3b6ea8", "#6b7280"


def draw_distribution(shape: Distribution, rows: int, direction: Direction) -> Figure:
    panels = 2 if shape.agreement else 1
    figure = pyplot.figure(figsize=(5.2 * panels, 3.7), layout="constrained")
    figure.suptitle("Score distribution", x=0.01, ha="left", weight="bold")
    axes = figure.subplots(1, panels, squeeze=False)[0]
    _histogram(axes[0], shape, rows)
    if shape.agreement:
        _calibration(axes[1], shape.agreement)
    better = "" if direction == "neither" else f" ({direction} is better)"
    for panel in axes:
        panel.set_xlabel(f"score{better}")
        panel.spines[["top", "right"]].set_visible(False)
        panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, frameon=False)
    return figure


def _histogram(panel: Axes, shape: Distribution, rows: int) -> None:
    counts = [found.count for found in shape.histogram]
    edges = [found.low for found in shape.histogram]
    bars = panel.bar(edges, counts, 1 / len(counts), align="edge", color=_BLUE, edgecolor="white")
    if len(counts) <= 20:
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
        labels = [str(count or "") for count in counts]
        panel.bar_label(bars, labels, padding=2, fontsize=8, bbox=backing)
    panel.axvline(shape.mean, color="black", linewidth=1, label=f"mean {shape.mean:.3f}")
    panel.set_title(f"{shape.count} of {rows} rows scored", loc="left", fontsize=10)
    panel.set_ylabel("rows")
    panel.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    panel.margins(x=0.02, y=0.1)


def _calibration(panel: Axes, agreement: Agreement) -> None:
    curve = agreement.calibration_curve
    scores = [point.mean_score for point in curve]
    labels = [point.mean_label for point in curve]
    fullest = max(point.count for point in curve)
    sizes = [12 + 130 * point.count / fullest for point in curve]
    panel.plot((0, 1), (0, 1), ":", color=_GREY, label="perfect agreement")
    panel.plot(scores, labels, color=_BLUE, linewidth=1)
    panel.scatter(scores, labels, sizes, color=_BLUE, zorder=3, label="a bin (larger: more rows)")
    spearman = agreement.spearman
    rank = "" if spearman is None else f", Spearman {spearman:.2f}"
    panel.set_title(f"Calibration: {agreement.count} labelled rows{rank}", loc="left", fontsize=10)
    panel.set_ylabel("mean label")
