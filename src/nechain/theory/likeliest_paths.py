"""The k most probable continuations of a history: k shortest paths, with -log2 p as length."""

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
from nechain.models.chain.definition import ChainDefinition
from nechain.models.chain.laws import Independent
from nechain.models.chain.replay import Replay
from nechain.models.chain.schedule import Schedule
from nechain.models.chain.transitions import ADD_NODE, REMOVE_NODE, SAME, TRANSITION_NAMES, joined
from nechain.support.errors import InputError, ModelError, TooLargeError
from nechain.theory.enumeration.graph_codes import GraphCoding, code_of
from nechain.theory.enumeration.labelled_graphs import SIZE_CHANGES, check_enumerable, outcomes

_MOST_PATHS, _MOST_ENUMERATED_STATES, _LONGEST_CODE = 500_000, 20_000, 56

# A size and a graph's code. The Erdős-Rényi chain's future depends on the size alone.
type _State = tuple[int, int]


class _Transition(NamedTuple):
    """One step of a path. Nodes are numbered by birth; `pairs` are the edges that it changes."""

    bits: float
    kind: int
    after: _State
    node: int = 0
    pairs: tuple[tuple[int, int], ...] = ()


def likeliest_paths(
    chain: ChainDefinition, history: History, steps: int, count: int
) -> pl.DataFrame:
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
        options, code, most = (
            partial(_erdos_renyi_transitions, schedule, links.q, count),
            0,
            _MOST_PATHS,
        )
    else:
        _check_small(chain, len(members) + steps)
        options, most = partial(_enumerated_transitions, chain, count), _MOST_ENUMERATED_STATES
        code = code_of(history.at(history.end), members)
    paths = islice(_best_first(cache(options), (len(members), code), steps, count, most), count)
    rows = [
        (rank, 2.0**-bits, bits, *row)
        for rank, (bits, transitions) in enumerate(paths, start=1)
        for row in _events(transitions, [str(label) for label in members])
    ]
    schema = {"rank": int, "probability": float, "bits": float, "step": int}
    return pl.DataFrame(
        rows, schema | dict.fromkeys(("event", "source", "target"), str), orient="row"
    )


def _best_first(
    options: Callable[[_State], list[_Transition]], start: _State, steps: int, count: int, most: int
) -> Iterator[tuple[float, list[_Transition]]]:
    """Best-first search, which yields paths of so many steps in order of rising cost.

    Only the `count` cheapest paths into a state can begin one of the best, so others are pruned.
    """
    # An entry takes the option of that rank from a state. Its path is a linked list.
    queue: list[Any] = [(options(start)[0].bits, 0, 0.0, 1, start, 0, None)]
    arrivals: Counter[tuple[int, _State]] = Counter()
    for turn in range(1, _MOST_PATHS):
        if not queue:
            return
        if len(arrivals) > most:
            break
        bits, _, before, step, state, rank, path = heapq.heappop(queue)
        transition, *others = options(state)[rank : rank + 2]
        for other in others:
            heapq.heappush(
                queue, (before + other.bits, -2 * turn, before, step, state, rank + 1, path)
            )
        arrivals[step, transition.after] += 1
        if step == steps:
            yield bits, _unlinked((transition, path))
        elif arrivals[step, transition.after] <= count:
            for best in options(transition.after)[:1]:
                entry = (
                    bits + best.bits,
                    -2 * turn - 1,
                    bits,
                    step + 1,
                    transition.after,
                    0,
                    (transition, path),
                )
                heapq.heappush(queue, entry)
    raise TooLargeError(f"{count:,} continuations of {steps:,} steps are too many; ask for fewer")


def _unlinked(path: Any) -> list[_Transition]:
    transitions = []
    while path:
        transition, path = path
        transitions.append(transition)
    return transitions[::-1]


def _erdos_renyi_transitions(
    schedule: Schedule, q: float, count: int, state: _State
) -> list[_Transition]:
    size = state[0]
    if size == 0:
        return []
    probabilities = schedule.table[min(size, len(schedule.table)) - 1]
    costs = {
        kind: -log2(probability)
        for kind, probability in enumerate(probabilities)
        if probability > 0
    }
    transitions = [_Transition(costs[SAME], SAME, state)] if SAME in costs else []
    for node in range(min(size, count) if REMOVE_NODE in costs else 0):
        transitions.append(
            _Transition(costs[REMOVE_NODE] + log2(size), REMOVE_NODE, (size - 1, 0), node)
        )
    exceptions = chained.from_iterable(combinations(range(size), k) for k in range(size + 1))
    for unusual in islice(exceptions, count if ADD_NODE in costs else 0):
        linked = unusual if q <= 0.5 else sorted(set(range(size)) - set(unusual))
        bits = costs[ADD_NODE] - len(linked) * log2(q) - (size - len(linked)) * log2(1 - q)
        pairs = tuple((size, other) for other in linked)
        transitions.append(_Transition(bits, ADD_NODE, (size + 1, 0), size, pairs))
    return sorted(transitions)[:count]


def _enumerated_transitions(chain: ChainDefinition, count: int, state: _State) -> list[_Transition]:
    size, code = state
    if size == 0:
        return []
    coding = GraphCoding(size, chain.directed)
    kinds, probabilities, codes = (part[0] for part in outcomes(chain, coding, np.array([code])))
    pairs = list(
        zip(*(ends.tolist() for ends in GraphCoding(size + 1, chain.directed).ends()), strict=True)
    )
    transitions = []
    for place in np.argsort(-probabilities, kind="stable")[
        : min(count, np.count_nonzero(probabilities))
    ]:
        kind, after = int(kinds[place]), int(codes[place])
        changed = 0 if kind == REMOVE_NODE else after ^ code
        touched = tuple(pair for bit, pair in enumerate(pairs) if changed >> bit & 1)
        node = place - 1 if kind == REMOVE_NODE else size
        following = (size + int(SIZE_CHANGES[kind]), after)
        transitions.append(_Transition(-log2(probabilities[place]), kind, following, node, touched))
    return transitions


def _check_small(chain: ChainDefinition, reach: int) -> None:
    check_enumerable(chain)
    largest = max(n for n in range(12) if GraphCoding(n, chain.directed).bits <= _LONGEST_CODE)
    if min(reach, chain.n_max or reach) > largest:
        raise TooLargeError(
            f"these continuations may reach {reach:,} nodes, and without the Erdős-Rényi laws "
            f"they are searched only to {largest}; simulate from the history instead"
        )


def _by_birth(history: History) -> list[Any]:
    """The labels of the last graph's nodes, the oldest first."""
    replay = Replay.of(history)
    transitions = joined([replay.opening, replay.transitions])
    latest = np.full(history.nodes, -1)
    rows = np.flatnonzero((transitions.kind == ADD_NODE) | (transitions.kind == REMOVE_NODE))
    np.maximum.at(latest, transitions.first[rows], rows)
    latest = np.sort(latest[latest >= 0])
    return history.labels.gather(
        transitions.first[latest[transitions.kind[latest] == ADD_NODE]]
    ).to_list()


def _events(transitions: list[_Transition], members: list[str]) -> Iterator[tuple[Any, ...]]:
    for step, transition in enumerate(transitions, start=1):
        event = TRANSITION_NAMES[transition.kind]
        if transition.kind == SAME:
            yield step, "tick", None, None
        elif transition.kind == REMOVE_NODE:
            yield step, event, members.pop(transition.node), None
        elif transition.kind == ADD_NODE:
            members.append(f"new {step}")
            yield step, event, members[-1], None
            event = "add_edge"
        for source, target in transition.pairs:
            yield step, event, members[source], members[target]
