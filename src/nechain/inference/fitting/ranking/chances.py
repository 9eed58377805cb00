"""Fitting the two bare probabilities: that a node returns, and that an edge is a loop."""

import numpy as np

from nechain.inference.fitting import families
from nechain.inference.fitting.costs.searches import Request, Search
from nechain.inference.fitting.parameters import Family
from nechain.inference.fitting.ranking.contest import fit_directly
from nechain.inference.fitting.ranking.task import Rankings, Task
from nechain.models.chain import laws
from nechain.models.chain.moves import ADD_EDGE, ADD_NODE
from nechain.support.arrays import Flags, Floats, Ints


def rank_returns(task: Task) -> Search[Rankings]:
    """Whether an added node is one that left."""
    evidence, arrivals = task.evidence, task.moves(ADD_NODE)
    moves = arrivals[evidence.departed[arrivals] > 0]
    returns = evidence.is_return[moves]
    if not returns.any():
        return {}
    which = np.log2(evidence.departed[moves]) * returns
    words = "an added node is one that left with probability {returning}"
    return (yield from _rank_chance(task, "returning", words, moves, returns, which))


def rank_loops(task: Task) -> Search[Rankings]:
    """Whether an added edge is a loop. Where the graph leaves no choice, nothing is learnt."""
    added = task.moves(ADD_EDGE)
    is_loop = task.evidence.is_loop[added]
    if not is_loop.any():
        return {}
    # A move whose cost does not depend on the chance had no choice.
    even, uneven = yield [
        Request("new_edge", laws.NewEdge(loops=each), added) for each in (0.5, 0.1)
    ]
    is_free = abs(even - uneven) > 0.1
    which, words = (even - is_free) * is_loop, "an added edge is a loop with probability {loops}"
    return (yield from _rank_chance(task, "loops", words, added, is_loop, which, is_free))


def _rank_chance(
    task: Task,
    role: str,
    words: str,
    moves: Ints,
    happened: Flags,
    other_bits: Floats,
    is_free: Flags | bool = True,
) -> Search[Rankings]:
    def cost(chance: float) -> Floats:
        bits: Floats = other_bits - is_free * np.log2(np.where(happened, chance, 1 - chance))
        return bits

    trials = np.count_nonzero(np.broadcast_to(is_free, len(moves)))
    start = np.count_nonzero(happened & is_free) / trials if trials else 0.5
    family: Family = families.chance(role, start, words)
    return {role: [(yield from fit_directly(role, family, cost, moves, task.plan))]}
