"""The model of ticks part-way through a history: it scores, writes, reads and draws."""

from collections.abc import Iterator
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nechain.engine import channel as channels
from nechain.history.events import ADD_NODE, CONTACT, EventTable, joined, stable_order
from nechain.models.adaptive.parts.numbering import Numbering
from nechain.models.adaptive.parts.saving import Arrays, mismatch, packed
from nechain.models.adaptive.ticks.allocation import (
    new_model,
    restored_model,
    saved_arrays,
    with_step_room,
)
from nechain.models.adaptive.ticks.kernel import run_steps
from nechain.models.adaptive.ticks.next_events import (
    EventProbabilities,
    as_events,
    item_probabilities,
)
from nechain.models.adaptive.ticks.settings import TickSettings
from nechain.models.adaptive.ticks.state import BYTES_PER_ITEM, ROW, STEP, TickModel
from nechain.models.process import NET_PLACES, Coded, StepCosts, Steps, shared_out
from nechain.support import progress
from nechain.support.arrays import Records, grown, records
from nechain.support.errors import ArchiveError, InputError, ModelError

_PIECE = 1 << 17
# Bytes that hold more events than this begin with the size of their largest step.
_FEW_EVENTS = 256
_SIMULATIONS = 16


class TickProcess:
    """Meets `Process`. Unless `stateful`, its steps may only add nodes and hold contacts."""

    def __init__(
        self,
        settings: TickSettings,
        *,
        directed: bool,
        multigraph: bool,
        stateful: bool,
        interval: int,
        learn_until: int | None,
    ) -> None:
        self._numbering, self._channel = Numbering(), channels.scoring()
        self._model = new_model(
            settings,
            directed=directed,
            multigraph=multigraph,
            stateful=stateful,
            interval=interval,
            learn_until=np.iinfo(np.int64).max if learn_until is None else learn_until,
        )

    def write(self, steps: Steps) -> Coded:
        """Code the steps, and learn from them."""
        known, self._channel = self._numbering.count, channels.writing()
        for _ in self._observe(steps):
            pass
        room = _room_for(steps.table) if len(steps.table.event) > _FEW_EVENTS else 0
        prefix = bytes([room.bit_length()]) if room else b""
        return Coded(prefix + channels.payload(self._channel), self._numbering.codes[known:].copy())

    def read(self, payload: bytes, step_count: int, event_count: int) -> Steps:
        """Decode what one `write` gave."""
        room = 3 * event_count + 1
        if event_count > _FEW_EVENTS:
            room, payload = min(room, 1 << min(payload[0], 40) if payload else 1), payload[1:]
        self._channel = channels.reading(payload)
        steps = self._produce(step_count, room, event_count)
        if self._channel.state.failed or len(steps.table.event) != event_count:
            raise ArchiveError("the coded steps are damaged")
        return steps

    def score(self, steps: Steps) -> StepCosts:
        """What the steps cost. The process learns from them as `write` would."""
        self._channel = channels.scoring(with_moments=True)
        pieces = [_surprise(done, rows) for done, rows in self._observe(steps)]
        pieces = pieces or [_surprise(records(0, STEP), records(1, ROW))]
        return StepCosts(*(np.concatenate(parts) for parts in zip(*pieces, strict=True)))

    def draw(self, step_count: int, seed: int) -> Steps:
        """Simulate on. No step is larger than those seen, and the weights do not learn from it."""
        self._channel = channels.drawing(seed)
        state, networks = self._model.state, self._model.networks
        was_frozen, state.frozen, networks["frozen"] = state.frozen, True, True
        try:
            steps = self._produce(step_count, max(int(state.largest_step), 1), None)
        finally:
            state.frozen = networks["frozen"] = was_frozen
        if self._channel.state.failed:
            raise ModelError("the simulation ran past the last time that can be held")
        return steps

    @property
    def usual_new_pairs(self) -> float:
        """The mean number of pairs that nodes begin in a step, apart from those with a flag."""
        return float(self._model.state.usual_choices)

    def probabilities(self) -> EventProbabilities:
        """The probability that each known node or pair changes in the next step."""

        def simulated(seed: int) -> TickModel:
            twin = self.copy()
            twin.draw(1, seed)
            return twin._model

        found = as_events(
            self._model, item_probabilities(self._model, map(simulated, range(_SIMULATIONS)))
        )
        step = EventTable(np.array([0, len(found.event)]), found.event, found.source, found.target)
        return EventProbabilities(*self._in_codes(step)[1:], found.probability)

    @property
    def size(self) -> int:
        """The number of nodes and pairs that it knows."""
        return int(self._model.state.item_count)

    def state(self) -> dict[str, NDArray[Any]]:
        """A copy of all that the process knows, as named arrays of numbers or of records."""
        return packed(self._arrays())

    def restore(self, state: Arrays) -> None:
        """Go on from the `state` of a process with the same settings."""
        model = restored_model(self._model, state)
        if "codes" not in state or state["codes"].shape != (model.state.node_count - 1,):
            raise mismatch("codes")
        self._model, self._numbering = model, Numbering(state["codes"])

    def copy(self) -> Self:
        """A process at the same point, which goes on by itself."""
        twin = copy(self)
        twin.restore(self._arrays())
        return twin

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return saved_arrays(self._model) | {"codes": self._numbering.codes}

    def _observe(self, steps: Steps) -> Iterator[tuple[Records, Records]]:
        """Run through given steps, a piece at a time, and yield each piece's steps and rows."""
        self._check(steps)
        first, state = 0, self._model.state
        with progress.task("Modelling", len(steps.table.event)) as advance:
            for table in steps.table.pieces(_PIECE):
                source, target = self._numbering.numbered(table)
                rows, piece = records(len(source) + 1, ROW), records(table.step_count, STEP)
                rows["event"][1:], rows["source"][1:] = table.event, source + 1
                rows["target"][1:] = target + 1
                piece["stamp"] = steps.stamps[first : first + len(piece)]
                piece["end"] = table.offsets[1:] + 1
                self._model, state.row_count = self._model._replace(rows=rows), 1
                self._run(piece, _room_for(table), None)
                if self._channel.state.failed:
                    raise InputError("the steps are not in net form, or contradict those before")
                first += len(piece)
                advance(len(source))
                yield piece, rows

    def _check(self, steps: Steps) -> None:
        state, stamps, event = self._model.state, steps.stamps, steps.table.event
        if (stamps[1:] <= stamps[:-1]).any() or (state.step and (stamps[:1] <= state.stamp).any()):
            raise InputError("each step must come after the one before it")
        if not state.stateful and ((event != CONTACT) & (event != ADD_NODE)).any():
            raise ModelError('a model of samples takes only contacts; set stream="states"')

    def _produce(self, step_count: int, room: int, most_rows: int | None) -> Steps:
        stamps, tables, state = [np.zeros(0, np.int64)], [], self._model.state
        with progress.task("Modelling", step_count) as advance:
            for first in range(0, step_count, _PIECE):
                piece = records(min(_PIECE, step_count - first), STEP)
                self._model, state.row_count = self._model._replace(rows=records(1, ROW)), 1
                self._run(piece, room, most_rows)
                if self._channel.state.failed:
                    break
                stamps.append(piece["stamp"])
                tables.append(self._table(piece))
                if most_rows is not None:
                    most_rows -= len(tables[-1].event)
                advance(len(piece))
        return Steps(np.concatenate(stamps), joined(tables))

    def _run(self, piece: Records, room: int, most_rows: int | None) -> None:
        done, outcome = 0, self._channel.state
        while done < len(piece) and not outcome.failed:
            model = with_step_room(self._model, room)
            state = model.state
            if outcome.mode in (channels.READ, channels.DRAW):
                used = int(state.row_count)
                model = model._replace(rows=grown(model.rows, used + room, used))
            tape = BYTES_PER_ITEM * (int(state.item_count) + 2 * room)
            self._model, self._channel = model, channels.with_room(self._channel, tape)
            done = run_steps(self._channel, model, piece, done)
            if most_rows is not None and state.row_count - 1 > most_rows:
                outcome.failed = True

    def _table(self, piece: Records) -> EventTable:
        """The rows that were just read or drawn, in net form and the caller's codes."""
        rows = self._model.rows[1 : self._model.state.row_count]
        table = EventTable(
            np.append(0, piece["end"] - 1), rows["event"], rows["source"], rows["target"]
        )
        if not table.only_contacts():
            rows = rows[stable_order(table.row_steps() * len(NET_PLACES) + NET_PLACES[table.event])]
        ends = rows["source"] - 1, rows["target"] - 1
        return self._in_codes(EventTable(table.offsets, rows["event"].copy(), *ends))

    def _in_codes(self, table: EventTable) -> EventTable:
        source, target = self._numbering.coded(table.source), self._numbering.coded(table.target)
        return table._replace(source=source, target=target).oriented(
            bool(self._model.state.directed)
        )


def _room_for(table: EventTable) -> int:
    """More than the rows of any step, and the nodes that its contacts may bring."""
    largest = int(np.diff(table.offsets).max(initial=0))
    return (3 if table.event.max(initial=0) == CONTACT else 1) * largest + 1


def _surprise(steps: Records, rows: Records) -> StepCosts:
    step_bits = np.column_stack([steps["when"], steps["who"], steps["whom"]])
    own_bits = np.column_stack([rows["who"], rows["whom"]])[1:]
    return StepCosts(
        **{name: steps[name] for name in ("when", "who", "whom", "expected", "variance")},
        expected_additions=steps["forecast"][:, 0],
        expected_removals=steps["forecast"][:, 1],
        event_bits=shared_out(step_bits, own_bits, np.diff(steps["end"], prepend=1)),
    )
