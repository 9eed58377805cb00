"""From steps of net change to a chain's moves, one after another.

The true order of a step's changes is unknown, and the file's order says nothing about it. They are
listed by kind and by their nodes' ranks, and then shuffled by a hash of the step. So any order of
the rows gives the same moves, whether the history comes whole or in pieces. A new node's edges to
the nodes before it are its links, and new nodes arrive in rank order.
"""

from typing import NamedTuple

import numpy as np

from nechain.engine.jit import inline, kernel
from nechain.engine.random import scramble
from nechain.history import table as events
from nechain.history.table import EventTable, run_starts, stable_order
from nechain.models.chain.moves import ADD_EDGE, ADD_NODE, MOVE_NAMES, SAME, Moves, blank_moves
from nechain.support.arrays import Codes, Flags, Ints


class Ordered(NamedTuple):
    """Step i is the moves ``offsets[i]:offsets[i + 1]``. An empty step is one `same` move."""

    moves: Moves
    offsets: Ints


def to_moves(
    table: EventTable, ranks: Codes, *, directed: bool, multigraph: bool, first_step: int = 0
) -> Ordered:
    """The moves of a table in net form without contacts. `ranks` orders the node codes."""
    room = len(table.event) + table.step_count
    moves, offsets = blank_moves(room, len(table.event)), np.zeros(table.step_count + 1, np.int64)
    is_late, owners = np.zeros(room, np.bool_), np.zeros(len(ranks), np.int64)
    repeats = _repeats(table) if multigraph else np.zeros(len(table.event), np.bool_)
    links = _split(table, ranks, directed, repeats, moves, offsets, is_late, owners)
    count = offsets[-1]
    if not directed:
        np.maximum(moves.links[:links], ~moves.links[:links], out=moves.links[:links])
    moves = Moves(
        moves.kind[:count], moves.first[:count], moves.second[:count], moves.links[:links]
    )
    several = np.flatnonzero(np.diff(offsets) > 1)
    if not len(several):
        return Ordered(moves, offsets)
    bounds = offsets[several[0] : several[-1] + 2]
    rows, order = slice(bounds[0], bounds[-1]), np.arange(count)
    steps = first_step + np.repeat(np.arange(several[0], several[-1] + 1), np.diff(bounds))
    part = moves.between(bounds[0], bounds[-1])
    order[rows] = bounds[0] + _shuffled(steps, part, is_late[rows], ranks, directed)
    return Ordered(moves.reordered(order), offsets)


def _shuffled(steps: Ints, moves: Moves, is_late: Flags, ranks: Codes, directed: bool) -> Ints:
    """An order for moves that only the steps' numbers, and how the ranks compare, decide."""
    kind, rank = moves.kind, ranks[moves.first].astype(np.int64)
    other = np.where(kind >= ADD_EDGE, ranks[moves.second * (kind >= ADD_EDGE)], rank)
    if not directed:
        rank, other = np.minimum(rank, other), np.maximum(rank, other)
    listed = stable_order(rank * len(ranks) + other)
    listed = listed[stable_order((steps * len(MOVE_NAMES) + kind)[listed])]
    keys = np.empty(len(steps), np.int64)
    _hash_places(steps, keys)
    by_key = np.argsort(keys | is_late[listed].astype(np.int64) << 62)
    order = listed[by_key[stable_order(steps[by_key])]]
    order[kind[order] == ADD_NODE] = listed[kind[listed] == ADD_NODE]
    return order


def _repeats(table: EventTable) -> Flags:
    """Whether each row is the same as an earlier one of its step."""
    columns = (table.target, table.source, table.event, table.row_steps())
    order, repeats = np.lexsort(columns), np.zeros(len(table.event), np.bool_)
    repeats[order] = ~np.any([run_starts(column[order]) for column in columns], axis=0)
    return repeats


@kernel
def _split(
    table: EventTable,
    ranks: Codes,
    directed: bool,
    repeats: Flags,
    moves: Moves,
    offsets: Ints,
    is_late: Flags,
    owners: Ints,
) -> int:
    """Fill in moves in the table's order. Returns the number of links.

    `owners` holds, for each node, one more than the number of the move that last added it.
    """
    move, link = 0, 0
    for step in range(len(table.offsets) - 1):
        start, rows = move, range(table.offsets[step], table.offsets[step + 1])
        if not directed and _took_one_node(table, repeats, moves, step, move, link):
            link, move = link + moves.second[move], move + 1
            offsets[step + 1] = move
            continue
        for row in rows:
            event, source, target = table.event[row], table.source[row], table.target[row]
            owner = _owner(table, ranks, owners, start, row)
            if owner >= 0 and source != target and not repeats[row]:
                moves.second[owners[owner] - 1] += 1
                continue
            kind = moves.kind[move] = event - events.ADD_NODE + ADD_NODE
            moves.first[move], moves.second[move] = source, max(target, 0)
            # An edge that needs a node of this step, yet is no link, goes after all the rest.
            is_late[move] = owner >= 0
            move += 1
            if kind == ADD_NODE:
                owners[source] = move
        if move == start:
            moves.kind[move], moves.first[move], moves.second[move] = SAME, 0, 0
            move += 1
        link = _gather_links(table, ranks, repeats, moves, owners, step, start, move, link)
        offsets[step + 1] = move
    return link


@inline
def _took_one_node(
    table: EventTable, repeats: Flags, moves: Moves, step: int, move: int, link: int
) -> bool:
    """The usual step, in one pass: an undirected node that leaves, or comes with its links."""
    first, stop = table.offsets[step], table.offsets[step + 1]
    if first == stop or table.event[first] > events.REMOVE_NODE:
        return False
    node = table.source[first]
    for row in range(first + 1, stop):
        source, target = table.source[row], table.target[row]
        is_link = table.event[row] == events.ADD_EDGE and (source == node) != (target == node)
        if not is_link or repeats[row]:
            return False
        moves.links[link + row - first - 1] = source ^ target ^ node
    moves.kind[move] = table.event[first] - events.ADD_NODE + ADD_NODE
    moves.first[move], moves.second[move] = node, stop - first - 1
    return True


@inline
def _gather_links(
    table: EventTable,
    ranks: Codes,
    repeats: Flags,
    moves: Moves,
    owners: Ints,
    step: int,
    start: int,
    stop: int,
    link: int,
) -> int:
    # Each new node's count becomes, for a while, the place of its next link.
    end = link
    for move in range(start, stop):
        if moves.kind[move] == ADD_NODE:
            moves.second[move], end = end - link, end + moves.second[move]
    for inward in range(2 if end > link else 0):
        for row in range(table.offsets[step], table.offsets[step + 1]):
            source, target = table.source[row], table.target[row]
            owner = _owner(table, ranks, owners, start, row)
            if (
                owner == (target if inward else source)
                and owner >= 0
                and source != target
                and not repeats[row]
            ):
                moves.links[link + moves.second[owners[owner] - 1]] = ~source if inward else target
                moves.second[owners[owner] - 1] += 1
    filled = 0
    for move in range(start, stop):
        if moves.kind[move] == ADD_NODE:
            moves.second[move], filled = moves.second[move] - filled, moves.second[move]
    return end


@inline
def _owner(table: EventTable, ranks: Codes, owners: Ints, start: int, row: int) -> int:
    """The end of an added edge that arrives last in this step, or -1 if both were there."""
    if table.event[row] != events.ADD_EDGE:
        return -1
    source, target = table.source[row], table.target[row]
    if owners[source] > start and (owners[target] <= start or ranks[source] > ranks[target]):
        return int(source)
    return int(target) if owners[target] > start else -1


@kernel
def _hash_places(steps: Ints, hashes: Ints) -> None:
    """62 bits for each of some rising step numbers, from it and its place among its equals."""
    place = 0
    for row in range(len(steps)):
        place = place + 1 if row and steps[row] == steps[row - 1] else 0
        word = scramble(scramble(np.uint64(steps[row])) ^ np.uint64(place))
        hashes[row] = word >> np.uint64(2)
