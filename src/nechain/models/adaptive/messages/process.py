"""The model of messages part-way through a history: it scores, writes, reads and draws."""

from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nechain.engine import channel as channels
from nechain.engine.channel import Channel
from nechain.history.events import CONTACT, EventTable, oriented
from nechain.models.adaptive.messages.allocation import (
    limit_learning,
    new_model,
    restored_model,
    saved_arrays,
    with_room,
)
from nechain.models.adaptive.messages.batch import (
    CHOSEN_NODE,
    CODE_ENTRY,
    PROGRESS,
    ROW,
    STEP,
    MessageBatch,
)
from nechain.models.adaptive.messages.kernel import (
    BYTES_PER_CHOICE,
    BYTES_PER_SELECTION,
    WHEN,
    WHO,
    WHOM,
    advance,
)
from nechain.models.adaptive.messages.settings import MessageSettings
from nechain.models.adaptive.messages.state import SOURCE, TARGET
from nechain.models.adaptive.parts.saving import Arrays, mismatch, packed
from nechain.models.process import Coded, StepCosts, Steps, shared_out
from nechain.support.arrays import Ints, grown, record, records
from nechain.support.errors import ArchiveError, ModelError, TooLargeError
from nechain.support.progress import task

_STAMP_BYTES = 8
_MOST_ROWS = 2**31 - 1
_SPARE_CHOICES = 1024
_PAIRS_AHEAD = 1 << 20


class MessageProcess:
    """Meets `nechain.models.process.Process`, for steps that hold only contacts.

    A day is `day` stamps long, or 0 if there is no calendar. The networks learn nothing from steps
    after the stamp `learn_until`.
    """

    def __init__(
        self,
        settings: MessageSettings,
        *,
        directed: bool,
        day: int = 0,
        learn_until: int | None = None,
    ) -> None:
        self._model = new_model(settings, settings.coding, directed, day)
        self._learn_until = learn_until
        self._by_code = records(0, CODE_ENTRY)
        self._last_stamp = 0

    def write(self, steps: Steps) -> Coded:
        """Code the steps, and learn from them."""
        state, start = self._model.state, b""
        known = int(state.node_count)
        if state.steps == 0 and len(steps.stamps):
            start = int(steps.stamps[0]).to_bytes(_STAMP_BYTES, "little", signed=True)
        channel, _ = self._observe(channels.writing(), steps)
        introduced = self._model.nodes["code"][known : state.node_count].copy()
        return Coded(start + channels.payload(channel), introduced)

    def read(self, payload: bytes, step_count: int, event_count: int) -> Steps:
        """Decode what one `write` gave."""
        if self._model.state.steps == 0 and step_count:
            self._last_stamp = int.from_bytes(payload[:_STAMP_BYTES], "little", signed=True)
            payload = payload[_STAMP_BYTES:]
        steps = self._produce(channels.reading(payload), step_count, event_count)
        if len(steps.table.event) != event_count:
            raise ArchiveError("the archive is damaged: it holds fewer contacts than it states")
        return steps

    def draw(self, step_count: int, seed: int) -> Steps:
        """Simulate on. New nodes get the codes after the highest seen."""
        return self._produce(channels.drawing(seed), step_count, _MOST_ROWS)

    def score(self, steps: Steps) -> StepCosts:
        """What the steps cost, learning from them. The very first stamp is taken as given."""
        _, batch = self._observe(channels.scoring(with_moments=True), steps)
        by_step, bits = batch.steps, batch.steps["bits"]
        return StepCosts(
            when=bits[:, WHEN].copy(),
            who=bits[:, WHO].copy(),
            whom=bits[:, WHOM].copy(),
            expected=by_step["expected"].copy(),
            variance=by_step["variance"].copy(),
            expected_additions=by_step["forecast"].copy(),
            expected_removals=np.zeros(len(by_step)),
            event_bits=shared_out(bits, batch.rows["bits"], np.diff(steps.table.offsets)),
        )

    @property
    def size(self) -> int:
        """The number of nodes and pairs that it knows."""
        return int(self._model.state.node_count + self._model.state.pair_count)

    def state(self) -> dict[str, NDArray[Any]]:
        """A copy of all that the process knows, as named arrays of numbers or of records."""
        return packed(self._arrays())

    def restore(self, state: Arrays) -> None:
        """Go on from the `state` of a process with the same settings."""
        if "last_stamp" not in state or state["last_stamp"].shape != (1,):
            raise mismatch("last_stamp")
        self._model = restored_model(self._model, state)
        self._last_stamp = int(state["last_stamp"][0])
        self._by_code = records(0, CODE_ENTRY)
        self._index_codes(0)

    def copy(self) -> Self:
        """A process at the same point, which goes on by itself."""
        twin = copy(self)
        twin.restore(self._arrays())
        return twin

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return saved_arrays(self._model) | {"last_stamp": np.array([self._last_stamp])}

    def _observe(self, channel: Channel, steps: Steps) -> tuple[Channel, MessageBatch]:
        table, stamps = steps.table, steps.stamps
        if not table.only_contacts():
            raise ModelError("the model of messages takes only contacts")
        if len(table.event) > _MOST_ROWS:
            raise TooLargeError(f"one call takes at most {_MOST_ROWS:,} contacts")
        highest = max(table.source.max(initial=-1), table.target.max(initial=-1))
        self._by_code = grown(self._by_code, int(highest) + 1)
        widest = int(np.diff(table.offsets).max(initial=0))
        batch = self._new_batch(len(stamps), len(table.event), len(table.event), widest)
        batch.steps["gap"] = np.diff(stamps, prepend=self._last_stamp) - 1
        batch.steps["end"] = table.offsets[1:]
        batch.rows["ends"][:, SOURCE], batch.rows["ends"][:, TARGET] = table.source, table.target
        if len(stamps):
            if self._model.state.steps == 0:
                limit_learning(self._model, int(stamps[0]), self._learn_until)
            self._last_stamp = int(stamps[-1])
        return self._run(channel, batch)

    def _produce(self, channel: Channel, step_count: int, most_events: int) -> Steps:
        state = self._model.state
        known, is_first = int(state.node_count), state.steps == 0
        if is_first and step_count:
            limit_learning(self._model, self._last_stamp, self._learn_until)
        _, batch = self._run(channel, self._new_batch(step_count, 0, most_events, 0))
        self._index_codes(known)
        gaps = batch.steps["gap"] + 1
        gaps[:1] -= is_first
        stamps = gaps.cumsum() + self._last_stamp
        earlier = np.append(self._last_stamp, stamps[:-1])
        if (stamps <= earlier)[int(is_first) :].any():
            raise ArchiveError("the times have run past the largest that can be stored")
        if step_count:
            self._last_stamp = int(stamps[-1])
        rows = batch.rows[: batch.progress.row]
        source, target = (np.repeat(rows["ends"][:, role], rows["copies"]) for role in range(2))
        offsets = np.append(0, rows["copies"].cumsum())[np.append(0, batch.steps["end"])]
        ends = oriented(source, target, bool(state.directed))
        return Steps(stamps, EventTable(offsets, np.full(len(source), CONTACT, np.uint8), *ends))

    def _new_batch(self, steps: int, rows: int, events: int, widest: int) -> MessageBatch:
        progress, wanted = record(PROGRESS, events_left=events), np.zeros(widest + 1, np.int64)
        by_step, by_row = records(steps, STEP), records(rows, ROW)
        return MessageBatch(
            progress, by_step, by_row, self._by_code, records(2, CHOSEN_NODE), wanted
        )

    def _run(self, channel: Channel, batch: MessageBatch) -> tuple[Channel, MessageBatch]:
        progress = batch.progress
        if channel.state.mode != channels.DRAW:
            self._model = with_room(self._model, 0, min(int(progress.events_left), _PAIRS_AHEAD))
        with task("Modelling contacts", len(batch.steps)) as report:
            while progress.step < len(batch.steps):
                before = int(progress.step)
                channel, batch = self._with_room(channel, batch)
                advance(channel, self._model, batch)
                if channel.state.failed:
                    raise ArchiveError("the archive is damaged: its contacts make no sense")
                report(int(progress.step) - before)
        return channel, batch

    def _with_room(self, channel: Channel, batch: MessageBatch) -> tuple[Channel, MessageBatch]:
        progress = batch.progress
        size = int(progress.needs_room) + min(int(progress.events_left), _SPARE_CHOICES)
        self._model = with_room(self._model, size)
        batch = batch._replace(choices=grown(batch.choices, int(progress.sources) + size))
        if channel.state.mode in (channels.READ, channels.DRAW):
            batch = batch._replace(rows=grown(batch.rows, int(progress.row) + size))
        return channels.with_room(channel, BYTES_PER_SELECTION + BYTES_PER_CHOICE * size), batch

    def _index_codes(self, first: int) -> None:
        """Enter the nodes from this number on under their codes."""
        state = self._model.state
        numbers: Ints = np.arange(first, state.node_count)
        self._by_code = grown(self._by_code, int(state.next_code))
        self._by_code["number"][self._model.nodes["code"][numbers]] = numbers + 1
