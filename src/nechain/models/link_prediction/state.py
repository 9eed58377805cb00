"""All that a link predictor knows, as arrays that grow.

Nodes and edge types are numbered from 1 as they first appear. Node 0 never has an event, and stands
for any node not yet seen; type 0 stands for no type. Beside the stream's own time there is an event
clock, which counts the links so far.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nechain.engine.simd import WIDTH, Buffer, aligned_zeros
from nechain.models.adaptive.parts.pairs import with_room_for
from nechain.models.link_prediction.network import MOST_LEARNT_ROWS, ROW, Ranker, new_network
from nechain.models.link_prediction.recency_lists import (
    RecencyLists,
    empty_lists,
    with_room_to_touch,
)
from nechain.models.relational.sequence import EVENT, SCALE_COUNT, Structure
from nechain.models.relational.statistics import Statistics, empty_statistics
from nechain.support.arrays import Codes, Floats, Record, Records, grown, record, records

SOURCE, TARGET = 0, 1
UNSEEN = 0
NODE_FEATURES, PLAIN_FEATURES, CONTEXT_FEATURES = 48, 96, 96
MOST_CANDIDATES = 1024
# Each node has three embeddings: as a source, as a source's recent partner, and as a target. The
# fourth of number i belongs to edge type i.
AS_SOURCE, AS_PARTNER, AS_TARGET, OF_TYPE, EMBEDDING_KINDS = range(5)
DIMENSIONS = 2 * WIDTH
RECENT_PARTNERS, RECENT_TYPES = 4, 4
# Types and levels past these numbers share rows of the contingency tables, and attributes past
# this number share features.
TYPE_ROWS, LEVEL_ROWS, ATTRIBUTE_SLOTS = 512, 64, 4
REPLAY_SLOTS, REPLAY_SLOT = 2048, (MOST_LEARNT_ROWS + 1) * ROW
LEAST_SCALE_RATIO = 3.0
_MOST_TOUCHES_AN_EVENT = 9


def _fields(**kinds: object) -> np.dtype[np.void]:
    return np.dtype(list(kinds.items()), align=True)


_F4, _F8, _I4, _I8 = np.float32, np.float64, np.int32, np.int64
# The events of a step are distinct, and sorted by action, source, type and target.
LINK_EVENT = np.dtype(
    [*((name, EVENT[name]) for name in EVENT.names or ()), ("copies", _I4), ("lasts", np.bool_)],
    align=True,
)
# A moment is a time, in units of the stream's first gap, and the angle of its time of day.
_MOMENT = {"time": _F8, "angle": _F8}
STEP = _fields(**_MOMENT, first=_I8, stop=_I8, learns=np.bool_)
QUERY = _fields(
    **_MOMENT, steps_before=_I8, row=_I8, source=_I4, target=_I4, edge_type=_I4, bits=_F8
)
_STREAM = _fields(
    nodes=_I8,
    types=_I8,
    steps=_I8,
    clock=_I8,
    time=_F8,
    step_size=_I8,
    directed=np.bool_,
    # Moving averages: the log of the gap between steps; and the
    # shares of events with a new pair, a new source and a new target.
    log_gap=_F8,
    novelty=(_F8, 3),
    # Quick and slow moving averages of the log event-clock ages of sources and of targets, and of
    # the shares of new pairs and of replies.
    habits=(_F8, (2, 4)),
    # The count, sum and sum of squares of the logs of the waits between a node's events.
    waits=(_F8, 3),
    # How many nodes have been in exactly one link, and in exactly two.
    rare=(_I8, 3),
)
_NODE = _fields(
    # By the event clock: its first event, and its last as a source and as a target.
    first=_I8,
    last=(_I8, 2),
    sightings=_I4,
    # Decayed sums over its events of the cosine and sine of the time of day, and of 1.
    daily=(_F4, 3),
    # It is a candidate, in this place, if `listed` is the number of the present focus.
    place=_I4,
    listed=_I8,
)
_LINK = _fields(last=_I8, amount=_F4, types=(np.int16, RECENT_TYPES))
_FOCUS = _fields(
    number=_I8,
    role=_I8,
    source=_I8,
    edge_type=_I8,
    time=_F8,
    cosine=_F8,
    sine=_F8,
    candidates=_I8,
    partners=(_I8, RECENT_PARTNERS),
    successors=(_I8, 2),
    changed_embeddings=_I8,
)
_LEARNER = _fields(random=np.uint64, examples=_I8, replays_due=_F8)


class Learner(NamedTuple):
    """What learns one role's choice: of the source, or of the target."""

    progress: Record
    ranker: Ranker
    # It scores a node by that node's features alone. `priors` holds each node's latest score.
    prior: Ranker
    priors: Buffer
    # The weights of the few terms that `retrieval` adds, and the sums of their squared gradients.
    term_weights: Buffer
    replay: Buffer
    replay_rows: Codes


class Embeddings(NamedTuple):
    """A row for each embedding. Gradients gather during a step, and are applied at its end."""

    values: NDArray[np.float32]
    gradients: NDArray[np.float32]
    squares: Floats
    is_changed: NDArray[np.bool_]
    changed: Codes
    # The sum that stands for the source in focus, and the gradient by that sum.
    query: Buffer


class State(NamedTuple):
    """The running statistics, and the choice that is in focus."""

    stream: Record
    focus: Record
    statistics: Statistics
    lists: RecencyLists
    nodes: Records
    links: Records
    # Sixteen decayed counts for each node and each pair: eight for either direction.
    node_traces: NDArray[np.float32]
    pair_traces: NDArray[np.float32]
    # For each node, random projections of its targets, and of its sources' targets; each is
    # followed by its inverse length.
    sketches: NDArray[np.float32]
    # Each node's attributes: as a level from 1 up, or 0; and as a number, or NaN.
    levels: Codes
    numbers: Floats
    # Contingency tables, with the margins in row and column 0: a link's type by the earlier types
    # of its pair, in each direction; and a target's level by its source's.
    type_tables: NDArray[np.float32]
    level_tables: NDArray[np.float32]
    # For each type: its links, those whose pair had met, and those that had met in this type.
    type_counts: NDArray[np.float32]
    embeddings: Embeddings
    candidates: Codes
    choice: Buffer
    # The log2 probability of each node, in the choice last weighed.
    log_probabilities: Buffer


def new_learner(role: int) -> Learner:
    """An untrained learner."""
    return Learner(
        record(_LEARNER, random=role),
        new_network(PLAIN_FEATURES, CONTEXT_FEATURES, seed=role),
        new_network(NODE_FEATURES, 0, seed=2 + role),
        np.zeros(1, np.float32),
        np.zeros(2 * WIDTH, np.float32),
        np.zeros(REPLAY_SLOT, np.float32),
        np.zeros(REPLAY_SLOTS, np.int32),
    )


def empty_state(attributes: int, *, directed: bool) -> State:
    """The state before any event."""
    # An undirected link is recorded both ways. The other flags follow the events as they come.
    structure = Structure(True, True, lasting=False, simple=False, weighted=True, typed=False)
    vectors = [np.zeros((1, DIMENSIONS), np.float32) for _ in range(2)]
    flags, changed = np.zeros(1, np.bool_), np.zeros(1, np.int32)
    state = State(
        record(_STREAM, directed=directed),
        record(_FOCUS),
        empty_statistics(
            structure,
            np.zeros(1, np.bool_),
            np.logspace(0, SCALE_COUNT - 1, SCALE_COUNT, base=LEAST_SCALE_RATIO),
            0,
            0,
        ),
        empty_lists(),
        records(1, _NODE),
        records(1, _LINK),
        np.zeros((1, WIDTH), np.float32),
        np.zeros((1, WIDTH), np.float32),
        np.zeros((1, 2, DIMENSIONS + 1), np.float32),
        np.zeros((1, attributes), np.int32),
        np.full((1, attributes), np.nan),
        np.zeros((2, TYPE_ROWS, TYPE_ROWS), np.float32),
        np.zeros((attributes, LEVEL_ROWS, LEVEL_ROWS), np.float32),
        np.zeros((TYPE_ROWS, 3), np.float32),
        Embeddings(
            vectors[0], vectors[1], np.zeros(1), flags, changed, aligned_zeros(2 * DIMENSIONS)
        ),
        np.zeros(MOST_CANDIDATES, np.int32),
        aligned_zeros((MOST_CANDIDATES + 3) * ROW),
        np.zeros(1, np.float32),
    )
    return with_room(state, 0, 0, 0)


def with_room(state: State, nodes: int, types: int, events: int) -> State:
    """The state, with room for so many nodes and types in all, and for so many more events."""
    statistics = _grown_statistics(state.statistics, nodes + 1, events, is_typed=types > 0)
    links, vectors = len(statistics.links), EMBEDDING_KINDS * (max(nodes, types) + 1)
    tables: tuple[Any, ...] = state.embeddings[:-1]
    query = state.embeddings.query
    return state._replace(
        statistics=statistics,
        lists=with_room_to_touch(state.lists, _MOST_TOUCHES_AN_EVENT * events),
        nodes=grown(state.nodes, nodes + 1),
        links=grown(state.links, links),
        node_traces=grown(state.node_traces, nodes + 1),
        sketches=grown(state.sketches, nodes + 1),
        pair_traces=grown(state.pair_traces, links // 2),
        embeddings=Embeddings._make([*(grown(table, vectors) for table in tables), query]),
        log_probabilities=grown(state.log_probabilities, nodes + 1 + WIDTH),
    )


def grown_learner(learner: Learner, nodes: int, events: int) -> Learner:
    """The learner, with room for so many nodes in all, and for so many more events."""
    slots = min(learner.progress.examples + events, REPLAY_SLOTS)
    return learner._replace(
        priors=grown(learner.priors, nodes + 1), replay=grown(learner.replay, slots * REPLAY_SLOT)
    )


def _grown_statistics(old: Statistics, nodes: int, events: int, *, is_typed: bool) -> Statistics:
    pairs = int(old.totals.pairs) + events
    typed = int(old.totals.typed_counters) + 2 * events * is_typed
    return old._replace(
        nodes=grown(old.nodes, nodes),
        node_counters=grown(old.node_counters, 2 * nodes),
        pair_table=with_room_for(old.pair_table, pairs),
        pair_counters=grown(old.pair_counters, 2 * pairs),
        links=grown(old.links, 2 * pairs),
        typed_table=with_room_for(old.typed_table, typed),
        typed_counters=grown(old.typed_counters, typed),
        partners=grown(old.partners, nodes),
        partner_times=grown(old.partner_times, nodes),
        ends=grown(old.ends, old.totals.interactions + events),
        paths=grown(old.paths, nodes),
    )
