"""Predictors: the next events of a history, under the adaptive model or under a chain."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from nechain.history.building.frames import labelled
from nechain.history.events import EVENT_NAMES, NO_NODE
from nechain.history.history import History
from nechain.history.times import Times, is_dated, unit_seconds
from nechain.inference.surprise import Model, SurpriseTables, checked_model
from nechain.models.adaptive.continuations import Continuations
from nechain.models.adaptive.model import Adaptive
from nechain.models.chain.definition import ChainDefinition, PhasedDefinition
from nechain.models.chain.model import ChainModel, PhasedChain
from nechain.models.chain.simulation import Past, Simulation
from nechain.models.chain.transitions import to_table
from nechain.support.errors import InputError, ModelError

# Given a number of steps and a seed: a history that ends with the present step and so many more,
# and the times of those.
type Simulator = Callable[[int, int], tuple[History, Times]]

_DRAWS, _DRAWS_AT_ONCE = 100_000, 10_000
_ENDS = ("source", "target")


class Predictor(ABC):
    """A model conditioned on a whole history. Its methods leave its state unchanged."""

    history: History
    model: Model

    @abstractmethod
    def events(self, count: int = 10) -> pl.DataFrame:
        """The likeliest next events: event, source, target and probability."""

    @abstractmethod
    def departures(self, count: int = 10) -> pl.DataFrame:
        """The nodes and edges most likely to go in the next step, in the columns of `events`."""

    @abstractmethod
    def partners(self, node: object, count: int = 10) -> pl.DataFrame:
        """A node's likeliest next partners: target, and probability given that it finds one."""

    @abstractmethod
    def simulator(self) -> Simulator:
        """A function that draws the runs of a forecast. It pickles without the history."""

    def __repr__(self) -> str:
        return f"Predictor(after {self.history.format_time(self.history.end)})"


def predict(history: History, model: Model | None = None, *, seed: int = 0) -> Predictor:
    """What may follow a history under a model, by default the adaptive one.

    A chain's probabilities are shares of 100,000 draws of its next step, which `seed` fixes.
    """
    model = checked_model(model)
    if not len(history.times):
        raise InputError("the history has no steps to go on from")
    if isinstance(model, Adaptive):
        return AdaptivePredictor(history, model)
    return _ChainPredictor(history, model, seed)


class AdaptivePredictor(Predictor):
    """The adaptive model reads the history once, for its surprise and for all that may follow."""

    def __init__(self, history: History, model: Adaptive) -> None:
        self.history, self.model, self._outlook = history, model, model.outlook(history)

    def surprise(self) -> SurpriseTables:
        """The prequential code length of each step of the history."""
        return SurpriseTables.of(self._outlook.score)

    def events(self, count: int = 10) -> pl.DataFrame:
        """The likeliest next events among known nodes; for messages, the next contact."""
        return self._outlook.events(count)

    def departures(self, count: int = 10) -> pl.DataFrame:
        """An edge's probability does not include its removal along with one of its nodes."""
        return self._outlook.departures(count)

    def partners(self, node: object, count: int = 10) -> pl.DataFrame:
        """The likeliest next partners of a node, among the nodes seen so far."""
        return self._outlook.partners(node, count)

    def simulator(self) -> Simulator:
        """Each run draws from its own copy of the model."""
        return partial(_adaptive_run, self._outlook.continuations())


class _ChainPredictor(Predictor):
    def __init__(self, history: History, model: ChainModel | PhasedChain, seed: int) -> None:
        self.history, self.model, self._seed = history, model, seed
        self._chain = _chain_in_force(model.timeline, history)
        is_markov = self._chain.is_markov
        self._start = history.at(history.end) if is_markov else Past.of(history, self._chain)

    def events(self, count: int = 10) -> pl.DataFrame:
        return _first(self._event_probabilities, count)

    def departures(self, count: int = 10) -> pl.DataFrame:
        leaves = pl.col("event").is_in(["remove_node", "remove_edge"])
        return _first(self._event_probabilities.filter(leaves), count)

    def partners(self, node: object, count: int = 10) -> pl.DataFrame:
        if str(node) not in self.history.labels.cast(pl.String):
            raise InputError(f"the history has no node {node!r}")
        sends, receives = (pl.col(end).cast(pl.String) == str(node) for end in _ENDS)
        links = self._event_probabilities.filter(
            pl.col("event") == "add_edge", sends if self._chain.directed else sends | receives
        )
        partner = pl.when(sends).then("target").otherwise("source").alias("target")
        share = pl.col("probability") / pl.col("probability").sum()
        return _first(links.select(partner, share), count)

    def simulator(self) -> Simulator:
        times = self.history.times
        gaps = np.sort(np.diff(times))
        usual_gap = gaps[(len(gaps) - 1) // 2] if len(gaps) else 1
        return partial(_chain_run, self._chain, self._start, times[-1:], usual_gap)

    @cached_property
    def _event_probabilities(self) -> pl.DataFrame:
        """Every event that was drawn as the next, likeliest first. A new node has no label."""
        simulation = Simulation(self._chain, seed=self._seed, start=self._start)
        counts = []
        for _ in range(_DRAWS // _DRAWS_AT_ONCE):
            transitions = simulation.alternatives(_DRAWS_AT_ONCE)
            table = to_table([transitions], directed=self._chain.directed)
            known = simulation.naming.start_labels
            ends = (np.where(end < len(known), end, NO_NODE) for end in table[2:])
            rows = pl.DataFrame([table.event, *ends], ["event", *_ENDS], orient="col")
            counts.append(rows.group_by(pl.all()).len())
        summed = pl.concat(counts).group_by("event", *_ENDS).sum()
        summed = summed.sort("len", "event", *_ENDS, descending=[True, False, False, False])
        return pl.DataFrame(
            {
                "event": pl.Series(EVENT_NAMES).gather(summed["event"]),
                **{end: labelled(summed[end].to_numpy(), known) for end in _ENDS},
                "probability": summed["len"] / _DRAWS,
            }
        )


def _adaptive_run(continuations: Continuations, steps: int, seed: int) -> tuple[History, Times]:
    future = continuations.draw(steps, seed)
    return future, future.times[-steps - 1 :]


def _chain_run(
    chain: ChainDefinition, start: Any, now: Times, usual_gap: Any, steps: int, seed: int
) -> tuple[History, Times]:
    future = Simulation(chain, seed=seed, start=start).history(steps)
    if chain.rate is None:
        return future, now + future.times * usual_gap
    if is_dated(now):
        return future, now + (future.times / float(unit_seconds(now))).astype(np.int64)
    return future, now + future.times


def _first(frame: pl.DataFrame, count: int) -> pl.DataFrame:
    if not isinstance(count, Integral) or count < 0:
        raise InputError(f"the count is a whole number from 0 up, not {count!r}")
    return frame.head(count)


def _chain_in_force(timeline: PhasedDefinition, history: History) -> ChainDefinition:
    last = len(timeline.phases) - 1
    if last and (timeline.period or timeline.phase_at(history.times[-1:])[0] < last):
        raise ModelError("the chain has phases still to come; forecast with one of its phases")
    return timeline.phases[last]
