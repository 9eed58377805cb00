"""Positions in the unit square for the nodes and labels of a small drawing."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy.sparse.csgraph import shortest_path

from nechain.support.arrays import Floats

type Positions = dict[Any, tuple[float, float]]

_ROUNDS = 150
_LETTER_INCHES, _LINE_INCHES = 0.068, 0.16
# In lines above a node, in the order in which they are tried.
_LABEL_SHIFTS = (0.9, -0.9, 1.9, -1.9, 2.9, -2.9)


def stress_layout(nodes: list[Any], pairs: Iterable[tuple[Any, Any]]) -> Positions:
    """Stress majorisation (SMACOF): minimise the sum of (|x_i - x_j| - d_ij)^2 / d_ij^2.

    d_ij is the length of a shortest path. Separate components count as just beyond the diameter; a
    spring layout would fling them far apart, and crowd the rest.

    NetworkX's `kamada_kawai_layout` minimises the same sum. From the same distances and start it
    was about as quick on random graphs of 45 nodes and took 1.8 times as long on 300, and it loads
    SciPy's optimisers, which takes 0.1 s.
    """
    if len(nodes) < 2:
        return dict.fromkeys(nodes, (0.5, 0.5))
    wanted = _distances(nodes, pairs)
    weights = np.divide(1, wanted**2, out=np.zeros_like(wanted), where=wanted > 0)
    solver = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights)
    points = _classical_scaling(wanted)
    for _ in range(_ROUNDS):
        apart = np.linalg.norm(points[:, None] - points, axis=2)
        pulls = weights * wanted / np.maximum(apart, 1e-9)
        points = solver @ (pulls.sum(axis=1)[:, None] * points - pulls @ points)
    points -= (points.max(axis=0) + points.min(axis=0)) / 2
    # A long, thin graph is stretched to fill the square only so far, and a tiny one not at all.
    extent = np.ptp(points, axis=0)
    points = 0.5 + points / np.maximum(extent, max(extent.max() / 1.5, 2.0))
    return {node: (x, y) for node, (x, y) in zip(nodes, points.tolist(), strict=True)}


def _distances(nodes: list[Any], pairs: Iterable[tuple[Any, Any]]) -> Floats:
    index = {node: place for place, node in enumerate(nodes)}
    steps = np.full((len(nodes), len(nodes)), np.inf)
    for source, target in pairs:
        steps[index[source], index[target]] = steps[index[target], index[source]] = 1
    # An edge between two hubs is drawn longer, which opens up a dense core.
    degrees = np.isfinite(steps).sum(axis=1)
    steps *= np.minimum.outer(degrees, degrees).clip(1) ** 0.35
    np.fill_diagonal(steps, 0)
    steps = shortest_path(steps)
    connected = np.isfinite(steps)
    return np.where(connected, steps, min(steps[connected].max(), 4) + 0.7)


def _classical_scaling(wanted: Floats) -> Floats:
    """Classical multidimensional scaling, with jitter to part nodes of equal neighbours."""
    squares = wanted**2
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1)[:, None] + squares.mean()
    values, vectors = np.linalg.eigh(-centred / 2)
    shake = np.random.default_rng(0).normal(0, 0.1, (len(wanted), 2))
    points: Floats = vectors[:, :-3:-1] * np.sqrt(values[:-3:-1].clip(0)) + shake
    return points


def label_positions(texts: Mapping[Any, str], places: Positions, inches: Floats) -> Positions:
    """The middle of each label: near its node, inside the frame, and clear of earlier labels."""
    line, found = _LINE_INCHES / inches[1], {}
    boxes: list[tuple[float, float, float]] = []
    for node, text in texts.items():
        half = len(text) * _LETTER_INCHES / inches[0] / 2
        x = min(max(places[node][0], half - 0.03), 1.03 - half)
        heights = [places[node][1] + shift * line for shift in _LABEL_SHIFTS]
        free = (
            y
            for y in heights
            if all(abs(x - a) > half + reach or abs(y - b) > 0.95 * line for a, b, reach in boxes)
        )
        found[node] = x, next(free, heights[0])
        boxes.append((*found[node], half))
    return found
