"""The columns that hold the weights and the types of edges."""

from itertools import pairwise

import polars as pl

from nechain.formats.columns.cells import as_numbers, can_be_text, has_doubtful_commas
from nechain.formats.columns.clocks import clock_text
from nechain.formats.columns.roles import called, is_unnamed
from nechain.formats.columns.time_cells import UNIX_TIMES_FROM
from nechain.history.node_attributes import MISSING

_SAMPLE_ROWS = 1000
_TYPE_NAMES = (
    *("edgetype", "etype", "linktype", "relation", "relationtype", "relationship"),
    *("relationshiptype", "rel", "predicate", "interactiontype", "layer", "type", "kind"),
)
# In Gephi's tables, a column called Type gives the direction of each edge.
_DIRECTIONS = ("directed", "undirected", "mutual")


def as_weights(cells: pl.Series) -> pl.Series:
    """Floats, with null for a missing value and NaN for a cell that is no number."""
    if cells.dtype.is_float() and cells.is_finite().all():
        return cells.cast(pl.Float64)
    if not can_be_text(cells):
        return cells.is_not_null().replace_strict({True: float("nan"), False: None})
    cells = cells if cells.dtype.is_integer() else clock_text(cells)
    weights = cells.cast(pl.Float64, strict=False)
    if weights.null_count() == cells.null_count() and weights.is_finite().all():
        return weights
    weights = as_numbers(cells)
    if cells.dtype == pl.String and (doubtful := has_doubtful_commas(cells)).any():
        weights = weights.set(doubtful.fill_null(False), None)
    if weights.null_count() == cells.null_count():
        return weights
    is_missing = cells.str.to_lowercase().is_in(["", *MISSING]).fill_null(True)
    return weights.set(weights.is_null() & ~is_missing, float("nan"))


def holds_weights(cells: pl.Series) -> bool:
    """Whether most of the first values of a column are numbers, and none is such as 1,234."""
    cells = cells.head(_SAMPLE_ROWS)
    if cells.dtype == pl.String and has_doubtful_commas(cells).any():
        return False
    weights = as_weights(cells)
    return 2 * weights.is_nan().sum() < max(weights.count(), 1)


def unnamed_weights(frame: pl.DataFrame, roles: dict[str, str]) -> str | None:
    """The one spare column of a table without a header, if it has numbers after the target.

    That is where KONECT, SNAP and NetworkX put a weight.
    """
    spare = [name for name in frame.columns if name not in roles.values()]
    following = dict(pairwise(frame.columns)).get(roles.get("target", ""))
    if spare != [following] or not is_unnamed(spare[0]):
        return None
    weights = as_weights(frame[spare[0]].head(_SAMPLE_ROWS)).drop_nulls()
    is_timestamps = (weights >= UNIX_TIMES_FROM).all()
    return None if weights.is_nan().any() or is_timestamps else spare[0]


def type_column(frame: pl.DataFrame) -> str | None:
    """The column whose name says that it holds the types of edges, if there is one."""
    for name in called(frame.columns, _TYPE_NAMES):
        if name == "edge_type" and not frame[name].dtype.is_nested():
            return name
        if can_be_text(frame[name]):
            values = clock_text(frame[name].head(_SAMPLE_ROWS)).str.to_lowercase()
            if not values.is_in(_DIRECTIONS).any():
                return name
    return None
