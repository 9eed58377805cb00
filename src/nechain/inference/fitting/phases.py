"""Chains whose laws change with time.

Changes are found by the search that `find_changes` uses. It is given the scores of one chain that
is fitted to the whole history, beside the series of the history's mechanisms and groups. Only the
phases that it settles on are fitted, and each change is then moved, within its interval, to where
the two fits divide the transitions best.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nechain.inference.fitting.candidates import NAMING_BITS
from nechain.inference.fitting.likelihood import Replayer
from nechain.inference.fitting.model_selection import Selection, select
from nechain.inference.fitting.size_limits import SizeLimits
from nechain.inference.fitting.specification import Specification
from nechain.models.chain.definition import as_numbers
from nechain.models.chain.schedule import STEP_NAMES, Schedule
from nechain.support.arrays import Floats, Ints
from nechain.support.errors import InputError
lazy from nechain.inference.changes.change_points import ChangeScan, change_points
lazy from nechain.inference.changes.search import ChangePoint, Series
lazy from nechain.inference.changes.windows import Stream

# One side's fit may rule out a transition of the other. For placing a change, that is just very
# unlikely.
_MOST_BITS_APART = 40.0


class Phases(NamedTuple):
    """A fit for each stretch between the changes."""

    changes: tuple[float, ...]
    selections: tuple[Selection, ...]


@dataclass(frozen=True, eq=False)
class PhaseFitter:
    """With a `period`, the changes are times within it."""

    replayer: Replayer
    spec: Specification
    limits: SizeLimits
    period: float | None

    def between(self, changes: Sequence[float]) -> Phases:
        """Fit each stretch between given changes."""
        phase = np.searchsorted(changes, self._clock, "right")
        observed = self.replayer.observations.observed
        masks = [observed & (phase == place) for place in range(len(changes) + 1)]
        for place, mask in enumerate(masks):
            if not mask.any():
                raise InputError(f"phase {place + 1} of {len(masks)} holds no step of the history")
        selections = [select(self.replayer, mask, self.spec, self.limits) for mask in masks]
        return Phases(tuple(changes), tuple(selections))

    def found(self) -> Phases:
        """Find the changes, and fit each stretch between them."""
        observations = self.replayer.observations
        quick = replace(self, spec=self.spec.quickened())
        whole = quick.between([])
        scans = []
        # A mechanism's scores remember the events before them, which folding time would mix up.
        for replay in observations.replays if self.period is None else ():
            stream = Stream.of(replay.history, seed=0)
            clock = as_numbers(stream.sequence.history_times).astype(np.float64)
            scans.append(ChangeScan(stream, clock, seed=0))
        points = change_points(scans, list(self._series(whole.selections[0])))
        changes = [float(point.time) for point in points]
        rough = quick.between(changes) if changes else whole
        for place, point in enumerate(points):
            changes[place] = self._placed(point, *rough.selections[place : place + 2])
        changes = sorted(set(changes))
        is_final = self.spec.budget.is_quick and tuple(changes) == rough.changes
        return rough if is_final else self.between(changes)

    def _placed(self, point: ChangePoint, before: Selection, after: Selection) -> float:
        """The time in a change's interval at which the two fits have the greatest likelihood."""
        clock, observations = self._clock, self.replayer.observations
        counted = (before.counted | after.counted) & (clock >= point.lower) & (clock <= point.upper)
        counted &= clock > clock[before.counted].min()
        times, step = np.unique(clock[counted], return_inverse=True)
        if len(times) < 2:
            return float(point.time)
        bits = np.array(
            [observations.bits(side.chain, counted)[counted] for side in (before, after)]
        )
        earlier, later = np.minimum(bits, np.nan_to_num(bits.min(axis=0)) + _MOST_BITS_APART)
        costs = np.bincount(step, earlier - later)
        return float(times[(costs.cumsum() - costs).argmin()])

    @property
    def _clock(self) -> Floats:
        clock = self.replayer.observations.clock
        return clock if self.period is None else clock % self.period

    def _series(self, whole: Selection) -> Iterator[Series]:
        """The scores of each role's law, and of the kinds of step."""
        scores = {
            role: (best.gradients.transitions, best.gradients.values.T)
            for role, best in whole.winners.items()
            if best.gradients is not None and best.gradients.values.size
        }
        scores |= self._step_scores(whole)
        for role, (transitions, values) in scores.items():
            clock = self._clock[transitions]
            order = np.argsort(clock, kind="stable")
            yield Series(role, clock[order], values[order])

    def _step_scores(self, whole: Selection) -> dict[str, tuple[Ints, Floats]]:
        """The kinds of step as they are, and less what the schedule expects.

        While a network grows, a schedule by size can soak up a change in time.
        """
        observations, schedule = self.replayer.observations, whole.chain.schedule
        transitions = np.flatnonzero(whole.counted)
        kinds = np.eye(len(STEP_NAMES))[observations.kind[transitions]]
        scores = {"kinds of step": (transitions, kinds)}
        if isinstance(schedule, Schedule):
            expected = schedule.table.take(observations.sizes[transitions] - 1, 0, mode="clip")
            scores["schedule"] = (transitions, kinds - expected)
        return scores


def change_bits(transitions: int) -> float:
    """The cost of saying that there is a change, and where."""
    return NAMING_BITS + math.log2(max(transitions, 1))
