"""Node attributes: a frame with a row for each node code. They do not change over time."""

import re
from typing import Any

import numpy as np
import polars as pl

from nechain.support.arrays import Codes
from nechain.support.errors import InputError
from nechain.support.wording import counted, quoted

NODE = "node"
# How R, pandas, SQL and spreadsheets write a missing value, in lower case.
MISSING = ("na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n")
_PLAIN_NUMBER = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-][0-9]{1,3})?$"
_IDENTIFIER_NAME = re.compile(r"(?i)name|label|mail|phone|address|login|url|(^|[\W_])(id|ip)$")
_RELATION_NAME = re.compile(
    r"(?i)manager|boss|supervisor|parent|mentor|advis[eo]r|spouse|partner|owner|reports|[\W_]id$"
)
_LEAST_TO_JUDGE, _MOST = 5, 0.8


def for_labels(table: pl.DataFrame, labels: pl.Series) -> tuple[list[pl.Series], tuple[str, ...]]:
    """The attributes in a table whose first column is the node, by node code; and notes."""
    if table.width == 0:
        raise InputError("the table of node attributes has no columns")
    if NODE in table.columns[1:]:
        raise InputError(f"the column {NODE!r} must come first in a table of node attributes")
    first, *others = map(plain, table)
    table = pl.DataFrame([_as_text(first).alias(NODE), *others])
    table = table.filter(pl.any_horizontal(pl.all().is_not_null()))
    if table[NODE].has_nulls():
        raise InputError("a row of the node attributes names no node")
    if table[NODE].is_duplicated().any():
        table = one_row_each(table)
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
    """The values in the order of some codes: as numbers if they are or spell any, else as text."""
    if attributes is None:
        return {}
    return {
        column.name: (
            column if column.dtype.is_numeric() else with_numbers(column.cast(pl.String))
        ).to_list()
        for column in attributes[np.argsort(codes)]
        if column.null_count() < len(column)
    }


def with_numbers(text: pl.Series) -> pl.Series:
    """Text as whole numbers or decimals, if it holds only those and missing values such as NA.

    Codes such as 007 and +31, and numbers too long for a float, stay text.
    """
    values = text.set(text.str.to_lowercase().is_in(MISSING).fill_null(False), None)
    if not values.count() or not values.str.contains(_PLAIN_NUMBER).all():
        return text
    if values.str.contains("^-?[0-9]+$").all():
        whole = values.cast(pl.Int64, strict=False)
        return whole if whole.count() == values.count() else text
    return values.cast(pl.Float64)


def after_renaming(attributes: pl.DataFrame, old: pl.Series, new: pl.Series) -> pl.DataFrame:
    """The attributes without what would give away a label that renaming has replaced.

    A renamed node loses its values of attributes that identify nodes, such as a name.
    """
    old, new = old.cast(pl.String), new.cast(pl.String)
    is_renamed = old != new
    hidden = attributes.with_columns(
        pl.when(~is_renamed).then(column).alias(column.name)
        for column in attributes
        if _identifies_nodes(column)
    )
    return without_mentions(hidden, old.filter(~old.is_in(new.implode())))


def without_mentions(attributes: pl.DataFrame, labels: pl.Series) -> pl.DataFrame:
    """The attributes, with null for each value that names one of some nodes.

    Text does so if it has the label as a whole word or words. A label that is a number could be any
    count or code, so it is sought only in attributes that are named for a relation between nodes.
    """
    labels = labels.cast(pl.String)
    worded = _spaced(labels.filter(~labels.str.contains(_PLAIN_NUMBER)))
    columns = []
    for column in attributes:
        names = pl.repeat(False, len(column), eager=True)
        if column.dtype == pl.String and len(worded):
            names |= _spaced(column).str.contains_any(worded.filter(worded != " ").to_list())
        if _RELATION_NAME.search(column.name):
            names |= column.cast(pl.String).is_in(labels.implode())
        columns.append(pl.when(~names).then(column).alias(column.name))
    return pl.select(columns)


def _identifies_nodes(column: pl.Series) -> bool:
    """Whether an attribute is named as identifiers are, or has a different value for most nodes."""
    values = column.drop_nulls()
    can_identify = column.dtype == pl.String or column.dtype.is_integer()
    is_distinct = len(values) >= _LEAST_TO_JUDGE and values.n_unique() > _MOST * len(values)
    is_named = _IDENTIFIER_NAME.search(column.name) and values.n_unique() > _MOST * len(values)
    return bool(is_named) or (can_identify and is_distinct)


def _spaced(text: pl.Series) -> pl.Series:
    """Text in lower case, with one space round each of its words."""
    return (" " + text.str.to_lowercase() + " ").str.replace_all(r"[\W_]+", " ")


def plain(column: pl.Series) -> pl.Series:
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


def one_row_each(table: pl.DataFrame) -> pl.DataFrame:
    """A table of attributes with the rows of each node joined. Two values for one are an error."""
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
