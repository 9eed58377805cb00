"""A reorder buffer that turns rows, as they arrive, into whole steps in time order."""

import numpy as np
import polars as pl

from nechain.formats.tables.table import joined_events
from nechain.history.building.frames import column
from nechain.history.times import from_series
from nechain.inference.watch.state_file import Parts


class StepBuffer:
    """Holds rows back until their step is over. How they are cut into frames changes nothing.

    The watermark, or time reached, is t once two rows in succession are at or after t. So one row
    with a time far ahead does not make all the others late.
    """

    def __init__(self) -> None:
        self._held: pl.DataFrame | None = None
        # The time that has been reached, and that of the last row.
        self._marks: pl.DataFrame | None = None
        # Whether the step at the time reached is over too.
        self._is_closed = False

    @property
    def holds_rows(self) -> bool:
        """Whether any rows are waiting."""
        return self._held is not None and not self._held.is_empty()

    def add(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Take rows. Those that come too late for their step are given back."""
        if frame.is_empty():
            return frame
        marks, held = ([] if part is None else [part] for part in (self._marks, self._held))
        both = joined_events([*marks, column(frame, "time").to_frame()], "the stream")
        if len(both) == 1:
            self._marks, self._held = both, frame
            return frame.clear()
        # At first, only the earlier of the first two rows' times has been reached.
        both = pl.concat([both[:2].min()] * (len(frame) + 2 - len(both)) + [both])
        times, _ = from_series(both["time"])
        reached = np.maximum.accumulate(np.append(times[0], np.minimum(times[1:-1], times[2:])))
        is_late = times[2:] < reached[:-1]
        if self._is_closed:
            is_late |= times[2:] == times[0]
            self._is_closed = bool(reached[-1] == times[0])
        self._marks = both[[int(np.argmax(times == reached[-1])), -1]]
        self._held = joined_events([*held, frame.filter(~is_late)], "the stream")
        return frame.filter(is_late)

    def close(self) -> None:
        """Declare that the steps so far will get no more rows."""
        if self._held is not None and self.holds_rows:
            last = self._held.select("time").max()
            self._marks, self._is_closed = pl.concat([last, last]), True

    def take(self, count: int | None = None) -> pl.DataFrame | None:
        """The rows of the steps that are over; or of the first `count`, if there are so many."""
        if self._held is None or self._marks is None:
            return None
        times, limit = self._held["time"], self._marks["time"].cast(self._held["time"].dtype)[:1]
        is_over = times <= limit if self._is_closed else times < limit
        if count is not None:
            steps = times.filter(is_over).unique().sort()
            if len(steps) < count:
                return None
            is_over = times <= steps[count - 1 : count]
        taken, self._held = self._held.filter(is_over), self._held.filter(~is_over)
        return None if taken.is_empty() else taken

    def parts(self) -> Parts:
        """All that `restore` needs."""
        if self._held is None:
            return {}
        return {"held": self._held, "marks": self._marks, "is_closed": np.array(self._is_closed)}

    def restore(self, parts: Parts) -> None:
        """Go on from where another buffer was."""
        if parts:
            self._held, self._marks = parts["held"], parts["marks"]
            self._is_closed = bool(parts["is_closed"])
