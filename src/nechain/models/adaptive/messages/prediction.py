"""Link prediction: the probability of a contact, from the contacts strictly before its time.

It uses the same traces, lists and networks as coding, with one difference. A coder may use what it
has already coded of a step, and a prediction may not; so here the networks learn a step's sources
and targets from the state before it, and only then is the step recorded.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nechain.engine.jit import inline, kernel, routine
from nechain.engine.simd import WIDTH, Buffer, aligned_zeros, broadcast, load, store
from nechain.engine.sum_tree import weight_of
from nechain.history.events import NO_NODE, EventTable, run_starts, stable_order
from nechain.models.adaptive.messages.allocation import limit_learning, new_model, with_room
from nechain.models.adaptive.messages.batch import CHOSEN_NODE
from nechain.models.adaptive.messages.candidates import focus_on, weigh_candidates
from nechain.models.adaptive.messages.pool import renew_pool
from nechain.models.adaptive.messages.recording import (
    LONGEST_GAP,
    find_half,
    introduce,
    note_gap,
    pass_time,
    record_contact,
)
from nechain.models.adaptive.messages.selection import learn_from_selection
from nechain.models.adaptive.messages.settings import MessageSettings
from nechain.models.adaptive.messages.state import CHOICE, NONE, SOURCE, TARGET, MessageModel
from nechain.models.adaptive.parts.numbering import Numbering
from nechain.models.process import Steps
from nechain.support.arrays import Codes, Floats, Ints, Record, Records, grown, records
from nechain.support.errors import InputError, ModelError
from nechain.support.progress import task

# A step's contacts are distinct and sorted by source. Gaps are in stamps since the step before.
TRAINING_STEP = np.dtype([("gap", np.int64), ("end", np.int64), ("queries_end", np.int64)])
CONTACT = np.dtype([("ends", np.int32, (2,)), ("copies", np.int64)])
# A number past the nodes seen so far is an unseen node.
# All unseen nodes together are a new node, whose probability is shared among so many `names`.
QUERY = np.dtype(
    [
        ("gap", np.int64),
        ("ends", np.int64, (2,)),
        ("names", np.float64),
        ("probability", np.float64),
    ]
)
_SLOWEST_AVERAGING = 1 / 2048

_BOTH = [SOURCE, TARGET]
_UNSEEN = 2**31
_WORK_A_CALL = 1 << 13
_MOST_SOURCES_TRIED = 256


class UnseenNodes:
    """Counts the nodes seen at least once, twice and three times.

    The names are Chao's estimate of the unseen nodes, 1 + f1 (f1 - 1) / (2 f2 + 2), where fk nodes
    were seen k times; but no more than the nodes seen, plus one.
    """

    def __init__(self) -> None:
        self._sightings = np.zeros(0, np.int64)
        self._at_least = np.zeros((3, 1), np.int64)

    def names_by_step(self, offsets: Ints, ends: Codes, directed: bool) -> Floats:
        """The number of names before each of some further steps, and after the last.

        Undirected contacts are listed both ways, so only their sources count.
        """
        counted = ends if directed else ends[:, :1]
        steps = np.repeat(np.arange(1, len(offsets)), np.diff(offsets) * counted.shape[1])
        order = stable_order(counted.ravel().astype(np.int64))
        nodes, steps = counted.ravel()[order], steps[order]
        self._sightings = grown(self._sightings, int(nodes.max(initial=-1)) + 1)
        earlier = self._sightings[nodes] + np.arange(len(nodes)) - np.searchsorted(nodes, nodes)
        np.add.at(self._sightings, nodes, 1)
        gains = [np.bincount(steps[earlier == count], minlength=len(offsets)) for count in range(3)]
        at_least = self._at_least + np.cumsum(gains, axis=1)
        self._at_least = at_least[:, -1:]
        once, twice = -np.diff(at_least, axis=0)
        names: Floats = 1 + np.minimum(at_least[0], once * (once - 1) / (2 * twice + 2))
        return names


@kernel
def predict(
    model: MessageModel,
    averaged: Buffer,
    training_steps: Records,
    contacts: Records,
    queries: Records,
    choices: Records,
    first_role: int,
    last_role: int,
) -> None:
    """For each step but the first, answer the queries up to it, then learn it.

    Queries use the `averaged` weights, and change nothing. A step with a gap of zero is not there.
    """
    state, networks, _, nodes, pairs, pair_table, pools, log = model
    steady = MessageModel(state, networks, averaged, nodes, pairs, pair_table, pools, log)
    for index in range(1, len(training_steps)):
        before, training_step = training_steps[index - 1], training_steps[index]
        first = before.queries_end
        for last in range(first, training_step.queries_end):
            if last + 1 == training_step.queries_end or queries[last + 1].gap != queries[first].gap:
                _answer(steady, queries[first : last + 1], first_role, last_role)
                first = last + 1
        if training_step.gap > 0:
            note_gap(state, networks, training_step.gap)
            pass_time(state, training_step.gap)
            _learn_step(model, contacts[before.end : training_step.end], choices)
            _record_step(model, contacts[before.end : training_step.end])
            for role in range(2):
                _renew(model, role)
                _average(state, networks[CHOICE + role], model.cells, averaged)


@routine
def _answer(model: MessageModel, queries: Records, first_role: int, last_role: int) -> None:
    """Answer queries for one time, which are sorted by source."""
    state = model.state
    stream_features, seconds, in_week = load(state.stream_features, 0), state.seconds, state.in_week
    pass_time(state, queries[0].gap)
    for role in range(first_role, last_role + 1):
        weighed_for, pooled = NONE, 0.0
        for index in range(len(queries)):
            query = queries[index]
            source = min(query.ends[SOURCE], state.node_count) if role else state.last_source
            if source != weighed_for:
                _weigh(model, role, source)
                weighed_for, pooled = source, model.pools[role, 1]
                for row in range(state.listed):
                    pooled -= weight_of(model.pools[role], state.candidates[row])
            query.probability *= _probability(model, role, query.ends[role], pooled, query.names)
    store(state.stream_features, 0, stream_features)
    state.seconds, state.in_week = seconds, in_week


@routine
def _weigh(model: MessageModel, role: int, source: int) -> int:
    focus_on(model.state, model.nodes[source], model.pairs)
    return weigh_candidates(model, role, source, 1)


@inline
def _probability(model: MessageModel, role: int, number: int, pooled: float, names: float) -> float:
    state, probabilities = model.state, model.cells[model.networks[CHOICE + role].scores :]
    if number >= state.node_count:
        return float(np.float64(probabilities[state.listed]) / names)
    if model.nodes[number].listed_in == state.selection:
        return float(probabilities[model.nodes[number].row])
    share = weight_of(model.pools[role], number) / pooled
    return float(np.float64(probabilities[state.listed + 1]) * share)


@inline
def _learn_step(model: MessageModel, contacts: Records, choices: Records) -> None:
    state = model.state
    before = noted = load(state.stream_features, 0)
    for role in range(2):
        count = 0
        for index in range(len(contacts)):
            source, is_final = contacts[index].ends[SOURCE], index + 1 == len(contacts)
            ends_group = is_final or contacts[index + 1].ends[SOURCE] != source
            choices[count].number = contacts[index].ends[role]
            count += role == TARGET or ends_group
            if ends_group if role == TARGET else is_final:
                store(state.stream_features, 0, before)
                rows = _weigh(
                    model, role, min(source, state.node_count) if role else state.last_source
                )
                store(state.stream_features, 0, noted)
                learn_from_selection(model, role, rows, state.node_count, choices[:count])
                noted, count = load(state.stream_features, 0), 0


@inline
def _record_step(model: MessageModel, contacts: Records) -> None:
    for index in range(len(contacts)):
        source, target = contacts[index].ends[SOURCE], contacts[index].ends[TARGET]
        while model.state.node_count <= max(source, target):
            introduce(model, model.state.node_count)
        half = find_half(model.pair_table, source, target)
        record_contact(model, source, target, half, contacts[index].copies)
    model.state.steps += 1


@inline
def _renew(model: MessageModel, role: int) -> None:
    """Renew the pool now, so that no query has to."""
    state = model.state
    state.unlisted = state.most_recent
    for _ in range(min(state.recent_listed[role], state.node_count)):
        state.unlisted = model.nodes[state.unlisted].older
    renew_pool(model, role)


@inline
def _average(state: Record, network: Record, cells: Buffer, averaged: Buffer) -> None:
    """Let the averaged weights follow the learner's, over about the last eighth of the steps."""
    if not network.frozen:
        rate = broadcast(max(8.0 / (state.steps + 7), _SLOWEST_AVERAGING))
        for cell in range(network.row_weights, network.row_weights + network.weight_count, WIDTH):
            mean = load(averaged, cell)
            store(averaged, cell, mean + rate * (load(cells, cell) - mean))


class Likely(NamedTuple):
    """Contacts between known nodes, the most likely first."""

    sources: Codes
    targets: Codes
    probabilities: Floats


class Predictor:
    """Follows a stream of contacts, and says how likely each pair is to be the next.

    The arguments are those of `MessageProcess`. An undirected contact is learnt both ways.
    """

    def __init__(
        self,
        settings: MessageSettings,
        *,
        directed: bool,
        day: int = 0,
        learn_until: int | None = None,
    ) -> None:
        self._model = new_model(settings, settings.predicting, True, day)
        self._averaged = aligned_zeros(len(self._model.cells))
        self._averaged[:] = self._model.cells
        self._directed, self._learn_until = directed, learn_until
        self._numbering, self._unseen = Numbering(), UnseenNodes()
        self._last_stamp: int | None = None

    def feed(self, steps: Steps) -> None:
        """Learn from steps that follow those seen."""
        nothing = np.zeros(0, np.int32)
        self.score_pairs(steps, np.zeros(0, np.int64), nothing, nothing, given_source=True)

    def score_pairs(
        self, steps: Steps, stamps: Ints, sources: Codes, targets: Codes, given_source: bool
    ) -> Floats:
        """log2 P(target | source), or log2 P(source, target), while learning from the steps.

        Each query sees the steps strictly before its stamp, which must be after those of earlier
        calls. A node not seen by then, or NO_NODE, gets a share of P(new); see `UnseenNodes`.
        """
        if not steps.table.only_contacts():
            raise ModelError("the model of messages takes only contacts")
        contacts, offsets = self._contacts(steps.table)
        ends = np.column_stack([self._numbers(sources), self._numbers(targets)])
        is_turned = (sources != targets) | (sources == NO_NODE)
        is_turned &= not (self._directed or given_source)
        stamps, ends = (
            np.append(stamps, stamps[is_turned]),
            np.vstack([ends, ends[is_turned, ::-1]]),
        )
        roles = [TARGET] if given_source else _BOTH
        probabilities = self._run(steps.stamps, offsets, contacts, stamps, ends, roles)
        probabilities[: len(sources)][is_turned] += probabilities[len(sources) :]
        return np.log2(probabilities[: len(sources)])

    def likely(
        self, source: int | None, count: int, stamp: int, among: Codes | None = None
    ) -> Likely:
        """The likeliest targets of a source at a later stamp, or, for None, the likeliest pairs.

        Only the nodes `among` are tried, if given; and for pairs, the 256 likeliest sources.
        """
        everyone = np.arange(self._model.state.node_count)
        if among is not None:
            everyone = np.intersect1d(everyone, self._numbers(among))
        if source is not None:
            number = self._numbers(np.array([source], np.int32))
            ends = np.column_stack([np.repeat(number, len(everyone)), everyone])
            ends, probabilities = _best(ends, self._probabilities(stamp, ends, [TARGET]), count)
            sources = np.full(len(ends), source, np.int32)
        else:
            ends, probabilities = self._likely_pairs(everyone, count, stamp)
            sources = self._numbering.codes[ends[:, SOURCE]]
        return Likely(sources, self._numbering.codes[ends[:, TARGET]], probabilities)

    def _likely_pairs(self, everyone: Ints, count: int, stamp: int) -> tuple[Ints, Floats]:
        # An undirected pair's likelier way round holds at least half of its probability.
        ways = 1 if self._directed else 2
        source_probabilities = self._probabilities(
            stamp, np.column_stack([everyone, everyone]), [SOURCE]
        )
        ends, probabilities = np.zeros((0, 2), np.int64), np.zeros(0)
        for place in np.argsort(-source_probabilities, kind="stable")[:_MOST_SOURCES_TRIED]:
            least = probabilities[-1] / ways if 0 < count == len(probabilities) else 0.0
            if source_probabilities[place] <= least:
                break
            more = np.column_stack([np.full_like(everyone, everyone[place]), everyone])
            one_way = self._probabilities(stamp, more, _BOTH)
            more, _ = _best(more[one_way > least], one_way[one_way > least], 8 * count)
            ends = np.vstack([ends, more])
            ends = ends if self._directed else np.unique(np.sort(ends), axis=0)
            probabilities = self._probabilities(stamp, ends, _BOTH)
            if not self._directed:
                back = self._probabilities(stamp, ends[:, ::-1], _BOTH)
                probabilities += back * (ends[:, SOURCE] != ends[:, TARGET])
            ends, probabilities = _best(ends, probabilities, count)
        return ends, probabilities

    def _probabilities(self, stamp: int, ends: Ints, roles: list[int]) -> Floats:
        no_steps, stamps = np.zeros(0, np.int64), np.full(len(ends), stamp)
        offsets = np.zeros(1, np.int64)
        return self._run(no_steps, offsets, records(0, CONTACT), stamps, ends, roles)

    def _numbers(self, codes: Codes) -> Ints:
        numbers = self._numbering.known(codes).astype(np.int64)
        return np.where(numbers == NO_NODE, _UNSEEN, numbers)

    def _contacts(self, table: EventTable) -> tuple[Records, Ints]:
        """Each step's distinct contacts, sorted, over numbers; and the steps' offsets."""
        step, source, target = table.row_steps(), table.source, table.target
        if not self._directed:
            is_turned = source != target
            step = np.append(step, step[is_turned])
            source, target = (
                np.append(source, target[is_turned]),
                np.append(target, source[is_turned]),
            )
        order = np.lexsort((source.astype(np.int64) << 31 | target, step))
        step, source, target = step[order], source[order], target[order]
        firsts = np.flatnonzero(run_starts(step) | run_starts(source) | run_starts(target))
        offsets = np.searchsorted(step[firsts], np.arange(table.step_count + 1))
        events = np.resize(table.event, len(firsts))
        numbered = self._numbering.numbered(
            EventTable(offsets, events, source[firsts], target[firsts])
        )
        contacts = records(len(firsts), CONTACT)
        contacts["ends"] = np.column_stack(numbered)
        contacts["copies"] = np.diff(firsts, append=len(step))
        return contacts, offsets

    def _run(
        self,
        step_stamps: Ints,
        offsets: Ints,
        contacts: Records,
        stamps: Ints,
        ends: Ints,
        roles: list[int],
    ) -> Floats:
        """The probability of each query's ends in these roles, while learning the steps."""
        if self._last_stamp is not None and (stamps <= self._last_stamp).any():
            raise InputError("a prediction must be for a time after the events already seen")
        order = np.lexsort((ends[:, SOURCE], stamps))
        stamps, queries = stamps[order], records(len(order), QUERY)
        queries["ends"], queries["probability"] = ends[order], 1.0
        queries["gap"] = self._gaps(step_stamps, stamps)
        names = self._unseen.names_by_step(offsets, contacts["ends"], self._directed)
        queries["names"] = names[np.searchsorted(step_stamps, stamps)]
        # The first step only marks the start, and the last only holds the remaining queries.
        training_steps = records(len(step_stamps) + 2, TRAINING_STEP)
        training_steps["gap"][1:-1] = self._gaps(step_stamps, step_stamps)
        training_steps["end"] = np.append(offsets, offsets[-1])
        training_steps["queries_end"][1:-1] = np.searchsorted(stamps, step_stamps, side="right")
        training_steps["queries_end"][-1] = len(stamps)
        if self._last_stamp is None and len(step_stamps):
            limit_learning(self._model, int(step_stamps[0]) - 1, self._learn_until)
        with task("Predicting contacts", len(contacts) + len(queries)) as report:
            for piece in _pieces(training_steps):
                added = int(piece["end"][-1] - piece["end"][0])
                self._model, choices = (
                    with_room(self._model, 2 * added),
                    records(added + 1, CHOSEN_NODE),
                )
                predict(
                    self._model,
                    self._averaged,
                    piece,
                    contacts,
                    queries,
                    choices,
                    roles[0],
                    roles[-1],
                )
                report(added + int(piece["queries_end"][-1] - piece["queries_end"][0]))
        if len(step_stamps):
            self._last_stamp = int(step_stamps[-1])
        probabilities = np.empty(len(order))
        probabilities[order] = queries["probability"]
        return probabilities

    def _gaps(self, step_stamps: Ints, stamps: Ints) -> Ints:
        """From the last step strictly before each stamp; 1 if there is none."""
        earlier = np.searchsorted(step_stamps, stamps)
        gaps = stamps - np.append(self._last_stamp or 0, step_stamps)[earlier]
        gaps[(gaps < 0) | (gaps > LONGEST_GAP)] = LONGEST_GAP
        return gaps if self._last_stamp is not None else np.where(earlier == 0, 1, gaps)


def _pieces(training_steps: Records) -> list[Records]:
    """Short runs of steps, each starting with the last step of the run before."""
    calls = (
        training_steps["end"] + training_steps["queries_end"] + np.arange(len(training_steps))
    ) // _WORK_A_CALL
    cuts = [*np.flatnonzero(run_starts(calls)), len(training_steps) - 1]
    return [training_steps[first : last + 1] for first, last in pairwise(cuts) if last > first]


def _best(ends: Ints, probabilities: Floats, count: int) -> tuple[Ints, Floats]:
    order = np.argsort(-probabilities, kind="stable")[:count]
    return ends[order], probabilities[order]
