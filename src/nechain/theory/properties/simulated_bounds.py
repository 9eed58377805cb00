"""Monte Carlo bounds on a property's entropy rate, for chains too large to enumerate.

The upper bound is the held-out cross-entropy of a context model. The lower bound is H(next value |
present graph), by the plug-in estimate from many draws of one step. That estimate is biased
downwards, so it too errs on the safe side.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nechain.history.history import History
from nechain.history.properties.tracking import Property
from nechain.models.chain.definition import ChainDefinition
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
from nechain.support.errors import InputError
from nechain.support.seeds import split_seed
from nechain.theory.entropy import rates
from nechain.theory.estimate import CONFIDENCE, Estimate
from nechain.theory.monte_carlo import MeanWithMargin, MonteCarloOptions, StationaryRuns, mean_of
from nechain.theory.numerics import entropy_terms
from nechain.theory.properties.context_model import held_out_bits
from nechain.theory.properties.values import Alphabet, values_along

# By kind of transition: the kind that undoes it.
_UNDOING = np.array([SAME, REMOVE_NODE, ADD_NODE, REMOVE_EDGE, ADD_EDGE], np.uint8)
# For each bound, in events. A function pays for the whole graph at each step.
_WORK = 1e7


@dataclass(frozen=True)
class PropertySampler:
    """Stationary samples of a property."""

    runs: StationaryRuns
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
        return 5000 + graph + self.runs.burn_in * step, step

    def sequences(self, seed: int, options: MonteCarloOptions) -> tuple[Ints, NDArray[Any]]:
        """The sizes and the values along independent runs, one in each row."""
        start, step = self._costs
        count = 4 * int(np.clip(_WORK / start / 16, 6, 64))
        length = int(np.clip(_WORK / count / step, 20, 10_000))
        work = partial(self._sequence, length)
        done = options.gather(work, split_seed(seed, count))
        return np.array([sizes for sizes, _ in done]), np.array([values for _, values in done])

    def upper_bound(self, seed: int, options: MonteCarloOptions) -> MeanWithMargin:
        """The cross-entropy of a context model on held-out runs."""
        sizes, values = self.sequences(seed, options)
        if values.dtype.kind not in "biuf":
            raise InputError("simulated bounds need a property whose values are numbers")
        bits = held_out_bits(values.astype(np.float64))
        return mean_of(bits, self.controls(sizes[-len(bits) :]))

    def lower_bound(self, seed: int, options: MonteCarloOptions) -> MeanWithMargin:
        """The entropy of the next value given the graph."""
        start, step = self._costs
        count = int(np.clip(_WORK / (start + 2000 * step), 16, 512))
        draws = int(np.clip(_WORK / count / step / 2, 20, 2000))
        done = options.gather(partial(self._next_value_entropy, draws), split_seed(seed, count))
        entropies, *controls = np.array(done).T
        return mean_of(entropies, np.column_stack(controls))

    def controls(self, sizes: Ints) -> Floats:
        """The control variates of each row of sizes."""
        return np.array([self.runs.controls(row[:-1], np.diff(row)) for row in sizes])

    def _sequence(self, length: int, seed: int) -> tuple[Ints, NDArray[Any]]:
        history = self.runs.begin(seed).history(self.runs.burn_in + length)
        measured = slice(self.runs.burn_in, None)
        return history.track("nodes")[measured], values_along(self.what, history)[measured]

    def _next_value_entropy(self, draws: int, seed: int) -> Floats:
        """The plug-in entropy of the next value from one stationary graph, and the controls.

        Each draw of the next transition is made and undone, so that one history shows all the
        values.
        """
        simulation = self.runs.begin(seed)
        burnt_in = simulation.history(self.runs.burn_in)
        tried = simulation.alternatives(draws)
        there_and_back = np.arange(2 * draws).reshape(2, draws).T.ravel()
        detours = joined([tried, _undone(tried, burnt_in)]).reordered(there_and_back)
        before = Replay.of(burnt_in)
        transitions = joined([before.transitions, detours])
        content = Simulated(self.runs.chain, before.opening, transitions, simulation.naming)
        forked, ends = replace(burnt_in, content=content), slice(self.runs.burn_in + 1, None, 2)
        values, sizes = values_along(self.what, forked)[ends], forked.track("nodes")
        shares = np.bincount(Alphabet.of(values).symbols(values)) / draws
        controls = self.runs.controls(sizes[-1:], sizes[ends] - sizes[-1])
        return np.concatenate([[entropy_terms(shares).sum()], controls])


def _undone(transitions: Transitions, history: History) -> Transitions:
    """The transitions that bring back a history's last graph after each of these."""
    edges = history.lifespans.edges.covering(len(history.times) - 1)
    is_loop = edges.source == edges.target
    owners = np.r_[edges.source, edges.target[~is_loop]]
    links = np.r_[edges.target, ~edges.source[~is_loop]][np.argsort(owners, kind="stable")]
    nodes = np.arange(history.nodes, dtype=np.int32)
    degrees = np.bincount(owners, minlength=len(nodes)).astype(np.int32)
    arrivals = Transitions(np.full(len(nodes), ADD_NODE, np.uint8), nodes, degrees, links)
    has_left, second = transitions.kind == REMOVE_NODE, transitions.second.copy()
    returns = arrivals.reordered(transitions.first[has_left].astype(np.int64))
    second[has_left] = returns.second
    return Transitions(_UNDOING[transitions.kind], transitions.first, second, returns.links)


def simulated_bounds(
    chain: ChainDefinition, what: Property, options: MonteCarloOptions
) -> Estimate:
    """An interval from a simulated lower and upper bound. The value is its middle."""
    sampler, (below, above) = (
        PropertySampler(StationaryRuns.of(chain), what),
        split_seed(options.seed, 2),
    )
    lower, upper = sampler.lower_bound(below, options), sampler.upper_bound(above, options)
    # No function of the events carries more than they do.
    events = rates.entropy_rate(
        chain, relabelled=False, method=None, options=options.loosened(0.05)
    )
    highest = min(upper.value + upper.margin, events.upper)
    lowest = float(np.clip(lower.value - lower.margin, 0, highest))
    middle = (lowest + highest) / 2
    return Estimate(middle, lowest, highest, "simulation", CONFIDENCE, seed=options.seed)
