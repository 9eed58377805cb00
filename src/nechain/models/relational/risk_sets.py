"""The alternatives to each event's source and target, whole or sampled, with their statistics.

A large risk set is sampled. The most likely few alternatives are always listed, and m more are
drawn with replacement from a proposal q that favours recent nodes, the source's partners and
their partners. A drawn node's weight in the likelihood is 1 / (m q), which is McFadden's
correction for sampled alternatives. Since the chosen node takes the place of one draw unless it
is always listed, the conditional likelihood is exact, and estimates stay consistent.

That likelihood says little about bits, since a choice among 30 cannot cost 10. For bits, the
chosen node has weight 1 and all m draws are of others: the weighted sum is then the
Horvitz-Thompson estimate of the sum over the whole risk set.
"""

import math
from typing import NamedTuple

import numpy as np

from nechain.engine.jit import inline, kernel, routine
from nechain.engine.random import uniform
from nechain.models.adaptive.parts.pairs import ABSENT
from nechain.models.relational.sequence import EventSequence
from nechain.models.relational.statistics import (
    WIDTH,
    WINDOWS,
    Row,
    Statistics,
    apply_event,
    describe_node,
    describe_pair,
    empty_statistics,
    find_link,
    focus_on,
    partner_count,
)
from nechain.support.arrays import Codes, Flags, Floats, Ints, Records

# In place of a source: the choice is of the source itself.
NO_SOURCE = -1
ALWAYS_LISTED = 8
# The proposal's shares for a source's partners, for their partners, and for each of WINDOWS.
# The rest, and the share of any part that is empty, is uniform.
_PARTNER_SHARE, _CLOSURE_SHARE = 0.25, 0.2
_SOURCE_WINDOW_SHARES, _TARGET_WINDOW_SHARES = (0.15, 0.3, 0.25), (0.05, 0.15, 0.1)
_EVENTS_A_CALL = 4096


class Sampling(NamedTuple):
    """How risk sets are listed: whole up to `size` nodes, or else by a sample of that size."""

    size: int
    for_bits: bool = False


class RiskSets(NamedTuple):
    """Choice i has the rows ``offsets[i]:offsets[i + 1]``, of which the first was chosen."""

    # The position of each choice's event in the sequence.
    positions: Ints
    offsets: Ints
    nodes: Codes
    # The logarithm of each row's weight in the sum over its risk set.
    log_weights: Floats
    values: Row


def tabulate(
    sequence: EventSequence,
    scales: Floats,
    positions: Ints,
    places: list[int],
    sampling: Sampling,
    seed: int,
    *,
    of_targets: bool,
) -> RiskSets:
    """The risk sets of the interactions at some positions, with the statistics at some places.

    An interaction whose node was new has no choice, and neither has one without an alternative.
    """
    state = empty_statistics(
        sequence.structure, sequence.is_target, scales, len(sequence.interactions()), seed
    )
    is_wanted = np.zeros(len(sequence.events), np.bool_)
    is_wanted[positions] = True
    room = (len(positions) + 1) * (min(sampling.size, sequence.node_count) + 1)
    table = RiskSets(
        np.zeros(len(positions), np.int64),
        np.zeros(len(positions) + 1, np.int64),
        np.zeros(room, np.int32),
        np.zeros(room),
        np.zeros((room, len(places)), np.float32),
    )
    columns, row, count = np.array(places, np.int64), np.zeros(WIDTH, np.float32), 0
    last = int(positions.max(initial=-1)) + 1
    for start in range(0, last, _EVENTS_A_CALL):
        span = (start, min(start + _EVENTS_A_CALL, last))
        count = _tabulate(
            state,
            sequence.events,
            is_wanted,
            span,
            of_targets,
            sampling,
            columns,
            row,
            table,
            count,
        )
    rows = table.offsets[count]
    return RiskSets(
        table.positions[:count],
        table.offsets[: count + 1],
        table.nodes[:rows],
        table.log_weights[:rows],
        table.values[:rows],
    )


@kernel
def _tabulate(
    state: Statistics,
    events: Records,
    is_wanted: Flags,
    span: tuple[int, int],
    of_targets: bool,
    sampling: Sampling,
    columns: Ints,
    row: Row,
    table: RiskSets,
    count: int,
) -> int:
    for position in range(span[0], span[1]):
        event = events[position]
        source, chosen = (event.source, event.target) if of_targets else (NO_SOURCE, event.source)
        if is_wanted[position] and is_at_risk(state, source, chosen):
            if of_targets:
                focus_on(state, source, event.time)
            first = table.offsets[count]
            nodes, log_weights = table.nodes[first:], table.log_weights[first:]
            size = list_risk_set(state, source, chosen, sampling, nodes, log_weights)
            for index in range(size):
                describe_node(state, nodes[index], event.time, row)
                if of_targets:
                    describe_pair(state, source, nodes[index], event.edge_type, event.time, row)
                elif state.nodes[event.target].place >= 0:
                    log_weights[index] += log_free_partners(state, nodes[index])
                for column in range(len(columns)):
                    table.values[first + index, column] = row[columns[column]]
            if size > 1:
                table.positions[count] = position
                count += 1
                table.offsets[count] = first + size
        apply_event(state, event)
    return count


@inline
def is_at_risk(state: Statistics, source: int, code: int) -> bool:
    """Whether a node may be chosen: as a source, or else as a target of the given source."""
    node = state.nodes[code]
    if node.place < 0 or code == source or node.side != _side(state, source):
        return False
    if source == NO_SOURCE or not state.totals.simple:
        return True
    link = find_link(state, source, code)
    return bool(link == ABSENT or state.links[link].live == 0)


@inline
def log_free_partners(state: Statistics, source: int) -> float:
    """A source's offset where ties last: it has a chance to act for each tie that it lacks."""
    totals = state.totals
    if not totals.simple:
        return 0.0
    others = totals.at_risk[1] if totals.bipartite else totals.at_risk[0] - 1
    return math.log(max(others - state.nodes[source].blocked, 1e-3))


@routine
def list_risk_set(
    state: Statistics,
    source: int,
    chosen: int,
    sampling: Sampling,
    nodes: Codes,
    log_weights: Floats,
) -> int:
    """List the chosen node and then its alternatives, and return how many there are in all.

    A source must be in focus. If `chosen` is ABSENT, only alternatives are listed.
    """
    side, size = _side(state, source), 0
    if chosen != ABSENT:
        nodes[0], log_weights[0], size = chosen, 0.0, 1
    is_whole = state.totals.at_risk[side] <= sampling.size
    may_be_drawn = not (is_whole or sampling.for_bits or chosen == ABSENT)
    for index in range(state.totals.at_risk[side] if is_whole else ALWAYS_LISTED):
        code = state.risk_sets[side, index] if is_whole else _likely_node(state, source, index)
        if code == chosen:
            may_be_drawn = False
        elif (
            code != ABSENT
            and is_at_risk(state, source, code)
            and (is_whole or not _is_among(code, nodes, 0, size))
        ):
            nodes[size], log_weights[size] = code, 0.0
            size += 1
    if is_whole:
        return size

    draws = sampling.size - ALWAYS_LISTED
    first_certain, certain = int(may_be_drawn), size
    if may_be_drawn:
        log_weights[0] = -math.log(draws * _proposal_probability(state, source, chosen))
    for _ in range(draws - may_be_drawn):
        code = _propose(state, source)
        if is_at_risk(state, source, code) and not _is_among(code, nodes, first_certain, certain):
            nodes[size] = code
            log_weights[size] = -math.log(draws * _proposal_probability(state, source, code))
            size += 1
    return size


@inline
def _side(state: Statistics, source: int) -> int:
    return int(state.totals.bipartite and source != NO_SOURCE)


@inline
def _is_among(code: int, nodes: Codes, start: int, stop: int) -> bool:
    found = False
    for index in range(start, stop):
        found |= nodes[index] == code
    return found


@inline
def _likely_node(state: Statistics, source: int, index: int) -> int:
    """One of the source's latest partners or, for a source, an end of a latest interaction."""
    if source != NO_SOURCE:
        return (
            int(state.partners[source, index]) if index < partner_count(state, source) else ABSENT
        )
    interaction = state.totals.interactions - 1 - index // 2
    return int(state.ends[interaction, index % 2]) if interaction >= 0 else ABSENT


@inline
def _shares(state: Statistics, source: int) -> tuple[float, float, tuple[float, float, float]]:
    if state.totals.interactions == 0:
        return 0.0, 0.0, (0.0, 0.0, 0.0)
    if source == NO_SOURCE:
        return 0.0, 0.0, _SOURCE_WINDOW_SHARES
    has_more_partners = partner_count(state, source) > ALWAYS_LISTED
    has_paths = state.totals.intermediaries > 0
    return _PARTNER_SHARE * has_more_partners, _CLOSURE_SHARE * has_paths, _TARGET_WINDOW_SHARES


@inline
def _below(state: Statistics, count: int) -> int:
    return int(uniform(state.totals) * count)


@routine
def _propose(state: Statistics, source: int) -> int:
    totals, side = state.totals, _side(state, source)
    partner_share, closure_share, window_shares = _shares(state, source)
    point = uniform(totals) - partner_share
    if point < 0:
        rank = ALWAYS_LISTED + _below(state, partner_count(state, source) - ALWAYS_LISTED)
        return int(state.partners[source, rank])
    point -= closure_share
    if point < 0:
        between = state.intermediaries[_below(state, totals.intermediaries)]
        return int(state.partners[between, _below(state, partner_count(state, between))])
    for window, length in enumerate(WINDOWS):
        point -= window_shares[window]
        if point < 0:
            interaction = totals.interactions - 1 - _below(state, min(length, totals.interactions))
            return int(state.ends[interaction, side if totals.bipartite else _below(state, 2)])
    return int(state.risk_sets[side, _below(state, totals.at_risk[side])])


@routine
def _proposal_probability(state: Statistics, source: int, code: int) -> float:
    """The probability that `_propose` gives a node at risk."""
    totals, paths = state.totals, state.paths[code]
    partner_share, closure_share, window_shares = _shares(state, source)
    probability, uniform_share = 0.0, 1.0 - partner_share - closure_share
    if source != NO_SOURCE and paths.stamp == totals.stamp:
        probability += closure_share * paths.walk
        if paths.rank > ALWAYS_LISTED:
            probability += partner_share / (partner_count(state, source) - ALWAYS_LISTED)
    for window, length in enumerate(WINDOWS):
        ends = max(min(length, totals.interactions), 1) * (2 - totals.bipartite)
        probability += window_shares[window] * state.nodes[code].in_window[window] / ends
        uniform_share -= window_shares[window]
    return float(probability + uniform_share / totals.at_risk[_side(state, source)])
