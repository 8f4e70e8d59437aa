"""Scores against labels. A finding must pass its limit, and stand out from sampling noise."""

import math

import numpy as np
from scipy.special import chdtrc

from evalflow.analysis.aggregates import Floats
from evalflow.analysis.bins import TENTHS, bin_means, bin_numbers
from evalflow.analysis.findings import (
    Findings,
    Z,
    ends,
    exceeds,
    fullest_tenth,
    stands_out,
    with_lengths,
)
from evalflow.analysis.measures import calibration_error, calibration_noise, ranks, spearman
from evalflow.analysis.sample import Sample
from evalflow.analysis.settings import AnalyzerSettings

# A judge is not called unrelated while it might yet have this correlation, at 95% on one side.
_USEFUL, _ONE_SIDED = 0.5, 1.645
# A label this far from its score disagrees with it.
_FAR = 0.2
_CALIBRATE = "`evalflow calibrate` can correct this."


def against_labels(sample: Sample, limits: AnalyzerSettings) -> Findings:
    """Every row of `sample` has a score and a label."""
    disordered = list(_order(sample, limits))
    yield from disordered
    yield from _bias(sample, limits, "Try another judge." if disordered else _CALIBRATE)
    for check in (_spread, _saturation, _binary_scoring, _length):
        yield from check(sample, limits)
    if not disordered:  # Otherwise there is nothing that calibration could repair.
        yield from _calibration(sample, limits)


def _order(sample: Sample, limits: AnalyzerSettings) -> Findings:
    scores, labels, count = sample.scores, sample.labels, len(sample)
    rho = spearman(scores, labels)
    if not np.ptp(labels) or rho >= max(_USEFUL, limits.min_correlation):
        return
    # Ties cap the correlation: with one "yes" in a hundred, a perfect judge reaches 0.17.
    ceiling = min(spearman(np.arange(count, dtype=float), np.sort(labels)), 1)
    strength = 0 if math.isnan(rho) else rho / ceiling
    noise = 1 / math.sqrt(count - 1) / ceiling
    least = max(limits.min_correlation, Z * noise)
    seen = "they are all the same" if math.isnan(rho) else f"Spearman {round(rho, 2) + 0:.2f}"
    # Labels that hardly differ leave little to rank, so a judge that stays near them is sound.
    is_near = np.ptp(labels) < 0.5 and np.abs(scores - labels).mean() <= limits.max_bias
    useful = max(_USEFUL, limits.min_correlation) - _ONE_SIDED * noise
    if strength < -least:
        advice = "Check that a higher label means more of what the metric measures."
        yield "inverted", f"Scores fall as labels rise ({seen}). {advice}"
    elif strength < min(least, useful) and not is_near:
        advice = "Check that the labels are for this metric, or try another judge."
        yield "unrelated", f"Scores do not follow the labels ({seen}). {advice}"


def _bias(sample: Sample, limits: AnalyzerSettings, advice: str) -> Findings:
    errors = sample.scores - sample.labels
    bias = errors.mean()
    # A row labelled with the top score cannot be overrated, and must not dilute those that are.
    room = (sample.labels < 1 if bias > 0 else sample.labels > 0).mean()
    if abs(bias) > limits.max_bias * room and stands_out(np.sign(bias) * errors):
        side, end = ("above", "top") if bias > 0 else ("below", "bottom")
        seen = f"Scores average {sample.points(abs(bias)):.3g} {side} the labels"
        if abs(bias) <= limits.max_bias:
            seen += f", though {1 - room:.0%} of those are at the {end} already"
        is_kind = (bias > 0) == (sample.direction != "lower")
        yield "leniency" if is_kind else "harshness", f"{seen}. {advice}"


def _spread(sample: Sample, limits: AnalyzerSettings) -> Findings:
    scores, labels = sample.scores, sample.labels
    if scores.std() < min(limits.min_std, labels.std() / 2) and stands_out(
        (labels - labels.mean()) ** 2 - (scores - scores.mean()) ** 2
    ):
        deviations = (sample.points(values.std().round(12)) for values in (scores, labels))
        spreads = " against ".join(f"{deviation:.3g}" for deviation in deviations)
        seen = f"Scores vary far less than the labels (standard deviation {spreads})."
        yield "poor_discrimination", f"{seen} Describe good and bad answers in the judge's rubric."


def _saturation(sample: Sample, limits: AnalyzerSettings) -> Findings:
    inside, crowding = fullest_tenth(sample)
    far = np.abs(sample.scores - sample.labels)[inside].round(9) > _FAR
    if inside.mean() >= limits.max_bin_share and far.mean() > 0.2 and exceeds(far, 0.1):
        seen = f"{crowding}, but {far.mean():.0%} of those rows have a label far from there."
        yield "saturation", f"{seen} Try a stricter rubric, or another judge."


def _binary_scoring(sample: Sample, limits: AnalyzerSettings) -> Findings:
    low, high = ends(sample.scores)
    middling = np.abs(sample.labels - 0.5).round(9) < 0.4
    extreme = (low | high)[middling]
    if (
        low.any()
        and high.any()
        and exceeds(extreme, 0.5)
        and extreme.mean() >= limits.max_bin_share
    ):
        seen = f"{extreme.mean():.0%} of rows with a middling label score at an end of the scale."
        yield "binary_scoring", f"{seen} Ask the judge for grades, or read it as yes or no."


def _calibration(sample: Sample, limits: AnalyzerSettings) -> Findings:
    error = calibration_error(sample.scores, sample.labels)
    if error <= limits.max_ece:
        return
    shares, gaps, noise = calibration_noise(sample.scores, sample.labels)
    # Were the judge calibrated, the gap would itself be noise. So one odd row proves nothing.
    variances = noise**2 + gaps**2 / (shares * len(sample))
    if chdtrc(len(gaps), (gaps**2 / np.maximum(variances, 1e-18)).sum()) < 0.01:
        seen = f"A score is {sample.points(error):.3g} from the mean label of rows that score alike"
        yield "miscalibrated", f"{seen}, on average. {_CALIBRATE}"


def _length(sample: Sample, limits: AnalyzerSettings) -> Findings:
    """Long answers may really be better, so only rows with like labels are compared."""
    scores, labels, lengths = with_lengths(sample)
    freedom = len(scores) - len(np.unique(bin_numbers(labels, TENTHS))) - 1
    if len(scores) < limits.min_rows or freedom < 2:
        return
    errors, lengths = scores - labels, ranks(lengths) / len(lengths)
    overrating = (errors - errors.mean()) * (lengths - lengths.mean())
    scores, lengths = _unexplained(scores, labels), _unexplained(lengths, labels)
    if min(scores.std(), lengths.std()) < 1e-9:
        return
    correlation = np.corrcoef(scores, lengths)[0, 1]
    effect = correlation * scores.std() / lengths.std()  # From the shortest text to the longest.
    least = max(limits.max_length_correlation, Z / math.sqrt(freedom))
    # A judge may rightly use length as a cue to the label. Its errors then do not follow length.
    is_wrong = stands_out(np.sign(effect) * overrating)
    if abs(correlation) > least and abs(effect) > limits.max_bias and is_wrong:
        gap = f"{sample.points(abs(effect)):.3g} {'above' if effect > 0 else 'below'}"
        seen = f"At the same label, the longest texts score about {gap} the shortest"
        advice = "Compare only answers of like length, or tell the judge to ignore it."
        yield "length_bias", f"{seen} (partial correlation {correlation:.2f}). {advice}"


def _unexplained(values: Floats, labels: Floats) -> Floats:
    """Remove the mean of each tenth of the labels, then the trend within the tenths."""
    tenths = bin_numbers(labels, TENTHS)
    values, labels = values - bin_means(values, tenths), labels - bin_means(labels, tenths)
    return values - labels * (float(values @ labels) / max(float(labels @ labels), 1e-12))
