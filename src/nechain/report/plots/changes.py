"""Plots of a comparison, and of the changes in a history."""

import numpy as np
from matplotlib.axes import Axes

from nechain.history.history import History
from nechain.inference.changes.change_points import Changes, find_changes
from nechain.inference.changes.comparison import Comparison
from nechain.report.calendar import Calendar
from nechain.report.plots import style
from nechain.support.wording import printable

_LONGEST_NAME, _INCHES_A_ROW, _INCHES_OF_MARGIN = 30, 0.42, 0.9
# A trace is drawn in standard deviations of one event's score, unless it would overflow its row.
_HALF_ROW, _LEAST_RANGE = 0.45, 0.6


def plot_comparison(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """What each mechanism adds to the divergence. A filled point marks one that differs."""
    ax = _rows(ax, [row.mechanism for row in comparison.rows])
    for place, row in enumerate(comparison.rows):
        colour = style.VERMILION if row.differs else style.GREY
        ax.plot([row.lower, row.upper], [-place] * 2, color=colour)
        ax.plot(
            row.bits,
            -place,
            "o",
            color=colour,
            mfc=colour if row.differs else "white",
            clip_on=False,
        )
    ax.set_xlim(left=0)
    ax.set_xlabel("divergence, in bits per event")
    return ax


def plot_changes(
    history: History, changes: Changes | None = None, *, ax: Axes | None = None
) -> Axes:
    """How each mechanism runs over time, with a line and an interval at each change.

    `changes` is what `find_changes` gave for this history. By default it is called.
    """
    changes = find_changes(history) if changes is None else changes
    calendar = Calendar.of(history)
    ax = _rows(ax, [trace.mechanism for trace in changes.traces])
    changed = {mechanism for change in changes for mechanism in change.mechanisms}
    for place, trace in enumerate(changes.traces):
        levels = _HALF_ROW * trace.levels / max(np.abs(trace.levels).max(), _LEAST_RANGE)
        colour = style.BLUE if trace.mechanism in changed else style.GREY
        ax.axhline(-place, color=style.FAINT, zorder=0)
        heights = np.append(levels, levels[-1]) - place
        ax.step(calendar.positions(trace.times), heights, where="post", color=colour, linewidth=1)
    for change in changes:
        time, lower, upper = calendar.positions(np.array([change.time, change.lower, change.upper]))
        ax.axvspan(lower, upper, **style.BAND)
        ax.axvline(time, color=style.VERMILION, linewidth=1)
    if changes.traces:
        style.time_axis(ax, calendar)
    else:
        ax.text(0.5, 0.5, changes.summary(), ha="center", transform=ax.transAxes, color=style.GREY)
    return ax


def _rows(ax: Axes | None, names: list[str]) -> Axes:
    """Axes with a row for each name, from the top down."""
    count = max(len(names), 1)
    ax = style.axes(ax, (7.0, _INCHES_OF_MARGIN + _INCHES_A_ROW * count))
    labels = [printable(name, _LONGEST_NAME) for name in names]
    ax.set_yticks(-np.arange(len(names)), labels, **style.LITERAL)
    ax.set_ylim(0.5 - count, 0.5)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
