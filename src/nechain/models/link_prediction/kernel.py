"""The two compiled loops: learning from steps, and answering queries between them."""

import math

import numpy as np
from numpy.typing import NDArray

from nechain.engine.jit import inline, kernel, routine
from nechain.engine.random import uniform
from nechain.engine.simd import WIDTH, load, store
from nechain.models.link_prediction.candidates import focus_on_choice, is_candidate
from nechain.models.link_prediction.features import (
    describe_candidates,
    describe_context,
    feature_count,
)
from nechain.models.link_prediction.network import (
    CHOSEN,
    MOST_LEARNT_ROWS,
    OFFSET,
    OWN_WEIGHT,
    ROW,
    SCORE,
    WEIGHT,
    learn,
    observe,
    score,
)
from nechain.models.link_prediction.recording import record_step, refresh_priors
from nechain.models.link_prediction.retrieval import (
    LOG2_E,
    learn_retrieval,
    log_normaliser,
    spread_unlisted,
    unlisted_score,
    update_embeddings,
)
from nechain.models.link_prediction.state import (
    REPLAY_SLOT,
    REPLAY_SLOTS,
    SOURCE,
    TARGET,
    UNSEEN,
    Learner,
    State,
)
from nechain.models.relational.sequence import INTERACT
from nechain.support.arrays import Codes, Floats, Ints, Record, Records

# An example has up to so many chosen nodes, the first so many candidates, and a sample of the rest.
_MOST_CHOSEN, _ALWAYS_LEARNT, _SAMPLED = 8, 8, 20
# So many typed links are learnt without their type, for the queries that give none.
_UNTYPED_SHARE = 0.1
# Links that come together are far from independent, so no example counts for more than so many.
_HEAVIEST_EXAMPLE = 32.0
# Retrieval is for the unlisted nodes, so it learns from only some of the other choices.
_LISTED_SOURCE_SHARE, _LISTED_TARGET_SHARE = 0.1, 0.5
# Each example brings _FIRST_REPLAYS / (1 + examples / _REPLAY_PATIENCE) replays. The store is a
# uniform sample, of at most about _REPLAY_REACH times as many examples as it holds.
_FIRST_REPLAYS, _REPLAY_PATIENCE, _REPLAY_REACH = 2, 4000, 16

type Workspace = tuple[Ints, Codes, Floats, Codes]


def new_workspace(events: int) -> Workspace:
    """Room to shuffle a step of so many events, and to build an example from it."""
    return (
        np.zeros(events + 1, np.int64),
        np.zeros(events + 1, np.int32),
        np.zeros(events + 1),
        np.zeros(MOST_LEARNT_ROWS + 1, np.int32),
    )


@kernel
def advance(
    state: State,
    learners: tuple[Learner, Learner],
    roles: tuple[int, int],
    steps: Records,
    events: Records,
    workspace: Workspace,
    queries: Records,
    asked: tuple[int, int],
    columns: Codes,
    table: NDArray[np.float32],
) -> None:
    """Learn the range of `roles` from some steps, and answer each query just before its step.

    A query's `bits` gain the log2 probability of its end in each role of the range `asked`. Or, if
    there are `columns`, its row of the table gets that of each of those nodes.
    """
    first = 0
    for index in range(len(steps) + 1):
        stop = first
        while stop < len(queries) and queries[stop].steps_before <= state.stream.steps:
            stop += 1
        for role in range(asked[0], asked[1] if stop > first else 0):
            _answer(state, learners[role], role, queries[first:stop], columns, table)
        first = stop
        if index == len(steps):
            break
        step = steps[index]
        batch, links = events[step.first : step.stop], 0
        while links < len(batch) and batch[links].action == INTERACT:
            links += 1
        if step.learns and state.stream.nodes and links:
            if roles[0] == SOURCE:
                _learn_sources(state, learners[SOURCE], step, batch[:links], workspace)
            _learn_targets(state, learners[TARGET], step, batch[:links], workspace)
            update_embeddings(state)
        record_step(state, step, batch, links)
        for role in range(roles[0], roles[1]):
            refresh_priors(state, learners[role], links)


@routine
def _answer(
    state: State,
    learner: Learner,
    role: int,
    queries: Records,
    columns: Codes,
    table: NDArray[np.float32],
) -> None:
    """Answer queries that are sorted by time, source and type, weighing each choice once."""
    known, log_probabilities = state.stream.nodes, state.log_probabilities
    rows, is_normalised, is_spread, shift = 0, False, False, 0.0
    for index in range(len(queries)):
        query, before = queries[index], queries[max(index - 1, 0)]
        is_same = index > 0 and query.time == before.time and query.angle == before.angle
        if role == TARGET:
            is_same &= query.source == before.source and query.edge_type == before.edge_type
        if not is_same:
            if role == TARGET:
                focus_on_choice(state, role, query, query.source, query.edge_type)
            else:
                focus_on_choice(state, role, query, UNSEEN, 0)
            rows = _rank(state, learner)
            is_normalised, is_spread = known == state.focus.candidates, False
        node = query.target if role == TARGET else query.source
        node = node if node <= known else UNSEEN
        # Most single pairs are candidates, and then the other nodes need not be looked at.
        is_unlisted = node != UNSEEN and not is_candidate(state, node)
        if not is_normalised and (len(columns) or is_unlisted):
            shift = state.choice[rows * ROW + SCORE] - log_normaliser(state, learner)
            is_normalised = True
        if len(columns) and not is_spread:
            spread_unlisted(state, learner, shift)
            is_spread = True
            for place in range(state.focus.candidates):
                log_probabilities[state.candidates[place]] = state.choice[(place + 1) * ROW + SCORE]
        if node == UNSEEN:
            query.bits += log_probabilities[UNSEEN]
        elif is_unlisted:
            query.bits += unlisted_score(state, learner, node) + np.float32(shift)
        else:
            query.bits += state.choice[(state.nodes[node].place + 1) * ROW + SCORE]
        for column in range(len(columns)):
            number = columns[column]
            table[query.row, column] = log_probabilities[
                np.uint32(number if number <= known else UNSEEN)
            ]


@inline
def _rank(state: State, learner: Learner) -> int:
    """Turn each row's SCORE into its log2 probability, and return the number of rows."""
    choice, candidates, features = state.choice, state.focus.candidates, feature_count(state)
    for place in range(candidates):
        choice[(place + 1) * ROW + OFFSET] = place
    describe_candidates(state, candidates, features)
    rows = describe_context(state, candidates, features)
    score(learner.ranker, choice, rows)
    highest, total = -math.inf, 0.0
    for row in range(ROW + SCORE, (rows + 1) * ROW, ROW):
        highest = max(highest, choice[row])
    for row in range(ROW + SCORE, (rows + 1) * ROW, ROW):
        total += math.exp(choice[row] - highest)
    for row in range(ROW + SCORE, (rows + 1) * ROW, ROW):
        choice[row] = (choice[row] - highest - math.log(total)) * LOG2_E
    new = choice[(candidates + 1) * ROW + SCORE]
    state.log_probabilities[UNSEEN] = new - math.log2(_unseen_nodes(state.stream))
    return rows


@inline
def _unseen_nodes(stream: Record) -> float:
    """Chao's estimate, 1 + f1 (f1 - 1) / (2 f2 + 2), but no more than the nodes seen, plus one."""
    once, twice = stream.rare[1], stream.rare[2]
    return float(1 + min(stream.nodes, once * (once - 1) / (2 * twice + 2)))


@routine
def _learn_sources(
    state: State, learner: Learner, step: Record, links: Records, workspace: Workspace
) -> None:
    _, chosen, counts, _ = workspace
    size = 0
    for index in range(len(links)):
        if index == 0 or links[index].source != links[index - 1].source:
            chosen[size], counts[size] = links[index].source, 0.0
            size += 1
        counts[size - 1] += links[index].copies
    focus_on_choice(state, SOURCE, step, UNSEEN, 0)
    _learn_choice(state, learner, size, workspace)


@routine
def _learn_targets(
    state: State, learner: Learner, step: Record, links: Records, workspace: Workspace
) -> None:
    """Learn the targets of each source and type, in a random order."""
    starts, chosen, counts, _ = workspace
    groups = 0
    for index in range(len(links)):
        if index == 0 or not _is_same_choice(links[index], links[index - 1]):
            other = int(uniform(learner.progress) * (groups + 1))
            starts[groups] = starts[other]
            starts[other] = index
            groups += 1
    for group in range(groups):
        first, size = links[starts[group]], 0
        for index in range(starts[group], len(links)):
            if not _is_same_choice(links[index], first):
                break
            chosen[size], counts[size] = links[index].target, links[index].copies
            size += 1
        is_untyped = uniform(learner.progress) < _UNTYPED_SHARE
        edge_type = 0 if is_untyped else first.edge_type
        focus_on_choice(state, TARGET, step, first.source, edge_type)
        _learn_choice(state, learner, size, workspace)


@inline
def _is_same_choice(first: Record, second: Record) -> bool:
    return bool(first.source == second.source and first.edge_type == second.edge_type)


@routine
def _learn_choice(state: State, learner: Learner, size: int, workspace: Workspace) -> None:
    """Learn that the first so many nodes of the workspace were chosen, a few at a time."""
    _, chosen, counts, drawn = workspace
    for index in range(1, size):
        other = int(uniform(learner.progress) * (index + 1))
        chosen[index], chosen[other] = chosen[other], chosen[index]
        counts[index], counts[other] = counts[other], counts[index]
    parts = (size + _MOST_CHOSEN - 1) // _MOST_CHOSEN
    for part in range(parts):
        first, stop = part * size // parts, (part + 1) * size // parts
        total, is_listed = 0.0, True
        for index in range(first, stop):
            total += counts[index]
            is_listed &= chosen[index] > state.stream.nodes or is_candidate(state, chosen[index])
        for index in range(first, stop):
            counts[index] /= max(total / _HEAVIEST_EXAMPLE, 1.0)
        rows = _write_example(state, learner, chosen[first:stop], counts[first:stop])
        learner.ranker.progress.features = feature_count(state)
        observe(learner.ranker, state.choice, rows)
        learn(learner.ranker, state.choice, rows, 0.0)
        _replay(state, learner, rows)
        if not is_listed or uniform(learner.progress) < (
            _LISTED_TARGET_SHARE if state.focus.role else _LISTED_SOURCE_SHARE
        ):
            learn_retrieval(state, learner, chosen[first:stop], counts[first:stop], drawn)


@inline
def _write_example(state: State, learner: Learner, chosen: Codes, counts: Floats) -> int:
    """Write the chosen candidates and a systematic sample of the others; return the rows."""
    choice, candidates, rows = state.choice, state.focus.candidates, 0
    stride = max((candidates - _ALWAYS_LEARNT) / _SAMPLED, 1.0)
    new, unlisted = 0.0, 0.0
    for index in range(len(chosen)):
        if chosen[index] > state.stream.nodes:
            new += counts[index]
        elif not is_candidate(state, chosen[index]):
            unlisted += counts[index]
        else:
            rows += 1
            place = state.nodes[chosen[index]].place
            own_weight = 1.0 if place < _ALWAYS_LEARNT else stride
            _start_row(choice[rows * ROW :], place, counts[index], 1.0, own_weight)
    positives, position, start = rows, 0.0, uniform(learner.progress) * stride
    while position < candidates:
        place, is_chosen = int(position), False
        for row in range(1, positives + 1):
            is_chosen |= choice[row * ROW + OFFSET] == place
        if not is_chosen:
            rows += 1
            weight = 1.0 if place < _ALWAYS_LEARNT else stride
            _start_row(choice[rows * ROW :], place, 0.0, weight, weight)
        if place + 1 < _ALWAYS_LEARNT:
            position += 1.0
        else:
            position += 1.0 + start if place + 1 == _ALWAYS_LEARNT else stride
    features = feature_count(state)
    describe_candidates(state, rows, features)
    all_rows = describe_context(state, rows, features)
    for row in range(rows + 1, all_rows + 1):
        _start_row(choice[row * ROW :], 0, new if row == rows + 1 else unlisted, 1.0, 1.0)
    return all_rows


@inline
def _start_row(
    row: NDArray[np.float32], place: int, count: float, weight: float, own: float
) -> None:
    row[OFFSET], row[CHOSEN], row[WEIGHT], row[OWN_WEIGHT] = place, count, weight, own


@inline
def _replay(state: State, learner: Learner, rows: int) -> None:
    """Experience replay: keep some examples, and learn them again, above all while there are few.

    It also mixes earlier snapshots into a large one, which would otherwise be all that is recalled.
    """
    progress = learner.progress
    progress.examples += 1
    slot = progress.examples - 1
    if slot >= REPLAY_SLOTS:
        slot = int(uniform(progress) * min(progress.examples, _REPLAY_REACH * REPLAY_SLOTS))
    if slot < REPLAY_SLOTS:
        learner.replay_rows[slot] = rows
        for place in range(0, (rows + 1) * ROW, WIDTH):
            store(learner.replay, slot * REPLAY_SLOT + place, load(state.choice, place))
    progress.replays_due += _FIRST_REPLAYS / (1.0 + progress.examples / _REPLAY_PATIENCE)
    while progress.replays_due >= 1.0:
        progress.replays_due -= 1.0
        slot = int(uniform(progress) * min(progress.examples, REPLAY_SLOTS))
        learn(
            learner.ranker,
            learner.replay[slot * REPLAY_SLOT :],
            learner.replay_rows[slot],
            0.0,
        )
