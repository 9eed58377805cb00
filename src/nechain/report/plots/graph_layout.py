"""Where the nodes and labels of a small drawing go, in the unit square."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from nechain.support.arrays import Floats

type Places = dict[Any, tuple[float, float]]

_ROUNDS = 150
_LETTER_INCHES, _LINE_INCHES = 0.068, 0.16
# In lines above a node, in the order in which they are tried.
_LABEL_SHIFTS = (0.9, -0.9, 1.9, -1.9, 2.9, -2.9)


def spread(nodes: list[Any], pairs: Iterable[tuple[Any, Any]]) -> Places:
    """Stress majorisation, which sets distances on the page by those in the graph.

    Separate components count as just beyond the diameter. Springs would fling them far apart, and
    crowd the rest.
    """
    if len(nodes) < 2:
        return dict.fromkeys(nodes, (0.5, 0.5))
    wanted = _distances(nodes, pairs)
    weights = np.divide(1, wanted**2, out=np.zeros_like(wanted), where=wanted > 0)
    solver = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights)
    points = _first_guess(wanted)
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
    for via in range(len(nodes)):
        np.minimum(steps, steps[:, via, None] + steps[via], out=steps)
    connected = np.isfinite(steps)
    return np.where(connected, steps, min(steps[connected].max(), 4) + 0.7)


def _first_guess(wanted: Floats) -> Floats:
    """Classical scaling, shaken a little so that nodes with the same neighbours can part."""
    squares = wanted**2
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1)[:, None] + squares.mean()
    values, vectors = np.linalg.eigh(-centred / 2)
    shake = np.random.default_rng(0).normal(0, 0.1, (len(wanted), 2))
    points: Floats = vectors[:, :-3:-1] * np.sqrt(values[:-3:-1].clip(0)) + shake
    return points


def label_places(texts: Mapping[Any, str], places: Places, inches: Floats) -> Places:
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
