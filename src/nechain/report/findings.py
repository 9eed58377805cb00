"""The results of an analysis as data, from which the text, the plots and the page are made."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from nechain.history.history import History
from nechain.inference.anomalies.stretches import Stretches
from nechain.inference.fitting.result import Fit
from nechain.inference.forecasting.continuations import AdaptivePredictor
from nechain.inference.surprise import SurpriseTables
from nechain.report import costs
from nechain.report.calendar import Calendar
from nechain.report.costliest_steps import CostlyStep, costliest
from nechain.report.costs import Cost, Rates
from nechain.report.missing import Missing


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """What `analyze` found. A part that could not be computed is a Missing, which says why."""

    history: History
    name: str
    # The adaptive model's bits, by step, window, node and event.
    surprise: SurpriseTables | Missing
    # The adaptive model after the last step, which predicts the next events.
    futures: AdaptivePredictor | Missing
    stretches: Stretches | Missing
    fit: Fit | Missing
    rates: Rates | Missing
    naive: Cost
    calendar: Calendar
    # The nodes and the edges after each step.
    sizes: pl.DataFrame
    false_alarm_rate: float
    seed: int
    # The options of the analysis, which the page lists in its footer.
    options: dict[str, object]

    @property
    def bits_per_event(self) -> float:
        """What an event costs the adaptive model, its time included; NaN if that is missing."""
        if isinstance(self.surprise, Missing):
            return 0.0 if len(self.history.times) == 1 else float("nan")
        return self.surprise.bits_per_event

    @property
    def atypical(self) -> Stretches:
        """The stretches that are unlike the rest, the most atypical first."""
        if isinstance(self.stretches, Missing):
            return Stretches((), self.false_alarm_rate)
        return self.stretches

    @property
    def costs(self) -> dict[str, Cost]:
        """Bits per event under the "naive" code, the "chain" and the "adaptive" model."""
        found = {"naive": self.naive}
        if isinstance(self.fit, Fit):
            found["chain"] = costs.chain_cost(self.fit)
        if isinstance(self.surprise, SurpriseTables):
            found["adaptive"] = costs.adaptive_cost(self.surprise)
        return found

    @property
    def costliest(self) -> list[CostlyStep]:
        """The few steps that cost the most bits, the costliest first."""
        return [] if isinstance(self.surprise, Missing) else costliest(self.surprise)

    @property
    def missing(self) -> dict[str, Missing]:
        """The parts that could not be computed, by name."""
        parts = {"surprise": self.surprise, "atypical": self.stretches, "fit": self.fit}
        return {name: part for name, part in parts.items() if isinstance(part, Missing)}

    def to_frame(self) -> pl.DataFrame:
        """A row for each step: its size, its bits, and the rank of its atypical stretch if any."""
        times = self.history.times
        ranks = np.zeros(len(times), np.int64)
        for rank, stretch in reversed(list(enumerate(self.atypical, 1))):
            first, last = np.searchsorted(times, np.array([stretch.start, stretch.end]))
            ranks[first : last + 1] = rank
        frame = self.sizes
        if isinstance(self.surprise, SurpriseTables):
            frame = frame.hstack(self.surprise.steps().drop("time"))
        return frame.with_columns(pl.Series("stretch", ranks).replace(0, None))
