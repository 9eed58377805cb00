"""The kernel that applies events to a state: it judges each row, and finds each step's net change.

Pairs are numbered from 1 as they are opened, and found through a chained hash table. A node that
leaves just notes the latest number, which makes all its pairs stale; the caller sweeps them out now
and then. Only a node that returns within the same step has to go through the list of its pairs.
"""

from typing import NamedTuple

import numpy as np

from nechain.engine.jit import inline, kernel, routine
from nechain.engine.prefetch import prefetch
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
_UNLISTED = -1
_ROWS_AHEAD = 16

TOTALS = np.dtype(
    [(name, np.int64) for name in ("pairs_used", "rows_out", "touched_nodes", "touched_pairs")]
    + [(name, np.bool_) for name in ("directed", "multigraph")]
)
# `before` is the value at the start of the step; `touched` says that the step has listed the entry.
NODE = np.dtype(
    [(name, np.int32) for name in ("first_pair", "stale_up_to")]
    + [(name, np.bool_) for name in ("present", "before", "touched")],
    align=True,
)
PAIR = np.dtype(
    [(name, np.int32) for name in ("source", "target", "copies", "before", "touched")]
    + [(name, np.int32) for name in ("next_in_bucket", "next_of_source", "next_of_target")]
)


class State(NamedTuple):
    """A graph between two steps."""

    totals: Record
    nodes: Records
    pairs: Records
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
            _look_ahead(state, table, row)
            verdicts[row] = _apply(state, table.event[row], table.source[row], table.target[row])
        if totals.touched_nodes + totals.touched_pairs:
            _settle(state, net)
        for row in range(first, stop):
            if table.event[row] == CONTACT:
                source, target = _oriented(totals, table.source[row], table.target[row])
                _emit(totals, net, CONTACT, source, target)
        net.offsets[step + 1] = totals.rows_out


@kernel
def link_pairs(state: State) -> None:
    """Enter the pairs in use into empty buckets and lists."""
    for pair in range(1, state.totals.pairs_used + 1):
        later = state.pairs[min(pair + _ROWS_AHEAD, state.totals.pairs_used)]
        _fetch_ends(state, later.source, later.target)
        _hash(state, pair)
        _list(state, pair)


@inline
def _look_ahead(state: State, table: EventTable, row: int) -> None:
    """Start to fetch the nodes and the bucket of a later row, and the pair of a nearer one."""
    for ahead in (2 * _ROWS_AHEAD, _ROWS_AHEAD):
        if row + ahead < len(table.event) and table.target[row + ahead] != NO_NODE:
            low, high = _oriented(
                state.totals, table.source[row + ahead], table.target[row + ahead]
            )
            if ahead == _ROWS_AHEAD:
                prefetch(state.pairs, state.buckets[_bucket(state.buckets, low, high)])
            else:
                _fetch_ends(state, low, high)


@inline
def _fetch_ends(state: State, source: int, target: int) -> None:
    prefetch(state.buckets, _bucket(state.buckets, source, target))
    prefetch(state.nodes, source)
    prefetch(state.nodes, target)


@inline
def _apply(state: State, event: int, source: int, target: int) -> int:
    if event == REMOVE_NODE:
        if not state.nodes[source].present:
            return CONTRADICTS
        _set_present(state, source, False)
        return 0
    verdict = 0
    for side in range(1 if event == ADD_NODE else 2):
        node = target if side else source
        if not state.nodes[node].present:
            if event == REMOVE_EDGE:
                return CONTRADICTS
            _bring(state, node)
            verdict += BRINGS_TARGET if side else BRINGS_SOURCE
            # A node that a contact brings in needs no row, and one that has just left stays.
            state.nodes[node].before |= event == CONTACT
    if event in (ADD_NODE, CONTACT):
        return 0 if verdict or event == CONTACT else CONTRADICTS
    low, high = _oriented(state.totals, source, target)
    pair = _find(state, low, high)
    copies = state.pairs[pair].copies
    if copies == 0 if event == REMOVE_EDGE else copies > 0 and not state.totals.multigraph:
        return CONTRADICTS
    if pair == 0:
        pair = state.totals.pairs_used = state.totals.pairs_used + 1
        state.pairs[pair].source, state.pairs[pair].target = low, high
        _hash(state, pair)
    _list(state, pair)
    _set_copies(state, pair, copies + (1 if event == ADD_EDGE else -1))
    return verdict


@routine
def _settle(state: State, net: EventTable) -> None:
    """Write the step's net changes, and make them the state."""
    totals = state.totals
    for index in range(totals.touched_pairs):
        pair = state.pairs[state.touched_pairs[index]]
        if not (state.nodes[pair.source].present and state.nodes[pair.target].present):
            pair.before = pair.copies = 0
        for _ in range(pair.before - pair.copies):
            _emit(totals, net, REMOVE_EDGE, pair.source, pair.target)
    for index in range(totals.touched_nodes):
        node = state.nodes[state.touched_nodes[index]]
        if not node.present:
            node.first_pair, node.stale_up_to = 0, totals.pairs_used
            if node.before:
                _emit(totals, net, REMOVE_NODE, state.touched_nodes[index], NO_NODE)
    for index in range(totals.touched_nodes):
        node = state.nodes[state.touched_nodes[index]]
        if node.present and not node.before:
            _emit(totals, net, ADD_NODE, state.touched_nodes[index], NO_NODE)
        node.before, node.touched = node.present, False
    for index in range(totals.touched_pairs):
        pair = state.pairs[state.touched_pairs[index]]
        for _ in range(pair.copies - pair.before):
            _emit(totals, net, ADD_EDGE, pair.source, pair.target)
        pair.before, pair.touched = pair.copies, 0
    totals.touched_nodes = totals.touched_pairs = 0


@routine
def _bring(state: State, node: int) -> None:
    """Make an absent node present, without any edge that it had earlier in the step."""
    _set_present(state, node, True)
    pair, state.nodes[node].first_pair = state.nodes[node].first_pair, 0
    while pair:
        entry = state.pairs[pair]
        if not _is_stale(state, pair):
            _set_copies(state, pair, 0)
        if entry.source == node:
            pair, entry.next_of_source = entry.next_of_source, _UNLISTED
        else:
            pair, entry.next_of_target = entry.next_of_target, _UNLISTED


@inline
def _find(state: State, source: int, target: int) -> int:
    """The number of a pair, or 0. A stale one is taken out of its bucket."""
    bucket = _bucket(state.buckets, source, target)
    earlier, pair = 0, state.buckets[bucket]
    while pair and (state.pairs[pair].source != source or state.pairs[pair].target != target):
        earlier, pair = pair, state.pairs[pair].next_in_bucket
    if pair == 0 or not _is_stale(state, pair):
        return int(pair)
    if earlier:
        state.pairs[earlier].next_in_bucket = state.pairs[pair].next_in_bucket
    else:
        state.buckets[bucket] = state.pairs[pair].next_in_bucket
    return 0


@inline
def _is_stale(state: State, pair: int) -> bool:
    source, target = state.nodes[state.pairs[pair].source], state.nodes[state.pairs[pair].target]
    return bool(pair <= max(source.stale_up_to, target.stale_up_to))


@inline
def _hash(state: State, pair: int) -> None:
    entry = state.pairs[pair]
    bucket = _bucket(state.buckets, entry.source, entry.target)
    entry.next_in_bucket, state.buckets[bucket] = state.buckets[bucket], pair
    entry.next_of_source = entry.next_of_target = _UNLISTED


@inline
def _list(state: State, pair: int) -> None:
    """Put a pair in the lists of its ends, unless it is there."""
    entry = state.pairs[pair]
    source, target = state.nodes[entry.source], state.nodes[entry.target]
    if entry.next_of_source == _UNLISTED:
        entry.next_of_source, source.first_pair = source.first_pair, pair
    if entry.next_of_target == _UNLISTED and entry.target != entry.source:
        entry.next_of_target, target.first_pair = target.first_pair, pair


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
def _set_present(state: State, node: int, present: bool) -> None:
    entry = state.nodes[node]
    entry.present = present
    if not entry.touched:
        entry.touched = True
        state.touched_nodes[state.totals.touched_nodes] = node
        state.totals.touched_nodes += 1


@inline
def _set_copies(state: State, pair: int, copies: int) -> None:
    entry = state.pairs[pair]
    entry.copies = copies
    if not entry.touched:
        entry.touched = 1
        state.touched_pairs[state.totals.touched_pairs] = pair
        state.totals.touched_pairs += 1
