"""The event table: plain arrays over dense node codes, grouped into steps."""

from typing import NamedTuple

from nechain.support.arrays import Bytes, Codes, Ints

ADD_NODE, REMOVE_NODE, ADD_EDGE, REMOVE_EDGE, CONTACT = range(5)
EVENT_NAMES = ("add_node", "remove_node", "add_edge", "remove_edge", "contact")
NO_NODE = -1


class EventTable(NamedTuple):
    """Step i holds the rows ``offsets[i]:offsets[i + 1]``, and may hold none.

    No row contradicts the state before it: an edge joins nodes that are present, and only what is
    there is removed. A removed node takes its remaining edges with it, and a contact brings in a
    node that is absent; neither has a row. A node's own event has NO_NODE as its target.
    """

    offsets: Ints
    event: Bytes
    source: Codes
    target: Codes
