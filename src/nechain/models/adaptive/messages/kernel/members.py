"""Whether a given node is one of several picked at once, and how often a contact is repeated."""

import numpy as np

from nechain.engine.channel import Channel
from nechain.engine.jit import inline, routine
from nechain.engine.lanes import WIDTH, load, spread, store
from nechain.engine.rough import log2_lanes
from nechain.models.adaptive.messages.kernel import baskets
from nechain.models.adaptive.messages.kernel.candidates import node_age, node_features
from nechain.models.adaptive.messages.kernel.layout import MEMBER, NONE, RELATED, Memory
from nechain.models.adaptive.parts.choices import learnt_flag
from nechain.models.adaptive.parts.network import attend
from nechain.support.arrays import Record, Records

# After a node's trace come these, each as a quarter of its logarithm.
(
    _ODDS,
    _REMAINING,
    _PICKED,
    _MISSES,
    _SUPPORT,
    _SHARED,
    _CITED,
    _BEST_SHARE,
    _BEST_HITS,
    _BEST_MISSES,
    _BEST_SIZE,
    _BEST_AGE,
    _BEST_IS_OWN,
    _IS_NEW,
    _DEPTH,
    _AGE,
    MEMBER_INPUTS,
) = range(WIDTH, 2 * WIDTH + 1)
FIRST_WEIGHTS = {_ODDS: 4.0, _SUPPORT: 2.0}
COPIES_INPUTS = 4


@routine
def is_member(channel: Channel, memory: Memory, number: int, odds: float, observed: bool) -> bool:
    """Whether a known node is picked, or, for NONE, one more new node. `odds` is a first guess."""
    state, cells, log = memory.state, memory.cells, memory.log
    node = memory.nodes[state.node_count if number == NONE else number]
    is_related = number != NONE and node.listed_in != state.selection
    network = memory.networks[RELATED if is_related else MEMBER + state.role]
    baskets.meet(state, node)
    row, best = cells[network.rows : network.rows + MEMBER_INPUTS], node.best_basket
    picked = state.pick_count - state.remaining
    row[_ODDS], row[_REMAINING], row[_PICKED] = odds, state.remaining, picked + 1
    row[_MISSES], row[_IS_NEW] = state.misses + 1, 256.0 if number == NONE else 1.0
    row[_SUPPORT] = 1.0 + 64.0 * np.float64(node.support)
    row[_SHARED] = 1.0 + 4.0 * np.float64(node.shared)
    row[_CITED] = 1.0 + 8.0 * np.float64(node.cited)
    row[_BEST_SHARE] = 1.0 + 64.0 * np.float64(node.best_share)
    row[_BEST_HITS] = 1 + 4 * log[best + baskets.HITS] * (best > 0)
    row[_BEST_MISSES] = 1 + 4 * log[best + baskets.MISSES] * (best > 0)
    row[_BEST_SIZE] = 1 + log[best + baskets.SIZE]
    row[_BEST_AGE] = (state.log_used - best) / 4096.0 if best else 1.0
    row[_BEST_IS_OWN] = 64.0 if best and log[best + baskets.OWNER] == state.source else 1.0
    row[_DEPTH] = (abs(state.cursor - number) + 1.0) / (state.node_count + 1.0) * 4.0
    row[_AGE] = 1.0
    store(row, WIDTH, log2_lanes(load(row, WIDTH)) * spread(0.25))
    row[_AGE] = node_age(state, node)
    store(row, 0, node_features(state, node))
    attend(network, cells)
    outcome = learnt_flag(channel, network, cells, observed)
    state.misses = 0 if outcome else state.misses + 1
    if best and not outcome:
        log[best + baskets.MISSES] += 1
    return outcome


@inline
def describe_copies(state: Record, network: Record, cells: Records, before: int) -> None:
    """Fill the context for a contact's copies, given how many its pair had last time."""
    if network.context_inputs:
        start = network.context
        cells[start], cells[start + 1] = min(before, 4), min(state.step_copies, 4)
        cells[start + 2], cells[start + 3] = state.pick_count > 1, before == 0
