"""An Erdős-Rényi chain for a history that moves like one, such as a simulation read from a file.

It comes from counts alone. A full fit would find better laws, but not the same ones to the last
bit on every processor, and the archive's bytes must not depend on that.
"""

import numpy as np

from nechain.history.history import History
from nechain.history.table import ADD_EDGE, ADD_NODE, REMOVE_EDGE, REMOVE_NODE
from nechain.models.chain.definition import Definition
from nechain.models.chain.laws import Independent
from nechain.models.chain.schedule import Schedule
from nechain.support.arrays import Floats, Ints

_LEAST_STEPS = 200
# Past this size, one pair of rates for all sizes costs less than a table.
_LARGEST_TABLE = 64
_PARTS = 10_000


def guessed_chain(history: History) -> Definition | None:
    """A chain, if each step after the first adds or removes one node, or changes nothing."""
    if history.directed or history.multigraph or len(history.times) < _LEAST_STEPS:
        return None
    table = history.net().table
    if table.event.max(initial=0) >= REMOVE_EDGE:
        return None
    steps = table.row_steps()
    added, removed, links = (
        np.bincount(steps[table.event == event], minlength=table.step_count)
        for event in (ADD_NODE, REMOVE_NODE, ADD_EDGE)
    )
    sizes = np.cumsum(added - removed)
    before, added, removed, links = sizes[:-1], added[1:], removed[1:], links[1:]
    if sizes.min() < 1 or sizes.max() < 2 or (added + removed).max() > 1 or links[added == 0].any():
        return None
    q = float(f"{(int(links.sum()) + 0.5) / (int(before[added > 0].sum()) + 1):.4g}")
    if q >= 1:
        return None
    return Definition(_schedule(before, added, removed, int(sizes.max())), Independent(q))


def _schedule(before: Ints, added: Ints, removed: Ints, largest: int) -> Schedule:
    if largest > _LARGEST_TABLE:
        pooled = np.zeros_like(before)
        add, remove = (float(_shares(pooled, moves, 1)[0]) for moves in (added, removed))
        return Schedule.of_size(largest, add, remove)
    adds, removes = (_shares(before - 1, moves, largest) for moves in (added, removed))
    adds[-1] = removes[0] = 0
    return Schedule(adds.tolist(), removes.tolist())


def _shares(groups: Ints, moves: Ints, count: int) -> Floats:
    """The share of each group's steps that made a move: short decimals that leave room for all."""
    made = np.bincount(groups[moves > 0], minlength=count)
    parts = (_PARTS - 3) * (2 * made + 1) // (2 * np.bincount(groups, minlength=count) + 3)
    shares: Floats = (parts + 1) / _PARTS
    return shares
