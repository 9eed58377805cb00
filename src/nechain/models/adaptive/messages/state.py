"""The state of the model of messages: records and flat arrays, for kernels.

A *selection* is the choice of a step's sources, or of one source's targets. Its *role* is SOURCE or
TARGET. Fields are saved by name, so renaming one needs a migration (see `parts.saving`).
"""

from typing import NamedTuple

import numpy as np

from nechain.engine.simd import WIDTH, Buffer
from nechain.models.adaptive.messages.settings import MOST_LISTED
from nechain.models.adaptive.messages.traces import RULE_CELLS
from nechain.models.adaptive.parts.aligned_records import fields, in_cache_lines
from nechain.models.adaptive.parts.numbers import BUCKETS
from nechain.support.arrays import Codes, Floats, Ints, Record, Records

NONE = -1
SOURCE, TARGET = range(2)
# The networks. All but the first two come in twos: add the role, SOURCE or TARGET.
GAP, COPIES = range(2)
SIZE, CHOICE, MEMBER, POOL = range(2, 10, 2)
RELATED = 10
NUMBER_NETWORKS = 4

# A row of a choice: the candidate's trace, its pair's, then these.
PAIR_INPUTS = WIDTH
(
    IS_NEW,
    IS_POOL,
    RANK,
    NODE_AGE,
    IS_SELF,
    IS_WAITING,
    IS_LATER,
    TIMELINESS,
    CHOICE_INPUTS,
) = range(2 * WIDTH, 2 * WIDTH + 9)

MOST_ROWS = 2 * MOST_LISTED + 3
MOST_EXCLUDED = 2048
QUEUE_LEVELS, QUEUE_LENGTH = 48, 1 << 13
DAY_PARTS = 48
RING = 1 << 14


# `seconds` and `contacts` are the clocks when the trace was last stored.
_TRACED = [
    *fields(np.float32, "traces", WIDTH),
    *fields(np.float64, "seconds"),
    *fields(np.int64, "contacts"),
]

# Fields that are used together share a cache line.
NODE = in_cache_lines(
    *_TRACED,
    # The last selection that listed it, and its row there; the clock when it was introduced.
    *fields(np.int64, "listed_in born"),
    *fields(np.int32, "row"),
    # The list of nodes by recent activity, and the head of its own list of partners.
    *fields(np.int32, "newer older latest_half"),
    # The mean phase of the day when it sends; whether it is still to send in this step.
    *fields(np.float32, "day_phase late_day_phase waiting"),
    *fields(np.int32, "code"),
    # The last selection that gave it support, and how much; see `recipient_sets`.
    *fields(np.int64, "supported_in"),
    *fields(np.float32, "support shared cited best_share"),
    *fields(np.int32, "level best_set latest_set own_set"),
    # The last selections that settled it and that were to choose it; its last move to the front.
    *fields(np.int64, "settled_in wanted_in touched"),
)

# Half-edge 2 * pair + side is the pair seen from its node `ends[side]`. Pair 0 stands for none.
PAIR = in_cache_lines(
    *_TRACED,
    *fields(np.int32, "ends newer older copies", 2),
    *fields(np.int32, "last_side contact_count"),
)

STATE = in_cache_lines(
    *fields(np.float32, "node_rule pair_rule", RULE_CELLS),
    *fields(np.float32, "context", 3 * WIDTH),
    *fields(np.float32, "stream_features", WIDTH),
    *fields(np.float32, "day_profile", DAY_PARTS),
    *fields(np.int64, "latest_numbers", NUMBER_NETWORKS, BUCKETS),
    *fields(np.int64, "largest_numbers", NUMBER_NETWORKS),
    # Settings.
    *fields(np.int64, "recent_listed", 2),
    *fields(np.int64, "partners_listed sets_consulted patience negative_samples renewals"),
    *fields(np.int64, "growth regulars directed week"),
    *fields(np.float64, "seconds_per_stamp"),
    *fields(np.int64, "stops_learning stamps_to_learn"),
    # The clocks, and how much is known.
    *fields(np.float64, "seconds mean_contacts"),
    *fields(np.int64, "in_week contacts steps node_count pair_count next_code log_used"),
    *fields(np.int64, "most_recent touches last_source step_sources"),
    *fields(np.int64, "weighed_until renewed_at", 2),
    *fields(np.int32, "touch_ring", RING),
    *fields(np.int64, "next_to_weigh"),
    *fields(np.uint64, "random"),
    # The selection under way.
    *fields(np.int64, "selection listed unlisted excluded_count queue_used top_level"),
    *fields(np.int64, "role source known set_size remaining cursor misses step_copies"),
    *fields(np.int32, "candidates halves", MOST_ROWS),
    *fields(np.int32, "weighing", WIDTH),
    *fields(np.int32, "excluded inside", MOST_EXCLUDED),
    *fields(np.int32, "queue_heads", QUEUE_LEVELS),
    *fields(np.int32, "queued queue_next", QUEUE_LENGTH),
)


class MessageModel(NamedTuple):
    """All that the model has learnt and seen. Nodes are numbered as they are introduced."""

    state: Record
    networks: Records
    cells: Buffer
    nodes: Records
    pairs: Records
    pair_table: Ints
    pools: Floats  # by role: a sum tree of each node's weight as an escape
    log: Codes  # the recipient sets
