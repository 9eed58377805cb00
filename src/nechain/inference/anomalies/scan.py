"""A multiscale scan statistic: windows of 1, 2, 4... steps are tested, and failures become spans.

The false-alarm rate is a family-wise error rate. It is divided among all windows and signals by a
Bonferroni correction, relaxed by a constant factor because the tests overlap.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from nechain.history.events import run_starts
from nechain.inference.anomalies.episodes import Flag
from nechain.inference.anomalies.null_distribution import (
    HIGH,
    SIGNS,
    DevianceResidual,
    NullDistribution,
    TukeyTail,
    cluster_size_of,
)
from nechain.inference.anomalies.signals import SIGNALS, STUCK, Signal, Statistic
from nechain.support.arrays import Flags, Floats, Ints

# The steps must fill at least this many windows of the greatest width.
_LEAST_WINDOWS = 8
# A window must also differ from the median of this many before it, which rules out slow drift.
_LOOK_BACK = 5
# How many widths to either side of a window its span may reach.
_REACH = 4
# The part of the false-alarm rate that goes to the test for stuck runs.
_STUCK_SHARE = 0.1
_SHORTEST_RUN = 3
_LEAST_BURST_RATIO = 2
# Signals and widths overlap, so a random excursion fails about this many tests at once.
_TEST_OVERLAP = 3
# Only a few steps adjoin a span, so they join it at a p-value this many times larger.
_NEIGHBOURS_DISCOUNT = 100
_MOST_WINDOWS_FITTED = 1 << 18
# Roughly what the Bonferroni correction takes from a finding's evidence.
_USUAL_LOG_TRIALS = 15.0
_RESIDUAL_FIELDS = DevianceResidual._fields[1:]


class WindowTest(NamedTuple):
    """One signal in windows of one width, which start at every half width."""

    signal: Signal
    width: int
    null: NullDistribution


class Finding(NamedTuple):
    """A window that failed a test. Its adjusted p-value is exp(-significance)."""

    significance: float
    test: WindowTest
    side: int
    start: int
    # The deviation that the window had to pass.
    limit: float
    # Whether it passed only the lower limit for a step that adjoins a span.
    is_weak: bool = False

    @property
    def stop(self) -> int:
        """The step after the window."""
        return self.start + self.test.width

    @property
    def reason(self) -> str:
        """What was wrong with the window."""
        return self.test.signal.reasons[self.side]

    def flag(self, onset: int, step: int) -> Flag:
        """This finding, as a flag on the steps from `onset` to `step`."""
        return Flag(
            step,
            onset,
            self.reason,
            evidence=self.significance + _USUAL_LOG_TRIALS,
            significance=self.significance,
            patience=2 * (1 if self.test.signal == STUCK else self.test.width),
            events=self.test.signal.events,
        )


@dataclass
class Span:
    """The steps from `start` to before `stop`, and the findings about them, strongest first."""

    start: int
    stop: int
    findings: list[Finding]


class Scan:
    """The tests of one array of step statistics, as `step_statistics` gives it."""

    def __init__(self, statistics: Floats) -> None:
        self._statistics, self._count = statistics, statistics.shape[1]
        self._totals = np.zeros((len(statistics), self._count + 1))
        np.cumsum(statistics, axis=1, out=self._totals[:, 1:])

    def fit_tests(self) -> list[WindowTest]:
        """The tests that there are enough steps for, each with its null distribution."""
        tests = []
        for signal in filter(self._is_informative, SIGNALS):
            cluster_size = cluster_size_of(signal, self._statistics[signal.amount])
            for power in range((self._count // _LEAST_WINDOWS).bit_length()):
                width = 1 << power
                starts = self._starts(width, 0)
                starts = starts[:: len(starts) // _MOST_WINDOWS_FITTED | 1]
                null = NullDistribution.of(
                    signal,
                    *self._sums(signal, starts, width),
                    cluster_size=cluster_size,
                    overlap=min(width, 2),
                )
                tests.append(WindowTest(signal, width, null))
        runs = self._runs()[1].astype(np.float64)
        if len(runs) >= _LEAST_WINDOWS:
            null = NullDistribution.of(STUCK, runs, np.ones(len(runs)), cluster_size=1.0, overlap=1)
            tests.append(WindowTest(STUCK, 1, null))
        return tests

    def findings(
        self, tests: list[WindowTest], false_alarm_rate: float, *, horizon: float, after: int = 0
    ) -> list[Finding]:
        """The failures among the windows that reach past step `after`.

        The tests share the rate equally, and each spreads its share over `horizon` steps. With
        `after`, a stuck run is cut off at the step where it first fails.
        """
        found: list[Finding] = []
        sides = sum(len(test.signal.reasons) for test in tests) / _TEST_OVERLAP
        for test in tests:
            if test.signal == STUCK:
                found += self._stuck_runs(test.null, after, false_alarm_rate, horizon)
            elif len(starts := self._starts(test.width, after)):
                trials = sides * max(horizon / _stride(test.width), 1) / (1 - _STUCK_SHARE)
                found += self._failures(test, starts, false_alarm_rate, trials)
        return found

    def spans(self, findings: list[Finding]) -> list[Span]:
        """Disjoint spans that account for the findings, strongest first.

        A wide window that fails only through a span inside it adds no steps.
        """
        taken = np.zeros(self._count, np.bool_)
        pieces, redundant = [], []
        for finding in sorted(findings, key=lambda finding: -finding.significance):
            if finding.is_weak and not taken[max(finding.start - 1, 0) : finding.start + 2].any():
                continue
            if self.still_fails(finding, taken):
                start, stop = self.extent(finding, taken)
                taken[start:stop] = True
                pieces.append(Span(start, stop, [finding]))
            else:
                redundant.append(finding)
        spans = _merged(pieces)
        stops = np.array([span.stop for span in spans])
        for extra in redundant:
            span = spans[min(int(np.searchsorted(stops, extra.start, "right")), len(spans) - 1)]
            if span.start < extra.stop <= span.stop + span.stop - span.start:
                span.findings.append(extra)
        for span in spans:
            span.findings.sort(key=lambda finding: -finding.significance)
        return sorted(spans, key=lambda span: -span.findings[0].significance)

    def extent(self, finding: Finding, taken: Flags) -> tuple[int, int]:
        """The maximum-likelihood start and end of the change of rate that a window found.

        This is the maximum subarray of the Poisson log-likelihood ratio between the window's rate
        and the usual one. Steps that `taken` gives to other spans are left out.
        """
        signal, width, null = finding.test
        if signal == STUCK or finding.is_weak:
            return finding.start, finding.stop
        first = max(finding.start - _REACH * width, 0)
        near = slice(first, min(finding.stop + _REACH * width, len(taken)))
        amounts, exposures = (
            np.append(0, np.cumsum(self._statistics[column, near] * ~taken[near]))
            for column in (signal.amount, signal.exposure)
        )
        start, stop = finding.start - first, finding.start - first + width
        for _ in range(2):
            rate = (amounts[stop] - amounts[start]) / max(
                exposures[stop] - exposures[start], 1e-300
            )
            gains = SIGNS[finding.side] * (
                amounts - _logarithmic_mean(rate, null.residual.rate) * exposures
            )
            lowest = np.minimum.accumulate(gains[:-1])
            lowest[stop:] = lowest[stop - 1]
            stop = start + 1 + int((gains[1:] - lowest)[start:].argmax())
            start = int(np.flatnonzero(gains[:stop] == lowest[stop - 1])[-1])
        return first + start, first + stop

    def _is_informative(self, signal: Signal) -> bool:
        amounts, exposures = self._statistics[signal.amount], self._statistics[signal.exposure]
        return bool(exposures.any() and (amounts.any() or signal.exposure == Statistic.STEPS))

    def _starts(self, width: int, after: int) -> Ints:
        stride = _stride(width)
        first = max(after - width + stride, 0) // stride * stride
        return np.arange(first, self._count - width + 1, stride)

    def _sums(self, signal: Signal, starts: Ints, width: int) -> tuple[Floats, Floats]:
        amounts, exposures = self._totals[signal.amount], self._totals[signal.exposure]
        stops = starts + width
        return amounts[stops] - amounts[starts], exposures[stops] - exposures[starts]

    def _deviations(self, test: WindowTest, starts: Ints) -> Floats:
        return test.null.residual.deviations(*self._sums(test.signal, starts, test.width))

    def _failures(
        self, test: WindowTest, starts: Ints, rate: float, trials: float
    ) -> Iterator[Finding]:
        null, deviations = test.null, self._deviations(test, starts)
        for side in range(len(test.signal.reasons)):
            sign, enough = SIGNS[side], null.distance(rate / trials, side)
            least = enough
            if test.width == 1:
                least = null.distance(_NEIGHBOURS_DISCOUNT * rate / trials, side)
            for index in np.flatnonzero(sign * deviations > sign * null.centre + least):
                start = int(starts[index])
                earlier = start - test.width * np.arange(1, _LOOK_BACK + 1)
                if earlier[0] < 0 or (side == HIGH and self._is_excused(test, start)):
                    continue
                before = np.median(self._deviations(test, earlier[earlier >= 0]))
                level = max(sign * null.centre, sign * float(before))
                if (distance := sign * deviations[index] - level) > least:
                    significance = null.significance(distance, side) - math.log(trials)
                    yield Finding(
                        significance, test, side, start, level + least, distance <= enough
                    )

    def _is_excused(self, test: WindowTest, start: int) -> bool:
        """Whether a window that is too high has an everyday reason."""
        before = self._totals[:, start]
        observed, usual = self._totals[:, start + test.width] - before, before * test.width / start
        amount = test.signal.amount
        if test.signal.exposure in (Statistic.EXPECTED_ADDITIONS, Statistic.EXPECTED_REMOVALS):
            # More events than the model forecast are not "many" unless they are more than usual.
            return bool(observed[amount] <= usual[amount] + 3 * math.sqrt(usual[amount]))
        if amount == Statistic.STEPS:
            # The rhythm is known too roughly to call anything milder a burst.
            return bool(test.width < _LEAST_BURST_RATIO * observed[Statistic.USUAL_STEPS])
        # The model's law of times lags behind the rhythm, so nights and weekends surprise it.
        return bool(
            amount in (Statistic.BITS, Statistic.WHEN)
            and observed[Statistic.QUIET_HOUR]
            and observed[Statistic.WHEN] > usual[Statistic.WHEN]
        )

    def _runs(self) -> tuple[Ints, Ints]:
        """Each fresh step, and how many repeats follow it."""
        fresh = np.flatnonzero(self._statistics[Statistic.REPEATS] == 0)
        return fresh, np.diff(fresh, append=self._count) - 1

    def _stuck_runs(
        self, null: NullDistribution, after: int, rate: float, horizon: float
    ) -> Iterator[Finding]:
        fresh, runs = self._runs()
        trials = horizon / (1 + null.residual.rate) / _STUCK_SHARE
        lengths = np.arange(runs.max(initial=0) + 1.0)
        distances = null.residual.deviations(lengths, lengths) - null.centre
        least = int(np.searchsorted(distances, null.distance(rate / trials, HIGH), "right"))
        least = max(least, _SHORTEST_RUN)
        for index in np.flatnonzero((runs >= least) & (fresh + runs >= after)):
            start, length = int(fresh[index]) + 1, int(runs[index])
            if after:
                length = max(least, after + 1 - start)
            significance = null.significance(distances[length], HIGH) - math.log(trials)
            yield Finding(significance, WindowTest(STUCK, length, null), HIGH, start, 0.0)

    def still_fails(self, finding: Finding, taken: Flags) -> bool:
        """Whether the window would still fail if the steps taken had been usual."""
        signal, _, null = finding.test
        window = slice(finding.start, finding.stop)
        if not (is_taken := taken[window]).any():
            return True
        sums = self._statistics[[signal.amount, signal.exposure], window][:, ~is_taken].sum(axis=1)
        rest = null.residual.deviations(*sums)
        return not is_taken.all() and bool(SIGNS[finding.side] * rest > finding.limit)


def learnable(is_flagged: Flags) -> Flags:
    """The steps to fit tests to: all but the flagged, unless a run of them has become the norm."""
    runs = np.cumsum(run_starts(is_flagged))
    is_lasting = np.bincount(runs)[runs] > len(is_flagged) / _LEAST_WINDOWS
    kept: Flags = ~is_flagged | is_lasting
    return kept


def tests_to_frame(tests: list[WindowTest]) -> pl.DataFrame:
    """Fitted tests, as they are saved."""
    return pl.DataFrame(
        {
            "amount": test.signal.amount.name,
            "per": test.signal.exposure.name,
            "width": test.width,
            **{name: float(getattr(test.null.residual, name)) for name in _RESIDUAL_FIELDS},
            "centre": test.null.centre,
            "scales": [float(tail.scale) for tail in test.null.tails],
            "skews": [float(tail.skew) for tail in test.null.tails],
            "degrees_of_freedom": test.null.degrees_of_freedom,
        }
        for test in tests
    )


def tests_from_frame(frame: pl.DataFrame) -> list[WindowTest]:
    """The inverse of `tests_to_frame`."""
    signals = {(signal.amount.name, signal.exposure.name): signal for signal in (*SIGNALS, STUCK)}
    tests = []
    for row in frame.iter_rows(named=True):
        signal = signals[row["amount"], row["per"]]
        residual = DevianceResidual(signal, *(row[name] for name in _RESIDUAL_FIELDS))
        high, low = map(TukeyTail, row["scales"], row["skews"], strict=True)
        null = NullDistribution(residual, row["centre"], (high, low), row["degrees_of_freedom"])
        tests.append(WindowTest(signal, row["width"], null))
    return tests


def _stride(width: int) -> int:
    return max(width // 2, 1)


def _logarithmic_mean(rate: float, usual: float) -> float:
    """``(a - b) / ln(a / b)``: the observed rate at which two Poisson rates are equally likely."""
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
