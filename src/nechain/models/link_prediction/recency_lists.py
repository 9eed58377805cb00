"""Many move-to-front lists of nodes, in one pool of doubly linked entries.

A list is named by a kind and two numbers, and is a ring through its head. A head holds the totals
of its list. Entry 0 stays empty, and stands for any list or entry that does not exist.
"""

from typing import NamedTuple

import numpy as np

from nechain.engine.jit import inline, routine
from nechain.models.adaptive.parts.pairs import (
    ABSENT,
    empty_pairs,
    find_pair,
    put_pair,
    with_room_for,
)
from nechain.support.arrays import Ints, Record, Records, grown, record, records

# The nodes that were active, and that were targets of a type; a node's partners, and its targets
# of a type; and the targets that sources turned to after meeting a node.
ACTIVE, TARGETS, PARTNERS, TYPED_TARGETS, SUCCESSORS = range(5)
_KINDS = 5
# In a head, `node` is the length of the list.
_ENTRY = np.dtype(
    [(name, np.int32) for name in ("node", "older", "newer", "count")] + [("clock", np.int64)]
)
_SIZES = np.dtype([("heads", np.int64), ("members", np.int64)])


class RecencyLists(NamedTuple):
    """The entries, and hash tables that find a list's head and a node's entry in a list."""

    sizes: Record
    entries: Records
    heads: Ints
    members: Ints


def empty_lists() -> RecencyLists:
    """No lists yet."""
    return RecencyLists(record(_SIZES), records(1, _ENTRY), empty_pairs(), empty_pairs())


def with_room_to_touch(lists: RecencyLists, touches: int) -> RecencyLists:
    """The lists, with room for so many more calls of `touch`."""
    heads, members = lists.sizes.heads + touches, lists.sizes.members + touches
    return RecencyLists(
        lists.sizes,
        grown(lists.entries, heads + members + 1),
        with_room_for(lists.heads, int(heads)),
        with_room_for(lists.members, int(members)),
    )


@inline
def find_head(lists: RecencyLists, kind: int, owner: int, edge_type: int) -> int:
    """The head of a list. Its `older` is the newest entry."""
    return max(find_pair(lists.heads, owner, edge_type * _KINDS + kind), 0)


@inline
def find_entry(lists: RecencyLists, head: int, node: int) -> int:
    """A node's entry in a list."""
    return max(find_pair(lists.members, head, node), 0) if head else 0


@routine
def touch(
    lists: RecencyLists, kind: int, owner: int, edge_type: int, node: int, clock: int
) -> None:
    """Count a node in the list of some kind, owner and edge type, and move it to the front."""
    sizes, entries = lists.sizes, lists.entries
    head = find_head(lists, kind, owner, edge_type)
    if head == 0:
        sizes.heads += 1
        head = sizes.heads + sizes.members
        put_pair(lists.heads, owner, edge_type * _KINDS + kind, head)
        entries[head].older = entries[head].newer = head
    index = find_pair(lists.members, head, node)
    if index == ABSENT:
        sizes.members += 1
        index = sizes.heads + sizes.members
        put_pair(lists.members, head, node, index)
        entries[index].node = node
        entries[head].node += 1
    else:
        entries[entries[index].newer].older = entries[index].older
        entries[entries[index].older].newer = entries[index].newer
    entry, front = entries[index], entries[head]
    entry.older, entry.newer = front.older, head
    entries[front.older].newer = index
    front.older = index
    entry.count, entry.clock = entry.count + 1, clock
    front.count, front.clock = front.count + 1, clock
