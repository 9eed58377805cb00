"""How surprising a history is to a model: by event, step, window and node, and where atypical."""

import numpy as np
import polars as pl

from nechain.history.history import History
from nechain.inference.anomalies.signals import step_statistics
from nechain.inference.anomalies.stretches import (
    FALSE_ALARM_RATE,
    ScoredSteps,
    Stretches,
    checked_rate,
)
from nechain.models.adaptive.model import Adaptive
from nechain.models.chain.model import ChainModel, PhasedChain
from nechain.models.chain.replay import Replay
from nechain.models.chain.scoring import ChainScore
from nechain.models.score import Score
from nechain.support.errors import InputError, ModelError

Model = Adaptive | ChainModel | PhasedChain


def surprise(history: History, model: Model | None = None) -> SurpriseTables:
    """Score a history under a model, by default the adaptive one."""
    if not len(history.times):
        raise InputError("the history has no steps to score")
    model = checked_model(model)
    if isinstance(model, Adaptive):
        return SurpriseTables.of(model.score(history))
    return SurpriseTables.of(ChainScore.in_parts(model, Replay.of(history)))


def find_atypical(
    history: History, model: Model | None = None, *, false_alarm_rate: float = FALSE_ALARM_RATE
) -> Stretches:
    """The stretches of a history that are unlike the rest, the most atypical first.

    `false_alarm_rate` is the probability that a history with nothing wrong gets any stretch.
    """
    checked_rate(false_alarm_rate)
    return surprise(history, model).atypical(false_alarm_rate=false_alarm_rate)


def checked_model(model: Model | None) -> Model:
    """The model given, or the adaptive one."""
    if not isinstance(model, Model | None):
        raise ModelError(f"a model is an Adaptive or a chain, not {model!r}; see load_model")
    return Adaptive() if model is None else model


class SurpriseTables(Score):
    """A `Score` that can also be scanned for anomalies, which the models know nothing of."""

    @classmethod
    def of(cls, score: Score) -> SurpriseTables:
        """From the result of a model's `score`."""
        return cls(score.history, score.surprise)

    def atypical(self, *, false_alarm_rate: float = FALSE_ALARM_RATE) -> Stretches:
        """The stretches that are unlike the rest: see `find_atypical`."""
        history = self.history
        statistics = step_statistics(history.table, self.surprise, history.times)
        for step in np.searchsorted(history.times, history.resumptions):
            # It holds all the change across a hole that the user made.
            statistics[:, step] = statistics[:, max(step - 1, 0)]
        return ScoredSteps(
            history.times,
            statistics,
            history.table,
            self.surprise.event_bits.sum(axis=1),
            history.labels,
            history.zoned,
        ).stretches(false_alarm_rate)

    def to_frame(self) -> pl.DataFrame:
        """The table of `steps`."""
        return self.steps()
