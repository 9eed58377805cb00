"""Whether source and target are numbered apart, as users and items often are.

If they are, user 1 and item 1 are two nodes, and to read them as one would be wrong.
"""

from math import expm1

import polars as pl

from nechain.formats.columns.roles import are_two_sorts
from nechain.support.errors import InputError

_LEAST_IDS = 30
_LEAST_ROWS = 100
_GLANCE_ROWS = 5000
_UNEQUAL_SIZES = 1.25
_SHARE_OF_EXPECTED_IDS = 0.9
# The least of some uniform ids lies this many mean gaps above 1 about once in 1,000 times.
_MOST_GAPS_BELOW = 7
# In one pool of nodes, pairs occur both ways round more often than this multiple of chance.
_BEYOND_CHANCE = 2


def are_numbered_apart(source: pl.Series, target: pl.Series) -> bool:
    """Whether the names of two columns of ids say so. If only their values do, that is an error."""
    is_named = are_two_sorts(source.name, target.name)
    stride = len(source) // _GLANCE_ROWS + 1
    pairs = _as_ids(source.gather_every(stride), target.gather_every(stride))
    if pairs is not None and stride > 1:
        pairs = _as_ids(source, target) if is_named or _have_unequal_ranges(pairs) else None
    if pairs is None:
        return False
    if is_named:
        return pairs["source"].is_in(pairs["target"].implode()).any()
    if _look_numbered_apart(pairs):
        ranges = " and ".join(f"{ids.min()!s} to {ids.max()!s}" for ids in pairs)
        raise InputError(
            f"its source and target hold the ids {ranges}, as if each numbered its own nodes, like "
            "users and items; give --bipartite if so, or --no-bipartite if equal ids are one node"
        )
    return False


def _as_ids(source: pl.Series, target: pl.Series) -> pl.DataFrame | None:
    if not all(ids.dtype == pl.String or ids.dtype.is_numeric() for ids in (source, target)):
        return None
    columns = {}
    for end, ids in (("source", source), ("target", target)):
        columns[end] = ids.cast(pl.Int64, strict=False)
        if columns[end].null_count() > ids.null_count():
            return None
    pairs = pl.DataFrame(columns)
    pairs = pairs.drop_nulls() if source.has_nulls() or target.has_nulls() else pairs
    return None if pairs.is_empty() else pairs


def _have_unequal_ranges(pairs: pl.DataFrame) -> bool:
    """Whether two columns of ids begin near each other, and one runs much further."""
    fewer, more = sorted(int(ids.to_numpy().max()) for ids in pairs)
    later_start = max(int(ids.to_numpy().min()) for ids in pairs)
    return 2 * later_start < fewer and more >= _UNEQUAL_SIZES * fewer


def _look_numbered_apart(pairs: pl.DataFrame) -> bool:
    """Both count up from 0 or 1, one much further, and replies are no more than by chance."""
    fewer = min(int(ids.to_numpy().max()) for ids in pairs)
    if fewer < _LEAST_IDS or len(pairs) < _LEAST_ROWS or not _have_unequal_ranges(pairs):
        return False
    if not all(map(_counts_from_one, pairs)):
        return False
    source, target = pl.col("source"), pl.col("target")
    # Citations and trees have no replies either, but always point the same way.
    if pairs.select((source >= target).all() | (source <= target).all()).item():
        return False
    common = pairs.filter(source <= fewer, target <= fewer, source != target).unique()
    replies = len(common.join(common.select(source=target, target=source), on=common.columns))
    by_chance = (len(common) / fewer) ** 2
    return bool(replies <= _BEYOND_CHANCE * by_chance + min(_LEAST_IDS, len(common) / 4))


def _counts_from_one(ids: pl.Series) -> bool:
    """Whether the ids cover their range as so many uniform draws from 1 to the largest would."""
    least, largest = int(ids.to_numpy().min()), int(ids.to_numpy().max())
    expected = -largest * expm1(-len(ids) / largest)
    starts_at_one = 0 <= least <= 1 + _MOST_GAPS_BELOW * largest / len(ids)
    return starts_at_one and ids.n_unique() >= _SHARE_OF_EXPECTED_IDS * expected
