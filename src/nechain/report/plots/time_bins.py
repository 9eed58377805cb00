"""Time bins of equal, round length, over which the plots sum their values."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nechain.history.history import History
from nechain.history.times import Times
from nechain.report.calendar import Calendar
from nechain.support.arrays import Floats, Ints

_FEWEST, _EVENTS_EACH = 60, 10
_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_ROUND_SECONDS = (
    *(1, 2, 5, 10, 20, 30),
    *(_MINUTE * count for count in (1, 2, 5, 10, 15, 30)),
    *(_HOUR * count for count in (1, 2, 3, 6, 12)),
    *(_DAY * count for count in (1, 2, 7, 14, 30, 90, 180, 365.25)),
)


@dataclass(frozen=True, eq=False)
class Windows:
    """`bounds` are places on a time axis, one more than there are windows."""

    bounds: Times
    of_step: Ints
    # The length in words, to follow "per".
    name: str

    @classmethod
    def of(cls, history: History, most: int) -> Windows:
        """As many windows as the events can fill, up to about `most`."""
        calendar = Calendar.of(history)
        places = calendar.positions(history.times)
        is_dated = calendar.seconds is not None
        numbers = places.astype(np.int64) / 1e6 if is_dated else places
        most = min(max(history.events // _EVENTS_EACH, _FEWEST), most)
        gaps = np.diff(numbers)
        least = max(np.ptp(numbers) / most, np.median(gaps) if len(numbers) > most else 0)
        least = max(least, gaps.min()) if len(gaps) else 1.0
        width = _round_seconds(max(least, 1e-6)) if is_dated else _round_number(least or 1.0)
        # Rounding keeps a time on a boundary from falling into the window before it.
        index = np.floor(np.round(numbers / width, 6))
        bounds = (index[0] + np.arange(index[-1] - index[0] + 2)) * width
        if is_dated:
            bounds = np.rint(bounds * 1e6).astype("M8[us]")
        length = calendar.duration(width).removeprefix("1 ")
        return cls(bounds, (index - index[0]).astype(np.int64), length)

    def sums(self, by_step: NDArray[Any]) -> Floats:
        """The sum in each window, without the first step, which is the initial state."""
        sums = np.bincount(self.of_step[1:], by_step[1:], len(self.bounds) - 1)
        return sums.astype(np.float64)

    def counts(self, steps: Ints) -> Floats:
        """How many of these steps lie in each window. One past the last step lies in none."""
        count = len(self.of_step)
        return self.sums(np.bincount(steps, minlength=count)[:count])


def _round_seconds(least: float) -> float:
    year = _ROUND_SECONDS[-1]
    if least > year:
        return year * _round_number(least / year)
    return _round_number(least) if least < 1 else next(s for s in _ROUND_SECONDS if s >= least)


def _round_number(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * step for step in (1, 2, 5, 10) if power * step >= least * (1 - 1e-9))
