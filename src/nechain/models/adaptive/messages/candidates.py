"""The short list of likely sources or targets, and the probability that a network gives each.

After the listed nodes come two escapes: a new node, and, unless all are listed, the pool.
"""

import numpy as np

from nechain.engine.jit import inline, routine
from nechain.engine.lanes import WIDTH, Cells, Lanes, load, spread, store, swap_halves
from nechain.engine.rough import log2
from nechain.models.adaptive.choices import weigh_rows
from nechain.models.adaptive.messages import layout
from nechain.models.adaptive.messages.layout import CHOICE, NONE, TARGET, Memory
from nechain.models.adaptive.messages.recording import (
    DAY_WAVE,
    LATE_DAY_WAVE,
    SOURCE_COUNT,
    find_half,
)
from nechain.models.adaptive.messages.settings import MOST_LISTED
from nechain.models.adaptive.messages.traces import as_features, trace_now
from nechain.models.adaptive.network import attend, row_start
from nechain.support.arrays import Record, Records

_MORE_LISTED_PER_PICK = 3


@inline
def node_features(state: Record, node: Record) -> Lanes:
    """What a network sees of a node."""
    return as_features(state.node_rule, trace_now(state.node_rule, node, state))


@inline
def node_age(state: Record, node: Record) -> float:
    """How long ago a node was introduced, as a network sees it."""
    return (float(log2(state.contacts - node.born + 1)) - 12.0) * 0.25


@inline
def timeliness(state: Record, node: Record) -> np.float32:
    """How near the time of day is to the hours at which a node sends."""
    early, late = state.pulse[DAY_WAVE], state.pulse[LATE_DAY_WAVE]
    return np.float32(node.habit * early + node.late_habit * late)


@inline
def _pair_features(state: Record, pairs: Records, half: int) -> Lanes:
    features = as_features(state.pair_rule, trace_now(state.pair_rule, pairs[half >> 1], state))
    return swap_halves(features) if half & 1 else features


@routine
def focus_on(state: Record, node: Record, pairs: Records) -> None:
    """Put a node, and its latest pair, in the context of the decisions that follow."""
    store(state.context, WIDTH, node_features(state, node))
    store(state.context, 2 * WIDTH, _pair_features(state, pairs, node.latest_half))


@inline
def show_context(state: Record, network: Record, cells: Cells) -> None:
    """Give a network as much as it takes of the pulse and the node in focus."""
    store(state.context, 0, load(state.pulse, 0))
    for cell in range(0, network.context_inputs, WIDTH):
        store(cells, network.context + cell, load(state.context, cell))


@routine
def weigh_candidates(memory: Memory, role: int, source: int, size: int) -> int:
    """Begin a selection of `size` nodes: list candidates, and return the number of rows.

    Their probabilities are then the choice network's scores.
    """
    state, nodes, pairs, cells = memory.state, memory.nodes, memory.pairs, memory.cells
    network = memory.networks[CHOICE + role]
    state.selection += 1
    state.listed = 0
    more = _MORE_LISTED_PER_PICK * (size - 1)
    recent = state.recent_listed[role] + more
    if role == TARGET:
        half = int(nodes[source].latest_half)
        while half > 1 and state.listed < min(state.partners_listed + more, MOST_LISTED):
            pair = pairs[half >> 1]
            _add_row(state, network, cells, nodes, pairs, int(pair.ends[1 - (half & 1)]), half)
            half = int(pair.older[half & 1])
        recent = state.recent_listed[role] + 2 * (state.step_sources - 1)
    number = int(state.most_recent)
    for _ in range(min(recent, MOST_LISTED, state.node_count)):
        node = nodes[number]
        if node.listed_in != state.selection:
            half = int(node.latest_half)
            if role == TARGET:
                half = find_half(memory.pair_table, source, number)
            _add_row(state, network, cells, nodes, pairs, number, half)
        number = int(node.older)
    state.unlisted = number if state.node_count else NONE
    _relate_to_source(state, network, cells, nodes, source)
    rows = int(state.listed + 1 + (state.listed < state.node_count))
    for row in range(state.listed, rows):
        start = row_start(network, row)
        for cell in range(0, network.row_length, WIDTH):
            store(cells, start + cell, spread(0.0))
        cells[start + layout.IS_NEW + row - state.listed] = 3.0
    show_context(state, network, cells)
    if network.context_inputs:
        cells[network.context + SOURCE_COUNT + role] = np.float64(log2(size)) * 0.5
    attend(network, cells)
    weigh_rows(network, cells, rows)
    return rows


@inline
def _add_row(
    state: Record,
    network: Record,
    cells: Cells,
    nodes: Records,
    pairs: Records,
    number: int,
    half: int,
) -> None:
    node, start = nodes[number], row_start(network, state.listed)
    node.listed_in, node.row = state.selection, state.listed
    state.candidates[state.listed] = number
    state.listed += 1
    store(cells, start, node_features(state, node))
    store(cells, start + layout.PAIR_INPUTS, _pair_features(state, pairs, half))
    store(cells, start + layout.IS_NEW, spread(0.0))
    cells[start + layout.RANK] = np.float64(log2(state.listed)) * 0.5 - 1.5
    cells[start + layout.NODE_AGE] = node_age(state, node)
    cells[start + layout.AFFINITY] = timeliness(state, node)


@inline
def _relate_to_source(
    state: Record, network: Record, cells: Cells, nodes: Records, source: int
) -> None:
    """Mark the source itself, the step's other sources, and who could have been the source."""
    for row in range(state.listed):
        number, start = int(state.candidates[row]), row_start(network, row)
        cells[start + layout.IS_SELF] = 3.0 if number == source else 0.0
        cells[start + layout.IS_WAITING] = 2.0 if nodes[number].is_waiting else 0.0
        if not state.directed:
            cells[start + layout.IS_LATER] = 3.0 if is_later(nodes, number, source) else 0.0


@inline
def is_later(nodes: Records, first: int, second: int) -> bool:
    """Whether the first node's last contact came after the second's; ties go by number."""
    lead = nodes[first].contacts - nodes[second].contacts
    return bool(lead > 0 or (lead == 0 and first > second))
