"""The tests of single nodes and pairs, and of silences. Each uses only the steps up to its own."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np

from nechain.history.events import ADD_EDGE, ADD_NODE, CONTACT, NO_NODE, EventTable, run_starts
from nechain.history.times import Times
from nechain.inference.anomalies.episodes import EXCESS_REASONS, Episodes, Flag
from nechain.inference.anomalies.rate_kernel import (
    LASTING_SHARE,
    LEAST_BEATS,
    LEAST_LASTING,
    NEW_TARGETS,
    OUTLIER_EVIDENCE,
    PAIR,
    SOURCE,
)
from nechain.inference.anomalies.rates import Observed, RateTracker
from nechain.inference.anomalies.rhythm import Gaps, Rhythm
from nechain.inference.anomalies.sequential import trials
from nechain.support.arrays import Flags, Floats, Records
from nechain.support.named_parts import nested, within

# The part of the false-alarm rate that each kind of test gets.
_RATE_SHARE = 0.1
# Where shorter runs of equal gaps are common, a beacon needs a longer one.
_BEACON_BEATS = tuple(LEAST_BEATS * 4**power for power in range(4))
_MOST_BEACONS = 256
_LEAST_SETTLED, _SETTLED_RATIO = 512, 7
_SILENCE_PATIENCE = 8


class _Settling(NamedTuple):
    # A wait of this much for each one known settles a stream, however late the last one came.
    enough_per_known: int
    # More than so many in the later half of the stream unsettle it.
    most: int


_NOVELTIES, _BEACONS = _Settling(500, 32), _Settling(20_000, 2)


class Detected(NamedTuple):
    """What the detectors made of some steps."""

    # In order of step, counted from the first that the detectors ever saw.
    flags: list[Flag]
    gaps: Gaps
    # Whether each step holds a flagged excess or ends a flagged silence.
    is_flagged: Flags
    observed: Observed | None


class _Arrivals(msgspec.Struct):
    """When things of one sort first appeared, which tells whether they have stopped appearing."""

    known: int = 0
    last_unreported: int = 0
    reported: list[int] = []

    def is_news(self, position: int, count: int, rule: _Settling, *, learns: bool) -> bool:
        """Whether the stream had settled before `count` more appeared, and is not unsettled yet.

        It has settled once it has gone without any for much longer than it took to show the last.
        """
        needed = min(_SETTLED_RATIO * self.last_unreported, rule.enough_per_known * self.known)
        is_settled = position - self.last_unreported >= max(needed, _LEAST_SETTLED)
        if not learns:
            return is_settled
        self.known += count
        if is_settled and sum(earlier > position // 2 for earlier in self.reported) < rule.most:
            self.reported = [*self.reported, position][-rule.most :]
            return True
        self.last_unreported = max(self.last_unreported, position)
        return False


class _Memory(msgspec.Struct):
    steps: int = 0
    # The distinct pairs of each step, summed over the steps that were learnt from.
    pairs_seen: int = 0
    # The first step since the last break in time.
    restarted_at: int = 0
    is_frozen: bool = False
    nodes: _Arrivals = msgspec.field(default_factory=_Arrivals)
    pairs: _Arrivals = msgspec.field(default_factory=_Arrivals)
    runs: dict[int, _Arrivals] = {}
    # The reported beacons: source, target, onset, and whether it has become the norm.
    beacons: list[tuple[int, int, int, bool]] = []
    episodes: Episodes = msgspec.field(default_factory=Episodes)


class Detectors:
    """Turns steps into flags. How they are cut into calls changes nothing."""

    def __init__(self, false_alarm_rate: float, *, directed: bool, by_node: bool = True) -> None:
        """Without `by_node`, only silences are sought."""
        self._rate, self._directed = false_alarm_rate, directed
        self._tracker = RateTracker(directed=directed) if by_node else None
        self._rhythm, self._memory = Rhythm(), _Memory()

    @property
    def steps(self) -> int:
        """The number of steps so far."""
        return self._memory.steps

    @property
    def episodes(self) -> Episodes:
        """The episodes, which the caller gives the flags to. They are saved with the rest."""
        return self._memory.episodes

    @property
    def is_frozen(self) -> bool:
        """Whether learning has stopped."""
        return self._memory.is_frozen

    def restart(self, *, frozen: bool) -> None:
        """Drop the open episodes, and let the next step have any time."""
        self._memory.restarted_at, self._memory.is_frozen = self.steps, frozen
        self.episodes.open = []
        self._rhythm.restart(frozen=frozen)
        if self._tracker is not None:
            self._tracker.restart(frozen=frozen)

    def feed(
        self, times: Times, table: EventTable, resumptions: Any = (), *, is_sampled: bool = False
    ) -> Detected:
        """Take the next steps, with keys for nodes. The gap before a resumption is not judged."""
        flags: list[Flag] = []
        observed, is_flagged = None, np.zeros(len(times), np.bool_)
        if self._tracker is not None:
            observed = self._tracker.feed(times, table)
            flags += self._excesses(observed.pairs, table)
            is_flagged[[flag.step - self.steps for flag in flags]] = True
            # Samples of proximity repeat for as long as one meeting lasts, and stop when it ends.
            if self._directed or not is_sampled:
                flags += self._beacons(observed.pairs, table)
                flags += self._quiet_nodes(observed.absences)
            flags += self._novelties(observed.pairs, table)
        gaps = self._rhythm.feed(times, is_flagged, resumptions)
        for flag in self._silences(gaps):
            flags.append(flag)
            is_flagged[flag.step - self.steps] = True
        for flag in flags:
            flag.onset = max(flag.onset, self._memory.restarted_at)
        flags.sort(key=lambda flag: (flag.step, -flag.evidence, flag.reason, flag.nodes))
        self._memory.steps += len(times)
        return Detected(flags, gaps, is_flagged, observed)

    def wait(self, times: Times) -> tuple[Flag, Gaps] | None:
        """The flag of a silence from the last step until one later time, if that is one."""
        gaps = self._rhythm.wait(times)
        return None if gaps is None else next(((flag, gaps) for flag in self._silences(gaps)), None)

    def in_hindsight(self, times: Times, resumptions: Any) -> Gaps:
        """Measure the gaps of the steps so far again, by the rhythm that all of them show."""
        self.restart(frozen=True)
        return self._rhythm.feed(times, np.zeros(len(times), np.bool_), resumptions)

    def state(self) -> dict[str, Any]:
        """Arrays by name. What is not a number for each entity or hour is JSON."""
        parts = {"memory": np.frombuffer(msgspec.json.encode(self._memory), np.uint8)}
        for name, part in (("rates", self._tracker), ("rhythm", self._rhythm)):
            parts |= {} if part is None else nested(name, part.state())
        return parts

    def restore(self, parts: dict[str, Any]) -> None:
        """Go on from the `state` of others."""
        self._memory = msgspec.json.decode(parts["memory"].tobytes(), type=_Memory)
        self._rhythm.is_frozen = self.is_frozen
        for name, part in (("rates", self._tracker), ("rhythm", self._rhythm)):
            if part is not None:
                part.restore(within(name, parts))

    def _fails(self, evidence: Floats, steps: Any) -> Flags:
        """Whether the evidence at some of the new steps passes their share of the rate."""
        fails = evidence > OUTLIER_EVIDENCE
        limits = np.log(trials(self.steps + steps[fails]) / (_RATE_SHARE * self._rate))
        fails[fails] = evidence[fails] > limits
        return fails

    def _flag(self, step: int, onset: int, reason: str, evidence: float, **rest: Any) -> Flag:
        """The kernel counts onsets from 1, over all calls; and steps from 0, in each call."""
        significance = evidence - math.log(trials(self.steps + step) / _RATE_SHARE)
        return Flag(self.steps + step, onset - 1, reason, evidence, significance, **rest)

    def _ends(self, pairs: Records, table: EventTable) -> Iterator[tuple[int, int]]:
        source, target = table.source[pairs["row"]], table.target[pairs["row"]]
        if not self._directed:
            source, target = np.minimum(source, target), np.maximum(source, target)
        return zip(source.tolist(), target.tolist(), strict=True)

    def _excesses(self, pairs: Records, table: EventTable) -> Iterator[Flag]:
        pairs = pairs[self._fails(pairs["evidence"], pairs["step"])]
        pairs = pairs[table.event[pairs["row"]] == CONTACT]
        entities = pairs["entities"][np.arange(len(pairs)), pairs["kind"]]
        pairs = pairs[np.unique(pairs["step"] << 32 | entities, return_index=True)[1]]
        fields = pairs[["step", "onset_step", "kind", "evidence", "is_accepted"]].tolist()
        for (step, onset, kind, evidence, is_accepted), ends in zip(
            fields, self._ends(pairs, table), strict=True
        ):
            is_source = kind in (SOURCE, NEW_TARGETS)
            nodes = ends if kind == PAIR else (ends[not is_source],)
            reason = EXCESS_REASONS[kind - (not self._directed and kind != PAIR and not is_source)]
            yield self._flag(step, onset, reason, evidence, nodes=nodes, is_accepted=is_accepted)

    def _beacons(self, pairs: Records, table: EventTable) -> Iterator[Flag]:
        memory, pairs = self._memory, pairs[pairs["beats"] >= LEAST_BEATS]
        pairs = pairs[table.event[pairs["row"]] == CONTACT]
        # A pair that has been beating since early on is part of the baseline.
        is_late = 4 * pairs["first_beat_step"] >= self.steps + pairs["step"]
        is_due = np.isin(pairs["beats"], _BEACON_BEATS) & pairs["is_longest_run"] & is_late
        due = pairs[is_due & self._fails(pairs["beat_evidence"], pairs["step"])]
        fields = due[["step", "beats", "first_beat_step"]].tolist()
        reported_at = {}
        for (step, beats, onset), ends in sorted(zip(fields, self._ends(due, table), strict=True)):
            if all(beacon[:2] != ends for beacon in memory.beacons):
                runs = memory.runs.setdefault(beats, _Arrivals())
                if runs.is_news(onset, 1, _BEACONS, learns=not self.is_frozen):
                    memory.beacons.append((*ends, onset, False))
                    reported_at[ends] = step
        for place, (source, target, onset, is_norm) in enumerate(memory.beacons):
            run = pairs[:0] if is_norm else pairs[pairs["first_beat_step"] == onset]
            run = run[run["step"] >= reported_at.get((source, target), 0)]
            for (step, beats, evidence), ends in zip(
                run[["step", "beats", "beat_evidence"]].tolist(),
                self._ends(run, table),
                strict=True,
            ):
                if ends == (source, target) and not is_norm:
                    length = self.steps + step - onset
                    lasting = max(LEAST_LASTING, LASTING_SHARE * (self.steps + step))
                    is_norm = length > lasting and beats > 2 * LEAST_BEATS and not self.is_frozen
                    is_norm &= step != reported_at.get(ends)
                    rest = {"nodes": ends, "patience": 8 * length // beats + 8}
                    yield self._flag(step, onset, "beacon", evidence, is_accepted=is_norm, **rest)
            memory.beacons[place] = (source, target, onset, is_norm)
        del memory.beacons[:-_MOST_BEACONS]

    def _quiet_nodes(self, absences: Records) -> Iterator[Flag]:
        fails = self._fails(absences["evidence"], absences["step"]) | absences["is_accepted"]
        for step, onset, node, evidence, is_accepted in absences[fails].tolist():
            rest = {"nodes": (node,), "is_accepted": is_accepted}
            # Checks come further apart in a large network, but always well within an absence.
            patience = max((self.steps + step - onset) // 8, 64)
            yield self._flag(step, onset + 1, "quiet_node", evidence, patience=patience, **rest)

    def _novelties(self, pairs: Records, table: EventTable) -> Iterator[Flag]:
        memory, learns = self._memory, not self.is_frozen
        new = pairs[pairs["is_new_pair"]]
        new = new[np.isin(table.event[new["row"]], (ADD_NODE, ADD_EDGE, CONTACT))]
        has_target = table.target[new["row"]] != NO_NODE
        has_new_node = new["is_new_source"] | (new["is_new_target"] & has_target)
        is_news = np.zeros(len(new), np.bool_)
        reasons = np.where(has_new_node, "new_node", "new_pair")
        for arrivals, chosen in ((memory.nodes, has_new_node), (memory.pairs, has_target)):
            steps = new["step"][chosen]
            starts = np.flatnonzero(run_starts(steps))
            counts = np.diff(starts, append=len(steps))
            ends = np.searchsorted(pairs["step"], steps[starts], "right")
            positions = memory.pairs_seen + ends * learns
            verdicts = [
                arrivals.is_news(position, count, _NOVELTIES, learns=learns)
                for position, count in zip(positions.tolist(), counts.tolist(), strict=True)
            ]
            is_news[chosen] |= np.repeat(np.array(verdicts, np.bool_), counts)
        memory.pairs_seen += len(pairs) * learns
        news = zip(new[is_news], reasons[is_news], self._ends(new[is_news], table), strict=True)
        for pair, reason, both in news:
            step, nodes = self.steps + int(pair["step"]), [end for end in both if end != NO_NODE]
            nodes = nodes[::-1] if pair["is_new_target"] and not pair["is_new_source"] else nodes
            # It is a fact and not a test, so its p-value is 1.
            yield Flag(step, step, str(reason), float(reason == "new_node"), 0.0, tuple(nodes))

    def _silences(self, gaps: Gaps) -> Iterator[Flag]:
        for step in np.flatnonzero(
            self._fails(gaps.evidence, np.arange(len(gaps.evidence)))
        ).tolist():
            onset, evidence = self.steps + step + 1, float(gaps.evidence[step])
            yield self._flag(step, onset, "silence", evidence, patience=_SILENCE_PATIENCE)
