"""Whether source and target are numbered apart, as users and items often are.

If they are, user 1 and item 1 are two nodes, and to read them as one would be wrong.
"""

import polars as pl

from nechain.formats.columns.roles import are_two_sorts
from nechain.support.errors import InputError

_LEAST_IDS = 30
_NEARLY_ALL = 0.95
_UNEQUAL_SIZES = 1.25
# In one pool of nodes, pairs occur both ways round more often than this multiple of chance.
_BEYOND_CHANCE = 2


def are_numbered_apart(source: pl.Series, target: pl.Series, *, are_guessed: bool) -> bool:
    """Whether the names of two columns of ids say so. If only their values do, that is an error."""
    is_named = are_two_sorts(source.name, target.name)
    pairs = _as_ids(source, target) if is_named or are_guessed else None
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
    pairs = pl.DataFrame({"source": source, "target": target}).drop_nulls()
    if not all(ids.dtype == pl.String or ids.dtype.is_numeric() for ids in pairs):
        return None
    pairs = pairs.cast(pl.Int64, strict=False)
    return None if pairs.is_empty() or any(ids.has_nulls() for ids in pairs) else pairs


def _look_numbered_apart(pairs: pl.DataFrame) -> bool:
    """Both count up from 0 or 1 with hardly a gap, one much further, and replies are by chance."""
    fewer, more = sorted(int(ids.to_numpy().max()) for ids in pairs)
    if fewer < _LEAST_IDS or more < _UNEQUAL_SIZES * fewer:
        return False
    for ids in pairs:
        if ids.min() not in (0, 1) or ids.n_unique() < _NEARLY_ALL * ids.to_numpy().max():
            return False
    source, target = pl.col("source"), pl.col("target")
    # Citations and trees have no replies either, but always point the same way.
    if pairs.select((source >= target).all() | (source <= target).all()).item():
        return False
    common = pairs.filter(source <= fewer, target <= fewer, source != target).unique()
    replies = len(common.join(common.select(source=target, target=source), on=common.columns))
    by_chance = (len(common) / fewer) ** 2
    return replies <= _BEYOND_CHANCE * by_chance + _LEAST_IDS
