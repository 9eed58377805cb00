"""Drawings of the graph: the part that changed in a stretch, and a strip of consecutive steps."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
lazy import networkx as nx

from nechain.history.history import History
from nechain.history.times import TimeLike, steps_before
from nechain.inference.anomalies.stretches import Stretch
from nechain.report.calendar import Calendar
from nechain.report.plots import style
from nechain.report.plots.graph_layout import Positions, label_positions, stress_layout
from nechain.report.stretch_changes import BOTH, CAME, STAYED, WENT, StretchChanges, Subgraph
from nechain.support.arrays import Floats
from nechain.support.errors import InputError, TooLargeError
from nechain.support.wording import printable

# By status: the colour, the line of an edge and the marker of a node.
_LOOKS = {
    STAYED: (style.GREY, "-", "o"),
    CAME: (style.BLUE, "-", "s"),
    WENT: (style.VERMILION, (0, (3, 1.5)), "X"),
    BOTH: (style.PURPLE, (0, (1, 1)), "D"),
}
_LONGEST_LABEL, _ALL_LABELLED = 32, 14
_MOST_NODES_IN_A_STRIP, _MOST_GRAPHS = 300, 20
_GAP, _ARROW_INCHES = 0.25, 0.07


def plot_stretch(history: History, stretch: Stretch, *, ax: Axes | None = None) -> Axes:
    """The part of the network that changed in a stretch, around the nodes most involved."""
    subgraph = StretchChanges.of(history, stretch.start, stretch.end).subgraph(stretch.nodes)
    return draw_subgraph(history, subgraph, ax=style.axes(ax, (5.0, 4.2)))


def draw_subgraph(history: History, subgraph: Subgraph, *, ax: Axes) -> Axes:
    """Draw nodes and edges by their status, and name the leading nodes."""
    places = stress_layout(list(subgraph.nodes), subgraph.edges)
    ax.set(xlim=(-0.06, 1.06), ylim=(-0.06, 1.1))
    ax.set_axis_off()
    _draw(ax, places, subgraph.nodes, subgraph.edges, directed=history.directed)
    named = [*subgraph.leaders, *(places if len(places) <= _ALL_LABELLED else ())]
    _label(ax, [node for node in named if node in places], places)
    _legend(ax, subgraph.nodes.values(), subgraph.edges.values(), history.table.only_contacts())
    return ax


def plot_strip(
    history: History, start: TimeLike | None = None, *, count: int = 5, ax: Axes | None = None
) -> Axes:
    """The graphs at `count` consecutive times from `start`, with what came and went at each."""
    first = 0 if start is None else steps_before(history.times, start)
    times = history.times[first : first + count]
    if not 1 <= count <= _MOST_GRAPHS or not len(times):
        raise InputError(f"a strip needs 1 to {_MOST_GRAPHS} graphs, from a time in the history")
    graphs = [history.at(time) for time in times]
    nodes = list(dict.fromkeys(node for graph in graphs for node in graph))
    if len(nodes) > _MOST_NODES_IN_A_STRIP:
        raise TooLargeError(
            f"a strip draws at most {_MOST_NODES_IN_A_STRIP} nodes, not {len(nodes):,}; "
            "choose some with history.subset"
        )
    places = stress_layout(nodes, (edge for graph in graphs for edge in graph.edges()))
    ax, calendar, seen = style.axes(ax, (1.9 * len(times), 2.5)), Calendar.of(history), set[str]()
    ax.set(xlim=(-_GAP / 2, len(times) * (1 + _GAP) - _GAP / 2), ylim=(-0.32, 1.16))
    ax.set_axis_off()
    for place, (time, graph) in enumerate(zip(times, graphs, strict=True)):
        before, left = graphs[max(place - 1, 0)], place * (1 + _GAP)
        statuses = _statuses(before, graph), _statuses(_pairs(before, nodes), _pairs(graph, nodes))
        shifted = {node: (x + left, y) for node, (x, y) in places.items()}
        _draw(ax, shifted, *statuses, directed=history.directed)
        if len(nodes) <= _ALL_LABELLED:
            _label(ax, list(statuses[0]), places, left)
        ax.text(left + 0.5, -0.26, calendar.period(time, time), ha="center", size=8.5)
        seen.update(*(each.values() for each in statuses))
    _legend(ax, seen, seen, False)
    return ax


def _pairs(graph: nx.Graph[Any], nodes: list[Any]) -> list[tuple[Any, ...]]:
    if graph.is_directed():
        return list(graph.edges())
    order = {node: place for place, node in enumerate(nodes)}
    return [tuple(sorted(edge, key=order.__getitem__)) for edge in graph.edges()]


def _statuses(before: Iterable[Any], after: Iterable[Any]) -> dict[Any, str]:
    earlier = dict.fromkeys(before, WENT)
    return earlier | {item: STAYED if item in earlier else CAME for item in after}


def _draw(
    ax: Axes,
    places: Positions,
    nodes: Mapping[Any, str],
    edges: Mapping[tuple[Any, Any], str],
    *,
    directed: bool,
) -> None:
    degrees, inches = Counter(end for pair in edges for end in pair), _inches_per_unit(ax)
    for status, (colour, line, marker) in _LOOKS.items():
        pairs = [pair for pair, its_status in edges.items() if its_status == status]
        lines = [_line(places[source], places[target]) for source, target in pairs]
        width, alpha = (0.7, 0.6) if status == STAYED else (1.0, 0.75)
        look: dict[str, Any] = {"colors": colour, "linewidths": width, "alpha": alpha, "zorder": 1}
        ax.add_collection(LineCollection(lines, linestyles=[line], **look), autolim=False)
        if directed:
            heads = [_arrowhead(each, inches) for each in lines if len(each) == 2]
            ax.add_collection(LineCollection(heads, **look), autolim=False)
        if members := [node for node, its_status in nodes.items() if its_status == status]:
            x, y = np.array([places[node] for node in members]).T
            sizes = [20 + 9 * math.sqrt(degrees[node]) for node in members]
            ax.scatter(x, y, sizes, colour, marker=marker, zorder=2, **style.RIM)


def _label(ax: Axes, nodes: list[Any], places: Positions, left: float = 0) -> None:
    """Name some nodes of the unit square that begins at `left`."""
    texts = {node: printable(node, _LONGEST_LABEL) for node in nodes}
    box = {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 1}
    look: dict[str, Any] = {"ha": "center", "va": "center", "size": 8.5, "bbox": box}
    for node, (x, y) in label_positions(texts, places, _inches_per_unit(ax)).items():
        ax.text(left + x, y, texts[node], **look, **style.LITERAL)


def _line(source: tuple[float, float], target: tuple[float, float]) -> Any:
    if source != target:
        return np.array([source, target])
    angles = np.linspace(0, 2 * np.pi, 13)
    return source + 0.018 * np.column_stack([0.8 * np.sin(angles), 1 - np.cos(angles)])


def _arrowhead(line: Floats, inches: Floats) -> Floats:
    source, target = line * inches
    along = (target - source) / np.hypot(*(target - source)) * _ARROW_INCHES
    across, tip = np.array([-along[1], along[0]]) * 0.45, source + 0.68 * (target - source)
    corners: Floats = np.array([tip - along + across, tip, tip - along - across]) / inches
    return corners


def _inches_per_unit(ax: Axes) -> Floats:
    """Across and up. The limits must be set first."""
    inches: Floats = np.array(ax.bbox.size) / ax.viewLim.size / ax.figure.dpi
    return inches


def _legend(ax: Axes, nodes: Iterable[str], edges: Iterable[str], of_contacts: bool) -> None:
    """A legend of the statuses that appear."""
    on_nodes, on_edges = set(nodes), set(edges)
    if of_contacts:
        entries = [(STAYED, "known node", True, False), (CAME, "new node", True, False)]
        entries = [entry for entry in entries if entry[0] in on_nodes]
        entries += [(CAME, "contact", False, True)] * bool(on_edges)
    else:
        statuses = (status for status in _LOOKS if status in on_nodes | on_edges)
        entries = [(status, status, status in on_nodes, status in on_edges) for status in statuses]
    for status, label, has_marker, has_line in entries:
        colour, line, marker = _LOOKS[status]
        look: dict[str, Any] = {
            "linestyle": line if has_line else "",
            "marker": marker * has_marker,
        }
        ax.plot([], [], color=colour, markersize=4.5, linewidth=1, label=label, **look)
    if entries:
        style.legend(ax, fontsize=8.5, handlelength=2.2, columnspacing=0.7)
