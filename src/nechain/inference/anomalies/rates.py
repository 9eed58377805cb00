"""`RateTracker`: the state of the rate kernel, which grows up to a limit and can be saved."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nechain.history.events import NO_NODE, EventTable
from nechain.history.times import Times, is_dated, unit_seconds
from nechain.inference.anomalies import rate_kernel
from nechain.inference.anomalies.rate_kernel import (
    ABSENCE,
    EMPTY,
    ENTITY,
    KINDS,
    OBSERVATION,
    STREAM,
    TIME_SCALES,
)
from nechain.support.arrays import Codes, Floats, Ints, Records, grown, record, records

# Beyond this many entities, the less active half is forgotten.
MOST_ENTITIES = 1 << 19


class Observed(NamedTuple):
    """What the kernel found in some steps. Its `step` and `row` fields count from their start."""

    pairs: Records
    pair_of_row: Codes
    absences: Records

    @property
    def excess(self) -> Floats:
        """The part of each row's anomaly score that is for being too frequent."""
        excess: Floats = self.pairs["excess"].astype(np.float64)[self.pair_of_row]
        return excess

    @property
    def anomaly(self) -> Floats:
        """The anomaly score of each row."""
        anomaly: Floats = self.pairs["surprise"].astype(np.float64)[self.pair_of_row] + self.excess
        return anomaly


class RateTracker:
    """Scores whole steps in order. How they are cut into calls changes nothing."""

    def __init__(self, *, directed: bool, pace: float | None = None) -> None:
        """`pace`, in the unit of `gaps_between`, fixes what the stream would otherwise set."""
        self._stream = record(
            STREAM, is_directed=directed, inflation=np.inf, least_inflation=np.inf
        )
        if pace is not None:
            self._stream.unit, self._stream.pace, self._stream.least_gap = pace, 1.0, 1.0
            self._stream.keeps_pace = True
        self._last_time: Times | None = None
        self._hold(records(0, ENTITY), 0)

    def restart(self, *, frozen: bool) -> None:
        """Let the next step have any time. If `frozen`, baselines learn nothing from it on."""
        self._stream.is_frozen, self._last_time = frozen, None

    def feed(self, times: Times, table: EventTable) -> Observed:
        """Take the next steps, whose nodes are keys: see `keyed`."""
        stream, rows = self._stream, len(table.event)
        gaps = gaps_between(times, self._last_time)
        pairs, pair_of_row = records(rows, OBSERVATION), np.empty(rows, np.int32)
        absences = records(0, ABSENCE)
        stream.observations = stream.absences = step = 0
        while step < len(times):
            size = int(table.offsets[step + 1] - table.offsets[step])
            self._make_room(KINDS * size)
            absences = grown(absences, stream.absences + stream.busy_nodes + 2 * size + 1024)
            step = rate_kernel.observe(
                stream,
                self._entities,
                self._index,
                self._busy,
                MOST_ENTITIES,
                step,
                gaps,
                *table,
                pairs,
                pair_of_row,
                absences,
            )
            self._last_time = times[-1:].copy()
        return Observed(pairs[: stream.observations], pair_of_row, absences[: stream.absences])

    def state(self) -> dict[str, Any]:
        """Arrays by name. Those of records carry the names of their fields."""
        return {
            "stream": np.array([self._stream]),
            "entities": self._entities[: self._stream.entities].copy(),
        } | ({} if self._last_time is None else {"last_time": self._last_time})

    def restore(self, parts: dict[str, Any]) -> None:
        """Go on from the `state` of another tracker."""
        self._stream = _by_field_name(parts["stream"], STREAM)[0]
        self._last_time = parts.get("last_time")
        self._hold(_by_field_name(parts["entities"], ENTITY), 0)

    def _make_room(self, wanted: int) -> None:
        held = self._entities[: self._stream.entities]
        if len(held) > MOST_ENTITIES:
            age = self._stream.clock - held["last_clock"]
            worth = held["total"] / (1 + age / TIME_SCALES[-1])
            # Equals go together, so the order in which they came does not matter.
            self._hold(held[worth > np.sort(worth)[-MOST_ENTITIES // 2]], wanted)
        elif len(held) + wanted > len(self._entities):
            self._hold(held, wanted)

    def _hold(self, held: Records, wanted: int) -> None:
        length = min(4 * len(held), MOST_ENTITIES) + 2 * wanted + 1024
        self._entities = records(max(length, len(held) + wanted), ENTITY)
        self._entities[: len(held)], self._stream.entities = held, len(held)
        self._index = np.full(1 << (3 * len(self._entities) // 2).bit_length(), EMPTY, np.int32)
        self._busy = np.zeros(len(self._entities), np.int32)
        rate_kernel.build_index(self._stream, self._entities, self._index, self._busy)


class Keyed(NamedTuple):
    """A table whose nodes are keys, which are hashes of their labels' text; and those labels."""

    table: EventTable
    keys: Ints
    labels: pl.Series

    def names(self) -> dict[int, Any]:
        """The label of each key."""
        return dict(zip(self.keys.tolist(), self.labels.to_list(), strict=True))


def keyed(table: EventTable, labels: pl.Series) -> Keyed:
    """Replace codes by keys, which keep their meaning however the labels are numbered."""
    is_used = np.zeros(len(labels) + 1, np.bool_)
    is_used[table.source] = is_used[table.target] = True
    used = np.flatnonzero(is_used[:-1])
    text = labels.gather(used).cast(pl.String)
    joined = np.frombuffer(text.str.join("").item().encode(), np.uint8)
    keys = np.empty(len(used), np.int64)
    rate_kernel.hash_labels(joined, text.str.len_bytes().to_numpy().cumsum(dtype=np.int64), keys)
    by_code: Any = np.full(len(labels) + 1, NO_NODE, np.int64)
    by_code[used] = keys
    ends = by_code[table.source], by_code[table.target]
    return Keyed(EventTable(table.offsets.copy(), table.event.copy(), *ends), keys, labels[used])


def gaps_between(times: Times, before: Times | None) -> Floats:
    """The time since the step before: in seconds for dates, and NaN if no step came before."""
    both = times if before is None else np.append(before, times)
    # Unsigned integers hold gaps that overflow signed ones.
    ticks = both if both.dtype.kind == "f" else both.view(np.uint64)
    gaps = np.diff(ticks).astype(np.float64)
    if is_dated(both):
        unit = unit_seconds(both)
        gaps = gaps * unit.numerator / unit.denominator
    return np.append(np.nan, gaps)[: len(times)] if before is None else gaps


def _by_field_name(saved: Records, fields: np.dtype[np.void]) -> Records:
    made = records(len(saved), fields)
    for name in fields.names or ():
        made[name] = saved[name]
    return made
