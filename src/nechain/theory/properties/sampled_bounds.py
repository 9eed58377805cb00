"""Simulated bounds on a property's entropy rate, for chains too large to list.

Above: what a learnt forecaster pays on runs that it has not seen. Below: the entropy of the next
value given the whole graph, from many draws of one step. Counting draws underestimates an entropy,
so that bound errs on the safe side too.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nechain.history.history import History
from nechain.history.tracking.properties import Property
from nechain.models.chain.moves import (
    ADD_EDGE,
    ADD_NODE,
    REMOVE_EDGE,
    REMOVE_NODE,
    SAME,
    Moves,
    count_events,
    joined,
)
from nechain.models.chain.replay import Replay
from nechain.models.chain.simulated import Simulated
from nechain.support.arrays import Floats, Ints
from nechain.support.errors import InputError
from nechain.support.seeds import split_seed
from nechain.theory.numerics import entropy_terms
from nechain.theory.properties.predictor import held_out_bits
from nechain.theory.properties.values import Alphabet, along
from nechain.theory.sampling.averaging import Mean, mean_of
from nechain.theory.sampling.effort import Effort
from nechain.theory.sampling.runs import Runs

# By kind of move: the kind that undoes it.
_UNDOING = np.array([SAME, REMOVE_NODE, ADD_NODE, REMOVE_EDGE, ADD_EDGE], np.uint8)
# For each bound, in events. A function pays for the whole graph at each step.
_WORK = 1e7


@dataclass(frozen=True)
class Sampler:
    """Stationary samples of a property."""

    runs: Runs
    what: Property

    @cached_property
    def _costs(self) -> tuple[float, float]:
        """The work of reaching a stationary graph, and of each step from there."""
        replay = Replay.of(self.runs.begin(0).history(1000))
        graph, step = count_events(replay.opening), 1 + count_events(replay.moves) / 1000
        if callable(self.what):
            step += 30 + graph
        if self.runs.chain.calls_python:
            step += 300
        return 5000 + graph + self.runs.settling * step, step

    def sequences(self, seed: int, effort: Effort) -> tuple[Ints, NDArray[Any]]:
        """The sizes and the values along independent runs, one in each row."""
        start, step = self._costs
        count = 4 * int(np.clip(_WORK / start / 16, 6, 64))
        length = int(np.clip(_WORK / count / step, 20, 10_000))
        work = partial(self._sequence, length)
        done = effort.gather(work, split_seed(seed, count))
        return np.array([sizes for sizes, _ in done]), np.array([values for _, values in done])

    def upper_bound(self, seed: int, effort: Effort) -> Mean:
        """The cross-entropy of a forecaster."""
        sizes, values = self.sequences(seed, effort)
        if values.dtype.kind not in "biuf":
            raise InputError("simulated bounds need a property whose values are numbers")
        bits = held_out_bits(values.astype(np.float64))
        return mean_of(bits, self.controls(sizes[-len(bits) :]))

    def lower_bound(self, seed: int, effort: Effort) -> Mean:
        """The entropy of the next value given the graph."""
        start, step = self._costs
        count = int(np.clip(_WORK / (start + 2000 * step), 16, 512))
        draws = int(np.clip(_WORK / count / step / 2, 20, 2000))
        done = effort.gather(partial(self._fork, draws), split_seed(seed, count))
        entropies, *controls = np.array(done).T
        return mean_of(entropies, np.column_stack(controls))

    def controls(self, sizes: Ints) -> Floats:
        """The control variates of each row of sizes."""
        return np.array([self.runs.controls(row[:-1], np.diff(row)) for row in sizes])

    def _sequence(self, length: int, seed: int) -> tuple[Ints, NDArray[Any]]:
        history = self.runs.begin(seed).history(self.runs.settling + length)
        measured = slice(self.runs.settling, None)
        return history.track("nodes")[measured], along(self.what, history)[measured]

    def _fork(self, draws: int, seed: int) -> Floats:
        """Make and undo each draw of the next move, so that one history shows all their values."""
        simulation = self.runs.begin(seed)
        settled = simulation.history(self.runs.settling)
        tried = simulation.alternatives(draws)
        there_and_back = np.arange(2 * draws).reshape(2, draws).T.ravel()
        detours = joined([tried, _undone(tried, settled)]).reordered(there_and_back)
        before = Replay.of(settled)
        moves = joined([before.moves, detours])
        content = Simulated(self.runs.chain, before.opening, moves, simulation.naming)
        forked, ends = replace(settled, content=content), slice(self.runs.settling + 1, None, 2)
        values, sizes = along(self.what, forked)[ends], forked.track("nodes")
        shares = np.bincount(Alphabet.of(values).symbols(values)) / draws
        controls = self.runs.controls(sizes[-1:], sizes[ends] - sizes[-1])
        return np.concatenate([[entropy_terms(shares).sum()], controls])


def _undone(moves: Moves, history: History) -> Moves:
    """The moves that bring back a history's last graph after each of these."""
    edges = history.lifespans.edges.covering(len(history.times) - 1)
    is_loop = edges.source == edges.target
    owners = np.r_[edges.source, edges.target[~is_loop]]
    links = np.r_[edges.target, ~edges.source[~is_loop]][np.argsort(owners, kind="stable")]
    nodes = np.arange(history.nodes, dtype=np.int32)
    degrees = np.bincount(owners, minlength=len(nodes)).astype(np.int32)
    arrivals = Moves(np.full(len(nodes), ADD_NODE, np.uint8), nodes, degrees, links)
    has_left, second = moves.kind == REMOVE_NODE, moves.second.copy()
    returns = arrivals.reordered(moves.first[has_left].astype(np.int64))
    second[has_left] = returns.second
    return Moves(_UNDOING[moves.kind], moves.first, second, returns.links)
