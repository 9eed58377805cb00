"""Triangle counts and clustering coefficients over time, by offline incremental counting.

The end of each link is known when it starts. So a triangle is found once, among the common
neighbours of its last link's ends, and lasts until the first of its three links ends. Each entry of
an adjacency list holds its expiry, and is dropped when a scan finds it expired. Finding common
neighbours costs O(the smaller degree), since a far longer list is probed by hashing.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nechain.engine.jit import inline, kernel, routine
from nechain.engine.simd import prefetch
from nechain.history.events import inverse, stable_order
from nechain.history.spans import Spans
from nechain.support import progress
from nechain.support.arrays import Floats, Ints, Record, Records, record, records

_TOTALS = np.dtype([("marked", np.int64), ("work", np.int64), ("clustering", np.int64)])
# A node is a neighbour of the node `marked_by` until `marked_until`.
_NODE = np.dtype(
    [
        ("start", np.int64),
        ("room", np.int32),
        ("length", np.int32),
        ("hashed", np.int32),
        ("last_until", np.int32),
        ("marked_by", np.int32),
        ("marked_until", np.int32),
    ],
    align=True,
)
_NEIGHBOUR = np.dtype([("node", np.int32), ("until", np.int32)])
_LOCAL = np.dtype([("triangles", np.int64), ("degree", np.int64), ("clustering", np.int64)])
_WORK_PER_CALL = 20_000_000
_LINKS_AHEAD = 8


class _Lists(NamedTuple):
    totals: Record
    nodes: Records
    listed: Records  # by a node's start plus a place
    hashed: Records  # the same with twice the room; written only for nodes that are probed
    common: Records  # what `_meet` found


def count(links: Spans, step_count: int) -> Ints:
    """The triangles after each step, given simple undirected links in order of start."""
    lists, change = _empty_lists(links), np.zeros(step_count + 1, np.int64)
    _run(len(links.start), lambda first: _close_triangles(lists, links, first, change))
    return change[:-1].cumsum()


def sum_clustering(links: Spans, step_count: int) -> Floats:
    """The sum over nodes of 2 T / (d (d - 1)) after each step, for T triangles and degree d."""
    order, offsets = _in_time_order(links, step_count)
    moments = inverse(order)
    order = order[: offsets[-1]] % max(len(links.start), 1)
    # Each start and end has a moment of its own; an end is a link that lasts until that moment.
    changes = Spans(links.source[order], links.target[order], np.arange(len(order)), moments[order])
    lists, local = _empty_lists(links), records(links.node_count, _LOCAL)
    # Sums of whole numbers do not drift, so equal graphs get equal values.
    scale = 2.0 ** min(52, 62 - links.node_count.bit_length())
    sums = np.zeros(len(order) + 1, np.int64)
    _run(len(order), lambda first: _follow_clustering(lists, changes, first, local, scale, sums))
    totals: Floats = sums[offsets[1:]] / scale
    return totals


def _in_time_order(spans: Spans, step_count: int) -> tuple[Ints, Ints]:
    """The spans' ends (numbered first) and starts by step, and each step's offset among them."""
    steps = np.concatenate([spans.end, spans.start])
    sizes = np.bincount(steps, minlength=step_count)[:step_count]
    return stable_order(steps), np.append(0, sizes.cumsum())


def _empty_lists(links: Spans) -> _Lists:
    room = np.bincount(links.source, minlength=links.node_count)
    room += np.bincount(links.target, minlength=links.node_count)
    nodes = records(len(room), _NODE)
    nodes["room"], nodes["start"] = room, room.cumsum() - room
    sizes = (2 * len(links.start), 4 * len(links.start), int(room.max(initial=0)))
    return _Lists(record(_TOTALS, marked=-1), nodes, *(records(size, _NEIGHBOUR) for size in sizes))


def _run(length: int, resume: Callable[[int], int]) -> None:
    with progress.task("Tracking triangles", length) as advance:
        done = 0
        while done < length:
            reached = resume(done)
            advance(reached - done)
            done = reached


@kernel
def _close_triangles(lists: _Lists, links: Spans, first: int, change: Ints) -> int:
    lists.totals.work = 0
    for link in range(first, len(links.start)):
        if lists.totals.work > _WORK_PER_CALL:
            return link
        _look_ahead(lists, links, link)
        now, until = links.start[link], links.end[link]
        found = _meet(lists, links.source[link], links.target[link], now, until)
        change[now] += found
        for index in range(found):
            change[min(until, lists.common[index].until)] -= 1
    return len(links.start)


@kernel
def _follow_clustering(
    lists: _Lists, changes: Spans, first: int, local: Records, scale: float, sums: Ints
) -> int:
    lists.totals.work = 0
    for now in range(first, len(changes.start)):
        if lists.totals.work > _WORK_PER_CALL:
            return now
        _look_ahead(lists, changes, now)
        later = min(now + _LINKS_AHEAD, len(changes.start) - 1)
        prefetch(local, changes.source[later])
        prefetch(local, changes.target[later])
        source, target, until = changes.source[now], changes.target[now], changes.end[now]
        found, sign = _meet(lists, source, target, now, until), 1 if until > now else -1
        total = sums[now]
        for index in range(found):
            total += _adjust(local[lists.common[index].node], sign, 0, scale)
        total += _adjust(local[source], sign * found, sign, scale)
        sums[now + 1] = total + _adjust(local[target], sign * found, sign, scale)
    return len(changes.start)


@inline
def _look_ahead(lists: _Lists, links: Spans, link: int) -> None:
    """Start to fetch the ends of a later link, and the lists of a nearer one's."""
    if link + 2 * _LINKS_AHEAD < len(links.start):
        for ends in (links.source, links.target):
            prefetch(lists.nodes, ends[link + 2 * _LINKS_AHEAD])
            prefetch(lists.listed, lists.nodes[ends[link + _LINKS_AHEAD]].start)


@inline
def _adjust(node: Record, triangles: int, degree: int, scale: float) -> int:
    """Change a node's counts, and return the change in its scaled coefficient."""
    node.triangles += triangles
    node.degree += degree
    before, pairs = node.clustering, max(node.degree * (node.degree - 1) // 2, 1)
    node.clustering = int(node.triangles / pairs * scale + 0.5)
    return int(node.clustering - before)


@routine
def _meet(lists: _Lists, source: int, target: int, now: int, until: int) -> int:
    """Find the common neighbours of two nodes, then link the two until then. Returns how many."""
    totals, nodes = lists.totals, lists.nodes
    for node in (source, target):
        nodes[node].length *= nodes[node].last_until > now
    if nodes[source].length > nodes[target].length:
        few, many = target, source
    else:
        few, many = source, target
    found = 0
    if nodes[many].length > 8 * nodes[few].length + 32:
        found = _probe(lists, few, many, now)
    elif nodes[few].length:
        # Links that start together often share their source, whose marks then serve them all.
        if totals.marked != source and totals.marked != target:
            totals.marked = source
            for place in range(nodes[source].start, _drop_expired(lists, source, now)):
                _mark(nodes[lists.listed[place].node], source, lists.listed[place].until)
        other = source if totals.marked == target else target
        for place in range(nodes[other].start, _drop_expired(lists, other, now)):
            neighbour = lists.listed[place]
            marks = nodes[neighbour.node]
            _put(lists.common[found], neighbour.node, min(neighbour.until, marks.marked_until))
            found += (marks.marked_by == totals.marked) & (marks.marked_until > now)
    for side in range(2 if until > now else 0):
        near, far = (target, source) if side else (source, target)
        entry = nodes[near]
        _put(lists.listed[entry.start + entry.length], far, until)
        entry.length, entry.last_until = entry.length + 1, max(entry.last_until, until)
        if entry.hashed:
            _put(lists.hashed[_slot(lists, entry, far)], far, until)
        if totals.marked == near:
            _mark(nodes[far], near, until)
    totals.work += 20
    return found


@inline
def _probe(lists: _Lists, few: int, many: int, now: int) -> int:
    hub, found = lists.nodes[many], 0
    if not hub.hashed:
        hub.hashed = 1
        for place in range(hub.start, hub.start + hub.length):
            neighbour = lists.listed[place]
            _put(lists.hashed[_slot(lists, hub, neighbour.node)], neighbour.node, neighbour.until)
    for place in range(lists.nodes[few].start, _drop_expired(lists, few, now)):
        neighbour = lists.listed[place]
        until = lists.hashed[_slot(lists, hub, neighbour.node)].until
        _put(lists.common[found], neighbour.node, min(neighbour.until, until))
        found += until > now
    return found


@inline
def _drop_expired(lists: _Lists, node: int, now: int) -> int:
    """Returns where the node's list now ends."""
    entry = lists.nodes[node]
    end = int(entry.start)
    for place in range(entry.start, entry.start + entry.length):
        neighbour, until = lists.listed[place].node, lists.listed[place].until
        _put(lists.listed[end], neighbour, until)
        end += until > now
    lists.totals.work += entry.length
    entry.length = end - entry.start
    return end


@inline
def _slot(lists: _Lists, hub: Record, node: int) -> int:
    """Where a hub's hash table holds a neighbour, or would. An empty slot holds until 0."""
    first, size = 2 * hub.start, 2 * np.int64(hub.room)
    slot = first + ((np.int64(node) * 0x9E3779B1 & 0xFFFFFFFF) * size >> 32)
    while lists.hashed[slot].until and lists.hashed[slot].node != node:
        slot = slot + 1 if slot + 1 < first + size else first
    return int(slot)


@inline
def _put(entry: Record, node: int, until: int) -> None:
    entry.node, entry.until = node, until


@inline
def _mark(entry: Record, by: int, until: int) -> None:
    entry.marked_by, entry.marked_until = by, until
