"""Plots of the theory beside what a history did. Each takes `ax=` and returns the axes."""

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes

from nechain.report.plots.style import BLUE, VERMILION, axes
lazy from nechain.history.history import History
lazy from nechain.theory.chain import Chain
lazy from nechain.theory.entropy.typical import Typicality

# Calculated and observed also differ in shape.
OBSERVED, CALCULATED = BLUE, VERMILION
_MOST_POINTS, _MOST_BARS = 4000, 60


def plot_convergence(typicality: Typicality, *, ax: Axes | None = None) -> Axes:
    """The running AEP estimate, the entropy rate, and the band that holds 95% of histories."""
    ax = axes(ax, (6.4, 4.8))
    running, rate = typicality.running, typicality.rate.value
    lengths = _thinned(len(running)) + 1
    spread = 1.96 * np.sqrt(typicality.variance / lengths)
    band = {"color": CALCULATED, "alpha": 0.15, "linewidth": 0, "label": "95% of histories"}
    ax.fill_between(lengths, rate - spread, rate + spread, **band)  # type: ignore[arg-type]
    ax.axhline(rate, color=CALCULATED, linestyle="--", label="entropy rate")
    ax.plot(lengths, running[lengths - 1], color=OBSERVED, label="running estimate")
    # The first few steps would set the scale, and flatten the rest.
    late = running[len(running) // 20 :]
    reach = max(4 * spread[-1], 1.1 * np.abs(late[np.isfinite(late)] - rate).max(initial=0), 0.01)
    ax.set(xlabel="steps", ylabel="bits per step", ylim=(max(rate - reach, 0), rate + reach))
    ax.margins(x=0)
    ax.legend(frameon=False)
    return ax


def plot_sizes(chain: Chain, history: History | None = None, *, ax: Axes | None = None) -> Axes:
    """The chain's stationary size distribution, and the share of steps a history spent at each."""
    ax = axes(ax, (6.4, 4.8))
    law = chain.size_distribution()
    sizes = np.zeros(0, np.int64) if history is None else history.track("nodes")
    seen = np.bincount(sizes, minlength=len(law) + 1)[1:]
    law, shown = np.pad(law, (0, len(seen) - len(law))), np.arange(len(seen))
    if len(seen) > _MOST_BARS:
        first, last = np.flatnonzero((law > 1e-5 * law.max()) | (seen > 0))[[0, -1]]
        shown = first + _thinned(last - first + 1)
    few = len(shown) <= _MOST_BARS
    if history is not None:
        _draw_shares(ax, shown + 1, seen[shown] / len(history.times), as_bars=few)
    ax.plot(shown + 1, law[shown], "o" if few else "-", color=CALCULATED, label="calculated")
    ax.set(xlabel="nodes", ylabel="share of steps", ylim=(0, None))
    ax.locator_params(axis="x", integer=True)
    ax.legend(frameon=False)
    return ax


def _draw_shares(ax: Axes, sizes: ArrayLike, shares: ArrayLike, *, as_bars: bool) -> None:
    if as_bars:
        ax.bar(sizes, shares, color=OBSERVED, alpha=0.6, label="observed")
    else:
        ax.fill_between(sizes, shares, color=OBSERVED, alpha=0.6, linewidth=0, label="observed")


def _thinned(length: int) -> np.ndarray:
    return np.linspace(0, length - 1, min(length, _MOST_POINTS)).round().astype(np.int64)
