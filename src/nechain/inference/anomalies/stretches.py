"""Atypical stretches: the spans that the scan finds, with their times, reasons and nodes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, overload

import numpy as np
import polars as pl

from nechain.history.events import EVENT_NAMES, NO_NODE, EventTable
from nechain.history.times import Times, format_time, to_series
from nechain.inference.anomalies.null_distribution import HIGH
from nechain.inference.anomalies.scan import Finding, Scan, Span
from nechain.inference.anomalies.signals import Statistic, finite
from nechain.support.arrays import Codes, Floats
from nechain.support.errors import InputError
from nechain.support.wording import counted

FALSE_ALARM_RATE = 0.01
_NODES_NAMED = 10
_WORDS = {
    "surprising": "events harder to predict than usual",
    "predictable": "events more predictable than usual",
    "surprising_nodes": "unexpected nodes",
    "predictable_nodes": "the same nodes over and over",
    "surprising_partners": "unexpected partners",
    "predictable_partners": "the same partners over and over",
    "surprising_times": "unexpected timing",
    "predictable_times": "timing as regular as clockwork",
    "stuck": "a stuck feed, with nothing new",
    "burst": "a burst",
    "silence": "a silence",
    "many_additions": "far more additions than usual",
    "few_additions": "far fewer additions than usual",
    "many_removals": "far more removals than usual",
    "few_removals": "far fewer removals than usual",
}


@dataclass(frozen=True)
class Stretch:
    """Consecutive steps that are unlike the rest. `start` and `end` are both inside it."""

    start: Any
    end: Any
    steps: int
    events: int
    bits: float
    # The bits less those that the model expected.
    excess_bits: float
    # "high" or "low": whether the first of `reasons` is too much or too little of something.
    direction: str
    reasons: tuple[str, ...]
    # The probability that a history with nothing wrong holds anything so extreme, anywhere.
    p_value: float
    # The nodes most involved, and the number of events of each kind; the largest come first.
    nodes: tuple[Any, ...]
    kinds: dict[str, int]
    zoned: bool = field(default=False, repr=False)

    @property
    def description(self) -> str:
        """The two main reasons, in words."""
        words = "; ".join(_WORDS[reason] for reason in self.reasons[:2])
        return words.replace("additions", "contacts") if set(self.kinds) == {"contact"} else words

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with times in the input's terms."""
        values = {part.name: getattr(self, part.name) for part in fields(self) if part.repr}
        times = {name: format_time(values[name], self.zoned) for name in ("start", "end")}
        return values | times | {"description": self.description}

    def __getitem__(self, name: str) -> Any:
        return self.to_dict()[name]

    def __str__(self) -> str:
        when = self["start"] if self.start == self.end else f"{self['start']} to {self['end']}"
        figures = f"{counted(self.events, 'event')}, {self.excess_bits:+,.0f} bits"
        return f"{when}: {self.description} ({figures}, p = {self.p_value:.1g})"


@dataclass(frozen=True, repr=False)
class Stretches(Sequence[Stretch]):
    """The atypical stretches of a history, the most atypical first."""

    found: tuple[Stretch, ...]
    false_alarm_rate: float

    @overload
    def __getitem__(self, index: int) -> Stretch: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Stretch]: ...
    def __getitem__(self, index: int | slice) -> Stretch | Sequence[Stretch]:
        return self.found[index]

    def __len__(self) -> int:
        return len(self.found)

    def __iter__(self) -> Iterator[Stretch]:
        return iter(self.found)

    def to_frame(self) -> pl.DataFrame:
        """A row for each stretch."""
        zoned = any(stretch.zoned for stretch in self)
        ends = [
            to_series(np.array([getattr(stretch, name) for stretch in self]), zoned, name)
            for name in ("start", "end")
        ]
        schema: dict[str, Any] = {"steps": int, "events": int, "bits": float, "excess_bits": float}
        schema |= {"direction": str, "description": str, "p_value": float}
        rest = [pl.Series(name, [row[name] for row in self], kind) for name, kind in schema.items()]
        nodes = pl.Series("nodes", [[*map(str, row.nodes)] for row in self], pl.List(pl.String))
        return pl.DataFrame([*ends, *rest, nodes])

    def __repr__(self) -> str:
        lines = [f"\n  {stretch}" for stretch in self[:10]] + ["\n  ..."] * (len(self) > 10)
        return f"Stretches({len(self)} at a false-alarm rate of {self.false_alarm_rate:g})" + (
            "".join(lines)
        )

    def _repr_html_(self) -> str:
        return self.to_frame()._repr_html_()


@dataclass(frozen=True)
class ScoredSteps:
    """Scored steps: all that is needed to find stretches among them and to explain them.

    The first step is not judged: it only gives the start graph. Spans count from the one after it.
    """

    times: Times
    statistics: Floats
    table: EventTable
    row_bits: Floats
    labels: pl.Series
    zoned: bool

    def stretches(self, false_alarm_rate: float) -> Stretches:
        """Test every window against null distributions fitted to all the steps."""
        scan = Scan(self.statistics[:, 1:])
        rate = checked_rate(false_alarm_rate)
        findings = scan.findings(scan.fit_tests(), rate, horizon=len(self.times))
        return Stretches(tuple(map(self.explain, scan.spans(findings))), rate)

    def explain(self, span: Span) -> Stretch:
        """Describe a span of steps as a stretch."""
        start, stop, main = span.start + 1, span.stop + 1, span.findings[0]
        totals = self.statistics[:, start:stop].sum(axis=1).tolist()
        table = self.table.between(start, stop)
        bits = self.row_bits[self.table.offsets[start] : self.table.offsets[stop]]
        counts = np.bincount(table.event, minlength=len(EVENT_NAMES))
        return Stretch(
            # A silence lies before the step that breaks it.
            start=self.times[start - (main.reason == "silence")],
            end=self.times[stop - 1],
            steps=stop - start,
            events=round(totals[Statistic.SIZE] - totals[Statistic.STEPS]),
            bits=totals[Statistic.BITS],
            excess_bits=totals[Statistic.BITS] - totals[Statistic.EXPECTED],
            direction="high" if main.side == HIGH and main.reason != "stuck" else "low",
            reasons=tuple(dict.fromkeys(finding.reason for finding in span.findings)),
            p_value=math.exp(-main.significance),
            nodes=tuple(self.labels.gather(_most_involved(table, bits, main))),
            kinds={
                EVENT_NAMES[event]: int(counts[event])
                for event in np.argsort(-counts, kind="stable")
                if counts[event]
            },
            zoned=self.zoned,
        )


def checked_rate(rate: float) -> float:
    """The false-alarm rate, or an error if it is out of range."""
    if not 1e-12 <= rate < 1:
        raise InputError(f"the false-alarm rate is a probability from 1e-12 to below 1, not {rate}")
    return rate


def _most_involved(table: EventTable, bits: Floats, finding: Finding) -> Codes:
    """The top nodes: by bits if the window cost too many, and otherwise by number of events."""
    signal = finding.test.signal
    by_bits = finding.side == HIGH and signal.is_cost
    weights = finite(bits) if by_bits else np.ones(len(bits))
    ends = np.concatenate([table.source, table.target])
    counts = np.tile(np.isin(table.event, signal.events), 2) & (ends != NO_NODE)
    nodes, places = np.unique(ends[counts], return_inverse=True)
    totals = np.bincount(places, np.tile(weights, 2)[counts], len(nodes))
    leading: Codes = nodes[np.argsort(-totals, kind="stable")[:_NODES_NAMED]]
    return leading
