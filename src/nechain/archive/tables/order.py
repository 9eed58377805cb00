"""The order of a table's rows, and which way round it gives undirected pairs.

The order is coded as a way of sorting and a permutation from there, so a sorted table is free.
"""

import itertools
from enum import IntEnum
from functools import cached_property
from typing import Annotated, Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from nechain.archive.coders.numbers import pack_numbers, unpack_numbers
from nechain.archive.coders.permutation import Hints, pack_permutation, unpack_permutation
from nechain.archive.coders.rows import ROW_ORDER, CodedRows, group_starts, sort_order
from nechain.archive.coders.structs import Part
from nechain.history.events import inverse, run_starts
from nechain.support.arrays import Bytes, Flags, Ints

# Keys: t time, T time falling, e event, s source, r target; S and R compare labels as text.
_SORTINGS = (
    *("tesr", "ters", "teSR", "tsre", "tSRe", "Tesr"),
    *("srte", "SRte", "rste", "stre", "sTre", "rtse", "rTse"),
)
_SAMPLE_ROWS = 1 << 13


class Displacement(IntEnum):
    """How far rows are from their sorted places. With REPEATING, steps repeat an order."""

    WITHIN_STEPS = 0
    REPEATING = 1
    ANYWHERE = 2


class Order(Part, frozen=True):
    """`events` lists the events in the order in which they sort."""

    sorting: Annotated[str, msgspec.Meta(pattern="^[tTesrSR]{4}\\Z")] = _SORTINGS[0]
    events: bytes = bytes(ROW_ORDER)
    displacement: Displacement = Displacement.WITHIN_STEPS
    permutation: bytes = b""
    flips: bytes = b""

    def __post_init__(self) -> None:
        if sorted(self.events) != sorted(ROW_ORDER):
            raise ValueError("each event must be listed once")
        if (
            self.permutation
            and self.displacement != Displacement.ANYWHERE
            and self.sorting[0] != "t"
        ):
            raise ValueError("rows that stay in their steps must be sorted by time first")


class _Keys:
    """The sort keys of rows."""

    def __init__(self, labels: pl.Series, events: bytes) -> None:
        self._labels, self._event_ranks = labels, np.argsort(list(events)).astype(np.uint8)

    @cached_property
    def _text_ranks(self) -> Ints:
        order = self._labels.cast(pl.String).arg_sort().to_numpy().astype(np.int64)
        return np.append(inverse(order), -1)

    def of(self, rows: CodedRows, sorting: str) -> list[NDArray[Any]]:
        return [self._key(rows, letter) for letter in sorting]

    def _key(self, rows: CodedRows, letter: str) -> NDArray[Any]:
        if letter in "tT":
            return rows.step if letter == "t" else -rows.step
        if letter == "e":
            return self._event_ranks[rows.event]
        codes = rows.source if letter in "sS" else rows.target
        return codes if letter.islower() else self._text_ranks[codes]


def pack_order(rows: CodedRows, labels: pl.Series, directed: bool) -> tuple[CodedRows, Order]:
    """The rows' canonical multiset, and what turns that back into them."""
    backward = np.zeros(rows.size, np.bool_) if directed else rows.backward()
    forward = rows if directed else rows.flipped(backward)
    order = forward.canonical_order()
    canonical = forward.take(order)
    flips = _pack_flips(canonical, backward[order]) if backward.any() else b""
    middle = max(rows.size - _SAMPLE_ROWS, 0) // 2
    sample = rows.take(slice(middle, middle + _SAMPLE_ROWS))
    events = _event_order(sample)
    keys = _Keys(labels, events)
    sorting = _best_sorting(sample, keys)
    is_canonical = (sorting, events, flips) == (Order().sorting, Order().events, b"")
    by_rank = order if is_canonical else sort_order(keys.of(rows, sorting))
    ranks, displacement, permutation = inverse(by_rank), Displacement.WITHIN_STEPS, b""
    if (ranks[1:] < ranks[:-1]).any():
        ranked = rows.take(by_rank)
        is_by_time = sorting[0] == "t" and np.array_equal(ranked.step, rows.step)
        displacement = _best_displacement(ranked, ranks) if is_by_time else Displacement.ANYWHERE
        permutation = pack_permutation(ranks, _hints(ranked, displacement))
    return canonical, Order(sorting, events, displacement, permutation, flips)


def apply_order(canonical: CodedRows, order: Order, labels: pl.Series) -> CodedRows:
    """The rows as the table had them."""
    rows = canonical.flipped(_unpack_flips(canonical, order.flips)) if order.flips else canonical
    rows = rows.take(sort_order(_Keys(labels, order.events).of(rows, order.sorting)))
    if not order.permutation:
        return rows
    return rows.take(
        unpack_permutation(order.permutation, rows.size, _hints(rows, order.displacement))
    )


def _hints(ranked: CodedRows, displacement: Displacement) -> Hints:
    """For the permutation's coder: each step's bounds, and each pair's row in the next step."""
    if displacement == Displacement.ANYWHERE:
        return Hints()
    limits = np.bincount(ranked.step).cumsum()[ranked.step]
    if displacement == Displacement.WITHIN_STEPS:
        return Hints(limits)
    order, is_first, _ = _by_pair(ranked.flipped(ranked.backward()))
    goes_on = ~is_first[1:] & (np.diff(ranked.step[order]) == 1)
    heirs = np.full(ranked.size, -1)
    heirs[order[:-1][goes_on]] = order[1:][goes_on]
    return Hints(limits, heirs=heirs)


def _best_displacement(ranked: CodedRows, ranks: Ints) -> Displacement:
    """Whichever codes the first steps in fewer bytes."""
    last_step = ranked.step[min(_SAMPLE_ROWS, ranked.size - 1)]
    sample = slice(np.searchsorted(ranked.step, last_step, side="right"))
    sizes = {
        displacement: len(
            pack_permutation(ranks[sample], _hints(ranked.take(sample), displacement))
        )
        for displacement in (Displacement.WITHIN_STEPS, Displacement.REPEATING)
    }
    return min(sizes, key=sizes.__getitem__)


def _event_order(rows: CodedRows) -> bytes:
    """The order of events that the most neighbouring rows of a step agree with."""
    kinds = len(ROW_ORDER)
    follows = (kinds * rows.event[:-1] + rows.event[1:])[~run_starts(rows.step)[1:]]
    counts = np.bincount(follows, minlength=kinds * kinds).reshape(kinds, kinds)
    orders = np.array(list(itertools.permutations(ROW_ORDER)))
    earlier, later = np.triu_indices(kinds, 1)
    agreeing = counts[orders[:, earlier], orders[:, later]].sum(axis=1)
    return bytes(orders[agreeing.argmax()].tolist())


def _best_sorting(rows: CodedRows, keys: _Keys) -> str:
    """The sorting under which each row is nearest to following the row above it."""
    bits = {}
    for sorting in _SORTINGS:
        jumps = np.abs(np.diff(inverse(sort_order(keys.of(rows, sorting)))) - 1)
        bits[sorting] = int(np.frexp(4 * jumps)[1].sum())
        if not bits[sorting]:
            break
    return min(bits, key=bits.__getitem__)


def _by_pair(canonical: CodedRows) -> tuple[Ints, Flags, Bytes]:
    """The rows pair by pair, whether each is its pair's first, and the context of its flag."""
    pair = [canonical.source, canonical.target]
    order = sort_order(pair)
    is_first = group_starts(pair, order)
    return order, is_first, (2 * canonical.event[order] + is_first).astype(np.uint8)


def _pack_flips(canonical: CodedRows, flips: Flags) -> bytes:
    """A pair tends to be written as it was the time before, so only changes are flagged."""
    order, is_first, contexts = _by_pair(canonical)
    changes = np.where(is_first, flips[order], run_starts(flips[order]))
    return pack_numbers(changes.astype(np.int64), contexts)


def _unpack_flips(canonical: CodedRows, packed: bytes) -> Flags:
    order, is_first, contexts = _by_pair(canonical)
    changes = unpack_numbers(packed, canonical.size, contexts) != 0
    parity = np.logical_xor.accumulate(changes)
    before_pair = (parity ^ changes)[is_first][is_first.cumsum() - 1]
    flips = np.empty(canonical.size, np.bool_)
    flips[order] = parity ^ before_pair
    return flips
