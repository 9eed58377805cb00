"""The standard null models of temporal networks. Each shuffles one thing and keeps the rest.

A pair's *timeline* is all its contacts, or all its ties. A tie keeps its duration. Weights and
types stay in their timeline.

| Method | Also called | Keeps |
|---|---|---|
| `shuffled_times` | timestamp shuffling | each pair's number of events, and the times |
| `shuffled_timelines` | topology-constrained link shuffling | aggregate graph, timelines |
| `shuffled_gaps` | inter-event shuffling | each pair's first time and its gaps |
| `rewired` | degree-constrained link shuffling | aggregate degrees, timelines |
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from nechain.engine.jit import inline, kernel
from nechain.history.events import distinct, oriented, run_starts
from nechain.history.history import History
from nechain.history.properties.ties import Ties, on_times, recorded_ties
from nechain.history.spans import Spans, chained, pair_keys
from nechain.history.times import Times
from nechain.inference.surrogates.assembly import later_by, offsets_of
from nechain.models.adaptive.parts.pairs import (
    ABSENT,
    empty_pairs,
    find_pair,
    put_pair,
    with_room_for,
)
from nechain.support.arrays import Codes, Flags, Ints

type NullModel = Callable[[History, np.random.Generator], Ties]

_MOST_REPAIRS = 40
_SWAP_ROUNDS = 20


def shuffled_times(history: History, rng: np.random.Generator) -> Ties:
    """Permute the times among the contacts, and the spells among the ties."""
    ties = recorded_ties(history)
    lasting, contacts = (
        _with_times_permuted(spans, history.directed, rng)
        for spans in (ties.lasting, ties.contacts)
    )
    return ties._replace(lasting=lasting, contacts=contacts)


def shuffled_timelines(history: History, rng: np.random.Generator) -> Ties:
    """Permute the timelines among the pairs that have one."""
    return _with_pairs(history, partial(_permuted, rng=rng))


def rewired(history: History, rng: np.random.Generator) -> Ties:
    """Rewire the aggregate graph by double edge swaps. Each timeline goes with its edge."""
    return _with_pairs(history, partial(_swapped, directed=history.directed, rng=rng))


def shuffled_gaps(history: History, rng: np.random.Generator) -> Ties:
    """Permute the gaps within each timeline: from one contact, or the end of a tie, to the next."""
    ties = recorded_ties(history)
    # Snapshots stay where they are, so their gaps are counted in steps.
    in_steps, parts = history.kind == "snapshots", (ties.lasting, ties.contacts)
    old = np.arange(len(ties.times)) if in_steps else ties.times
    starts, ends = zip(
        *(
            _times_after_shuffling_gaps(spans, old, spans is ties.lasting, history.directed, rng)
            for spans in parts
        ),
        strict=True,
    )
    times = distinct(np.concatenate([old, *starts, *ends]))
    lasting, contacts = (
        spans._replace(start=np.searchsorted(times, start), end=np.searchsorted(times, end))
        for spans, start, end in zip(parts, starts, ends, strict=True)
    )
    lasting.end[ties.lasting.end == len(old)] = len(times)
    contacts = contacts._replace(end=contacts.start + 1)
    nodes = on_times(ties.nodes, old, times)
    return Ties(ties.times if in_steps else times, nodes, lasting, contacts, ties.data)


NULL_MODELS: dict[str, NullModel] = {
    model.__name__: model for model in (shuffled_times, shuffled_timelines, shuffled_gaps, rewired)
}


def _keys(spans: Spans, directed: bool) -> Ints:
    return pair_keys(*oriented(spans.source, spans.target, directed), 32)


def _with_times_permuted(spans: Spans, directed: bool, rng: np.random.Generator) -> Spans:
    """Unless a pair's spans overlapped before, those that come to overlap are dealt again."""
    pairs = np.unique(_keys(spans, directed), return_inverse=True)[1] << 32
    dealt = rng.permutation(len(pairs))
    if not _overlaps(pairs | spans.start, pairs | spans.end).any():
        clashes = _overlaps(pairs | spans.start[dealt], pairs | spans.end[dealt])
        for _ in range(_MOST_REPAIRS if clashes.any() else 0):
            again = np.flatnonzero(clashes | (rng.random(len(pairs)) < clashes.mean()))
            trial = dealt.copy()
            trial[again] = dealt[rng.permutation(again)]
            found = _overlaps(pairs | spans.start[trial], pairs | spans.end[trial])
            if found.sum() <= clashes.sum():
                dealt, clashes = trial, found
            if not clashes.any():
                break
    return spans._replace(start=spans.start[dealt], end=spans.end[dealt])


def _overlaps(starts: Ints, ends: Ints) -> Flags:
    """Whether each interval starts before an earlier one has ended."""
    order, found = np.argsort(starts), np.zeros(len(starts), np.bool_)
    found[order[1:]] = starts[order[1:]] < np.maximum.accumulate(ends[order])[:-1]
    return found


def _times_after_shuffling_gaps(
    spans: Spans, times: Times, lasting: bool, directed: bool, rng: np.random.Generator
) -> tuple[Times, Times]:
    """The new time of each span's start and end. An end that is never is the last time."""
    keys = _keys(spans, directed)
    order = np.lexsort((spans.end, spans.start, keys))
    opens = run_starts(keys[order])
    first = np.maximum.accumulate(np.arange(len(order)) * opens)
    # Integer times are summed as integers, so that none is rounded.
    ticks = offsets_of(times, times) if times.dtype.kind == "f" else times.view(np.int64)
    starts = ticks[spans.start[order]]
    ends = ticks[np.minimum(spans.end, len(times) - 1)[order]] if lasting else starts
    gaps = np.where(opens, 0, starts - np.roll(ends, 1))
    # Ties of a multigraph that overlap have no gap between them, and keep their places.
    free = np.flatnonzero(~opens & (gaps >= 0))
    shuffled = gaps.copy()
    shuffled[free] = gaps[free[np.lexsort((rng.random(len(free)), first[free]))]]
    moves = (shuffled - gaps).cumsum()
    shifts = np.empty_like(moves)
    shifts[order] = moves - moves[first]
    last = np.minimum(spans.end, len(times) - 1) if lasting else spans.start
    start, end = (later_by(times[at], shifts, times) for at in (spans.start, last))
    return np.clip(start, times[0], times[-1]), np.clip(end, times[0], times[-1])


def _with_pairs(history: History, change: Callable[[Codes, Codes], tuple[Codes, Codes]]) -> Ties:
    """The ties with each timeline moved to the pair that `change` gives it. Loops stay."""
    ties = recorded_ties(history)
    every = chained(ties.lasting, ties.contacts)
    sources, targets = every.source.copy(), every.target.copy()
    moved = np.flatnonzero(sources != targets)
    keys = _keys(every, history.directed)[moved]
    _, firsts, pair = np.unique(keys, return_index=True, return_inverse=True)
    new_sources, new_targets = change(sources[moved[firsts]], targets[moved[firsts]])
    sources[moved], targets[moved] = new_sources[pair], new_targets[pair]
    count = len(ties.lasting.start)
    return ties._replace(
        lasting=ties.lasting._replace(source=sources[:count], target=targets[:count]),
        contacts=ties.contacts._replace(source=sources[count:], target=targets[count:]),
    )


def _permuted(sources: Codes, targets: Codes, rng: np.random.Generator) -> tuple[Codes, Codes]:
    order = rng.permutation(len(sources))
    return sources[order], targets[order]


def _swapped(
    sources: Codes, targets: Codes, directed: bool, rng: np.random.Generator
) -> tuple[Codes, Codes]:
    """Maslov and Sneppen's rewiring: a-b and c-d become a-d and c-b, if both are free."""
    # In a bipartite graph, the ends must stay on their sides.
    may_turn = not directed and bool(np.isin(sources, targets).any())
    for _ in range(_SWAP_ROUNDS):
        # The table forgets no key, so each round has a new one.
        table = with_room_for(empty_pairs(), 3 * len(sources))
        others = rng.integers(max(len(sources), 1), size=len(sources))
        _swap(sources, targets, others, may_turn & (rng.random(len(others)) < 0.5), directed, table)
    return sources, targets


@kernel
def _swap(
    sources: Codes, targets: Codes, others: Ints, turns: Flags, directed: bool, table: Ints
) -> None:
    for edge in range(len(sources)):
        _mark(table, sources[edge], targets[edge], directed, edge)
    for edge in range(len(sources)):
        other = others[edge]
        a, b, c, d = sources[edge], targets[edge], sources[other], targets[other]
        if turns[edge]:
            c, d = d, c
        if edge != other and _is_free(table, a, d, directed) and _is_free(table, c, b, directed):
            _mark(table, a, b, directed, ABSENT)
            _mark(table, c, d, directed, ABSENT)
            _mark(table, a, d, directed, edge)
            _mark(table, c, b, directed, other)
            targets[edge], sources[other], targets[other] = d, c, b


@inline
def _mark(table: Ints, source: int, target: int, directed: bool, edge: int) -> None:
    if not directed and source > target:
        source, target = target, source
    put_pair(table, source, target, edge)


@inline
def _is_free(table: Ints, source: int, target: int, directed: bool) -> bool:
    if not directed and source > target:
        source, target = target, source
    return bool(source != target and find_pair(table, source, target) == ABSENT)
