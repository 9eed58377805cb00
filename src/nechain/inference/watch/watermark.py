"""The watermark of a stream that is out of order: the time before which all steps are over.

    watermark = clock - lateness, and it never falls.

The clock is the latest time that two rows have reached. A row's delay is how far it is behind the
clock, and the lateness is given, or else is learnt as a high quantile of the delays. A row before
the watermark is late. A row far past the clock is early: it waits until later rows show whether
the stream has jumped there.

Each decision depends only on the rows before it, so not on how the rows are cut into batches.
"""

import math
from typing import NamedTuple

import numpy as np

from nechain.engine.jit import kernel, routine
from nechain.support.arrays import Floats, Ints, Record

# The clock jumps once the early rows outnumber the ordinary ones by this many, and they are wild
# once the ordinary ones outnumber them so, or once too many wait.
_VOTES, _MOST_EARLY = 32, 1024
# A row is early if it is past the clock by so many of the longest usual gaps, and latenesses.
_FAR_GAPS, _FAR_LATENESSES = 16.0, 2.0
# A delay is not learnt if it is over so many times all the time watched, or over both a day and
# `_FAR_GAPS` gaps. To wait that long would blind the watch.
FAR_SPANS = 8.0
# The clock was wrong if more times in succession lie far behind it than it has passed since it last
# jumped. That count is kept within these bounds.
_LEAST_DISSENT, _MOST_DISSENT = 32, 4096
_LATENESS_MARGIN = 1.5
# A histogram's upper bound ignores this share of its values, and at least a few of them.
_IGNORED_SHARE, _FEW = 0.001, 3.0
_HALVED_AT = 1 << 17
_ROWS_BETWEEN_ESTIMATES = 256
# Bucket b of a histogram holds values below 2 ** (b - _UNIT_BUCKET). The last cell is the total.
_BUCKETS, _UNIT_BUCKET = 112, 40
HISTOGRAM_CELLS = _BUCKETS + 1
# The place of a late row when the clock's own step is over, so that it must join the next one.
NEXT_STEP = -1

WATERMARK = np.dtype(
    [
        *[(name, np.float64) for name in ("time", "lateness", "usual_gap", "span", "day")],
        ("last_behind", np.float64),
        *[(name, np.int64) for name in ("rows", "opening_rows", "votes", "support", "dissent")],
        # Places among the rows of one call.
        *[(name, np.int64) for name in ("clock_row", "leading_row", "early_count")],
        ("is_learnt", np.bool_),
    ]
)


class Placing(NamedTuple):
    """The rows of one call. `places` has the row at whose time each is counted."""

    times: Floats
    places: Ints
    # The early rows that still wait, in its first `early_count` cells.
    early: Ints
    delays: Floats
    gaps: Floats


@kernel
def place_rows(mark: Record, rows: Placing, first: int) -> int:
    """Place the rows from `first` on. Returns where it stopped: early, if the clock was wrong."""
    for row in range(first, len(rows.times)):
        time = rows.times[row]
        delay, far = rows.times[mark.clock_row] - time, _far(mark)
        if time < mark.time:
            if delay > far and time != mark.last_behind:
                mark.dissent += 1
                mark.last_behind = time
                if mark.dissent > min(max(mark.support, _LEAST_DISSENT), _MOST_DISSENT):
                    return row
            rows.places[row] = _present(mark, rows)
        else:
            mark.dissent = 0
            if -delay > far:
                rows.early[mark.early_count] = row
                mark.early_count += 1
                mark.votes += 1
            elif delay <= 0:
                mark.votes -= 1 if mark.early_count else 0
                _follow(mark, rows, row)
        if mark.early_count:
            _settle_early(mark, rows)
        _learn_delay(mark, rows, delay)
        if mark.rows >= mark.opening_rows:
            mark.time = max(mark.time, rows.times[mark.clock_row] - mark.lateness)
    return len(rows.times)


@routine
def _far(mark: Record) -> float:
    usual = FAR_SPANS * mark.span if mark.rows < mark.opening_rows else _FAR_GAPS * mark.usual_gap
    return float(usual + _FAR_LATENESSES * mark.lateness)


@routine
def _present(mark: Record, rows: Placing) -> int:
    return int(mark.clock_row) if rows.times[mark.clock_row] >= mark.time else NEXT_STEP


@routine
def _follow(mark: Record, rows: Placing, row: int) -> None:
    """Move the clock to the earlier of this row and the last one that was not behind it."""
    reached = row if rows.times[row] < rows.times[mark.leading_row] else mark.leading_row
    mark.leading_row = row
    gap = rows.times[reached] - rows.times[mark.clock_row]
    if gap > 0:
        mark.span += gap
        mark.support += 1
        _advance(mark, rows, reached)


@routine
def _advance(mark: Record, rows: Placing, row: int) -> None:
    _count(rows.gaps, rows.times[row] - rows.times[mark.clock_row])
    mark.clock_row, mark.usual_gap = row, _upper_bound(rows.gaps)


@routine
def _settle_early(mark: Record, rows: Placing) -> None:
    """Jump to the early rows, or count them at the present, if the votes have decided."""
    jumps = mark.votes >= _VOTES
    if jumps:
        earliest = rows.early[0]
        for row in rows.early[: mark.early_count]:
            if rows.times[row] < rows.times[earliest]:
                earliest = row
        _advance(mark, rows, earliest)
        mark.leading_row, mark.support = earliest, 0
    are_wild = mark.votes <= -_VOTES or mark.early_count >= _MOST_EARLY
    waiting = 0
    for row in rows.early[: mark.early_count]:
        if rows.times[row] - rows.times[mark.clock_row] <= _far(mark):
            if jumps:
                _follow(mark, rows, row)
        elif are_wild:
            rows.places[row] = _present(mark, rows)
        else:
            rows.early[waiting] = row
            waiting += 1
    mark.early_count, mark.votes = waiting, min(mark.votes, waiting) if waiting else 0


@routine
def _learn_delay(mark: Record, rows: Placing, delay: float) -> None:
    mark.rows += 1
    longest = min(FAR_SPANS * mark.span, max(mark.day, _FAR_GAPS * mark.usual_gap))
    _count(rows.delays, delay if delay <= longest else 0.0)
    if mark.is_learnt and (delay > 0 or mark.rows % _ROWS_BETWEEN_ESTIMATES == 0):
        mark.lateness = _LATENESS_MARGIN * _upper_bound(rows.delays)


@routine
def _count(histogram: Floats, value: float) -> None:
    """Add a value. The counts are halved now and then, so that the distant past fades."""
    if value > 0:
        histogram[min(max(math.frexp(value)[1] + _UNIT_BUCKET, 0), _BUCKETS - 1)] += 1
    histogram[_BUCKETS] += 1
    if histogram[_BUCKETS] >= _HALVED_AT:
        for cell in range(HISTOGRAM_CELLS):
            histogram[cell] /= 2


@routine
def _upper_bound(histogram: Floats) -> float:
    """The least power of two above nearly all the values, or 0 if nearly none is positive."""
    total = histogram[_BUCKETS]
    ignored = max(_IGNORED_SHARE * total, min(_FEW, total / 8))
    for bucket in range(_BUCKETS - 1, -1, -1):
        ignored -= histogram[bucket]
        if ignored < 0:
            return math.ldexp(1.0, bucket - _UNIT_BUCKET)
    return 0.0
