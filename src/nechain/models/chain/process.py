"""Writing and reading steps under a chain.

A payload is a MessagePack array: the first stamp, the gaps between stamps, the number of
transitions in each step, the start graph's number of transitions and density, and the range-coded
transitions. Gaps and counts are one number if all alike, and otherwise little-endian 64-bit
integers under zlib.
"""

import zlib
from typing import NamedTuple

import msgspec
import numpy as np

from nechain.engine import channel as channels
from nechain.engine.subsets import set_odds
from nechain.history import events
from nechain.models.chain import laws
from nechain.models.chain.definition import ChainDefinition, PhasedDefinition
from nechain.models.chain.kernel.state import INWARD, OUTWARD
from nechain.models.chain.replay import to_transitions, within_bounds_of
from nechain.models.chain.runner import Runner
from nechain.models.chain.schedule import Schedule
from nechain.models.chain.transitions import ADD_NODE, Transitions, count_events, grouped, to_table
from nechain.models.process import Coded, Steps
from nechain.support.arrays import Codes, Ints, grown
from nechain.support.errors import ArchiveError, ModelError

# The start graph is coded as Erdős-Rényi growth, at a density in units of 2 ** -32.
_DENSITY_UNIT = 2.0**-32
_START_EDGE_PROBABILITY = 2.0**-6


class _Payload(NamedTuple):
    first_stamp: int
    gaps: int | bytes
    counts: int | bytes
    start: int
    density: int
    coded: bytes


class ChainProcess:
    """A chain as a `Process`. Its phases go by the steps' stamps."""

    def __init__(self, model: ChainDefinition | PhasedDefinition) -> None:
        if model.calls_python:
            raise ModelError(
                "a chain with a function of the whole graph cannot be used to compress"
            )
        self._timeline = model.timeline
        self._runner = Runner([*self._timeline.phases, _start_chain(self._timeline)])
        self._seen, self._has_started = np.zeros(0, np.bool_), False

    def write(self, steps: Steps) -> Coded:
        """Code the steps. ModelError says if the chain cannot make them."""
        stamps, table = steps
        if table.event.max(initial=0) == events.CONTACT:
            raise ModelError("a chain cannot hold contacts; compress them with the adaptive model")
        codes = max(table.source.max(initial=0), table.target.max(initial=0)) + 1
        shape = {"directed": self._timeline.directed, "multigraph": self._timeline.multigraph}
        transitions, offsets = to_transitions(table, np.arange(codes, dtype=np.int32), **shape)
        transitions = within_bounds_of(
            self._timeline, transitions, offsets, self._runner.size, stamps
        )
        introduced, counts = self._introduce(transitions), np.diff(offsets)
        start, phases = self._start_and_phases(stamps, counts)
        channel, density = channels.writing(), 0
        if start:
            opening = transitions.between(0, start)
            density, transitions = (
                self._density(opening),
                transitions.between(start, len(transitions.kind)),
            )
            channel = self._runner.observe(channel, opening, self._open_at(density), ages=False)
            counts[0] = 1
        channel = self._runner.observe(channel, transitions, phases)
        if channel.state.failed:
            raise ModelError(
                "the history has a step that this chain gives probability zero (score shows "
                "which); compress it with the adaptive model"
            )
        first, coded = int(stamps[0]) if len(stamps) else 0, channels.payload(channel)
        payload = _Payload(first, _packed(np.diff(stamps)), _packed(counts), start, density, coded)
        return Coded(msgspec.msgpack.encode(payload), introduced)

    def read(self, payload: bytes, step_count: int, event_count: int) -> Steps:
        """Decode what one `write` gave."""
        try:
            parts = msgspec.msgpack.decode(payload, type=_Payload)
            gaps, counts = (
                _unpacked(parts.gaps, step_count - 1),
                _unpacked(parts.counts, step_count),
            )
            stamps = np.cumsum(np.concatenate([np.array([parts.first_stamp], np.int64), gaps]))
        except (ValueError, OverflowError, msgspec.DecodeError, zlib.error) as error:
            raise ArchiveError(f"a chain's block is damaged: {error}") from None
        stamps, most = stamps[:step_count], step_count + event_count
        if step_count and not self._has_started:
            counts[0] = min(max(parts.start, 0), most + 1)
        rises = (stamps[1:] > stamps[:-1]).all() and 0 <= parts.density < 2**32
        if not rises or not ((counts >= 1) & (counts <= most)).all() or counts.sum() > most:
            raise ArchiveError("a chain's block is damaged: its times or sizes are impossible")
        start, phases = self._start_and_phases(stamps, counts)
        channel, runner, pieces = channels.reading(parts.coded), self._runner, []
        if start:
            phase = self._open_at(max(parts.density, 1))
            pieces.append(runner.produce(channel, start, phase, ages=False, most_links=most))
        pieces.append(runner.produce(channel, int(counts.sum()) - start, phases, most_links=most))
        if channel.state.failed or sum(map(count_events, pieces)) != event_count:
            raise ArchiveError("a chain's block is damaged: it does not hold its stated events")
        table = to_table(pieces, directed=self._timeline.directed)
        return Steps(stamps, grouped(table, np.cumulative_sum(counts, include_initial=True)))

    def _start_and_phases(self, stamps: Ints, counts: Ints) -> tuple[int, Ints | int]:
        """How many transitions build the start graph, and the phase of each of the others."""
        start = 0 if self._has_started or not len(counts) else int(counts[0])
        self._has_started |= start > 0
        if not self._timeline.changes:
            return start, 0
        return start, np.repeat(self._timeline.phase_at(stamps), counts)[start:]

    def _density(self, opening: Transitions) -> int:
        nodes = int(np.count_nonzero(opening.kind == ADD_NODE))
        pairs = nodes * (nodes - 1) // (1 if self._timeline.directed else 2)
        return min(max((len(opening.links) << 32) // max(pairs, 1), 1), 2**32 - 1)

    def _open_at(self, density: int) -> int:
        """Set the start chain's density, and return its number among the runner's chains."""
        roles = self._runner.rules[-1].roles
        for side in (OUTWARD, INWARD):
            set_odds(roles[side], density * _DENSITY_UNIT)
        return len(self._runner.rules) - 1

    def _introduce(self, transitions: Transitions) -> Codes:
        arrivals: Codes = np.compress(transitions.kind == ADD_NODE, transitions.first)
        self._seen = grown(self._seen, int(arrivals.max(initial=-1)) + 1)
        unseen, known = arrivals[~self._seen[arrivals]], np.count_nonzero(self._seen)
        self._seen[arrivals] = True
        if np.count_nonzero(self._seen) - known == len(arrivals):
            return arrivals
        if not self._runner.node_set.totals.keeps_departed:
            raise ModelError("a node of this history returns, but the chain has returning = 0")
        return unseen[np.sort(np.unique(unseen, return_index=True)[1])]


def _start_chain(timeline: PhasedDefinition) -> ChainDefinition:
    """Growth that can build any graph which the chain's own steps could lead to."""
    other, half = _START_EDGE_PROBABILITY, laws.Independent(0.5)
    add_edge = other if any(phase.has_edge_steps for phase in timeline.phases) else 0.0
    return ChainDefinition(
        Schedule.constant(1.0 - add_edge, add_edge=add_edge),
        half,
        incoming=half if timeline.directed else None,
        new_edge=laws.NewEdge(loops=0.5 if add_edge else 0.0),
        directed=timeline.directed,
        multigraph=timeline.multigraph,
    )


def _packed(numbers: Ints) -> int | bytes:
    if not len(numbers) or numbers.min() == numbers.max():
        return int(numbers[0]) if len(numbers) else 0
    return zlib.compress(numbers.astype("<i8").tobytes())


def _unpacked(packed: int | bytes, count: int) -> Ints:
    if isinstance(packed, int):
        return np.full(max(count, 0), packed, np.int64)
    raw = zlib.decompressobj().decompress(packed, 8 * max(count, 0) + 1)
    return np.frombuffer(raw, "<i8").reshape(max(count, 0)).astype(np.int64)
