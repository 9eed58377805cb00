"""Whether a history looks stationary.

A series is cut into blocks. In a stationary run that is long enough to have forgotten its start
many times over, neighbouring blocks have nearly independent means. A trend, a change of level or a
slow wander all make them alike.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

STEADY, GROWING, SHRINKING, WANDERING, TOO_SHORT = (
    "steady",
    "growing",
    "shrinking",
    "wandering",
    "too short",
)

_BLOCKS = 40
# With their neighbours or with time. Independent means seldom pass it; a random walk does.
_MOST_CORRELATION = 0.55
_TREND_CORRELATION = 0.7
_BURN_IN = 0.1
_LEAST_LENGTH = 100


def course(series: NDArray[Any]) -> str:
    """How a series behaves after its first tenth, in which it may be leaving its start."""
    if len(series) < _LEAST_LENGTH:
        changes = np.diff(series)
        only_rises = len(series) > 4 and changes.min() >= 0 and changes[len(changes) // 2 :].any()
        return GROWING if only_rises else TOO_SHORT
    kept = series[int(_BURN_IN * len(series)) :]
    starts = np.arange(_BLOCKS) * len(kept) // _BLOCKS
    means = np.add.reduceat(kept, starts, dtype=np.float64) / np.diff(starts, append=len(kept))
    if np.ptp(means) <= 1e-9 * abs(means).max():
        return STEADY
    # Ranks, so that a few outages cannot hide a trend. Ties share theirs.
    means = np.sign(means[:, None] - means).sum(axis=1)
    trend = np.corrcoef(means, np.arange(_BLOCKS))[0, 1]
    if max(means[1:] @ means[:-1] / (means @ means), abs(trend)) < _MOST_CORRELATION:
        return STEADY
    return WANDERING if abs(trend) < _TREND_CORRELATION else GROWING if trend > 0 else SHRINKING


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
                verb = {GROWING: "rises", SHRINKING: "falls", WANDERING: "has not settled"}[found]
                return cls(False, False, f"the number of {name} {verb}")
        return cls(True, False, "the nodes, edges and bits per step keep to steady levels")
