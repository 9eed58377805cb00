"""Who is present, and who has left: all the state that the simplest chains need.

A member is a node's code, or its slot if the chain keeps a network.
"""

from typing import NamedTuple

import numpy as np

from nechain.support.arrays import Codes, Record, grown, record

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


class Roster(NamedTuple):
    """The members that are present come first; with a network, the rest are its free slots."""

    totals: Record
    members: Codes
    places: Codes  # by member; not kept when a chain without a network draws or reads
    departed: Codes  # codes, kept only if nodes may return
    departed_places: Codes  # by code: one more than its place there, or 0; kept while observing
    links: Codes  # working space for a new node's links


def empty_roster(*, keeps_departed: bool, only_scores: bool) -> Roster:
    """A roster without nodes, or room for any."""
    none = np.zeros(0, np.int32)
    return Roster(
        record(_TOTALS, keeps_departed=keeps_departed, only_scores=only_scores),
        none,
        none,
        none,
        none,
        none,
    )


def with_room(roster: Roster, codes: int) -> Roster:
    """The roster, with room for more members and for observed codes below `codes`."""
    totals, known = roster.totals, len(roster.members)
    members = grown(roster.members, int(totals.present) + 1024)
    members[known:] = np.arange(known, len(members))
    return roster._replace(
        members=members,
        places=grown(roster.places, max(len(members), codes)),
        departed=grown(roster.departed, int(totals.departed) + 1024),
        departed_places=grown(roster.departed_places, codes),
        links=grown(roster.links, 2 * len(members), 0),
    )
