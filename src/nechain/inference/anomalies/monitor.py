"""The sequential scan: each window is tested as it ends, against the steps before it."""

import math
from typing import Any, NamedTuple

import numpy as np

from nechain.history.events import EventTable, joined
from nechain.history.history import History
from nechain.history.times import Times
from nechain.inference.anomalies.scan import Scan, Span, WindowTest
from nechain.inference.anomalies.signals import Statistic, step_statistics
from nechain.inference.anomalies.stretches import ScoredSteps, Stretch
from nechain.models.process import Surprise
from nechain.support.arrays import Flags, Floats, Ints

WARM_UP = 16
# Steps are forgotten in blocks of the widest window, which keeps the windows in their places.
_REMEMBERED_STEPS, _BLOCK = 1 << 15, 1 << 12
_REMEMBERED_ROWS = 1 << 20
_MOST_STEPS_BETWEEN_FITS = 1 << 13
# The past may not yet have shown all that is usual, which a batch run would see.
_SAFETY_FACTOR = 10
_STORED_NAMES = ("times", "ledger", "row_bits", "taken", "counts", "reasons")


class RecentSteps(NamedTuple):
    """The latest steps. As in `ScoredSteps`, the first is not judged."""

    times: Times
    statistics: Floats
    row_bits: Floats
    # Whether each judged step belongs to an alert.
    taken: Flags
    # The steps judged in all, and how many there were when the tests were last fitted.
    counts: Ints
    # The reasons given since the latest episode began.
    reasons: Any

    def parts(self) -> dict[str, Any]:
        """The arrays by their names in a saved state."""
        return dict(zip(_STORED_NAMES, self, strict=True))

    @classmethod
    def of(cls, parts: dict[str, Any]) -> RecentSteps:
        """The inverse of `parts`."""
        return cls._make(parts[name] for name in _STORED_NAMES)


class Monitor:
    """Raises one alert for each episode. How steps are cut into calls changes nothing."""

    def __init__(self, false_alarm_rate: float) -> None:
        self._rate = false_alarm_rate
        self.table, self.recent = joined([]), _empty()
        self._tests: list[WindowTest] | None = None

    def feed(self, history: History, surprise: Surprise) -> list[Stretch]:
        """Take the next steps, in net form and with all labels so far. Returns their alerts."""
        times, table = history.times, history.table
        statistics, row_bits = (
            self._statistics(times, table, surprise),
            surprise.event_bits.sum(axis=1),
        )
        alerts, first = [], 0
        while first < len(times):
            judged, fitted = self.recent.counts
            stop = min(first + max(_next_refit(fitted) - judged, 1), len(times))
            before, rows = len(self.recent.taken), slice(*table.offsets[[first, stop]])
            part = slice(first, stop)
            self._append(
                times[part], statistics[:, part], table.between(first, stop), row_bits[rows]
            )
            recent = self.recent
            scored = ScoredSteps(
                recent.times,
                recent.statistics,
                self.table,
                recent.row_bits,
                history.labels,
                history.zoned,
            )
            alerts += [scored.explain(span) for span in self._judge(before)]
            if self.recent.counts[0] == _next_refit(fitted):
                self._forget()
            first = stop
        return alerts

    def _statistics(self, times: Times, table: EventTable, surprise: Surprise) -> Floats:
        """A step's entries depend on the step before it."""
        count = len(self.recent.times)
        if not count:
            return step_statistics(table, surprise, times)
        return step_statistics(
            joined([self.table.between(count - 1, count), table]),
            Surprise._make(np.insert(part, 0, 0.0, axis=0) for part in surprise),
            np.append(self.recent.times[-1], times),
        )[:, 1:]

    def _append(
        self, times: Times, statistics: Floats, table: EventTable, row_bits: Floats
    ) -> None:
        recent = self.recent
        judged = len(times) - (len(recent.times) == 0)
        self.table = joined([self.table, table])
        self.recent = recent._replace(
            times=np.append(recent.times, times) if len(recent.times) else times,
            statistics=np.hstack([recent.statistics, statistics]),
            row_bits=np.append(recent.row_bits, row_bits),
            taken=np.append(recent.taken, np.zeros(judged, np.bool_)),
            counts=recent.counts + np.array([judged, 0]),
        )

    def _judge(self, after: int) -> list[Span]:
        recent = self.recent
        judged, fitted = recent.counts.tolist()
        if not fitted:
            return []
        if self._tests is None:
            self._tests = Scan(
                recent.statistics[:, 1 : len(recent.times) - judged + fitted]
            ).fit_tests()
        # Alpha spending: step n gets a share near 1 / (n ln² n) of the rate, a convergent series.
        horizon = _SAFETY_FACTOR * fitted * math.log(fitted) ** 2 / math.log(WARM_UP)
        scan = Scan(recent.statistics[:, 1:])
        spans: list[Span] = []
        findings = scan.findings(self._tests, self._rate, horizon=horizon, after=after)
        findings = [finding for finding in findings if not finding.is_weak]
        for finding in sorted(findings, key=lambda found: (found.stop, -found.significance)):
            taken, width = recent.taken[: finding.stop], finding.test.width
            if spans and spans[-1].findings[0].stop == finding.stop:
                spans[-1].findings.append(finding)
                self._note(self.recent.reasons, finding.reason)
            elif scan.still_fails(finding, taken):
                start, stop = scan.extent(finding, taken)
                goes_on = taken[max(start - width, 0) : stop].any()
                known = self.recent.reasons if goes_on else self.recent.reasons[:0]
                if not goes_on or (width == 1 and finding.reason not in known):
                    spans.append(Span(start, stop, [finding]))
                taken[start:stop] = True
                self._note(known, finding.reason)
        return spans

    def _note(self, known: Any, reason: str) -> None:
        self.recent = self.recent._replace(reasons=np.union1d(known, [reason]))

    def _forget(self) -> None:
        """Drop old steps and rows, and have the tests fitted again to the steps that remain."""
        recent, table = self.recent, self.table
        first = max(len(recent.taken) - _REMEMBERED_STEPS, 0) // _BLOCK * _BLOCK
        last_step = table.offsets[-2]
        rows = max(table.offsets[first], min(table.offsets[-1] - _REMEMBERED_ROWS, last_step))
        offsets = (table.offsets[first:] - rows).clip(0)
        self.table = EventTable(
            offsets, table.event[rows:], table.source[rows:], table.target[rows:]
        )
        self.recent = recent._replace(
            times=recent.times[first:],
            statistics=recent.statistics[:, first:],
            row_bits=recent.row_bits[rows:],
            taken=recent.taken[first:],
            counts=recent.counts[[0, 0]],
        )
        self._tests = None


def _next_refit(fitted: int) -> int:
    return max(WARM_UP, fitted + min(fitted // 8, _MOST_STEPS_BETWEEN_FITS))


def _empty() -> RecentSteps:
    none, statistics = np.zeros(0), np.zeros((len(Statistic), 0))
    return RecentSteps(
        none, statistics, none, none > 0, np.zeros(2, np.int64), np.zeros(0, np.str_)
    )
