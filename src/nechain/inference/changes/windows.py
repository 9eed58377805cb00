"""Runs of a history's events, each replayed after a warm-up of the same length.

Counts and degrees grow as any history ages, and a model that is not exactly right then drifts. A
window knows only the ties that were up when it opened and the events since. Its clock counts
events, so that neither the unit of time nor a night without events changes a statistic.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nechain.history.history import History
from nechain.models.relational.sequence import (
    ENTER,
    EVENT,
    INTERACT,
    LEAVE,
    EventSequence,
    event_sequence,
)
from nechain.support.arrays import Codes, Flags, Floats, Ints, Records, records
from nechain.support.errors import InputError


@dataclass(frozen=True)
class Window:
    """A short sequence with node codes of its own."""

    sequence: EventSequence
    # The history's code of each node, and the interactions of the warm-up and of the opening ties.
    codes: Codes
    past: Records
    # Where the interactions after the warm-up are in this sequence.
    positions: Ints


@dataclass(frozen=True)
class Stream:
    """A history's events, with the interactions that can be scored."""

    history: History
    sequence: EventSequence

    @classmethod
    def of(cls, history: History, seed: int) -> Stream:
        """The stream of a history."""
        if not isinstance(history, History):
            raise InputError(
                f"expected a History, not {type(history).__name__}; nc.read makes one from a file"
            )
        return cls(history, event_sequence(history, seed))

    @cached_property
    def steps(self) -> Ints:
        """The step of each event of the sequence."""
        times: Floats = self.sequence.events["time"]
        return np.searchsorted(self.sequence.step_times, times)

    @cached_property
    def is_observed(self) -> Flags:
        """Whether each step is more than the initial state or the net change across a hole."""
        times = self.sequence.history_times
        is_observed = ~np.isin(times, np.array(self.history.resumptions, times.dtype))
        is_observed[:1] = False
        return is_observed

    @cached_property
    def positions(self) -> Ints:
        """The positions in the sequence of the interactions in observed steps."""
        positions = self.sequence.interactions()
        return positions[self.is_observed[self.steps[positions]]]

    def window(self, start: int, stop: int, warm_up: int) -> Window:
        """The window of some of `positions`. It opens with the step that its warm-up starts in."""
        sequence = self.sequence
        step = self.steps[self.positions[start - warm_up]]
        opens, end = int(np.searchsorted(self.steps, step)), self.positions[stop - 1] + 1
        ties = sequence.ties
        live = np.flatnonzero((ties.start < step) & (ties.end >= step) & sequence.structure.lasting)
        opening = _events(INTERACT, ties.source[live], ties.target[live])
        later = sequence.events[opens:end].copy()
        later["time"] = self._clock[self.steps[opens:end]] - self._clock[step] + warm_up
        past = np.concatenate([opening, later[: self.positions[start] - opens]], dtype=EVENT)
        past = past[past["action"] == INTERACT]

        # Only nodes with a past are at risk, or those who left without a word would pile up.
        has_past = np.zeros(sequence.node_count, np.bool_)
        has_past[past["source"]] = has_past[past["target"]] = True
        present = np.flatnonzero(has_past & self._is_present(opens))
        is_presence = np.isin(later["action"], (ENTER, LEAVE))
        is_kept = ~is_presence | has_past[later["source"]]
        later["target"][is_presence] = later["source"][is_presence]
        events = np.concatenate(
            [_events(ENTER, present, present), opening, later[is_kept]], dtype=EVENT
        )
        has_past[events["source"]] = has_past[events["target"]] = True
        codes, local = np.flatnonzero(has_past).astype(np.int32), has_past.cumsum() - 1
        for part in (events, past):
            part["source"], part["target"] = local[part["source"]], local[part["target"]]
        own = replace(sequence, events=events, is_target=sequence.is_target[codes])
        places = len(present) + len(opening) + is_kept.cumsum() - 1
        return Window(own, codes, past, places[self.positions[start:stop] - opens])

    @cached_property
    def _clock(self) -> Ints:
        """The number of interactions before each step."""
        steps = np.arange(len(self.sequence.step_times))
        return np.searchsorted(self.steps[self.sequence.interactions()], steps)

    @cached_property
    def _presence_positions(self) -> Ints:
        return np.flatnonzero(np.isin(self.sequence.events["action"], (ENTER, LEAVE)))

    def _is_present(self, position: int) -> Flags:
        before = self.sequence.events[self._presence_positions[self._presence_positions < position]]
        signs = np.where(before["action"] == ENTER, 1, -1)
        return np.bincount(before["source"], signs, self.sequence.node_count) > 0


def _events(action: int, sources: Codes | Ints, targets: Codes | Ints) -> Records:
    events = records(len(sources), EVENT)
    events["action"], events["source"], events["target"] = action, sources, targets
    return events
