"""The models beside the data: bits under each code, and simulations of the fit."""

import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, PercentFormatter

from nechain.inference.fitting.goodness_of_fit import Goodness
from nechain.report.findings import Findings
from nechain.report.plots import style
from nechain.report.sentences import CODE_NAMES
from nechain.support.errors import InputError

_ALONG_THE_RUN = ("nodes", "edges", "triangles")


def plot_costs(analysis: Findings, *, ax: Axes | None = None) -> Axes:
    """Bits per event under the naive code, the fitted chain and the adaptive model."""
    ax, costs = style.axes(ax, (5.0, 2.2)), analysis.costs
    names = [CODE_NAMES[code].replace(" ", "\n") for code in costs]
    what, when = [cost.what for cost in costs.values()], [c.when or 0 for c in costs.values()]
    ax.barh(names, what, 0.62, color=style.BLUE, label="what happened")
    ends = ax.barh(names, when, 0.62, left=what, color=style.SKY, label="when")
    remark = ", graph only" if analysis.history.has_contacts else ", no times"
    totals = [f"{cost.total:.2f}{remark * (cost.when is None)}" for cost in costs.values()]
    ax.bar_label(ends, totals, padding=3)
    reach = max(cost.total * (1.7 if cost.when is None else 1.2) for cost in costs.values())
    ax.set(xlabel="bits per event", xlim=(0, reach or 1))
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(axis="y", length=0)
    style.legend(ax)
    return ax


def plot_goodness(goodness: Goodness, curve: str = "degree", *, ax: Axes | None = None) -> Axes:
    """One of the curves of `fit.check()`: the data beside the range of the simulations."""
    rows = goodness.curves.filter(pl.col("curve") == curve)
    if rows.is_empty():
        known = ", ".join(goodness.curves["curve"].unique(maintain_order=True))
        raise InputError(f"there is no curve {curve!r}; choose from {known}")
    ax, x = style.axes(ax, (4.5, 3.2)), rows["x"].to_numpy()
    ax.plot(x, rows["observed"], color=style.BLUE, label="data", zorder=3)
    ax.plot(x, rows["simulated"], "--", color=style.VERMILION, label="chain")
    ax.fill_between(x, rows["lower"], rows["upper"], label=f"{goodness.runs} runs", **style.BAND)
    if curve in _ALONG_THE_RUN:
        ax.set(xlabel="share of the changes so far", xlim=(0, 1), ylim=(0, None))
        ax.xaxis.set_major_formatter(PercentFormatter(1, 0))
        style.tidy(ax, curve)
    else:
        _as_tail(ax, curve)
    style.legend(ax)
    return ax


def _as_tail(ax: Axes, curve: str) -> None:
    style.tidy(ax, "share with at least this")
    ax.set_xscale("symlog", linthresh=1, linscale=0.3)
    ax.set(yscale="log", xlabel=curve if curve == "degree" else f"{curve}, in changes")
    ax.set_xlim(left=max(ax.dataLim.x0, 0))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(style.numbers(abbreviated=True))
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
