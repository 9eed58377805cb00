"""A history as a chain sees it: a start graph, and then one transition after another.

The true order of a step's changes is unknown, and the file's order says nothing about it. They are
listed by kind and by their nodes' ranks, and then shuffled by a hash of the step. So any order of
the rows gives the same transitions, whether the history comes whole or in pieces. A new node's
edges to the nodes before it are its links, and new nodes arrive in rank order.

The shuffle knows nothing of any chain, so it may pass through a size that a chain rules out.
`within_bounds` then lets the step's arrivals and departures change places.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from nechain.engine.jit import inline, kernel
from nechain.engine.random import scramble
from nechain.history import events
from nechain.history.events import EventTable, inverse, run_starts, stable_order
from nechain.history.history import History
from nechain.history.times import Times
from nechain.models.chain.definition import PhasedDefinition
from nechain.models.chain.schedule import Schedule
from nechain.models.chain.simulated import Simulated
from nechain.models.chain.transitions import (
    ADD_EDGE,
    ADD_NODE,
    REMOVE_NODE,
    SAME,
    TRANSITION_NAMES,
    Transitions,
    blank_transitions,
)
from nechain.support.arrays import Bytes, Codes, Flags, Floats, Ints
from nechain.support.errors import InputError


@dataclass(frozen=True, eq=False)
class Replay:
    """The first step is the start graph. Contacts count as edges with a lifetime."""

    history: History
    opening: Transitions
    transitions: Transitions
    # Batch i is the transitions offsets[i]:offsets[i + 1], whose order is unknown, and is made at
    # batch_times[i]. Both are None if every step of the history is known to be one transition.
    offsets: Ints | None = None
    batch_times: Times | None = None

    @classmethod
    def of(cls, history: History, first_step: int = 0) -> Replay:
        """Put a history's changes in order. A piece of a longer one gives its first step."""
        if isinstance(history.content, Simulated):
            return cls(history, history.content.opening, history.content.transitions)
        if not len(history.times):
            raise InputError("the history has no steps")
        changes = history.as_changes().net()
        ranks = label_ranks(history.labels)
        shape = {"directed": history.directed, "multigraph": history.multigraph}
        transitions, offsets = to_transitions(changes.table, ranks, first_step=first_step, **shape)
        opening, rest = (
            transitions.between(0, offsets[1]),
            transitions.between(offsets[1], offsets[-1]),
        )
        return cls(history, opening, rest, offsets[1:] - offsets[1], changes.times[1:])

    def under(self, timeline: PhasedDefinition, earlier_size: int = 0) -> Replay:
        """This replay within a chain's bounds. `earlier_size` nodes precede its start graph."""
        if self.offsets is None or self.batch_times is None:
            return self
        size = earlier_size + self.start_size
        ordered = within_bounds_of(timeline, self.transitions, self.offsets, size, self.batch_times)
        return self if ordered is self.transitions else replace(self, transitions=ordered)

    @property
    def start_size(self) -> int:
        """The number of nodes in the start graph."""
        return int(np.count_nonzero(self.opening.kind == ADD_NODE))

    @property
    def is_net_change(self) -> bool:
        """Whether some step holds several transitions, so that their order is an assumption."""
        return self.offsets is not None and len(self.offsets) - 1 < len(self.transitions.kind)

    @cached_property
    def times(self) -> Times:
        """The time of each transition."""
        if self.offsets is None or self.batch_times is None:
            return self.history.times[1:]
        return np.repeat(self.batch_times, np.diff(self.offsets))

    @cached_property
    def sizes(self) -> Ints:
        """The number of nodes before each transition."""
        return self.transitions.sizes_before(self.start_size)

    def by_step(self, by_transition: Floats) -> Floats:
        """Sums over each step after the first. An expiry counts with the next step."""
        if self.offsets is None:
            return by_transition
        steps = np.searchsorted(self.history.times[1:], self.times)
        return np.bincount(steps, by_transition, len(self.history.times) - 1).astype(np.float64)

    @cached_property
    def order_bits(self) -> Floats:
        """By transition: its share of the bits that only state the order within its batch.

        A batch of k transitions, j of them arrivals, has k! / j! orders: the order of arrivals is
        what tells them apart.
        """
        if self.offsets is None or not self.is_net_change:
            return np.zeros(len(self.transitions.kind))
        counts = np.diff(self.offsets)
        arrivals = np.add.reduceat(
            self.transitions.kind == ADD_NODE, self.offsets[:-1], dtype=np.int64
        )
        log_factorials = np.cumsum(np.log(np.arange(counts.max() + 1).clip(1))) / math.log(2)
        return np.repeat((log_factorials[counts] - log_factorials[arrivals]) / counts, counts)


def label_ranks(labels: pl.Series) -> Codes:
    """Each label's place by length and then by text, which is numeric order for whole numbers."""
    text = pl.col("label")
    frame = pl.DataFrame({"label": labels.cast(pl.String)})
    order = frame.select(pl.arg_sort_by(text.str.len_bytes(), text)).to_series().to_numpy()
    return inverse(order).astype(np.int32)


class Ordered(NamedTuple):
    """Step i has the transitions ``offsets[i]:offsets[i + 1]``; an empty step has one `same`."""

    transitions: Transitions
    offsets: Ints


def to_transitions(
    table: EventTable, ranks: Codes, *, directed: bool, multigraph: bool, first_step: int = 0
) -> Ordered:
    """The transitions of a table in net form without contacts. `ranks` orders the node codes."""
    room = len(table.event) + table.step_count
    transitions, offsets = (
        blank_transitions(room, len(table.event)),
        np.zeros(table.step_count + 1, np.int64),
    )
    is_late, owners = np.zeros(room, np.bool_), np.zeros(len(ranks), np.int64)
    repeats = _repeats(table) if multigraph else np.zeros(len(table.event), np.bool_)
    links = _split(table, ranks, directed, repeats, transitions, offsets, is_late, owners)
    count = offsets[-1]
    if not directed:
        np.maximum(
            transitions.links[:links], ~transitions.links[:links], out=transitions.links[:links]
        )
    transitions = Transitions(
        transitions.kind[:count],
        transitions.first[:count],
        transitions.second[:count],
        transitions.links[:links],
    )
    several = np.flatnonzero(np.diff(offsets) > 1)
    if not len(several):
        return Ordered(transitions, offsets)
    bounds = offsets[several[0] : several[-1] + 2]
    rows, order = slice(bounds[0], bounds[-1]), np.arange(count)
    steps = first_step + np.repeat(np.arange(several[0], several[-1] + 1), np.diff(bounds))
    part = transitions.between(bounds[0], bounds[-1])
    order[rows] = bounds[0] + _shuffled(steps, part, is_late[rows], ranks, directed)
    return Ordered(transitions.reordered(order), offsets)


def within_bounds(
    transitions: Transitions, offsets: Ints, size: int, resizes: Flags, steps: Ints | None = None
) -> Transitions:
    """The transitions, from a graph of `size` nodes, in an order that `Schedule.resizes` allows.

    Only the given `steps` are reordered, by default all. An order that is allowed stays as it is.
    """
    steps = np.arange(len(offsets) - 1) if steps is None else steps
    steps = steps[np.diff(offsets)[steps] > 1]
    if not len(steps):
        return transitions
    order, sizes = np.arange(len(transitions.kind)), transitions.sizes_before(size)
    _keep_bounds(transitions.kind, sizes, offsets, steps, resizes, order)
    return transitions if (np.diff(order) == 1).all() else transitions.reordered(order)


def within_bounds_of(
    timeline: PhasedDefinition, transitions: Transitions, offsets: Ints, size: int, times: Times
) -> Transitions:
    """The same, under the schedule that is in force at each step's time."""
    if len(offsets) - 1 == len(transitions.kind):
        return transitions
    phases = timeline.phase_at(times)
    for phase in np.unique(phases).tolist():
        if isinstance(schedule := timeline.phases[phase].schedule, Schedule):
            steps = np.flatnonzero(phases == phase)
            transitions = within_bounds(transitions, offsets, size, schedule.resizes, steps)
    return transitions


@kernel
def _keep_bounds(
    kind: Bytes, sizes: Ints, offsets: Ints, steps: Ints, resizes: Flags, order: Ints
) -> None:
    """Give each place of an arrival or a departure the earliest of either that is allowed there."""
    last = len(resizes) - 1
    for step in steps:
        start, stop = offsets[step], offsets[step + 1]
        size, arrival, departure = sizes[start], start, start
        end = sizes[stop - 1] + int(kind[stop - 1] == ADD_NODE) - int(kind[stop - 1] == REMOVE_NODE)
        for place in range(start, stop):
            if kind[place] != ADD_NODE and kind[place] != REMOVE_NODE:
                continue
            while arrival < stop and kind[arrival] != ADD_NODE:
                arrival += 1
            while departure < stop and kind[departure] != REMOVE_NODE:
                departure += 1
            adds = arrival < departure
            if max(arrival, departure) < stop:
                # A move away from the step's final size also needs a way back.
                above, here, below = min(size + 1, last), min(size, last), min(size - 1, last)
                can_add = resizes[here, 0] and (size < end or resizes[above, 1])
                can_remove = resizes[here, 1] and (size > end or resizes[below, 0])
                adds = adds if can_add == can_remove else can_add
            if adds:
                order[place], arrival, size = arrival, arrival + 1, size + 1
            else:
                order[place], departure, size = departure, departure + 1, size - 1


def _shuffled(
    steps: Ints, transitions: Transitions, is_late: Flags, ranks: Codes, directed: bool
) -> Ints:
    """An order for transitions that only the steps' numbers, and how the ranks compare, decide."""
    kind, rank = transitions.kind, ranks[transitions.first].astype(np.int64)
    other = np.where(kind >= ADD_EDGE, ranks[transitions.second * (kind >= ADD_EDGE)], rank)
    if not directed:
        rank, other = np.minimum(rank, other), np.maximum(rank, other)
    listed = stable_order(rank * len(ranks) + other)
    listed = listed[stable_order((steps * len(TRANSITION_NAMES) + kind)[listed])]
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
    transitions: Transitions,
    offsets: Ints,
    is_late: Flags,
    owners: Ints,
) -> int:
    """Fill in transitions in the table's order. Returns the number of links.

    `owners` holds, for each node, one more than the number of the transition that last added it.
    """
    transition, link = 0, 0
    for step in range(len(table.offsets) - 1):
        start, rows = transition, range(table.offsets[step], table.offsets[step + 1])
        if not directed and _took_one_node(table, repeats, transitions, step, transition, link):
            link, transition = link + transitions.second[transition], transition + 1
            offsets[step + 1] = transition
            continue
        for row in rows:
            event, source, target = table.event[row], table.source[row], table.target[row]
            owner = _owner(table, ranks, owners, start, row)
            if owner >= 0 and source != target and not repeats[row]:
                transitions.second[owners[owner] - 1] += 1
                continue
            kind = transitions.kind[transition] = event - events.ADD_NODE + ADD_NODE
            transitions.first[transition], transitions.second[transition] = source, max(target, 0)
            # An edge that needs a node of this step, yet is no link, goes after all the rest.
            is_late[transition] = owner >= 0
            transition += 1
            if kind == ADD_NODE:
                owners[source] = transition
        if transition == start:
            (
                transitions.kind[transition],
                transitions.first[transition],
                transitions.second[transition],
            ) = SAME, 0, 0
            transition += 1
        link = _gather_links(
            table, ranks, repeats, transitions, owners, step, start, transition, link
        )
        offsets[step + 1] = transition
    return link


@inline
def _took_one_node(
    table: EventTable,
    repeats: Flags,
    transitions: Transitions,
    step: int,
    transition: int,
    link: int,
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
        transitions.links[link + row - first - 1] = source ^ target ^ node
    transitions.kind[transition] = table.event[first] - events.ADD_NODE + ADD_NODE
    transitions.first[transition], transitions.second[transition] = node, stop - first - 1
    return True


@inline
def _gather_links(
    table: EventTable,
    ranks: Codes,
    repeats: Flags,
    transitions: Transitions,
    owners: Ints,
    step: int,
    start: int,
    stop: int,
    link: int,
) -> int:
    # Each new node's count becomes, for a while, the place of its next link.
    end = link
    for transition in range(start, stop):
        if transitions.kind[transition] == ADD_NODE:
            transitions.second[transition], end = end - link, end + transitions.second[transition]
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
                transitions.links[link + transitions.second[owners[owner] - 1]] = (
                    ~source if inward else target
                )
                transitions.second[owners[owner] - 1] += 1
    filled = 0
    for transition in range(start, stop):
        if transitions.kind[transition] == ADD_NODE:
            transitions.second[transition], filled = (
                transitions.second[transition] - filled,
                transitions.second[transition],
            )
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
