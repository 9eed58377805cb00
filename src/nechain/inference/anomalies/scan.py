"""Windows of every width are tested against their norms, and those that fail become spans."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nechain.inference.anomalies.null_distribution import HIGH, SIGNS, Norm, lump_of
from nechain.inference.anomalies.signals import SIGNALS, STUCK, Column, Signal
from nechain.support.arrays import Flags, Floats, Ints

# The widest window is this share of the steps.
_LEAST_WINDOWS = 8
# A window must also stand out from so many before it. Drift and warm-up do not.
_LOOK_BACK = 5
# How many widths to either side of a window its span may reach.
_REACH = 4
# The part of the false-alarm rate that goes to the test for stuck runs.
_STUCK_SHARE = 0.1
_SHORTEST_RUN = 3
# Signals and widths overlap, so that a chance excursion fails about so many tests at once.
_REDUNDANCY = 3
# A step beside a span is one of few, not one of all, so it joins on so much less evidence.
_NEIGHBOURS_DISCOUNT = 100
_MOST_WINDOWS_LEARNT = 1 << 18


class Test(NamedTuple):
    """One signal in windows of one width, which start at every half width."""

    signal: Signal
    width: int
    norm: Norm


class Finding(NamedTuple):
    """A window that failed a test. The p-value, allowing for all tests, is exp(-evidence)."""

    evidence: float
    test: Test
    side: int
    start: int
    # The deviation that the window had to pass.
    limit: float
    is_weak: bool = False

    @property
    def stop(self) -> int:
        """The step after the window."""
        return self.start + self.test.width

    @property
    def reason(self) -> str:
        """What was wrong with the window."""
        return self.test.signal.reasons[self.side]


@dataclass
class Span:
    """The steps from `start` to before `stop`, and the findings about them, strongest first."""

    start: int
    stop: int
    findings: list[Finding]


class Scan:
    """The tests of one ledger."""

    def __init__(self, ledger: Floats) -> None:
        self._ledger, self._count = ledger, ledger.shape[1]
        self._totals = np.zeros((len(ledger), self._count + 1))
        np.cumsum(ledger, axis=1, out=self._totals[:, 1:])

    def learn(self) -> list[Test]:
        """The tests that these steps are enough for, with their norms."""
        tests = []
        for signal in filter(self._is_informative, SIGNALS):
            lump = lump_of(signal, self._ledger[signal.amount])
            for power in range((self._count // _LEAST_WINDOWS).bit_length()):
                width = 1 << power
                starts = self._starts(width, 0)
                starts = starts[:: len(starts) // _MOST_WINDOWS_LEARNT | 1]
                norm = Norm.of(
                    signal, *self._sums(signal, starts, width), lump=lump, overlap=min(width, 2)
                )
                tests.append(Test(signal, width, norm))
        runs = self._runs()[1].astype(np.float64)
        if len(runs) >= _LEAST_WINDOWS:
            norm = Norm.of(STUCK, runs, np.ones(len(runs)), lump=1.0, overlap=1)
            tests.append(Test(STUCK, 1, norm))
        return tests

    def findings(
        self, tests: list[Test], false_alarm_rate: float, *, horizon: float, after: int = 0
    ) -> list[Finding]:
        """The failures among the windows that reach past step `after`.

        The tests share the rate equally, and each spreads its share over `horizon` steps. With
        `after`, a stuck run is cut off at the step where it first fails.
        """
        found: list[Finding] = []
        sides = sum(len(test.signal.reasons) for test in tests) / _REDUNDANCY
        for test in tests:
            if test.signal == STUCK:
                found += self._stuck_runs(test.norm, after, false_alarm_rate, horizon)
            elif len(starts := self._starts(test.width, after)):
                trials = sides * max(horizon / _stride(test.width), 1) / (1 - _STUCK_SHARE)
                found += self._failures(test, starts, false_alarm_rate, trials)
        return found

    def spans(self, findings: list[Finding]) -> list[Span]:
        """Disjoint spans that account for the findings, strongest first.

        A wide window that fails only through a span inside it adds no steps.
        """
        taken = np.zeros(self._count, np.bool_)
        pieces, echoes = [], []
        for finding in sorted(findings, key=lambda finding: -finding.evidence):
            if finding.is_weak and not taken[max(finding.start - 1, 0) : finding.start + 2].any():
                continue
            if self.stands(finding, taken):
                start, stop = self.extent(finding, taken)
                taken[start:stop] = True
                pieces.append(Span(start, stop, [finding]))
            else:
                echoes.append(finding)
        spans = _merged(pieces)
        stops = np.array([span.stop for span in spans])
        for echo in echoes:
            span = spans[min(int(np.searchsorted(stops, echo.start, "right")), len(spans) - 1)]
            if span.start < echo.stop <= span.stop + span.stop - span.start:
                span.findings.append(echo)
        for span in spans:
            span.findings.sort(key=lambda finding: -finding.evidence)
        return sorted(spans, key=lambda span: -span.findings[0].evidence)

    def extent(self, finding: Finding, taken: Flags) -> tuple[int, int]:
        """The run of steps, about a window, that is likeliest to share its rate.

        Steps that are already taken count for nothing.
        """
        signal, width, norm = finding.test
        if signal == STUCK or finding.is_weak:
            return finding.start, finding.stop
        first = max(finding.start - _REACH * width, 0)
        near = slice(first, min(finding.stop + _REACH * width, len(taken)))
        amounts, exposures = (
            np.append(0, np.cumsum(self._ledger[column, near] * ~taken[near]))
            for column in (signal.amount, signal.exposure)
        )
        start, stop = finding.start - first, finding.start - first + width
        for _ in range(2):
            rate = (amounts[stop] - amounts[start]) / max(
                exposures[stop] - exposures[start], 1e-300
            )
            gains = SIGNS[finding.side] * (amounts - _between(rate, norm.gauge.rate) * exposures)
            lowest = np.minimum.accumulate(gains[:-1])
            lowest[stop:] = lowest[stop - 1]
            stop = start + 1 + int((gains[1:] - lowest)[start:].argmax())
            start = int(np.flatnonzero(gains[:stop] == lowest[stop - 1])[-1])
        return first + start, first + stop

    def _is_informative(self, signal: Signal) -> bool:
        amounts, exposures = self._ledger[signal.amount], self._ledger[signal.exposure]
        return bool(exposures.any() and (amounts.any() or signal.exposure == Column.STEPS))

    def _starts(self, width: int, after: int) -> Ints:
        stride = _stride(width)
        first = max(after - width + stride, 0) // stride * stride
        return np.arange(first, self._count - width + 1, stride)

    def _sums(self, signal: Signal, starts: Ints, width: int) -> tuple[Floats, Floats]:
        amounts, exposures = self._totals[signal.amount], self._totals[signal.exposure]
        stops = starts + width
        return amounts[stops] - amounts[starts], exposures[stops] - exposures[starts]

    def _deviations(self, test: Test, starts: Ints) -> Floats:
        return test.norm.gauge.deviations(*self._sums(test.signal, starts, test.width))

    def _failures(self, test: Test, starts: Ints, rate: float, trials: float) -> Iterator[Finding]:
        norm, deviations = test.norm, self._deviations(test, starts)
        for side in range(len(test.signal.reasons)):
            sign, enough = SIGNS[side], norm.distance(rate / trials, side)
            least = enough
            if test.width == 1:
                least = norm.distance(_NEIGHBOURS_DISCOUNT * rate / trials, side)
            for index in np.flatnonzero(sign * deviations > sign * norm.centre + least):
                start = int(starts[index])
                earlier = start - test.width * np.arange(1, _LOOK_BACK + 1)
                if earlier[0] < 0:
                    continue
                before = np.median(self._deviations(test, earlier[earlier >= 0]))
                level = max(sign * norm.centre, sign * float(before))
                if (distance := sign * deviations[index] - level) > least:
                    evidence = norm.evidence(distance, side) - math.log(trials)
                    yield Finding(evidence, test, side, start, level + least, distance <= enough)

    def _runs(self) -> tuple[Ints, Ints]:
        """Each fresh step, and how many repeats follow it."""
        fresh = np.flatnonzero(self._ledger[Column.REPEATS] == 0)
        return fresh, np.diff(fresh, append=self._count) - 1

    def _stuck_runs(self, norm: Norm, after: int, rate: float, horizon: float) -> Iterator[Finding]:
        fresh, runs = self._runs()
        trials = horizon / (1 + norm.gauge.rate) / _STUCK_SHARE
        lengths = np.arange(runs.max(initial=0) + 1.0)
        distances = norm.gauge.deviations(lengths, lengths) - norm.centre
        least = int(np.searchsorted(distances, norm.distance(rate / trials, HIGH), "right"))
        least = max(least, _SHORTEST_RUN)
        for index in np.flatnonzero((runs >= least) & (fresh + runs >= after)):
            start, length = int(fresh[index]) + 1, int(runs[index])
            if after:
                length = max(least, after + 1 - start)
            evidence = norm.evidence(distances[length], HIGH) - math.log(trials)
            yield Finding(evidence, Test(STUCK, length, norm), HIGH, start, 0.0)

    def stands(self, finding: Finding, taken: Flags) -> bool:
        """Whether the window would still fail if the steps taken had been usual."""
        signal, _, norm = finding.test
        window = slice(finding.start, finding.stop)
        if not (is_taken := taken[window]).any():
            return True
        sums = self._ledger[[signal.amount, signal.exposure], window][:, ~is_taken].sum(axis=1)
        rest = norm.gauge.deviations(*sums)
        return not is_taken.all() and bool(SIGNS[finding.side] * rest > finding.limit)


def _stride(width: int) -> int:
    return max(width // 2, 1)


def _between(rate: float, usual: float) -> float:
    """The rate at which a count speaks equally for two others: their logarithmic mean."""
    low, high = sorted((rate, usual))
    low = max(low, high / 1000)
    return (high - low) / math.log(high / low) if high > low else high


def _merged(pieces: list[Span]) -> list[Span]:
    """In order of time, with those that touch joined."""
    spans: list[Span] = []
    for piece in sorted(pieces, key=lambda piece: piece.start):
        if spans and piece.start <= spans[-1].stop:
            spans[-1].stop = max(spans[-1].stop, piece.stop)
            spans[-1].findings += piece.findings
        else:
            spans.append(piece)
    return spans
