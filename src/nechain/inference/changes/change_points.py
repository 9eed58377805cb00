"""`find_changes`: when a history's mechanisms or its groups changed."""

import html
import math
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nechain.history.history import History
from nechain.history.times import Times, format_time, is_calendar, to_series
from nechain.inference.changes.differences import LEVEL, Difference, TwoSamples
from nechain.inference.changes.regrouping import end_products, regrouping
from nechain.inference.changes.scores import Runs, Scores, event_scores
from nechain.inference.changes.search import ChangePoint, Series, search, usable
from nechain.inference.changes.windows import Stream
from nechain.inference.explanation.observations import sampled
from nechain.models.relational.covariates import GROUPS
from nechain.support.arrays import Floats, Ints, Records
from nechain.support.blas import one_blas_thread
from nechain.support.seeds import settle_seed
from nechain.support.wording import counted, printable, sentence

_LEAST_EVENTS, _MOST_EVENTS, _MOST_FOR_GROUPS = 100, 30_000, 200_000
_WARM_UP_SHARE, _LONGEST_WARM_UP, _RUNS = 0.08, 20_000, 36
# A smaller change, in bits per event, is not reported however sure it is.
_LEAST_BITS = 0.02
# A further mechanism is named if it adds this share of the first one's bits.
_LEAST_SHARE_NAMED, _MOST_NAMED = 0.2, 3
_DESCRIBING_BLOCKS = 40
_CLOSURE, _AGEING_DEGREE = "closure", 3
# In a history of so many days, a regime lasts a day, or else it is part of the daily rhythm.
_DAY, _LEAST_DAYS = 86_400.0, 3


@dataclass(frozen=True, repr=False)
class Change:
    """`time` is the first step of a new regime. It lies from `lower` to `upper`, at 95%."""

    time: Any
    lower: Any
    upper: Any
    # What changed, from the clearest, and how far apart the two regimes are in bits per event.
    mechanisms: tuple[str, ...]
    bits: float
    sentence: str
    zoned: bool = field(default=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """The change as plain values, for JSON."""
        times = {
            end: format_time(getattr(self, end), self.zoned) for end in ("time", "lower", "upper")
        }
        return times | {
            "mechanisms": [*self.mechanisms],
            "bits": self.bits,
            "sentence": self.sentence,
        }

    def __repr__(self) -> str:
        time, lower, upper, *_ = self.to_dict().values()
        interval = "" if lower == upper else f" ({lower} to {upper})"
        return f"{time}{interval}, {self.bits:.2f} bits per event: {printable(self.sentence)}"


class Trace(NamedTuple):
    """One mechanism's scores by block, along the direction in which they vary most."""

    mechanism: str
    # The time at which each block starts, and that at which the last ends.
    times: Times
    levels: Floats


class Changes(list[Change]):
    """A list of changes in time order, which also holds the `traces` that were searched."""

    def __init__(self, changes: Iterable[Change] = (), traces: Sequence[Trace] = ()) -> None:
        super().__init__(changes)
        self.traces = traces

    def summary(self) -> str:
        """One sentence on how many changes there are."""
        if not self.traces:
            return "The history has too few events or steps to show a change."
        found = counted(len(self), "lasting change") if self else "no lasting change"
        return f"Found {found} in the mechanisms or the groups."

    def to_frame(self) -> pl.DataFrame:
        """A row for each change: time, lower, upper, mechanisms, bits and sentence."""
        kind = self.traces[0].times.dtype if self.traces else np.int64
        zoned = any(change.zoned for change in self)
        times = [
            to_series(np.array([getattr(change, end) for change in self], kind), zoned, end)
            for end in ("time", "lower", "upper")
        ]
        schema = pl.Schema(
            {"mechanisms": pl.List(pl.String), "bits": pl.Float64(), "sentence": pl.String()}
        )
        return pl.DataFrame([each.to_dict() for each in self], schema).select(*times, pl.all())

    def to_dict(self) -> dict[str, Any]:
        """The changes as plain values, for JSON."""
        return {"changes": [change.to_dict() for change in self]}

    def __repr__(self) -> str:
        return "\n".join([self.summary(), *map(repr, self)])

    def _repr_html_(self) -> str:
        with pl.Config(tbl_rows=-1, fmt_str_lengths=300, float_precision=3):
            table = self.to_frame()._repr_html_() if self else ""
        return f"<p>{html.escape(self.summary())}</p>{table}"


@one_blas_thread()
def find_changes(
    history: History, *, seed: int | None = 0, executor: Executor | None = None
) -> Changes:
    """Find when the mechanisms or the groups of a history changed, abruptly and for a while.

    Gradual drift, a daily rhythm and a change in the rate of events alone are not changes, and
    `find_atypical` is the tool for short episodes. `seed` fixes all sampling; None draws one.
    """
    seed = settle_seed(seed)
    stream = Stream.of(history, seed)
    scan = ChangeScan(stream, stream.sequence.step_times, seed, executor)
    points = search(scan.series, scan.least_span)
    ends = [-math.inf, *(point.time for point in points), math.inf]
    changes = map(scan.described, points, ends, ends[2:], strict=False)
    return Changes(filter(None, changes), scan.traces())


def change_points(scans: Sequence[ChangeScan], further: Sequence[Series]) -> list[ChangePoint]:
    """The changes in some histories that share a clock, or in further series on that clock."""
    series = [each for scan in scans for each in scan.series]
    least_span = max((scan.least_span for scan in scans), default=0.0)
    points = search([*series, *further], least_span)
    ends = [-math.inf, *(point.time for point in points), math.inf]
    return [
        point
        for point, start, stop in zip(points, ends, ends[2:], strict=False)
        if any(each.name != GROUPS for each in point.series)
        or any(scan.described(point, start, stop) for scan in scans)
    ]


@dataclass(frozen=True)
class ChangeScan:
    """The series of a history's mechanisms and groups, on a clock with a value for each step."""

    stream: Stream
    clock: Floats
    seed: int
    executor: Executor | None = None

    @cached_property
    def series(self) -> list[Series]:
        """A series for the groups, and one for each mechanism in each part of the model."""
        if len(self.stream.positions) < _LEAST_EVENTS:
            return []
        sequence = self.stream.sequence
        positions = sampled(self.stream.positions, _MOST_FOR_GROUPS, self.seed)
        products = end_products(sequence.events[positions], sequence.node_count, self.seed)
        series = [
            Series(GROUPS, self.clock[self.stream.steps[positions]], products, 0, _LEAST_BITS)
        ]
        scores, share = self._scores
        for part in scores:
            rows_an_event = len(part.steps) / (len(self.stream.positions) - self._warm_up)
            memory = round(self._warm_up * rows_an_event)
            least_bits = _LEAST_BITS * share / rows_an_event
            clock, lag = self.clock[part.steps], memory // 2 * part.is_supplement
            degree = _AGEING_DEGREE * (part.is_supplement and _CLOSURE in part.mechanisms)
            series += [
                Series(name, clock, part.of(name).values, memory, least_bits, lag, degree)
                for name in dict.fromkeys(part.mechanisms)
            ]
        return usable(series)

    @property
    def least_span(self) -> float:
        """How long a regime must last, on the clock."""
        sequence = self.stream.sequence
        span = sequence.step_times.max(initial=0)
        # Sensors that sample contacts count seconds, often from the start of a study.
        is_sampled = self.stream.history.sampling_interval is not None
        if not (is_calendar(sequence.history_times) or is_sampled) or span < _LEAST_DAYS * _DAY:
            return 0.0
        return float(_DAY * np.ptp(self.clock) / span)

    def described(self, point: ChangePoint, start: float, stop: float) -> Change | None:
        """What differs between the two regimes, unless it is only which nodes are active."""
        names = {series.name for series in point.series}
        clauses, bits = {}, 0.0
        if GROUPS in names:
            sides = self._events(start, point.time), self._events(point.time, stop)
            if found := regrouping(*sides, self.stream.sequence.is_target, self.seed):
                clauses[GROUPS], bits = found.words, found.bits
        if names - {GROUPS}:
            rows = self._differences(start, point, stop)
            least = _LEAST_SHARE_NAMED * max(bits, *(row.bits for row in rows))
            named = [row for row in rows if row.differs and row.bits >= least][:_MOST_NAMED]
            clauses |= {row.mechanism: row.words for row in named or rows[: not clauses]}
            bits += sum(row.bits for row in rows)
        if not clauses:
            return None
        times = self.stream.sequence.history_times
        time, lower, upper = times[np.searchsorted(self.clock, point[:3])]
        words = sentence("; ".join(clauses.values()))
        return Change(time, lower, upper, tuple(clauses), bits, words, self.stream.history.zoned)

    def traces(self) -> list[Trace]:
        """A trace for each mechanism, from the last part of the model that has it."""
        traces, times = {}, self.stream.sequence.history_times
        for series in self.series:
            if series.lag:
                continue
            centred = series.means - series.means.mean(axis=0)
            direction = np.linalg.svd(centred, full_matrices=False)[2][0]
            sign = np.sign(series.values.sum(axis=1) @ series.whitened @ direction) or 1.0
            clock = series.clock[np.minimum(series.bounds, len(series.clock) - 1)]
            starts = times[np.searchsorted(self.clock, clock)]
            traces[series.name] = Trace(series.name, starts, sign * centred @ direction)
        return list(traces.values())

    @property
    def _warm_up(self) -> int:
        return min(round(_WARM_UP_SHARE * len(self.stream.positions)), _LONGEST_WARM_UP)

    @cached_property
    def _scores(self) -> tuple[list[Scores], float]:
        bounds = np.linspace(self._warm_up, len(self.stream.positions), _RUNS + 1).astype(np.int64)
        settings = (self._warm_up, _MOST_EVENTS, self.seed, self.executor)
        scores, share = event_scores([Runs(self.stream, bounds[:-1], bounds[1:])], *settings)
        # In a sparse network, most common partners are older than any window.
        whole, _ = event_scores([Runs(self.stream, bounds[:1], bounds[-1:])], *settings)
        closure = [part.of(_CLOSURE) for part in whole if _CLOSURE in part.mechanisms]
        return [*(replace(part, is_supplement=True) for part in closure), *scores], share

    @cached_property
    def _event_clock(self) -> Floats:
        return self.clock[self.stream.steps[self.stream.positions]]

    def _events(self, start: float, stop: float) -> Records:
        first, last = np.searchsorted(self._event_clock, [start, stop])
        return self.stream.sequence.events[self.stream.positions[first:last]]

    def _differences(self, start: float, point: ChangePoint, stop: float) -> list[Difference]:
        """Compare two regimes, in blocks of equally many events."""
        scores, share = self._scores
        clearest = point.series[0].name
        scores = [part for part in scores if not part.is_supplement or clearest in part.mechanisms]
        first, split, last = np.searchsorted(self._event_clock, [start, point.time, stop])
        first = min(max(first, self._warm_up), split - 2)
        length = max(
            min((last - first) // _DESCRIBING_BLOCKS, (split - first) // 2, (last - split) // 2), 1
        )
        starts = np.arange(first + (split - first) % length, last - length + 1, length)
        blocks = [self._blocks(part, starts, length) for part in scores]
        samples = TwoSamples.of(scores, blocks, starts >= split, share * length, self.seed)
        return samples.differences(LEVEL)

    def _blocks(self, scores: Scores, starts: Ints, length: int) -> Ints:
        """The block of each row. The rows of a step are spread evenly over its events."""
        clock = self.clock[scores.steps]
        first, last = (
            np.searchsorted(self._event_clock, clock, side) for side in ("left", "right")
        )
        places = first + np.random.default_rng(self.seed).random(len(clock)) * (last - first)
        blocks = ((places - starts[0]) // length).astype(np.int64)
        return np.where((blocks >= 0) & (blocks < len(starts)), blocks, -1)
