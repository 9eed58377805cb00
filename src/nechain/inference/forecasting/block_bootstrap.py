"""Futures that need no model: what a property did lately, played again from its last value.

The adaptive model is fitted to one step at a time, so its small errors add up over a run, and it
cannot draw a kind of change that it does not model. Precedents have neither fault, but know nothing
of the present state. A forecast that pools the two is better calibrated than either.
"""

from collections.abc import Mapping

import numpy as np

from nechain.history.history import History
from nechain.history.properties.tracking import Property, track
from nechain.history.times import Times
from nechain.support.arrays import Floats, Ints
from nechain.support.errors import InputError

# "Lately" is so many times the forecast's length, and at least so many steps.
_LENGTHS_RECALLED, _LEAST_STEPS_RECALLED = 20, 200
_FEWEST_STEPS = 16
# A piece that is played again is at most this share of what is recalled, so that the pieces differ.
_LONGEST_PIECE = 1 / 8


def precedents(
    history: History,
    properties: Mapping[str, Property],
    points: Times,
    *,
    by_time: bool,
    count: int,
    seed: int,
) -> dict[str, Floats]:
    """By property: a row for each precedent, and a column for each point.

    The points are steps ahead or else times, and the first is the present. There are no precedents
    if the history is very short, or shorter than the forecast.
    """
    times = history.times
    ahead, clock = _since(points[0], points), np.arange(len(times), dtype=np.float64)
    if by_time:
        clock = _since(times[0], times.astype(points.dtype))
    if not count or len(times) <= _FEWEST_STEPS or clock[-1] < ahead[-1]:
        return {name: np.zeros((0, len(points))) for name in properties}
    recalled = int(np.searchsorted(clock, clock[-1] - _LENGTHS_RECALLED * ahead[-1], "right")) - 1
    first = max(min(recalled, len(times) - 1 - _LEAST_STEPS_RECALLED), 0)
    clock = clock[first:]
    piece = min(ahead[-1], _LONGEST_PIECE * (clock[-1] - clock[0]))
    piece = piece if by_time else np.floor(piece)
    ends = _piece_ends(clock[clock + piece <= clock[-1]], ahead, piece, count, seed)
    # Contacts also expire between steps.
    lately = history.as_changes().between(times[first])
    if by_time:
        places = np.searchsorted(_since(times[0], lately.times.astype(points.dtype)), ends, "right")
    else:
        places = np.searchsorted(lately.times, times[ends.astype(np.int64)], "right")
    tracked = tracked_numbers(lately, properties)
    return {name: _played(values, places - 1) for name, values in tracked.items()}


def tracked_numbers(history: History, properties: Mapping[str, Property]) -> dict[str, Floats]:
    """Each property at each step."""
    tracked = track(history, properties)
    for name, values in tracked.items():
        if values.dtype == object:
            raise InputError(f"only numbers can be forecast, and {name} gives something else")
    return {name: values.astype(np.float64) for name, values in tracked.items()}


def _since(start: Times, times: Times) -> Floats:
    elapsed: Floats = (times - start).astype(np.float64)
    return elapsed


def _piece_ends(starts: Floats, ahead: Floats, piece: float, count: int, seed: int) -> Floats:
    """By piece, precedent and point: how far the piece has been played. Point 0 is its start."""
    generator, ends = np.random.default_rng(seed), []
    for played in np.arange(0, ahead[-1], piece):
        # Evenly spread starts show the past better than independent ones would.
        shares = (generator.permutation(count) + generator.random(count)) / count
        chosen = starts[(shares * len(starts)).astype(np.int64)]
        ends.append(chosen[:, None] + (ahead - played).clip(0, piece))
    return np.array(ends)


def _played(values: Floats, places: Ints) -> Floats:
    """The last value, plus the changes over the pieces. Counts and shares stay in their range."""
    paths: Floats = values[-1] + sum(values[ends] - values[ends[:, :1]] for ends in places)
    if values.min() < 0:
        return paths
    is_share = values.max() <= 1
    return paths.clip(0, 1 if is_share else None)
