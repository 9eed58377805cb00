"""Small decisions, learnt by counting their outcomes in a context, and a tick's numbers."""

import numpy as np

from nechain.engine.channel import DRAW, Channel
from nechain.engine.decisions import flag, raw_bits
from nechain.engine.jit import routine
from nechain.engine.lanes import Cells
from nechain.models.adaptive.parts.numbers import faded, learnt_number
from nechain.models.adaptive.ticks.kernel.features import describe_pulse
from nechain.models.adaptive.ticks.kernel.world import WHOLE_GAP
from nechain.support.arrays import Record

# Where each family of contexts begins.
LEAP, NEGATIVE, ODD, EMPTY, SILENT = range(5)
REMOVES, LENGTH, LANE = 8, 32, 288
_LONGEST_AMOUNT = 31
_PRIOR, _LONGEST_MEMORY = 0.1, 65536.0


@routine
def counted_flag(channel: Channel, state: Record, context: int, observed: bool) -> bool:
    """Yes or no, by how often each has come in this context."""
    yes, seen = state.contexts[context, 0], state.contexts[context, 1]
    # A draw keeps to the outcomes that have been seen.
    prior = 0.0 if channel.state.mode == DRAW and seen > 0 else _PRIOR
    outcome = flag(channel, (yes + prior) / (seen + 2 * prior), observed)
    if not state.frozen:
        kept = 0.5 if seen >= _LONGEST_MEMORY else 1.0
        state.contexts[context, 0] = yes * kept + outcome
        state.contexts[context, 1] = seen * kept + 1.0
    return outcome


@routine
def counted_amount(channel: Channel, state: Record, family: int, observed: int) -> int:
    """A number from 1 up: its length in unary, then its other bits. There are eight families."""
    place, contexts = 0, LENGTH + family * (_LONGEST_AMOUNT + 1)
    while place < _LONGEST_AMOUNT and counted_flag(
        channel, state, contexts + place, observed >> place > 1
    ):
        place += 1
    if place == 0:
        return 1
    return (1 << place) | raw_bits(channel, place, observed & ((1 << place) - 1))


@routine
def tick_number(
    channel: Channel,
    state: Record,
    network: Record,
    cells: Cells,
    number: int,
    size: float,
    observed: int,
) -> int:
    """One of a tick's numbers, such as its gap. `size` is that of the pool being counted."""
    describe_pulse(state, cells, network.context, number, size)
    outcome = learnt_number(channel, network, cells, state.latest_numbers[number], observed)
    # A draw stays within what has been seen, or one wild number would lead to wilder ones.
    if channel.state.mode == DRAW:
        outcome = min(outcome, state.largest_numbers[number])
    elif state.step > 1 or (state.step == 1 and number >= WHOLE_GAP):
        largest = state.largest_numbers[number]
        largest = faded(largest, state.step) if number >= WHOLE_GAP else largest
        state.largest_numbers[number] = max(largest, outcome)
    if state.step == 0:
        return outcome  # The first stamp is no gap.
    for scale in range(3):
        usual = np.float64(state.usual_numbers[number, scale])
        share = 1.0 / (1 << 3 * scale)
        state.usual_numbers[number, scale] = max(usual + share * (outcome - usual), 1e-6)
    return outcome
