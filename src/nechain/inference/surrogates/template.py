"""What a twin takes from its original: the clock, and parameters of nodes. It holds no pair.

A template has a *slot* for each interaction: a step, with the weight and the type of what happened
there, and with no nodes except one that makes its debut.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from nechain.history.events import distinct, run_starts
from nechain.history.spans import Spans, chained, merged
from nechain.history.times import Times
from nechain.inference.surrogates.quotas import ACCOUNTS, Quotas, quotas_of
from nechain.models.adaptive.parts.pairs import ABSENT
from nechain.models.relational.sequence import ENTER, EVENT, LEAVE, EventSequence
from nechain.support.arrays import Codes, Floats, Ints, Records, records


@dataclass(frozen=True)
class Template:
    """Slots in time order, over the steps at `times`."""

    times: Times
    steps: Ints
    # The original's interaction whose weight and type each slot has.
    originals: Ints
    # The source and the target of each slot: a node in its first interaction, or else ABSENT.
    debuts: Codes
    quotas: Quotas
    presence: Spans
    # A loop involves one node, so it is kept like that node's presence.
    loops: Spans

    @classmethod
    def of(cls, sequence: EventSequence, groups: Codes, presence: Spans, loops: Spans) -> Template:
        """The template of a sequence, whose nodes are there for the given spans."""
        events = sequence.events[sequence.interactions()]
        ends = np.column_stack([events["source"], events["target"]]).ravel()
        firsts = np.unique(ends, return_index=True)[1]
        debuts = np.full_like(ends, ABSENT)
        debuts[firsts] = ends[firsts]
        return cls(
            sequence.history_times,
            np.sort(sequence.ties.start),
            np.arange(len(events)),
            debuts.reshape(-1, 2),
            quotas_of(events["source"], events["target"], groups, sequence.structure.directed),
            presence,
            loops,
        )

    def risk_set_changes(self, step_times: Floats, node_count: int) -> tuple[Ints, Records, Ints]:
        """The slots before which nodes enter and leave, those events, and each stay's last step.

        A node is at risk after its debut, while it is present.
        """
        debut = np.full(node_count, len(self.steps))
        slots, ends = np.nonzero(self.debuts != ABSENT)
        debut[self.debuts[slots, ends]] = slots
        stays = self.presence
        arrival, departure = (np.searchsorted(self.steps, at) for at in (stays.start, stays.end))
        entry = np.maximum(arrival, debut[stays.source] + 1)
        kept = np.flatnonzero(entry < departure)
        stays, entry, departure = stays.take(kept), entry[kept], departure[kept]
        entry_steps = np.maximum(stays.start, self.steps[debut[stays.source]])
        changes = records(2 * len(kept), EVENT)
        changes["source"] = changes["target"] = np.tile(stays.source, 2)
        changes["action"] = np.repeat([LEAVE, ENTER], len(kept))
        changes["time"][len(kept) :] = step_times[entry_steps]
        before = np.append(departure, entry)
        order = np.argsort(before, kind="stable")
        return before[order], changes[order], np.tile(stays.end, 2)[order]

    def debut_departures(self, node_count: int) -> Ints:
        """The step at which each node first leaves after its debut."""
        slots, ends = np.nonzero(self.debuts != ABSENT)
        debut_steps = np.zeros(node_count, np.int64)
        debut_steps[self.debuts[slots, ends]] = self.steps[slots]
        stays = self.presence.take(self.presence.end > debut_steps[self.presence.source])
        departures = np.full(node_count, len(self.times))
        np.minimum.at(departures, stays.source, stays.end)
        return departures

    def with_debuts_mixed(self, classes: Ints, rng: np.random.Generator) -> Template:
        """Deal afresh the targets of a step's slots that have two debuts, within their classes."""
        both = np.flatnonzero((self.debuts != ABSENT).all(axis=1))
        keys = (classes[self.debuts[both, 1]], self.steps[both])
        debuts = self.debuts.copy()
        debuts[both[np.lexsort(keys)], 1] = debuts[
            both[np.lexsort((rng.random(len(both)), *keys))], 1
        ]
        return replace(self, debuts=debuts)

    def for_nodes(self, prototypes: Codes, node_count: int, rng: np.random.Generator) -> Template:
        """The template in which node i takes after `prototypes[i]`, with slots in proportion."""
        quotas, rank = self.quotas, _ranks_among_equals(prototypes)
        epochs = np.repeat(np.arange(len(quotas.starts)), np.diff(quotas.offsets))
        slots, debuts, stubs, presence, loops = [], [], [], list[Spans](), list[Spans]()
        for copy in range(int(rank.max()) + 1):
            # The last entry is what ABSENT looks up.
            codes = np.full(node_count + 1, ABSENT, np.int32)
            codes[prototypes[rank == copy]] = np.flatnonzero(rank == copy)
            owners = codes[quotas.stubs // ACCOUNTS].astype(np.int64)
            accounts = ACCOUNTS * owners + quotas.stubs % ACCOUNTS
            stubs.append((epochs << 40 | accounts)[owners != ABSENT])
            has_debut = (codes[self.debuts] != ABSENT).any(axis=1)
            wanted = max(len(stubs[-1]) // 2, int(has_debut.sum()))
            slots.append(np.argsort(rng.random(len(has_debut)) - has_debut)[:wanted])
            debuts.append(codes[self.debuts[slots[-1]]])
            for spans, parts in ((self.presence, presence), (self.loops, loops)):
                parts.append(spans.take(codes[spans.source] != ABSENT).recoded(codes))
        order = np.argsort(np.concatenate(slots), kind="stable")
        kept, keys = np.concatenate(slots)[order], np.sort(np.concatenate(stubs))
        return Template(
            self.times,
            self.steps[kept],
            self.originals[kept],
            np.concatenate(debuts)[order],
            Quotas(
                np.searchsorted(kept, quotas.starts),
                np.searchsorted(keys >> 40, np.arange(len(quotas.offsets))),
                keys & (1 << 40) - 1,
                quotas.groups[prototypes],
            ),
            chained(*presence),
            chained(*loops),
        )

    def repeated(self, rounds: list[Times], skipped: int, rng: np.random.Generator) -> Template:
        """The template run again at each further array of times, less its first `skipped` steps.

        The nodes stay the same, so later rounds have fewer new pairs. Their number follows Heaps'
        law, with the exponent that the two halves of the original give.
        """
        quotas, count, length = self.quotas, len(self.steps), len(self.times)
        first = int(np.searchsorted(self.steps, skipped))
        new_so_far = np.append(0, (quotas.stubs & 1).cumsum())[quotas.offsets]
        by_half = np.interp(count / 2, np.append(quotas.starts, count), new_so_far)
        exponent = min(math.log2(new_so_far[-1] / max(by_half, 1)), 1.0)
        epochs = np.repeat(np.arange(len(quotas.starts)), np.diff(quotas.offsets))
        bounds = np.append(quotas.starts, count)
        kept_shares = np.diff(np.maximum(bounds, first)) / np.maximum(np.diff(bounds), 1)
        steps, starts, sizes = [self.steps], [quotas.starts], [np.diff(quotas.offsets)]
        stubs, presence, loops = [quotas.stubs], [self.presence], [self.loops]
        for later in range(1, len(rounds) + 1):
            shift = later * length
            starts.append(np.maximum(quotas.starts - first, 0) + sum(map(len, steps)))
            steps.append(self.steps[first:] + shift)
            kept = rng.random(len(epochs)) < kept_shares[epochs]
            stays_new = rng.random(len(epochs)) < (later + 1) ** exponent - later**exponent
            stubs.append(np.where(stays_new, quotas.stubs, quotas.stubs & ~1)[kept])
            sizes.append(np.bincount(epochs[kept], minlength=len(quotas.starts)))
            for spans, parts in ((self.presence, presence), (self.loops, loops)):
                parts.append(spans._replace(start=spans.start + shift, end=spans.end + shift))
        times = np.concatenate([self.times, *rounds])
        stayers = self.presence.take(self.presence.end == length)
        debuts = np.full((sum(map(len, steps)), 2), ABSENT, np.int32)
        debuts[:count] = self.debuts
        return Template(
            times,
            np.concatenate(steps),
            np.concatenate([self.originals, *[self.originals[first:]] * len(rounds)]),
            debuts,
            Quotas(
                np.concatenate(starts),
                np.append(0, np.concatenate(sizes).cumsum()),
                np.concatenate(stubs),
                quotas.groups,
            ),
            merged(chained(*presence, stayers._replace(end=np.full_like(stayers.end, len(times))))),
            chained(*loops),
        )

    def until(self, step_count: int) -> Template:
        """The template of only the first steps."""
        slots = slice(int(np.searchsorted(self.steps, step_count)))
        presence, loops = (
            spans._replace(end=np.minimum(spans.end, step_count)).lasting()
            for spans in (self.presence, self.loops)
        )
        return Template(
            self.times[:step_count],
            self.steps[slots],
            self.originals[slots],
            self.debuts[slots],
            self.quotas,
            presence,
            loops,
        )

    def at_times(self, slot_times: Times, other_times: Times) -> Template:
        """The same slots at new, rising times. A node stays for as many slots as it did."""
        times = distinct(np.concatenate([slot_times, other_times]))
        steps = np.searchsorted(times, slot_times)

        def moved(spans: Spans) -> Spans:
            first, stop = (np.searchsorted(self.steps, at) for at in (spans.start, spans.end))
            start = np.where(spans.start == 0, 0, steps[np.minimum(first, len(steps) - 1)])
            end = np.maximum(steps[np.maximum(stop - 1, 0)], start) + 1
            end[spans.end == len(self.times)] = len(times)
            return spans._replace(start=start, end=end)

        presence, loops = merged(moved(self.presence)), moved(self.loops)
        return replace(self, times=times, steps=steps, presence=presence, loops=loops)


def _ranks_among_equals(values: Codes) -> Ints:
    order, places = np.argsort(values, kind="stable"), np.arange(len(values))
    ranks = np.empty_like(places)
    ranks[order] = places - np.maximum.accumulate(places * run_starts(values[order]))
    return ranks
