"""From a history's times to the whole numbers that the adaptive model counts in."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from nechain.history.history import History
from nechain.history.times import TimeGrid, Times, is_dated, unit_seconds
from nechain.support.arrays import Ints

LONGEST = 2**62
# An archive stores a type as its place here.
TIME_TYPES = ("int64", "float64", *(f"datetime64[{unit}]" for unit in ("D", "s", "ms", "us", "ns")))
_DAY_SECONDS = 86_400
# Plain numbers from here up are Unix times; smaller ones have no calendar.
_LEAST_UNIX_TIME = 10**8


def stamps_in_a_day(times: Times, grid: TimeGrid) -> int:
    """The length of a day, or 0 if these times have no calendar."""
    has_calendar = is_dated(times) or (len(times) > 0 and times[0] >= _LEAST_UNIX_TIME)
    if not has_calendar or not grid.is_linear:
        return 0
    stamp_seconds = unit_seconds(times) * Fraction(grid.spacing, 10 ** (grid.decimals or 0))
    return min(round(_DAY_SECONDS / stamp_seconds), LONGEST)


def usual_gap(history: History, grid: TimeGrid) -> int:
    """The stamps in a tick: the least gap between contacts, or the median gap between changes."""
    gaps = np.diff(grid.stamps(history.times)).view(np.uint64)
    if len(gaps) == 0:
        return 1
    rank = 0 if history.table.only_contacts() else (len(gaps) - 1) // 2
    return min(int(np.partition(gaps, rank)[rank]), LONGEST)


def stamps_until(times: Times, grid: TimeGrid) -> Ints:
    """The last stamp at or before each time, which need not lie on the grid."""
    near = times if grid.decimals is None else np.round(times, grid.decimals)
    stamps = (replace(grid, spacing=1, phase=0).stamps(near) - grid.phase) // grid.spacing
    return stamps - (grid.times(stamps) > times)
