"""Whether a history looks stationary.

A series is cut into blocks. In a stationary run that is long enough to have forgotten its start
many times over, neighbouring blocks have nearly independent means. A trend, a change of level or a
slow wander all make them alike.

Which sizes a fitted chain allows.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nechain.inference.fitting.observations import Evidence
from nechain.models.chain.transitions import ADD_NODE, REMOVE_NODE
from nechain.support.arrays import Flags
from nechain.support.errors import InputError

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


_LEAST_RETURNS_TO_TOP = 3


class SizeLimits(NamedTuple):
    """`largest` is the largest size seen, or the one given; only if bounded is it a ceiling."""

    largest: int
    is_bounded: bool
    may_empty: bool

    @classmethod
    def of(cls, evidence: Evidence, counted: Flags, n_max: int | None) -> SizeLimits:
        """The largest size is a ceiling if the size has settled, or has pressed against it."""
        kind, sizes = evidence.kind[counted], evidence.sizes[counted]
        largest = max(int(sizes.max()), int(evidence.sizes_after[counted].max()), 1)
        may_empty = bool(((sizes == 1) & (kind == REMOVE_NODE)).any())
        if n_max is not None:
            if n_max < largest:
                raise InputError(f"n_max is {n_max:,}, but the history reaches {largest:,} nodes")
            return cls(n_max, True, may_empty)
        at_top, adding = sizes == largest, float(np.mean(kind == ADD_NODE))
        surprise = -at_top.sum() * math.log2(max(1 - adding, 1e-9))
        trend = course(evidence.sizes[counted & ~evidence.is_simultaneous])
        comes_back = np.count_nonzero(kind[at_top] == REMOVE_NODE) >= _LEAST_RETURNS_TO_TOP
        is_pressed = surprise > 2 * math.log2(largest) + 8 or (comes_back and trend != GROWING)
        return cls(largest, bool(trend == STEADY or is_pressed or not adding), may_empty)
