"""Flags and numbers whose odds are learnt by counting, with one tally for each context."""

import numpy as np

from nechain.engine.channel import Channel
from nechain.engine.decisions import flag, raw_bits
from nechain.engine.jit import inline, routine
from nechain.support.arrays import Records, records

_TALLY = np.dtype([("chance", np.float64), ("seen", np.float64)])
_MEMORY = 500.0
_LEAST_CHANCE = 2.0**-20
# A number has a tally for each bit length, and three for the two bits after each leading one.
_LENGTHS, _LEARNT_BITS = 64, 2
NUMBER_CONTEXTS = _LENGTHS << _LEARNT_BITS


def uniform_counts(count: int) -> Records:
    """Tallies that have seen nothing."""
    tallies = records(count, _TALLY)
    tallies["chance"] = 0.5
    return tallies


@inline
def adaptive_flag(channel: Channel, tallies: Records, context: int, observed: bool) -> bool:
    """Yes or no, at the rate at which this context has lately seen yes."""
    tally = tallies[np.uint64(context)]
    chance, seen = tally.chance, min(tally.seen + 1.0, _MEMORY)
    outcome = flag(channel, chance, observed)
    chance += ((1.0 if outcome else 0.0) - chance) * (1.0 / (seen + 1.0))
    tally.chance, tally.seen = min(max(chance, _LEAST_CHANCE), 1.0 - _LEAST_CHANCE), seen
    return outcome


@inline
def adaptive_number(channel: Channel, tallies: Records, first: int, observed: int) -> int:
    """A number from 0 to 2**63 - 1: its bit length in unary, then its bits.

    It learns in the NUMBER_CONTEXTS contexts from `first`.
    """
    if adaptive_flag(channel, tallies, first, observed != 0):
        return _positive_number(channel, tallies, first, observed)
    return 0


@routine
def _positive_number(channel: Channel, tallies: Records, first: int, observed: int) -> int:
    length = 1
    while length < _LENGTHS - 1 and adaptive_flag(
        channel, tallies, first + (length << _LEARNT_BITS), observed >> length != 0
    ):
        length += 1
    number, rest = 1, length - 1
    while rest > 0 and number < 1 << _LEARNT_BITS:
        rest -= 1
        context = first + (length << _LEARNT_BITS) + number
        number = 2 * number + adaptive_flag(channel, tallies, context, (observed >> rest) & 1 == 1)
    return (number << rest) | raw_bits(channel, rest, observed)
