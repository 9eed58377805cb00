"""`Monitor`: alerts on a stream. Each step is judged as it comes, against the steps before it."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nechain.history.events import EventTable, joined
from nechain.history.history import History
from nechain.history.times import Times, is_dated
from nechain.inference.anomalies.detectors import Detectors
from nechain.inference.anomalies.episodes import Episode, Flag
from nechain.inference.anomalies.rates import keyed
from nechain.inference.anomalies.scan import (
    Finding,
    Scan,
    WindowTest,
    learnable,
    tests_from_frame,
    tests_to_frame,
)
from nechain.inference.anomalies.scored_steps import ScoredSteps, alert_id
from nechain.inference.anomalies.sequential import runs_between_fits, trials
from nechain.inference.anomalies.signals import Statistic, set_gaps, step_statistics
from nechain.inference.anomalies.stretches import Stretch
from nechain.inference.surprise import SurpriseTables
from nechain.models.process import StepCosts
from nechain.support.arrays import Floats
from nechain.support.named_parts import nested, within

# Steps are forgotten in blocks of the widest window, which keeps the windows in their places.
_REMEMBERED_STEPS, _BLOCK = 1 << 15, 1 << 12
_REMEMBERED_ROWS = 1 << 18
# The past may not yet have shown all that is usual, which a batch run would see.
_SAFETY_FACTOR = 10


class Judged(NamedTuple):
    """What some steps brought: alerts, the ends of alerts, and their scores."""

    alerts: list[Stretch]
    ended: list[Stretch]
    tables: SurpriseTables


class Monitor:
    """Raises one alert for each episode. How steps are cut into calls changes nothing."""

    def __init__(self, false_alarm_rate: float, *, directed: bool) -> None:
        self._rate = false_alarm_rate
        self._detectors = Detectors(false_alarm_rate, directed=directed)
        none, statistics = np.zeros(0), np.zeros((len(Statistic), 0))
        self._recent = ScoredSteps(
            none, none, statistics, joined([]), none, none > 0, {}, directed, False
        )
        # The steps so far, and how many had been judged when the scan's tests were fitted.
        self._steps = self._fitted = 0
        self._tests: list[WindowTest] = []
        # The reasons that the scan has given since its latest episode began.
        self._reasons: list[str] = []

    @property
    def end(self) -> Any:
        """The time of the last step, or None."""
        return self._recent.times[-1] if self._steps else None

    @property
    def steps_judged(self) -> int:
        """The number of steps after the first."""
        return max(self._steps - 1, 0)

    @property
    def open_alerts(self) -> int:
        """The number of alerts that have not ended."""
        return sum(bool(episode.id) for episode in self._detectors.episodes.open)

    @property
    def frozen(self) -> bool:
        """Whether the baselines have stopped learning."""
        return self._detectors.is_frozen

    def freeze(self) -> None:
        """Keep the baselines as they are, to judge other steps by. Those may have any times."""
        self._detectors.restart(frozen=True)

    def rewind(self) -> None:
        """Let the next step have any time, since the clock was wrong. Open alerts are dropped."""
        self._detectors.restart(frozen=self.frozen)

    def feed(self, history: History, surprise: StepCosts, *, is_sampled: bool = False) -> Judged:
        """Take the next steps, in net form. Their codes need not be those of earlier calls."""
        times, nodes = history.times, keyed(history.table, history.labels)
        table, first = nodes.table, self._detectors.steps
        detected = self._detectors.feed(times, table, is_sampled=is_sampled)
        assert detected.observed is not None
        tables = SurpriseTables(history, surprise).with_anomaly(detected.observed.anomaly)
        judged, flags = Judged([], [], tables), detected.flags[::-1]
        statistics = self._statistics(table, surprise)
        set_gaps(statistics, detected.gaps)
        row_bits, recent = surprise.event_bits.sum(axis=1), self._recent
        recent.labels |= nodes.names()
        recent.zoned, has_forgotten = history.zoned, False
        for run, is_due in runs_between_fits(self._steps - 1, len(times)):
            before = len(recent.times)
            recent.times = np.append(recent.times, times[run]) if before else times[run]
            recent.seconds = np.append(recent.seconds, detected.gaps.seconds[run])
            recent.statistics = np.hstack([recent.statistics, statistics[:, run]])
            recent.table = joined([recent.table, table.between(run.start, run.stop)])
            rows = slice(table.offsets[run.start], table.offsets[run.stop])
            recent.row_bits = np.append(recent.row_bits, row_bits[rows])
            recent.is_flagged = np.append(recent.is_flagged, detected.is_flagged[run])
            self._steps += run.stop - run.start
            self._judge(before, first + run.stop, flags, judged)
            if is_due:
                has_forgotten |= self._forget()
                self._fit()
        if has_forgotten:
            keys = np.unique(np.append(recent.table.source, recent.table.target)).tolist()
            recent.labels = {key: recent.labels[key] for key in keys if key in recent.labels}
        return judged

    def wait(self, time: Any) -> list[Stretch]:
        """Take it that no step comes before a time. Returns the alert if that is a silence."""
        if not self._steps or (found := self._detectors.wait(np.array([time]))) is None:
            return []
        (flag, gaps), count = found, len(self._recent.times)
        episode = self._detectors.episodes.add(flag, float(gaps.seconds[0]))
        if episode is None or episode.id or not episode.is_notable:
            return []
        alert = self._recent.describe(count, count, [flag], awaited_steps=gaps.usual_steps[0])
        return [self._raised(episode, replace(alert, end=time), self.end)]

    def state(self) -> dict[str, Any]:
        """Arrays and frames by name, under `recent/`, `rows/` and `detectors/`."""
        recent = self._recent
        own = {
            "times": recent.times,
            "seconds": recent.seconds,
            "ledger": recent.statistics,
            "row_bits": recent.row_bits,
            "taken": recent.is_flagged,
            "counts": np.array([self._steps, self._fitted]),
            "reasons": np.array(self._reasons, np.str_),
            "zoned": np.array(recent.zoned),
            "labels": pl.DataFrame({"key": [*recent.labels], "label": [*recent.labels.values()]}),
        } | ({"tests": tests_to_frame(self._tests)} if self._tests else {})
        return (
            nested("recent", own)
            | nested("rows", recent.table._asdict())
            | nested("detectors", self._detectors.state())
        )

    def restore(self, parts: dict[str, Any]) -> None:
        """Go on from parts that include the `state` of another monitor, or one of version 1."""
        own, recent = within("recent", parts), self._recent
        recent.times, recent.statistics = own["times"], own["ledger"]
        recent.table, recent.row_bits = EventTable(**within("rows", parts)), own["row_bits"]
        (self._steps, self._fitted), self._reasons = own["counts"].tolist(), own["reasons"].tolist()
        if "detectors/memory" in parts:
            recent.seconds, recent.is_flagged = own["seconds"], own["taken"]
            recent.labels, recent.zoned = dict(own["labels"].iter_rows()), bool(own["zoned"])
            self._tests = tests_from_frame(own["tests"]) if "tests" in own else []
            self._detectors.restore(within("detectors", parts))
        elif len(recent.times):
            self._restore_version_1(own["taken"], parts["scorer/labels"]["label"])

    def _restore_version_1(self, taken: Any, labels: pl.Series) -> None:
        """That version has no detectors, so they learn from the steps that it remembers.

        It also has codes for nodes, and leaves the first step out of its counts and flags.
        """
        recent, nodes = self._recent, keyed(self._recent.table, labels)
        detected = self._detectors.feed(recent.times, nodes.table)
        recent.table, recent.labels = nodes.table, nodes.names()
        recent.seconds, recent.is_flagged = detected.gaps.seconds, np.append(False, taken)
        missing = len(Statistic) - len(recent.statistics)
        recent.statistics = np.pad(recent.statistics, ((0, missing), (0, 0)))
        set_gaps(recent.statistics, detected.gaps)
        self._steps += 1
        if self._fitted:
            self._fit()

    def _statistics(self, table: EventTable, surprise: StepCosts) -> Floats:
        """A step's entries depend on the step before it."""
        count = len(self._recent.times)
        if not count:
            return step_statistics(table, surprise)
        return step_statistics(
            joined([self._recent.table.between(count - 1, count), table]),
            StepCosts._make(np.insert(part, 0, 0.0, axis=0) for part in surprise),
        )[:, 1:]

    def _judge(self, first: int, stop_step: int, flags: list[Flag], judged: Judged) -> None:
        """Report on the recent steps from `first` on, and take their flags off the list's end.

        All goes in order of time, since what the scan flags is left out of later descriptions.
        """
        recent, episodes = self._recent, self._detectors.episodes
        origin = stop_step - len(recent.times)
        scan, findings = Scan(recent.statistics[:, 1:]), []
        if self._tests:
            horizon, after = _SAFETY_FACTOR * trials(self._fitted), max(first - 1, 0)
            findings = scan.findings(self._tests, self._rate, horizon=horizon, after=after)
            findings = [finding for finding in findings if not finding.is_weak]
            findings.sort(key=lambda finding: (-finding.stop, finding.significance))
        while True:
            step = min(
                flags[-1].step if flags else stop_step,
                origin + findings[-1].stop if findings else stop_step,
                stop_step,
            )
            ended = (episode for episode in episodes.close(step) if episode.id)
            judged.ended.extend(self._ended(episode, origin) for episode in ended)
            if step == stop_step:
                return
            touched = []
            while flags and flags[-1].step == step:
                touched.append(self._add(flags.pop(), origin))
            failures = []
            while findings and origin + findings[-1].stop == step:
                failures.append(findings.pop())
            touched += self._add_findings(scan, failures, origin)
            for episode in dict.fromkeys(touched):
                if episode is not None and not episode.id and episode.is_notable:
                    alert = self._described(episode, origin)
                    time = recent.times[step - origin - (episode.family == "silence")]
                    judged.alerts.append(self._raised(episode, alert, time))

    def _add(self, flag: Flag, origin: int, *, is_separate: bool = False) -> Episode | None:
        began = max(flag.onset - origin - (flag.reason == "silence"), 0)
        seconds = float(self._recent.seconds[began])
        return self._detectors.episodes.add(flag, seconds, is_separate=is_separate)

    def _add_findings(
        self, scan: Scan, findings: list[Finding], origin: int
    ) -> list[Episode | None]:
        """Take the scan's failures at one step. In an episode, only a new reason is an alert."""
        episodes: list[Episode | None] = []
        for finding in findings:
            taken, width = self._recent.is_flagged[1 : finding.stop + 1], finding.test.width
            is_open = any(each.family == "network" for each in self._detectors.episodes.open)
            if episodes and episodes[0] is not None and not episodes[0].id:
                flag = finding.flag(episodes[0].onset, origin + finding.stop)
                self._add(flag, origin)
                self._reasons.append(finding.reason)
            elif scan.still_fails(finding, taken):
                start, stop = scan.extent(finding, taken)
                goes_on = taken[max(start - width, 0) : stop].any()
                self._reasons = self._reasons if goes_on else []
                is_news = not goes_on or (width == 1 and finding.reason not in self._reasons)
                if is_news or is_open:
                    flag = finding.flag(origin + start + 1, origin + stop)
                    flag.patience += finding.stop - stop
                    episodes.append(self._add(flag, origin, is_separate=is_news))
                taken[start:stop] = True
                self._reasons.append(finding.reason)
        self._reasons = sorted(set(self._reasons))
        return episodes

    def _described(self, episode: Episode, origin: int) -> Stretch:
        flags = sorted(episode.flags.values(), key=lambda flag: -flag.evidence)
        start, stop = max(episode.onset - origin, 1), max(episode.last + 1 - origin, 1)
        return self._recent.describe(start, stop, flags)

    def _raised(self, episode: Episode, alert: Stretch, time: Any) -> Stretch:
        """Give an episode its id, which more rows for the step in hand would not change."""
        others = {other.id for other in self._detectors.episodes.open}
        ids = (alert_id(time, episode.family, place) for place in range(len(others) + 1))
        episode.id = next(each for each in ids if each not in others)
        start: Times = np.array([alert.start])
        episode.start = (
            str(start.dtype),
            (start.view(np.int64) if is_dated(start) else start).item(),
        )
        return replace(alert, id=episode.id)

    def _ended(self, episode: Episode, origin: int) -> Stretch:
        start = np.array([episode.start[1]], episode.start[0])[0]
        whole = self._described(episode, origin)
        return replace(whole, type="end", id=episode.id, start=start, accepted=episode.is_accepted)

    def _forget(self) -> bool:
        """Drop old steps and rows, if there are too many."""
        recent, table = self._recent, self._recent.table
        first = max(len(recent.times) - 1 - _REMEMBERED_STEPS, 0) // _BLOCK * _BLOCK
        last_step = table.offsets[-2]
        rows = max(table.offsets[first], min(table.offsets[-1] - _REMEMBERED_ROWS, last_step))
        offsets = (table.offsets[first:] - rows).clip(0)
        recent.table = EventTable(
            offsets, table.event[rows:], table.source[rows:], table.target[rows:]
        )
        recent.times, recent.seconds = recent.times[first:], recent.seconds[first:]
        recent.statistics, recent.row_bits = recent.statistics[:, first:], recent.row_bits[rows:]
        recent.is_flagged = recent.is_flagged[first:]
        return bool(rows)

    def _fit(self) -> None:
        self._fitted = self._steps - 1
        if not self.frozen:
            kept = learnable(self._recent.is_flagged[1:])
            self._tests = Scan(self._recent.statistics[:, 1:][:, kept]).fit_tests()
