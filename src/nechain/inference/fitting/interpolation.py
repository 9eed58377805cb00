"""Piecewise-linear functions of the size, given by their values at some knots."""

from dataclasses import dataclass

import numpy as np

from nechain.support.arrays import Floats, Ints

# Knots are fitted to sizes rounded to so many levels, and then costed exactly.
MOST_LEVELS = 2048


@dataclass(frozen=True)
class LinearBasis:
    """Each size lies between the knots `below` and `below + 1`, a share `along` the way."""

    below: Ints
    along: Floats
    knot_count: int

    @classmethod
    def of(cls, knots: Ints, sizes: Ints) -> LinearBasis:
        """The basis at some sizes. Outside the knots a function is constant."""
        place = np.interp(sizes, knots, np.arange(len(knots)))
        below = place.astype(np.int64)
        return cls(below, (place - below)[:, None], len(knots))

    def at(self, entries: Floats) -> Floats:
        """The row at each size, from a row for each knot."""
        above = entries.take(self.below + 1, axis=0, mode="clip")
        return entries[self.below] * (1 - self.along) + above * self.along

    def summed(self, values: Floats) -> Floats:
        """Share out rows of values between their two knots."""
        width = values.shape[1]
        places = (self.below[:, None] * width + np.arange(width)).ravel()
        length = (self.knot_count + 1) * width
        sums = np.bincount(places, (values * (1 - self.along)).ravel(), length)
        sums += np.bincount(places + width, (values * self.along).ravel(), length)
        return sums.reshape(-1, width)[:-1].astype(np.float64, copy=False)
