"""The checksum of decoded content, which does not depend on the order of a step's rows."""

import zlib

import numpy as np

from nechain.archive.coders.text import text_checksum
from nechain.engine.jit import kernel
from nechain.history.content import Stored
from nechain.history.table import CONTACT, EventTable
from nechain.support.arrays import Codes, Flags

_PRIME = 2**31 - 1
_STEP, _SOURCE, _TARGET, _PLACE = 742_938_285, 950_706_376, 630_360_016, 397_204_094


def digest(content: Stored, tangled: Flags | None, *, directed: bool, restates: bool) -> int:
    """A CRC-32 over the sum of the rows' hashes, the times and the labels."""
    table, times, labels = content.table, content.times, content.labels
    ordered = np.zeros(table.step_count, np.bool_) if tangled is None else tangled
    # Read-only views give the kernel one signature, without a copy.
    columns = EventTable._make(np.ascontiguousarray(column).view() for column in table)
    for column in columns:
        column.flags.writeable = False
    steps_begun = np.zeros(len(table.event) + 1, np.int32)
    row_sum = int(_row_sum(columns, ordered, directed, steps_begun))
    checksum = zlib.crc32(f"{row_sum} {restates:d} {times.dtype}".encode())
    checksum = zlib.crc32(np.ascontiguousarray(times.view(np.int64), "<i8").data, checksum)
    if labels.dtype.is_integer():
        return zlib.crc32(np.ascontiguousarray(labels.to_numpy(), "<i8").data, checksum)
    return text_checksum(labels, checksum)


@kernel
def _row_sum(table: EventTable, ordered: Flags, directed: bool, steps_begun: Codes) -> int:
    # Counting the steps that begin at each row spares a branch that cannot be foreseen.
    for step in range(len(ordered)):
        steps_begun[table.offsets[step]] += 1
    total, step = 0, -1
    for row in range(len(table.event)):
        step += int(steps_begun[row])
        event = np.int64(table.event[row])
        source, target = np.int64(table.source[row]) + 1, np.int64(table.target[row]) + 1
        if not directed:
            source, target = min(source, target), max(source, target)
        place = row - table.offsets[step] + 1 if ordered[step] and event != CONTACT else 0
        mixed = (8 * step + event) * _STEP + source * _SOURCE + target * _TARGET
        mixed = (mixed + place * _PLACE) % _PRIME
        total += int(mixed * mixed >> 28)
    return total
