"""Where the counting model keeps what it knows. Nodes are numbered from 1, and 0 means none."""

from typing import NamedTuple

import numpy as np

from nechain.engine.tallies import NUMBER_TALLIES
from nechain.support.arrays import Codes, Floats, Ints, Record, Records

SOURCE, TARGET = range(2)
MOST_LISTED = 63
RUNS = 8  # Longer runs of a contact share the last context.

# Where each kind of decision has its tallies. First come the flags, with room for their contexts.
GAP_SIGN, GOES_ON, ANY_LISTED, IS_UNSEEN, LEAP_SIGN, IS_THIS_ONE = range(0, 12 * RUNS, 2 * RUNS)
_NUMBERS = IS_THIS_ONE + 8 * MOST_LISTED
# Each kind of number has room for eight contexts.
GAP, COPIES, SIZE, LEAP, TALLIES = (_NUMBERS + kind * 8 * NUMBER_TALLIES for kind in range(5))

STATE = np.dtype(
    [
        ("directed", np.int64),
        ("most_weight", np.float64),  # A pool's weights are halved when they add up to more.
        ("events_left", np.int64),
        # The last step's contacts are those from `step_start` to before `contact_count`.
        ("step_start", np.int64),
        ("contact_count", np.int64),
        # Contexts: what the last decision of a kind was like.
        ("gap_context", np.int64),
        ("had_copies", np.int64),
        ("was_several", np.int64, (2,)),
        ("last_unseen", np.int64, (2,)),
    ]
)
# A step's distinct contacts. `run` counts the steps in a row that had it before, up to RUNS - 1.
CONTACT = np.dtype([(name, np.int32) for name in ("source", "target", "copies", "run")])
# A member of a set, and what the writer has noted about it.
MEMBER = np.dtype([("node", np.int32), ("note", np.int32)])


class Memory(NamedTuple):
    """All that the model has learnt and seen."""

    state: Record
    tallies: Records
    # Row 0 lists the most recently active nodes, and row n node n's partners, the latest first.
    # Each row ends with a 0.
    lists: Codes
    pools: Floats  # by role: a sum tree of weights, in which a node not yet seen has none
    notes: Codes  # by node: the writer's note on it, while it is still to be picked


class Batch(NamedTuple):
    """Steps that are given or to be filled in, and room to work on one."""

    gaps: Ints  # by step: the stamps since the step before, less one, modulo 2**64
    ends: Ints  # by step: where its `pairs` end when writing, and its `contacts` when reading
    pairs: Ints  # the given rows, as source * 2**32 + target
    copies: Codes  # for the distinct pairs of the step being written
    contacts: Records
    wanted: Records  # the set being written, in rising order
    picks: Records  # the step's sources, then the present source's targets
