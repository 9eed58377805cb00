"""Which items of a kind change: choices from each pool, then a flag for each watched item.

A node whose start changes then chooses its partners, in falling order of their numbers.
"""

import numpy as np

from nechain.engine.channel import DRAW, READ, Channel
from nechain.engine.decisions import flag
from nechain.engine.jit import inline, routine
from nechain.engine.subsets import sort_front
from nechain.engine.sum_tree import weight_below
from nechain.models.adaptive.parts.pairs import ABSENT, find_pair
from nechain.models.adaptive.ticks.candidates import (
    cooccurrence_slot,
    list_candidates,
    scan_other_nodes,
)
from nechain.models.adaptive.ticks.changes import (
    change_pair,
    change_presence,
    share_bits,
    tick_number,
)
from nechain.models.adaptive.ticks.features import count_outcome, describe
from nechain.models.adaptive.ticks.graph import far_node, latest_end, new_pair
from nechain.models.adaptive.ticks.learning import choose, learn_from_outcome, predict_flag
from nechain.models.adaptive.ticks.pools import choose_highest, pool_of, reweigh, wake, watch
from nechain.models.adaptive.ticks.state import (
    BEGIN,
    CONTINUE,
    END,
    EXPECTED,
    LATEST_PARTNERS,
    MORE,
    PAIR,
    PARTNER,
    PARTNER_QUEUE,
    PARTNER_TREE,
    PRESENCE,
    QUESTIONS,
    RESTORE,
    RESUME,
    RING,
    SCANNED_PARTNER,
    START,
    UNSEEN_PAIR,
    TickModel,
)
from nechain.models.adaptive.ticks.traces import (
    CHOSEN,
    GAINS_EXPECTED,
    LOSSES_EXPECTED,
    note_change,
    note_loss,
    refresh_node,
)
from nechain.support.arrays import Record

_STARTS_AVERAGED, _MANY_PARTNERS = 32, 3.0

# Outside a sweep, each list keeps at most so many unchanged items for each change of a usual tick.
_PLACES_PER_CHANGE, _SPARE_CHANGES = 64, 4


@routine
def begin_pairs(channel: Channel, model: TickModel, number: int, who: float) -> None:
    """Decide a node's partners, one or more, and what happens with each. `who` is in bits."""
    state, node = model.state, model.nodes[number]
    start = model.items[node.presence + 1]
    left = _list_given_partners(model, start, number)
    limit, chosen, who = number + 1 if state.stateful else state.node_count, 0, who / max(left, 1)
    tree = model.trees[state.tree_starts[PARTNER_TREE] : state.tree_starts[PARTNER_TREE + 1]]
    is_lone = int(node.known == 0)
    usual = state.usual_partners[is_lone]
    density = usual / max(weight_below(tree, limit), 1.0) if usual >= _MANY_PARTNERS else 0.0
    while state.budget > 0:
        spent = channel.state.bits
        left -= 1
        observed = int(model.queues[PARTNER_QUEUE, left]) if left >= 0 else 0
        partner = _choose_listed(channel, model, number, limit, observed)
        if partner == 0:
            # The next partner is the highest of those still to come.
            to_come = int(density * weight_below(tree, limit)) if density > 0.0 else 1
            partner = choose_highest(channel, tree, limit, max(to_come, 1), observed)
        limit = partner
        if limit == 0:
            break
        chosen += 1
        index = _join(channel, model, number, limit)
        network = model.networks[MORE]
        state.hints[0], state.hints[1], state.hints[2] = chosen, limit, 0
        describe(state, model.cells, network.rows, MORE, start, node, model.nodes[limit])
        probability = predict_flag(network, model.cells)
        has_more = flag(channel, probability, left > 0)
        learn_from_outcome(state, network, model.cells, 0, probability, has_more)
        state.whom_bits += channel.state.bits - spent
        share_bits(model.rows, int(model.items[index].rows), who, channel.state.bits - spent)
        model.items[index].rows = 0
        if not has_more:
            break
    note_change(start, state.tick)
    state.usual_partners[is_lone] += (chosen - usual) / _STARTS_AVERAGED


@inline
def _list_given_partners(model: TickModel, start: Record, number: int) -> int:
    """Move the rows that a node begins to its partners, and list those in rising order."""
    count, link, start.rows = 0, int(start.rows), 0
    while link:
        row = model.rows[link]
        other = row.target if row.source == number else row.source
        if model.nodes[other].rows == 0:
            model.queues[PARTNER_QUEUE, count] = other
            count += 1
        link, row.next, model.nodes[other].rows = int(row.next), model.nodes[other].rows, link
    sort_front(model.queues[PARTNER_QUEUE], count)
    return count


@inline
def _join(channel: Channel, model: TickModel, number: int, other: int) -> int:
    """Change the pair of two nodes, and return its item."""
    state, first, second = model.state, max(number, other), min(number, other)
    if channel.state.mode == DRAW and first == second and not state.loops:
        state.budget -= 1
        return UNSEEN_PAIR
    index = find_pair(model.pairs, first, second)
    if index == ABSENT:
        index = new_pair(model, first, second)
        for place in range(LATEST_PARTNERS):
            latest_partner = int(state.latest_partners[place])
            state.cooccurrences[cooccurrence_slot(latest_partner, other)] += np.float32(1)
            state.cooccurrences[cooccurrence_slot(other, latest_partner)] += np.float32(1)
    item = model.items[index]
    if item.up or item.asked == state.step:
        # The pair has had its turn. No writer chooses it, though a draw may.
        channel.state.failed |= channel.state.mode == READ
        state.budget -= 1
        return UNSEEN_PAIR
    item.asked, item.predicted_at, item.probability = state.step, 0, 0
    item.rows, model.nodes[other].rows = model.nodes[other].rows, 0
    change_pair(channel, model, index)
    wake(model, index)
    for node in (number, other):
        model.nodes[node].traces[CHOSEN] += np.float32(1)
        if node == other or not state.stateful:
            state.recent[state.recent_count % RING] = node
            state.recent_count += 1
    return index


@inline
def _choose_listed(
    channel: Channel, model: TickModel, number: int, limit: int, observed: int
) -> int:
    """A candidate or a scanned node below the limit, or 0 for none of them."""
    state, row = model.state, 0
    for question in range(PARTNER, SCANNED_PARTNER + 1):
        if question == PARTNER:
            count = list_candidates(model, number, limit)
        else:
            count = scan_other_nodes(model, number, limit)
        for candidate in range(1, count):
            if state.candidates[candidate] == observed:
                row = candidate
        state.work += count
        network = model.networks[question]
        row = choose(channel, state, network, model.cells, count, row) if count > 1 else 0
        if row > 0:
            break
    state.choices += 1
    return int(state.candidates[row]) if row > 0 else 0


@routine
def choose_from_pool(channel: Channel, model: TickModel, pool: int) -> None:
    """Decide which of a pool's items change, and watch them so that they get their turn."""
    state = model.state
    tree = model.trees[state.tree_starts[pool] : state.tree_starts[pool + 1]]
    count, state.queued[pool] = state.queued[pool], 0
    if tree[1] <= 0.0:
        return
    sort_front(model.queues[pool], count)
    network, given = model.networks[QUESTIONS + pool], count
    least = int(state.owes_contact and state.watched_count[START] == 0)
    count = least + tick_number(channel, state, network, model.cells, pool, tree[1], count - least)
    channel.state.failed |= channel.state.mode == READ and count > state.budget
    limit = state.item_count if pool == END else state.node_count
    for left in range(min(count, state.budget), 0, -1):
        spent = channel.state.bits
        observed = int(model.queues[pool, left - 1]) if given else 0
        limit = choose_highest(channel, tree, limit, left, observed)
        if limit == 0:
            break
        index = limit if pool == END else int(model.nodes[limit].presence) + (pool == BEGIN)
        model.items[index].from_pool, model.items[index].pool_bits = (
            True,
            channel.state.bits - spent,
        )
        watch(model, index)


@routine
def ask_watched(channel: Channel, model: TickModel, kind: int) -> None:
    """Give each watched item its turn. Those that change go to the front; the stale are dropped."""
    state, items = model.state, model.items
    index, state.watched[kind] = state.watched[kind], 0
    first_kept, last_kept, remaining = 0, 0, state.watched_count[kind]
    horizon = state.pair_horizon if kind == PAIR else state.node_horizon
    places = _PLACES_PER_CHANGE * (state.typical_changes + _SPARE_CHANGES)
    while index:
        item = items[np.uint64(index)]
        following, probability, spent = int(item.next_watched), 0.0, channel.state.bits
        changes, item.from_pool = item.from_pool, False
        remaining -= 1
        if state.budget > 0 and _can_change(model, item):
            item.asked = state.step
            changes |= kind == START and _must_begin(state, model.nodes[item.ends[0]], remaining)
            if not changes:
                changes, probability = _ask(channel, model, item, remaining)
            if changes:
                _change(channel, model, index, spent - np.float64(item.pool_bits))
                item.woken, item.predicted_at, probability = state.tick, 0, 1.0
        item.wanted, item.pool_bits = False, 0
        is_stale = state.tick - item.woken >= horizon or probability < state.least_chance
        is_stale |= places <= 0 and not changes
        if is_stale and not state.sweeping:
            item.watched = False
            state.watched_count[kind] -= 1
            if item.up or kind != PAIR:
                reweigh(model, index)
        elif changes:
            item.next_watched, state.watched[kind] = state.watched[kind], index
        else:
            items[last_kept].next_watched, item.next_watched = index, 0
            first_kept, last_kept, places = first_kept or index, index, places - 1
        state.work += 1
        index = following
    _append(state, model, kind, first_kept)


@inline
def _append(state: Record, model: TickModel, kind: int, index: int) -> None:
    last = state.watched[kind]
    if last == 0:
        state.watched[kind] = index
        return
    while model.items[last].next_watched:
        last = int(model.items[last].next_watched)
    model.items[last].next_watched = index


@inline
def _can_change(model: TickModel, item: Record) -> bool:
    """Whether an item could change: pairs and starts need their nodes."""
    if item.kind == PRESENCE:
        return bool(model.state.stateful)
    return bool(model.nodes[item.ends[0]].present and model.nodes[item.ends[1]].present)


@inline
def _must_begin(state: Record, node: Record, remaining: int) -> bool:
    if state.owes_contact and remaining == 0:
        return True
    # Newcomers take their turns latest first, so no other node can still begin a pair with it.
    return bool(node.silent and not node.has_contact and not state.stateful)


@inline
def _ask(channel: Channel, model: TickModel, item: Record, remaining: int) -> tuple[bool, float]:
    """Whether an item changes, and the probability that it would."""
    state, nodes, cells = model.state, model.nodes, model.cells
    question, changes, probability = (
        _question(state, item),
        False,
        float(np.float64(item.probability)),
    )
    network = model.networks[question]
    is_quiet = (
        probability < state.quiet_chance
        and state.tick - item.predicted_at < state.quiet_ticks
        and max(nodes[item.ends[0]].changed_at, nodes[item.ends[1]].changed_at) < item.predicted_at
        and not state.sweeping
    )
    if is_quiet:
        changes = flag(channel, probability, item.wanted)
        # The network is run after all if there is something to learn.
        if not changes and (state.frozen or network.pooled_error + probability < state.negligible):
            network.pooled_error += np.float32(probability * (not state.frozen))
            state.outcome_counts[question, EXPECTED] += np.float32(probability)
            return False, probability
    first, second = _nodes_concerned(model, item)
    hints = state.hints
    hints[0], hints[1], hints[2] = remaining, state.last_changes, state.typical_changes
    describe(state, cells, network.rows, question, item, nodes[first], nodes[second])
    probability = predict_flag(network, cells)
    if not is_quiet:
        changes = flag(channel, probability, item.wanted)
    item.probability, item.predicted_at = probability, state.tick
    learn_from_outcome(state, network, cells, 0, probability, changes)
    count_outcome(state, question, probability, changes)
    if item.kind != START and state.ends:
        breaks_off = question == CONTINUE and not changes and not state.stateful
        _note_expectation(state, nodes[first], item.up, probability, breaks_off)
        if second:
            _note_expectation(state, nodes[second], item.up, probability, breaks_off)
    if item.cut and not changes:
        item.cut = False
        note_change(item, state.tick)
    return changes, probability


@inline
def _question(state: Record, item: Record) -> int:
    if item.kind != PAIR or item.up:
        return pool_of(item)
    return RESTORE if item.cut else CONTINUE if item.updated == state.tick - 1 else RESUME


@inline
def _nodes_concerned(model: TickModel, item: Record) -> tuple[int, int]:
    """A node and its latest partner; or a pair's ends, in an order that a network can learn."""
    first, second = int(item.ends[0]), int(item.ends[1])
    one, other = model.nodes[first], model.nodes[second]
    if item.kind != PAIR:
        second = far_node(model.items, latest_end(model.items, one))
    elif one.known > other.known if model.state.stateful else one.sketched_at < other.sketched_at:
        first, second = second, first
    return first, second


@routine
def _note_expectation(
    state: Record, node: Record, is_up: bool, probability: float, is_lost: bool
) -> None:
    refresh_node(node, state.tick)
    node.traces[LOSSES_EXPECTED if is_up else GAINS_EXPECTED] += np.float32(probability)
    if is_lost:
        note_loss(node, state.tick)


@inline
def _change(channel: Channel, model: TickModel, index: int, spent: float) -> None:
    item = model.items[index]
    if item.kind == START:
        begin_pairs(channel, model, int(item.ends[0]), channel.state.bits - spent)
        return
    if item.kind == PRESENCE:
        change_presence(channel, model, index, False)
    else:
        change_pair(channel, model, index)
        for side in range(2):
            model.nodes[item.ends[side]].last_active = model.state.tick
    bits, is_pair = channel.state.bits - spent, item.kind == PAIR
    share_bits(model.rows, int(item.rows), bits * (not is_pair), bits * is_pair)
    item.rows = 0
