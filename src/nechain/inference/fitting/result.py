"""The result of a fit.

A fit's results as frames. With several phases, each has a first column `phase`, from 1.
"""

import os
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from nechain.inference.fitting import display
from nechain.inference.fitting.display import notes_on
from nechain.inference.fitting.model_selection import Selection
from nechain.inference.fitting.observations import Evidence
from nechain.inference.fitting.options import Plan
from nechain.inference.fitting.phases import Phases, change_bits
from nechain.inference.fitting.stationarity import Stationarity, course
from nechain.models.chain.definition import Timeline
from nechain.models.chain.model import PhasedChain
from nechain.models.chain.schedule import STEP_NAMES, Schedule
from nechain.support.arrays import Floats
from nechain.support.errors import ModelError, TooLargeError
from nechain.theory.chain import Chain, as_public
from nechain.theory.estimate import Estimate
lazy from nechain.inference.fitting.goodness_of_fit import Goodness, check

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


def estimates(phases: Phases) -> pl.DataFrame:
    """The chosen laws' parameters."""
    rows = (
        [(role, *each) for role, best in selection.winners.items() for each in best.estimates]
        for selection in phases.selections
    )
    return _by_phase([pl.DataFrame(each, _ESTIMATES, orient="row") for each in rows])


def ranking(phases: Phases) -> pl.DataFrame:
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


def sizes(evidence: Evidence, phases: Phases) -> pl.DataFrame:
    """The schedule by size. A size is observed if the data reached it and left it again."""
    frames = []
    for selection in phases.selections:
        before, after = evidence.sizes[selection.counted], evidence.sizes_after[selection.counted]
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


# The width of a simulated rate's interval, in bits or else as a share of the rate. The estimates'
# own errors are seldom less.
_RATE_TOLERANCE, _RATE_SHARE = 0.02, 0.005


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted chain, with its estimates and the rivals that it beat. Intervals are at 95%."""

    evidence: Evidence
    plan: Plan
    phases: Phases
    period: float | None = None

    @cached_property
    def model(self) -> Chain | PhasedChain:
        """The chain: an ErdosRenyiChain if its laws are those, and a PhasedChain if they change."""
        chains = tuple(selection.chain for selection in self.phases.selections)
        if len(chains) == 1:
            return as_public(chains[0])
        return as_public(Timeline(chains, self.phases.changes, self.period))

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row for each parameter: role, parameter, estimate, error, lower, upper and note."""
        return estimates(self.phases)

    @cached_property
    def ranking(self) -> pl.DataFrame:
        """A row for each law that was tried, best first within its role."""
        return ranking(self.phases)

    @cached_property
    def sizes(self) -> pl.DataFrame:
        """The schedule at each size, with how often the size was visited and if it was observed."""
        return sizes(self.evidence, self.phases)

    @property
    def laws(self) -> list[str]:
        """The chosen laws in words, a sentence each."""
        return display.sentences(self)

    @property
    def changes(self) -> list[Any]:
        """When each new phase begins, in the history's terms; with a period, within that."""
        return display.change_times(self)

    @property
    def bits(self) -> float:
        """What the counted steps cost under the model, as its `score` has it."""
        return float(self._move_bits.sum())

    @cached_property
    def events(self) -> int:
        """The histories' events, less those of the steps that were left out."""
        total = sum(replay.history.events for replay in self.evidence.replays)
        left_out = ~self.evidence.observed
        return total - (self.evidence.events(left_out) if left_out.any() else 0)

    @property
    def bits_per_event(self) -> float:
        """`bits` over `events`."""
        return self.bits / max(self.events, 1)

    @property
    def description_length(self) -> float:
        """`bits`, and the bits that describe the model."""
        changes = len(self.phases.changes) * change_bits(int(self.evidence.observed.sum()))
        return self.bits + changes + sum(each.model_bits for each in self.phases.selections)

    @property
    def saved_bits(self) -> float:
        """The description length saved over Erdős-Rényi: independent links and uniform picks."""
        return sum(selection.saved_bits for selection in self.phases.selections)

    @property
    def is_net_change(self) -> bool:
        """Whether steps hold several changes, so that this is a fit to their net change."""
        return self.evidence.is_net_change

    @property
    def notes(self) -> list[str]:
        """What a reader of the numbers should know."""
        return notes_on(self)

    @cached_property
    def stationarity(self) -> Stationarity:
        """Whether the data support a stationary chain."""
        if self.phases.changes:
            return Stationarity(False, False, "the laws change with time")
        courses = []
        for replay, bits in self.evidence.split(self._move_bits):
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
        tolerance = max(_RATE_TOLERANCE, _RATE_SHARE * self.bits / self.evidence.observed.sum())
        try:
            return model.entropy_rate(seed=0, tolerance=float(tolerance))
        except ModelError, TooLargeError:
            return None  # A steady history can still give a chain that never settles.

    def check(
        self,
        *,
        runs: int = 19,
        held_out: float = 0.2,
        seed: int | None = None,
        executor: Executor | None = None,
    ) -> Goodness:
        """Hold simulations of the model against the data, and cost a held-out final part."""

        return check(self, runs=runs, held_out=held_out, seed=seed, executor=executor)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as a TOML model file."""
        self.model.save(path)

    def to_frame(self) -> pl.DataFrame:
        """The same as `table`."""
        return self.table

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data."""
        return display.as_data(self)

    @cached_property
    def _move_bits(self) -> Floats:
        counted = self.evidence.observed
        return self.evidence.bits(self.model, counted) - self.evidence.order_bits * counted

    def __str__(self) -> str:
        return display.as_text(self)

    def __repr__(self) -> str:
        lines = "".join(f"\n  {sentence}" for sentence in self.laws)
        return f"<Fit: {self.bits_per_event:.3f} bits per event{lines}>"

    def _repr_html_(self) -> str:
        return display.as_html(self)
