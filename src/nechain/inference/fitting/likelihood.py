"""The exact likelihood of candidate laws, from as few replays of the history as possible.

A search for a law is a generator. It yields the costs that it needs, is sent them, and in the end
returns its result. Each role decides only its own kind of transition, so one replay can try a law
for every role at once. The rest of the replayed chain has known bits, which are subtracted.
"""

import itertools
import math
from collections.abc import Generator, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nechain.engine.channel import scoring
from nechain.inference.fitting.observations import Observations, received_links
from nechain.models.chain import laws
from nechain.models.chain.definition import ChainDefinition
from nechain.models.chain.kernel.loop import DECIDE, MAKE
from nechain.models.chain.replay import Replay
from nechain.models.chain.runner import Runner
from nechain.models.chain.schedule import STEP_NAMES, Schedule
from nechain.models.chain.transitions import ADD_NODE
from nechain.support import progress
from nechain.support.arrays import Floats, Ints
from nechain.support.parallel import core_count, run_each

SIDES = ("attachment", "incoming")
_NO_LINKS = laws.Attach(laws.Fixed(0))
_EVEN = 1 / len(STEP_NAMES)
_ANY_STEP = Schedule(
    [_EVEN], _EVEN, add_edge=_EVEN, remove_edge=_EVEN, unbounded=True, may_empty=True
)
# Under this count, each link and the stop after the last cost one bit each.
_ANY_COUNT = laws.NegativeBinomial(mean=1.0, shape=1.0)
_LEAST_WORK_FOR_THREADS = 50_000


class Request(NamedTuple):
    """The bits of one role under one law: for each of some transitions, or else their sum."""

    role: str
    law: Any
    transitions: Ints
    summed: bool = False


type Search[Result] = Generator[list[Request], list[Floats], Result]


def together[Result](searches: Iterable[Search[Result]]) -> Search[list[Result]]:
    """Run searches side by side, pooling their requests."""
    running = dict(enumerate(searches))
    answers: dict[int, Any] = dict.fromkeys(running)
    results: dict[int, Result] = {}
    while True:
        wanted = {}
        for place, answer in answers.items():
            try:
                wanted[place] = running[place].send(answer)
            except StopIteration as end:
                results[place] = end.value
        if not wanted:
            return [results[place] for place in running]
        costs = iter((yield [request for requests in wanted.values() for request in requests]))
        answers = {place: [next(costs) for _ in requests] for place, requests in wanted.items()}


def at_once[Result](result: Result) -> Search[Result]:
    """A search that needs no replay."""
    yield from ()
    return result


def frame(observations: Observations, **chosen: Any) -> ChainDefinition:
    """A chain that allows every kind of step, with some laws chosen."""
    shape: dict[str, Any] = {
        "directed": observations.directed,
        "multigraph": observations.multigraph,
    }
    settings: dict[str, Any] = shape | {"schedule": _ANY_STEP, "attachment": _NO_LINKS} | chosen
    return ChainDefinition(**settings)


class _ProbedReplay:
    """One history's transitions. If it is directed, two probes precede each arrival.

    A probe holds the links of one side and is never made, so that the sides are costed apart.
    """

    def __init__(self, replay: Replay) -> None:
        self.replay, self.transitions = replay, replay.transitions
        self.length = len(self.transitions.kind)
        self._largest = int(replay.sizes.max(initial=0))
        received = received_links(replay)
        self.probes = len(SIDES) if replay.history.directed else 0
        copies = 1 + self.probes * (self.transitions.kind == ADD_NODE)
        self.rows = np.cumsum(copies) - 1
        if self.probes:
            tripled = self.transitions.reordered(np.repeat(np.arange(self.length), copies))
            roles = np.zeros(len(tripled.kind), np.int8)
            arrivals = np.flatnonzero(copies > 1)
            sending, receiving = self.rows[arrivals] - 2, self.rows[arrivals] - 1
            roles[sending], roles[receiving] = 1, -1
            is_kept = np.repeat(roles, tripled.link_counts()) != np.where(tripled.links < 0, 1, -1)
            tripled.second[sending] -= received[arrivals].astype(np.int32)
            tripled.second[receiving] = received[arrivals]
            self.transitions = tripled._replace(links=tripled.links[is_kept])
        self.uses = np.zeros(len(self.transitions.kind), np.uint8)
        self.uses[self.rows] = MAKE

    def bits(self, chain: ChainDefinition, wanted: dict[str, Ints]) -> dict[str, Floats]:
        """The cost of some transitions for each role."""
        uses, rows = self.uses.copy(), {}
        for role, transitions in wanted.items():
            back = self.probes - SIDES.index(role) if role in SIDES else 0
            rows[role] = self.rows[transitions] - back
            uses[rows[role]] |= DECIDE
        stop = max(int(each.max(initial=-1)) for each in rows.values()) + 1
        bits, labels = np.zeros(stop), self.replay.history.labels
        if stop:
            runner = Runner([chain], label_of=lambda code: labels[code])
            runner.expect(self._largest, len(labels))
            runner.make(self.replay.opening)
            prefix = self.transitions if stop == len(uses) else self.transitions.between(0, stop)
            runner.observe(scoring(), prefix, uses=uses, bits=bits)
        return {role: bits[each] for role, each in rows.items()}


class _Client[Result]:
    """A search, with the requests that it is waiting on. It has none once it has its result."""

    result: Result

    def __init__(self, search: Search[Result]) -> None:
        self._search = search
        self._resume(None)

    def unanswered(self) -> range:
        return range(len(self._answers), len(self.requests))

    def take(self, bits: Floats) -> None:
        self._answers.append(bits)
        if not self.unanswered():
            self._resume(self._answers)

    def _resume(self, answers: Any) -> None:
        self.requests: list[Request] = []
        self._answers: list[Floats] = []
        try:
            while not self.requests:
                self.requests, answers = self._search.send(answers), []
        except StopIteration as end:
            self.result = end.value


class Replayer:
    """Runs searches on some observations."""

    def __init__(self, observations: Observations) -> None:
        self.observations = observations
        self._probed = [_ProbedReplay(replay) for replay in observations.replays]
        self._threads = core_count() if observations.work[-1] >= _LEAST_WORK_FOR_THREADS else 1

    def run[Result](self, searches: Sequence[Search[Result]]) -> list[Result]:
        """Answer searches until all have ended. None waits for another, so replays stay full."""
        clients = [_Client(search) for search in searches]
        with progress.task("fitting laws") as advance:
            while waiting := [client for client in clients if client.requests]:
                # Each search gets at least a turn; the first to be answered ends the wave.
                length = max(min(len(client.unanswered()) for client in waiting), self._threads)
                wave = [
                    (client, place) for client in waiting for place in client.unanswered()[:length]
                ]
                requests = [client.requests[place] for client, place in wave]
                for (client, _), bits in zip(wave, self._answer(requests), strict=True):
                    client.take(bits)
                advance(length)
        return [client.result for client in clients]

    def _answer(self, requests: list[Request]) -> list[Floats]:
        batches = _batches(requests)
        work = [[requests[place] for place in batch] for batch in batches]
        is_shared = self._threads > 1 and len(work) > 1
        costs = run_each(self._replay, work) if is_shared else map(self._replay, work)
        answers = dict(
            zip(
                itertools.chain.from_iterable(batches),
                itertools.chain.from_iterable(costs),
                strict=True,
            )
        )
        return [answers[place] for place in range(len(requests))]

    def _replay(self, batch: list[Request]) -> list[Floats]:
        chain = frame(self.observations, **{request.role: _in_full(request) for request in batch})
        pieces, start = [], 0
        for probed in self._probed:
            wanted = {
                role: transitions[
                    slice(*np.searchsorted(transitions, [start, start + probed.length]))
                ]
                - start
                for role, _, transitions, _ in batch
            }
            pieces.append(probed.bits(chain, wanted))
            start += probed.length
        has_both_sides = sum(request.role in SIDES for request in batch) > 1
        answers = []
        for request in batch:
            bits = np.concatenate([piece[request.role] for piece in pieces]) + math.log2(_EVEN)
            if request.role in SIDES and not _is_whole(request):
                sides = (self.observations.sent, self.observations.received)
                links = sides[SIDES.index(request.role)][request.transitions]
                bits -= (
                    links + (links < self.observations.sizes[request.transitions]) + has_both_sides
                )
            answers.append(bits.sum(keepdims=True) if request.summed else bits)
        return answers


def _is_whole(request: Request) -> bool:
    """Whether the law gives the number of links too, and so may forbid the other side's probes."""
    return isinstance(request.law, laws.Attachment)


def _in_full(request: Request) -> Any:
    if request.role in SIDES and not _is_whole(request):
        return laws.Attach(_ANY_COUNT, request.law)
    return request.law


def _batches(requests: list[Request]) -> list[list[int]]:
    """The requests' places, in groups that can share a replay."""
    by_role: dict[str, list[int]] = {}
    alone = []
    for place, request in enumerate(requests):
        if _is_whole(request):
            alone.append([place])
        else:
            by_role.setdefault(request.role, []).append(place)
    shared = itertools.zip_longest(*by_role.values())
    return alone + [[place for place in batch if place is not None] for batch in shared]
