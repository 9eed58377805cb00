"""The scan of a growing history. Each window is judged as it ends, by the steps before it."""

import math
from typing import Any, NamedTuple

import numpy as np

from nechain.history.events import EventTable, joined
from nechain.history.history import History
from nechain.history.times import Times
from nechain.inference.anomalies.scan import Scan, Span, Test
from nechain.inference.anomalies.signals import Column, step_totals
from nechain.inference.anomalies.stretches import Evidence, Stretch
from nechain.models.process import Surprise
from nechain.support.arrays import Flags, Floats, Ints

WARM_UP = 16
# Steps are forgotten in blocks of the widest window, which keeps the windows in their places.
_REMEMBERED_STEPS, _BLOCK = 1 << 15, 1 << 12
_REMEMBERED_ROWS = 1 << 20
_MOST_STEPS_UNLEARNT = 1 << 13
# The past may not yet have shown all that is usual, which a batch run would see.
_CAUTION = 10


class Memory(NamedTuple):
    """The latest steps. As in `Evidence`, the first is not judged."""

    times: Times
    ledger: Floats
    row_bits: Floats
    # Whether each judged step belongs to an alert.
    taken: Flags
    # The steps judged in all, and how many there were when the norms were last learnt.
    counts: Ints
    # The reasons given since the latest episode began.
    reasons: Any


class Monitor:
    """Raises one alert for each episode. How steps are cut into calls changes nothing."""

    def __init__(self, false_alarm_rate: float) -> None:
        self._rate = false_alarm_rate
        self.table, self.memory = joined([]), _empty()
        self._tests: list[Test] | None = None

    def feed(self, history: History, surprise: Surprise) -> list[Stretch]:
        """Take the next steps, in net form and with all labels so far. Returns their alerts."""
        times, table = history.times, history.table
        ledger, row_bits = self._ledger(times, table, surprise), surprise.event_bits.sum(axis=1)
        alerts, first = [], 0
        while first < len(times):
            judged, learnt = self.memory.counts
            stop = min(first + max(_next_lesson(learnt) - judged, 1), len(times))
            before, rows = len(self.memory.taken), slice(*table.offsets[[first, stop]])
            part = slice(first, stop)
            self._append(times[part], ledger[:, part], table.between(first, stop), row_bits[rows])
            memory = self.memory
            evidence = Evidence(
                memory.times,
                memory.ledger,
                self.table,
                memory.row_bits,
                history.labels,
                history.zoned,
            )
            alerts += [evidence.explain(span) for span in self._judge(before)]
            if self.memory.counts[0] == _next_lesson(learnt):
                self._forget()
            first = stop
        return alerts

    def _ledger(self, times: Times, table: EventTable, surprise: Surprise) -> Floats:
        """A step's entries depend on the step before it."""
        count = len(self.memory.times)
        if not count:
            return step_totals(table, surprise, times)
        return step_totals(
            joined([self.table.between(count - 1, count), table]),
            Surprise._make(np.insert(part, 0, 0.0, axis=0) for part in surprise),
            np.append(self.memory.times[-1], times),
        )[:, 1:]

    def _append(self, times: Times, ledger: Floats, table: EventTable, row_bits: Floats) -> None:
        memory = self.memory
        judged = len(times) - (len(memory.times) == 0)
        self.table = joined([self.table, table])
        self.memory = memory._replace(
            times=np.append(memory.times, times) if len(memory.times) else times,
            ledger=np.hstack([memory.ledger, ledger]),
            row_bits=np.append(memory.row_bits, row_bits),
            taken=np.append(memory.taken, np.zeros(judged, np.bool_)),
            counts=memory.counts + np.array([judged, 0]),
        )

    def _judge(self, after: int) -> list[Span]:
        memory = self.memory
        judged, learnt = memory.counts.tolist()
        if not learnt:
            return []
        if self._tests is None:
            self._tests = Scan(memory.ledger[:, 1 : len(memory.times) - judged + learnt]).learn()
        # These shares of the false-alarm rate, one for each step, add up to 1 however long it runs.
        horizon = _CAUTION * learnt * math.log(learnt) ** 2 / math.log(WARM_UP)
        scan = Scan(memory.ledger[:, 1:])
        spans: list[Span] = []
        findings = scan.findings(self._tests, self._rate, horizon=horizon, after=after)
        findings = [finding for finding in findings if not finding.is_weak]
        for finding in sorted(findings, key=lambda found: (found.stop, -found.evidence)):
            taken, width = memory.taken[: finding.stop], finding.test.width
            if spans and spans[-1].findings[0].stop == finding.stop:
                spans[-1].findings.append(finding)
                self._note(self.memory.reasons, finding.reason)
            elif scan.stands(finding, taken):
                start, stop = scan.extent(finding, taken)
                goes_on = taken[max(start - width, 0) : stop].any()
                known = self.memory.reasons if goes_on else self.memory.reasons[:0]
                if not goes_on or (width == 1 and finding.reason not in known):
                    spans.append(Span(start, stop, [finding]))
                taken[start:stop] = True
                self._note(known, finding.reason)
        return spans

    def _note(self, known: Any, reason: str) -> None:
        self.memory = self.memory._replace(reasons=np.union1d(known, [reason]))

    def _forget(self) -> None:
        """Keep the latest steps, whose norms are then due, and the rows of the very latest."""
        memory, table = self.memory, self.table
        first = max(len(memory.taken) - _REMEMBERED_STEPS, 0) // _BLOCK * _BLOCK
        last_step = table.offsets[-2]
        rows = max(table.offsets[first], min(table.offsets[-1] - _REMEMBERED_ROWS, last_step))
        offsets = (table.offsets[first:] - rows).clip(0)
        self.table = EventTable(
            offsets, table.event[rows:], table.source[rows:], table.target[rows:]
        )
        self.memory = memory._replace(
            times=memory.times[first:],
            ledger=memory.ledger[:, first:],
            row_bits=memory.row_bits[rows:],
            taken=memory.taken[first:],
            counts=memory.counts[[0, 0]],
        )
        self._tests = None


def _next_lesson(learnt: int) -> int:
    return max(WARM_UP, learnt + min(learnt // 8, _MOST_STEPS_UNLEARNT))


def _empty() -> Memory:
    none, ledger = np.zeros(0), np.zeros((len(Column), 0))
    return Memory(none, ledger, none, none > 0, np.zeros(2, np.int64), np.zeros(0, np.str_))
