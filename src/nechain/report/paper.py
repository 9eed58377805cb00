"""The experiments of section 7 of Farzaneh and Coon (2022), with their tables and figures.

Each sets calculated values beside observed ones. The paper omits its random schedules. For tables 1
and 2 a schedule is designed to have the size distribution that it printed; the others are drawn as
in section 7.1.
"""

import io
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import polars as pl
from matplotlib.figure import Figure

from nechain.history.history import History
from nechain.models.chain.schedule import Schedule
from nechain.report.plots.theory import OBSERVED, plot_convergence, plot_sizes
from nechain.support.arrays import Floats
from nechain.support.seeds import split_seed
from nechain.theory.chain import ErdosRenyiChain, design_schedule
from nechain.theory.entropy.typical import Typicality
from nechain.theory.properties.node_count_hmm import NodeCountHMM
from nechain.theory.stationary.ergodicity import size_chain

# The "calculated" rows of the paper's tables 1 and 2.
_SIZE_LAWS = (
    (0.4589, 0.2717, 0.2274, 0.0409, 0.0011),
    (0.0486, 0.0934, 0.1405, 0.2743, 0.2564, 0.1780, 0.0052, 0.0035),
)
_TABLE_3_EDGES: tuple[list[tuple[int, int]], ...] = ([(1, 2), (1, 3)], [], [(1, 2), (1, 3), (2, 3)])
_TRIANGLE_SAMPLES = 1500
FIGURE_NAMES = ("figure1", "figure2", "figure3", "sizes")
_APPROXIMATE = "#009E73"
_TRANSITION_NAMES = {1: "addition", -1: "deletion", 0: "same"}


class CaptionedTable(NamedTuple):
    """A table with its caption."""

    caption: str
    frame: pl.DataFrame


class TriangleRun(NamedTuple):
    """One sequence of triangle counts: under the exact filter, and its node-count HMM's bits."""

    exact: Typicality
    node_count_bits: Floats


class Experiments(NamedTuple):
    """Tables 1 to 4, and what the figures show."""

    seed: int
    tables: list[CaptionedTable]
    size_runs: list[tuple[ErdosRenyiChain, History]]
    example: History
    convergence: list[Typicality]
    triangles: list[TriangleRun]


def run_experiments(seed: int) -> Experiments:
    """Rerun them all. The seed fixes every schedule and every history."""
    first, second, graphs, rates, convergence, triangles = split_seed(seed, 6)
    size_runs = []
    for law, run_seed in zip(_SIZE_LAWS, (first, second), strict=True):
        chain = ErdosRenyiChain(design_schedule(law), q=0.7)
        size_runs.append((chain, chain.simulate(100_000, seed=run_seed)))
    tables = [*(_size_table(*run) for run in size_runs), _graph_table(graphs), _rate_table(rates)]
    chain, histories = _instances(convergence, n_max=5, q=0.7, count=4, length=5000)
    judged = [chain.typicality(history) for history in histories]
    return Experiments(seed, tables, size_runs, size_runs[1][1], judged, _triangle_runs(triangles))


def _instances(
    seed: int, *, n_max: int, q: float, count: int, length: int
) -> tuple[ErdosRenyiChain, list[History]]:
    schedule_seed, *seeds = split_seed(seed, count + 1)
    chain = ErdosRenyiChain(Schedule.random(n_max, seed=schedule_seed), q=q)
    return chain, [chain.simulate(length, seed=each) for each in seeds]


def _size_table(chain: ErdosRenyiChain, history: History) -> CaptionedTable:
    law = chain.size_distribution()
    counts = np.bincount(history.track("nodes"), minlength=len(law) + 1)[1:]
    columns = {
        "nodes": range(1, len(law) + 1),
        "calculated": law,
        "observed": counts / counts.sum(),
    }
    caption = f"Size distribution, n_max = {len(law)}, q = 0.7, 100,000 steps"
    return CaptionedTable(caption, pl.DataFrame(columns))


def _graph_table(seed: int) -> CaptionedTable:
    chain, (history,) = _instances(seed, n_max=3, q=0.7, count=1, length=1_000_000)
    law = chain.graph_distribution()
    counts = np.bincount(law.visits(history), minlength=len(law.probabilities))
    visits_to_three, rows = max(counts[law.graphs.sizes == 3].sum(), 1), []
    for edges in _TABLE_3_EDGES:
        graph = nx.empty_graph([1, 2, 3])
        graph.add_edges_from(edges)
        rows.append(
            {
                "edges": len(edges),
                "calculated": chain.graph_probability(graph) / chain.size_distribution()[-1],
                "observed": counts[law.number(graph)] / visits_to_three,
            }
        )
    return CaptionedTable(
        "Three labelled graphs among those of 3 nodes, q = 0.7, 1,000,000 steps", pl.DataFrame(rows)
    )


def _rate_table(seed: int) -> CaptionedTable:
    chain, histories = _instances(seed, n_max=5, q=0.7, count=5, length=200_000)
    rows = []
    for of in ("events", "graphs"):
        for instance, history in enumerate(histories, start=1):
            judged = chain.typicality(history, of)
            rows.append(
                {
                    "of": of,
                    "instance": instance,
                    "calculated": judged.rate.value,
                    "observed": judged.estimate,
                    "difference": judged.deviation,
                    "p_value": judged.p_value,
                }
            )
    return CaptionedTable(
        "Entropy rate in bits, n_max = 5, q = 0.7, 200,000 steps", pl.DataFrame(rows)
    )


def _triangle_runs(seed: int) -> list[TriangleRun]:
    """As in section 7.5, emissions are counted on each history, and its last samples are scored."""
    chain, histories = _instances(seed, n_max=3, q=0.8, count=4, length=100_000)
    triangles, runs = chain.property_chain("triangles"), []
    typical = triangles.typical_set(seed=seed)
    for history in histories:
        counts = history.track("triangles")
        model = NodeCountHMM.counted(size_chain(chain), history.track("nodes"), counts)
        last = counts[-_TRIANGLE_SAMPLES:]
        runs.append(TriangleRun(typical.judge(triangles.bits(last)), model.bits(last)))
    return runs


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
    first = _example_step(history)
    graphs = [history.at(first + step) for step in range(len(panels))]
    places = nx.circular_layout(nx.compose_all(graphs))
    names = {node: str(number) for number, node in enumerate(sorted(places), start=1)}
    for step, (ax, graph) in enumerate(zip(panels, graphs, strict=True)):
        shown = {node: names[node] for node in graph}
        nx.draw(graph, places, ax=ax, labels=shown, node_color=OBSERVED, font_color="white")
        transition = _TRANSITION_NAMES[len(graph) - len(graphs[step - 1])] if step else "start"
        ax.set(title=transition, xlim=(-1.3, 1.3), ylim=(-1.3, 1.3), aspect="equal")
    return figure


def _example_step(history: History) -> int:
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
