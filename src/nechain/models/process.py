"""The interface between models and the archive, and the record of what steps cost."""

from typing import NamedTuple, Protocol

import numpy as np

from nechain.history.events import ADD_EDGE, ADD_NODE, CONTACT, REMOVE_EDGE, REMOVE_NODE, EventTable
from nechain.support.arrays import Codes, Floats, Ints

# The order of the events of a step in net form.
NET_ORDER = (REMOVE_EDGE, REMOVE_NODE, ADD_NODE, ADD_EDGE, CONTACT)
# By kind of event: its place in that order.
NET_PLACES = np.argsort(NET_ORDER)


class Steps(NamedTuple):
    """Consecutive steps in net form, with their times as rising whole numbers."""

    stamps: Ints
    table: EventTable


class Coded(NamedTuple):
    """Steps as bytes."""

    payload: bytes
    # The caller's codes of the nodes first seen here, in the order in which `read` numbers them.
    introduced: Codes


class Process(Protocol):
    """A model part-way through a history. Each call goes on from the last.

    Steps are in net form (`History.net`). The caller's node codes must keep their meaning between
    calls, in any order. A step's rows are a multiset: `read` returns them in net form, in an order
    of the model's own, and numbers nodes 0, 1, 2... as they are introduced. The first step is coded
    like any other, from an empty graph.
    """

    def write(self, steps: Steps) -> Coded:
        """Code the steps, and learn from them. The bytes decode without any later ones."""

    def read(self, payload: bytes, step_count: int, event_count: int) -> Steps:
        """Decode what one `write` gave. Damage raises ArchiveError or gives other valid steps."""


class StepCosts(NamedTuple):
    """The prequential code lengths of some steps, in bits, and their expected values."""

    # By step. The three parts add up to the step's whole cost.
    when: Floats
    who: Floats
    whom: Floats
    expected: Floats
    variance: Floats
    # By step: the mean counts of additions (or contacts) and of removals, forecast before the step.
    expected_additions: Floats
    expected_removals: Floats
    # By row of the table, in its order: the row's share of (when, who, whom).
    event_bits: Floats


def shared_out(step_bits: Floats, who_and_whom: Floats, sizes: Ints) -> Floats:
    """`event_bits`: each row's own bits, plus an even share of the rest of its step's."""
    steps = np.repeat(np.arange(len(sizes)), sizes)
    bits = np.zeros((len(steps), 3))
    bits[:, 1:] = who_and_whom
    for part in range(3):
        rest = step_bits[:, part] - np.bincount(steps, bits[:, part], len(sizes))
        bits[:, part] += (rest / np.maximum(sizes, 1))[steps]
    return bits
