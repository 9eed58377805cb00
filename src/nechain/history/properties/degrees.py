"""The maximum degree over time, and the number of wedges: the sum of d (d - 1) / 2 over nodes."""

from typing import NamedTuple

import numpy as np

from nechain.engine.jit import kernel
from nechain.history.events import ADD_EDGE, NO_NODE, EventTable
from nechain.support.arrays import Codes, Ints


class Degrees(NamedTuple):
    """Values after each step."""

    highest: Ints
    wedges: Ints


def follow(changes: EventTable, node_count: int) -> Degrees:
    """The degrees, given a row for each edge that comes or goes. A loop counts twice."""
    levels = np.empty((len(changes.event), 2), np.int32)
    _find_levels(changes, np.zeros(node_count, np.int32), levels)
    values = Degrees(np.zeros(changes.step_count, np.int64), np.zeros(changes.step_count, np.int64))
    _follow_levels(changes, levels, np.zeros(levels.size, np.int32), values)
    return values


@kernel
def _find_levels(changes: EventTable, degrees: Codes, levels: Codes) -> None:
    """The degree of both ends of each row's edge, without that edge.

    In a pass of their own, the cache misses on `degrees` hold nothing up, and so overlap.
    """
    for row in range(len(changes.event)):
        if changes.target[row] != NO_NODE:
            starts = np.int32(changes.event[row] == ADD_EDGE)
            for side, node in enumerate((changes.source[row], changes.target[row])):
                levels[row, side] = degrees[node] + starts - 1
                degrees[node] += 2 * starts - 1


@kernel
def _follow_levels(changes: EventTable, levels: Codes, reaching: Codes, values: Degrees) -> None:
    """`reaching[k]` counts the nodes of degree above k, so the highest is how many are not 0."""
    highest = wedges = 0
    for step in range(len(changes.offsets) - 1):
        for row in range(changes.offsets[step], changes.offsets[step + 1]):
            if changes.target[row] != NO_NODE:
                starts = changes.event[row] == ADD_EDGE
                sign = 1 if starts else -1
                for level in (levels[row, 0], levels[row, 1]):
                    reaching[level] += sign
                    highest += sign * (reaching[level] == starts)
                    wedges += sign * level
        values.highest[step], values.wedges[step] = highest, wedges
