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
LEAVE, RETURN, BEGIN, END, CONTINUE, RESUME, RESTORE, MORE, PARTNER = range(9)
POOLS, QUESTIONS = 4, 9
# Numbers, each with its network too. The first four count each pool's changes.
NEWCOMERS, WHOLE_GAP, ODD_GAP = range(POOLS, POOLS + 3)
NUMBERS = POOLS + 3
# Each pool has a tree of weights, and one more weighs the nodes as partners.
PARTNER_TREE, TREES = POOLS, POOLS + 1

# A pair changes in up to four lanes: edges or contacts, from its first end or to it.
LANES = 4
COHORTS, RING, MOST_CANDIDATES, CONTEXTS = 4096, 1024, 1024, 1024
FORECASTERS = 4
# A step writes fewer bytes than this for each item that there could be after it.
BYTES_PER_ITEM = 24


def _fields(kind: type, *names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names]


ITEM = np.dtype(
    [
        ("memory", np.float32, (WIDTH,)),
        *_fields(np.int64, "updated", "woken", "asked"),
        # A pair's first end is the later node. A node's own items have it at both ends.
        ("ends", np.int32, (2,)),
        # A pair is in a ring at each end, as ``2 * item + side``.
        ("following", np.int32, (2,)),
        ("preceding", np.int32, (2,)),
        ("copies", np.int32, (2,)),
        *_fields(np.int32, "next_watched", "rows"),
        ("cohorts", np.uint16, (2,)),
        ("debt", np.float32),
        *_fields(np.uint8, "kind", "lanes"),
        *_fields(np.bool_, "up", "cut", "watched", "wanted", "picked"),
    ],
    align=True,
)
NODE = np.dtype(
    [
        ("memory", np.float32, (WIDTH,)),
        *_fields(np.int64, "updated", "standing", "offered", "met"),
        # Sets of partners, one bit for each: see `memory.note_company`.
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
# How a question has been answered in this step: times asked, expected and answered yes.
ASKED, EXPECTED, CHANGED, TALLIED_STEP = range(4)
STATE = np.dtype(
    [
        *_fields(np.int64, "step", "tick", "stamp", "elapsed", "node_count", "item_count"),
        *_fields(np.int64, "changes", "last_changes", "offers", "recent_count", "wide_choices"),
        *_fields(np.int64, "room", "budget", "row_count", "work", "newcomers", "silent_count"),
        *_fields(np.int64, "interval", "learn_until", "pair_horizon", "node_horizon"),
        *_fields(np.int64, "sweep_ratio", "former_candidates", "fan", "recent_candidates"),
        *_fields(
            np.int64, "sweep_candidates", "recent_before", "largest", "node_leaves", "item_leaves"
        ),
        *_fields(np.float64, "least_chance", "whom_bits", "typical_changes", "momentum"),
        *_fields(np.bool_, "directed", "multigraph", "stateful", "sweeping", "frozen", "loops"),
        ("owes_contact", np.bool_),
        *_fields(np.bool_, "history", "first_end", "second_end", "surroundings"),
        ("watched", np.int64, (3,)),
        ("watched_count", np.int64, (3,)),
        ("tree_starts", np.int64, (TREES + 1,)),
        ("queued", np.int64, (POOLS,)),
        ("amounts", np.int64, (LANES,)),
        # Additions and removals: this step's counts, and what each forecaster makes of them.
        ("counts", np.float64, (2,)),
        ("foreseen", np.float64, (2,)),
        ("averages", np.float64, (2, FORECASTERS)),
        ("misses", np.float64, (2, FORECASTERS)),
        ("tallies", np.float32, (QUESTIONS, 4)),
        ("cohorts", np.float32, (COHORTS, 4)),
        ("contexts", np.float64, (CONTEXTS, 2)),
        ("centres", np.float32, ((QUESTIONS + NUMBERS) * 4 * WIDTH,)),
        ("centred", np.int64, (QUESTIONS + NUMBERS,)),
        ("scratch", np.float32, (WIDTH,)),
        ("usual_numbers", np.float32, (NUMBERS, 3)),
        ("latest_numbers", np.int64, (NUMBERS, BUCKETS)),
        ("recent", np.int32, (RING,)),
        ("candidates", np.int32, (MOST_CANDIDATES,)),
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
