"""Adaptive binary coding: flags and numbers whose probabilities are learnt by counting.

Each context has a Krichevsky-Trofimov estimate, P(yes) = (yeses + 1/2) / (flags + 1). After
_COUNT_LIMIT flags it becomes an exponential moving average, so that it can follow a drift.
"""

import numpy as np

from nechain.engine.channel import Channel
from nechain.engine.decisions import flag, raw_bits
from nechain.engine.jit import inline, routine
from nechain.support.arrays import Records, records

_ESTIMATE = np.dtype([("probability", np.float64), ("seen", np.float64)])
_COUNT_LIMIT = 500.0
_LEAST_PROBABILITY = 2.0**-20
# A number has a context for each bit length, and three for the two bits after each leading one.
_LENGTHS, _LEARNT_BITS = 64, 2
NUMBER_CONTEXTS = _LENGTHS << _LEARNT_BITS


def uniform_counts(count: int) -> Records:
    """The estimates of so many contexts that have seen nothing."""
    counts = records(count, _ESTIMATE)
    counts["probability"] = 0.5
    return counts


@inline
def adaptive_flag(channel: Channel, counts: Records, context: int, observed: bool) -> bool:
    """Yes or no, at the rate at which this context has lately seen yes."""
    estimate = counts[np.uint64(context)]
    probability, seen = estimate.probability, min(estimate.seen + 1.0, _COUNT_LIMIT)
    outcome = flag(channel, probability, observed)
    probability += ((1.0 if outcome else 0.0) - probability) * (1.0 / (seen + 1.0))
    estimate.probability, estimate.seen = (
        min(max(probability, _LEAST_PROBABILITY), 1.0 - _LEAST_PROBABILITY),
        seen,
    )
    return outcome


@inline
def adaptive_number(channel: Channel, counts: Records, first: int, observed: int) -> int:
    """A number from 0 to 2**63 - 1: an Elias gamma code whose leading bits are learnt.

    The code is the bit length in unary, then the bits. It uses NUMBER_CONTEXTS contexts from
    `first`.
    """
    if adaptive_flag(channel, counts, first, observed != 0):
        return _positive_number(channel, counts, first, observed)
    return 0


@routine
def _positive_number(channel: Channel, counts: Records, first: int, observed: int) -> int:
    length = 1
    while length < _LENGTHS - 1 and adaptive_flag(
        channel, counts, first + (length << _LEARNT_BITS), observed >> length != 0
    ):
        length += 1
    number, rest = 1, length - 1
    while rest > 0 and number < 1 << _LEARNT_BITS:
        rest -= 1
        context = first + (length << _LEARNT_BITS) + number
        number = 2 * number + adaptive_flag(channel, counts, context, (observed >> rest) & 1 == 1)
    return (number << rest) | raw_bits(channel, rest, observed)
