"""Tracked properties: beside SciPy on windows of contacts, and per event as histories grow."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from benchmarks.harness import Figure, best_seconds
from nechain import History
from nechain.history.content import Stored

WINDOWS = 200
WINDOW_LENGTH = 50_000
HUB_NEIGHBOURS = 100_000


def measure(data: Path | None) -> Iterator[Figure]:
    for nodes, skew in ((2_000, 1), (50_000, 1), (50_000, 3)):
        yield beside_scipy(nodes, skew)
    yield from per_event()
    small, large = (restarts(count) for count in (HUB_NEIGHBOURS // 10, HUB_NEIGHBOURS))
    job = f"Read a node that restarts beside each of {HUB_NEIGHBOURS:,} neighbours"
    yield Figure(job, large, "ns/event", "a tenth of them", small)


def random_contacts(count: int, nodes: int, skew: int = 1) -> pl.DataFrame:
    """Contacts at uniform times. With a skew above 1, low-numbered nodes are hubs."""
    random = np.random.default_rng(1)
    source, target = (random.random((2, count)) ** skew * nodes).astype(np.int64)
    times = np.sort(random.integers(0, WINDOWS * WINDOW_LENGTH, count))
    return pl.DataFrame({"time": times, "source": source, "target": target})


def beside_scipy(nodes: int, skew: int) -> Figure:
    frame = random_contacts(2_000_000, nodes, skew)
    history = History.from_frame(frame, kind="contacts", directed=False)
    columns = [column.to_numpy() for column in frame]

    def ours() -> list[tuple[int, ...]]:
        windows = history.resample(WINDOW_LENGTH)
        return windows.track_frame("active_nodes", "edges", "triangles").drop("time").rows()

    if ours() != scipy_windows(*columns, nodes):
        raise AssertionError("nechain and SciPy disagree")
    seconds, peer = best_seconds(ours), best_seconds(lambda: scipy_windows(*columns, nodes))
    shape = f"{nodes:,} nodes{' with hubs' if skew > 1 else ''}"
    job = f"Nodes, edges and triangles in {WINDOWS} windows of 2M contacts, {shape}"
    return Figure(job, seconds, "s", "SciPy", peer, "faster", seconds < peer)


def scipy_windows(times, source, target, nodes: int) -> list[tuple[int, ...]]:
    bounds = np.searchsorted(times, np.arange(WINDOWS + 1) * WINDOW_LENGTH)
    low, high, rows = np.minimum(source, target), np.maximum(source, target), []
    for window in map(slice, bounds[:-1], bounds[1:], strict=True):
        pairs = low[window], high[window]
        edges = sparse.csr_array((np.ones(len(pairs[0]), np.int32), pairs), shape=(nodes, nodes))
        edges.data[:] = 1
        upper = sparse.triu(edges, k=1, format="csr")
        active = np.count_nonzero(np.bincount(np.concatenate(pairs)))
        rows.append((active, edges.nnz, (upper @ upper).multiply(upper).sum()))
    return rows


def churn(events: int, *, departures: bool = False) -> History:
    """A node for every ten events, one of them a hub, and edges that come and go."""
    random = np.random.default_rng(2)
    node_count, count, standing = events // 10, events * 9 // 20, 4 * HUB_NEIGHBOURS
    source, target = random.integers(1, node_count, (2, count))
    source[::4], target[::4] = 0, np.arange(0, count, 4) // 4 % node_count
    edges = pl.DataFrame({"time": np.arange(count), "source": source, "target": target})
    nodes = pl.DataFrame({"time": 0, "source": np.arange(node_count), "event": "add_node"})
    parts = [
        nodes,
        edges.with_columns(event=pl.lit("add_edge")),
        edges.with_columns(pl.col("time") + standing, event=pl.lit("remove_edge")),
    ]
    if departures:
        leaving = edges.gather_every(100).select("time", source="target")
        parts.append(leaving.filter(pl.col("source") > 0).with_columns(event=pl.lit("remove_node")))
    frame = pl.concat(parts, how="diagonal_relaxed")
    return History.from_frame(frame, kind="events", directed=False)


def restarts(count: int) -> float:
    steps = pl.DataFrame({"time": np.arange(count), "source": 0, "target": np.arange(count) + 1})
    frame = pl.concat(
        steps.with_columns(event=pl.lit(name)) for name in ("remove_node", "add_edge")
    )
    seconds = best_seconds(lambda: History.from_frame(frame, kind="events", directed=False))
    return seconds * 1e9 / frame.height


def per_event() -> Iterator[Figure]:
    histories = churn(1_000_000), churn(10_000_000)
    for job in ("net form", "edges", "triangles", "clustering", "max_degree", "components"):
        yield growth(f"Track {job}", job, histories)
    # Edges that leave with a node have no rows, so the degrees take another route.
    histories = churn(1_000_000, departures=True), churn(10_000_000, departures=True)
    yield growth("Track max_degree as nodes leave", "max_degree", histories)


def growth(name: str, job: str, histories: tuple[History, History]) -> Figure:
    small, large = (nanoseconds(history, job) for history in histories)
    name += f": 10M events, 1M nodes, a hub of {HUB_NEIGHBOURS:,}"
    target = "at most 1.5 times"
    return Figure(name, large, "ns/event", "1M events", small, target, large <= 1.5 * small)


def nanoseconds(history: History, job: str) -> float:
    def work() -> None:
        # A new history has nothing cached.
        fresh = replace(history, content=Stored(history.table, history.times, history.labels))
        fresh.net() if job == "net form" else fresh.track(job)

    return best_seconds(work, 2) * 1e9 / history.events
