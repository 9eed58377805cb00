"""A channel gives a model's decisions their meaning: draw, score, write or read.

A law is written once, as calls to the primitives in `decisions`. Each takes the observed outcome,
which drawing and reading ignore, and returns the outcome to go on with.
"""

from typing import NamedTuple

import numpy as np

from nechain.engine import range_coder
from nechain.engine.jit import inline, kernel
from nechain.support.arrays import Bytes, Record, grown, record

DRAW, SCORE, WRITE, READ = range(4)

_STATE = np.dtype(
    [
        ("mode", np.int64),
        ("random", np.uint64),
        # Scoring adds to these; a kernel takes differences, or resets them, to split the total.
        ("bits", np.float64),
        ("with_moments", np.bool_),
        ("expected", np.float64),
        ("variance", np.float64),
        # The range coder.
        ("low", np.int64),
        ("width", np.int64),
        ("position", np.int64),
        # Set when an outcome to write has probability zero, or what was read makes no sense.
        ("failed", np.bool_),
    ],
    align=True,
)


class Channel(NamedTuple):
    """A record of scalars, and the bytes being written or read."""

    state: Record
    tape: Bytes


def drawing(seed: int) -> Channel:
    """A channel that samples each outcome."""
    start = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]
    return Channel(record(_STATE, mode=DRAW, random=start), np.zeros(0, np.uint8))


def scoring(*, with_moments: bool = False) -> Channel:
    """A channel that adds up -log2 p of each outcome.

    With moments, it also adds up each decision's entropy and the variance of its cost. Bits less
    expected bits is then a martingale with that variance, if the model is right.
    """
    return Channel(record(_STATE, mode=SCORE, with_moments=with_moments), np.zeros(0, np.uint8))


def writing(room: int = 1 << 16) -> Channel:
    """A channel that range-codes each outcome into at most `room` bytes; see `with_room`."""
    state = record(_STATE, mode=WRITE, width=range_coder.FULL_WIDTH)
    return Channel(state, np.empty(max(room, 16), np.uint8))


def reading(payload: bytes) -> Channel:
    """A channel that decodes each outcome. Any bytes decode to valid outcomes."""
    state = record(_STATE, mode=READ, width=range_coder.FULL_WIDTH)
    range_coder.start_reading(state, payload)
    return Channel(state, np.frombuffer(payload, np.uint8).copy())


def with_room(channel: Channel, room: int) -> Channel:
    """The channel, able to write `room` more bytes. A decision takes at most seven."""
    if channel.state.mode != WRITE:
        return channel
    used = int(channel.state.position)
    if used > len(channel.tape):
        raise OverflowError("a model wrote more bytes than it had reserved")
    return Channel(channel.state, grown(channel.tape, used + room, used))


def payload(channel: Channel) -> bytes:
    """Close a writing channel and return its bytes."""
    state, tape = with_room(channel, 1)
    range_coder.finish_writing(state, tape)
    return tape[: state.position].tobytes()


@inline
def observes(channel: Channel) -> bool:
    """Whether outcomes are given (score, write), rather than produced (draw, read)."""
    return bool(channel.state.mode == SCORE or channel.state.mode == WRITE)


@kernel
def is_exhausted(channel: Channel) -> bool:
    """Whether reading has run past the end of its bytes, which only damaged input does."""
    beyond = channel.state.position - len(channel.tape)
    return bool(channel.state.mode == READ and beyond > range_coder.READ_AHEAD)
