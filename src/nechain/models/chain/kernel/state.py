"""The state that every chain's kernel has: its compiled `Rules`, and the `NodeSet` that is present.

A member of the node set is a node's code, or its slot if the chain keeps a network.
"""

from typing import NamedTuple

import numpy as np

from nechain.engine.subsets import ODDS_FIELDS
from nechain.support.arrays import Codes, Floats, Record, Records, grown, record

# The decisions that choose by weight. The first two are also the two sides of an attachment.
OUTWARD, INWARD, LEAVER, SOURCE, TARGET, LOST_EDGE = range(6)
ROLE_COUNT = 6

NO_LINKS, INDEPENDENT, UNIFORM_SET, WEIGHTED_SET, SEQUENTIAL = range(5)
UNIFORMLY, BY_NODE_WEIGHT, BY_EDGE_WEIGHT = range(3)

# The blocks of five in a row of `Rules.steps`, each with an entry for every kind of transition.
PROBABILITIES, THRESHOLDS, COSTS = 0, 5, 10

SETTINGS = np.dtype(
    [
        ("directed", np.bool_),
        ("multigraph", np.bool_),
        ("returning", np.float64),
        ("loops", np.float64),
        ("loopless_column", np.int64),
        ("edge_exponent", np.float64),
        ("edge_scale", np.float64),
    ],
    align=True,
)
ROLE = np.dtype(
    [
        ("chosen_by", np.int64),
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
_TOTALS = np.dtype(
    [
        ("present", np.int64),
        ("clock", np.int64),
        ("next_code", np.int64),
        ("keeps_departed", np.bool_),
        # Scoring without a network needs to know how many members there are, but not where.
        ("only_scores", np.bool_),
        ("departed", np.int64),
        ("urn", np.int64),
    ],
    align=True,
)


class Rules(NamedTuple):
    """One chain, compiled."""

    settings: Record
    steps: Floats  # by size, from 0; the last row holds for all larger sizes
    roles: Records
    shares: Floats  # by role: the share of each column of node weights
    stops: Floats  # by side: the probability of no more links after k; the last entry repeats


class NodeSet(NamedTuple):
    """The members that are present come first; with a network, the rest are its free slots."""

    totals: Record
    members: Codes
    places: Codes  # by member; not kept when a chain without a network draws or reads
    departed: Codes  # codes, kept only if nodes may return
    departed_places: Codes  # by code: one more than its place there, or 0; kept while observing
    links: Codes  # working space for a new node's links


def empty_node_set(*, keeps_departed: bool, only_scores: bool) -> NodeSet:
    """A node set without nodes, or room for any."""
    none = np.zeros(0, np.int32)
    totals = record(_TOTALS, keeps_departed=keeps_departed, only_scores=only_scores)
    return NodeSet(totals, none, none, none, none, none)


def with_node_room(node_set: NodeSet, codes: int) -> NodeSet:
    """The node set, with room for more members and for observed codes below `codes`."""
    totals, known = node_set.totals, len(node_set.members)
    members = grown(node_set.members, int(totals.present) + 1024)
    members[known:] = np.arange(known, len(members))
    return node_set._replace(
        members=members,
        places=grown(node_set.places, max(len(members), codes)),
        departed=grown(node_set.departed, int(totals.departed) + 1024),
        departed_places=grown(node_set.departed_places, codes),
        links=grown(node_set.links, 2 * len(members), 0),
    )
