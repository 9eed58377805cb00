"""What the values of a column, or of two, show of their roles."""

from dataclasses import dataclass
from functools import cached_property
from math import log10

import polars as pl

from nechain.formats.columns.cells import as_numbers
from nechain.formats.columns.clocks import CLOCK_ONLY, clock_text
from nechain.formats.columns.time_cells import DATE_LIKE, TIME_LIKE, UNIX_TIMES_FROM

_NEARLY_ALL = 0.99
_MOSTLY = 0.5
FAIR_SHARE = 0.25
_ROWS_TO_TRUST_ORDER = 4
_ROWS_TO_TRUST_KEY = 10
MANY_ROWS = 50
_VALUES_TO_TRUST_POOL = 6
_MOST_RATINGS = 21
_YEARS = (1800, 2100)


@dataclass(frozen=True, eq=False)
class ColumnSample:
    """A sample of a column. `pool` is its distinct values, which in a key hardly ever repeat."""

    name: str
    text: pl.Series
    pool: frozenset[str]
    numbers: pl.Series | None
    is_dates: bool
    is_clocks: bool
    is_key: bool

    @property
    def is_timed(self) -> bool:
        """Whether its values could be times."""
        return self.is_dates or self.is_clocks or self.numbers is not None

    @property
    def is_unix(self) -> bool:
        """Whether its numbers are as large as Unix times."""
        return self.numbers is not None and (self.numbers >= UNIX_TIMES_FROM).all()

    @property
    def is_years(self) -> bool:
        """Whether its numbers could be years."""
        return self.numbers is not None and self.numbers.is_between(*_YEARS).all()

    @cached_property
    def order(self) -> float:
        """How sure it is, from 0 to 1, that the rows were sorted by this column's numbers."""
        if self.numbers is None or len(self.pool) == 1:
            return 0.0
        values = self.numbers.drop_nulls()
        trust = min(1.0, (len(values) - 1) / _ROWS_TO_TRUST_ORDER)
        return trust * (values.is_sorted() or (trust == 1 and values.is_sorted(descending=True)))

    @cached_property
    def is_counter(self) -> bool:
        """Whether it rises always by the same amount, as row numbers do."""
        return (
            self.numbers is not None
            and self.order > 0
            and self.numbers.diff().drop_nulls().n_unique() == 1
        )

    @cached_property
    def digits(self) -> float:
        """The order of magnitude of its numbers, or zero."""
        return (
            0.0
            if self.numbers is None
            else log10(1 + self.numbers.drop_nulls().abs().to_numpy().max())
        )


def sample_of(cells: pl.Series) -> ColumnSample:
    """The statistics of some cells."""
    text = clock_text(cells)
    filled = text.drop_nulls()
    is_dates, is_clocks, is_timed = False, False, True
    if filled.cast(pl.Int64, strict=False).has_nulls():
        is_dates = filled.str.contains(DATE_LIKE).sum() > _MOSTLY * len(filled)
        is_clocks = filled.str.contains(CLOCK_ONLY).sum() > _MOSTLY * len(filled)
        is_timed = filled.str.contains(TIME_LIKE).sum() >= _MOSTLY * len(filled)
    numbers = as_numbers(text) if is_timed and not is_dates else None
    if numbers is not None and numbers.null_count() == len(numbers):
        numbers = None
    pool = frozenset(filled.unique().to_list())
    is_key = len(pool) >= max(_ROWS_TO_TRUST_KEY, _NEARLY_ALL * len(cells))
    return ColumnSample(cells.name, text, pool, numbers, is_dates, is_clocks, is_key)


def _shared(first: ColumnSample, second: ColumnSample) -> int:
    return len(first.pool & second.pool)


def overlap_of(first: ColumnSample, second: ColumnSample) -> float:
    """The number of shared values times their Jaccard index, |A & B| / |A | B|.

    The number alone favours small whole-number times, and the index alone favours categories.
    """
    shared = _shared(first, second)
    return shared * shared / (len(first.pool) + len(second.pool) - shared)


def is_beyond_chance(first: ColumnSample, second: ColumnSample) -> bool:
    """Whether two columns share words, or more numbers than a scale of ratings has."""
    return _shared(first, second) > (_MOST_RATINGS if first.is_timed else 0)


def shows_one_pool(first: ColumnSample, second: ColumnSample) -> bool:
    """Whether two columns share words, or most of their many numbers."""
    least = _MOSTLY * max(len(first.pool), len(second.pool)) if first.is_timed else 0
    return is_beyond_chance(first, second) and _shared(first, second) > least


def has_chance_loops(first: ColumnSample, second: ColumnSample) -> bool:
    """In a few rows a node seldom meets itself, whereas unrelated small numbers are often equal."""
    return len(first.text) < MANY_ROWS and (first.text == second.text).any()


def trust_in_pool(first: ColumnSample, second: ColumnSample) -> float:
    """How sure it is, from 0 to 1, that two columns draw on one set of labels.

    Even the best overlap may be mere chance, as between bipartite ids and a rating.
    """
    if is_beyond_chance(first, second):
        return 1.0
    fewer, more = sorted((len(first.pool), len(second.pool)))
    shared = _shared(first, second)
    fairness = min(1.0, fewer / more / _MOSTLY, shared / more / FAIR_SHARE)
    return fairness * min(1.0, (1 + shared) / _VALUES_TO_TRUST_POOL)


def is_interval(start: ColumnSample, end: ColumnSample) -> bool:
    """Whether two columns could be the starts and the ends of spells."""
    if start.numbers is None or end.numbers is None:
        return start.is_dates and end.is_dates
    starts, ends = start.numbers.drop_nulls().to_numpy(), end.numbers.drop_nulls().to_numpy()
    # A small weight before a time is also always the lesser, but spans much less.
    spans_alike = starts.max() - starts.min() >= FAIR_SHARE * (ends.max() - starts.min())
    overlap = len(starts) == 1 or ends.min() <= starts.max()
    return bool((end.numbers >= start.numbers).all() and spans_alike and overlap)
