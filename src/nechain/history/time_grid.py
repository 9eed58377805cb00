"""Times as whole-number stamps, which is how models and archives see them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nechain.history.times import Times, decimal_places, format_time
from nechain.support.arrays import Ints
from nechain.support.errors import InputError


@dataclass(frozen=True)
class TimeGrid:
    """A lossless, rising map between times and int64 stamps.

    A time is ``phase + stamp * spacing`` ticks. A tick is one unit of an integer or a datetime, or
    ``10 ** -decimals`` of a float; floats with no short decimal form tick through their bits.
    """

    dtype: str = "int64"
    decimals: int | None = None
    spacing: int = 1
    phase: int = 0

    @classmethod
    def of(cls, times: Times, *, coarsest: bool = True) -> TimeGrid:
        """The coarsest grid that holds these times, or else the one of single ticks."""
        fine = cls(str(times.dtype), decimal_places(times) if times.dtype.kind == "f" else None)
        ticks = fine._ticks(times)
        if not coarsest or len(ticks) < 2 or int(ticks.max()) - int(ticks.min()) >= 2**63:
            return fine
        gaps = np.diff(ticks)
        spacing = 1 if np.gcd.reduce(gaps[:1000]) == 1 else max(int(np.gcd.reduce(gaps)), 1)
        return cls(fine.dtype, fine.decimals, spacing, int(ticks[0]) % spacing)

    @property
    def is_linear(self) -> bool:
        """Whether equal gaps between stamps are equal durations."""
        return self.dtype != "float64" or self.decimals is not None

    def stamps(self, times: Times) -> Ints:
        """The stamp of each time. A time off the grid is an error."""
        ticks = self._ticks(times.astype(self.dtype, copy=False))
        # To subtract the phase first would overflow near the least integer.
        stamps = ticks // self.spacing - self.phase // self.spacing
        off_grid = self.times(stamps) != times
        if off_grid.any():
            time = format_time(times[off_grid][0])
            raise InputError(f"the time {time} is finer than the times before it")
        return stamps

    def times(self, stamps: Ints) -> Times:
        """The time of each stamp."""
        ticks = stamps * self.spacing + self.phase
        if self.decimals is not None:
            return ticks / 10.0**self.decimals
        return (ticks if self.is_linear else _flip_negatives(ticks)).view(self.dtype)

    def duration(self, stamps: int = 1) -> Any:
        """The length of so many stamps of a linear grid, as `parse_duration` would give it."""
        first, last = TimeGrid(self.dtype, self.decimals, self.spacing).times(np.array([0, stamps]))
        return last - first if isinstance(last, np.datetime64) else last.item()

    def _ticks(self, times: Times) -> Ints:
        if self.decimals is not None:
            ticks: Ints = np.rint(times * 10.0**self.decimals).astype(np.int64)
            return ticks
        return times.view(np.int64) if self.is_linear else _flip_negatives(times.view(np.int64))


def _flip_negatives(bits: Ints) -> Ints:
    """Make the bits of floats rise with their values, or undo that."""
    return bits ^ ((bits >> 63) & np.iinfo(np.int64).max)
