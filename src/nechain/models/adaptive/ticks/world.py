"""What the model of ticks knows, laid out for its kernel.

Whatever can change in a tick is an *item*: a node's presence, a pair of nodes, or a node's *start*
(its beginning a pair that was not asked about). Nodes, items and rows are numbered from 1, so that
zero can mean "none".
"""

from typing import NamedTuple

import numpy as np

from nechain.engine.lanes import WIDTH, Cells
from nechain.models.adaptive.numbers import BUCKETS
from nechain.support.arrays import Codes, Floats, Ints, Record, Records

# Kinds of item, in the order in which a tick decides them.
PRESENCE, PAIR, START = range(3)
# Two items stand in for a pair never seen, and for "none of the candidates".
UNSEEN_PAIR, OTHER_NODE, FIRST_ITEM = range(3)

# Questions, each with its network. The first four also name the pools of unwatched items.
LEAVE, RETURN, BEGIN, END, CONTINUE, RESUME, RESTORE, MORE, PARTNER, STRANGER = range(10)
POOLS, QUESTIONS = 4, 10
# Numbers, each with its network too. The first four count each pool's changes.
NEWCOMERS, WHOLE_GAP, ODD_GAP = range(POOLS, POOLS + 3)
NUMBERS = POOLS + 3
# Each pool has a tree of weights, and one more weighs the nodes as partners.
PARTNER_TREE, TREES = POOLS, POOLS + 1

# A pair changes in up to four lanes: edges or contacts, from its first end or to it.
LANES = 4
MOST_INPUTS = 5 * WIDTH
COHORTS, COHORT_KEYS = 1 << 14, 8
PAIRINGS, COMPANIONS = 1 << 16, 2
RING, MOST_CANDIDATES, CONTEXTS = 1024, 1025, 1024
FORECASTERS = 4
# A step writes fewer bytes than this for each item that there could be after it.
BYTES_PER_ITEM = 24


def _fields(kind: type, *names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names]


ITEM = np.dtype(
    [
        ("memory", np.float32, (WIDTH,)),
        *_fields(np.int64, "updated", "woken", "asked", "assessed"),
        # A pair's first end is the later node. A node's own items have it at both ends.
        ("ends", np.int32, (2,)),
        # A pair is in a ring at each end, as ``2 * item + side``.
        ("following", np.int32, (2,)),
        ("preceding", np.int32, (2,)),
        ("copies", np.int32, (2,)),
        *_fields(np.int32, "next_watched", "rows"),
        ("ticks", np.uint16, (3,)),  # Those of its last changes, in their low bits.
        # The bits spent on picking it from a pool, and its chance when it was last asked about.
        *_fields(np.float32, "debt", "chance"),
        *_fields(np.uint8, "kind", "lanes"),
        *_fields(np.bool_, "up", "cut", "watched", "wanted", "picked"),
    ],
    align=True,
)
NODE = np.dtype(
    [
        ("memory", np.float32, (WIDTH,)),
        ("bearings", np.float32, (3 * WIDTH,)),
        *_fields(np.int64, "updated", "standing", "offered", "met", "stirred"),
        # Sets of partners, one bit for each: see `company`.
        *_fields(np.int64, "company", "earlier_company", "lately", "formerly"),
        # `presence` is its item, and the next item is its start. Its ring of pairs has those that
        # are up first, newest first, and ends with the one that went down or fired last.
        *_fields(np.int32, "presence", "ring", "degree", "known", "sent", "rows", "cut_pairs"),
        *_fields(np.bool_, "present", "silent", "heard"),
    ],
    align=True,
)
ROW = np.dtype(
    [
        *_fields(np.int32, "source", "target", "next"),
        *_fields(np.float32, "who", "whom"),
        *_fields(np.uint8, "event", "placed"),
    ],
    align=True,
)
STEP = np.dtype(
    [
        *_fields(np.int64, "stamp", "end"),
        *_fields(np.float64, "when", "who", "whom", "expected", "variance"),
        ("foreseen", np.float64, (2,)),
    ]
)
# How a question or a cohort has fared in a step: the changes expected, and those that came.
EXPECTED, CHANGED, TALLIED_STEP = range(3)
STATE = np.dtype(
    [
        # Settings.
        *_fields(np.bool_, "directed", "multigraph", "stateful"),
        *_fields(np.bool_, "history", "ends", "surroundings", "cohorts"),
        *_fields(np.int64, "interval", "learn_until", "stride", "settling", "sweep_ratio"),
        *_fields(np.int64, "pair_horizon", "node_horizon", "former_candidates", "fan"),
        *_fields(np.int64, "recent_candidates", "sweep_candidates", "census", "quiet_ticks"),
        *_fields(np.float64, "doubt", "drift", "negligible", "least_chance"),
        *_fields(np.float64, "early_drift", "hidden_gain", "quiet_chance"),
        # Room: a step may spend so much on rows and silent nodes, and has this budget left.
        *_fields(np.int64, "room", "budget", "row_count", "work", "node_leaves", "item_leaves"),
        ("tree_starts", np.int64, (TREES + 1,)),
        # The history so far.
        *_fields(np.int64, "step", "tick", "stamp", "node_count", "item_count", "last_changes"),
        *_fields(np.int64, "largest_step", "offers", "recent_count"),
        *_fields(np.float64, "typical_changes", "usual_choices", "momentum"),
        *_fields(np.bool_, "frozen", "loops", "contacts"),
        ("watched", np.int64, (3,)),
        ("watched_count", np.int64, (3,)),
        ("recent", np.int32, (RING,)),
        # The mean number of partners of a node that begins pairs: if it has had some, and if not.
        ("usual_partners", np.float64, (2,)),
        ("pairings", np.float32, (PAIRINGS,)),
        ("contexts", np.float64, (CONTEXTS, 2)),
        ("centres", np.float32, ((QUESTIONS + NUMBERS) * MOST_INPUTS,)),
        ("centred", np.int64, (QUESTIONS + NUMBERS,)),
        ("usual_numbers", np.float32, (NUMBERS, 3)),
        ("largest_numbers", np.int64, (NUMBERS,)),
        ("latest_numbers", np.int64, (NUMBERS, BUCKETS)),
        # Additions and removals: this step's counts, and what each forecaster makes of them.
        ("counts", np.float64, (2,)),
        ("foreseen", np.float64, (2,)),
        ("averages", np.float64, (2, FORECASTERS)),
        ("misses", np.float64, (2, FORECASTERS)),
        # This step.
        *_fields(np.int64, "elapsed", "changes", "choices", "newcomers", "silent_count"),
        ("recent_before", np.int64),
        ("whom_bits", np.float64),
        *_fields(np.bool_, "sweeping", "owes_contact"),
        ("queued", np.int64, (POOLS,)),
        ("tallies", np.float32, (QUESTIONS, 2)),
        ("fates", np.float32, (COHORTS, 3)),
        # This decision.
        ("amounts", np.int64, (LANES,)),
        ("cohort_keys", np.int64, (COHORT_KEYS,)),
        ("companions", np.int64, (COMPANIONS,)),
        ("candidates", np.int32, (MOST_CANDIDATES,)),
        ("hints", np.float32, (3,)),
        ("scratch", np.float32, (WIDTH,)),
    ],
    align=True,
)
# The rows of `World.queues`, after those of the pools.
PARTNER_QUEUE, SILENT_QUEUE = range(POOLS, POOLS + 2)
QUEUES = POOLS + 2


class World(NamedTuple):
    """A process's arrays. `queues` and `rows` hold nothing between steps."""

    state: Record
    nodes: Records
    items: Records
    pairs: Ints
    trees: Floats
    networks: Records
    cells: Cells
    queues: Codes
    rows: Records
