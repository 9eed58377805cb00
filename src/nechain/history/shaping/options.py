"""The shaping options that `read` and every command share."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nechain.history.shaping import retiming
from nechain.history.shaping.retiming import Stretch
from nechain.history.times import (
    DurationLike,
    TimeLike,
    is_calendar,
    is_dated,
    parse_duration,
    unit_seconds,
)
from nechain.support.errors import InputError
lazy from nechain.history.history import History


@dataclass(frozen=True, kw_only=True)
class Shaping:
    """What to keep of a history, and in what form. Text is read as the command line gives it.

    The order is: `exclude`, `start` and `end` (both included), `rename`, `nodes` (by their new
    names), `every`, `lifetime`. `rename` is a map, a pair of a regular expression and its
    replacement, or a regular expression whose match is deleted.
    """

    start: TimeLike | None = None
    end: TimeLike | None = None
    exclude: Sequence[Stretch] | Stretch = ()
    every: DurationLike | None = None
    nodes: Collection[Any] | None = None
    rename: Mapping[Any, Any] | tuple[str, str] | str | None = None
    lifetime: DurationLike | None = None

    def apply(self, history: History) -> History:
        """The shaped history. It is an error if nothing is left."""
        holes = _stretches(self.exclude)
        history = self._by_node(self._in_range(self._with_unit_note(history), holes))
        if self.every is not None:
            history = history.resample(self.every)
            # An empty window in an excluded stretch was not observed to be empty.
            empty = np.diff(history.table.offsets) == 0
            history = retiming.without_steps(history, retiming.inside(history.times, holes) & empty)
        if self.lifetime is not None:
            history = history.with_lifetime(self.lifetime)
            if not history.has_contacts:
                history = history.noted("there are no contacts for the lifetime to apply to")
        return history

    def _in_range(self, history: History, holes: Sequence[Stretch]) -> History:
        if len(history.times) == 0 or (self.start is None and self.end is None and not holes):
            return history
        kept = history.exclude(*holes).between(self.start, self.end)
        if len(kept.times) == 0:
            start, end = history.format_time(history.start), history.format_time(history.end)
            raise InputError(f"the chosen times hold nothing of a history from {start} to {end}")
        return kept

    def _by_node(self, history: History) -> History:
        if isinstance(self.rename, tuple):
            history = history.rename(*self.rename)
        elif self.rename is not None:
            history = history.rename(self.rename)
        if self.nodes is not None:
            history = history.subset(self.nodes)
            if history.events == 0:
                raise InputError("no event is among the chosen nodes")
        return history

    def _with_unit_note(self, history: History) -> History:
        """Say what a duration such as "1d" makes of plain numbers, or refuse the implausible."""
        times = history.times
        given = (str(self.every or ""), str(self.lifetime or ""))
        with_units = [text for text in given if text[-1:].isalpha() and text[:1].isdigit()]
        if is_dated(times) or not with_units or len(times) == 0:
            return history
        for text in with_units:
            if not is_calendar(times) and parse_duration(text, times) > times[-1] - times[0]:
                raise InputError(
                    f"the times run from {times[0]} to {times[-1]}, which is less than {text} if"
                    " they are seconds; give the duration as a plain number, in their own unit"
                )
        names = {1: "seconds", 10**3: "milliseconds", 10**6: "microseconds", 10**9: "nanoseconds"}
        return history.noted(f"took the times to be {names[int(1 / unit_seconds(times))]}")


def _stretches(given: Any) -> Sequence[Stretch]:
    """Several stretches, or one: "FROM..TO", or a tuple of its two ends."""
    is_pair = isinstance(given, tuple) and len(given) == 2
    are_ends = is_pair and not any(isinstance(end, tuple) or ".." in str(end) for end in given)
    return [given] if are_ends or isinstance(given, str) else list(given)
