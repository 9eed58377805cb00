"""The results of an analysis as data, from which the text, the plots and the page are made."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from nechain.history.history import History
from nechain.inference.anomalies.stretches import Stretches
from nechain.inference.changes.change_points import Changes
from nechain.inference.explanation.result import Explanation
from nechain.inference.fitting.result import Fit
from nechain.inference.forecasting.predictor import AdaptivePredictor
from nechain.inference.surprise import SurpriseTables
from nechain.report import code_lengths
from nechain.report.calendar import Calendar
from nechain.report.chain_fit import ChainFit
from nechain.report.code_lengths import Cost, Rates
from nechain.report.costliest_steps import CostlyStep, costliest
from nechain.report.missing import Missing, attempt


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """What `analyze` found. A part that could not be computed is a Missing, which says why."""

    history: History
    name: str
    explanation: Explanation | Missing
    changes: Changes | Missing
    # The adaptive model's bits, by step, window, node and event.
    surprise: SurpriseTables | Missing
    # The adaptive model after the last step, which predicts the next events.
    futures: AdaptivePredictor | Missing
    stretches: Stretches | Missing
    chain: ChainFit
    naive: Cost
    calendar: Calendar
    # The nodes and the edges after each step.
    sizes: pl.DataFrame
    false_alarm_rate: float
    seed: int
    # The options of the analysis, which the page lists in its footer.
    options: dict[str, object]

    @property
    def fit(self) -> Fit | Missing:
        """The fitted chain. Where it plainly cannot fit, it is computed only when asked for."""
        return self.chain.result

    @cached_property
    def rates(self) -> Rates | Missing:
        """The entropy rate under the chain and the adaptive model, if the history is stationary."""
        fit = self.fit
        if isinstance(fit, Missing):
            return fit
        return attempt(lambda: code_lengths.entropy_rates(fit, self.surprise))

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
        return self.costs_with(self.fit)

    def costs_with(self, fit: Fit | Missing) -> dict[str, Cost]:
        """The same, with this as the chain."""
        found = {"naive": self.naive}
        if isinstance(fit, Fit):
            found["chain"] = code_lengths.chain_cost(fit)
        if isinstance(self.surprise, SurpriseTables):
            found["adaptive"] = code_lengths.adaptive_cost(self.surprise)
        return found

    @property
    def costliest(self) -> list[CostlyStep]:
        """The few steps that cost the most bits, the costliest first."""
        return [] if isinstance(self.surprise, Missing) else costliest(self.surprise)

    @property
    def missing(self) -> dict[str, Missing]:
        """The parts that could not be computed, by name."""
        parts = {
            "mechanisms": self.explanation,
            "changes": self.changes,
            "surprise": self.surprise,
            "atypical": self.stretches,
            "fit": self.fit,
        }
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
