"""The residual: what turns net form back into a history's own events.

Net form drops the remove_edge rows of nodes that leave, and whatever a step itself undoes. The
former can be predicted from the graph. A step with any other extra row is *ordered*: the order of
its changes has a meaning, and so is stored.
"""

from typing import NamedTuple

import numpy as np

from nechain.archive.coders.permutation import Hints, pack_permutation, unpack_permutation
from nechain.archive.coders.rows import (
    TICK,
    CodedRows,
    RowDifference,
    pack_difference,
    unmatched,
    unpack_difference,
)
from nechain.archive.coders.structs import Part
from nechain.archive.container import damaged
from nechain.history.events import ADD_EDGE, CONTACT, NO_NODE, REMOVE_EDGE, EventTable, inverse
from nechain.history.spans import lifespans
from nechain.support.arrays import Flags, Ints


class Residual(Part, frozen=True):
    """With `departures`, the difference is from net form plus the edges of nodes that leave."""

    departures: bool
    difference: RowDifference
    order: bytes = b""


class ResidualContext(NamedTuple):
    """What the encoder and the decoder both know about some steps."""

    node_count: int
    directed: bool
    # Whether they start from an empty graph, so that they alone tell which edges a node has.
    whole: bool


def pack_residual(
    net: EventTable, exact: EventTable, context: ResidualContext
) -> tuple[Residual | None, Flags | None]:
    """The residual and whether each step is ordered; or None twice, if net form says it all."""
    given = CodedRows.of(exact)
    if not context.directed:
        given = given.flipped(given.backward())
    order = given.canonical_order()
    actual, predicted = given.take(order), _predicted(net, context, departures=False)
    dropped, extra = unmatched(predicted, actual)
    if not dropped.any() and not extra.any():
        return None, None
    departures = False
    if context.whole and (actual.event[extra] == REMOVE_EDGE).any():
        fuller = _predicted(net, context, departures=True)
        fuller_dropped, fuller_extra = unmatched(fuller, actual)
        if fuller_extra.sum() < extra.sum():
            departures, predicted, dropped, extra = True, fuller, fuller_dropped, fuller_extra
    extras = actual.take(extra)
    ordered, places, limits = _ordered_steps(actual, extras, net.step_count)
    # These rows fill the same places in both orders, since contacts come last in each.
    permutation = pack_permutation(np.searchsorted(places, inverse(order)[places]), Hints(limits))
    return Residual(departures, pack_difference(predicted, dropped, extras), permutation), ordered


def apply_residual(
    net: EventTable, residual: Residual, context: ResidualContext
) -> tuple[EventTable, Flags]:
    """The history's own events, and whether each step is ordered."""
    if residual.departures and not context.whole:
        raise damaged("a frame refers to edges that it does not hold")
    predicted = _predicted(net, context, departures=residual.departures)
    rows, extras = unpack_difference(
        residual.difference, predicted, net.step_count, context.node_count
    )
    is_pair = extras.event >= ADD_EDGE
    malformed = (extras.source == NO_NODE) | ((extras.target != NO_NODE) != is_pair)
    if (malformed | (extras.event == TICK)).any():
        raise damaged("an event is malformed")
    ordered, places, limits = _ordered_steps(rows, extras, net.step_count)
    index = np.arange(rows.size)
    index[places] = places[unpack_permutation(residual.order, len(places), Hints(limits))]
    return rows.take(index).table(net.step_count), ordered


def _predicted(net: EventTable, context: ResidualContext, *, departures: bool) -> CodedRows:
    rows = CodedRows.of(net)
    if departures:
        edges = lifespans(net, context.node_count, context.directed).edges
        ended = edges.take(edges.end < net.step_count)
        removals = CodedRows.alike(ended.end, REMOVE_EDGE, ended.source, ended.target)
        rows = rows.take(rows.event != REMOVE_EDGE).followed_by(removals)
    return rows.canonical(context.directed)


def _ordered_steps(rows: CodedRows, extras: CodedRows, step_count: int) -> tuple[Flags, Ints, Ints]:
    """The ordered steps, the places of their changes, and where each change's step ends."""
    ordered = np.zeros(step_count, np.bool_)
    ordered[extras.step] = True
    places = np.flatnonzero(ordered[rows.step] & (rows.event != CONTACT))
    steps = rows.step[places]
    return ordered, places, np.searchsorted(steps, steps, side="right")
