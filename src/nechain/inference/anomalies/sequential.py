"""What sequential tests share: when they are refitted, and how they spend the false-alarm rate."""

from collections.abc import Iterator
from typing import Any

import numpy as np

WARM_UP = 16
_MOST_STEPS_BETWEEN_FITS = 1 << 13


def runs_between_fits(steps: int, count: int) -> Iterator[tuple[slice, bool]]:
    """Cut `count` steps that follow `steps` others into runs. Each says if a fit follows it.

    The fits fall at fixed steps, so they do not depend on how a stream is cut up.
    """
    due, first = WARM_UP, 0
    while first < count:
        while due <= steps + first:
            due += min(due // 8, _MOST_STEPS_BETWEEN_FITS)
        stop = min(due - steps, count)
        yield slice(first, stop), steps + stop == due
        first = stop


def trials(step: Any) -> Any:
    """Alpha spending: step n gets 1 / trials of the rate, and these shares sum to about 1."""
    count = np.maximum(step, WARM_UP)
    return count * np.log(count) ** 2 / np.log(WARM_UP)
