"""Who will contact whom next: the chance of given pairs, and the most likely ones."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nechain.engine.lanes import aligned_cells
from nechain.history.table import NO_NODE, EventTable, run_starts
from nechain.models.adaptive.messages.census import Census
from nechain.models.adaptive.messages.kernel.batch import PICK
from nechain.models.adaptive.messages.kernel.layout import SOURCE, TARGET
from nechain.models.adaptive.messages.kernel.predicting import CONTACT, LESSON, QUERY, foresee
from nechain.models.adaptive.messages.kernel.recording import LONGEST_FELT_GAP
from nechain.models.adaptive.messages.memory import limit_learning, new_memory, with_room
from nechain.models.adaptive.messages.settings import MessageSettings
from nechain.models.adaptive.parts.numbering import Numbering
from nechain.models.process import Steps
from nechain.support.arrays import Codes, Floats, Ints, Records, records
from nechain.support.errors import InputError, ModelError
from nechain.support.progress import task

_BOTH = [SOURCE, TARGET]
_UNSEEN = 2**31
_WORK_A_CALL = 1 << 13
_MOST_SOURCES_TRIED = 256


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
        self._memory = new_memory(settings, settings.predicting, True, day)
        self._averaged = aligned_cells(len(self._memory.cells))
        self._averaged[:] = self._memory.cells
        self._directed, self._learn_until = directed, learn_until
        self._numbering, self._census = Numbering(), Census()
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
        calls. A node not seen by then, or NO_NODE, gets a share of P(new); see `Census`.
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
        chances = self._run(steps.stamps, offsets, contacts, stamps, ends, roles)
        chances[: len(sources)][is_turned] += chances[len(sources) :]
        return np.log2(chances[: len(sources)])

    def likely(
        self, source: int | None, count: int, stamp: int, among: Codes | None = None
    ) -> Likely:
        """The likeliest targets of a source at a later stamp, or, for None, the likeliest pairs.

        Only the nodes `among` are tried, if given; and for pairs, the 256 likeliest sources.
        """
        everyone = np.arange(self._memory.state.node_count)
        if among is not None:
            everyone = np.intersect1d(everyone, self._numbers(among))
        if source is not None:
            number = self._numbers(np.array([source], np.int32))
            ends = np.column_stack([np.repeat(number, len(everyone)), everyone])
            ends, chances = _best(ends, self._chances(stamp, ends, [TARGET]), count)
            sources = np.full(len(ends), source, np.int32)
        else:
            ends, chances = self._likely_pairs(everyone, count, stamp)
            sources = self._numbering.codes[ends[:, SOURCE]]
        return Likely(sources, self._numbering.codes[ends[:, TARGET]], chances)

    def _likely_pairs(self, everyone: Ints, count: int, stamp: int) -> tuple[Ints, Floats]:
        # An undirected pair's likelier way round holds at least half of its chance.
        ways = 1 if self._directed else 2
        source_chances = self._chances(stamp, np.column_stack([everyone, everyone]), [SOURCE])
        ends, chances = np.zeros((0, 2), np.int64), np.zeros(0)
        for place in np.argsort(-source_chances, kind="stable")[:_MOST_SOURCES_TRIED]:
            least = chances[-1] / ways if 0 < count == len(chances) else 0.0
            if source_chances[place] <= least:
                break
            more = np.column_stack([np.full_like(everyone, everyone[place]), everyone])
            one_way = self._chances(stamp, more, _BOTH)
            more, _ = _best(more[one_way > least], one_way[one_way > least], 8 * count)
            ends = np.vstack([ends, more])
            ends = ends if self._directed else np.unique(np.sort(ends), axis=0)
            chances = self._chances(stamp, ends, _BOTH)
            if not self._directed:
                back = self._chances(stamp, ends[:, ::-1], _BOTH)
                chances += back * (ends[:, SOURCE] != ends[:, TARGET])
            ends, chances = _best(ends, chances, count)
        return ends, chances

    def _chances(self, stamp: int, ends: Ints, roles: list[int]) -> Floats:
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
        """The chance of each query's ends in these roles, while learning the steps."""
        if self._last_stamp is not None and (stamps <= self._last_stamp).any():
            raise InputError("a prediction must be for a time after the events already seen")
        order = np.lexsort((ends[:, SOURCE], stamps))
        stamps, queries = stamps[order], records(len(order), QUERY)
        queries["ends"], queries["chance"] = ends[order], 1.0
        queries["gap"] = self._gaps(step_stamps, stamps)
        names = self._census.names_by_step(offsets, contacts["ends"], self._directed)
        queries["names"] = names[np.searchsorted(step_stamps, stamps)]
        # The first lesson only marks the start, and the last only holds the remaining queries.
        lessons = records(len(step_stamps) + 2, LESSON)
        lessons["gap"][1:-1] = self._gaps(step_stamps, step_stamps)
        lessons["end"] = np.append(offsets, offsets[-1])
        lessons["queries_end"][1:-1] = np.searchsorted(stamps, step_stamps, side="right")
        lessons["queries_end"][-1] = len(stamps)
        if self._last_stamp is None and len(step_stamps):
            limit_learning(self._memory, int(step_stamps[0]) - 1, self._learn_until)
        with task("Predicting contacts", len(contacts) + len(queries)) as report:
            for piece in _pieces(lessons):
                added = int(piece["end"][-1] - piece["end"][0])
                self._memory, picks = with_room(self._memory, 2 * added), records(added + 1, PICK)
                foresee(
                    self._memory,
                    self._averaged,
                    piece,
                    contacts,
                    queries,
                    picks,
                    roles[0],
                    roles[-1],
                )
                report(added + int(piece["queries_end"][-1] - piece["queries_end"][0]))
        if len(step_stamps):
            self._last_stamp = int(step_stamps[-1])
        chances = np.empty(len(order))
        chances[order] = queries["chance"]
        return chances

    def _gaps(self, step_stamps: Ints, stamps: Ints) -> Ints:
        """From the last step strictly before each stamp; 1 if there is none."""
        earlier = np.searchsorted(step_stamps, stamps)
        gaps = stamps - np.append(self._last_stamp or 0, step_stamps)[earlier]
        gaps[(gaps < 0) | (gaps > LONGEST_FELT_GAP)] = LONGEST_FELT_GAP
        return gaps if self._last_stamp is not None else np.where(earlier == 0, 1, gaps)


def _pieces(lessons: Records) -> list[Records]:
    """Short runs of lessons, each starting with the last lesson of the run before."""
    calls = (lessons["end"] + lessons["queries_end"] + np.arange(len(lessons))) // _WORK_A_CALL
    cuts = [*np.flatnonzero(run_starts(calls)), len(lessons) - 1]
    return [lessons[first : last + 1] for first, last in pairwise(cuts) if last > first]


def _best(ends: Ints, chances: Floats, count: int) -> tuple[Ints, Floats]:
    order = np.argsort(-chances, kind="stable")[:count]
    return ends[order], chances[order]
