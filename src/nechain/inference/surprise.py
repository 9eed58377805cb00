"""How surprising a history is to a model: by event, step, window and node, and where atypical."""

from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from nechain.history.history import History
from nechain.history.times import DurationLike
from nechain.inference.anomalies.batch import find_stretches
from nechain.inference.anomalies.rates import RateTracker
from nechain.inference.anomalies.scores import row_anomalies
from nechain.inference.anomalies.stretches import FALSE_ALARM_RATE, Stretches, checked_rate
from nechain.models.adaptive.model import Adaptive
from nechain.models.chain.model import ChainModel, PhasedChain
from nechain.models.chain.replay import Replay
from nechain.models.chain.scoring import ChainScore
from nechain.models.score import Score
from nechain.support.arrays import Floats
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
    """A `Score` that also has anomaly scores and stretches, which the models know nothing of."""

    @classmethod
    def of(cls, score: Score) -> SurpriseTables:
        """From the result of a model's `score`."""
        return cls(score.history, score.surprise)

    def with_anomaly(self, anomaly: Floats) -> Self:
        """Set the scores of a piece of a stream, which depend on the pieces before it."""
        self.anomaly = anomaly
        return self

    def atypical(self, *, false_alarm_rate: float = FALSE_ALARM_RATE) -> Stretches:
        """The stretches that are unlike the rest: see `find_atypical`."""
        return find_stretches(self.history, self.surprise, checked_rate(false_alarm_rate))

    @cached_property
    def anomaly(self) -> Floats:
        """The score of `score_anomalies` for each event, in the order of `events`."""
        return row_anomalies(RateTracker(directed=self.history.directed), self.history)

    def events(self) -> pl.DataFrame:
        """The table of `Score.events`, and each event's `anomaly`."""
        return super().events().with_columns(anomaly=self.anomaly)

    def steps(self) -> pl.DataFrame:
        """The table of `Score.steps`, and the highest `anomaly` in each step."""
        table = self.history.table
        highest = np.zeros(table.step_count)
        np.maximum.at(highest, table.row_steps(), self.anomaly)
        return super().steps().with_columns(anomaly=highest)

    def windows(self, every: DurationLike) -> pl.DataFrame:
        """The bits of `steps`, summed over each window of time, such as "1d", that holds any."""
        return Score(self.history, self.surprise).windows(every)

    def to_frame(self) -> pl.DataFrame:
        """The table of `steps`."""
        return self.steps()
