"""A chain's laws as the arrays and records that the kernel reads."""

from typing import NamedTuple

import numpy as np

from nechain.engine.subsets import ODDS_FIELDS
from nechain.support.arrays import Floats, Record, Records

# The decisions that pick by weight. The first two are also the two sides of an attachment.
OUTWARD, INWARD, LEAVER, SOURCE, TARGET, LOST_EDGE = range(6)
ROLE_COUNT = 6

NO_LINKS, INDEPENDENT, UNIFORM_SET, WEIGHTED_SET, SEQUENTIAL = range(5)
BY_NOTHING, BY_NODE_WEIGHT, BY_EDGE_WEIGHT = range(3)

# The blocks of five in a row of `Rules.steps`, each with an entry for every kind of move.
CHANCES, THRESHOLDS, COSTS = 0, 5, 10

SETTINGS = np.dtype(
    [
        ("directed", np.bool_),
        ("multigraph", np.bool_),
        ("returning", np.float64),
        ("loops", np.float64),
        ("loopless_column", np.int64),
    ],
    align=True,
)
ROLE = np.dtype(
    [
        ("picks_by", np.int64),
        # The one column of a role that mixes none.
        ("column", np.int64),
        ("closure_share", np.float64),
        ("closure_follows_direction", np.bool_),
        # Only attachments have the rest.
        ("attachment", np.int64),
        ("links", np.int64),
        *ODDS_FIELDS,
    ],
    align=True,
)


class Rules(NamedTuple):
    """One chain, compiled."""

    settings: Record
    steps: Floats  # by size, from 0; the last row holds for all larger sizes
    roles: Records
    shares: Floats  # by role: the share of each column of node weights
    stops: Floats  # by side: the chance of no more links after k; the last entry repeats
