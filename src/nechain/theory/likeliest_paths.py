"""The most probable ways for a history to go on: a best-first search over sequences of events."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain as chained
from itertools import combinations, islice
from math import log2
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nechain.history.history import History
from nechain.models.chain.definition import Definition
from nechain.models.chain.laws import Independent
from nechain.models.chain.replay import Replay
from nechain.models.chain.schedule import Schedule
from nechain.models.chain.transitions import ADD_NODE, REMOVE_NODE, SAME, TRANSITION_NAMES, joined
from nechain.support.errors import InputError, ModelError, TooLargeError
from nechain.theory.enumeration.graph_codes import Shape, code_of
from nechain.theory.enumeration.labelled_graphs import SIZE_CHANGES, check_listable, outcomes

_MOST_PATHS, _MOST_LISTED_STATES, _LONGEST_CODE = 500_000, 20_000, 56

# A size and a graph's code. The Erdős-Rényi chain's future depends on the size alone.
type _State = tuple[int, int]


class _Move(NamedTuple):
    """Nodes are places in order of birth. A new node's links are the pairs that it is in."""

    bits: float
    kind: int
    after: _State
    node: int = 0
    pairs: tuple[tuple[int, int], ...] = ()


def continuations(chain: Definition, history: History, steps: int, count: int) -> pl.DataFrame:
    """The `count` likeliest sequences of so many steps, as rows of events."""
    if steps < 1 or count < 1:
        raise InputError("steps and count must be at least 1")
    if history.directed != chain.directed or history.multigraph:
        raise ModelError("the history must be of simple graphs, directed only if the chain is")
    members = _by_birth(history)
    if not 1 <= len(members) <= (chain.n_max or len(members)):
        raise ModelError(f"the chain has no graph of {len(members):,} nodes, as the history ends")
    schedule, links = chain.schedule, chain.attachment
    if chain.is_erdos_renyi and isinstance(schedule, Schedule) and isinstance(links, Independent):
        options, code, most = partial(_erdos_renyi_moves, schedule, links.q, count), 0, _MOST_PATHS
    else:
        _check_small(chain, len(members) + steps)
        options, most = partial(_listed_moves, chain, count), _MOST_LISTED_STATES
        code = code_of(history.at(history.end), members)
    paths = islice(_best_first(cache(options), (len(members), code), steps, count, most), count)
    rows = [
        (rank, 2.0**-bits, bits, *row)
        for rank, (bits, moves) in enumerate(paths, start=1)
        for row in _events(moves, [str(label) for label in members])
    ]
    schema = {"rank": int, "probability": float, "bits": float, "step": int}
    return pl.DataFrame(
        rows, schema | dict.fromkeys(("event", "source", "target"), str), orient="row"
    )


def _best_first(
    options: Callable[[_State], list[_Move]], start: _State, steps: int, count: int, most: int
) -> Iterator[tuple[float, list[_Move]]]:
    """Paths by rising cost. Only the `count` cheapest ways into a state can begin a winner."""
    # An entry takes the option of that rank from a state. Its path is a linked list.
    queue: list[Any] = [(options(start)[0].bits, 0, 0.0, 1, start, 0, None)]
    arrivals: Counter[tuple[int, _State]] = Counter()
    for turn in range(1, _MOST_PATHS):
        if not queue:
            return
        if len(arrivals) > most:
            break
        bits, _, before, step, state, rank, path = heapq.heappop(queue)
        move, *others = options(state)[rank : rank + 2]
        for other in others:
            heapq.heappush(
                queue, (before + other.bits, -2 * turn, before, step, state, rank + 1, path)
            )
        arrivals[step, move.after] += 1
        if step == steps:
            yield bits, _unlinked((move, path))
        elif arrivals[step, move.after] <= count:
            for best in options(move.after)[:1]:
                entry = (
                    bits + best.bits,
                    -2 * turn - 1,
                    bits,
                    step + 1,
                    move.after,
                    0,
                    (move, path),
                )
                heapq.heappush(queue, entry)
    raise TooLargeError(f"{count:,} continuations of {steps:,} steps are too many; ask for fewer")


def _unlinked(path: Any) -> list[_Move]:
    moves = []
    while path:
        move, path = path
        moves.append(move)
    return moves[::-1]


def _erdos_renyi_moves(schedule: Schedule, q: float, count: int, state: _State) -> list[_Move]:
    size = state[0]
    if size == 0:
        return []
    chances = schedule.table[min(size, len(schedule.table)) - 1]
    costs = {kind: -log2(chance) for kind, chance in enumerate(chances) if chance > 0}
    moves = [_Move(costs[SAME], SAME, state)] if SAME in costs else []
    for node in range(min(size, count) if REMOVE_NODE in costs else 0):
        moves.append(_Move(costs[REMOVE_NODE] + log2(size), REMOVE_NODE, (size - 1, 0), node))
    exceptions = chained.from_iterable(combinations(range(size), k) for k in range(size + 1))
    for unusual in islice(exceptions, count if ADD_NODE in costs else 0):
        linked = unusual if q <= 0.5 else sorted(set(range(size)) - set(unusual))
        bits = costs[ADD_NODE] - len(linked) * log2(q) - (size - len(linked)) * log2(1 - q)
        pairs = tuple((size, other) for other in linked)
        moves.append(_Move(bits, ADD_NODE, (size + 1, 0), size, pairs))
    return sorted(moves)[:count]


def _listed_moves(chain: Definition, count: int, state: _State) -> list[_Move]:
    size, code = state
    if size == 0:
        return []
    shape = Shape(size, chain.directed)
    kinds, chances, codes = (part[0] for part in outcomes(chain, shape, np.array([code])))
    pairs = list(
        zip(*(ends.tolist() for ends in Shape(size + 1, chain.directed).ends()), strict=True)
    )
    moves = []
    for place in np.argsort(-chances, kind="stable")[: min(count, np.count_nonzero(chances))]:
        kind, after = int(kinds[place]), int(codes[place])
        changed = 0 if kind == REMOVE_NODE else after ^ code
        touched = tuple(pair for bit, pair in enumerate(pairs) if changed >> bit & 1)
        node = place - 1 if kind == REMOVE_NODE else size
        following = (size + int(SIZE_CHANGES[kind]), after)
        moves.append(_Move(-log2(chances[place]), kind, following, node, touched))
    return moves


def _check_small(chain: Definition, reach: int) -> None:
    check_listable(chain)
    largest = max(n for n in range(12) if Shape(n, chain.directed).bits <= _LONGEST_CODE)
    if min(reach, chain.n_max or reach) > largest:
        raise TooLargeError(
            f"these continuations may reach {reach:,} nodes, and without the Erdős-Rényi laws "
            f"they are searched only to {largest}; simulate from the history instead"
        )


def _by_birth(history: History) -> list[Any]:
    """The labels of the last graph's nodes, the oldest first."""
    replay = Replay.of(history)
    moves = joined([replay.opening, replay.transitions])
    latest = np.full(history.nodes, -1)
    rows = np.flatnonzero((moves.kind == ADD_NODE) | (moves.kind == REMOVE_NODE))
    np.maximum.at(latest, moves.first[rows], rows)
    latest = np.sort(latest[latest >= 0])
    return history.labels.gather(moves.first[latest[moves.kind[latest] == ADD_NODE]]).to_list()


def _events(moves: list[_Move], members: list[str]) -> Iterator[tuple[Any, ...]]:
    for step, move in enumerate(moves, start=1):
        event = TRANSITION_NAMES[move.kind]
        if move.kind == SAME:
            yield step, "tick", None, None
        elif move.kind == REMOVE_NODE:
            yield step, event, members.pop(move.node), None
        elif move.kind == ADD_NODE:
            members.append(f"new {step}")
            yield step, event, members[-1], None
            event = "add_edge"
        for source, target in move.pairs:
            yield step, event, members[source], members[target]
