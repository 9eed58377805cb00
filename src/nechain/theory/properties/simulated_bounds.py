"""The two methods for a property that need no list of graphs: bounds, and the node-count HMM.

Simulated bounds on a property's entropy rate, for chains too large to list.

Above: what a learnt forecaster pays on runs that it has not seen. Below: the entropy of the next
value given the whole graph, from many draws of one step. Counting draws underestimates an entropy,
so that bound errs on the safe side too.

What a simple forecaster pays for a property's values. No forecaster beats the entropy rate.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nechain.history.history import History
from nechain.history.properties.tracking import Property
from nechain.models.chain.definition import Definition
from nechain.models.chain.replay import Replay
from nechain.models.chain.simulated import Simulated
from nechain.models.chain.transitions import (
    ADD_EDGE,
    ADD_NODE,
    REMOVE_EDGE,
    REMOVE_NODE,
    SAME,
    Transitions,
    count_events,
    joined,
)
from nechain.support.arrays import Floats, Ints
from nechain.support.errors import InputError, ModelError
from nechain.support.seeds import split_seed
from nechain.theory.entropy import rates
from nechain.theory.enumeration.isomorphism import LARGEST_LUMPED
from nechain.theory.enumeration.labelled_graphs import too_many_graphs
from nechain.theory.estimate import CONFIDENCE, Estimate
from nechain.theory.monte_carlo import Effort, Mean, Runs, mean_of
from nechain.theory.numerics import entropy_terms
from nechain.theory.properties.birch_bounds import birch_bounds
from nechain.theory.properties.exact_hmm import HiddenChain
from nechain.theory.properties.node_count_hmm import EMISSIONS, NodeCountHMM
from nechain.theory.properties.values import Alphabet, along
from nechain.theory.stationary.ergodicity import erdos_renyi_q, size_chain

_ORDER, _BINS = 3, 24
_SMOOTHINGS = (*(2.0 ** np.arange(-1, 14)), 1e12)


def held_out_bits(runs: NDArray[Any]) -> Floats:
    """Learn from the first half of the runs (rows), and return the mean bits of the last quarter.

    The forecaster counts changes, or values if they are not whole numbers, in ever longer contexts,
    each smoothed towards the one before. The third quarter chooses the smoothing.
    """
    now, *past = (runs[:, _ORDER - lag : runs.shape[1] - lag] for lag in range(_ORDER + 1))
    if np.all(runs % 1 == 0):
        outcomes = now - past[0]
        chances = _integer_code(outcomes)
    else:
        outcomes, chances = now, np.full(now.shape, 2.0**-64)
    edges = np.quantile(runs[: len(runs) // 2], np.linspace(0, 1, _BINS + 1)[1:-1])
    outcomes, contexts = _numbered(outcomes), np.zeros(now.shape, np.int64)
    tuning = slice(len(runs) // 2, 3 * len(runs) // 4)
    for clue in (contexts, np.searchsorted(edges, past[0]), *past):
        contexts = _combined(contexts, _numbered(clue))
        seen, tried = _times_learnt(_combined(contexts, outcomes)), _times_learnt(contexts)
        best = _best_smoothing(seen[tuning], tried[tuning], chances[tuning])
        chances = (seen + best * chances) / (tried + best)
    bits: Floats = -np.log2(chances[tuning.stop :]).mean(axis=1)
    return bits


def _best_smoothing(seen: Ints, tried: Ints, prior: Floats) -> float:
    fits = [np.log((seen + weight * prior) / (tried + weight)).sum() for weight in _SMOOTHINGS]
    return float(_SMOOTHINGS[np.argmax(fits)])


def _integer_code(changes: NDArray[Any]) -> Floats:
    """A distribution over all integers: 1/2 for zero, and 1 / (4 k (k + 1)) for each of ±k."""
    size = np.abs(changes).astype(np.float64)
    return np.where(size == 0, 0.5, 0.25 / np.maximum(size * (size + 1), 1))


def _numbered(values: NDArray[Any]) -> Ints:
    return np.unique(values, return_inverse=True)[1].reshape(values.shape)


def _combined(first: Ints, second: Ints) -> Ints:
    return _numbered(first * (second.max() + 1) + second)


def _times_learnt(keys: Ints) -> Ints:
    return np.bincount(keys[: len(keys) // 2].ravel(), minlength=keys.max() + 1)[keys]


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
        graph, step = count_events(replay.opening), 1 + count_events(replay.transitions) / 1000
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
        moves = joined([before.transitions, detours])
        content = Simulated(self.runs.chain, before.opening, moves, simulation.naming)
        forked, ends = replace(settled, content=content), slice(self.runs.settling + 1, None, 2)
        values, sizes = along(self.what, forked)[ends], forked.track("nodes")
        shares = np.bincount(Alphabet.of(values).symbols(values)) / draws
        controls = self.runs.controls(sizes[-1:], sizes[ends] - sizes[-1])
        return np.concatenate([[entropy_terms(shares).sum()], controls])


def _undone(moves: Transitions, history: History) -> Transitions:
    """The moves that bring back a history's last graph after each of these."""
    edges = history.lifespans.edges.covering(len(history.times) - 1)
    is_loop = edges.source == edges.target
    owners = np.r_[edges.source, edges.target[~is_loop]]
    links = np.r_[edges.target, ~edges.source[~is_loop]][np.argsort(owners, kind="stable")]
    nodes = np.arange(history.nodes, dtype=np.int32)
    degrees = np.bincount(owners, minlength=len(nodes)).astype(np.int32)
    arrivals = Transitions(np.full(len(nodes), ADD_NODE, np.uint8), nodes, degrees, links)
    has_left, second = moves.kind == REMOVE_NODE, moves.second.copy()
    returns = arrivals.reordered(moves.first[has_left].astype(np.int64))
    second[has_left] = returns.second
    return Transitions(_UNDOING[moves.kind], moves.first, second, returns.links)


_WALKS, _WALK_LENGTH = 128, 20_000


def simulated_bounds(chain: Definition, what: Property, effort: Effort) -> Estimate:
    """An interval from a simulated lower and upper bound. The value is its middle."""
    sampler, (below, above) = Sampler(Runs.of(chain), what), split_seed(effort.seed, 2)
    lower, upper = sampler.lower_bound(below, effort), sampler.upper_bound(above, effort)
    # No function of the events carries more than they do.
    events = rates.entropy_rate(chain, relabelled=False, method=None, effort=effort.loosened(0.05))
    highest = min(upper.value + upper.margin, events.upper)
    lowest = float(np.clip(lower.value - lower.margin, 0, highest))
    middle = (lowest + highest) / 2
    return Estimate(middle, lowest, highest, "simulation", CONFIDENCE, seed=effort.seed)


def node_count_rate(
    chain: Definition,
    what: Property,
    hidden: HiddenChain | None,
    emissions: str | None,
    effort: Effort,
) -> Estimate:
    """What the node-count HMM pays on fresh runs.

    That is too high, so the interval reaches down to a lower bound on the true rate.
    """
    model = node_count_hmm(chain, what, hidden, emissions, effort)
    sampler, (_, fresh, below) = Sampler(Runs.of(chain), what), split_seed(effort.seed, 3)
    sizes, values = _sequences(sampler, hidden, fresh, effort)
    # The first values cost more, while the model finds the size.
    settled = slice(values.shape[1] // 10, None)
    bits = np.array([model.bits(row)[settled].mean() for row in values])
    paid = mean_of(bits, sampler.controls(sizes[:, settled]))
    if hidden is None:
        bound = sampler.lower_bound(below, effort)
        lowest = bound.value - bound.margin
    else:
        lowest = birch_bounds(hidden).lower
    lowest = max(min(lowest, paid.value - paid.margin), 0.0)
    highest = paid.value + paid.margin
    return Estimate(paid.value, lowest, highest, "node-count", CONFIDENCE, seed=effort.seed)


def node_count_hmm(
    chain: Definition,
    what: Property,
    hidden: HiddenChain | None,
    emissions: str | None,
    effort: Effort,
) -> NodeCountHMM:
    """The HMM with emissions of this kind; by default exact if the graphs are listed."""
    size_law = size_chain(chain)
    emissions = emissions or ("counted" if hidden is None else "exact")
    if emissions not in EMISSIONS:
        raise InputError(f"emissions are one of {', '.join(EMISSIONS)}, not {emissions!r}")
    if emissions in ("counted", "baum-welch"):
        seed = split_seed(effort.seed, 1)[0]
        sizes, values = _sequences(Sampler(Runs.of(chain), what), hidden, seed, effort)
        model = NodeCountHMM.counted(size_law, sizes.ravel(), values.ravel())
        return model if emissions == "counted" else model.trained(values)
    if hidden is None:
        raise too_many_graphs(chain, LARGEST_LUMPED, 'use emissions="counted" or "baum-welch"')
    weights = hidden.stationary
    if emissions == "unweighted":
        q = erdos_renyi_q(chain)
        if q is None:
            raise ModelError("unweighted emissions are those of an Erdős-Rényi chain")
        # Taking out each graph's G(n, q) weight leaves the number of labelled graphs.
        weights = weights * ((1 - q) / q) ** np.bitwise_count(hidden.graphs.codes).astype(float)
    values = hidden.alphabet.values[hidden.symbols]
    return NodeCountHMM.weighted(size_law, hidden.graphs.sizes, values, weights)


def _sequences(
    sampler: Sampler, hidden: HiddenChain | None, seed: int, effort: Effort
) -> tuple[Ints, NDArray[Any]]:
    if hidden is None:
        return sampler.sequences(seed, effort)
    generator = np.random.default_rng(seed)
    paths = np.array([hidden.walk(_WALK_LENGTH, generator) for _ in range(_WALKS)])
    return hidden.graphs.sizes[paths], hidden.alphabet.values[hidden.symbols[paths]]
