"""Node attributes: a frame with a row for each node code. They do not change over time."""

from typing import Any

import numpy as np
import polars as pl

from nechain.support.arrays import Codes
from nechain.support.errors import InputError
from nechain.support.wording import counted, quoted

NODE = "node"


def for_labels(table: pl.DataFrame, labels: pl.Series) -> tuple[list[pl.Series], tuple[str, ...]]:
    """The attributes in a table whose first column is the node, by node code; and notes."""
    if table.width == 0:
        raise InputError("the table of node attributes has no columns")
    if NODE in table.columns[1:]:
        raise InputError(f"the column {NODE!r} must come first in a table of node attributes")
    first, *others = map(_plain, table)
    table = pl.DataFrame([_as_text(first).alias(NODE), *others])
    table = table.filter(pl.any_horizontal(pl.all().is_not_null()))
    if table[NODE].has_nulls():
        raise InputError("a row of the node attributes names no node")
    if table[NODE].is_duplicated().any():
        table = _one_row_each(table)
    nodes = labels.cast(pl.String).to_frame(NODE)
    missing = nodes.join(table, NODE, how="anti", maintain_order="left")[NODE]
    if len(missing) == len(labels):
        examples = [quoted(part[NODE][0]) if len(part) else "none" for part in (table, nodes)]
        raise InputError(
            f"the node attributes match no node: their first column, {quoted(first.name)}, has "
            f"labels such as {examples[0]}, and the history has such as {examples[1]}"
        )
    notes = []
    if len(missing):
        notes.append(
            f"no attributes for {counted(len(missing), 'node')}, such as {quoted(missing[0])}"
        )
    return nodes.join(table, NODE, how="left", maintain_order="left").get_columns()[1:], (*notes,)


def of_merged_nodes(attributes: pl.DataFrame, codes: Codes) -> pl.DataFrame:
    """The attributes under new codes, given by old code. A value in dispute becomes null."""
    values = pl.all().drop_nulls()
    agreed = pl.when(values.n_unique() == 1).then(values.first())
    return attributes.group_by(pl.Series(NODE, codes)).agg(agreed).sort(NODE).drop(NODE)


def comparable(attributes: pl.DataFrame | None, codes: Codes) -> dict[str, list[Any]]:
    """The values in the order of some codes: numbers as they are, and anything else as text."""
    if attributes is None:
        return {}
    return {
        column.name: (column if column.dtype.is_numeric() else column.cast(pl.String)).to_list()
        for column in attributes[np.argsort(codes)]
        if column.null_count() < len(column)
    }


def _plain(column: pl.Series) -> pl.Series:
    """A column with null for NaN and for empty text."""
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        raise InputError(
            f"the node attribute {quoted(column.name)} holds {column.dtype}; "
            "it must hold text, numbers, dates or true and false"
        )
    if column.dtype.is_float() or column.dtype.is_decimal():
        return column.cast(pl.Float64).fill_nan(None)
    if column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        return column.cast(pl.String).replace("", None)
    return column


def _as_text(nodes: pl.Series) -> pl.Series:
    """Data frames turn whole numbers into floats when one is missing, so 7.0 is the label 7."""
    whole = nodes.cast(pl.Int64, strict=False) if nodes.dtype.is_float() else nodes
    return (whole if whole.eq_missing(nodes).all() else nodes).cast(pl.String)


def _one_row_each(table: pl.DataFrame) -> pl.DataFrame:
    by_node = table.group_by(NODE, maintain_order=True)
    for name in table.columns[1:]:
        values = by_node.agg(pl.col(name).drop_nulls().unique(maintain_order=True))
        if len(clashes := values.filter(values[name].list.len() > 1)):
            node, (one, other, *_) = clashes.row(0)
            raise InputError(
                f"the node {quoted(node)} has two values of {quoted(name)}: "
                f"{quoted(one)} and {quoted(other)}"
            )
    return by_node.agg(pl.all().drop_nulls().first())
