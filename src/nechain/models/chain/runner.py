"""A chain part-way through a run. It calls the kernel in short turns, and grows its arrays."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nechain.engine import channel as channels
from nechain.engine.channel import Channel
from nechain.models.chain import laws
from nechain.models.chain.compiling import compile_rules
from nechain.models.chain.definition import ChainDefinition
from nechain.models.chain.kernel import network as networks
from nechain.models.chain.kernel.birth_order import with_leaves
from nechain.models.chain.kernel.loop import (
    CURSOR,
    DECIDE,
    MAKE,
    Job,
    bytes_for_transition,
    run_transitions,
)
from nechain.models.chain.kernel.state import COSTS, THRESHOLDS, empty_node_set, with_node_room
from nechain.models.chain.transitions import ADD_NODE, Transitions, blank_transitions
from nechain.support import progress
from nechain.support.arrays import Bytes, Codes, Floats, Ints, grown, record
lazy from nechain.models.chain.graph_laws import GraphLaws

_TURN_SECONDS = 0.1
_FIRST_TURN = 1024
_POOL_FOR_A_NODE = 128


class Runner:
    """The state of one run under some chains, any of which may decide any transition."""

    def __init__(
        self,
        chains: Sequence[ChainDefinition],
        *,
        label_of: Callable[[int], Any] = int,
        only_scores: bool = False,
    ) -> None:
        self.rules, of_nodes, of_edges = compile_rules(list(chains))
        returns = any(chain.returning for chain in chains)
        self.node_set = empty_node_set(keeps_departed=returns, only_scores=only_scores)
        self.network: networks.Network | None = None
        self.urn: Codes | None = None
        self._graph_laws: GraphLaws | None = None
        self._codes, self._turn = 0, _FIRST_TURN
        if len(of_nodes.columns) > 1 or any(_looks_at_edges(chain) for chain in chains):
            columns = of_nodes.compiled(), of_edges.compiled()
            self.network = networks.empty_network(*columns, directed=chains[0].directed)
        if any(chain.calls_python for chain in chains):
            self._graph_laws = GraphLaws(chains, of_nodes.columns, label_of)

    @property
    def size(self) -> int:
        """The number of nodes present."""
        return int(self.node_set.totals.present)

    def use_urn(self, ends: Codes) -> None:
        """From here on only draw, and only grow by degree. `ends` lists both ends of every edge."""
        totals = self.node_set.totals
        if self.network is not None:
            self.node_set.members[: self.size] = self.network.nodes["code"][: self.size]
        self.network, self.urn, totals.urn = None, ends, len(ends)

    def expect(self, size: int, codes: int) -> None:
        """Before any transition, make room for so many nodes present, and so many ever seen."""
        self._codes, self._turn = codes, 8 * _FIRST_TURN
        node_set = with_node_room(self.node_set, self._codes)
        members = np.arange(max(size + 2, len(node_set.members)), dtype=np.int32)
        members[: len(node_set.members)] = node_set.members
        self.node_set = node_set._replace(members=members)
        if self.network is not None:
            # The graph asks for far more room than it writes to, so clearing that would dominate.
            neighbours, near_ends = np.empty((2, _POOL_FOR_A_NODE * (size + 1024)), np.int32)
            graph = self.network.graph._replace(neighbours=neighbours, near_ends=near_ends)
            network = self.network._replace(graph=graph)
            network = networks.with_room(network, 2 * size, len(members), self._codes)
            self.network = network._replace(node_index=with_leaves(network.node_index, size // 2))

    def make(self, transitions: Transitions) -> None:
        """Build a start graph: apply the transitions undecided, and without time passing."""
        self.observe(channels.scoring(), transitions, uses=np.array([MAKE], np.uint8), ages=False)

    def observe(
        self,
        channel: Channel,
        transitions: Transitions,
        phases: Ints | int = 0,
        *,
        uses: Bytes | None = None,
        bits: Floats | None = None,
        parts: Floats | None = None,
        ages: bool = True,
    ) -> Channel:
        """Score or write given transitions. Returns the channel, which may have grown."""
        self._codes = max(self._codes, int(transitions.first.max(initial=-1)) + 1)
        self.node_set.totals.next_code = self._codes
        job = _job(transitions, uses, ages)
        job = job._replace(bits=job.bits if bits is None else bits)
        job = job._replace(parts=job.parts if parts is None else parts)
        return self._run(channel, job, phases, None)[0]

    def produce(
        self,
        channel: Channel,
        count: int,
        phases: Ints | int = 0,
        *,
        makes: bool = True,
        ages: bool = True,
        most_links: int | None = None,
    ) -> Transitions:
        """Draw or read transitions. The channel fails past `most_links` or its last byte."""
        job = _job(
            blank_transitions(count, 0), None if makes else np.array([DECIDE], np.uint8), ages
        )
        job = self._run(channel, job, phases, most_links)[1]
        return job.transitions._replace(links=job.transitions.links[: job.cursor.link])

    def _run(
        self, channel: Channel, job: Job, phases: Ints | int, most_links: int | None
    ) -> tuple[Channel, Job]:
        cursor, count = job.cursor, len(job.transitions.kind)
        with progress.task("running the chain", count) as advance:
            for phase, stop in _phase_runs(phases, count):
                while cursor.transition < stop and not _has_failed(
                    channel, cursor.link, most_links
                ):
                    start = int(cursor.transition)
                    channel, job = self._make_room(channel, job)
                    self._take_turn(channel, job, phase, stop)
                    advance(int(cursor.transition) - start)
        return channel, job

    def _take_turn(self, channel: Channel, job: Job, phase: int, stop: int) -> None:
        cursor, rules = job.cursor, self.rules[phase]
        start, link, began = int(cursor.transition), int(cursor.link), time.perf_counter()
        use = job.uses[min(start, len(job.uses) - 1)]
        cursor.stop = min(stop, start + (1 if self._graph_laws else self._turn))
        if self._graph_laws and self.network and use & DECIDE:
            rules = self._graph_laws.consult(phase, rules, self.network)
        run_transitions(channel, rules, self.node_set, self.network, self.urn, job)
        if self._graph_laws and use & MAKE and cursor.transition > start:
            self._graph_laws.follow(job.transitions, start, link)
        # Short turns let Ctrl-C and progress bars work. Their length changes no result.
        seconds = time.perf_counter() - began
        if seconds > _TURN_SECONDS or cursor.transition == start + self._turn:
            pace = (int(cursor.transition) - start) / (seconds + 1e-6)
            self._turn = int(min(max(pace * _TURN_SECONDS, 16), 8 * self._turn))

    def _make_room(self, channel: Channel, job: Job) -> tuple[Channel, Job]:
        self.node_set = with_node_room(self.node_set, self._codes)
        size, cursor, transitions = self.size, job.cursor, job.transitions
        if self.network is not None:
            slots = len(self.node_set.members)
            self.network = networks.with_room(self.network, size, slots, self._codes)
        if channel.state.mode == channels.WRITE:
            links = (
                int(transitions.second[cursor.transition])
                if transitions.kind[cursor.transition] == ADD_NODE
                else 0
            )
            return channels.with_room(channel, bytes_for_transition(size, links) + (1 << 16)), job
        if channel.state.mode == channels.SCORE:
            return channel, job
        done, used = int(cursor.transition), int(cursor.link)
        if used + 2 * size + 1024 > len(transitions.links):
            # Guess the whole need from the transitions so far, so that links are seldom copied.
            expected = used * min(len(transitions.kind) / max(done, 1), 1 + 2**26 / max(used, 1))
            room = int(1.25 * expected) + 4 * size + 4096
            job = job._replace(
                transitions=transitions._replace(links=grown(transitions.links, room, used))
            )
        if self.urn is not None:
            filled = int(self.node_set.totals.urn)
            self.urn = grown(self.urn, filled + 2 * (len(job.transitions.links) - used), filled)
        return channel, job


def _looks_at_edges(chain: ChainDefinition) -> bool:
    return chain.has_edge_steps or any(isinstance(law, laws.Mixture) for law in chain.all_laws())


def _job(transitions: Transitions, uses: Bytes | None, ages: bool) -> Job:
    uses = np.array([DECIDE | MAKE], np.uint8) if uses is None else uses
    probabilities = np.zeros(COSTS - THRESHOLDS)
    return Job(
        record(CURSOR, tick=ages), transitions, probabilities, uses, np.zeros(0), np.zeros((0, 0))
    )


def _phase_runs(phases: Ints | int, count: int) -> list[tuple[int, int]]:
    """Each run of transitions under one phase: the phase, and where the run stops."""
    if isinstance(phases, int):
        return [(phases, count)]
    stops = np.flatnonzero(np.diff(phases, append=-1)) + 1
    return list(zip(phases[stops - 1].tolist(), stops.tolist(), strict=True))


def _has_failed(channel: Channel, links: int, most_links: int | None) -> bool:
    state = channel.state
    if most_links is not None and (links > most_links or channels.is_exhausted(channel)):
        state.failed = True
    return bool(state.failed) and state.mode != channels.SCORE
