"""What follows from the degrees alone: the highest one, and the number of paths of two edges."""

from typing import NamedTuple

import numpy as np

from nechain.engine.jit import kernel
from nechain.history.spans import Spans, in_time_order
from nechain.support.arrays import Codes, Ints


class Degrees(NamedTuple):
    """Values after each step."""

    highest: Ints
    wedges: Ints


def follow(edges: Spans, step_count: int) -> Degrees:
    """The degrees that some edges give. A loop counts twice."""
    order, offsets = in_time_order(edges, step_count)
    values = Degrees(np.zeros(step_count, np.int64), np.zeros(step_count, np.int64))
    degrees, reaching = np.zeros(edges.node_count, np.int32), np.zeros(len(order) + 1, np.int32)
    _follow(edges, order, offsets, degrees, reaching, values)
    return values


@kernel
def _follow(
    edges: Spans, order: Ints, offsets: Ints, degrees: Codes, reaching: Codes, values: Degrees
) -> None:
    """`reaching[k]` counts the nodes of degree above k, so the highest is how many are not 0."""
    highest = wedges = 0
    for step in range(len(offsets) - 1):
        for moment in range(offsets[step], offsets[step + 1]):
            starts = order[moment] >= len(edges.start)
            edge, sign = order[moment] - starts * len(edges.start), 1 if starts else -1
            for node in (edges.source[edge], edges.target[edge]):
                level = degrees[node] if starts else degrees[node] - 1
                degrees[node] += sign
                reaching[level] += sign
                highest += sign * (reaching[level] == starts)
                wedges += sign * level
        values.highest[step], values.wedges[step] = highest, wedges
