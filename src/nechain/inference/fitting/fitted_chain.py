"""The numbers of a fit. With several phases, each frame has a first column `phase`, from 1."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from nechain.inference.fitting.model_selection import Selection
from nechain.inference.fitting.observations import Observations
from nechain.inference.fitting.phases import Phases, change_bits
from nechain.inference.fitting.specification import Specification
from nechain.inference.fitting.stationarity import Stationarity, course
from nechain.models.chain.definition import PhasedDefinition
from nechain.models.chain.model import PhasedChain
from nechain.models.chain.schedule import STEP_NAMES, Schedule
from nechain.support.arrays import Floats
from nechain.support.errors import ModelError, TooLargeError
from nechain.theory.chain import Chain, as_public
from nechain.theory.estimate import Estimate

_ESTIMATES = {
    "role": str,
    "parameter": str,
    "estimate": float,
    "error": float,
    "lower": float,
    "upper": float,
    "note": str,
}
_RANKING = {
    "role": str,
    "law": str,
    "words": str,
    "parameters": int,
    "bits": float,
    "description_length": float,
    "behind_best": float,
    "saved_bits": float,
    "chosen": bool,
    "exact": bool,
}
# The width of a simulated rate's interval, in bits or else as a share of the rate. The estimates'
# own errors are seldom less.
_RATE_TOLERANCE, _RATE_SHARE = 0.02, 0.005


def _estimates_frame(phases: Phases) -> pl.DataFrame:
    """The chosen laws' parameters."""
    rows = (
        [(role, *each) for role, best in selection.winners.items() for each in best.estimates]
        for selection in phases.selections
    )
    return _by_phase([pl.DataFrame(each, _ESTIMATES, orient="row") for each in rows])


def _ranking_frame(phases: Phases) -> pl.DataFrame:
    """Every law that was tried. `saved_bits` is over the role's Erdős-Rényi or uniform law."""
    rows = (list(_ranked_rows(selection)) for selection in phases.selections)
    return _by_phase([pl.DataFrame(each, _RANKING, orient="row") for each in rows])


def _ranked_rows(selection: Selection) -> Iterator[tuple[Any, ...]]:
    for role, candidates in selection.rankings.items():
        baseline, best = selection.baselines.get(role), candidates[0]
        for each in candidates:
            if np.isfinite(each.bits):
                saved = None if baseline is None else baseline - each.length
                lengths = (each.bits, each.length, each.length - best.length, saved)
                flags = (each is best, each.is_exact)
                yield role, each.name, each.words, each.parameter_count, *lengths, *flags


def _sizes_frame(observations: Observations, phases: Phases) -> pl.DataFrame:
    """The schedule by size. A size is observed if the data reached it and left it again."""
    frames = []
    for selection in phases.selections:
        before, after = (
            observations.sizes[selection.counted],
            observations.sizes_after[selection.counted],
        )
        schedule = selection.chain.schedule
        largest = max(int(before.max()), int(after.max()), selection.chain.n_max or 1)
        every = np.arange(1, largest + 1)
        columns = {
            "size": every,
            "visits": np.bincount(before, minlength=len(every) + 1)[1:],
            "observed": np.isin(every, before[before != after]),
        }
        if isinstance(schedule, Schedule):
            columns |= dict(
                zip(STEP_NAMES, schedule.table.take(every - 1, 0, mode="clip").T, strict=True)
            )
        frames.append(pl.DataFrame(columns))
    return _by_phase(frames)


def _by_phase(frames: list[pl.DataFrame]) -> pl.DataFrame:
    if len(frames) == 1:
        return frames[0]
    numbered = (
        frame.select(pl.lit(number, pl.Int64).alias("phase"), pl.all())
        for number, frame in enumerate(frames, 1)
    )
    return pl.concat(numbered, how="diagonal")


@dataclass(frozen=True, eq=False, repr=False)
class FittedChain:
    """The selected laws, with what follows from them and the observations."""

    observations: Observations
    spec: Specification
    phases: Phases
    period: float | None = None

    @cached_property
    def model(self) -> Chain | PhasedChain:
        """The chain: an ErdosRenyiChain if its laws are those, and a PhasedChain if they change."""
        chains = tuple(selection.chain for selection in self.phases.selections)
        if len(chains) == 1:
            return as_public(chains[0])
        return as_public(PhasedDefinition(chains, self.phases.changes, self.period))

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row for each parameter: role, parameter, estimate, error, lower, upper and note."""
        return _estimates_frame(self.phases)

    @cached_property
    def ranking(self) -> pl.DataFrame:
        """A row for each law that was tried, best first within its role."""
        return _ranking_frame(self.phases)

    @cached_property
    def sizes(self) -> pl.DataFrame:
        """The schedule at each size, with how often the size was visited and if it was observed."""
        return _sizes_frame(self.observations, self.phases)

    @property
    def bits(self) -> float:
        """What the counted steps cost under the model, as its `score` has it."""
        return float(self._transition_bits.sum())

    @cached_property
    def events(self) -> int:
        """The histories' events, less those of the steps that were left out."""
        total = sum(replay.history.events for replay in self.observations.replays)
        left_out = ~self.observations.observed
        return total - (self.observations.events(left_out) if left_out.any() else 0)

    @property
    def bits_per_event(self) -> float:
        """`bits` over `events`."""
        return self.bits / max(self.events, 1)

    @property
    def description_length(self) -> float:
        """`bits`, and the bits that describe the model."""
        changes = len(self.phases.changes) * change_bits(int(self.observations.observed.sum()))
        return self.bits + changes + sum(each.model_bits for each in self.phases.selections)

    @property
    def saved_bits(self) -> float:
        """The description length saved over Erdős-Rényi: independent links and uniform choices."""
        return sum(selection.saved_bits for selection in self.phases.selections)

    @property
    def is_net_change(self) -> bool:
        """Whether steps hold several changes, so that this is a fit to their net change."""
        return self.observations.is_net_change

    @cached_property
    def stationarity(self) -> Stationarity:
        """Whether the data support a stationary chain."""
        if self.phases.changes:
            return Stationarity(False, False, "the laws change with time")
        courses = []
        for replay, bits in self.observations.split(self._transition_bits):
            tracked = replay.history.track_frame("nodes", "edges")
            courses += [(name, course(tracked[name].to_numpy())) for name in ("nodes", "edges")]
            courses.append(("bits per step", course(replay.by_step(bits))))
        return Stationarity.of(courses)

    @cached_property
    def entropy_rate(self) -> Estimate | None:
        """The model's bits per step in the long run; None unless the data support stationarity."""
        model = self.model
        if not self.stationarity.is_supported or not isinstance(model, Chain):
            return None
        tolerance = max(_RATE_TOLERANCE, _RATE_SHARE * self.bits / self.observations.observed.sum())
        try:
            return model.entropy_rate(seed=0, tolerance=float(tolerance))
        except ModelError, TooLargeError:
            return None  # A steady history can still give a chain that never settles.

    @cached_property
    def _transition_bits(self) -> Floats:
        counted = self.observations.observed
        return self.observations.bits(self.model, counted) - self.observations.order_bits * counted
