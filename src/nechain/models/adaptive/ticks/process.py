"""The model of ticks part-way through a history.

The chance that each known node and pair changes in the next step.
"""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nechain.engine import channel as channels
from nechain.history.events import (
    ADD_EDGE,
    ADD_NODE,
    CONTACT,
    REMOVE_EDGE,
    REMOVE_NODE,
    EventTable,
    joined,
    stable_order,
)
from nechain.models.adaptive.parts.numbering import Numbering
from nechain.models.adaptive.ticks import state as layout
from nechain.models.adaptive.ticks.allocation import (
    as_arrays,
    from_arrays,
    new_world,
    with_step_room,
)
from nechain.models.adaptive.ticks.kernel import run_steps
from nechain.models.adaptive.ticks.settings import TickSettings
from nechain.models.adaptive.ticks.state import BYTES_PER_ITEM, ROW, STEP, World
from nechain.models.process import NET_PLACES, Coded, Steps, Surprise, shared_out
from nechain.support import progress
from nechain.support.arrays import Bytes, Codes, Floats, Records, grown, records
from nechain.support.errors import ArchiveError, InputError, ModelError

# A pair's lanes from its first end, and to it; and those of its edges.
_LANES_BY_SIDE, _EDGE_LANES = (0b0101, 0b1010), 0b0011


class Chances(NamedTuple):
    """Events that could come in the next step, in no order."""

    event: Bytes
    source: Codes
    target: Codes
    probability: Floats


def item_chances(world: World, futures: Iterable[World]) -> Floats:
    """By item. Each future is a copy of the world that has drawn one step more.

    A watched item's chance depends on the answers before it, so it is averaged over the futures.
    An item in a pool has its share of that pool's usual count.
    """
    state = world.state
    items = world.items[: state.item_count]
    asked = []
    for future in futures:
        later = future.items[: len(items)]
        asked.append(np.where(later["asked"] == future.state.step, later["chance"], 0.0))
    chances: Floats = np.mean(asked, axis=0)
    is_node, up = items["kind"] == layout.PRESENCE, items["up"]
    pools = {layout.LEAVE: is_node & up, layout.RETURN: is_node & ~up, layout.END: ~is_node & up}
    for pool, members in pools.items():
        is_pooled = members & ~items["watched"] & bool(state.stateful)
        usual = float(state.usual_numbers[pool, -1])
        chances[is_pooled] = np.maximum(chances[is_pooled], usual / max(is_pooled.sum(), usual, 1))
    return chances


def as_events(world: World, chances: Floats) -> Chances:
    """The events that the items' changes would be, over node numbers from 0."""
    items: Records = world.items[: len(chances)]
    first, second = items["ends"].T - 1
    is_node = (items["kind"] == layout.PRESENCE) & (first >= 0) & bool(world.state.stateful)
    node_event = np.where(items["up"], REMOVE_NODE, ADD_NODE)
    parts = [(is_node, node_event, first, np.full_like(first, -1))]
    arrival = np.where(items["lanes"] & _EDGE_LANES, ADD_EDGE, CONTACT)
    pair_event = np.where(items["up"], REMOVE_EDGE, arrival)
    for side, ends in enumerate([(first, second), (second, first)]):
        # A pair that is down would most likely come back the way that it last was.
        was_used = items["lanes"] & _LANES_BY_SIDE[side] > 0
        is_used = np.where(items["up"], items["copies"][:, side] > 0, was_used)
        parts.append((is_used & (items["kind"] == layout.PAIR), pair_event, *ends))
    columns = [[column[kept] for column in (*rest, chances)] for kept, *rest in parts]
    event, source, target, probability = map(np.concatenate, zip(*columns, strict=True))
    return Chances(event.astype(np.uint8), source, target, probability)


_PIECE = 1 << 17
# Bytes that hold more events than this begin with the size of their largest step.
_FEW_EVENTS = 256
_FUTURES = 16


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
        self._world = new_world(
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

    def score(self, steps: Steps) -> Surprise:
        """What the steps cost. The process learns from them as `write` would."""
        self._channel = channels.scoring(with_moments=True)
        pieces = [_surprise(done, rows) for done, rows in self._observe(steps)]
        pieces = pieces or [_surprise(records(0, STEP), records(1, ROW))]
        return Surprise(*(np.concatenate(parts) for parts in zip(*pieces, strict=True)))

    def draw(self, step_count: int, seed: int) -> Steps:
        """Simulate on. No step is larger than those seen, and the weights do not learn from it."""
        self._channel = channels.drawing(seed)
        state, networks = self._world.state, self._world.networks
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
        """The mean number of pairs in a step that were begun, not asked about."""
        return float(self._world.state.usual_choices)

    def chances(self) -> Chances:
        """The chance that each known node or pair changes in the next step."""

        def future(seed: int) -> World:
            twin = self.copy()
            twin.draw(1, seed)
            return twin._world

        found = as_events(self._world, item_chances(self._world, map(future, range(_FUTURES))))
        step = EventTable(np.array([0, len(found.event)]), found.event, found.source, found.target)
        return Chances(*self._in_codes(step)[1:], found.probability)

    def state(self) -> dict[str, NDArray[Any]]:
        """A copy of all that the process knows, as named arrays of plain numbers."""
        return {name: array.copy() for name, array in self._arrays().items()}

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Go on from the `state` of a process with the same settings."""
        world = from_arrays(self._world, state)
        if "codes" not in state or state["codes"].shape != (world.state.node_count - 1,):
            raise ModelError("the saved state is damaged: it lacks the codes of its nodes")
        self._world, self._numbering = world, Numbering(state["codes"])

    def copy(self) -> Self:
        """A process at the same point, which goes on by itself."""
        twin = copy(self)
        twin.restore(self._arrays())
        return twin

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return as_arrays(self._world) | {"codes": self._numbering.codes}

    def _observe(self, steps: Steps) -> Iterator[tuple[Records, Records]]:
        """Run through given steps, a piece at a time, and yield each piece's steps and rows."""
        self._check(steps)
        first, state = 0, self._world.state
        with progress.task("Modelling", len(steps.table.event)) as advance:
            for table in steps.table.pieces(_PIECE):
                source, target = self._numbering.numbered(table)
                rows, piece = records(len(source) + 1, ROW), records(table.step_count, STEP)
                rows["event"][1:], rows["source"][1:] = table.event, source + 1
                rows["target"][1:] = target + 1
                piece["stamp"] = steps.stamps[first : first + len(piece)]
                piece["end"] = table.offsets[1:] + 1
                self._world, state.row_count = self._world._replace(rows=rows), 1
                self._run(piece, _room_for(table), None)
                if self._channel.state.failed:
                    raise InputError("the steps are not in net form, or contradict those before")
                first += len(piece)
                advance(len(source))
                yield piece, rows

    def _check(self, steps: Steps) -> None:
        state, stamps, event = self._world.state, steps.stamps, steps.table.event
        if (stamps[1:] <= stamps[:-1]).any() or (state.step and (stamps[:1] <= state.stamp).any()):
            raise InputError("each step must come after the one before it")
        if not state.stateful and ((event != CONTACT) & (event != ADD_NODE)).any():
            raise ModelError('a model of samples takes only contacts; set stream="states"')

    def _produce(self, step_count: int, room: int, most_rows: int | None) -> Steps:
        stamps, tables, state = [np.zeros(0, np.int64)], [], self._world.state
        with progress.task("Modelling", step_count) as advance:
            for first in range(0, step_count, _PIECE):
                piece = records(min(_PIECE, step_count - first), STEP)
                self._world, state.row_count = self._world._replace(rows=records(1, ROW)), 1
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
        done, tally = 0, self._channel.state
        while done < len(piece) and not tally.failed:
            world = with_step_room(self._world, room)
            state = world.state
            if tally.mode in (channels.READ, channels.DRAW):
                used = int(state.row_count)
                world = world._replace(rows=grown(world.rows, used + room, used))
            tape = BYTES_PER_ITEM * (int(state.item_count) + 2 * room)
            self._world, self._channel = world, channels.with_room(self._channel, tape)
            done = run_steps(self._channel, world, piece, done)
            if most_rows is not None and state.row_count - 1 > most_rows:
                tally.failed = True

    def _table(self, piece: Records) -> EventTable:
        """The rows that were just read or drawn, in net form and the caller's codes."""
        rows = self._world.rows[1 : self._world.state.row_count]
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
            bool(self._world.state.directed)
        )


def _room_for(table: EventTable) -> int:
    """More than the rows of any step, and the nodes that its contacts may bring."""
    largest = int(np.diff(table.offsets).max(initial=0))
    return (3 if table.event.max(initial=0) == CONTACT else 1) * largest + 1


def _surprise(steps: Records, rows: Records) -> Surprise:
    step_bits = np.column_stack([steps["when"], steps["who"], steps["whom"]])
    own_bits = np.column_stack([rows["who"], rows["whom"]])[1:]
    return Surprise(
        **{name: steps[name] for name in ("when", "who", "whom", "expected", "variance")},
        expected_additions=steps["foreseen"][:, 0],
        expected_removals=steps["foreseen"][:, 1],
        event_bits=shared_out(step_bits, own_bits, np.diff(steps["end"], prepend=1)),
    )
