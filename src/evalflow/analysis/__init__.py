"""Statistics on arrays of scores, and the summary that records them."""

from evalflow.analysis.aggregates import Floats, Scores
from evalflow.analysis.agreement import (
    STATISTICS,
    Agreement,
    CurvePoint,
    calibration_curve,
    measure_agreement,
)
from evalflow.analysis.bins import bin_numbers
from evalflow.analysis.calibration import Calibration, ScoreMap, fit_calibration
from evalflow.analysis.corrected_mean import FEWEST_LABELS, CorrectedMean, correct_mean
from evalflow.analysis.distribution import Distribution, describe_distribution
from evalflow.analysis.flags import ASK_FOR_LABELS, Flag, find_flags, label_notes
from evalflow.analysis.sample import Sample
from evalflow.analysis.settings import AnalyzerSettings
from evalflow.analysis.spending import Account, Bill, Estimate, TargetSummary, summarise_target
from evalflow.analysis.summarise import overall_verdict, summarise
from evalflow.analysis.summary import (
    DatasetRecord,
    MetricRecord,
    MetricSummary,
    Provenance,
    ScoreSummary,
    Summary,
)
from evalflow.analysis.sweep import SWEEP_FILE, JobStatus, SweepJob, SweepRecord, SweepSummary
from evalflow.analysis.thresholds import Rules, Threshold, flatten_sub_scores
from evalflow.analysis.values import (
    AnalysisError,
    Scale,
    read_labels,
    read_scale,
    read_score,
    read_scores,
)

__all__ = [
    "ASK_FOR_LABELS",
    "FEWEST_LABELS",
    "STATISTICS",
    "SWEEP_FILE",
    "Account",
    "Agreement",
    "AnalysisError",
    "AnalyzerSettings",
    "Bill",
    "Calibration",
    "CorrectedMean",
    "CurvePoint",
    "DatasetRecord",
    "Distribution",
    "Estimate",
    "Flag",
    "Floats",
    "JobStatus",
    "MetricRecord",
    "MetricSummary",
    "Provenance",
    "Rules",
    "Sample",
    "Scale",
    "ScoreMap",
    "ScoreSummary",
    "Scores",
    "Summary",
    "SweepJob",
    "SweepRecord",
    "SweepSummary",
    "TargetSummary",
    "Threshold",
    "bin_numbers",
    "calibration_curve",
    "correct_mean",
    "describe_distribution",
    "find_flags",
    "fit_calibration",
    "flatten_sub_scores",
    "label_notes",
    "measure_agreement",
    "overall_verdict",
    "read_labels",
    "read_scale",
    "read_score",
    "read_scores",
    "summarise",
    "summarise_target",
]
