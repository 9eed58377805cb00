"""The paper's figures, redrawn from its rerun experiments."""

import io
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.figure import Figure

from nechain.history.history import History
from nechain.report.paper.experiments import Experiments
from nechain.report.plots.theory import OBSERVED, plot_convergence, plot_sizes

FIGURE_NAMES = ("figure1", "figure2", "figure3", "sizes")
_APPROXIMATE = "#009E73"
_MOVES = {1: "addition", -1: "deletion", 0: "same"}


def draw_figures(experiments: Experiments) -> list[bytes]:
    """Figures 1 to 3, and tables 1 and 2 as a plot, each as a PNG image."""
    images = []
    for draw in (_consecutive_graphs, _convergence, _triangles, _sizes):
        image = io.BytesIO()
        draw(experiments).savefig(image, format="png", dpi=130)
        images.append(image.getvalue())
    return images


def _panels(title: str, rows: int, columns: int, height: float) -> tuple[Figure, Any]:
    figure = Figure(figsize=(10, height), layout="constrained")
    figure.suptitle(title)
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def _consecutive_graphs(experiments: Experiments) -> Figure:
    figure, panels = _panels("Figure 1. Four consecutive graphs of a chain", 1, 4, 3)
    history = experiments.example
    first = _telling_step(history)
    graphs = [history.at(first + step) for step in range(len(panels))]
    places = nx.circular_layout(nx.compose_all(graphs))
    names = {node: str(number) for number, node in enumerate(sorted(places), start=1)}
    for step, (ax, graph) in enumerate(zip(panels, graphs, strict=True)):
        shown = {node: names[node] for node in graph}
        nx.draw(graph, places, ax=ax, labels=shown, node_color=OBSERVED, font_color="white")
        move = _MOVES[len(graph) - len(graphs[step - 1])] if step else "start"
        ax.set(title=move, xlim=(-1.3, 1.3), ylim=(-1.3, 1.3), aspect="equal")
    return figure


def _telling_step(history: History) -> int:
    """The first step of four nodes that is followed by an addition, a same step and a deletion."""
    windows = np.lib.stride_tricks.sliding_window_view(history.track("nodes"), 4)
    return int(np.argmax((windows == [4, 5, 5, 4]).all(axis=1)))


def _convergence(experiments: Experiments) -> Figure:
    figure, panels = _panels("Figure 2. The AEP estimate, n_max = 5, q = 0.7", 2, 2, 7)
    for letter, ax, judged in zip("abcd", panels, experiments.convergence, strict=True):
        plot_convergence(judged, ax=ax).set_title(f"({letter}) p = {judged.p_value:.2f}")
    return figure


def _triangles(experiments: Experiments) -> Figure:
    title = "Figure 3. The AEP estimate for the number of triangles, n_max = 3, q = 0.8"
    figure, panels = _panels(title, 2, 2, 7)
    for letter, ax, (exact, bits) in zip("abcd", panels, experiments.triangles, strict=True):
        steps = np.arange(1, len(bits) + 1)
        running = np.cumsum(bits) / steps
        lowest, highest = plot_convergence(exact, ax=ax).get_ylim()
        ax.plot(steps, running, color=_APPROXIMATE, linestyle=":", label="node-count HMM")
        highest = max(highest, 1.15 * running[len(running) // 10 :].max())
        ax.set(title=f"({letter})", ylim=(lowest, highest))
        ax.legend(frameon=False, ncols=2)
    return figure


def _sizes(experiments: Experiments) -> Figure:
    figure, panels = _panels("The size distributions of tables 1 and 2", 1, 2, 3.8)
    for ax, (chain, history) in zip(panels, experiments.size_runs, strict=True):
        plot_sizes(chain, history, ax=ax)
    return figure
