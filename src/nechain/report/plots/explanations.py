"""Plots of an explanation: where the bits go, the rhythm, the mixing matrix and the groups."""

from itertools import cycle as repeated
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap

from nechain.history.history import History
from nechain.inference.explanation.result import Explanation
from nechain.report.bit_budget import waterfall
from nechain.report.mixing import OTHERS, Mixing
from nechain.report.plots import style
from nechain.report.plots.graph_layout import stress_layout
from nechain.support.errors import InputError
from nechain.support.wording import printable

_LONGEST_MECHANISM, _LONGEST_LEVEL = 18, 11
_RATIO_COLOURS = LinearSegmentedColormap.from_list("ratio", ["#F3CF80", "white", style.BLUE])
# A cell has its full colour at 2 to this power times what is expected.
_FULL_COLOUR = 3.0
_LEVEL_COLOURS = (style.BLUE, style.ORANGE, style.GREEN, style.PURPLE, style.VERMILION, style.SKY)
_LEVEL_MARKERS = "os^Dv"


def plot_mechanisms(explanation: Explanation, *, ax: Axes | None = None) -> Axes:
    """A waterfall of held-out bits per event: the naive code, each saving, and what is left."""
    bars = waterfall(explanation)
    ax, rows = style.axes(ax, (5.5, 0.9 + 0.36 * len(bars))), range(len(bars))
    colours = [style.GREY, *[style.BLUE] * (len(bars) - 2), style.INK]
    starts, lengths = [bar.start for bar in bars], [bar.bits for bar in bars]
    drawn = ax.barh(rows, lengths, 0.62, left=starts, color=colours)
    ax.bar_label(drawn, [bar.figure for bar in bars], padding=3)
    for row, (above, _) in enumerate(pairwise(bars)):
        level = above.start if row else above.bits
        ax.plot([level] * 2, [row - 0.31, row + 1.31], color=style.GREY, linewidth=0.6)
    ax.set_yticks(rows, [printable(bar.name, _LONGEST_MECHANISM) for bar in bars], **style.LITERAL)
    ax.set(xlabel=f"bits per {explanation.event_noun}", xlim=(0, 1.17 * bars[0].bits or 1))
    ax.set_ylim(len(bars) - 0.5, -0.5)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.tick_params(axis="y", length=0)
    return ax


def plot_rhythm(
    explanation: Explanation, cycle: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """The rate by hour ("daily") or by day ("weekly") over its mean, with 95% intervals."""
    slots = explanation.rhythms
    cycle = cycle or next(iter(slots), None)
    if cycle is None or cycle not in slots:
        raise InputError(f"the explanation found no {f'{cycle} ' if cycle else ''}rhythm")
    ax, rows = style.axes(ax, (5.0, 2.6)), slots[cycle]
    rates, lower, upper = np.exp([(row.estimate, row.lower, row.upper) for row in rows]).T
    places = np.arange(len(rows))
    ax.bar(places, rates, 0.8, color=style.SKY)
    ax.vlines(places, lower, upper, color=style.INK, linewidth=0.7)
    ax.axhline(1, color=style.INK, linestyle="--", linewidth=0.7)
    # A slot with hardly an event has a vast interval, which would flatten the rest.
    ax.set_ylim(0, min(upper.max(), 1.5 * rates.max()) * 1.05)
    # A slot is "07:00" or "Monday" with a calendar, and "hour 7" or "day 3" without one.
    names = [row.effect.rpartition(" ")[2] for row in rows]
    unit, whole = ("hour", "day") if cycle == "daily" else ("day", "week")
    origin = ", counted from the first event" * names[0].isdigit()
    names = [name[:3] if name.isalpha() else name for name in names]
    stride = -(-len(rows) // 7)
    ax.set_xticks(places[::stride], names[::stride])
    ax.set_xlabel(f"{unit} of the {whole}{origin}")
    style.tidy(ax, "rate over its mean")
    return ax


def plot_mixing(history: History, by: Explanation | str, *, ax: Axes | None = None) -> Axes:
    """The contacts or edges between levels, over what independent ends would give.

    `by` is the name of a node attribute, or an explanation that found groups.
    """
    return draw_mixing(Mixing.of(history, by), ax=style.axes(ax, (5.0, 4.4)))


def plot_groups(history: History, by: Explanation | str, *, ax: Axes | None = None) -> Axes:
    """The most active nodes with their strongest pairs, coloured as in `plot_mixing`."""
    return draw_groups(Mixing.of(history, by), ax=style.axes(ax, (5.6, 4.4)))


def draw_mixing(mixing: Mixing, *, ax: Axes) -> Axes:
    """Draw the matrix of ratios. A cell is empty where nothing is expected."""
    size, expected = len(mixing.level_names), mixing.expected
    ratios = np.divide(mixing.counts, expected, out=np.ones_like(expected), where=expected > 0)
    shades = np.log2(ratios.clip(2**-_FULL_COLOUR))
    scale: dict[str, Any] = {"cmap": _RATIO_COLOURS, "vmin": -_FULL_COLOUR, "vmax": _FULL_COLOUR}
    ax.pcolormesh(shades, edgecolors="white", linewidth=0.5, **scale)
    for row, column in np.argwhere(expected > 0).tolist():
        ratio = ratios[row, column]
        colour = "white" if shades[row, column] > 0.7 * _FULL_COLOUR else style.INK
        text = f"{ratio:.0f}" if ratio >= 9.95 or ratio == 0 else f"{ratio:.1f}"
        ax.text(column + 0.5, row + 0.5, text, ha="center", va="center", size=8, color=colour)
    names, middles = _level_names(mixing), np.arange(size) + 0.5
    is_crowded = size * max(map(len, names)) > 36
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(middles, names, **(slant if is_crowded else {}), **style.LITERAL)
    ax.set_yticks(middles, names, **style.LITERAL)
    name = printable(mixing.name, _LONGEST_MECHANISM)
    title = f"from {name} (row) to {name} (column)" if mixing.history.directed else name
    ax.set_title(title, size="medium", **style.LITERAL)
    ax.set_ylim(size, 0)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


def draw_groups(mixing: Mixing, *, ax: Axes) -> Axes:
    """Draw the backbone. Its layout knows nothing of the levels."""
    pairs = mixing.backbone()
    nodes = np.unique(pairs)
    places = stress_layout(nodes.tolist(), pairs)
    lines = [(places[source], places[target]) for source, target in pairs]
    ax.add_collection(LineCollection(lines, colors=style.GREY, linewidths=0.5, alpha=0.5, zorder=1))
    points = np.array([places[node] for node in nodes.tolist()])
    looks = zip(_level_names(mixing), repeated(_LEVEL_COLOURS), repeated(_LEVEL_MARKERS))
    handles, names = [], []
    for level, (name, colour, marker) in enumerate(looks):
        if len(members := points[mixing.levels[nodes] == level]):
            x, y = members.T
            shade = style.GREY if name == OTHERS else colour
            handles.append(ax.scatter(x, y, 26, shade, marker=marker, **style.RIM))
            names.append(name)
    ax.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
    ax.set_axis_off()
    beside: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "borderaxespad": 0}
    legend = ax.legend(handles, names, frameon=False, handletextpad=0, borderpad=0, **beside)
    for text in legend.get_texts():
        text.set(**style.LITERAL)
    return ax


def _level_names(mixing: Mixing) -> list[str]:
    """Cut short, unless that would make two alike."""
    names = [printable(name, _LONGEST_LEVEL) for name in mixing.level_names]
    return names if len(set(names)) == len(names) else [*map(printable, mixing.level_names)]
