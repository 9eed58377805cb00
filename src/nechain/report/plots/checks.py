"""Synthetic histories beside the real one: a fitted chain's simulations, or surrogates."""

import math

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from nechain.inference.checks import Check
from nechain.report.plots import style
from nechain.support.errors import InputError
from nechain.support.wording import counted

_COLUMNS, _PANEL_INCHES = 3, (3.4, 2.6)
_LEAST_LOG_RANGE = 20


def plot_check(check: Check) -> Figure:
    """Every curve of `check_surrogates(...)` or of `fit.check()`, in one figure."""
    names = check.curves["curve"].unique(maintain_order=True)
    columns = min(len(names), _COLUMNS)
    rows, (width, height) = math.ceil(len(names) / columns), _PANEL_INCHES
    unused = style.axes(None, (columns * width, rows * height))
    figure = unused.get_figure(root=True)
    assert figure
    unused.remove()
    for place, name in enumerate(names, 1):
        ax = _draw(check, name, figure.add_subplot(rows, columns, place))
        if place == 1:
            style.legend(ax)
    return figure


def plot_goodness(goodness: Check, curve: str = "degree", *, ax: Axes | None = None) -> Axes:
    """One curve of `check_surrogates(...)` or of `fit.check()`: the data beside the runs."""
    if curve not in (known := goodness.curves["curve"].unique(maintain_order=True)):
        raise InputError(f"there is no curve {curve!r}; choose from {', '.join(known)}")
    ax = _draw(goodness, curve, style.axes(ax, (4.5, 3.2)))
    style.legend(ax)
    return ax


def _draw(check: Check, curve: str, ax: Axes) -> Axes:
    rows = check.curves.filter(pl.col("curve") == curve)
    x = rows["x"].to_numpy()
    ax.plot(x, rows["observed"], color=style.BLUE, label="data", zorder=3)
    ax.plot(x, rows["simulated"], "--", color=style.VERMILION, label=check.source)
    if check.runs > 1:
        ax.fill_between(
            x, rows["lower"], rows["upper"], label=counted(check.runs, "run"), **style.BAND
        )
    if curve not in check.tails:
        ax.set(xlabel="share of the changes so far", xlim=(0, 1), ylim=(0, None))
        ax.xaxis.set_major_formatter(PercentFormatter(1, 0))
        style.tidy(ax, curve)
        return ax
    style.tidy(ax, "share with at least this")
    # A narrow range, such as that of a share, has no long tail to show.
    if x.max() >= _LEAST_LOG_RANGE * max(x.min(), 1):
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
        ax.set_yscale("log")
        ax.xaxis.set_major_formatter(style.numbers(abbreviated=True))
    ax.set_xlabel(check.tails[curve])
    ax.set_xlim(left=max(ax.dataLim.x0, 0))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_minor_locator(NullLocator())
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    return ax
