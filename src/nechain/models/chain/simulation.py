"""Drawing histories from a chain."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import polars as pl
lazy import networkx as nx

from nechain.engine.channel import drawing, scoring
from nechain.history.building import frames
from nechain.history.building.net_changes import LiveGraph
from nechain.history.events import NO_NODE
from nechain.history.history import History
from nechain.models.chain import laws
from nechain.models.chain.definition import ChainDefinition, PhasedDefinition
from nechain.models.chain.kernel.loop import MAKE
from nechain.models.chain.replay import Replay, label_ranks, to_transitions
from nechain.models.chain.runner import Runner
from nechain.models.chain.schedule import Schedule
from nechain.models.chain.simulated import Naming, Simulated
from nechain.models.chain.transitions import (
    ADD_NODE,
    Transitions,
    blank_transitions,
    joined,
    to_table,
)
from nechain.support import progress
from nechain.support.arrays import Floats
from nechain.support.errors import InputError, ModelError, TooLargeError
from nechain.support.seeds import settle_seed

type Start = int | nx.Graph[Any] | History

# Node codes have 31 bits.
MOST_STEPS = 2_000_000_000
_PIECE_EVENTS = 1 << 20
_GROWTH = Schedule.constant()


class Past(NamedTuple):
    """A start that keeps a history's ages and departed nodes. Each run goes through it again."""

    opening: Transitions
    transitions: Transitions
    # The transitions that build its last graph, under the same codes.
    last_graph: Transitions
    naming: Naming

    @classmethod
    def of(cls, history: History, model: ChainDefinition) -> Past:
        """A history as a start for this chain."""
        _check_shape(history.directed, history.multigraph, model)
        shape = {"directed": history.directed, "multigraph": history.multigraph}
        replay, graph = Replay.of(history), LiveGraph(**shape)
        graph.feed(history.as_changes().table)
        last_graph = to_transitions(
            graph.restated(), label_ranks(history.labels), **shape
        ).transitions
        return cls(replay.opening, replay.transitions, last_graph, Naming(history.labels))


class Simulation:
    """One run of a chain, drawn piece by piece. How it is cut up changes nothing."""

    def __init__(
        self,
        model: ChainDefinition | PhasedDefinition,
        *,
        seed: int | None = None,
        start: Start | Past = 1,
    ) -> None:
        self.model, self.seed = model, settle_seed(seed)
        self._timeline, self._steps, self._time = model.timeline, 0, 0.0
        self._channel, self._waits = drawing(self.seed), np.random.default_rng([self.seed, 1])
        phases = self._timeline.phases
        if isinstance(start, Past):
            self.opening, self.naming = start.last_graph, start.naming
            self._runner = Runner(phases, label_of=self.naming.label)
            self._runner.make(start.opening)
            self._runner.observe(scoring(), start.transitions, uses=np.array([MAKE], np.uint8))
        elif isinstance(start, Integral):
            self.naming, size = Naming(), _checked_size(int(start), phases[0])
            growth = replace(ChainDefinition(**phases[0].settings()), schedule=_GROWTH, rate=None)
            self._runner = Runner([*phases, growth], label_of=self.naming.label)
            # An empty graph would gain its first node only at even odds.
            first = _lone_node()
            self._runner.make(first)
            grown = self._runner.produce(self._channel, size - 1, len(phases), ages=False)
            self.opening = joined([first, grown])
        else:
            self.opening, self.naming = _opening(start, self._timeline)
            self._runner = Runner(phases, label_of=self.naming.label)
            self._runner.make(self.opening)
        _checked_size(max(self._runner.size, 1), phases[0])
        self._try_urn()

    def draw(self, steps: int) -> tuple[Transitions, Floats | None]:
        """The next transitions and, in continuous time, when each is made."""
        self._check(steps)
        timeline, size, done = self._timeline, self._runner.size, self._steps
        self._steps += steps
        phases = timeline.phase_at(np.arange(done + 1, done + steps + 1)) if timeline.changes else 0
        transitions = self._runner.produce(self._channel, steps, phases)
        if timeline.phases[0].rate is None:
            return transitions, None
        rates = timeline.phases[0].rate_at(transitions.sizes_before(size))
        waits = self._waits.standard_exponential(steps) / rates
        # A wait too short for a double to show would make two steps share a time.
        waits = waits.clip(4 * np.spacing(self._time + waits.sum()))
        clock = np.cumsum(np.concatenate([[self._time], waits]))
        self._time = clock[-1]
        return transitions, clock[1:]

    def alternatives(self, count: int) -> Transitions:
        """Independent draws of the next transition. None of them is made."""
        phase = int(self._timeline.phase_at(np.array([self._steps + 1]))[0])
        return self._runner.produce(self._channel, count, phase, makes=False)

    def history(self, steps: int | None = None, *, until: float | None = None) -> History:
        """The run from its start, for so many steps or up to a time."""
        if (steps is None) == (until is None):
            raise InputError("give either a number of steps or until=, a time")
        transitions, clock = self.draw(steps) if steps is not None else self._draw_until(until or 0)
        content = Simulated(self.model, self.opening, transitions, self.naming, clock)
        model = self.model
        return History(content, "events", model.directed, model.multigraph, seed=self.seed)

    def frames(self, steps: int) -> Iterator[pl.DataFrame]:
        """The rows of ``history(steps).to_frame()`` in pieces, in bounded memory."""
        self._check(steps)
        yield self.history(0).to_frame()
        length = 1024
        with progress.task("simulating", steps) as advance:
            while self._steps < steps:
                first = self._steps + 1
                transitions, clock = self.draw(min(length, steps - self._steps))
                table = to_table([transitions], directed=self.model.directed)
                # Labelling rows, not codes, leaves nothing that grows with the nodes ever seen.
                rows = np.arange(len(table.event), dtype=np.int32)
                labels = self.naming.labels(np.concatenate([table.source, table.target.clip(0)]))
                targets = np.where(table.target == NO_NODE, table.target, rows + len(rows))
                times = np.arange(first, self._steps + 1) if clock is None else clock
                by_row = table._replace(source=rows, target=targets)
                yield frames.to_frame(by_row, times, labels, zoned=False)
                advance(len(transitions.kind))
                length = max(_PIECE_EVENTS * len(times) // (len(rows) + len(times)), 1)
                length = min(length, 8 * len(times))

    def _check(self, steps: int) -> None:
        if not isinstance(steps, Integral) or steps < 0:
            raise InputError(f"the number of steps is a whole number from 0 up, not {steps!r}")
        if self._steps + steps > MOST_STEPS:
            raise TooLargeError(f"a simulation has at most {MOST_STEPS:,} steps")

    def _draw_until(self, until: float) -> tuple[Transitions, Floats | None]:
        if not 0 <= until < np.inf:
            raise InputError(f"until must be a time from 0 up, not {until!r}")
        if self._timeline.phases[0].rate is None:
            return self.draw(int(until))
        pieces = [self.draw(16)]
        while self._time <= until:
            pieces.append(self.draw(self._steps))
        clock = np.concatenate([times for _, times in pieces if times is not None])
        count = int(np.searchsorted(clock, until, "right"))
        return joined([transitions for transitions, _ in pieces]).between(0, count), clock[:count]

    def _try_urn(self) -> None:
        """Pure Barabási-Albert growth needs no graph, only a list of the edges' ends."""
        chain, *others = self._timeline.phases
        if others or chain.incoming or not isinstance(chain.attachment, laws.BarabasiAlbert):
            return
        if chain.calls_python or chain.has_edge_steps or chain.schedule.remove.any():  # type: ignore[union-attr]
            return
        table = to_table([self.opening], directed=True)
        ends = np.concatenate([table.source[table.target >= 0], table.target[table.target >= 0]])
        if self._runner.size == 1 or len(np.unique(ends)) == self._runner.size:
            self._runner.use_urn(ends)


def _lone_node() -> Transitions:
    transitions = blank_transitions(1, 0)
    transitions.kind[0], transitions.first[0], transitions.second[0] = ADD_NODE, 0, 0
    return transitions


def _checked_size(size: int, chain: ChainDefinition) -> int:
    if not 1 <= size <= (chain.n_max or MOST_STEPS):
        largest = f"{chain.n_max or MOST_STEPS:,}"
        raise ModelError(f"the start has {size:,} nodes, but the chain allows 1 to {largest}")
    return size


def _check_shape(
    directed: bool, multigraph: bool, model: ChainDefinition | PhasedDefinition
) -> None:
    if directed != model.directed or multigraph > model.multigraph:
        raise ModelError("the start graph and the chain must agree on directed and multigraph")


def _opening(start: Any, timeline: PhasedDefinition) -> tuple[Transitions, Naming]:
    """The transitions that build a given graph, or a history's last one."""
    graph = start.at(start.end) if isinstance(start, History) else start
    if not hasattr(graph, "is_directed"):
        raise InputError(f"start must be a size, a NetworkX graph or a History, not {start!r}")
    _check_shape(graph.is_directed(), graph.is_multigraph(), timeline)
    name = int if all(isinstance(node, Integral) for node in graph) else str
    rows: list[tuple[str, Any, Any]] = [("add_node", name(node), None) for node in graph]
    rows += [("add_edge", name(source), name(target)) for source, target in graph.edges()]
    schema = {"event": str, "source": name, "target": name}
    frame = pl.DataFrame(rows or [("tick", None, None)], schema, orient="row").with_columns(time=0)
    shape = {"directed": timeline.directed, "multigraph": timeline.multigraph}
    history = History.from_frame(frame, kind="events", strict=True, **shape).net()
    transitions = to_transitions(history.table, label_ranks(history.labels), **shape).transitions
    return transitions, Naming(history.labels)
