"""What is measured in a window of steps. Each signal is an amount, set against an exposure."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from nechain.history.events import (
    ADD_EDGE,
    ADD_NODE,
    CONTACT,
    REMOVE_EDGE,
    REMOVE_NODE,
    EventTable,
    run_starts,
)
from nechain.history.times import Times
from nechain.models.process import Surprise
from nechain.support.arrays import Flags, Floats, Ints

# A step that a chain forbids costs infinitely much, and counts as this.
_FORBIDDEN_BITS = 1000.0
_SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)

ADDING, REMOVING = (ADD_NODE, ADD_EDGE, CONTACT), (REMOVE_NODE, REMOVE_EDGE)
ANY_EVENT = ADDING + REMOVING


class Column(IntEnum):
    """What a ledger records of each step. A ledger is indexed by these, and then by step."""

    STEPS = 0
    ELAPSED = 1
    SIZE = 2  # The step's events, and one for the step itself.
    BITS = 3
    EXPECTED = 4
    WHO = 5
    WHOM = 6
    ADDITIONS = 7
    REMOVALS = 8
    ARRIVALS = 9
    DEPARTURES = 10
    FORESEEN_ADDITIONS = 11
    FORESEEN_REMOVALS = 12
    WHEN = 13
    REPEATS = 14  # 1 if the step is empty, or holds the same events as the one before.


class Signal(NamedTuple):
    """`reasons` names too much of it and, if that is tested, too little."""

    amount: Column
    exposure: Column
    reasons: tuple[str, ...]
    # The kinds of event that can explain it.
    events: tuple[int, ...] = ANY_EVENT

    @property
    def is_cost(self) -> bool:
        """Whether the amount is in bits."""
        return self.amount in (Column.BITS, Column.WHEN, Column.WHO, Column.WHOM)


_COST = ("surprising", "predictable")
_ADDED, _REMOVED = ("many_additions", "few_additions"), ("many_removals", "few_removals")
SIGNALS = (
    Signal(Column.BITS, Column.EXPECTED, _COST),
    Signal(Column.BITS, Column.SIZE, _COST),
    Signal(Column.WHO, Column.SIZE, ("surprising_nodes", "predictable_nodes")),
    Signal(Column.WHOM, Column.SIZE, ("surprising_partners", "predictable_partners")),
    Signal(Column.WHEN, Column.STEPS, ("surprising_times", "predictable_times")),
    Signal(Column.STEPS, Column.ELAPSED, ("burst", "silence")),
    Signal(Column.ADDITIONS, Column.STEPS, _ADDED, ADDING),
    Signal(Column.ARRIVALS, Column.STEPS, _ADDED, (ADD_NODE,)),
    Signal(Column.REMOVALS, Column.STEPS, _REMOVED, REMOVING),
    Signal(Column.DEPARTURES, Column.STEPS, _REMOVED, (REMOVE_NODE,)),
    # A forecast stays high for a while after a mass change, so falling short of it means little.
    Signal(Column.ADDITIONS, Column.FORESEEN_ADDITIONS, _ADDED[:1], ADDING),
    Signal(Column.REMOVALS, Column.FORESEEN_REMOVALS, _REMOVED[:1], REMOVING),
)
# Tested by the length of each run, not in windows.
STUCK = Signal(Column.REPEATS, Column.STEPS, ("stuck",))


def step_totals(table: EventTable, surprise: Surprise, times: Times) -> Floats:
    """The ledger of some steps, indexed by `Column` and then by step. The first takes no time."""
    ledger, steps = np.empty((len(Column), table.step_count)), table.row_steps()

    def count(*events: int) -> Ints:
        return np.bincount(steps[np.isin(table.event, events)], minlength=table.step_count)

    ledger[Column.STEPS], ledger[Column.ELAPSED] = 1.0, np.diff(times, prepend=times[:1])
    ledger[Column.SIZE] = np.diff(table.offsets) + 1
    ledger[Column.WHO], ledger[Column.WHOM] = finite(surprise.who), finite(surprise.whom)
    ledger[Column.WHEN] = finite(surprise.when)
    ledger[Column.BITS] = ledger[Column.WHEN] + ledger[Column.WHO] + ledger[Column.WHOM]
    ledger[Column.EXPECTED] = finite(surprise.expected)
    ledger[Column.ADDITIONS], ledger[Column.REMOVALS] = count(*ADDING), count(*REMOVING)
    ledger[Column.ARRIVALS], ledger[Column.DEPARTURES] = count(ADD_NODE), count(REMOVE_NODE)
    ledger[Column.FORESEEN_ADDITIONS] = surprise.expected_additions
    ledger[Column.FORESEEN_REMOVALS] = surprise.expected_removals
    ledger[Column.REPEATS] = _repeats(table)
    return ledger


def _repeats(table: EventTable) -> Flags:
    keys = table.source.astype(np.uint64) << 32 ^ table.target.astype(np.uint32)
    keys = (keys + table.event) * _SCRAMBLER
    keys = (keys ^ keys >> 29) * _SCRAMBLER
    # A sum of hashes does not depend on the order of a step's rows.
    digests = np.diff(np.append(np.uint64(0), np.cumsum(keys ^ keys >> 32))[table.offsets])
    repeats: Flags = ~run_starts(digests) | (np.diff(table.offsets) == 0)
    return repeats


def finite(bits: Floats) -> Floats:
    """Bits that can be summed and compared."""
    return np.nan_to_num(bits, nan=0.0, posinf=_FORBIDDEN_BITS).clip(0)
