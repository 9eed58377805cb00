"""How surprising a history is to a model: by event, step, window and node, and where atypical."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from nechain.history.events import NO_NODE
from nechain.history.history import History
from nechain.history.shaping import windows_of
from nechain.history.times import DurationLike, to_series
from nechain.inference.anomalies.signals import step_totals
from nechain.inference.anomalies.stretches import (
    FALSE_ALARM_RATE,
    Evidence,
    Stretches,
    checked_rate,
)
from nechain.models.adaptive.model import Adaptive
from nechain.models.adaptive.scoring import PARTS, AdaptiveScore
from nechain.models.chain.model import ChainModel, PhasedChain
from nechain.models.chain.replay import Replay
from nechain.models.chain.scoring import ChainScore
from nechain.models.process import Surprise
from nechain.support.errors import InputError, ModelError
from nechain.support.wording import counted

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

    `false_alarm_rate` is the chance that a history with nothing wrong gets any stretch at all.
    """
    checked_rate(false_alarm_rate)
    return surprise(history, model).atypical(false_alarm_rate=false_alarm_rate)


def checked_model(model: Model | None) -> Model:
    """The model given, or the adaptive one."""
    if not isinstance(model, Model | None):
        raise ModelError(f"a model is an Adaptive or a chain, not {model!r}; see load_model")
    return Adaptive() if model is None else model


@dataclass(frozen=True, eq=False, repr=False)
class SurpriseTables:
    """What each step and event of a history in net form cost: ``bits = when + who + whom``."""

    history: History
    surprise: Surprise

    @classmethod
    def of(cls, score: AdaptiveScore | ChainScore) -> SurpriseTables:
        """From the result of a model's `score`."""
        if isinstance(score, AdaptiveScore):
            return cls(score.history, score.surprise)
        history = score.replay.history.net()
        # A chain takes its start graph and the times as given, and costs whole steps.
        who, whom, expected, variance = (
            np.append(0.0, part)
            for part in (score.step + score.node, score.links, score.expected, score.variance)
        )
        order, nothing = np.append(0.0, score.order), np.zeros(len(who))
        from_who = np.minimum(order, who)
        who, whom = who - from_who, whom - (order - from_who)
        sizes = np.diff(history.table.offsets)
        shares = np.column_stack([nothing, who, whom]) / np.maximum(sizes, 1)[:, None]
        by_event = np.repeat(shares, sizes, axis=0)
        return cls(
            history, Surprise(nothing, who, whom, expected, variance, nothing, nothing, by_event)
        )

    @property
    def total(self) -> float:
        """The bits of all steps after the first."""
        return self._score.total

    @property
    def start_bits(self) -> float:
        """The cost of the first step."""
        return self._score.start_bits

    @property
    def bits_per_event(self) -> float:
        """The total over the number of events."""
        return self._score.bits_per_event

    def events(self) -> pl.DataFrame:
        """A row for each event: its own bits, and an even share of the rest of its step's."""
        return self._score.events_frame()

    def steps(self) -> pl.DataFrame:
        """A row for each step, with the bits that the model expected and the excess over them."""
        history, parts = self.history, {name: getattr(self.surprise, name) for name in PARTS}
        bits, expected = sum(parts.values()), self.surprise.expected
        return pl.DataFrame(
            {
                "time": to_series(history.times, history.zoned),
                "events": np.diff(history.table.offsets),
                "bits": bits,
                **parts,
                "expected": expected,
                "excess": bits - expected,
            }
        )

    def windows(self, every: DurationLike) -> pl.DataFrame:
        """The sums of `steps` over each window of time, such as "1d", that holds any."""
        grid, windows = windows_of(self.history.times, every)
        starts = to_series(grid.times(windows), self.history.zoned)
        return self.steps().with_columns(starts).group_by("time", maintain_order=True).sum()

    def nodes(self) -> pl.DataFrame:
        """A row for each node, the most surprising first. An event counts for both of its ends."""
        table, bits = self.history.table, self.surprise.event_bits
        has_target = (table.target != NO_NODE) & (table.target != table.source)
        ends = np.concatenate([table.source, table.target[has_target]])
        nodes, places = np.unique(ends, return_inverse=True)
        parts = {
            name: np.bincount(places, np.append(part, part[has_target]), len(nodes)).astype(float)
            for name, part in zip(PARTS, bits.T, strict=True)
        }
        counts = {"events": np.bincount(places), "bits": sum(parts.values())}
        frame = pl.DataFrame({"node": self.history.labels.gather(nodes), **counts, **parts})
        return frame.sort("bits", descending=True, maintain_order=True)

    def atypical(self, *, false_alarm_rate: float = FALSE_ALARM_RATE) -> Stretches:
        """The stretches that are unlike the rest: see `find_atypical`."""
        history = self.history
        ledger = step_totals(history.table, self.surprise, history.times)
        for step in np.searchsorted(history.times, history.resumptions):
            # It holds all the change across a hole that the user made.
            ledger[:, step] = ledger[:, max(step - 1, 0)]
        return Evidence(
            history.times,
            ledger,
            history.table,
            self.surprise.event_bits.sum(axis=1),
            history.labels,
            history.zoned,
        ).stretches(false_alarm_rate)

    to_frame = steps

    @property
    def _score(self) -> AdaptiveScore:
        return AdaptiveScore(self.history, self.surprise)

    def __repr__(self) -> str:
        steps = counted(len(self.history.times) - 1, "step")
        cost = f"{self.total:,.1f} bits over {steps}, {self.bits_per_event:.3f} an event"
        return f"SurpriseTables({cost})"

    def _repr_html_(self) -> str:
        return self.steps()._repr_html_()
