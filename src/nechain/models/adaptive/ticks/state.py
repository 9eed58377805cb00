"""The state of the model of ticks: records and flat arrays, for its kernel.

A *tick* is one interval of discrete time. Whatever can change in a tick is an *item*: a node's
presence, a pair of nodes, or a node's *start* (its beginning a pair that had no flag of its own). A
*question* is a kind of decision, with its own network. Nodes, items and rows are numbered from 1,
so that zero can mean "none".

Fields are saved by name, so renaming one needs a migration (see `parts.saving`).
"""

from typing import NamedTuple

import numpy as np

from nechain.engine.simd import WIDTH, Buffer
from nechain.models.adaptive.parts.aligned_records import fields, in_cache_lines
from nechain.models.adaptive.parts.numbers import BUCKETS
from nechain.support.arrays import Codes, Floats, Ints, Record, Records

# Kinds of item, in the order in which a tick decides them.
PRESENCE, PAIR, START = range(3)
# Two items stand in for a pair never seen, and for "none of the candidates".
UNSEEN_PAIR, OTHER_NODE, FIRST_ITEM = range(3)

# Questions, each with its network. The first four also name the pools of unwatched items.
LEAVE, RETURN, BEGIN, END, CONTINUE, RESUME, RESTORE, MORE, PARTNER, SCANNED_PARTNER = range(10)
POOLS, QUESTIONS = 4, 10
# Numbers, each with its network too. The first four count each pool's changes.
NEWCOMERS, WHOLE_GAP, ODD_GAP = range(POOLS, POOLS + 3)
NUMBERS = POOLS + 3
# Each pool has a tree of weights, and one more weighs the nodes as partners.
PARTNER_TREE, TREES = POOLS, POOLS + 1

# A pair has four types of event: edges or contacts, from its first end or to it.
EVENT_TYPES = 4
MOST_INPUTS = 5 * WIDTH
COHORTS, COHORT_KEYS = 1 << 14, 8
COOCCURRENCE_SLOTS, LATEST_PARTNERS = 1 << 16, 2
RING, MOST_CANDIDATES, CONTEXTS = 1024, 1025, 1024
FORECASTERS = 4
# A step writes fewer bytes than this for each item that there could be after it.
BYTES_PER_ITEM = 24


ITEM = in_cache_lines(
    *fields(np.float32, "traces", WIDTH),
    *fields(np.int64, "updated woken asked predicted_at"),
    # A pair's first end is the later node. A node's own items have it at both ends.
    *fields(np.int32, "ends", 2),
    # A pair is in a ring at each end, as ``2 * item + side``.
    *fields(np.int32, "following", 2),
    *fields(np.int32, "preceding", 2),
    *fields(np.int32, "copies", 2),
    *fields(np.int32, "next_watched rows"),
    *fields(np.uint16, "ticks", 3),  # Those of its last changes, in their low bits.
    # The bits spent on choosing it from a pool, and its last predicted probability of change.
    *fields(np.float32, "pool_bits probability"),
    *fields(np.uint8, "kind event_types"),
    *fields(np.bool_, "up cut watched wanted from_pool"),
)
NODE = in_cache_lines(
    *fields(np.float32, "traces", WIDTH),
    *fields(np.float32, "embedding", 3 * WIDTH),
    *fields(np.int64, "updated last_active offered sketched_at changed_at"),
    # Sets of partners, one bit for each: see `neighbour_sketch`.
    *fields(np.int64, "partners_now partners_before recent_partners older_partners"),
    # `presence` is its item, and the next item is its start. Its ring of pairs has those that
    # are up first, newest first, and ends with the one that went down or fired last.
    *fields(np.int32, "presence ring degree known sent rows cut_pairs"),
    *fields(np.bool_, "present silent has_contact"),
)
ROW = np.dtype(
    [
        *fields(np.int32, "source target next"),
        *fields(np.float32, "who whom"),
        *fields(np.uint8, "event placed"),
    ],
    align=True,
)
STEP = np.dtype(
    [
        *fields(np.int64, "stamp end"),
        *fields(np.float64, "when who whom expected variance"),
        *fields(np.float64, "forecast", 2),
    ]
)
# The counts of a question or a cohort in a step: the changes expected, and those observed.
EXPECTED, CHANGED, COUNTED_STEP = range(3)
STATE = in_cache_lines(
    # Room for two groups of inputs, and the mean of each input of each network.
    *fields(np.float32, "scratch", 2 * WIDTH),
    *fields(np.float32, "centres", (QUESTIONS + NUMBERS) * MOST_INPUTS),
    # Settings.
    *fields(np.bool_, "directed multigraph stateful"),
    *fields(np.bool_, "history ends surroundings cohorts"),
    *fields(np.int64, "interval learn_until stride settling sweep_ratio"),
    *fields(np.int64, "pair_horizon node_horizon former_candidates fan"),
    *fields(np.int64, "recent_candidates sweep_candidates scan_limit quiet_ticks"),
    *fields(np.float64, "prior_variance drift negligible least_chance"),
    *fields(np.float64, "early_drift hidden_gain quiet_chance"),
    # Room: a step may spend so much on rows and silent nodes, and has this budget left.
    *fields(np.int64, "room budget row_count work node_leaves item_leaves"),
    *fields(np.int64, "tree_starts", TREES + 1),
    # The history so far.
    *fields(np.int64, "step tick stamp node_count item_count last_changes"),
    *fields(np.int64, "largest_step offers recent_count"),
    *fields(np.float64, "typical_changes usual_choices momentum"),
    *fields(np.bool_, "frozen loops contacts"),
    *fields(np.int64, "watched", 3),
    *fields(np.int64, "watched_count", 3),
    *fields(np.int32, "recent", RING),
    # The mean number of partners of a node that begins pairs: if it has had some, and if not.
    *fields(np.float64, "usual_partners", 2),
    *fields(np.float32, "cooccurrences", COOCCURRENCE_SLOTS),
    *fields(np.float64, "contexts", CONTEXTS, 2),
    *fields(np.int64, "centred", QUESTIONS + NUMBERS),
    *fields(np.float32, "usual_numbers", NUMBERS, 3),
    *fields(np.int64, "largest_numbers", NUMBERS),
    *fields(np.int64, "latest_numbers", NUMBERS, BUCKETS),
    # Additions and removals: this step's counts, and what each forecaster makes of them.
    *fields(np.float64, "counts", 2),
    *fields(np.float64, "forecast", 2),
    *fields(np.float64, "averages", 2, FORECASTERS),
    *fields(np.float64, "misses", 2, FORECASTERS),
    # This step.
    *fields(np.int64, "elapsed changes choices newcomers silent_count"),
    *fields(np.int64, "recent_before"),
    *fields(np.float64, "whom_bits"),
    *fields(np.bool_, "sweeping owes_contact"),
    *fields(np.int64, "queued", POOLS),
    *fields(np.float32, "outcome_counts", QUESTIONS, 2),
    *fields(np.float32, "cohort_counts", COHORTS, 3),
    # This decision.
    *fields(np.int64, "amounts", EVENT_TYPES),
    *fields(np.int64, "cohort_keys", COHORT_KEYS),
    *fields(np.int64, "latest_partners", LATEST_PARTNERS),
    *fields(np.int32, "candidates", MOST_CANDIDATES),
    *fields(np.float32, "hints", 3),
)
# The rows of `TickModel.queues`, after those of the pools.
PARTNER_QUEUE, SILENT_QUEUE = range(POOLS, POOLS + 2)
QUEUES = POOLS + 2


class TickModel(NamedTuple):
    """A process's arrays. `queues` and `rows` hold nothing between steps."""

    state: Record
    nodes: Records
    items: Records
    pairs: Ints
    trees: Floats
    networks: Records
    cells: Buffer
    queues: Codes
    rows: Records
