"""Draw the nodes of each interaction, and the duration of each tie, from the event model.

Interactions are drawn one at a time, and each sees all those before it. A small risk set is listed
whole. From a large one, a node is drawn by sampling importance resampling and then moved by some
Metropolis-Hastings steps, whose proposals are the epoch's stubs. So a draw costs the same with any
number of nodes.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from nechain.engine.jit import inline, kernel, routine
from nechain.engine.random import exponential, uniform
from nechain.inference.surrogates.derived import EXTENDED_WIDTH, derive
from nechain.inference.surrogates.quotas import (
    ACCOUNTS,
    KINDS,
    QUOTA_WIDTH,
    Quotas,
    account_of,
    describe_source_quota,
    describe_target_quota,
    kind_of,
    open_epochs,
)
from nechain.models.adaptive.parts.pairs import ABSENT
from nechain.models.relational.risk_sets import (
    NO_SOURCE,
    Sampling,
    is_at_risk,
    list_risk_set,
    log_free_partners,
)
from nechain.models.relational.sequence import DISSOLVE, ENTER, EVENT, INTERACT
from nechain.models.relational.statistics import (
    HAS_MET,
    NODE_WIDTH,
    Row,
    Statistics,
    apply_event,
    describe_node,
    describe_pair,
    find_link,
    focus_on,
)
from nechain.support import progress
from nechain.support.arrays import Codes, Floats, Ints, Record, Records, record, records

# The layers of a table of pair effects.
REPEATED_PAIR, NEW_PAIR, HAZARD = range(3)
_MOST_LISTED_WHOLE, _SAMPLE_SIZE, _METROPOLIS_STEPS = 96, 40, 16
# A source may have no target left, as in a nearly complete graph.
_SOURCE_TRIES = 8
# Clock readings this close are the same period.
_ROUNDING = 1e-6
_INTERACTIONS_A_CALL = 2048
_COUNTS = np.dtype(
    [(name, np.int64) for name in ("position", "interaction", "epoch", "live_ties", "summed")],
    align=True,
)


class Odds(NamedTuple):
    """The log odds of a choice: coefficients by place in a row, and the covariates' effects."""

    source: Row
    target: Row
    quota: Floats
    of_source_node: Floats
    # Covariate c puts node i in the class ``classes[i, c]``. Its effects on a pair are at
    # ``pair_effects[firsts[c] + sizes[c] * source's class + target's class, layer]``.
    classes: Codes
    firsts: Ints
    sizes: Ints
    pair_effects: Row
    # Whether a pair may interact twice in one step.
    allows_duplicates: bool


class Hazard(NamedTuple):
    """The odds that a tie ends in a period. Time is on a clock that counts periods."""

    # The ages at which bins start, and the factor for the ages in each.
    ages: Floats
    age_factors: Floats
    # No tie lasts longer than this.
    longest: float
    # The baseline odds summed up to some readings of the clock, between which they are constant.
    knots: Floats
    summed_odds: Floats
    # The coefficients of a pair's earlier ties and of their mean duration, and the latter's unit.
    earlier_ties: float
    earlier_duration: float
    typical_age: float
    # A period's length in time; or 0 if it is a step, and then the time of each step.
    length: float
    step_times: Floats


class Script(NamedTuple):
    """The events to draw. An interaction's node is ABSENT unless it is fixed."""

    events: Records
    # The clock at each event and, at an entry, when the node will next leave.
    clock: Floats
    leaving: Floats
    # When each node will first leave after its first interaction.
    first_leaving: Floats


class _Work(NamedTuple):
    counts: Record
    # The stubs left in each account, and each node's stubs at each end in this epoch.
    left: Ints
    proposal: Ints
    leaving: Floats
    # For each direction of each pair: its ties so far, and their periods.
    ties: Ints
    periods: Floats
    # For each event, the clock when its tie ends; and a heap of the live ties by that.
    ends: Floats
    heap: Ints
    ending: Record
    nodes: Codes
    log_weights: Floats
    row: Row
    quota_row: Row
    # The sum of the rows of the targets that were drawn.
    summed_rows: Floats


class Drawing:
    """Fills in a script's nodes. An interaction for which no pair is free keeps an ABSENT."""

    def __init__(
        self, state: Statistics, script: Script, quotas: Quotas, odds: Odds, hazard: Hazard
    ) -> None:
        nodes, events = len(state.nodes), len(script.events)
        listed = max(nodes, _MOST_LISTED_WHOLE) + 1
        self.script, self.odds = script, odds
        self._work = _Work(
            record(_COUNTS, epoch=-1),
            np.zeros(ACCOUNTS * nodes, np.int64),
            np.zeros(ACCOUNTS * nodes, np.int64),
            script.first_leaving.copy(),
            np.zeros(len(state.links), np.int64),
            np.zeros(len(state.links)),
            np.zeros(events),
            np.zeros(events, np.int64),
            records(1, EVENT)[0],
            np.zeros(listed, np.int32),
            np.zeros(listed),
            np.zeros(EXTENDED_WIDTH, np.float32),
            np.zeros(QUOTA_WIDTH, np.float32),
            np.zeros(EXTENDED_WIDTH),
        )
        self._draw = partial(_draw, state, script, quotas, odds, hazard, self._work)
        self.interactions = int((script.events["action"] == INTERACT).sum())

    def advance(self, stop: int) -> Floats:
        """Draw the interactions before `stop`, and return their targets' mean statistics."""
        work = self._work
        work.summed_rows[:], work.counts.summed = 0.0, 0
        while work.counts.interaction < stop:
            self._draw(min(work.counts.interaction + _INTERACTIONS_A_CALL, stop))
        means: Floats = work.summed_rows / (work.counts.summed or math.nan)
        return means

    def finish(self) -> Floats:
        """Draw all that is left, and return the clock at which each event's tie ends."""
        with progress.task("Drawing events", self.interactions) as advance:
            while (done := int(self._work.counts.interaction)) < self.interactions:
                self.advance(min(done + _INTERACTIONS_A_CALL, self.interactions))
                advance(int(self._work.counts.interaction) - done)
        return self._work.ends


@kernel
def _draw(
    state: Statistics,
    script: Script,
    quotas: Quotas,
    odds: Odds,
    hazard: Hazard,
    work: _Work,
    stop: int,
) -> None:
    counts = work.counts
    while counts.interaction < stop:
        position = counts.position
        counts.position += 1
        event = script.events[position]
        while counts.live_ties and work.ends[work.heap[0]] < script.clock[position] - _ROUNDING:
            _dissolve(state, script, hazard, work, _pop(work))
        if event.action != INTERACT:
            if event.action == ENTER:
                work.leaving[event.source] = script.leaving[position]
            apply_event(state, event)
            continue
        _open_epochs(quotas, work)
        counts.interaction += 1
        if not _choose_pair(state, quotas, odds, work, event):
            event.target = ABSENT
            continue
        link, directed = find_link(state, event.source, event.target), state.totals.directed
        is_new = link == ABSENT or state.pair_counters[link].events == 0
        kind = kind_of(quotas, event.source, event.target, is_new)
        work.left[account_of(event.source, False, directed) + kind] -= 1
        work.left[account_of(event.target, True, directed) + kind] -= 1
        apply_event(state, event)
        if state.totals.lasting:
            work.ends[position] = _draw_end(
                state, odds, hazard, work, event, script.clock[position]
            )
            _push(work, position)


@inline
def _open_epochs(quotas: Quotas, work: _Work) -> None:
    old = work.counts.epoch
    new = work.counts.epoch = open_epochs(quotas, old, work.counts.interaction, work.left)
    if new != old:
        # The first account at each end stands for all of them.
        for index in range(quotas.offsets[max(old, 0)], quotas.offsets[new]):
            work.proposal[quotas.stubs[index] & -KINDS] = 0
        for index in range(quotas.offsets[new], quotas.offsets[new + 1]):
            work.proposal[quotas.stubs[index] & -KINDS] += 1


@routine
def _choose_pair(state: Statistics, quotas: Quotas, odds: Odds, work: _Work, event: Record) -> bool:
    """Draw the nodes of an interaction that are not fixed. Returns whether it has both."""
    has_source, has_target = event.source != ABSENT, event.target != ABSENT
    for _ in range(_SOURCE_TRIES):
        if not has_source:
            event.source = _choose(state, quotas, odds, work, event, NO_SOURCE)
        if event.source == ABSENT or has_target:
            return bool(event.source != ABSENT)
        focus_on(state, event.source, event.time)
        event.target = _choose(state, quotas, odds, work, event, event.source)
        if event.target != ABSENT:
            _log_odds(state, quotas, odds, work, event, event.source, event.target)
            for place in range(EXTENDED_WIDTH):
                work.summed_rows[place] += work.row[place]
            work.counts.summed += 1
            return True
        if has_source:
            break
    return False


@routine
def _choose(
    state: Statistics, quotas: Quotas, odds: Odds, work: _Work, event: Record, source: int
) -> int:
    """Draw a target for a source, or else a source. Returns ABSENT if no node can be one."""
    totals = state.totals
    is_large = totals.at_risk[int(totals.bipartite and source != NO_SOURCE)] > _MOST_LISTED_WHOLE
    chosen, chosen_odds = ABSENT, -math.inf
    for size in (_SAMPLE_SIZE if is_large else _MOST_LISTED_WHOLE, len(work.nodes)):
        sampling, best = Sampling(size, False), -math.inf
        for index in range(
            list_risk_set(state, source, ABSENT, sampling, work.nodes, work.log_weights)
        ):
            log_odds = _log_odds(state, quotas, odds, work, event, source, work.nodes[index])
            # The Gumbel-max trick draws from the softmax in one pass.
            key = log_odds + work.log_weights[index] - math.log(exponential(totals))
            if key > best:
                best, chosen, chosen_odds = key, int(work.nodes[index]), log_odds
        # Only if the sample holds no free node is a large risk set listed whole.
        if chosen != ABSENT or not is_large:
            break
    first, stop = quotas.offsets[work.counts.epoch], quotas.offsets[work.counts.epoch + 1]
    end = account_of(0, source != NO_SOURCE, totals.directed)
    for _ in range(_METROPOLIS_STEPS if is_large and chosen != ABSENT and first < stop else 0):
        account = quotas.stubs[first + int(uniform(totals) * (stop - first))] & -KINDS
        node = account // ACCOUNTS
        if account % ACCOUNTS == end and is_at_risk(state, source, node):
            log_odds = _log_odds(state, quotas, odds, work, event, source, node)
            back = work.proposal[ACCOUNTS * chosen + end] / work.proposal[account]
            if uniform(totals) < back * math.exp(min(log_odds - chosen_odds, 100.0)):
                chosen, chosen_odds = node, log_odds
    return chosen


@routine
def _log_odds(
    state: Statistics,
    quotas: Quotas,
    odds: Odds,
    work: _Work,
    event: Record,
    source: int,
    node: int,
) -> float:
    row, total = work.row, 0.0
    describe_node(state, node, event.time, row)
    if source == NO_SOURCE:
        describe_source_quota(work.left, node, work.quota_row)
        for place in range(NODE_WIDTH):
            total += odds.source[place] * row[place]
        total += odds.of_source_node[node]
        if event.target == ABSENT:
            total += log_free_partners(state, node)
        else:
            total += _pair_effect(odds, node, event.target, NEW_PAIR)
    else:
        describe_pair(state, source, node, event.edge_type, event.time, row)
        is_new = row[HAS_MET] == 0
        may_be_duplicate = not (is_new or odds.allows_duplicates)
        if may_be_duplicate and _last_time(state, source, node) == event.time:
            return -math.inf
        kind = kind_of(quotas, source, node, is_new)
        describe_target_quota(work.left, source, node, kind, state.totals.directed, work.quota_row)
        derive(row)
        for place in range(EXTENDED_WIDTH):
            total += odds.target[place] * row[place]
        total += _pair_effect(odds, source, node, NEW_PAIR if is_new else REPEATED_PAIR)
    for place in range(QUOTA_WIDTH):
        total += odds.quota[place] * work.quota_row[place]
    return total


@inline
def _last_time(state: Statistics, source: int, target: int) -> float:
    return float(state.pair_counters[find_link(state, source, target)].last)


@inline
def _pair_effect(odds: Odds, source: int, target: int, layer: int) -> float:
    total = 0.0
    for covariate in range(len(odds.sizes)):
        row = odds.firsts[covariate] + odds.sizes[covariate] * odds.classes[source, covariate]
        total += odds.pair_effects[row + odds.classes[target, covariate], layer]
    return total


@routine
def _draw_end(
    state: Statistics, odds: Odds, hazard: Hazard, work: _Work, event: Record, start: float
) -> float:
    """The clock when a new tie ends: by the hazard, or when one of its nodes leaves."""
    link = find_link(state, event.source, event.target)
    mean_duration = work.periods[link] / max(work.ties[link], 1) / hazard.typical_age
    factor = math.exp(
        hazard.earlier_ties * math.log1p(work.ties[link])
        + hazard.earlier_duration * math.log1p(mean_duration)
        + _pair_effect(odds, event.source, event.target, HAZARD)
    )
    end = min(work.leaving[event.source], work.leaving[event.target], start + hazard.longest)
    # The tie ends when its cumulative hazard passes an exponential draw.
    remaining, summed = exponential(state.totals), _summed_odds(hazard, start)
    for index in range(len(hazard.age_factors)):
        survived = hazard.ages[index] - 1
        if start + survived >= end:
            break
        width = hazard.ages[index + 1] - hazard.ages[index]
        before, summed = summed, _summed_odds(hazard, start + survived + width)
        rate = math.log1p(factor * hazard.age_factors[index] * (summed - before) / width)
        if remaining < rate * width:
            end = min(end, start + survived + 1 + math.floor(remaining / rate))
            break
        remaining -= rate * width
    if end < math.inf:
        work.ties[link] += 1
        work.periods[link] += end - start
    return float(end)


@inline
def _summed_odds(hazard: Hazard, clock: float) -> float:
    knots, sums = hazard.knots, hazard.summed_odds
    after = min(max(int(np.searchsorted(knots, clock)), 1), len(knots) - 1)
    slope = (sums[after] - sums[after - 1]) / (knots[after] - knots[after - 1])
    return float(sums[after - 1] + slope * (clock - knots[after - 1]))


@inline
def _dissolve(
    state: Statistics, script: Script, hazard: Hazard, work: _Work, position: int
) -> None:
    tie, ending, end = script.events[position], work.ending, work.ends[position]
    ending.time = end * hazard.length if hazard.length else hazard.step_times[int(end)]
    ending.source, ending.target, ending.action = tie.source, tie.target, DISSOLVE
    ending.amount = ending.time - tie.time
    apply_event(state, ending)


@inline
def _push(work: _Work, position: int) -> None:
    heap, place = work.heap, work.counts.live_ties
    work.counts.live_ties += 1
    while place and work.ends[heap[(place - 1) // 2]] > work.ends[position]:
        heap[place] = heap[(place - 1) // 2]
        place = (place - 1) // 2
    heap[place] = position


@inline
def _pop(work: _Work) -> int:
    heap, ends = work.heap, work.ends
    work.counts.live_ties -= 1
    size, first, place = work.counts.live_ties, heap[0], 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += child + 1 < size and ends[heap[child + 1]] < ends[heap[child]]
        if ends[heap[child]] >= ends[heap[size]]:
            break
        heap[place] = heap[child]
        place = child
    heap[place] = heap[size]
    return int(first)
