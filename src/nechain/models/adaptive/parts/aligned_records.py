"""Records aligned to cache lines, so that a SIMD load never straddles two."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nechain.engine.simd import CACHE_LINE_BYTES, aligned_zeros
from nechain.support.arrays import Records, records

type Field = tuple[str, type, tuple[int, ...]]
PADDING = "padding"


def fields(kind: type, names: str, *shape: int) -> list[Field]:
    """Fields of one type and shape. Their names are separated by spaces."""
    return [(name, kind, shape) for name in names.split()]


def in_cache_lines(*members: Field) -> np.dtype[np.void]:
    """A record type that fills whole cache lines."""
    spare = -np.dtype(list(members), align=True).itemsize % CACHE_LINE_BYTES
    return np.dtype([*members, *fields(np.uint8, PADDING if spare else "", spare)], align=True)


def aligned_records(length: int, kind: np.dtype[np.void]) -> Records:
    """Zeroed records that start on a cache line. They take no memory until they are written."""
    kind = kind if kind.type is np.record else records(0, kind).dtype
    return aligned_zeros(length * kind.itemsize // 4).view(kind)


def records_from(stored: NDArray[Any], kind: np.dtype[np.void], length: int = 0) -> Records:
    """A copy of some records, padded with zeros to a length."""
    made = aligned_records(max(len(stored), length), kind)
    made.view(np.uint8)[: stored.nbytes] = stored.view(np.uint8)
    return made


def grown_records(old: Records, length: int, kind: np.dtype[np.void], used: int) -> Records:
    """The records if there are `length` of them, else at least twice as many with the used ones."""
    return old if length <= len(old) else records_from(old[:used], kind, max(length, 2 * len(old)))
