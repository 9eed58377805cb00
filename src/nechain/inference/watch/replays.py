"""Recognising a replay: an input that begins with rows which have been counted already.

The latest rows are remembered. At the start of an input, each row is one of three sorts:

    known:      it is among them, and has not come more often than it did before;
    forgotten:  it is not, but is no later than the rows that have been forgotten;
    new:        any other.

The rows before the first new one are held, and are then judged together.
"""

import numpy as np
import polars as pl

from nechain.formats.steps import concatenated
from nechain.support.arrays import Flags, Ints
from nechain.support.named_parts import Parts

# The rows of steps that are not over are remembered too, up to the second number.
_REMEMBERED_ROWS, _MOST_REMEMBERED_ROWS = 1 << 16, 1 << 21
# So many forgotten rows are a replay, and not rows that are very late.
_LONG_RUN = 64
# Where rows repeat, so many different ones must match in order to show a replay within one step.
_TELLING_ROWS = 4
_MOST_COINCIDENCE = 1e-3
# After a replay that is in another order or incomplete, known rows are sought among so many more.
_STRAGGLING_ROWS = 1024
_NO_ROWS = pl.DataFrame()
_FRAMES = ("counted", "horizon", "suspected")
_COUNTS = ("skipped", "expected", "forgotten", "passed")


class ReplayFilter:
    """Lets each row through once. It looks for a replay only after `expect`."""

    def __init__(self) -> None:
        # The latest rows that were let through, as they arrived.
        self._counted = _NO_ROWS
        # No forgotten row is later than this time.
        self._horizon = _NO_ROWS
        self._forget_at = 2 * _REMEMBERED_ROWS
        self._suspected = _NO_ROWS
        self._skipped = 0
        # During a replay: how many of the counted rows came before it (else -1), how many of its
        # rows were forgotten ones, and how many new rows have come if it is irregular.
        self._expected, self._forgotten, self._passed = -1, 0, 0

    @property
    def skipped(self) -> int:
        """The number of rows that were left out, or are held because they seem to be a replay."""
        return self._skipped + (0 if self._passed else len(self._suspected))

    def expect(self) -> None:
        """Look for a replay in the rows that follow. Call `new_rows` with `is_last` first."""
        if len(self._counted) or len(self._horizon):
            self._expected, self._forgotten, self._passed = len(self._counted), 0, 0

    def new_rows(
        self, rows: pl.DataFrame, last_over: pl.DataFrame, *, is_last: bool = False
    ) -> pl.DataFrame:
        """The rows to count. `last_over` has the time of the last step that is over, if any is."""
        if self._expected >= 0:
            rows = self._without_replay(concatenated(self._suspected, rows), last_over, is_last)
            if is_last or self._expected < 0:
                self._expected, self._suspected = -1, _NO_ROWS
        self._counted = concatenated(self._counted, rows.drop("row", strict=False))
        if self._expected < 0 and len(self._counted) > self._forget_at and len(last_over):
            self._forget(last_over)
        elif self._counted.n_chunks() > _LONG_RUN:
            self._counted = self._counted.rechunk()
        return rows

    def start_after(self, last_over: pl.DataFrame, waiting: pl.DataFrame) -> None:
        """Begin with all steps up to one forgotten, and some later rows known."""
        self._horizon, self._counted = last_over, waiting.drop("row", strict=False)

    def parts(self) -> Parts:
        """All that `restore` needs."""
        frames = {name: getattr(self, f"_{name}") for name in _FRAMES}
        counts = {name: np.array(getattr(self, f"_{name}")) for name in _COUNTS}
        return {name: frame for name, frame in frames.items() if len(frame)} | counts

    def restore(self, parts: Parts) -> None:
        """Go on from where another filter was."""
        for name in _FRAMES:
            setattr(self, f"_{name}", parts.get(name, _NO_ROWS))
        for name in _COUNTS:
            setattr(self, f"_{name}", int(parts[name]))

    def _forget(self, last_over: pl.DataFrame) -> None:
        older, latest = self._counted[:-_REMEMBERED_ROWS], self._counted[-_REMEMBERED_ROWS:]
        # A median, since some of the times may be wild.
        middle = latest.select("time")[:_LONG_RUN].sort("time")[min(len(latest), _LONG_RUN) // 2]
        self._horizon = concatenated(concatenated(self._horizon, middle).max(), last_over).min()
        kept = concatenated(older.filter(~_not_after(older, self._horizon)), latest)
        self._counted = kept[-_MOST_REMEMBERED_ROWS:].rechunk()
        self._forget_at = len(self._counted) + _REMEMBERED_ROWS

    def _without_replay(
        self, rows: pl.DataFrame, last_over: pl.DataFrame, is_last: bool
    ) -> pl.DataFrame:
        if rows.is_empty():
            return rows
        both = concatenated(self._counted[: self._expected], rows.drop("row", strict=False))
        memory, hashes = np.split(both.hash_rows().to_numpy().view(np.int64), [self._expected])
        is_known = _are_among(hashes, memory)
        if self._passed:
            return self._without_stragglers(rows, is_known, len(self._suspected))
        is_forgotten = ~is_known & _not_after(rows, self._horizon)
        stop = int(np.argmin(np.append(is_known | is_forgotten, False)))
        if stop == len(rows) and not is_last:
            self._suspect(rows, is_forgotten)
            return rows.clear()

        is_sure = (
            self._forgotten + is_forgotten[:stop].sum() >= _LONG_RUN
            or (is_known & _not_after(rows, last_over))[:stop].any()
            or _are_no_coincidence(hashes[:stop][is_known[:stop]], memory)
            or (self._horizon.is_empty() and _begins_alike(hashes[:stop], memory, is_last))
        )
        end = _overlap(hashes[:stop], memory)
        if end and not is_sure:
            is_sure = rows["time"][:end].n_unique() > 1 or len(set(hashes[:end])) >= _TELLING_ROWS
        if end or not is_sure:
            self._expected = -1
            self._skipped += end * bool(is_sure)
            return rows[end * bool(is_sure) :]
        end = int(np.flatnonzero(is_known[:stop]).max(initial=-1)) + 1
        end = stop if stop - end >= _LONG_RUN else end
        self._skipped += end
        return self._without_stragglers(rows, is_known, end)

    def _suspect(self, rows: pl.DataFrame, is_forgotten: Flags) -> None:
        """Hold rows for later. A long run of forgotten ones need not be kept."""
        is_dropped = is_forgotten & (self._forgotten + is_forgotten.sum() >= _LONG_RUN)
        is_dropped[-_LONG_RUN:] = False
        self._forgotten += int(is_dropped.sum())
        self._skipped += int(is_dropped.sum())
        self._suspected = rows.filter(~is_dropped)

    def _without_stragglers(self, rows: pl.DataFrame, is_known: Flags, first: int) -> pl.DataFrame:
        """The rows from `first` on, without the known ones that come among the first new ones."""
        passed = self._passed + np.cumsum(~is_known[first:])
        is_skipped = is_known[first:] & (passed < _STRAGGLING_ROWS)
        self._skipped += int(is_skipped.sum())
        self._passed, self._suspected = int(passed.max(initial=0)), rows.filter(is_known)
        if self._passed >= _STRAGGLING_ROWS:
            self._expected = -1
        return rows[first:].filter(~is_skipped)


def _not_after(rows: pl.DataFrame, limit: pl.DataFrame) -> Flags:
    """Which rows are at or before the one time in a frame. None is, if the frame is empty."""
    if limit.is_empty() or rows.is_empty():
        return np.zeros(len(rows), np.bool_)
    times = concatenated(limit, rows.select("time"))["time"]
    return (times[1:] <= times[:1]).to_numpy()


def _are_among(hashes: Ints, memory: Ints) -> Flags:
    """Which rows are in the memory, counting each row of the memory once."""
    known = np.sort(memory)
    copies = np.searchsorted(known, hashes, "right") - np.searchsorted(known, hashes)
    places = np.flatnonzero(copies)
    places = places[np.argsort(hashes[places], kind="stable")]
    earlier = np.arange(len(places)) - np.searchsorted(hashes[places], hashes[places])
    found = np.zeros(len(hashes), np.bool_)
    found[places] = earlier < copies[places]
    return found


def _are_no_coincidence(known: Ints, memory: Ints) -> bool:
    """Whether new rows would hardly repeat so many earlier ones, at the rate seen so far.

    The rate is estimated by Laplace's rule of succession, (repeats + 1) / (rows + 2).
    """
    if len(known) == 0:
        return False
    repeating_share = (len(memory) - len(np.unique(memory)) + 1) / (len(memory) + 2)
    return bool(repeating_share ** len(np.unique(known)) < _MOST_COINCIDENCE)


def _begins_alike(hashes: Ints, memory: Ints, is_last: bool) -> bool:
    """Whether the rows repeat the stream from its very start, as far as either goes."""
    length = min(len(hashes), len(memory))
    is_complete = length == len(memory) or (is_last and length > 1)
    return length > 0 and is_complete and np.array_equal(hashes[:length], memory[:length])


def _overlap(hashes: Ints, memory: Ints) -> int:
    """The length of the longest beginning of the rows that ends as the memory does."""
    if len(memory) == 0:
        return 0
    ends = np.flatnonzero(hashes == memory[-1]) + 1
    for back in range(2, min(len(memory), _LONG_RUN) + 1):
        ends = ends[(ends < back) | (hashes[(ends - back).clip(0)] == memory[-back])]
    return int(ends.max(initial=0))
