"""The counting model's settings, and a run of it that writes or reads."""

from typing import Annotated

import msgspec
import numpy as np

from nechain.engine import channel as channels
from nechain.engine.channel import Channel
from nechain.engine.sum_tree import widened
from nechain.engine.tallies import even_tallies
from nechain.history.table import CONTACT, EventTable, oriented
from nechain.models.adaptive.counting import layout
from nechain.models.adaptive.counting.kernel import TARGET_BITS, code_steps
from nechain.models.adaptive.counting.layout import MOST_LISTED, Batch, Memory
from nechain.models.adaptive.parts.numbering import Numbering
from nechain.models.process import Coded, Steps
from nechain.support.arrays import Ints, grown, record, records
from nechain.support.errors import ArchiveError, ModelError
from nechain.support.progress import task

_COUNT_BYTES = 4
# Tallies learn, so that over any run of steps a flag costs about a bit at most.
_BYTES_A_ROW, _BYTES_TO_LEARN = 64, 1 << 16


class Counting(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Lists hold `listed` nodes. A pool is halved when its mean weight passes `mean_weight`."""

    listed: Annotated[int, msgspec.Meta(ge=1, le=MOST_LISTED)] = 7
    mean_weight: Annotated[int, msgspec.Meta(ge=8, le=128)] = 16


class CountingProcess:
    """Meets `Process`, for steps that hold only contacts.

    A payload is the number of new nodes, in four bytes, and then the range-coded steps. New nodes
    are numbered in the order of their codes, so labels that are in order need no permutation.
    """

    def __init__(self, settings: Counting, *, directed: bool) -> None:
        self._settings, self._numbering = settings, Numbering()
        self._memory = Memory(
            record(layout.STATE, directed=directed),
            even_tallies(layout.TALLIES),
            np.zeros((1, settings.listed + 1), np.int32),
            np.zeros((2, 2)),
            np.zeros(1, np.int32),
        )
        self._last_stamp, self._last_contacts = 0, records(0, layout.CONTACT)

    def write(self, steps: Steps) -> Coded:
        """Code the steps, and learn from them."""
        stamps, table = steps
        if not table.only_contacts():
            raise ModelError("the counting model takes only contacts")
        new = self._numbering.introduce_in_order(table)
        pairs = np.add(self._numbering.known(table.source), 1, dtype=np.int64) << TARGET_BITS
        pairs |= self._numbering.known(table.target) + 1
        gaps = np.diff(stamps, prepend=self._last_stamp) - 1
        room = _BYTES_TO_LEARN + _BYTES_A_ROW * (len(pairs) + len(gaps) + len(self._last_contacts))
        channel = channels.writing(room)
        self._run(channel, len(new), len(pairs), gaps, table.offsets.copy(), pairs)
        return Coded(len(new).to_bytes(_COUNT_BYTES, "little") + channels.payload(channel), new)

    def read(self, payload: bytes, step_count: int, event_count: int) -> Steps:
        """Decode what one `write` gave."""
        new = int.from_bytes(payload[:_COUNT_BYTES], "little")
        if new > 2 * event_count:
            raise ArchiveError("the archive is damaged: it has more nodes than its contacts name")
        earlier, first = self._last_stamp, len(self._last_contacts)
        gaps, ends = np.zeros(step_count, np.int64), np.full(step_count + 1, first)
        channel = channels.reading(payload[_COUNT_BYTES:])
        batch = self._run(channel, new, event_count, gaps, ends, np.zeros(0, np.int64))
        contacts = batch.contacts[first : ends[-1]]
        copies = contacts["copies"]
        source, target = (np.repeat(contacts[end] - 1, copies) for end in ("source", "target"))
        table = EventTable(
            np.append(0, copies.cumsum())[ends - first],
            np.full(event_count, CONTACT, np.uint8),
            *oriented(source, target, bool(self._memory.state.directed)),
        )
        return Steps((gaps + 1).cumsum() + earlier, table)

    def _run(
        self, channel: Channel, new: int, events: int, gaps: Ints, ends: Ints, pairs: Ints
    ) -> Batch:
        memory = self._memory = self._with_nodes(new)
        state, last = memory.state, self._last_contacts
        state.events_left, state.step_start, state.contact_count = events, 0, len(last)
        batch = Batch(
            gaps,
            ends,
            pairs,
            np.zeros(len(pairs), np.int32),
            grown(last, len(last) + events),
            records(len(pairs) + 1, layout.MEMBER),
            records(2 * events, layout.MEMBER),
        )
        step = 0
        with task("Modelling contacts", len(gaps)) as report:
            while step < len(gaps) and not channel.state.failed:
                before, step = step, code_steps(channel, memory, batch, step)
                report(step - before)
        if channel.state.failed or state.events_left:
            raise ArchiveError("the archive is damaged: its contacts make no sense")
        self._last_contacts = batch.contacts[state.step_start : state.contact_count].copy()
        self._last_stamp = int(np.append(gaps + 1, self._last_stamp).sum())
        return batch

    def _with_nodes(self, more: int) -> Memory:
        memory = self._memory
        rows = len(memory.notes) + more
        memory.state.most_weight = self._settings.mean_weight * rows
        return memory._replace(
            lists=grown(memory.lists, rows),
            pools=widened(memory.pools, rows),
            notes=np.zeros(rows, np.int32),
        )
