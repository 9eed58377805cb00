"""Changes in who belongs with whom, which leave every coefficient of a mechanism as it was.

Nodes get one spectral embedding, from all the events at once. It knows nothing of time, so it
favours no part of the history. The covariance of the places of an event's two ends then jumps when
groups are reshuffled, merge, split, appear or dissolve.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.linalg import eigsh
from scipy.special import entr

from nechain.inference.explanation.groups import NO_GROUP, find_groups
from nechain.support.arrays import Flags, Floats, Ints, Records
from nechain.support.wording import counted

_DIMENSIONS, _CENTRED_RUNS, _LEAST_RUN = 8, 96, 30
# Each side's groups must say this much more of its own events than the other side's groups do:
# in bits per event, and as a share of all that they say.
_LEAST_BITS, _LEAST_SHARE = 0.05, 0.15


class Regrouping(NamedTuple):
    """How the groups of two periods differ."""

    bits: float
    words: str


def embedding(events: Records, node_count: int, dimensions: int, seed: int) -> Floats:
    """Unit vectors from the leading eigenvectors of the regularised, normalised adjacency matrix.

    A node without events is at 0.
    """
    dimensions = min(dimensions, node_count // 2)
    if not len(events):
        return np.zeros((node_count, dimensions))
    ends = (events["source"], events["target"])
    counts = sparse.csr_array((np.ones(len(events)), ends), (node_count, node_count))
    graph = (counts + counts.T).log1p()
    strengths: Floats = graph.sum(axis=1)
    scaling = 1 / np.sqrt(strengths + strengths.mean())
    graph.data *= np.repeat(scaling, np.diff(graph.indptr)) * scaling[graph.indices]
    points = eigsh(graph, dimensions, which="LA", tol=0.01, rng=np.random.default_rng(seed))[1]
    points[strengths == 0] = 0
    unit: Floats = points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)
    return unit


def end_products(events: Records, node_count: int, seed: int) -> Floats:
    """For each event, the symmetric product of its ends' places, less those of events near it."""
    points = embedding(events, node_count, _DIMENSIONS, seed)
    sources, targets = points[events["source"]], points[events["target"]]
    runs = max(min(_CENTRED_RUNS, len(events) // _LEAST_RUN), 1)
    for ends in (sources, targets):
        for run in np.array_split(ends, runs):
            run -= run.mean(axis=0)
    rows, columns = np.triu_indices(points.shape[1])
    return np.asarray(
        sources[:, rows] * targets[:, columns] + sources[:, columns] * targets[:, rows]
    )


def regrouping(before: Records, after: Records, is_target: Flags, seed: int) -> Regrouping | None:
    """How the groups changed among the nodes that are active in both periods, if they did."""
    periods = (before, after)
    is_shared = np.ones(len(is_target), np.bool_)
    for events in periods:
        is_shared &= np.isin(np.arange(len(is_target)), [events["source"], events["target"]])
    groups = [find_groups(each["source"], each["target"], is_target, seed) for each in periods]
    shared = [each[is_shared[each["source"]] & is_shared[each["target"]]] for each in periods]
    if 2 * max(map(len, shared)) < min(map(len, periods)) or not min(map(len, shared)):
        return None
    bits = np.array([[_mixing_bits(events, each) for each in groups] for events in shared])
    own = float(np.trace(bits)) / 2
    gain = 2 * own - float(bits.sum()) / 2
    if gain < max(_LEAST_BITS, _LEAST_SHARE * own):
        return None
    return Regrouping(gain, _words(groups[0][is_shared], groups[1][is_shared]))


def _mixing_bits(events: Records, groups: Ints) -> float:
    """The mutual information of the groups at the two ends of an event."""
    table = _contingency(groups[events["source"]], groups[events["target"]]) / len(events)
    nats = entr(table.sum(axis=0)).sum() + entr(table.sum(axis=1)).sum() - entr(table).sum()
    return float(nats / np.log(2))


def _contingency(first: Ints, second: Ints) -> Floats:
    cells = (first - NO_GROUP, second - NO_GROUP)
    return np.asarray(sparse.coo_array((np.ones(len(first)), cells)).toarray())


def _words(before: Ints, after: Ints) -> str:
    earlier, later = (len(np.unique(groups)) for groups in (before, after))
    if earlier == 1:
        return f"the nodes fall into {counted(later, 'group')}, where there were none"
    if later == 1:
        return f"the {earlier} groups dissolve"
    table = _contingency(before, after)
    moved = len(before) - int(table[linear_sum_assignment(table, maximize=True)].sum())
    number = f"the {earlier} groups are reshuffled"
    if earlier != later:
        number = f"the groups go from {earlier} to {later}"
    return f"{number}, and {moved:,} of {counted(len(before), 'node')} change group"
