"""The figures and values of each section of the page. The templates lay them out."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from markupsafe import Markup
from matplotlib.axes import Axes

from nechain.inference.anomalies.stretches import Stretch
from nechain.inference.checks import Check
from nechain.inference.fitting.display import SUBJECTS, estimate_cells, finding
from nechain.inference.fitting.goodness_of_fit import Goodness
from nechain.inference.fitting.model_selection import Selection
from nechain.inference.forecasting.forecast import Forecast
from nechain.models.adaptive.model import Adaptive
from nechain.models.relational.covariates import ATTRIBUTE, GROUPS
from nechain.report import bit_budget, sentences
from nechain.report.findings import Findings
from nechain.report.missing import Missing, attempt, present
from nechain.report.mixing import Mixing, partitions
from nechain.report.page.simulations import Twin
from nechain.report.page.svg import FigureSize, svg_figure
from nechain.report.plots import changes, checks, code_lengths, explanations, networks, time_series
from nechain.report.sentences import LONGEST_LABEL
from nechain.report.stretch_changes import StretchChanges
from nechain.support.arrays import Ints
from nechain.support.wording import counted, printable, with_and

Svg = Markup | Missing

_STRETCHES_DRAWN, _PARTITIONS_DRAWN = 3, 2
_HALF, _THIRD = FigureSize(4.5, 2.25), FigureSize(3.4, 2.4, left=0.72)
# A wide figure is drawn twice, since it cannot be read when it is shrunk to a phone.
_WIDE, _NARROW = FigureSize(9.3, 2.2), FigureSize(3.9, 2.2)
_MATRIX = FigureSize(4.3, 3.8, 0.85, 0.2, 0.3, 0.6)
_GROUPS = FigureSize(4.3, 3.8, 0.05, 1.0, 0.1, 0.1)
# A figure with a row for each mechanism has room for their names, and grows with their number.
_NAMES_INCHES, _ROW_INCHES = 1.35, 0.32
_DRAWING, _BARS = FigureSize(4.3, 3.5, 0.05, 0.05, 0.25, 0.05), FigureSize(4.5, 2.1, left=0.8)
_NODES_NAMED, _MOST_ESTIMATES, _NODES_IN_A_CLOSE_UP = 6, 8, 40
TWIN_CURVES = ("wait on a pair", "degree", "clustering")
_STATISTIC_WORDS = {
    "duration": "how long ties last",
    "wait on a pair": "the wait between a pair's events",
    "wait at a node": "the wait between a node's events",
    "pair strength": "the events per pair",
    "strength": "the events per node",
    "reach": "how far paths reach",
    "outbreak size": "the size of simulated outbreaks",
}


class StretchSection(NamedTuple):
    """One atypical stretch."""

    account: str
    busiest: list[tuple[str, int]]
    drawing: Svg | None
    caption: str


class MixingSection(NamedTuple):
    """One attribute, or the inferred groups."""

    words: str
    matrix: Svg
    drawing: Svg
    # For each inferred group: its name, its size and its most active nodes.
    members: list[tuple[str, int, list[str]]]


class LawSection(NamedTuple):
    """One of the chain's choices: the law that won, its estimates, and its rivals."""

    subject: str
    words: str
    # The parameter, estimate, error and interval as text; or, for a long table, only its length.
    estimates: list[tuple[str, ...]]
    unlisted: int
    # Each law with the bits by which it trails the best.
    ranking: list[tuple[str, float]]


def waterfall(analysis: Findings) -> Svg:
    """Where the bits go."""
    found = present(analysis.explanation)
    size = _with_rows(_HALF, len(bit_budget.waterfall(found)))._replace(top=0.05)
    return svg_figure("Where the bits go", size, partial(explanations.plot_mechanisms, found))


def groups(analysis: Findings) -> list[MixingSection | Missing]:
    """The leading attributes or groups."""
    leading = partitions(present(analysis.explanation))[:_PARTITIONS_DRAWN]
    return [attempt(partial(_mixing_section, analysis, mechanism)) for mechanism in leading]


def _mixing_section(analysis: Findings, mechanism: str) -> MixingSection:
    history, is_inferred = analysis.history, mechanism == GROUPS
    by = present(analysis.explanation) if is_inferred else mechanism.removeprefix(ATTRIBUTE)
    mixing = Mixing.of(history, by)
    members = [
        (name, len(codes), _labels(analysis, codes[:_NODES_NAMED]))
        for name, codes in mixing.members().items()
        if is_inferred
    ]
    return MixingSection(
        sentences.mixing_words(mixing, is_inferred=is_inferred),
        svg_figure(f"Mixing by {mechanism}", _MATRIX, partial(explanations.draw_mixing, mixing)),
        svg_figure(f"Nodes by {mechanism}", _GROUPS, partial(explanations.draw_groups, mixing)),
        members,
    )


def _labels(analysis: Findings, codes: Ints) -> list[str]:
    return [printable(label, LONGEST_LABEL) for label in analysis.history.labels.gather(codes)]


def rhythm(analysis: Findings) -> list[Svg]:
    """Each cycle that was found."""
    found = present(analysis.explanation)
    return [
        svg_figure(f"The {cycle} rhythm", _HALF, partial(explanations.plot_rhythm, found, cycle))
        for cycle in found.rhythms
    ]


def change_traces(analysis: Findings) -> dict[str, Svg]:
    """The mechanisms over time, if any changed."""
    if not (found := present(analysis.changes)):
        return {}
    draw = partial(changes.plot_changes, analysis.history, found)
    return _for_each_screen("The mechanisms over time", draw, len(found.traces))


def _for_each_screen(description: str, draw: Callable[..., Axes], rows: int = 0) -> dict[str, Svg]:
    return {
        screen: svg_figure(description, _with_rows(size, rows) if rows else size, draw)
        for screen, size in (("wide", _WIDE), ("narrow", _NARROW))
    }


def _with_rows(size: FigureSize, rows: int) -> FigureSize:
    return size._replace(height=size.top + size.bottom + rows * _ROW_INCHES, left=_NAMES_INCHES)


def size_and_churn(analysis: Findings) -> list[Svg]:
    """Nodes and edges: how many there are, and how many come and go."""

    def marked(plot: Any, what: str, ax: Axes) -> None:
        time_series.mark_stretches(plot(analysis.history, what, ax=ax), analysis)

    plots = {"Number": time_series.plot_track, "Churn": time_series.plot_churn}
    return [
        svg_figure(f"{title} of {what} over time", _HALF, partial(marked, plot, what))
        for title, plot in plots.items()
        for what in ("nodes", "edges")
    ]


def surprise(analysis: Findings) -> dict[str, Svg]:
    """The adaptive model's bits over time, if there are stretches to mark on them."""
    draw = partial(time_series.plot_surprise, analysis)
    return _for_each_screen("Bits over time", draw) if analysis.atypical else {}


def stretch_sections(analysis: Findings) -> list[StretchSection | Missing]:
    """What happened in each leading stretch."""
    leading = enumerate(analysis.atypical[:_STRETCHES_DRAWN], 1)
    return [
        attempt(partial(_stretch_section, analysis, rank, stretch)) for rank, stretch in leading
    ]


def _stretch_section(analysis: Findings, rank: int, stretch: Stretch) -> StretchSection:
    history = analysis.history
    changed = StretchChanges.of(history, stretch.start, stretch.end)
    subgraph = changed.subgraph(stretch.nodes)
    drawing = None
    if subgraph.nodes and stretch.reasons[0] != "silence":
        draw = partial(networks.draw_subgraph, history, subgraph)
        drawing = svg_figure(f"The network in stretch {rank}", _DRAWING, draw)
    pairs = "pairs in contact" if history.table.only_contacts() else "pairs that changed"
    caption = f"All the {pairs}." if changed.pairs else "No edge changed."
    if subgraph.pairs_shown < changed.pairs:
        caption = f"{subgraph.pairs_shown} of the {changed.pairs:,} {pairs}."
    busiest = changed.busiest(_NODES_NAMED)
    return StretchSection(
        changed.account(),
        [(printable(node, LONGEST_LABEL), load) for node, load in busiest],
        drawing,
        caption,
    )


def close_up(analysis: Findings) -> Svg | None:
    """With nothing else to show: a small network at its costliest moment, or its only one."""
    history, moments = analysis.history, analysis.costliest
    step = int(np.searchsorted(history.times, moments[0].time)) if moments else 0
    first = max(step - 1, 0)
    most = analysis.sizes["nodes"].to_numpy()[first : step + 1].max()
    has_findings = analysis.atypical or analysis.explanation
    if has_findings or not 0 < most <= _NODES_IN_A_CLOSE_UP or history.sampling_interval:
        return None
    draw = partial(networks.plot_strip, history, history.times[first], count=step - first + 1)
    return svg_figure("The whole network", _DRAWING._replace(height=2.8), draw)


def roles(analysis: Findings) -> list[LawSection]:
    """The fitted chain, choice by choice."""
    fit = present(analysis.chain.reported)
    selection: Selection = fit.phases.selections[0]
    found = []
    for role, best in selection.winners.items():
        failed = fit.failures.get(role)
        estimates = [
            (each.parameter, *estimate_cells(each)) for each in best.estimates if not failed
        ]
        unlisted = len(estimates) if len(estimates) > _MOST_ESTIMATES else 0
        rivals = (each for each in selection.rankings.get(role, ()) if each.length < float("inf"))
        ranking = [
            (each.name, each.length - best.length)
            for each in rivals
            if not (failed or each.is_artefact)
        ]
        shown: Any = [] if unlisted else estimates
        found.append(LawSection(SUBJECTS[role], finding(best, failed), shown, unlisted, ranking))
    return found


def bars(analysis: Findings) -> Svg:
    """The bits under each code."""
    fit = analysis.fit if analysis.chain.leads else Missing("its laws are folded away")
    draw = partial(code_lengths.draw_costs, analysis.history, analysis.costs_with(fit))
    return svg_figure("Bits per event under each code", _BARS, draw)


def statistics(goodness: Goodness) -> list[dict[str, Any]]:
    """The rows of the check, each with whether the data lie within the range of the runs."""
    is_within = pl.col("observed").is_between(pl.col("lower"), pl.col("upper"))
    return goodness.table.with_columns(is_within=is_within).to_dicts()


def check_curves(check: Check, wanted: Collection[str] = ()) -> list[Svg]:
    """Each curve of a check that has enough points to draw, or else those of them `wanted`."""
    counts = check.curves.group_by("curve", maintain_order=True).len()
    return [
        svg_figure(
            f"The data beside simulations: {curve}",
            _THIRD,
            partial(checks.plot_goodness, check, curve),
        )
        for curve, points in counts.iter_rows()
        if points > 1 and (not wanted or curve in wanted)
    ]


def twin_words(analysis: Findings, twin: Twin) -> str:
    """What the twin is of, and where it differs."""
    original, table, part = twin.original, twin.check.table, "the history"
    if original is not analysis.history:
        period = analysis.calendar.rough_period(original.start, original.end)
        part = f"the history's start ({period})"
    unlike = table.filter(~pl.col("agrees"))["statistic"].str.strip_suffix(", mean")
    words = (
        f"The twin keeps the nodes, their activity and the clock of {part}, and draws who meets "
        f"whom from a model of the mechanisms. It is within 10% of the data on "
        f"{table.height - len(unlike)} of {table.height} statistics"
    )
    misses = with_and(_STATISTIC_WORDS.get(name, name) for name in unlike)
    return f"{words}, and misses on {misses}." if misses else f"{words}."


def forecast_curves(analysis: Findings, forecast: Forecast) -> list[Svg]:
    """The end of the history and what may follow, for each property."""

    def draw(what: str, ax: Axes) -> None:
        time_series.plot_forecast(analysis.history, forecast, what, ax=ax)

    return [
        svg_figure(f"Forecast of {what}", _HALF, partial(draw, what)) for what in _varying(forecast)
    ]


def _varying(forecast: Forecast) -> list[str]:
    """The properties whose median moves, or else the edges."""
    moving = [what for what in forecast.samples if forecast[what]["median"].n_unique() > 1]
    return moving or ["edges"]


def forecast_words(analysis: Findings, forecast: Forecast) -> str:
    """Where the forecast ends."""
    ends = {what: forecast[what].drop("time").row(-1, named=True) for what in _varying(forecast)}
    values = with_and(
        f"{counted(round(end['median']), what.removesuffix('s'))} "
        f"({end['lower']:,.0f} to {end['upper']:,.0f})"
        for what, end in ends.items()
    )
    ahead = analysis.calendar.length(forecast.times[0], forecast.times[-1])
    steps = counted(int(forecast.steps[-1]), "more step")
    model = "adaptive model" if isinstance(forecast.model, Adaptive) else "fitted chain"
    return f"After {steps}, about {ahead}, the {model} expects {values}."
