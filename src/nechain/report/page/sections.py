"""What each section of the page shows. The template lays it out.

The simulations that only the page shows, each sized so that the page stays quick.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from markupsafe import Markup
from matplotlib.axes import Axes

from nechain.inference.anomalies.stretches import Stretch
from nechain.inference.fitting.display import SUBJECTS, estimate_cells
from nechain.inference.fitting.goodness_of_fit import Goodness
from nechain.inference.fitting.model_selection import Selection
from nechain.inference.forecasting.forecast import Forecast, forecast, predictor_for
from nechain.models.adaptive.model import Adaptive
from nechain.report.analysis import Analysis
from nechain.report.episodes import Episode
from nechain.report.page.pictures import Frame, picture
from nechain.report.parts import Missing, attempt, present
from nechain.report.plots import models, networks, timelines
from nechain.report.sentences import LONGEST_LABEL
from nechain.support.errors import InputError
from nechain.support.wording import counted, printable, with_and

Picture = Markup | Missing

STRETCHES_DRAWN = 6
_HALF, _THIRD = Frame(4.5, 2.25), Frame(3.4, 2.4, left=0.72)
# The surprise is drawn twice, since a wide figure shrunk to a phone cannot be read.
_WIDE, _NARROW = Frame(9.3, 2.6), Frame(3.9, 2.4)
_DRAWING, _BARS = Frame(4.3, 3.5, 0.05, 0.05, 0.25, 0.05), Frame(4.5, 2.1, left=0.8)
_NODES_NAMED, _MOST_ESTIMATES, _NODES_IN_A_CLOSE_UP = 6, 8, 40


class Story(NamedTuple):
    """One atypical stretch."""

    account: str
    named: list[str]
    busiest: list[tuple[str, int]]
    drawing: Picture
    caption: str


class Role(NamedTuple):
    """One of the chain's choices: the law that won, its estimates, and its rivals."""

    subject: str
    words: str
    # The parameter, estimate, error and interval as text; or, for a long table, only its length.
    estimates: list[tuple[str, ...]]
    unlisted: int
    # Each law with the bits by which it trails the best.
    ranking: list[tuple[str, float]]


def size_and_churn(analysis: Analysis) -> list[Picture]:
    """Nodes and edges: how many there are, and how many come and go."""

    def marked(plot: Any, what: str, ax: Axes) -> None:
        timelines.mark_stretches(plot(analysis.history, what, ax=ax), analysis)

    plots = {"Number": timelines.plot_track, "Churn": timelines.plot_churn}
    return [
        picture(f"{title} of {what} over time", _HALF, partial(marked, plot, what))
        for title, plot in plots.items()
        for what in ("nodes", "edges")
    ]


def surprise(analysis: Analysis) -> dict[str, list[Picture]]:
    """The figures for a wide screen, and those for a narrow one."""
    present(analysis.surprise)

    def draw(per: Any, ax: Axes) -> None:
        timelines.plot_surprise(analysis, per, ax=ax)

    return {
        screen: [
            picture(f"Bits per {per} over time", frame._replace(height=height), partial(draw, per))
            for per, height in (("window", frame.height), ("event", 0.75 * frame.height))
        ]
        for screen, frame in (("wide", _WIDE), ("narrow", _NARROW))
    }


def stories(analysis: Analysis) -> list[Story | Missing]:
    """What happened in each leading stretch."""
    leading = enumerate(analysis.atypical[:STRETCHES_DRAWN], 1)
    return [attempt(partial(_story, analysis, rank, stretch)) for rank, stretch in leading]


def _story(analysis: Analysis, rank: int, stretch: Stretch) -> Story:
    history = analysis.history
    episode = Episode.of(history, stretch.start, stretch.end)
    excerpt = episode.excerpt(stretch.nodes)
    drawing: Picture = Missing("nothing changed, so there is nothing to draw")
    if excerpt.nodes:
        draw = partial(networks.draw_excerpt, history, excerpt)
        drawing = picture(f"The network in stretch {rank}", _DRAWING, lambda ax: draw(ax=ax))
    pairs = "pairs in contact" if history.table.only_contacts() else "pairs that changed"
    caption = f"All the {pairs}." if episode.pairs else "No edge changed."
    if excerpt.pairs_shown < episode.pairs:
        caption = f"{excerpt.pairs_shown} of the {episode.pairs:,} {pairs}."
    busiest, named = episode.busiest(_NODES_NAMED), stretch.nodes[:_NODES_NAMED]
    if set(named[: _NODES_NAMED // 2]) <= dict(busiest).keys():
        named = ()  # The list of the busiest says as much.
    return Story(
        episode.account(),
        [printable(node, LONGEST_LABEL) for node in named],
        [(printable(node, LONGEST_LABEL), load) for node, load in busiest],
        drawing,
        caption,
    )


def close_up(analysis: Analysis) -> Picture | None:
    """With no stretch to draw, a small network around its costliest moment, or at its only one."""
    history, moments = analysis.history, analysis.costliest
    step = int(np.searchsorted(history.times, moments[0].time)) if moments else 0
    first = max(step - 1, 0)
    most = analysis.sizes["nodes"].to_numpy()[first : step + 1].max()
    if analysis.atypical or not 0 < most <= _NODES_IN_A_CLOSE_UP or history.sampling_interval:
        return None
    draw = partial(networks.plot_strip, history, history.times[first], count=step - first + 1)
    return picture("The whole network", _DRAWING._replace(height=2.8), lambda ax: draw(ax=ax))


def roles(analysis: Analysis) -> list[Role]:
    """The fitted chain, choice by choice."""
    selection: Selection = present(analysis.fit).phases.selections[0]
    found = []
    for role, best in selection.winners.items():
        estimates = [(each.parameter, *estimate_cells(each)) for each in best.estimates]
        unlisted = len(estimates) if len(estimates) > _MOST_ESTIMATES else 0
        rivals = (each for each in selection.rankings.get(role, ()) if each.length < float("inf"))
        ranking = [(each.name, each.length - best.length) for each in rivals]
        shown: Any = [] if unlisted else estimates
        found.append(Role(SUBJECTS[role], best.words, shown, unlisted, ranking))
    return found


def bars(analysis: Analysis) -> Picture:
    """The bits under each code."""
    return picture(
        "Bits per event under each code", _BARS, lambda ax: models.plot_costs(analysis, ax=ax)
    )


def statistics(goodness: Goodness) -> list[dict[str, Any]]:
    """The rows of the check, each with whether the data lie within the range of the runs."""
    is_within = pl.col("observed").is_between(pl.col("lower"), pl.col("upper"))
    return goodness.table.with_columns(is_within=is_within).to_dicts()


def goodness_curves(goodness: Goodness) -> list[Picture]:
    """Each curve of the check that has enough points to draw."""

    def draw(curve: str, ax: Axes) -> None:
        models.plot_goodness(goodness, curve, ax=ax)

    counts = goodness.curves["curve"].to_frame().group_by("curve", maintain_order=True).len()
    return [
        picture(f"The data beside simulations: {curve}", _THIRD, partial(draw, curve))
        for curve, points in counts.iter_rows()
        if points > 1
    ]


def forecast_curves(analysis: Analysis, forecast: Forecast) -> list[Picture]:
    """The end of the history and what may follow, for each property."""

    def draw(what: str, ax: Axes) -> None:
        timelines.plot_forecast(analysis.history, forecast, what, ax=ax)

    return [picture(f"Forecast of {what}", _HALF, partial(draw, what)) for what in forecast.samples]


def forecast_words(analysis: Analysis, forecast: Forecast) -> str:
    """Where the forecast ends."""
    ends = {what: forecast[what].row(-1, named=True) for what in forecast.samples}
    values = with_and(
        f"{counted(round(end['median']), what.removesuffix('s'))} "
        f"({end['lower']:,.0f} to {end['upper']:,.0f})"
        for what, end in ends.items()
    )
    ahead = analysis.calendar.length(forecast.times[0], forecast.times[-1])
    steps = counted(int(forecast.steps[-1]), "more step")
    model = "adaptive model" if isinstance(forecast.model, Adaptive) else "fitted chain"
    return f"After {steps}, about {ahead}, the {model} expects {values}."


# The check's runs for a short history, and for a long one, which has more than so many events.
_CHECK_RUNS, _FEWER_CHECK_RUNS, _MANY_EVENTS = 9, 4, 100_000
_FORECAST_RUNS = 39
_FEWEST_STEPS = 10
# A forecast covers a share of the history's length, cut to so many events or, if more, steps.
_SHARE_AHEAD, _EVENTS_AHEAD, _STEPS_AHEAD = 0.05, 500, 10


def checked_fit(analysis: Analysis) -> Goodness:
    """Simulations of the fitted chain beside the data."""
    fit = present(analysis.fit)
    _require_steps(analysis, "check a fit against")
    runs = _FEWER_CHECK_RUNS if analysis.history.events > _MANY_EVENTS else _CHECK_RUNS
    return fit.check(runs=runs, seed=analysis.seed)


def short_forecast(analysis: Analysis) -> Forecast:
    """The nodes and edges a little way past the end, under the model that suits the history."""
    history, learnt = analysis.history, present(analysis.futures)
    _require_steps(analysis, "forecast from")
    steps = len(history.times)
    affordable = max(_EVENTS_AHEAD * steps // max(history.events, 1), _STEPS_AHEAD)
    ahead = min(math.ceil(steps * _SHARE_AHEAD), affordable)
    futures = learnt if isinstance(analysis.fit, Missing) else predictor_for(learnt, analysis.fit)
    return forecast(history, steps=ahead, model=futures, runs=_FORECAST_RUNS, seed=analysis.seed)


def _require_steps(analysis: Analysis, purpose: str) -> None:
    steps = len(analysis.history.times)
    if steps < _FEWEST_STEPS:
        raise InputError(f"{steps} steps are too few to {purpose}; it takes {_FEWEST_STEPS}")
