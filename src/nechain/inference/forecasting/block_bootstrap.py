"""Forecast paths by a moving block bootstrap of a property's recent changes.

A path is the last value plus the changes over blocks of the recent past: within a block that starts
at s, x(t + h) = x(t) + x(s + h) - x(s).

The adaptive model is fitted to one step at a time, so its small errors add up over a run, and it
cannot draw a kind of change that it does not model. The bootstrap has neither fault, but knows
nothing of the present state. A forecast that pools the two is better calibrated than either.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nechain.history.events import NO_NODE
from nechain.history.history import History
from nechain.history.properties.tracking import Property, property_name, track
from nechain.history.times import Times
from nechain.support.arrays import Floats, Ints
from nechain.support.errors import InputError

# Blocks come from a recent window: so many forecast horizons, and at least so many steps.
_WINDOW_HORIZONS, _LEAST_WINDOW_STEPS = 20, 200
_FEWEST_STEPS = 16
# A block is at most this share of the window, so that the blocks differ.
_LONGEST_BLOCK = 1 / 8
_PROPORTIONS = ("density", "clustering", "transitivity")


def bootstrap_paths(
    history: History,
    properties: Mapping[str, Property],
    points: Times,
    *,
    by_time: bool,
    count: int,
    seed: int,
) -> dict[str, Floats]:
    """By property: a row for each of `count` paths, and a column for each point.

    The points are steps ahead or else times, and the first is the present. There are no paths if
    the history is very short, or shorter than the forecast.
    """
    times = history.times
    ahead, clock = _since(points[0], points), np.arange(len(times), dtype=np.float64)
    if by_time:
        clock = _since(times[0], times.astype(points.dtype))
    if not count or len(times) <= _FEWEST_STEPS or clock[-1] < ahead[-1]:
        return {name: np.zeros((0, len(points))) for name in properties}
    window_start = (
        int(np.searchsorted(clock, clock[-1] - _WINDOW_HORIZONS * ahead[-1], "right")) - 1
    )
    first = max(min(window_start, len(times) - 1 - _LEAST_WINDOW_STEPS), 0)
    clock = clock[first:]
    block = min(ahead[-1], _LONGEST_BLOCK * (clock[-1] - clock[0]))
    block = block if by_time else np.floor(block)
    ends = _block_ends(clock[clock + block <= clock[-1]], ahead, block, count, seed)
    # Contacts also expire between steps.
    recent = history.as_changes().between(times[first])
    if by_time:
        places = np.searchsorted(_since(times[0], recent.times.astype(points.dtype)), ends, "right")
    else:
        places = np.searchsorted(recent.times, times[ends.astype(np.int64)], "right")
    return {
        name: _summed_blocks(values, places - 1).clip(*_limits(properties[name], values, history))
        for name, values in tracked_numbers(recent, properties).items()
    }


def tracked_numbers(
    history: History, properties: Mapping[str, Property]
) -> dict[str, NDArray[Any]]:
    """Each property at each step. A property that is not a number is an error."""
    tracked = track(history, properties)
    for name, values in tracked.items():
        if values.dtype == object:
            raise InputError(f"only numbers can be forecast, and {name} gives something else")
    return tracked


def _since(start: Times, times: Times) -> Floats:
    elapsed: Floats = (times - start).astype(np.float64)
    return elapsed


def _block_ends(starts: Floats, ahead: Floats, block: float, count: int, seed: int) -> Floats:
    """By block, path and point: the time in the past that is read. Point 0 is the block's start."""
    generator, ends = np.random.default_rng(seed), []
    for elapsed in np.arange(0, ahead[-1], block):
        # Stratified starts cover the window more evenly than independent ones would.
        shares = (generator.permutation(count) + generator.random(count)) / count
        chosen = starts[(shares * len(starts)).astype(np.int64)]
        ends.append(chosen[:, None] + (ahead - elapsed).clip(0, block))
    return np.array(ends)


def _summed_blocks(values: NDArray[Any], places: Ints) -> Floats:
    """The last value, plus the changes over the blocks."""
    numbers = values.astype(np.float64)
    paths: Floats = numbers[-1] + sum(numbers[ends] - numbers[ends[:, :1]] for ends in places)
    return paths


def _limits(what: Property, values: NDArray[Any], history: History) -> tuple[float, float]:
    """The range that a path is kept in.

    A count or a mean may have stayed within 0 and 1 by chance, so only what a property is can cap
    it, and never the values that it took.
    """
    if callable(what):
        return 0.0 if values.min() >= 0 else -np.inf, 1.0 if values.dtype == np.bool_ else np.inf
    name, table = property_name(what), history.table
    # Loops and parallel edges count as edges, so they can take the density past 1.
    is_loop = (table.source == table.target) & (table.source != NO_NODE)
    if name == "density" and (history.multigraph or is_loop.any()):
        return 0.0, np.inf
    return 0.0, 1.0 if name in _PROPORTIONS else np.inf
