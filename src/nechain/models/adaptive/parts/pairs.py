"""A hash table from pairs of nodes to numbers, by linear probing. Nothing is ever removed.

The table is one array: each slot is a key, or zero while free, followed by its number.
"""

import numpy as np

from nechain.engine.jit import inline, kernel
from nechain.engine.simd import prefetch
from nechain.support.arrays import Ints

ABSENT = -1
# Fibonacci hashing, in 31 bits a node so that nothing overflows.
_FIRST_FACTOR, _SECOND_FACTOR = 0x9E3779B1, 0x85EBCA6B


def empty_pairs() -> Ints:
    """A table with room for a few pairs; see `with_room_for`."""
    return np.zeros(64, np.int64)


def with_room_for(table: Ints, pairs: int) -> Ints:
    """The table, able to hold so many pairs in all while at most half full."""
    if 4 * pairs <= len(table):
        return table
    larger = np.zeros(1 << (4 * pairs - 1).bit_length(), np.int64)
    _copy_pairs(table, larger)
    return larger


def can_hold(table: Ints, pairs: int) -> bool:
    """Whether an array has a length that a table of so many pairs could have."""
    return len(table).bit_count() == 1 and 4 * pairs <= len(table)


@inline
def find_pair(table: Ints, first: int, second: int) -> int:
    """The number stored for an ordered pair, or ABSENT."""
    return int(table[np.uint64(_slot(table, first, second) + 1)]) - 1


@inline
def prefetch_pair(table: Ints, first: int, second: int) -> None:
    """Start to fetch what `find_pair` will read."""
    prefetch(table, _first_slot(table, first, second))


@inline
def put_pair(table: Ints, first: int, second: int, number: int) -> None:
    """Store a number for an ordered pair. The table must have room."""
    slot = _slot(table, first, second)
    table[slot] = _key(first, second)
    table[slot + 1] = number + 1


@inline
def _key(first: int, second: int) -> int:
    return int(((np.int64(first) << 31) | np.int64(second)) + 1)


@inline
def _first_slot(table: Ints, first: int, second: int) -> int:
    mixed = (np.int64(first) * _FIRST_FACTOR) ^ (np.int64(second) * _SECOND_FACTOR)
    return int((mixed ^ (mixed >> 17)) & (len(table) - 2))


@inline
def _slot(table: Ints, first: int, second: int) -> int:
    key, mask = _key(first, second), len(table) - 2
    slot = _first_slot(table, first, second)
    while table[np.uint64(slot)] != key and table[np.uint64(slot)] != 0:
        slot = (slot + 2) & mask
    return int(slot)


@kernel
def _copy_pairs(table: Ints, larger: Ints) -> None:
    for slot in range(0, len(table), 2):
        if table[slot] != 0:
            key = table[slot] - 1
            put_pair(larger, key >> 31, key & ((1 << 31) - 1), table[slot + 1] - 1)
