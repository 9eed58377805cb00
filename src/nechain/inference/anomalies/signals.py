"""The signals that the scan tests, and the statistics of each step that they are made from.

A signal is a rate: an amount summed over a window, divided by an exposure such as its length.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import polars as pl

from nechain.history.events import (
    ADD_EDGE,
    ADD_NODE,
    CONTACT,
    REMOVE_EDGE,
    REMOVE_NODE,
    EventTable,
    run_starts,
)
from nechain.inference.anomalies.rhythm import Gaps
from nechain.models.process import StepCosts
from nechain.support.arrays import Flags, Floats, Ints

# A step that a chain forbids costs infinitely much, and counts as this.
_FORBIDDEN_BITS = 1000.0
# Steps that repeat fewer pairs' contacts than this show a busy pair, and not a stuck feed.
_LEAST_STUCK_PAIRS = 5
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

ADDING, REMOVING = (ADD_NODE, ADD_EDGE, CONTACT), (REMOVE_NODE, REMOVE_EDGE)
ANY_EVENT = ADDING + REMOVING


class Statistic(IntEnum):
    """What is recorded of each step. An array of statistics has a row for each of these."""

    STEPS = 0
    ELAPSED = 1  # The time since the step before, as the most steps that the rhythm puts in it.
    SIZE = 2  # The step's events, and one for the step itself.
    BITS = 3
    EXPECTED = 4
    WHO = 5
    WHOM = 6
    ADDITIONS = 7
    REMOVALS = 8
    ARRIVALS = 9
    DEPARTURES = 10
    EXPECTED_ADDITIONS = 11
    EXPECTED_REMOVALS = 12
    WHEN = 13
    REPEATS = 14  # 1 if the step is empty, or holds the same events as the one before.
    USUAL_STEPS = 15  # The same time, as the mean number of steps.
    QUIET_HOUR = 16  # 1 if it is, or may prove to be, a quiet hour of the week.


class Signal(NamedTuple):
    """The rate ``amount / exposure``. `reasons` names a high one and, if tested, a low one."""

    amount: Statistic
    exposure: Statistic
    reasons: tuple[str, ...]
    # The kinds of event that can explain it.
    events: tuple[int, ...] = ANY_EVENT

    @property
    def is_cost(self) -> bool:
        """Whether the amount is in bits."""
        return self.amount in (Statistic.BITS, Statistic.WHEN, Statistic.WHO, Statistic.WHOM)


_COST = ("surprising", "predictable")
_ADDED, _REMOVED = ("many_additions", "few_additions"), ("many_removals", "few_removals")
SIGNALS = (
    Signal(Statistic.BITS, Statistic.EXPECTED, _COST),
    Signal(Statistic.BITS, Statistic.SIZE, _COST),
    Signal(Statistic.WHO, Statistic.SIZE, ("surprising_nodes", "predictable_nodes")),
    Signal(Statistic.WHOM, Statistic.SIZE, ("surprising_partners", "predictable_partners")),
    Signal(Statistic.WHEN, Statistic.STEPS, ("surprising_times", "predictable_times")),
    Signal(Statistic.STEPS, Statistic.ELAPSED, ("burst",)),
    Signal(Statistic.ADDITIONS, Statistic.STEPS, _ADDED, ADDING),
    Signal(Statistic.ARRIVALS, Statistic.STEPS, _ADDED, (ADD_NODE,)),
    Signal(Statistic.REMOVALS, Statistic.STEPS, _REMOVED, REMOVING),
    Signal(Statistic.DEPARTURES, Statistic.STEPS, _REMOVED, (REMOVE_NODE,)),
    # A forecast stays high for a while after a mass change, so falling short of it means little.
    Signal(Statistic.ADDITIONS, Statistic.EXPECTED_ADDITIONS, _ADDED[:1], ADDING),
    Signal(Statistic.REMOVALS, Statistic.EXPECTED_REMOVALS, _REMOVED[:1], REMOVING),
)
# Tested by the length of each run, not in windows.
STUCK = Signal(Statistic.REPEATS, Statistic.STEPS, ("stuck",))


def step_statistics(table: EventTable, surprise: StepCosts) -> Floats:
    """A row for each `Statistic` and a column for each step. `set_gaps` fills in the rest."""
    statistics, steps = np.zeros((len(Statistic), table.step_count)), table.row_steps()

    def count(*events: int) -> Ints:
        return np.bincount(steps[np.isin(table.event, events)], minlength=table.step_count)

    statistics[Statistic.STEPS] = 1.0
    statistics[Statistic.SIZE] = np.diff(table.offsets) + 1
    statistics[Statistic.WHO], statistics[Statistic.WHOM] = (
        finite(surprise.who),
        finite(surprise.whom),
    )
    statistics[Statistic.WHEN] = finite(surprise.when)
    statistics[Statistic.BITS] = (
        statistics[Statistic.WHEN] + statistics[Statistic.WHO] + statistics[Statistic.WHOM]
    )
    statistics[Statistic.EXPECTED] = finite(surprise.expected)
    statistics[Statistic.ADDITIONS], statistics[Statistic.REMOVALS] = (
        count(*ADDING),
        count(*REMOVING),
    )
    statistics[Statistic.ARRIVALS], statistics[Statistic.DEPARTURES] = (
        count(ADD_NODE),
        count(REMOVE_NODE),
    )
    statistics[Statistic.EXPECTED_ADDITIONS] = surprise.expected_additions
    statistics[Statistic.EXPECTED_REMOVALS] = surprise.expected_removals
    statistics[Statistic.REPEATS] = _repeats(table)
    return statistics


def set_gaps(statistics: Floats, gaps: Gaps) -> None:
    """Fill in the statistics of the time between steps."""
    statistics[Statistic.ELAPSED] = gaps.most_steps
    statistics[Statistic.USUAL_STEPS] = gaps.usual_steps
    statistics[Statistic.QUIET_HOUR] = gaps.is_quiet_hour


def _repeats(table: EventTable) -> Flags:
    keys = table.source.astype(np.uint64) * _HASH_MULTIPLIER ^ table.target.astype(np.uint64)
    keys = (keys + table.event) * _HASH_MULTIPLIER
    keys = (keys ^ keys >> 29) * _HASH_MULTIPLIER
    # A sum of hashes does not depend on the order of a step's rows.
    digests = np.diff(np.append(np.uint64(0), np.cumsum(keys ^ keys >> 32))[table.offsets])
    repeats, steps = ~run_starts(digests), table.row_steps()
    rows = repeats[steps] & (table.event == CONTACT)
    repeated = pl.DataFrame({"step": steps[rows], "key": keys[rows]}).unique()["step"].to_numpy()
    pairs = np.bincount(repeated, minlength=table.step_count)
    stuck: Flags = repeats & ((pairs == 0) | (pairs >= _LEAST_STUCK_PAIRS))
    stuck |= np.diff(table.offsets) == 0
    return stuck


def finite(bits: Floats) -> Floats:
    """The bits with infinity capped, and NaN and negative values set to 0."""
    return np.nan_to_num(bits, nan=0.0, posinf=_FORBIDDEN_BITS).clip(0)
