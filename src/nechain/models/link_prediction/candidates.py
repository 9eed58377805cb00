"""The focus on one choice, and the nodes that are likely enough to be ranked one by one."""

import math

from nechain.engine.jit import inline, routine
from nechain.engine.simd import WIDTH, broadcast, load, store
from nechain.models.link_prediction.recency_lists import (
    ACTIVE,
    PARTNERS,
    SUCCESSORS,
    TARGETS,
    TYPED_TARGETS,
    find_head,
)
from nechain.models.link_prediction.state import (
    AS_PARTNER,
    AS_SOURCE,
    DIMENSIONS,
    EMBEDDING_KINDS,
    MOST_CANDIDATES,
    OF_TYPE,
    RECENT_PARTNERS,
    SOURCE,
    UNSEEN,
    State,
)
from nechain.models.relational.statistics import focus_on, partner_count
from nechain.support.arrays import Record

# In a network of up to so many nodes, all are candidates. So they are in one of up to
# MOST_CANDIDATES, after a step with more links than there are nodes.
_FEW_NODES = 256
# How far each list is read. Together they stay within MOST_CANDIDATES.
_SOURCES, _TYPED_TARGETS, _PARTNERS, _SUCCESSORS, _TARGETS, _ACTIVE = 48, 128, 192, 16, 16, 24
_TARGETS_OF_TYPE = 64
# Past the latest so many partners, only those with so many links are listed, unless by type.
_LATEST_PARTNERS, _REGULAR_LINKS = 10, 10
QUERY_PARTS = RECENT_PARTNERS + 2


@routine
def focus_on_choice(state: State, role: int, moment: Record, source: int, edge_type: int) -> None:
    """Turn to the choice of a source, or of a source's target, and list its candidates."""
    focus, stream, lists = state.focus, state.stream, state.lists
    focus.number += 1
    focus.role, focus.candidates = role, 0
    # The unit of time is the first gap, which a query within that gap may not know.
    focus.time = moment.time if stream.steps > 1 else 1.0
    focus.cosine, focus.sine = math.cos(moment.angle), math.sin(moment.angle)
    focus.source = source = source if source <= stream.nodes else UNSEEN
    focus.edge_type = edge_type = edge_type if edge_type <= stream.types else 0
    active = find_head(lists, ACTIVE, 0, 0)
    if role == SOURCE:
        _list(state, active, _SOURCES)
    else:
        focus_on(state.statistics, source, focus.time)
        for rank in range(RECENT_PARTNERS):
            is_there = rank < partner_count(state.statistics, source)
            focus.partners[rank] = state.statistics.partners[source, rank] if is_there else UNSEEN
        _sum_query(state)
        _list(state, find_head(lists, TYPED_TARGETS, source, edge_type), _TYPED_TARGETS)
        _list_partners(state, find_head(lists, PARTNERS, source, 0))
        for rank in range(2):
            focus.successors[rank] = find_head(lists, SUCCESSORS, focus.partners[rank], 0)
            _list(state, focus.successors[rank], _SUCCESSORS)
        _list(state, active, _ACTIVE)
        _list(
            state,
            find_head(lists, TARGETS, 0, edge_type),
            _TARGETS_OF_TYPE if edge_type else _TARGETS,
        )
        if source != UNSEEN:
            _add(state, source)
    if stream.nodes <= max(_FEW_NODES, min(stream.step_size, MOST_CANDIDATES)):
        _list(state, active, stream.nodes)


@inline
def is_candidate(state: State, node: int) -> bool:
    """Whether a node that has been seen is a candidate of the choice in focus."""
    return bool(state.nodes[node].listed == state.focus.number)


@inline
def query_part(focus: Record, part: int) -> tuple[int, float]:
    """One of the embeddings that add up to stand for the source in focus, and its weight."""
    if part < RECENT_PARTNERS:
        number, kind, weight = focus.partners[part], AS_PARTNER, 1.0 / (part + 1.5)
    elif part == RECENT_PARTNERS:
        number, kind, weight = focus.source, AS_SOURCE, 1.0
    else:
        number, kind, weight = focus.edge_type, OF_TYPE, 1.0
    return number * EMBEDDING_KINDS + kind, weight if number else 0.0


@inline
def _sum_query(state: State) -> None:
    for place in range(0, DIMENSIONS, WIDTH):
        total = broadcast(0.0)
        for part in range(QUERY_PARTS):
            row, weight = query_part(state.focus, part)
            total = total + broadcast(weight) * load(state.embeddings.values[row], place)
        store(state.embeddings.query, place, total)


@inline
def _list(state: State, head: int, most: int) -> None:
    entries, index = state.lists.entries, head
    for _ in range(min(entries[head].node, most)):
        index = entries[index].older
        _add(state, entries[index].node)


@inline
def _list_partners(state: State, head: int) -> None:
    entries, index = state.lists.entries, head
    for rank in range(min(entries[head].node, _PARTNERS)):
        index = entries[index].older
        if (
            rank < _LATEST_PARTNERS
            or entries[index].count >= _REGULAR_LINKS
            or state.focus.edge_type
        ):
            _add(state, entries[index].node)


@inline
def _add(state: State, number: int) -> None:
    focus, node = state.focus, state.nodes[number]
    if node.listed != focus.number:
        node.listed, node.place = focus.number, focus.candidates
        state.candidates[focus.candidates] = number
        focus.candidates += 1
