"""Whether a history looks stationary.

A series is cut into blocks. In a stationary run that is long enough to have forgotten its start
many times over, neighbouring blocks have nearly independent means. A trend, a change of level or a
slow wander all make them alike.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

STEADY, WANDERING, TOO_SHORT = "is steady", "has not settled", "is too short"
GROWING, SHRINKING, LEVELLED = "rises", "falls", "changed at first, and then levelled off"

_BLOCKS = 40
# With their neighbours or with time. Independent means seldom pass it; a random walk does.
_MOST_CORRELATION = 0.55
_TREND_CORRELATION = 0.7
_BURN_IN = 0.1
_LEAST_LENGTH = 100
# A trend has ended if its second half holds this share of it. (A square root's holds 29%.)
_SPENT_TREND = 0.05
# Or if it holds at most this larger share, and that is a negligible share of the level.
_SLOWED_TREND, _NEGLIGIBLE_CHANGE = 0.25, 0.01


def course(series: NDArray[Any]) -> str:
    """How a series behaves after its first tenth, in which it may be leaving its start."""
    if len(series) < _LEAST_LENGTH:
        changes = np.diff(series)
        only_rises = len(series) > 4 and changes.min() >= 0 and changes[len(changes) // 2 :].any()
        if not only_rises:
            return TOO_SHORT
        return LEVELLED if _has_levelled(*series[[0, len(changes) // 2, -1]]) else GROWING
    kept = series[int(_BURN_IN * len(series)) :]
    starts = np.arange(_BLOCKS) * len(kept) // _BLOCKS
    means = np.add.reduceat(kept, starts, dtype=np.float64) / np.diff(starts, append=len(kept))
    if np.ptp(means) <= 1e-9 * abs(means).max():
        return STEADY
    middle, end = means[2 * _BLOCKS // 5 : _BLOCKS // 2].mean(), means[-_BLOCKS // 10 :].mean()
    # Ranks, so that a few outages cannot hide a trend. Ties share theirs.
    means = np.sign(means[:, None] - means).sum(axis=1)
    trend = np.corrcoef(means, np.arange(_BLOCKS))[0, 1]
    if max(means[1:] @ means[:-1] / (means @ means), abs(trend)) < _MOST_CORRELATION:
        return STEADY
    if abs(trend) < _TREND_CORRELATION:
        return WANDERING
    if _has_levelled(*np.sign(trend) * np.array([series[0], middle, end])):
        return LEVELLED
    return GROWING if trend > 0 else SHRINKING


def _has_levelled(start: float, middle: float, end: float) -> bool:
    """Whether a rise was all but over by half-way. Ranks alone take any creep for a trend."""
    late, whole = end - middle, end - start
    is_negligible = late <= min(_NEGLIGIBLE_CHANGE * abs(end), _SLOWED_TREND * whole)
    return bool(late <= _SPENT_TREND * whole or is_negligible)


@dataclass(frozen=True)
class Stationarity:
    """Whether the data support a stationary chain, and why or why not."""

    is_supported: bool
    is_growing: bool
    reason: str

    @classmethod
    def of(cls, courses: list[tuple[str, str]]) -> Stationarity:
        """The verdict from the course of each of some named series."""
        for name, found in courses:
            if found == GROWING and name in ("nodes", "edges"):
                return cls(False, True, f"the network is still growing in its number of {name}")
        for name, found in courses:
            if found == TOO_SHORT:
                return cls(False, False, "the history is too short to show that it is stationary")
            if found != STEADY:
                return cls(False, False, f"the number of {name} {found}")
        return cls(True, False, "the nodes, edges and bits per step keep to steady levels")
