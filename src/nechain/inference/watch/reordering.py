"""A reorder buffer: it holds rows back until the watermark has passed them, and drops none."""

import re
import time
from typing import NamedTuple

import numpy as np
import polars as pl

from nechain.formats.steps import concatenated
from nechain.history.times import (
    DurationLike,
    Times,
    from_series,
    is_calendar,
    is_dated,
    parse_duration,
    unit_seconds,
)
from nechain.inference.watch.watermark import (
    FAR_SPANS,
    HISTOGRAM_CELLS,
    NEXT_STEP,
    WATERMARK,
    Placing,
    place_rows,
)
from nechain.support.arrays import Flags, Floats, Ints, record
from nechain.support.errors import InputError
from nechain.support.named_parts import Parts, nested, within

_WILD_GAPS = 3
_DAY_SECONDS = 86_400
_NO_ROWS = pl.DataFrame()
_FRAMES = ("held", "undecided", "unplaced", "marks", "last_over")
_MICROSECONDS = np.zeros(0, "datetime64[us]")


class Reordered(NamedTuple):
    """What came out of the buffer."""

    # Whole steps in time order. Between one run and the next, the clock was set back.
    runs: list[pl.DataFrame]
    # The rows that could not be counted at their own time, as they were given.
    late: pl.DataFrame


def lateness_in(lateness: DurationLike, times: Times) -> float:
    """A lateness, which may be 0, in the unit of these times; for dates, in microseconds."""
    if re.fullmatch(r"0+\.?0* ?[a-z]*", str(lateness)):
        return 0.0
    length = parse_duration(lateness, _MICROSECONDS if is_dated(times) else times.astype(float))
    if isinstance(length, float) and np.isinf(length):
        raise InputError("the lateness must be finite")
    return float(np.asarray(length).astype(float))


class ReorderBuffer:
    """Turns rows, as they arrive, into whole steps in time order.

    Nothing comes out until `opening_steps` steps have shown the stream's pace and its delays.
    A late row is counted at the present, or without `keeps_late` is only reported.
    """

    def __init__(
        self, lateness: DurationLike | None, opening_steps: int, *, keeps_late: bool
    ) -> None:
        self.given_lateness, self.opening_steps = lateness, opening_steps
        self._keeps_late = keeps_late
        # The rows whose time is settled, in order of time and then of arrival.
        self._held = _NO_ROWS
        # The opening rows, or after those the early ones.
        self._undecided = _NO_ROWS
        # Late rows that will join the next step.
        self._unplaced = _NO_ROWS
        # The times of the clock and of the last row not behind it. Empty during the opening.
        self._marks = _NO_ROWS
        # The time of the last step that came out.
        self._last_over = _NO_ROWS
        self._arrivals = 0
        self._mark = record(WATERMARK)
        self._histograms = np.zeros((2, HISTOGRAM_CELLS))

    def __len__(self) -> int:
        return len(self._held) + len(self._undecided) + len(self._unplaced)

    @property
    def last_over(self) -> pl.DataFrame:
        """A frame with the time of the last step that came out, if any has."""
        return self._last_over

    @property
    def lateness_seconds(self) -> float:
        """How long rows are held back at present. Plain numbers count as seconds."""
        if self._marks.is_empty():
            return 0.0
        times, _ = from_series(self._marks["time"])
        return float(
            self._mark.lateness * unit_seconds(_MICROSECONDS if is_dated(times) else times)
        )

    def check(self, rows: pl.DataFrame) -> None:
        """Refuse times that cannot be compared with the earlier ones, or with the lateness."""
        known = (self._marks, self._undecided, self._last_over, rows)
        times = concatenated(*(frame["time"][:1].to_frame() for frame in known if len(frame)))
        if self.given_lateness is not None:
            lateness_in(self.given_lateness, from_series(times["time"])[0])

    def add(self, rows: pl.DataFrame, *, closing: bool = False) -> Reordered:
        """Take rows. With `closing`, no step so far will get more."""
        if not rows.is_empty():
            arrival = pl.Series(np.arange(self._arrivals, self._arrivals + len(rows)))
            rows = rows.hstack([arrival.alias("arrival")])
            self._arrivals += len(rows)
        runs, late = [], [_NO_ROWS]
        while True:
            if self._marks.is_empty():
                rows = self._opened(rows, closing)
            if self._marks.is_empty():
                break
            moved, rows = self._place(rows)
            goes_back = not rows.is_empty()
            late += [moved, self._close() if closing or goes_back else _NO_ROWS]
            runs.append(self._take())
            if not goes_back:
                break
            self._marks = self._last_over = _NO_ROWS
            runs.append(_NO_ROWS)
        *ended, last = runs or [_NO_ROWS]
        runs = [*(run for run in ended if not run.is_empty()), last]
        return Reordered(runs, concatenated(*late).drop("arrival", strict=False))

    def parts(self) -> Parts:
        """All that `restore` needs."""
        frames = {name: getattr(self, f"_{name}") for name in _FRAMES}
        return {
            **{name: frame for name, frame in frames.items() if not frame.is_empty()},
            **nested("watermark", {name: np.array(self._mark[name]) for name in _mark_fields()}),
            "arrivals": np.array(self._arrivals),
            "histograms": self._histograms.copy(),
        }

    def restore(self, parts: Parts) -> None:
        """Go on from where another buffer was."""
        for name in _FRAMES:
            setattr(self, f"_{name}", parts.get(name, _NO_ROWS))
        fields = within("watermark", parts)
        self._mark = record(WATERMARK, **{name: fields[name] for name in _mark_fields()})
        self._arrivals = int(parts["arrivals"])
        self._histograms[:] = parts["histograms"]

    def start_after(self, last_over: pl.DataFrame, waiting: pl.DataFrame) -> None:
        """Begin after a step that is over, with some rows that were waiting."""
        self._last_over, self._arrivals = last_over, len(waiting)
        if not waiting.is_empty():
            self._undecided = waiting.with_columns(arrival=pl.int_range(len(waiting)))

    def _opened(self, rows: pl.DataFrame, closing: bool) -> pl.DataFrame:
        """Set the clock if the opening is complete, and give back all the rows so far."""
        self._undecided = rows = concatenated(self._undecided, rows)
        if rows.is_empty():
            return rows
        firsts = rows["time"].is_first_distinct().arg_true()
        if len(firsts) <= self.opening_steps and not closing:
            return _NO_ROWS
        firsts = firsts[: self.opening_steps + 1]
        times = _as_numbers(rows["time"].gather(firsts))
        # Some of the times may be wild, so the span is the lesser of two robust estimates.
        lower, middle, upper = np.quantile(times, [0.25, 0.5, 0.75], method="nearest")
        gaps = np.sort(np.diff(np.sort(times)))
        span = min(2 * (upper - lower), gaps[: len(gaps) - min(_WILD_GAPS, len(gaps) // 4)].sum())
        start = int(np.argmax(times <= middle))
        self._marks = rows.select("time")[[firsts[start]] * 2]
        day = lateness_in("1d", from_series(self._marks["time"])[0])
        watermark = times[start] - max(FAR_SPANS * span, day)
        if not self._last_over.is_empty():
            watermark = np.nextafter(_as_numbers(self._last_over["time"])[0], np.inf)
        self._mark = record(
            WATERMARK, time=watermark, span=span, day=day, opening_rows=firsts[-1] + 1
        )
        self._histograms[:] = 0
        self._undecided = _NO_ROWS
        return rows

    def _place(self, new: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Returns the late rows, and those that are left because the clock must be set back."""
        if new.is_empty():
            return _NO_ROWS, _NO_ROWS
        mark, rows = self._mark, concatenated(self._undecided, new)
        times = concatenated(self._marks, rows["time"].to_frame())["time"]
        mark.is_learnt = self.given_lateness is None
        if self.given_lateness is not None:
            mark.lateness = lateness_in(self.given_lateness, from_series(times[:1])[0])
        numbers, own = _as_numbers(times), np.arange(len(times))
        if numbers[0] < mark.time:
            # The clock's step is over. A float cannot tell it from one a few nanoseconds later.
            numbers[(times > times[:1]).to_numpy() & (numbers < mark.time)] = mark.time
        offset = len(self._marks)
        placing = Placing(numbers, own.copy(), own + offset, *self._histograms)
        mark.clock_row, mark.leading_row, mark.early_count = 0, 1, len(self._undecided)
        stop = place_rows(mark, placing, offset + len(self._undecided))

        places, early = placing.places[offset:stop], placing.early[: mark.early_count] - offset
        rows, rest = rows[: stop - offset], rows[stop - offset :]
        is_late = places != own[offset:stop]
        late = rows.filter(is_late) if is_late.any() else _NO_ROWS
        is_in_order = self._undecided.is_empty()
        self._marks = times.gather([mark.clock_row, mark.leading_row]).to_frame()
        self._undecided = rows[early] if len(early) else _NO_ROWS
        if len(late) or len(early):
            rows = self._at_their_places(rows, times, places, is_late, early)
        self._hold(rows, is_in_order)
        return late, rest

    def _at_their_places(
        self, rows: pl.DataFrame, times: pl.Series, places: Ints, is_late: Flags, early: Ints
    ) -> pl.DataFrame:
        is_settled = places != NEXT_STEP if self._keeps_late else ~is_late
        if self._keeps_late:
            self._unplaced = concatenated(self._unplaced, rows.filter(~is_settled))
        is_settled[early] = False
        return rows.filter(is_settled).with_columns(times.gather(places[is_settled]))

    def _hold(self, rows: pl.DataFrame, is_in_order_of_arrival: bool) -> None:
        held = concatenated(self._held, rows)
        is_sorted = held.is_empty() or (is_in_order_of_arrival and held["time"].is_sorted())
        self._held = held if is_sorted else held.sort("time", "arrival")

    def _close(self) -> pl.DataFrame:
        """Move the watermark past every row. Returns the early rows that seem to be wild."""
        early, self._undecided = self._undecided, _NO_ROWS
        wild = _NO_ROWS
        if not early.is_empty():
            is_wild = self._are_in_the_far_future(early["time"]) | (self._mark.votes < 0)
            wild = early.filter(is_wild)
            self._hold(early.filter(~is_wild), False)
        if self._keeps_late and not wild.is_empty():
            if _as_numbers(self._marks["time"])[0] >= self._mark.time:
                self._hold(wild.with_columns(time=pl.lit(self._marks["time"]).first()), False)
            else:
                self._unplaced = concatenated(self._unplaced, wild)
        self._mark.votes = 0
        if not self._held.is_empty():
            self._marks = self._held.select("time")[[-1, -1]]
            self._mark.time = np.nextafter(_as_numbers(self._marks["time"])[0], np.inf)
            self._mark.support = 0 if len(early) > len(wild) else self._mark.support + 1
        return wild

    def _are_in_the_far_future(self, column: pl.Series) -> Flags:
        """Which times are still to come, and are further ahead than the stream is long."""
        clock, times = _as_numbers(self._marks["time"])[0], _as_numbers(column)
        if not is_calendar(from_series(self._marks["time"])[0]):
            return np.zeros(len(times), np.bool_)
        tomorrow = (time.time() / _DAY_SECONDS + 1) * self._mark.day
        limit = max(tomorrow, clock + max(FAR_SPANS * self._mark.span, self._mark.day))
        return times > float(limit)

    def _take(self) -> pl.DataFrame:
        """The rows before the watermark."""
        if self._held.is_empty():
            return _NO_ROWS
        stop = int(np.searchsorted(_as_numbers(self._held["time"]), self._mark.time))
        rows, self._held = self._held[:stop], self._held[stop:]
        if stop and not self._unplaced.is_empty():
            joining = self._unplaced.with_columns(time=pl.lit(rows["time"][:1]).first())
            rows, self._unplaced = concatenated(joining, rows), _NO_ROWS
        if stop:
            self._last_over = rows["time"][-1:].to_frame()
        return rows.drop("arrival")


def _mark_fields() -> tuple[str, ...]:
    return WATERMARK.names or ()


def _as_numbers(column: pl.Series) -> Floats:
    """Times as floats; dates as microseconds, so that a change of their type changes nothing."""
    times, _ = from_series(column)
    if is_dated(times):
        times = times.astype(_MICROSECONDS.dtype, copy=False).view(np.int64)
    return times.astype(np.float64)
