"""Marking the items that a given step changes, so that each question can be answered at once."""

from nechain.engine.jit import inline, routine
from nechain.history.table import ADD_EDGE, CONTACT
from nechain.models.adaptive.parts.pairs import ABSENT, find_pair
from nechain.models.adaptive.ticks.kernel.candidates import outranks
from nechain.models.adaptive.ticks.kernel.pools import pool_of
from nechain.models.adaptive.ticks.kernel.world import PAIR, PRESENCE, World
from nechain.support.arrays import Records


@inline
def holds_contact(rows: Records, first: int, stop: int) -> bool:
    """Whether a given step has a contact. In net form, contacts come last."""
    return bool(stop > first and rows[stop - 1].event == CONTACT)


@routine
def mark_given(world: World, kind: int, first: int, stop: int) -> None:
    """Mark the items of one kind that some rows change, once the kinds before it are decided."""
    state, nodes = world.state, world.nodes
    for link in range(first, stop):
        row = world.rows[link]
        later, earlier = (
            int(max(row.source, row.target)),
            int(min(row.source, row.target)),
        )
        if kind == PRESENCE:
            state.newcomers = max(state.newcomers, later + 1 - state.node_count)
            if row.event < ADD_EDGE and later >= state.node_count:
                nodes[later].rows = link
            elif row.event < ADD_EDGE:
                _want(world, int(nodes[later].presence), link)
            elif row.event == CONTACT and state.stateful:
                for number in (later, earlier):
                    if number < state.node_count and not nodes[number].present:
                        _want(world, int(nodes[number].presence), 0)
        elif row.event < ADD_EDGE or row.placed:
            continue
        elif kind == PAIR:
            index = find_pair(world.pairs, later, earlier)
            if index != ABSENT and (world.items[index].up or world.items[index].watched):
                row.placed = True
                _want(world, index, link)
        else:
            senior = later if outranks(state, nodes, later, earlier) else earlier
            _want(world, int(nodes[senior].presence) + 1, link)


@inline
def _want(world: World, index: int, link: int) -> None:
    """Add a row, if there is one, to an item's chain. An item in a pool joins that pool's queue."""
    state, item = world.state, world.items[index]
    if link:
        world.rows[link].next, item.rows = item.rows, link
    if not item.wanted and not item.watched:
        pool = pool_of(item)
        world.queues[pool, state.queued[pool]] = index if item.kind == PAIR else item.ends[0]
        state.queued[pool] += 1
    item.wanted = True
