"""Non-negative integers under an adaptive Elias-gamma code, whose bits are learnt by context."""

from collections.abc import Callable

import numpy as np

from nechain.archive.container import damaged
from nechain.engine.adaptive_counts import NUMBER_CONTEXTS, adaptive_number, uniform_counts
from nechain.engine.channel import (
    Channel,
    is_exhausted,
    payload,
    reading,
    with_room,
    writing,
)
from nechain.engine.jit import kernel
from nechain.support.arrays import Bytes, Ints, Records

_BATCH = 1 << 12
_MOST_BYTES_EACH = 200


def pack_numbers(numbers: Ints, contexts: Bytes | None = None) -> bytes:
    """Code numbers below 2**63. Nothing but zeros takes no bytes."""
    if not numbers.any():
        return b""
    return payload(_code(writing(), np.array(numbers, np.int64), contexts))


def unpack_numbers(packed: bytes, count: int, contexts: Bytes | None = None) -> Ints:
    """Decode `count` numbers. Damage gives an ArchiveError or other numbers."""
    numbers = np.zeros(count, np.int64)
    if packed:
        _code(reading(packed), numbers, contexts)
    return numbers


def _code(channel: Channel, numbers: Ints, contexts: Bytes | None) -> Channel:
    classes = np.zeros(len(numbers), np.uint8) if contexts is None else contexts.astype(np.uint8)
    # Each context is split in two, by whether the previous number was zero.
    counts = uniform_counts(2 * NUMBER_CONTEXTS * (int(classes.max(initial=0)) + 1))

    def work(channel: Channel, start: int, stop: int) -> None:
        _code_numbers(channel, numbers, classes, start, stop, counts)

    return in_batches(channel, len(numbers), work)


def in_batches(channel: Channel, count: int, work: Callable[[Channel, int, int], None]) -> Channel:
    """Run a kernel in batches. Between them, grow the output or check that input remains."""
    for start in range(0, count, _BATCH):
        stop = min(start + _BATCH, count)
        channel = with_room(channel, _MOST_BYTES_EACH * (stop - start))
        work(channel, start, stop)
        if start and is_exhausted(channel):
            raise damaged("it claims more values than it holds")
    return channel


@kernel
def _code_numbers(
    channel: Channel, numbers: Ints, contexts: Bytes, start: int, stop: int, counts: Records
) -> None:
    for index in range(start, stop):
        after_zero = 1 if index > 0 and numbers[index - 1] == 0 else 0
        first = (2 * int(contexts[index]) + after_zero) * NUMBER_CONTEXTS
        numbers[index] = adaptive_number(channel, counts, first, int(numbers[index]))
