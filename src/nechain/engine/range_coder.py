"""A range coder. It knows nothing of models: it narrows an interval and moves bytes.

The interval is `width` wide, between 2**44 and 2**52, so a double holds it exactly and a
probability needs no other rounding. When writing, `low` is its lower end; when reading, `low` is
the distance from its lower end to the coded point. Bytes past the end of the tape read as zero.
"""

from nechain.engine.jit import inline, kernel, routine
from nechain.support.arrays import Bytes, Record

FULL_WIDTH = 1 << 52
_LEAST_WIDTH = 1 << 44
# A reader is always so many whole bytes ahead of its writer.
READ_AHEAD = 6


@inline
def write_interval(state: Record, tape: Bytes, start: int, end: int) -> None:
    """Narrow the interval to [start, end), in units of the present width."""
    state.low += start
    state.width = end - start
    if state.width < _LEAST_WIDTH:
        _write_settled_bytes(state, tape)


@inline
def read_interval(state: Record, tape: Bytes, start: int, end: int) -> None:
    """Narrow the interval to [start, end), which holds the coded point."""
    state.low -= start
    state.width = end - start
    if state.width < _LEAST_WIDTH:
        _read_more_bytes(state, tape)


@routine
def _write_settled_bytes(state: Record, tape: Bytes) -> None:
    if state.low >= FULL_WIDTH:
        state.low -= FULL_WIDTH
        carry = min(state.position, len(tape)) - 1
        while carry > 0 and tape[carry] == 255:
            tape[carry] = 0
            carry -= 1
        tape[carry] += 1
    while state.width < _LEAST_WIDTH:
        # A full tape is never overrun: the position runs on, and `channel.with_room` notices.
        if state.position < len(tape):
            tape[state.position] = state.low >> 44
        state.position += 1
        state.low = (state.low & (_LEAST_WIDTH - 1)) << 8
        state.width <<= 8


@routine
def _read_more_bytes(state: Record, tape: Bytes) -> None:
    while state.width < _LEAST_WIDTH:
        # The window ends half-way through a byte.
        pair = (_byte_at(tape, state.position) << 8) | _byte_at(tape, state.position + 1)
        state.low = (state.low << 8) | ((pair >> 4) & 255)
        state.position += 1
        state.width <<= 8


@inline
def _byte_at(tape: Bytes, position: int) -> int:
    return int(tape[position]) if position < len(tape) else 0


@kernel
def finish_writing(state: Record, tape: Bytes) -> None:
    """Write the one byte that, followed by zeros, lies inside the interval."""
    state.low = (state.low + _LEAST_WIDTH - 1) & -_LEAST_WIDTH
    state.width = _LEAST_WIDTH - 1
    _write_settled_bytes(state, tape)


def start_reading(state: Record, payload: bytes) -> None:
    """Fill the window from the first bytes."""
    state.low = int.from_bytes(payload[:7].ljust(7, b"\0")) >> 4
    state.position = READ_AHEAD
