"""The weights and types of a block's edges, in an archive that keeps no table.

The block's piece holds the topology. A change of weight is a removal and an addition in one step,
which would cost the piece far more than the change does, so such renewals are listed here instead.
"""

from dataclasses import replace

import msgspec
import numpy as np
import polars as pl

from nechain.archive.blocks.labels import in_label_order
from nechain.archive.coders.numbers import pack_numbers, unpack_numbers
from nechain.archive.coders.rows import ROW_ORDER, CodedRows, group_starts, sort_order, unmatched
from nechain.archive.coders.structs import Named
from nechain.archive.container import Count, damaged
from nechain.archive.tables.columns import Column, ColumnCoder
from nechain.history import edge_data
from nechain.history.content import Stored
from nechain.history.events import ADD_EDGE, ADD_NODE, REMOVE_EDGE, REMOVE_NODE
from nechain.history.history import History
from nechain.support.arrays import Bytes, Flags, Ints


class EdgeData(Named, frozen=True):
    """A column for `weight` and one for `edge_type`, over the rows in canonical order.

    with_removals: the columns cover remove_edge rows too. Otherwise each has the data of its edge.
    """

    columns: dict[str, Column] = msgspec.field(default_factory=dict)
    with_removals: bool = False
    renewal_count: Count = 0
    renewals: bytes = b""


def split_off(history: History) -> tuple[History, EdgeData]:
    """What the piece must code of a history that has edge data, and the rest."""
    data = history.edge_data
    assert data is not None
    bare = in_label_order(without_edge_data(history))
    rows = _oriented_rows(bare)
    order = rows.canonical_order()
    with_removals = bare.multigraph or not data.equals(_with_removals(bare, data))
    coder, stored = _coder(bare, rows.take(order), with_removals)
    columns = {column.name: coder.pack(column, None, None) for column in data[order[stored]]}
    renewals = rows.take(slice(0))
    if _is_in_net_order(rows):
        bare, renewals = _without_renewals(bare, rows.take(order))
    return bare, EdgeData(columns, with_removals, renewals.size, _packed(renewals, bare))


def put_back(bare: History, packed: EdgeData) -> History:
    """The inverse of `split_off`."""
    bare = in_label_order(bare)
    if packed.renewal_count:
        additions = _unpacked(packed, bare)
        removals = CodedRows.alike(additions.step, REMOVE_EDGE, additions.source, additions.target)
        rows = CodedRows.of(bare.table).followed_by(removals).followed_by(additions)
        bare = _with_rows(bare, rows.canonical(bare.directed))
    rows = _oriented_rows(bare)
    order = rows.canonical_order()
    coder, stored = _coder(bare, rows.take(order), packed.with_removals)
    data = pl.DataFrame({name: coder.unpack(each) for name, each in packed.columns.items()})
    if not data.width or not data.schema.items() <= edge_data.SCHEMA.items():
        raise damaged("its edges have data of no known kind")
    places = np.full(rows.size, edge_data.NO_DATA)
    places[order[stored]] = np.arange(data.height)
    data = edge_data.gathered(data, places)
    data = data if packed.with_removals else _with_removals(bare, data)
    return replace(bare, content=Stored(bare.table, bare.times, bare.labels, edge_data=data))


def without_edge_data(history: History) -> History:
    """The same rows, with no weights or types."""
    content = history.content
    if not isinstance(content, Stored) or content.edge_data is None:
        return history
    return replace(history, content=replace(content, edge_data=None))


def _oriented_rows(history: History) -> CodedRows:
    return CodedRows.of(history.table.oriented(history.directed))


def _with_rows(history: History, rows: CodedRows) -> History:
    table = rows.table(len(history.times))
    return replace(history, content=Stored(table, history.times, history.labels))


def _coder(history: History, rows: CodedRows, with_removals: bool) -> tuple[ColumnCoder, Flags]:
    """The coder of the rows whose data are stored, and which rows those are."""
    stored = (rows.event >= ADD_EDGE) & (with_removals | (rows.event != REMOVE_EDGE))
    own = rows.take(stored)
    return ColumnCoder(own, history.times, history.labels, lambda: own.step), stored


def _with_removals(history: History, data: pl.DataFrame) -> pl.DataFrame:
    return edge_data.gathered(data, edge_data.simple_data_rows(history.table, history.directed))


def _is_in_net_order(rows: CodedRows) -> bool:
    """Whether each step has its removals first, and no node that leaves and returns."""
    ranks = np.argsort(ROW_ORDER)[rows.event]
    if ((np.diff(ranks) < 0) & (np.diff(rows.step) == 0)).any():
        return False
    nodes = rows.take((rows.event == ADD_NODE) | (rows.event == REMOVE_NODE))
    keys = [nodes.step, nodes.source.astype(np.int64)]
    return bool(group_starts(keys, sort_order(keys)).all())


def _without_renewals(history: History, rows: CodedRows) -> tuple[History, CodedRows]:
    """The history without each removal that an addition undoes, and those additions."""
    removed, added = (np.flatnonzero(rows.event == event) for event in (REMOVE_EDGE, ADD_EDGE))
    additions = rows.take(added)
    removals = rows.take(removed)._replace(event=np.full(len(removed), ADD_EDGE, np.uint8))
    kept = np.ones(rows.size, np.bool_)
    kept[removed], kept[added] = unmatched(removals, additions)
    renewals = additions.take(~kept[added])
    return _with_rows(history, rows.take(kept)) if renewals.size else history, renewals


def _first_additions(history: History) -> tuple[CodedRows, Ints]:
    """The first add_edge row of each pair, in the order of the pairs; and their keys."""
    rows = _oriented_rows(history)
    rows = rows.take(rows.event == ADD_EDGE)
    keys, firsts = np.unique(_pair_keys(rows, history), return_index=True)
    return rows.take(firsts), keys


def _pair_keys(rows: CodedRows, history: History) -> Ints:
    return rows.source.astype(np.int64) * history.nodes + rows.target


def _packed(renewals: CodedRows, history: History) -> bytes:
    """How many renewals each pair has; then, pair by pair, the steps since the one before."""
    if not renewals.size:
        return b""
    firsts, keys = _first_additions(history)
    pair = np.searchsorted(keys, _pair_keys(renewals, history))
    order = sort_order([pair, renewals.step])
    pair, step = pair[order], renewals.step[order]
    before = np.where(np.diff(pair, prepend=-1) != 0, firsts.step[pair], np.roll(step, 1))
    numbers = np.append(np.bincount(pair, minlength=len(keys)), step - before)
    return pack_numbers(numbers, _contexts(len(keys), len(step)))


def _unpacked(packed: EdgeData, history: History) -> CodedRows:
    firsts, _ = _first_additions(history)
    contexts = _contexts(firsts.size, packed.renewal_count)
    counts, gaps = np.split(unpack_numbers(packed.renewals, len(contexts), contexts), [firsts.size])
    if np.minimum(counts, len(gaps) + 1).sum() != len(gaps):
        raise damaged("its changes of weight do not add up")
    renewals = firsts.take(np.repeat(np.arange(firsts.size), counts))
    totals = np.append(0, np.minimum(gaps, len(history.times)).cumsum())
    step = renewals.step + totals[1:] - np.repeat(totals[counts.cumsum() - counts], counts)
    if step.max() >= len(history.times):
        raise damaged("a change of weight is out of range")
    return renewals._replace(step=step)


def _contexts(pair_count: int, renewal_count: int) -> Bytes:
    return np.repeat(np.arange(2, dtype=np.uint8), [pair_count, renewal_count])
