"""The figures and values of each section of the page. The templates lay them out."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from markupsafe import Markup
from matplotlib.axes import Axes

from nechain.inference.anomalies.stretches import Stretch
from nechain.inference.fitting.display import SUBJECTS, estimate_cells, finding
from nechain.inference.fitting.goodness_of_fit import Goodness
from nechain.inference.fitting.model_selection import Selection
from nechain.inference.forecasting.forecast import Forecast
from nechain.models.adaptive.model import Adaptive
from nechain.report.findings import Findings
from nechain.report.missing import Missing, attempt, present
from nechain.report.page.svg import FigureSize, svg_figure
from nechain.report.plots import models, networks, timelines
from nechain.report.sentences import LONGEST_LABEL
from nechain.report.stretch_changes import StretchChanges
from nechain.support.wording import counted, printable, with_and

Svg = Markup | Missing

STRETCHES_DRAWN = 6
_HALF, _THIRD = FigureSize(4.5, 2.25), FigureSize(3.4, 2.4, left=0.72)
# The surprise is drawn twice, since a wide figure shrunk to a phone cannot be read.
_WIDE, _NARROW = FigureSize(9.3, 2.6), FigureSize(3.9, 2.4)
_DRAWING, _BARS = FigureSize(4.3, 3.5, 0.05, 0.05, 0.25, 0.05), FigureSize(4.5, 2.1, left=0.8)
_NODES_NAMED, _MOST_ESTIMATES, _NODES_IN_A_CLOSE_UP = 6, 8, 40


class StretchSection(NamedTuple):
    """One atypical stretch."""

    account: str
    named: list[str]
    busiest: list[tuple[str, int]]
    drawing: Svg
    caption: str


class LawSection(NamedTuple):
    """One of the chain's choices: the law that won, its estimates, and its rivals."""

    subject: str
    words: str
    # The parameter, estimate, error and interval as text; or, for a long table, only its length.
    estimates: list[tuple[str, ...]]
    unlisted: int
    # Each law with the bits by which it trails the best.
    ranking: list[tuple[str, float]]


def size_and_churn(analysis: Findings) -> list[Svg]:
    """Nodes and edges: how many there are, and how many come and go."""

    def marked(plot: Any, what: str, ax: Axes) -> None:
        timelines.mark_stretches(plot(analysis.history, what, ax=ax), analysis)

    plots = {"Number": timelines.plot_track, "Churn": timelines.plot_churn}
    return [
        svg_figure(f"{title} of {what} over time", _HALF, partial(marked, plot, what))
        for title, plot in plots.items()
        for what in ("nodes", "edges")
    ]


def surprise(analysis: Findings) -> dict[str, list[Svg]]:
    """The figures for a wide screen, and those for a narrow one."""
    present(analysis.surprise)

    def draw(per: Any, ax: Axes) -> None:
        timelines.plot_surprise(analysis, per, ax=ax)

    return {
        screen: [
            svg_figure(
                f"Bits per {per} over time", frame._replace(height=height), partial(draw, per)
            )
            for per, height in (("window", frame.height), ("event", 0.75 * frame.height))
        ]
        for screen, frame in (("wide", _WIDE), ("narrow", _NARROW))
    }


def stretch_sections(analysis: Findings) -> list[StretchSection | Missing]:
    """What happened in each leading stretch."""
    leading = enumerate(analysis.atypical[:STRETCHES_DRAWN], 1)
    return [
        attempt(partial(_stretch_section, analysis, rank, stretch)) for rank, stretch in leading
    ]


def _stretch_section(analysis: Findings, rank: int, stretch: Stretch) -> StretchSection:
    history = analysis.history
    changes = StretchChanges.of(history, stretch.start, stretch.end)
    subgraph = changes.subgraph(stretch.nodes)
    drawing: Svg = Missing("nothing changed, so there is nothing to draw")
    if subgraph.nodes:
        draw = partial(networks.draw_subgraph, history, subgraph)
        drawing = svg_figure(f"The network in stretch {rank}", _DRAWING, lambda ax: draw(ax=ax))
    pairs = "pairs in contact" if history.table.only_contacts() else "pairs that changed"
    caption = f"All the {pairs}." if changes.pairs else "No edge changed."
    if subgraph.pairs_shown < changes.pairs:
        caption = f"{subgraph.pairs_shown} of the {changes.pairs:,} {pairs}."
    busiest, named = changes.busiest(_NODES_NAMED), stretch.nodes[:_NODES_NAMED]
    if set(named[: _NODES_NAMED // 2]) <= dict(busiest).keys():
        named = ()  # The list of the busiest says as much.
    return StretchSection(
        changes.account(),
        [printable(node, LONGEST_LABEL) for node in named],
        [(printable(node, LONGEST_LABEL), load) for node, load in busiest],
        drawing,
        caption,
    )


def close_up(analysis: Findings) -> Svg | None:
    """With no stretch to draw, a small network around its costliest moment, or at its only one."""
    history, moments = analysis.history, analysis.costliest
    step = int(np.searchsorted(history.times, moments[0].time)) if moments else 0
    first = max(step - 1, 0)
    most = analysis.sizes["nodes"].to_numpy()[first : step + 1].max()
    if analysis.atypical or not 0 < most <= _NODES_IN_A_CLOSE_UP or history.sampling_interval:
        return None
    draw = partial(networks.plot_strip, history, history.times[first], count=step - first + 1)
    return svg_figure("The whole network", _DRAWING._replace(height=2.8), lambda ax: draw(ax=ax))


def roles(analysis: Findings) -> list[LawSection]:
    """The fitted chain, choice by choice."""
    fit = present(analysis.fit)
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
    return svg_figure(
        "Bits per event under each code", _BARS, lambda ax: models.plot_costs(analysis, ax=ax)
    )


def statistics(goodness: Goodness) -> list[dict[str, Any]]:
    """The rows of the check, each with whether the data lie within the range of the runs."""
    is_within = pl.col("observed").is_between(pl.col("lower"), pl.col("upper"))
    return goodness.table.with_columns(is_within=is_within).to_dicts()


def goodness_curves(goodness: Goodness) -> list[Svg]:
    """Each curve of the check that has enough points to draw."""

    def draw(curve: str, ax: Axes) -> None:
        models.plot_goodness(goodness, curve, ax=ax)

    counts = goodness.curves["curve"].to_frame().group_by("curve", maintain_order=True).len()
    return [
        svg_figure(f"The data beside simulations: {curve}", _THIRD, partial(draw, curve))
        for curve, points in counts.iter_rows()
        if points > 1
    ]


def forecast_curves(analysis: Findings, forecast: Forecast) -> list[Svg]:
    """The end of the history and what may follow, for each property."""

    def draw(what: str, ax: Axes) -> None:
        timelines.plot_forecast(analysis.history, forecast, what, ax=ax)

    return [
        svg_figure(f"Forecast of {what}", _HALF, partial(draw, what)) for what in forecast.samples
    ]


def forecast_words(analysis: Findings, forecast: Forecast) -> str:
    """Where the forecast ends."""
    ends = {what: forecast[what].drop("time").row(-1, named=True) for what in forecast.samples}
    values = with_and(
        f"{counted(round(end['median']), what.removesuffix('s'))} "
        f"({end['lower']:,.0f} to {end['upper']:,.0f})"
        for what, end in ends.items()
    )
    ahead = analysis.calendar.length(forecast.times[0], forecast.times[-1])
    steps = counted(int(forecast.steps[-1]), "more step")
    model = "adaptive model" if isinstance(forecast.model, Adaptive) else "fitted chain"
    return f"After {steps}, about {ahead}, the {model} expects {values}."
