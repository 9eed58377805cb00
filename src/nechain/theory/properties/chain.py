"""A Network Property Chain (Definition 4.1): one property of a chain's graphs, step by step."""

from concurrent.futures import Executor
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from nechain.history.history import History
from nechain.history.properties.tracking import Property, property_name
from nechain.models.chain.definition import ChainDefinition
from nechain.support.arrays import Floats
from nechain.support.errors import InputError, TooLargeError
from nechain.theory.entropy import rates
from nechain.theory.entropy.typical import Typicality, TypicalSet
from nechain.theory.enumeration.graph_law import graph_frame
from nechain.theory.enumeration.labelled_graphs import has_simple_graphs
from nechain.theory.estimate import TOLERANCE, Estimate
from nechain.theory.monte_carlo import MonteCarloOptions
from nechain.theory.numerics import sum_by
from nechain.theory.properties.birch_bounds import birch_bounds
from nechain.theory.properties.exact_hmm import ExactHMM, exact_hmm
from nechain.theory.properties.filter_rate import filtered_set
from nechain.theory.properties.node_count_hmm import NodeCountHMM
from nechain.theory.properties.node_count_rate import node_count_hmm, node_count_rate
from nechain.theory.properties.simulated_bounds import simulated_bounds
from nechain.theory.properties.values import values_along
from nechain.theory.stationary.ergodicity import known_sizes

METHODS = ("birch", "filter", "simulation", "node-count")


class PropertyChain:
    """The property is a name that `History.track` knows, or a function of a NetworkX graph.

    A function sees nodes 1, 2, 3... in order of birth. A sequence of values is taken to start in
    the stationary law; a History stands for its tracked values.
    """

    def __init__(self, chain: ChainDefinition, of: Property) -> None:
        self.chain, self.of = chain, of if callable(of) else property_name(of)

    def entropy_rate(
        self,
        *,
        method: str | None = None,
        emissions: str | None = None,
        tolerance: float = TOLERANCE,
        seed: int | None = None,
        executor: Executor | None = None,
    ) -> Estimate:
        """By default Birch's bounds if they are tight enough, else the filter, else simulation."""
        rates.check_method(method, METHODS, "a property")
        rates.check_options(self.chain, method, emissions, "step", None)
        options = MonteCarloOptions.of(seed, executor, tolerance)
        if method == "node-count":
            return node_count_rate(self.chain, self.of, self._enumerated, emissions, options)
        if method is None and self.of == "nodes" and (sizes := known_sizes(self.chain)):
            steps = float(sizes.distribution() @ sizes.step_entropies())
            return Estimate.exact({"step": steps}, "closed-form")
        if method == "simulation" or (method is None and self._enumerated is None):
            return simulated_bounds(self.chain, self.of, options)
        if method == "birch" or (method is None and self.bounds().width <= tolerance):
            return self.bounds()
        return self._filtered_set(options).rate

    def bounds(self, *, symbols: int | None = None) -> Estimate:
        """Birch's proven bounds: from so many symbols, or as tight as a second or so allows."""
        if symbols is None:
            return self._bounds
        if symbols < 2:
            raise InputError(f"Birch's bounds need at least 2 symbols, not {symbols}")
        return birch_bounds(self._hidden, symbols=symbols)

    def bits(self, values: Any) -> Floats:
        """-log2 P(value | those before) for each value; infinite from an impossible one on."""
        return self._forward(values)[0]

    def log2_probability(self, values: Any) -> float:
        """log2 P(values), by the forward algorithm over graphs."""
        return -float(self.bits(values).sum())

    def next_value(self, values: Any) -> pl.DataFrame:
        """The distribution of the value that follows these."""
        probabilities = self._belief(values) @ self._hidden.next_symbol
        outcomes = self._hidden.alphabet.values[probabilities > 0].tolist()
        return pl.DataFrame({"value": outcomes, "probability": probabilities[probabilities > 0]})

    def hidden_graph(self, values: Any) -> pl.DataFrame:
        """The distribution of the graph behind the last value, the likeliest first.

        Where labels do not matter, one graph stands for all that are isomorphic to it.
        """
        if self.of == "nodes":
            raise InputError('the property "nodes" is followed without graphs; use hidden_size')
        belief = self._belief(values)
        likeliest = np.argsort(-belief, kind="stable")[: np.count_nonzero(belief)]
        return graph_frame(self._hidden.graphs.take(likeliest), belief[likeliest])

    def hidden_size(self, values: Any) -> Floats:
        """The distribution of the size behind the last value. Entry i is for i + 1 nodes."""
        return sum_by(self._hidden.graphs.sizes - 1, self._belief(values))

    def typical_set(
        self, *, seed: int | None = None, executor: Executor | None = None
    ) -> TypicalSet:
        """The rate, and the simulated variance of the information."""
        found = self._filtered_set(MonteCarloOptions.of(seed, executor))
        return replace(found, rate=min(self.bounds(), found.rate, key=lambda rate: rate.width))

    def typicality(
        self, values: Any, *, seed: int | None = None, executor: Executor | None = None
    ) -> Typicality:
        """How typical the values are, given the first."""
        return self.typical_set(seed=seed, executor=executor).judge(self.bits(values)[1:])

    def node_count_hmm(
        self,
        *,
        emissions: str | None = None,
        seed: int | None = None,
        executor: Executor | None = None,
    ) -> NodeCountHMM:
        """The paper's approximation: emissions "exact", "unweighted", "counted" or "baum-welch"."""
        options = MonteCarloOptions.of(seed, executor)
        return node_count_hmm(self.chain, self.of, self._enumerated, emissions, options)

    def __repr__(self) -> str:
        return f"<PropertyChain of {getattr(self.of, '__name__', self.of)} in {self.chain!r}>"

    @cached_property
    def _hidden(self) -> ExactHMM:
        return exact_hmm(self.chain, self.of)

    @cached_property
    def _enumerated(self) -> ExactHMM | None:
        if not (self.chain.is_markov and has_simple_graphs(self.chain)):
            return None
        try:
            return self._hidden
        except TooLargeError:
            return None

    @cached_property
    def _bounds(self) -> Estimate:
        return birch_bounds(self._hidden)

    def _filtered_set(self, options: MonteCarloOptions) -> TypicalSet:
        sizes = known_sizes(self.chain)
        relaxation = sizes.relaxation_time() if sizes else 50.0
        return filtered_set(self._hidden, relaxation, options)

    def _forward(self, values: Any) -> tuple[Floats, Floats]:
        """The bits of each value, and the belief after the last."""
        hidden = self._hidden
        tracked = values_along(self.of, values, list) if isinstance(values, History) else values
        if not len(tracked):
            raise InputError("give at least one value")
        symbols = hidden.alphabet.symbols(tracked)
        known = int(np.argmax(np.r_[symbols == len(hidden.alphabet), True]))
        bits = np.full(len(symbols), np.inf)
        if known == 0:
            return bits, np.zeros(0)
        run = hidden.forward(symbols[:known], hidden.given(symbols[0]))
        bits[0] = -np.log2(hidden.stationary[hidden.symbols == symbols[0]].sum())
        bits[1:known] = run.bits
        return bits, run.belief

    def _belief(self, values: Any) -> Floats:
        bits, belief = self._forward(values)
        for place in np.flatnonzero(np.isinf(bits))[:1]:
            raise InputError(f"the value at index {place} is impossible under this chain")
        return belief
