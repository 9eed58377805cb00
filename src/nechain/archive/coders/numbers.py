"""Whole numbers from 0 up, each coded from the numbers that came before it in the same context."""

from collections.abc import Callable

import numpy as np

from nechain.archive.container import damaged
from nechain.engine.channel import Channel, observes, payload, reading, with_room, writing
from nechain.engine.decisions import flag, raw_bits
from nechain.engine.jit import kernel, routine
from nechain.support.arrays import Bytes, Floats, Ints

# A context has a counter for each bit length, and three for the two bits after each leading one.
_LENGTHS = 64
_COUNTERS = 4 * _LENGTHS
_LEARNT_BITS = 2
_MEMORY = 500.0
_LEAST_CHANCE = 2.0**-20
_BATCH = 1 << 16
_MOST_BYTES_EACH = 200
_READ_AHEAD = 6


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
    size = 2 * _COUNTERS * (int(classes.max(initial=0)) + 1)
    chances, counts = np.full(size, 0.5), np.zeros(size)

    def work(channel: Channel, start: int, stop: int) -> None:
        _code_numbers(channel, numbers, classes, start, stop, chances, counts)

    return in_batches(channel, len(numbers), work)


def in_batches(channel: Channel, count: int, work: Callable[[Channel, int, int], None]) -> Channel:
    """Run a kernel over so many items, making room to write, or noticing that reading ran dry."""
    for start in range(0, count, _BATCH):
        stop = min(start + _BATCH, count)
        channel = with_room(channel, _MOST_BYTES_EACH * (stop - start))
        work(channel, start, stop)
        if start and channel.state.position > len(channel.tape) + _READ_AHEAD:
            raise damaged("it claims more values than it holds")
    return channel


@kernel
def _code_numbers(
    channel: Channel,
    numbers: Ints,
    contexts: Bytes,
    start: int,
    stop: int,
    chances: Floats,
    counts: Floats,
) -> None:
    for index in range(start, stop):
        given = int(numbers[index]) if observes(channel) else 0
        after_zero = 1 if index > 0 and numbers[index - 1] == 0 else 0
        base = (2 * int(contexts[index]) + after_zero) * _COUNTERS
        length = 0
        while length < _LENGTHS - 1 and learnt_flag(
            channel, chances, counts, base + 4 * length, given >> length != 0
        ):
            length += 1
        number, rest = min(length, 1), max(length - 1, 0)
        while rest > 0 and number < 1 << _LEARNT_BITS:
            rest -= 1
            counter = base + 4 * length + number
            bit = learnt_flag(channel, chances, counts, counter, (given >> rest) & 1 == 1)
            number = 2 * number + (1 if bit else 0)
        numbers[index] = (number << rest) | raw_bits(channel, rest, given)


@routine
def learnt_flag(
    channel: Channel, chances: Floats, counts: Floats, counter: int, observed: bool
) -> bool:
    """A flag at the rate at which its counter has lately said yes."""
    chance = chances[counter]
    outcome = flag(channel, chance, observed)
    counts[counter] = min(counts[counter] + 1.0, _MEMORY)
    chance += ((1.0 if outcome else 0.0) - chance) / (counts[counter] + 1.0)
    chances[counter] = min(max(chance, _LEAST_CHANCE), 1.0 - _LEAST_CHANCE)
    return outcome
