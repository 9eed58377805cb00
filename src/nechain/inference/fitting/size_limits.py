"""The range of sizes that a fitted chain allows."""

import math
from typing import NamedTuple

import numpy as np

from nechain.inference.fitting.observations import Observations
from nechain.inference.fitting.stationarity import GROWING, LEVELLED, STEADY, course
from nechain.models.chain.transitions import ADD_NODE, REMOVE_NODE
from nechain.support.arrays import Flags
from nechain.support.errors import InputError

_LEAST_RETURNS_TO_TOP = 3


class SizeLimits(NamedTuple):
    """`largest` is the largest size seen, or the bound that the user stated.

    At a ceiling the schedule all but stops adding nodes. Only a stated bound stops it altogether.
    """

    largest: int
    has_ceiling: bool
    is_bounded: bool
    may_empty: bool

    @classmethod
    def of(cls, observations: Observations, counted: Flags, n_max: int | None) -> SizeLimits:
        """The largest size is a ceiling if the size has settled, or has pressed against it."""
        kind, sizes = observations.kind[counted], observations.sizes[counted]
        largest = max(int(sizes.max()), int(observations.sizes_after[counted].max()), 1)
        may_empty = bool(((sizes == 1) & (kind == REMOVE_NODE)).any())
        if n_max is not None:
            if n_max < largest:
                raise InputError(f"n_max is {n_max:,}, but the history reaches {largest:,} nodes")
            return cls(n_max, True, True, may_empty)
        at_top, adding = sizes == largest, float(np.mean(kind == ADD_NODE))
        surprise = -at_top.sum() * math.log2(max(1 - adding, 1e-9))
        trend = course(observations.sizes[counted & ~observations.is_simultaneous])
        comes_back = np.count_nonzero(kind[at_top] == REMOVE_NODE) >= _LEAST_RETURNS_TO_TOP
        is_pressed = surprise > 2 * math.log2(largest) + 8 or (comes_back and trend != GROWING)
        has_ceiling = bool(adding and (trend in (STEADY, LEVELLED) or is_pressed))
        return cls(largest, has_ceiling, False, may_empty)
