"""The ways in which a history may go on, under the adaptive model or under a chain."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from nechain.history.history import History
from nechain.history.times import Times, is_dated, unit_seconds
from nechain.inference.surprise import Model, checked_model
from nechain.models.adaptive.model import Adaptive
from nechain.models.chain.definition import Definition, Timeline
from nechain.models.chain.simulation import Simulation
from nechain.support.errors import InputError, ModelError


class Futures(ABC):
    """A model at the end of a history. Asking it changes nothing."""

    history: History

    @abstractmethod
    def draw(self, steps: int, seed: int) -> tuple[History, Times]:
        """A history that ends with the present step and so many more, and the times of those."""


def futures_of(history: History, model: Model | None = None) -> Futures:
    """What may follow a history under a model, by default the adaptive one."""
    model = checked_model(model)
    if not len(history.times):
        raise InputError("the history has no steps to go on from")
    if isinstance(model, Adaptive):
        return _AdaptiveFutures(history, model)
    return _ChainFutures(history, _chain_in_force(model.timeline, history))


class _AdaptiveFutures(Futures):
    def __init__(self, history: History, model: Adaptive) -> None:
        self.history, self._outlook = history, model.outlook(history)

    def draw(self, steps: int, seed: int) -> tuple[History, Times]:
        # Earlier contacts may still be edges.
        future = self._outlook.simulate(steps, seed=seed, whole=self.history.has_contacts)
        return future, future.times[-steps - 1 :]


class _ChainFutures(Futures):
    def __init__(self, history: History, chain: Definition) -> None:
        self.history, self._chain = history, chain

    def draw(self, steps: int, seed: int) -> tuple[History, Times]:
        future = Simulation(self._chain, seed=seed, start=self._graph).history(steps)
        times = self.history.times
        if self._chain.rate is None:
            gaps = np.sort(np.diff(times))
            usual = gaps[(len(gaps) - 1) // 2] if len(gaps) else 1
            return future, times[-1] + future.times * usual
        if is_dated(times):
            units = future.times / float(unit_seconds(times))
            return future, times[-1] + units.astype(np.int64)
        return future, times[-1] + future.times

    @cached_property
    def _graph(self) -> Any:
        return self.history.at(self.history.end)


def _chain_in_force(timeline: Timeline, history: History) -> Definition:
    last = len(timeline.phases) - 1
    if last and (timeline.period or timeline.phase_at(history.times[-1:])[0] < last):
        raise ModelError("the chain has phases still to come; forecast with one of its phases")
    return timeline.phases[last]
