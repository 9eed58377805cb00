"""Chains whose laws change with time, and change-point detection by binary segmentation.

Under a law that holds throughout, the cumulative sum of the transitions' gradients wanders about
zero. Where it strays furthest (Rao's score test) is a first guess at a change. Each side is then
fitted, the change is moved to where the two fits divide the data best, and it is kept if it
shortens the description.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nechain.inference.fitting.candidates import NAMING_BITS, Gradients
from nechain.inference.fitting.likelihood import Replayer
from nechain.inference.fitting.model_selection import Selection, select
from nechain.inference.fitting.size_limits import SizeLimits
from nechain.inference.fitting.specification import Specification
from nechain.models.chain.schedule import STEP_NAMES, Schedule
from nechain.support.arrays import Flags, Floats, Ints
from nechain.support.errors import InputError

MOST_CHANGES = 15

_LEAST_TRANSITIONS, _LEAST_SHARE = 50, 0.01
_MOST_GUESSES = 2048
_MOST_RELOCATIONS = 3
# One side's fit may rule out a transition of the other. For placing a change, that is just very
# unlikely.
_MOST_BITS_APART = 40.0


class Phases(NamedTuple):
    """A fit for each stretch between the changes."""

    changes: tuple[float, ...]
    selections: tuple[Selection, ...]


@dataclass(frozen=True, eq=False)
class PhaseFitter:
    """`clock` is each transition's time, or with a period its time within that."""

    replayer: Replayer
    spec: Specification
    limits: SizeLimits
    clock: Floats

    def between(self, counted: Flags, changes: Sequence[float]) -> Phases:
        """Fit each stretch between given changes."""
        phase = np.searchsorted(changes, self.clock, "right")
        masks = [counted & (phase == place) for place in range(len(changes) + 1)]
        for place, mask in enumerate(masks):
            if not mask.any():
                raise InputError(f"phase {place + 1} of {len(masks)} holds no step of the history")
        return Phases(tuple(changes), tuple(map(self._select, masks)))

    def found(self, counted: Flags) -> Phases:
        """Split for as long as that shortens the description, and then fit each stretch."""
        quick = replace(self, spec=self.spec.quickened())
        price = change_bits(int(counted.sum()))
        changes: list[float] = []
        done, waiting = [], [quick._select(counted)]
        while waiting:
            whole = waiting.pop(0)
            split = quick._split(whole, price) if len(changes) < MOST_CHANGES else None
            if split is None:
                done.append(whole)
            else:
                changes += split.changes
                waiting += split.selections
        done.sort(key=lambda each: self.clock[each.counted].min())
        phases = quick._merged(Phases(tuple(sorted(changes)), tuple(done)), price)
        return phases if self.spec.budget.is_quick else self.between(counted, phases.changes)

    def _select(self, counted: Flags) -> Selection:
        return select(self.replayer, counted, self.spec, self.limits)

    def _in_order(self, counted: Flags) -> tuple[Ints, Ints]:
        """The transitions by time, and the places among them at which a change can be."""
        transitions = np.flatnonzero(counted)
        transitions = transitions[np.argsort(self.clock[transitions], kind="stable")]
        places = np.flatnonzero(np.diff(self.clock[transitions])) + 1
        margin = max(_LEAST_TRANSITIONS, _LEAST_SHARE * len(transitions))
        return transitions, places[(places >= margin) & (places <= len(transitions) - margin)]

    def _split(self, whole: Selection, price: float) -> Phases | None:
        transitions, places = self._in_order(whole.counted)
        if not len(places):
            return None
        guesses = places[:: len(places) // _MOST_GUESSES + 1]
        gains = self._gains(whole, transitions, guesses)
        if gains.max() < price:
            return None
        change = float(self.clock[transitions[guesses[gains.argmax()]]])
        best = self._placed(whole.counted, self.between(whole.counted, [change]))
        return best if _length(best) + price < whole.length else None

    def _placed(self, counted: Flags, sides: Phases) -> Phases:
        """Move the change between two phases to where they divide the transitions best."""
        transitions, places = self._in_order(counted)
        for _ in range(_MOST_RELOCATIONS if len(places) else 0):
            before, after = (
                self.replayer.observations.bits(side.chain, counted)[transitions]
                for side in sides.selections
            )
            most = np.minimum(before, after) + _MOST_BITS_APART
            costs = np.cumsum(np.minimum(before, most) - np.minimum(after, most))[places - 1]
            change = float(self.clock[transitions[places[costs.argmin()]]])
            if change == sides.changes[0]:
                break
            moved = self.between(counted, [change])
            if _length(moved) >= _length(sides):
                break
            sides = moved
        return sides

    def _merged(self, phases: Phases, price: float) -> Phases:
        """Place each change again between its final neighbours, and drop it if it does not pay."""
        changes, selections = list(phases.changes), list(phases.selections)
        for place in reversed(range(len(changes) if len(changes) > 1 else 0)):
            pair = slice(place, place + 2)
            counted = selections[place].counted | selections[place + 1].counted
            sides = self._placed(counted, Phases((changes[place],), tuple(selections[pair])))
            whole = self._select(counted)
            kept = sides if _length(sides) + price < whole.length else Phases((), (whole,))
            changes[place : place + 1], selections[pair] = kept.changes, kept.selections
        return Phases(tuple(changes), tuple(selections))

    def _gains(self, whole: Selection, transitions: Ints, places: Ints) -> Floats:
        """About how many bits a change at each place would save."""
        ranks = np.zeros(len(self.clock), np.int64)
        ranks[transitions] = np.arange(len(transitions))
        # An attachment's count has gradients of its own, and so is a role here like any other.
        gradients = [
            best.gradients for best in whole.winners.values() if best.gradients is not None
        ]
        gains = sum(_gain(each, ranks, places) for each in gradients if each.values.size)
        steps = [_gain(each, ranks, places) for each in self._step_gradients(whole, transitions)]
        total: Floats = gains + max(steps, key=np.max)
        return total

    def _step_gradients(self, whole: Selection, transitions: Ints) -> list[Gradients]:
        """The kinds of step, less what the schedule expects and also as they are.

        While a network grows, a schedule by size can soak up a change in time.
        """
        observations, schedule = self.replayer.observations, whole.chain.schedule
        kinds = np.eye(len(STEP_NAMES))[observations.kind[transitions]]
        forms = [kinds]
        if isinstance(schedule, Schedule):
            forms.append(
                kinds - schedule.table.take(observations.sizes[transitions] - 1, 0, mode="clip")
            )
        return [Gradients(transitions, form.T) for form in forms]


def change_bits(transitions: int) -> float:
    """The cost of saying that there is a change, and where."""
    return NAMING_BITS + math.log2(max(transitions, 1))


def _length(phases: Phases) -> float:
    return sum(selection.length for selection in phases.selections)


def _gain(gradients: Gradients, ranks: Ints, places: Ints) -> Floats:
    """Rao's score statistic for a change at each place, in bits."""
    stretch = np.searchsorted(places, ranks[gradients.transitions], "right")
    centred = gradients.values - gradients.values.mean(axis=1, keepdims=True)
    sums = np.array([np.bincount(stretch, row, len(places) + 1) for row in centred]).cumsum(axis=1)
    share = np.bincount(stretch, minlength=len(places) + 1).cumsum() / len(stretch)
    squares = (sums * (np.linalg.pinv(centred @ centred.T, 1e-9) @ sums)).sum(axis=0)
    gains: Floats = squares / np.maximum(share * (1 - share), _LEAST_SHARE) / (2 * math.log(2))
    return gains[:-1]
