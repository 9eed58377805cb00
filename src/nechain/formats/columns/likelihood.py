"""How likely a few rows are under a reading of their columns.

In a small table, ids overlap and numbers rise by chance. So a reading must also be far more
likely than every other, by a likelihood ratio under this model: a column's numbers are uniform
over its range; the source and the target share one range, and are seldom equal; and the rows are
sorted by time in half of all tables, and by source in some.
"""

from math import lgamma, log

import numpy as np

from nechain.formats.columns.statistics import ColumnSample

CLEAR_LOG_RATIO = log(250)
_LOG_ODDS_OF_CALENDAR = log(1e6)
_LOG_ODDS_OF_YEARS = log(1e3)
_LOG_ODDS_OF_RARITY = log(0.1)
# For each row, in a pair of words and numbers, or of numbers that are not whole.
_LOG_ODDS_OF_ODD_LABELS = -5.0


def log_likelihood(
    source: ColumnSample | None, target: ColumnSample | None, time: ColumnSample | None
) -> float:
    """Relative to columns that are independent and in no order. None is a role that is known."""
    total = 0.0
    order = 0.0 if time is None else _log_odds_of_order(time)
    if source is not None and target is not None:
        total += _log_odds_of_pair(source, target)
        order = max(order, _log_odds_of_order(source) + _LOG_ODDS_OF_RARITY)
    if time is None:
        return total + order
    if time.numbers is None or time.is_unix:
        return total + order + _LOG_ODDS_OF_CALENDAR
    is_constant = len(time.pool) == 1 < len(time.text)
    return total + order + _LOG_ODDS_OF_YEARS * time.is_years + _LOG_ODDS_OF_RARITY * is_constant


def _log_odds_of_order(column: ColumnSample) -> float:
    """Of n values with ties of sizes k, 1 in n! / (k1! k2! ...) arrangements is sorted."""
    if column.numbers is None:
        return 0.0
    values = column.numbers.drop_nulls()
    ties = values.unique_counts()
    arrangements = lgamma(len(values) + 1) - sum(lgamma(size + 1) for size in ties)
    if not values.is_sorted():
        arrangements += _LOG_ODDS_OF_RARITY if values.is_sorted(descending=True) else -np.inf
    return float(np.logaddexp(0, arrangements))


def _log_odds_of_pair(source: ColumnSample, target: ColumnSample) -> float:
    rows = len(source.text)
    loops = _LOG_ODDS_OF_RARITY * int((source.text == target.text).sum())
    if not source.is_timed and not target.is_timed:
        sizes = [len(source.pool), len(target.pool), len(source.pool | target.pool)]
        return rows * log(sizes[0] * sizes[1] / sizes[2] ** 2) + loops
    if source.numbers is None or target.numbers is None:
        return (rows + 1) * _LOG_ODDS_OF_ODD_LABELS
    first, second = source.numbers.drop_nulls().to_numpy(), target.numbers.drop_nulls().to_numpy()
    both = np.concatenate([first, second])
    oddness = _LOG_ODDS_OF_ODD_LABELS * bool((both % 1).any())
    return rows * (_log_range(first) + _log_range(second) - 2 * _log_range(both) + oddness) + loops


def _log_range(values: np.ndarray) -> float:
    """A few values span less than their range by chance, so it reaches to zero if that is near."""
    low, high = float(values.min()), float(values.max())
    return log(min(high - min(low, 0), 3 * (high - low) + 10) + 1)
