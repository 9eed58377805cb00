"""One or more histories as a single run of transitions, with the facts that a fit needs of each."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nechain.history.content import Stored
from nechain.history.events import run_starts
from nechain.history.history import History
from nechain.history.shaping import TimeRange
from nechain.models.chain.definition import ChainDefinition, PhasedDefinition, as_numbers
from nechain.models.chain.kernel.loop import PART_NAMES
from nechain.models.chain.replay import Replay, within_bounds
from nechain.models.chain.scoring import transition_bits
from nechain.models.chain.transitions import ADD_EDGE, ADD_NODE, REMOVE_NODE, to_table
from nechain.support.arrays import Bytes, Flags, Floats, Ints
from nechain.support.errors import InputError


class Observations:
    """Every array is by transition. A fit is to those that a mask, `counted`, selects."""

    def __init__(
        self,
        histories: Sequence[History],
        holes: Sequence[TimeRange] = (),
        n_max: int | None = None,
    ) -> None:
        if not histories or not all(isinstance(history, History) for history in histories):
            raise InputError("fit takes a History or a list of them; nc.read makes one from a file")
        if len({history.directed for history in histories}) > 1:
            raise InputError("the histories must all be directed, or all undirected")
        self.replays = tuple(Replay.of(history.exclude(*holes)) for history in histories)
        self.replays = _within_bounds(self.replays, n_max)
        self.directed = histories[0].directed
        self.multigraph = any(history.multigraph for history in histories)
        self.kind: Bytes = self._joined(lambda replay: replay.transitions.kind)
        self.sizes: Ints = self._joined(lambda replay: replay.sizes)

    def split(self, by_transition: NDArray[Any]) -> Iterator[tuple[Replay, NDArray[Any]]]:
        """Each replay with its part of an array."""
        ends = np.cumsum([len(replay.transitions.kind) for replay in self.replays])
        return zip(self.replays, np.split(by_transition, ends[:-1]), strict=True)

    @cached_property
    def observed(self) -> Flags:
        """The transitions that are not the net change across an excluded stretch."""
        return self._joined(_observed)

    @cached_property
    def is_simultaneous(self) -> Flags:
        """Whether the transition shares its time with the one before."""
        return self._joined(lambda replay: ~run_starts(replay.times))

    @property
    def is_net_change(self) -> bool:
        """Whether some observed step holds several transitions."""
        return bool((self.is_simultaneous & self.observed).any())

    @cached_property
    def sizes_after(self) -> Ints:
        """The number of nodes after each transition."""
        sizes: Ints = self.sizes + (self.kind == ADD_NODE) - (self.kind == REMOVE_NODE)
        return sizes

    @cached_property
    def edges(self) -> Ints:
        """The number of edges before each transition."""
        return self._joined(_edges)

    def pair_count(self, sizes: Ints) -> Ints:
        """The pairs of distinct nodes in graphs of these sizes, ordered if edges are directed."""
        return sizes * (sizes - 1) // (1 if self.directed else 2)

    @cached_property
    def clock(self) -> Floats:
        """Each transition's time, as a chain with phases counts it."""
        return self._joined(lambda replay: as_numbers(replay.times).astype(np.float64))

    @cached_property
    def received(self) -> Ints:
        """How many links a new node receives."""
        return self._joined(received_links)

    @cached_property
    def sent(self) -> Ints:
        """How many links a new node sends; in an undirected history, all of them."""
        sent: Ints = self._joined(lambda replay: replay.transitions.link_counts()) - self.received
        return sent

    @cached_property
    def work(self) -> Ints:
        """The transitions and links up to and including each transition."""
        return np.cumsum(1 + self._joined(lambda replay: replay.transitions.link_counts()))

    @cached_property
    def is_loop(self) -> Flags:
        """Whether the transition adds a loop."""
        same_ends = self._joined(
            lambda replay: replay.transitions.first == replay.transitions.second
        )
        loops: Flags = same_ends & (self.kind == ADD_EDGE)
        return loops

    @cached_property
    def partners_per_new_edge(self) -> float:
        """Roughly how many partners a new edge's source has: half of all it ever gains."""
        total = 0.0
        for replay in self.replays:
            transitions = replay.transitions
            ends = np.array([transitions.first, transitions.second][: 2 - self.directed])
            sources = ends[:, transitions.kind == ADD_EDGE].ravel()
            linked = np.maximum(transitions.links, ~transitions.links)
            gained = np.bincount(np.concatenate([sources, linked]))[sources]
            total += np.minimum(gained / 2, replay.sizes.max(initial=0)).sum()
        return float(total / max(int(np.count_nonzero(self.kind == ADD_EDGE)), 1))

    @cached_property
    def is_return(self) -> Flags:
        """Whether the transition brings back a node that left."""
        return self._joined(_returns)

    @cached_property
    def departed(self) -> Ints:
        """How many nodes have left and not come back, before each transition."""
        changes = (self.kind == REMOVE_NODE).astype(np.int64) - self.is_return
        return np.concatenate([np.cumsum(part) - part for _, part in self.split(changes)])

    @cached_property
    def order_bits(self) -> Floats:
        """The bits that only say in which order simultaneous transitions came."""
        return self._joined(lambda replay: replay.order_bits)

    def events(self, counted: Flags) -> int:
        """The events of the steps that hold counted transitions."""
        return sum(
            int(np.diff(replay.history.table.offsets)[1:][replay.by_step(1.0 * part) > 0].sum())
            for replay, part in self.split(counted)
        )

    def bits(self, model: ChainDefinition | PhasedDefinition, counted: Flags) -> Floats:
        """The cost of each counted transition, and 0 for the others."""
        return np.concatenate([transition_bits(model, *each) for each in self.split(counted)])

    def step_bits(self, chain: ChainDefinition, counted: Flags) -> Floats:
        """The part of `bits` that says which kind of transition it is."""
        parts = np.zeros((len(counted), len(PART_NAMES)))
        for (replay, mask), (_, rows) in zip(self.split(counted), self.split(parts), strict=True):
            transition_bits(chain, replay, mask, rows)
        return parts[:, PART_NAMES.index("step")]

    def _joined(self, column: Callable[[Replay], NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate([column(replay) for replay in self.replays])


def received_links(replay: Replay) -> Ints:
    """How many links each transition's new node receives."""
    before = np.append(0, np.cumsum(replay.transitions.links < 0))
    return np.diff(before[replay.transitions.link_offsets()])


def _within_bounds(replays: tuple[Replay, ...], n_max: int | None) -> tuple[Replay, ...]:
    """Keep the order within a step from passing `n_max`, or from emptying the graph needlessly."""
    if not any(replay.is_net_change for replay in replays):
        return replays
    largest = max(int(replay.sizes.max(initial=0)) for replay in replays) + 1
    resizes = np.ones((min(max(n_max or largest + 1, 1), largest + 1) + 1, 2), np.bool_)
    resizes[-1, 0], resizes[0, 1], resizes[1, 1] = False, False, any(map(_empties, replays))
    return tuple(
        replay
        if replay.offsets is None
        else replace(
            replay,
            transitions=within_bounds(
                replay.transitions, replay.offsets, replay.start_size, resizes
            ),
        )
        for replay in replays
    )


def _empties(replay: Replay) -> bool:
    """Whether an observed step ends by removing the last node."""
    is_last = (replay.sizes == 1) & (replay.transitions.kind == REMOVE_NODE) & _observed(replay)
    return bool((is_last if replay.offsets is None else is_last[replay.offsets[1:] - 1]).any())


def _edges(replay: Replay) -> Ints:
    history, transitions = replay.history, replay.transitions
    table = to_table([replay.opening, transitions], directed=history.directed)
    content = Stored(table, np.arange(table.step_count), history.labels, is_net=True)
    after = History(content, "events", history.directed, history.multigraph).track("edges")
    return np.append(0, after)[len(replay.opening.kind) : -1].astype(np.int64)


def _observed(replay: Replay) -> Flags:
    history = replay.history
    if not history.resumptions:
        return np.ones(len(replay.transitions.kind), np.bool_)
    resumed = np.searchsorted(history.times, np.array(history.resumptions))
    return ~np.isin(np.searchsorted(history.times, replay.times), resumed)


def _returns(replay: Replay) -> Flags:
    transitions = replay.transitions
    arrivals, departures = (
        np.flatnonzero(transitions.kind == kind) for kind in (ADD_NODE, REMOVE_NODE)
    )
    first_departure = np.full(int(transitions.first.max(initial=0)) + 1, len(transitions.kind))
    np.minimum.at(first_departure, transitions.first[departures], departures)
    returns = np.zeros(len(transitions.kind), np.bool_)
    returns[arrivals] = first_departure[transitions.first[arrivals]] < arrivals
    return returns
