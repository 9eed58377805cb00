"""The kernel that applies events to a state: it judges each row, and finds each step's net change.

Pairs are found through a chained hash table and listed at both their ends, so every event costs
O(1) and a node's removal O(its degree). Pairs are numbered from 1, so that zero can mean "none".
"""

from typing import NamedTuple

import numpy as np

from nechain.engine.jit import inline, kernel, routine
from nechain.history.table import (
    ADD_EDGE,
    ADD_NODE,
    CONTACT,
    NO_NODE,
    REMOVE_EDGE,
    REMOVE_NODE,
    EventTable,
)
from nechain.support.arrays import Bytes, Codes, Record, Records

# A row's verdict is a sum of these.
CONTRADICTS, BRINGS_SOURCE, BRINGS_TARGET = 1, 2, 4

TOTALS = np.dtype(
    [(name, np.int64) for name in ("pairs_used", "free_pair", "edges", "rows_out")]
    + [(name, np.int64) for name in ("touched_nodes", "touched_pairs")]
    + [("directed", np.bool_), ("multigraph", np.bool_)]
)
# `before` is the value at the start of the step; `touched` says that the step has listed the entry.
NODE = np.dtype(
    [("first_end", np.int32), ("present", np.bool_), ("before", np.bool_), ("touched", np.bool_)],
    align=True,
)
PAIR = np.dtype(
    [(name, np.int32) for name in ("source", "target", "copies", "before", "chain", "touched")]
)
END = np.dtype([("following", np.int32), ("preceding", np.int32)])


class State(NamedTuple):
    """A graph between two steps. A pair's ends are numbered ``2 * pair`` and ``2 * pair + 1``."""

    totals: Record
    nodes: Records
    pairs: Records
    ends: Records
    buckets: Codes
    touched_nodes: Codes
    touched_pairs: Codes


@kernel
def replay(state: State, table: EventTable, verdicts: Bytes, net: EventTable) -> None:
    """Apply the steps, and fill in the verdict on each row and the steps in net form."""
    totals = state.totals
    totals.rows_out = 0
    for step in range(len(table.offsets) - 1):
        first, stop = table.offsets[step], table.offsets[step + 1]
        for row in range(first, stop):
            verdicts[row] = _apply(state, table.event[row], table.source[row], table.target[row])
        if totals.touched_nodes + totals.touched_pairs:
            _settle(state, net)
        for row in range(first, stop):
            if table.event[row] == CONTACT:
                source, target = _oriented(totals, table.source[row], table.target[row])
                _emit(totals, net, CONTACT, source, target)
        net.offsets[step + 1] = totals.rows_out


@kernel
def rehash(pairs: Records, buckets: Codes) -> None:
    """Enter the pairs in use into empty buckets."""
    for pair in range(len(pairs)):
        entry = pairs[pair]
        if entry.copies:
            bucket = _bucket(buckets, entry.source, entry.target)
            entry.chain, buckets[bucket] = buckets[bucket], pair


@inline
def _apply(state: State, event: int, source: int, target: int) -> int:
    if event == CONTACT:
        for node in (source, target):
            # A node that is brought in needs no row, and one that has just left stays after all.
            entry = state.nodes[node]
            if not entry.present:
                entry.present = entry.before = True
        return 0
    if event == ADD_NODE:
        return 0 if _set_present(state, source, True) else CONTRADICTS
    if event == REMOVE_NODE:
        end = state.nodes[source].first_end
        while end:
            _set_copies(state, end >> 1, 0)
            end = state.ends[end].following
        return 0 if _set_present(state, source, False) else CONTRADICTS
    low, high = _oriented(state.totals, source, target)
    bucket = _bucket(state.buckets, low, high)
    pair = np.int64(state.buckets[bucket])
    while pair and (state.pairs[pair].source != low or state.pairs[pair].target != high):
        pair = np.int64(state.pairs[pair].chain)
    copies = state.pairs[pair].copies
    if event == REMOVE_EDGE:
        if copies == 0:
            return CONTRADICTS
        _set_copies(state, int(pair), copies - 1)
        return 0
    if copies and not state.totals.multigraph:
        return CONTRADICTS
    _set_copies(state, int(pair) or _open_pair(state, bucket, low, high), copies + 1)
    verdict = BRINGS_SOURCE * _set_present(state, source, True)
    return verdict + BRINGS_TARGET * _set_present(state, target, True)


@routine
def _settle(state: State, net: EventTable) -> None:
    """Write the step's net changes, and release the pairs that it left without an edge."""
    totals = state.totals
    for index in range(totals.touched_pairs):
        pair = state.pairs[state.touched_pairs[index]]
        if state.nodes[pair.source].present and state.nodes[pair.target].present:
            for _ in range(pair.before - pair.copies):
                _emit(totals, net, REMOVE_EDGE, pair.source, pair.target)
    for arriving in range(2):
        for index in range(totals.touched_nodes):
            node = state.nodes[state.touched_nodes[index]]
            if node.present != node.before and node.present == arriving:
                event = ADD_NODE if arriving else REMOVE_NODE
                _emit(totals, net, event, state.touched_nodes[index], NO_NODE)
                node.before = node.present
            node.touched = False
    for index in range(totals.touched_pairs):
        pair = state.pairs[state.touched_pairs[index]]
        for _ in range(pair.copies - pair.before):
            _emit(totals, net, ADD_EDGE, pair.source, pair.target)
        totals.edges += pair.copies - pair.before
        pair.before, pair.touched = pair.copies, 0
        if pair.copies == 0:
            _release_pair(state, state.touched_pairs[index])
    totals.touched_nodes = totals.touched_pairs = 0


@inline
def _oriented(totals: Record, source: int, target: int) -> tuple[int, int]:
    return (source, target) if totals.directed or source <= target else (target, source)


@inline
def _bucket(buckets: Codes, source: int, target: int) -> int:
    key = np.uint64(source) << np.uint64(32) | np.uint64(target)
    mixed = (key ^ key >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
    return int(np.int64(mixed) * len(buckets) >> 32)


@inline
def _emit(totals: Record, net: EventTable, event: int, source: int, target: int) -> None:
    row = totals.rows_out
    net.event[row], net.source[row], net.target[row] = event, source, target
    totals.rows_out = row + 1


@inline
def _set_present(state: State, node: int, present: bool) -> bool:
    """Returns whether that was a change."""
    entry = state.nodes[node]
    if entry.present == present:
        return False
    entry.present = present
    if not entry.touched:
        entry.touched = True
        state.touched_nodes[state.totals.touched_nodes] = node
        state.totals.touched_nodes += 1
    return True


@inline
def _set_copies(state: State, pair: int, copies: int) -> None:
    entry = state.pairs[pair]
    entry.copies = copies
    if not entry.touched:
        entry.touched = 1
        state.touched_pairs[state.totals.touched_pairs] = pair
        state.totals.touched_pairs += 1


@inline
def _open_pair(state: State, bucket: int, source: int, target: int) -> int:
    totals = state.totals
    pair = int(totals.free_pair)
    if pair:
        totals.free_pair = state.pairs[pair].chain
    else:
        totals.pairs_used += 1
        pair = totals.pairs_used
    entry = state.pairs[pair]
    entry.source, entry.target = source, target
    entry.chain, state.buckets[bucket] = state.buckets[bucket], pair
    for side in range(2):
        node, end = state.nodes[target if side else source], 2 * pair + side
        state.ends[end].following, state.ends[end].preceding = node.first_end, 0
        state.ends[node.first_end].preceding = end
        node.first_end = end
    return pair


@inline
def _release_pair(state: State, pair: int) -> None:
    entry = state.pairs[pair]
    for side in range(2):
        end = state.ends[2 * pair + side]
        state.ends[end.following].preceding = end.preceding
        if end.preceding:
            state.ends[end.preceding].following = end.following
        else:
            state.nodes[entry.target if side else entry.source].first_end = end.following
    bucket = _bucket(state.buckets, entry.source, entry.target)
    earlier = state.buckets[bucket]
    if earlier == pair:
        state.buckets[bucket] = entry.chain
    else:
        while state.pairs[earlier].chain != pair:
            earlier = state.pairs[earlier].chain
        state.pairs[earlier].chain = entry.chain
    entry.chain, state.totals.free_pair = state.totals.free_pair, pair
