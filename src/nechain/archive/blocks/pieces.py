"""A piece: some steps as a codec writes them, with their new labels, residual and digest.

A block holds one piece. Each live frame after it holds another, coded by the same run of the codec.
The digest is a checksum of the decoded content, so it also catches a decoder that has diverged.
"""

import zlib
from functools import partial
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
import polars as pl

from nechain.archive import container
from nechain.archive.blocks.labels import Labels, pack_labels, unpack_labels
from nechain.archive.blocks.residual import Residual, ResidualContext, apply_residual, pack_residual
from nechain.archive.coders.permutation import CLASSES
from nechain.archive.coders.structs import Part
from nechain.archive.coders.text import text_checksum
from nechain.archive.container import damaged
from nechain.engine.jit import kernel
from nechain.history.content import Stored
from nechain.history.events import CONTACT, NO_NODE, EventTable
from nechain.history.times import TimeGrid, Times
from nechain.models.process import Process, Steps
from nechain.support.arrays import Bytes, Codes, Flags, grown
from nechain.support.errors import TooLargeError

_PRIME = 2**31 - 1
_STEP, _SOURCE, _TARGET, _PLACE = 742_938_285, 950_706_376, 630_360_016, 397_204_094


class Piece(Part, frozen=True):
    """`labels` names the nodes that the codec introduces, then those only in the residual."""

    step_count: container.StepCount
    event_count: container.Count
    payload: bytes
    digest: Annotated[int, msgspec.Meta(ge=0, lt=2**32)]
    labels: Labels | None = None
    residual: Residual | None = None


class StepsToCode(NamedTuple):
    """Steps to write: their own events, their net form, and the labels of all codes."""

    times: Times
    exact: EventTable
    net: EventTable
    labels: pl.Series


class PieceWriter:
    """Codes consecutive runs of steps. A node must have the same code in all of them."""

    def __init__(self, process: Process, grid: TimeGrid, *, directed: bool, restates: bool) -> None:
        self.grid, self._process, self._directed = grid, process, directed
        # By the caller's code: one more than the process's number, or zero.
        self._numbers = np.zeros(0, np.int32)
        self._known = 0
        self._is_first = True
        self._digest = partial(_digest, directed=directed, restates=restates)

    def write(self, steps: StepsToCode) -> Piece:
        """Code the next steps."""
        times, exact, net, labels = steps
        if max(len(exact.event), len(net.event)) > container.ROWS:
            raise TooLargeError(f"a block would hold over the limit of {container.ROWS:,} events")
        coded = self._process.write(Steps(self.grid.stamps(times), net))
        known, is_net = self._known, exact is net
        new = self._number(coded.introduced, len(labels), None if is_net else exact)
        if self._is_first and np.array_equal(new, np.arange(len(new))):
            labels = labels[: len(new)]
        else:
            net, labels = self._renumbered(net), labels.gather(new)
            exact = net if is_net else self._renumbered(exact)
        self._numbers[new[len(coded.introduced) :]] = 0
        context = ResidualContext(known + len(new), self._directed, self._is_first)
        residual, ordered = (None, None) if is_net else pack_residual(net, exact, context)
        self._known, self._is_first = known + len(coded.introduced), False
        classes = partial(_classes, net, known, context)
        return Piece(
            len(times),
            len(net.event),
            coded.payload,
            self._digest(Stored(exact, times, labels), ordered),
            pack_labels(labels, classes) if len(new) else None,
            residual,
        )

    def _number(self, introduced: Codes, code_count: int, exact: EventTable | None) -> Codes:
        """Number the introduced nodes, then those that only the exact events name."""
        numbers = self._numbers = grown(self._numbers, code_count)
        first = self._known + 1
        numbers[introduced] = np.arange(first, first + len(introduced))
        if exact is None:
            return introduced
        named = np.concatenate([exact.source, exact.target[exact.target != NO_NODE]])
        transient = np.unique(named[numbers[named] == 0])
        numbers[transient] = first + len(introduced) + np.arange(len(transient))
        return np.concatenate([introduced, transient])

    def _renumbered(self, table: EventTable) -> EventTable:
        target = np.where(table.target == NO_NODE, NO_NODE, self._numbers[table.target] - 1)
        return table._replace(source=self._numbers[table.source] - 1, target=target)


class PieceReader:
    """Decodes what a `PieceWriter` wrote, in the same order."""

    def __init__(self, process: Process, grid: TimeGrid, *, directed: bool, restates: bool) -> None:
        self._process, self._grid, self._directed = process, grid, directed
        self._labels: pl.Series | None = None
        self._digest = partial(_digest, directed=directed, restates=restates)

    def read(self, piece: Piece) -> Stored:
        """The next steps. Their labels are of every node so far, in use here or not."""
        stamps, net = self._process.read(piece.payload, piece.step_count, piece.event_count)
        known = 0 if self._labels is None else len(self._labels)
        count = 0 if piece.labels is None else piece.labels.count
        introduced = max(
            int(max(net.source.max(initial=-1), net.target.max(initial=-1))) + 1 - known, 0
        )
        extras = 0 if piece.residual is None else piece.residual.difference.extra_count
        if not introduced <= count <= introduced + 2 * extras:
            raise damaged("it has the wrong number of labels")
        context = ResidualContext(known + count, self._directed, self._labels is None)
        new = pl.Series("label", dtype=pl.String)
        if piece.labels is not None:
            new = unpack_labels(piece.labels, partial(_classes, net, known, context))
        table, ordered = net, None
        if piece.residual is not None:
            table, ordered = apply_residual(net, piece.residual, context)
        times = self._grid.times(stamps)
        if self._digest(Stored(table, times, new), ordered) != piece.digest:
            raise damaged("what it decodes to has the wrong checksum")
        return Stored(table, times, self._all_labels(new, introduced), piece.residual is None)

    def _all_labels(self, new: pl.Series, introduced: int) -> pl.Series:
        if self._labels is None:
            self._labels = new[:introduced]
            return new
        new = new.cast(pl.String)
        self._labels = self._labels.cast(pl.String).extend(new[:introduced])
        return pl.concat([self._labels, new[introduced:]], rechunk=False)


def _classes(net: EventTable, known: int, context: ResidualContext) -> Bytes:
    """A context for coding each new node's label, from its in-degree: popular ids are often low."""
    ends = net.target if context.directed else np.concatenate([net.source, net.target])
    counts = np.bincount(ends[ends >= known] - known, minlength=context.node_count - known)
    thresholds = 1 << np.arange(CLASSES - 1)
    return np.searchsorted(thresholds, counts * counts, side="right").astype(np.uint8)


def _digest(content: Stored, ordered: Flags | None, *, directed: bool, restates: bool) -> int:
    """A CRC-32 over a multiset hash of the rows (the sum of their hashes), times and labels.

    A row's place in its step counts only in the `ordered` steps.
    """
    table, times, labels = content.table, content.times, content.labels
    if ordered is None:
        ordered = np.zeros(table.step_count, np.bool_)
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
    # Counting the steps that begin at each row spares an unpredictable branch.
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
