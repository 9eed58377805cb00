"""nechain measures how much of a network's change is news."""

# Each name is imported on first use, so that start-up is quick.
lazy from nechain.archive.appending import append
lazy from nechain.archive.compression import compress, compress_file
lazy from nechain.archive.decompression import decompress, decompress_file, decompress_table
lazy from nechain.archive.live import Decoder, Encoder
lazy from nechain.archive.reading import read
lazy from nechain.formats.snapshots.in_memory import to_cube, to_sparse
lazy from nechain.formats.writing import write
lazy from nechain.history.building.snapshots import from_snapshots
lazy from nechain.history.building.spells import from_spells
lazy from nechain.history.graphs import Diff
lazy from nechain.history.history import History
lazy from nechain.history.properties.temporal import temporal_statistics
lazy from nechain.history.shaping import Shaping
lazy from nechain.inference.anomalies.scores import score_anomalies, score_bursts
lazy from nechain.inference.changes.change_points import Change, Changes, find_changes
lazy from nechain.inference.changes.comparison import Comparison, compare
lazy from nechain.inference.ensembles import ensemble, sweep
lazy from nechain.inference.explanation.explain import explain
lazy from nechain.inference.explanation.result import Explanation, load_explanation
lazy from nechain.inference.fitting.families import Family, Parameter
lazy from nechain.inference.fitting.fit import fit
lazy from nechain.inference.fitting.result import Fit
lazy from nechain.inference.forecasting.forecast import forecast
lazy from nechain.inference.forecasting.predictor import predict
lazy from nechain.inference.link_evaluation import evaluate_prediction
lazy from nechain.inference.surprise import find_atypical, surprise
lazy from nechain.inference.surrogates.check import check_surrogates
lazy from nechain.inference.surrogates.surrogate import surrogate, surrogates
lazy from nechain.inference.watch.watch import Watch
lazy from nechain.models.adaptive.model import Adaptive
lazy from nechain.models.chain import laws
lazy from nechain.models.chain.model import PhasedChain
lazy from nechain.models.chain.schedule import GraphSchedule, Schedule
lazy from nechain.report.analysis import Analysis, analyze, analyze_each
lazy from nechain.report.example import example
lazy from nechain.report.plots.changes import plot_changes, plot_comparison
lazy from nechain.report.plots.checks import plot_check, plot_goodness
lazy from nechain.report.plots.code_lengths import plot_costs
lazy from nechain.report.plots.explanations import (
    plot_groups,
    plot_mechanisms,
    plot_mixing,
    plot_rhythm,
)
lazy from nechain.report.plots.networks import plot_stretch, plot_strip
lazy from nechain.report.plots.theory import plot_convergence, plot_sizes
lazy from nechain.report.plots.time_series import (
    plot_churn,
    plot_forecast,
    plot_surprise,
    plot_track,
)
lazy from nechain.support.errors import (
    ArchiveError,
    InputError,
    ModelError,
    NechainError,
    NewerVersionError,
    TooLargeError,
)
lazy from nechain.theory.chain import Chain, ErdosRenyiChain, design_schedule, load_model
lazy from nechain.theory.estimate import Estimate

__version__ = "0.2.0"
__all__ = [
    "Adaptive",
    "Analysis",
    "ArchiveError",
    "Chain",
    "Change",
    "Changes",
    "Comparison",
    "Decoder",
    "Diff",
    "Encoder",
    "ErdosRenyiChain",
    "Estimate",
    "Explanation",
    "Family",
    "Fit",
    "GraphSchedule",
    "History",
    "InputError",
    "ModelError",
    "NechainError",
    "NewerVersionError",
    "Parameter",
    "PhasedChain",
    "Schedule",
    "Shaping",
    "TooLargeError",
    "Watch",
    "analyze",
    "analyze_each",
    "append",
    "check_surrogates",
    "compare",
    "compress",
    "compress_file",
    "decompress",
    "decompress_file",
    "decompress_table",
    "design_schedule",
    "ensemble",
    "evaluate_prediction",
    "example",
    "explain",
    "find_atypical",
    "find_changes",
    "fit",
    "forecast",
    "from_snapshots",
    "from_spells",
    "laws",
    "load_explanation",
    "load_model",
    "plot_changes",
    "plot_check",
    "plot_churn",
    "plot_comparison",
    "plot_convergence",
    "plot_costs",
    "plot_forecast",
    "plot_goodness",
    "plot_groups",
    "plot_mechanisms",
    "plot_mixing",
    "plot_rhythm",
    "plot_sizes",
    "plot_stretch",
    "plot_strip",
    "plot_surprise",
    "plot_track",
    "predict",
    "read",
    "score_anomalies",
    "score_bursts",
    "surprise",
    "surrogate",
    "surrogates",
    "sweep",
    "temporal_statistics",
    "to_cube",
    "to_sparse",
    "write",
]
