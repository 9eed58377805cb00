"""Conditions on a table's columns, such as proto=tcp,udp or bytes>1000."""

import operator
import re
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from nechain.formats.node_lists import split_labels
from nechain.formats.tables.layout import declared_names
from nechain.formats.tables.nested import with_nested_fields
from nechain.formats.tables.table import Table
from nechain.support.errors import InputError
from nechain.support.wording import listed, quoted

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_CONDITION = re.compile(r"\s*(.+?)\s*(!=|<=|>=|==?|<|>)\s*(.*)", re.DOTALL)


class Condition(NamedTuple):
    """A column equals one of some values, or none of them, or is above or below a number."""

    column: str
    sign: str
    values: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Condition:
        """From the text that a user typed."""
        if (found := _CONDITION.fullmatch(text)) is None:
            raise InputError(
                f"cannot read {quoted(text)} as a condition; write it like proto=tcp,udp, "
                "port!=53 or 'bytes>1000'"
            )
        column, sign, values = found.groups()
        if sign in _ORDERS and _numbers(pl.Series([values])).has_nulls():
            raise InputError(f"in the condition {quoted(text)}, {sign} needs a number")
        return cls(column, sign, tuple(split_labels(values)) if values else ("",))

    def holds(self, cells: pl.Series) -> pl.Series:
        """Which cells meet it. An empty cell equals the empty value, and is no number."""
        text, wanted = cells.cast(pl.String).fill_null("").str.strip_chars(), pl.Series(self.values)
        if self.sign in _ORDERS:
            is_met: pl.Series = _ORDERS[self.sign](_numbers(text), _numbers(wanted)[0])
            return is_met.fill_null(False)
        is_equal = text.is_in(wanted.implode())
        if cells.dtype.is_float():
            is_equal |= cells.is_in(_numbers(wanted).implode()).fill_null(False)
        return ~is_equal if self.sign == "!=" else is_equal


def check_columns(table: Table, conditions: Sequence[Condition]) -> None:
    """Refuse a condition on a column that the table lacks."""
    frame = _named_cells(table, conditions)
    for condition in conditions:
        if condition.column not in frame.columns:
            raise InputError(
                f"{table.name}: --where names the column {quoted(condition.column)}, but it has "
                f"only {listed(frame.columns)}"
            )


def events_where(table: Table, conditions: Sequence[Condition]) -> pl.DataFrame:
    """The events of the rows that meet every condition. The other rows need not make sense."""
    if not conditions:
        return table.events()
    frame = _named_cells(table, conditions)
    absent = pl.repeat(None, len(frame), dtype=pl.String, eager=True)
    is_kept = pl.repeat(True, len(frame), eager=True)
    for condition in conditions:
        is_kept &= condition.holds(frame.get_column(condition.column, default=absent))
    if not is_kept.any():
        return pl.DataFrame()
    rows = table.rows.where(is_kept)
    return Table(
        table.name, table.frame.filter(is_kept), table.layout, table.dialect, rows
    ).events()


def _named_cells(table: Table, conditions: Sequence[Condition]) -> pl.DataFrame:
    wanted = {condition.column: condition.column for condition in conditions}
    frame, _ = with_nested_fields(table.frame, table.original, wanted)
    return frame.rename(declared_names(table.frame, table.dialect))


def _numbers(text: pl.Series) -> pl.Series:
    return text.cast(pl.Float64, strict=False).fill_nan(None)
