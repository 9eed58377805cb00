"""The public chain classes: the models of `nechain.models.chain`, with the theory as methods.

Every command loads this module, so the heavier parts of the theory are imported lazily.
"""

import copy
import os
from concurrent.futures import Executor
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
lazy import networkx as nx
lazy import polars as pl

from nechain.history.history import History
from nechain.history.properties.tracking import Property
from nechain.models.chain import files
from nechain.models.chain.definition import ChainDefinition, PhasedDefinition
from nechain.models.chain.laws import Independent
from nechain.models.chain.model import ChainModel, PhasedChain
from nechain.models.chain.schedule import Schedule
from nechain.models.chain.scoring import ChainScore
from nechain.support.arrays import Floats
from nechain.support.errors import InputError
from nechain.theory import continuous_time
from nechain.theory.estimate import TOLERANCE, Estimate
from nechain.theory.monte_carlo import MonteCarloOptions
from nechain.theory.stationary import distributions
from nechain.theory.stationary.sizes import design_sizes
lazy from nechain.theory.entropy import rates
lazy from nechain.theory.entropy.relabelling import score_graphs
lazy from nechain.theory.entropy.typical import Typicality, TypicalSet
lazy from nechain.theory.enumeration.graph_law import GraphLaw
lazy from nechain.theory.holding_times import Retimed, retimed
lazy from nechain.theory.likeliest_paths import likeliest_paths
lazy from nechain.theory.properties.chain import PropertyChain
lazy from nechain.theory.stationary.conditions import broken_conditions

type Per = Literal["step", "time"]
_WHOLE = ("events", "graphs")


class Chain(ChainModel):
    """A Network Evolution Chain (Definition 2.2), with optional steps that change one edge.

    `of` is "events", in which nodes keep their identity; "graphs", the relabelled graphs of
    Definition 6.1; or a property, by name or as a function of a NetworkX graph. With a `rate`,
    stationary laws are shares of time, or with ``per="step"`` of steps.
    """

    def broken_conditions(self) -> dict[str, str]:
        """By name, each condition of Definition 2.2 that this chain breaks, and how."""
        return broken_conditions(self)

    def size_distribution(self, *, log: bool = False, per: Per = "time") -> Floats:
        """The stationary distribution of the size (Theorem 6.3), or its log2.

        Entry i is for i + 1 nodes.
        """
        logs = distributions.log_size_distribution(self, per)
        return logs / np.log(2) if log else np.exp(logs)

    def size_distribution_at(self, time: float, *, start: int = 1) -> Floats:
        """The law of the size at a time, from `start` nodes, for a chain with a rate."""
        return distributions.sizes_at(self, time, start)

    def relaxation_time(self) -> float:
        """The relaxation time of the number of nodes: 1 / the spectral gap."""
        return distributions.relaxation_time(self)

    def graph_probability(
        self, graph: nx.Graph[Any], *, log: bool = False, per: Per = "time"
    ) -> float:
        """The stationary probability of a labelled graph (equation 6.11), or its log2.

        Its nodes were born in the order in which it holds them.
        """
        bits = distributions.graph_log2_probability(self, graph, per)
        return bits if log else 2.0**bits

    def graph_distribution(self, *, per: Per = "time") -> GraphLaw:
        """The stationary law and the transitions over all labelled graphs of a small chain."""
        return distributions.graph_law(self, per)

    def entropy_rate(
        self,
        of: Property = "events",
        *,
        method: str | None = None,
        emissions: str | None = None,
        per: Per = "step",
        resolution: float | None = None,
        tolerance: float = TOLERANCE,
        seed: int | None = None,
        executor: Executor | None = None,
    ) -> Estimate:
        """Bits per step, by the best method that fits unless one is named.

        Events and graphs have "closed-form", "exact" and "simulation". A property has "birch",
        "filter", "simulation" and "node-count", which takes `emissions`. Simulation aims for an
        interval `tolerance` wide. ``per="time"`` gives bits per unit of time, and includes the
        times of the steps if they are given a `resolution`.
        """
        rates.check_options(self, method, emissions, per, resolution)
        if of in _WHOLE:
            options = MonteCarloOptions.of(seed, executor, tolerance)
            rate = rates.entropy_rate(
                self, relabelled=of == "graphs", method=method, options=options
            )
        else:
            rate = self.property_chain(of).entropy_rate(
                method=method,
                emissions=emissions,
                tolerance=tolerance,
                seed=seed,
                executor=executor,
            )
        return rates.per_time(self, rate, resolution) if per == "time" else rate

    def score(self, history: History, *, of: str = "events") -> ChainScore:
        """The bits that each step after the first costs, as an event or as a relabelled graph."""
        if of == "events":
            return super().score(history)
        if of != "graphs":
            raise InputError(
                f'of is "events" or "graphs", not {of!r}; for a property, use '
                "property_chain(...).bits(history)"
            )

        return score_graphs(self, history)

    def typical_set(
        self, of: Property = "events", *, seed: int | None = None, executor: Executor | None = None
    ) -> TypicalSet:
        """The rate and the variance of the information, which give a typical set's size."""

        if of not in _WHOLE:
            return self.property_chain(of).typical_set(seed=seed, executor=executor)
        return rates.typical_set(
            self, relabelled=of == "graphs", options=MonteCarloOptions.of(seed, executor)
        )

    def typicality(
        self,
        history: History,
        of: Property = "events",
        *,
        seed: int | None = None,
        executor: Executor | None = None,
    ) -> Typicality:
        """A history's running AEP estimate, its distance from the rate, and a p-value."""

        if of not in _WHOLE:
            return self.property_chain(of).typicality(history, seed=seed, executor=executor)
        score, options = self.score(history, of=str(of)), MonteCarloOptions.of(seed, executor)
        return rates.typicality(self, score, relabelled=of == "graphs", options=options)

    def continuations(self, history: History, *, steps: int = 1, count: int = 5) -> pl.DataFrame:
        """The `count` most probable ways for a history to go on, as rows of events by rank."""
        return likeliest_paths(self, history, steps, count)

    def property_chain(self, of: Property) -> PropertyChain:
        """One property of the graphs, as a process of its own (section 4)."""
        return PropertyChain(self, of)

    def with_schedule(self, schedule: Schedule) -> Self:
        """The same laws under another schedule."""
        changed = copy.copy(self)
        settings: dict[str, Any] = self.settings() | {"schedule": schedule}
        ChainDefinition.__init__(changed, **settings)
        return changed

    def with_holding_times(
        self, times: ArrayLike, *, tick: float = 1.0, compensate: bool = False
    ) -> Retimed[Self]:
        """The s(g) method: make a graph of each size last so long, if a step takes `tick`.

        That shifts the size distribution. With `compensate` the distribution is kept, and the
        holding times are met as nearly as it allows.
        """
        return retimed(self, self.with_schedule, times, tick, compensate=compensate)

    def fit_rates(self, history: History, *, changes_only: bool = False) -> pl.DataFrame:
        """The rate of steps at each size, with its error. Dates count in seconds.

        Use `changes_only` if the history does not record "same" steps.
        """
        stay = distributions.same_probabilities(self) if changes_only else None
        return continuous_time.fit_rates(history, stay)


def design_schedule(size_distribution: ArrayLike, *, activity: float = 0.8) -> Schedule:
    """A schedule with this stationary size distribution. At most `activity` of steps change it."""
    return Schedule(*design_sizes(size_distribution, activity=activity))


class ErdosRenyiChain(Chain):
    """Definition 6.1: independent links, uniform removal, and a schedule by size.

    Entry i of `add` and `remove` is for i + 1 nodes. `add` may instead be a whole Schedule.
    """

    def __init__(
        self,
        add: ArrayLike | Schedule,
        remove: ArrayLike = 0.0,
        q: float = 0.5,
        *,
        same: ArrayLike | None = None,
        rate: Any = None,
    ) -> None:
        schedule = add if isinstance(add, Schedule) else Schedule(add, remove, same=same)
        super().__init__(schedule, Independent(q), rate=rate)

    @property
    def q(self) -> float:
        """The probability of each link."""
        assert isinstance(self.attachment, Independent)
        return self.attachment.q


def as_public(model: ChainDefinition | PhasedDefinition) -> Chain | PhasedChain:
    """Wrap a model in the most specific public class that fits it."""
    if isinstance(model, PhasedDefinition):
        return PhasedChain(tuple(map(Chain.of, model.phases)), model.changes, model.period)
    schedule, attachment = model.schedule, model.attachment
    if (
        model.is_erdos_renyi
        and isinstance(schedule, Schedule)
        and isinstance(attachment, Independent)
    ):
        return ErdosRenyiChain(schedule, q=attachment.q, rate=model.rate)
    return Chain.of(model)


def load_model(path: str | os.PathLike[str]) -> Chain | PhasedChain:
    """Read a chain from a TOML model file."""
    return as_public(files.load(path))
