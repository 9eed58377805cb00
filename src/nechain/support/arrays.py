"""Array type aliases, and the records and growable arrays that hold a kernel's state."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Bytes = NDArray[np.uint8]
type Codes = NDArray[np.int32]
type Ints = NDArray[np.int64]
type Floats = NDArray[np.float64]
type Flags = NDArray[np.bool_]
# NumPy's types cannot describe the fields of a record.
type Record = Any
type Records = Any


def record(fields: np.dtype[np.void], **values: object) -> Record:
    """One record of scalars, zero unless given, whose fields a kernel can change in place."""
    made = records(1, fields)[0]
    for name, value in values.items():
        made[name] = value
    return made


def records(length: int, fields: np.dtype[np.void]) -> Records:
    """Zeroed records whose fields are attributes, with the compiler on or off."""
    return np.zeros(length, _with_attributes(fields))


@cache
def _with_attributes(fields: np.dtype[np.void]) -> np.dtype[np.void]:
    if shadowed := [name for name in fields.names or () if hasattr(np.record, name)]:
        raise TypeError(f"NumPy's own attributes would hide the fields {shadowed}")
    # Numba recognises a record type quickly only if it is the very same object.
    return np.dtype((np.record, fields))


def grown[Array: NDArray[Any]](array: Array, length: int, used: int | None = None) -> Array:
    """The array if it has `length` rows, else a zero-padded copy of its first `used` rows.

    The copy is at least twice as long. Its padding takes no memory until it is written.
    """
    if length <= len(array):
        return array
    larger: Any = np.zeros((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
    kept = array[:used]
    larger[: len(kept)] = kept
    result: Array = larger
    return result
