"""A history that arrives in batches, of which only the present state is kept."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nechain.history.building import frames
from nechain.history.building.net_changes import LiveGraph
from nechain.history.events import CONTACT, NO_NODE, EventTable
from nechain.history.labels import LabelCoder, in_order_seen, order_seen
from nechain.history.times import Times, format_time
from nechain.support.arrays import Codes, grown
from nechain.support.errors import InputError


class Batch(NamedTuple):
    """The steps of one frame."""

    times: Times
    net: EventTable
    # The rows that took effect, as `History.from_frame` would keep them.
    table: EventTable
    # The labels, as text, of the codes first given out here. Codes run 0, 1, 2... across batches.
    new_labels: pl.Series


class LiveHistory:
    """Applies `History.from_frame`'s policy to one frame after another, each of whole steps.

    With `forget`, the nodes that are gone at the end of a batch are forgotten, so that memory
    follows the live graph. Such a node gets a new code if it returns.
    """

    def __init__(
        self,
        *,
        directed: bool,
        multigraph: bool = False,
        strict: bool = False,
        forget: bool = False,
    ) -> None:
        self._directed, self._strict, self._forget = directed, strict, forget
        self._graph = LiveGraph(directed=directed, multigraph=multigraph)
        # The graph knows nodes by slots, which are reused; callers know them by codes.
        self._slots: dict[str, int] = {}
        self._free_slots: list[int] = []
        self._codes = np.zeros(0, np.int32)
        self._contradictions = np.zeros(CONTACT, np.int64)
        self.code_count = 0
        self.end: Any = None
        self.zoned = False

    @property
    def notes(self) -> tuple[str, ...]:
        """The note on all the contradictions so far, if there were any."""
        return frames.contradiction_notes(self._contradictions)

    def feed(self, frame: pl.DataFrame) -> Batch:
        """Apply rows of time, event, source and target, all later than any before."""
        coder = LabelCoder()
        parsed = frames.parse(frame, coder.codes)
        self._advance(frame, parsed)
        local, labels = in_order_seen(parsed.table, coder.labels().cast(pl.String))
        slots = self._take_slots(labels)
        table = local.recoded(slots)
        applied = self._graph.feed(table)
        self._contradictions += frames.count_contradictions(
            frame, parsed, applied.contradictions, strict=self._strict
        )
        # A label that only contradictions name is no node.
        effective = applied.effective(local)
        used, _ = order_seen(effective, len(labels))
        new = used[self._codes[slots[used]] == NO_NODE]
        self._codes[slots[new]] = self.code_count + np.arange(len(new))
        self.code_count += len(new)
        codes = self._codes[slots]
        net = applied.net.recoded(self._codes).oriented(self._directed)
        gone = ~self._graph.present(slots) if self._forget else codes == NO_NODE
        self._free_slots.extend(map(self._slots.pop, labels.filter(gone).to_list()))
        return Batch(parsed.times, net, effective.recoded(codes), labels.gather(new))

    def restated(self) -> EventTable:
        """One step, in net form, that builds the present graph from nothing."""
        return self._graph.restated().recoded(self._codes).oriented(self._directed)

    def codes(self) -> dict[str, int]:
        """The code of each label that has not been forgotten."""
        slots = np.fromiter(self._slots.values(), np.int64)
        return dict(zip(self._slots, self._codes[slots].tolist(), strict=True))

    def _advance(self, frame: pl.DataFrame, parsed: frames.Parsed) -> None:
        if len(parsed.times) == 0:
            return
        if self.end is not None and parsed.times[0] <= self.end:
            row = frames.row_name(frame, frame["time"].arg_min() or 0)
            time, end = (format_time(time, self.zoned) for time in (parsed.times[0], self.end))
            raise InputError(f"{row}: the time {time} comes after {end}; a stream must be in order")
        self.end, self.zoned = parsed.times[-1], parsed.zoned

    def _take_slots(self, labels: pl.Series) -> Codes:
        known = self._slots.get
        slots = np.array([known(label, NO_NODE) for label in labels.to_list()], np.int32)
        unknown = slots == NO_NODE
        wanted, made = int(unknown.sum()), len(self._slots) + len(self._free_slots)
        self._free_slots.extend(range(made, made + wanted - len(self._free_slots)))
        taken = self._free_slots[len(self._free_slots) - wanted :]
        del self._free_slots[len(self._free_slots) - wanted :]
        slots[unknown] = taken
        self._slots.update(zip(labels.filter(unknown).to_list(), taken, strict=True))
        self._codes = grown(self._codes, len(self._slots) + len(self._free_slots))
        self._codes[slots[unknown]] = NO_NODE
        return slots
