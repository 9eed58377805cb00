"""The steps with the longest code lengths, which a report lists if no stretch is atypical."""

from typing import Any, NamedTuple

import numpy as np

from nechain.history.events import EVENT_NAMES, NO_NODE
from nechain.history.history import History
from nechain.inference.surprise import SurpriseTables

_COUNT = 5


class CostlyStep(NamedTuple):
    """A step, and the costliest event in it."""

    time: Any
    bits: float
    events: int
    event: str
    source: Any
    target: Any

    def to_dict(self, history: History) -> dict[str, Any]:
        """Plain values for JSON."""
        return self._asdict() | {"time": history.format_time(self.time)}


def costliest(tables: SurpriseTables) -> list[CostlyStep]:
    """The five steps that cost the most bits, leaving out the first step and empty ones."""
    surprise, offsets = tables.surprise, tables.history.table.offsets
    steps = 1 + np.flatnonzero(np.diff(offsets[1:]))
    bits = (surprise.when + surprise.who + surprise.whom)[steps]
    leading = np.argpartition(-bits, min(_COUNT, len(bits)) - 1)[:_COUNT] if len(bits) else steps
    moments = (_moment(tables, int(steps[place]), float(bits[place])) for place in sorted(leading))
    return sorted(moments, key=lambda moment: -moment.bits)


def _moment(tables: SurpriseTables, step: int, bits: float) -> CostlyStep:
    history, table = tables.history, tables.history.table
    first, stop = table.offsets[step : step + 2].tolist()
    row = first + int(tables.surprise.event_bits[first:stop].sum(axis=1).argmax())
    source, target = (
        None if code == NO_NODE else history.labels[code]
        for code in (int(table.source[row]), int(table.target[row]))
    )
    event = EVENT_NAMES[table.event[row]]
    return CostlyStep(history.times[step], bits, stop - first, event, source, target)
