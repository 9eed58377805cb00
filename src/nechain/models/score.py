"""`Score`: the code length of a history under a model, by step, event, window and node."""

from functools import cached_property

import numpy as np
import polars as pl

from nechain.history.events import NO_NODE, TICK_NAME, EventTable
from nechain.history.history import History
from nechain.history.shaping import windows_of
from nechain.history.times import DurationLike, to_series
from nechain.models.process import StepCosts
from nechain.support.arrays import Floats
from nechain.support.wording import counted

PARTS = ("when", "who", "whom")


class Score:
    """The prequential code length of a history: each step costs -log2 P(step | earlier steps).

    Every model gives one. The arrays, `total` and `to_frame` leave out the first step, which is
    taken as given. The tables `steps`, `events`, `windows` and `nodes` include it.

    `history` is in net form, and `surprise` holds the model's raw output for all its steps.
    """

    def __init__(self, history: History, surprise: StepCosts) -> None:
        self.history, self.surprise = history, surprise

    @cached_property
    def bits(self) -> Floats:
        """The cost of each step, given all before it."""
        return self.when + self.who + self.whom

    @property
    def total(self) -> float:
        """The bits of all steps after the first."""
        return float(self.bits.sum())

    @property
    def start_bits(self) -> float:
        """The cost of the first step."""
        return float(sum(getattr(self.surprise, part)[:1].sum() for part in PARTS))

    @property
    def bits_per_event(self) -> float:
        """The total over the number of events."""
        return self.total / max(self.history.events, 1)

    @property
    def when(self) -> Floats:
        """The bits that give each step's time."""
        return self.surprise.when[1:]

    @property
    def who(self) -> Floats:
        """The bits that say which nodes come, go or act."""
        return self.surprise.who[1:]

    @property
    def whom(self) -> Floats:
        """The bits that say with whom."""
        return self.surprise.whom[1:]

    @property
    def expected(self) -> Floats:
        """What each step was expected to cost: the entropies of its decisions, summed."""
        return self.surprise.expected[1:]

    @property
    def variance(self) -> Floats:
        """The variance of ``bits - expected``, if the model is right."""
        return self.surprise.variance[1:]

    @property
    def event_bits(self) -> Floats:
        """The cost of each event, in the order of `events`."""
        bits: Floats = self.surprise.event_bits.sum(axis=1)
        return bits

    def to_frame(self) -> pl.DataFrame:
        """A row for each step after the first."""
        return self.steps().drop("events", "excess")[1:]

    def events(self) -> pl.DataFrame:
        """A row for each event: its own bits, and an even share of the rest of its step's."""
        events = self.history.to_frame().filter(pl.col("event") != TICK_NAME)
        parts = dict(zip(PARTS, self.surprise.event_bits.T, strict=True))
        return events.hstack(pl.DataFrame({"bits": self.event_bits} | parts))

    events_frame = events

    def steps(self) -> pl.DataFrame:
        """A row for each step, with the bits that the model expected and the excess over them."""
        history, parts = self.history, {name: getattr(self.surprise, name) for name in PARTS}
        bits, expected = sum(parts.values()), self.surprise.expected
        return pl.DataFrame(
            {
                "time": to_series(history.times, history.zoned),
                "events": np.diff(history.table.offsets),
                "bits": bits,
                **parts,
                "expected": expected,
                "excess": bits - expected,
            }
        )

    def windows(self, every: DurationLike) -> pl.DataFrame:
        """The sums of `steps` over each window of time, such as "1d", that holds any."""
        grid, windows = windows_of(self.history.times, every)
        starts = to_series(grid.times(windows), self.history.zoned)
        return self.steps().with_columns(starts).group_by("time", maintain_order=True).sum()

    def nodes(self) -> pl.DataFrame:
        """A row for each node, the most surprising first. An event counts for both of its ends."""
        table, bits = self.history.table, self.surprise.event_bits
        has_target = (table.target != NO_NODE) & (table.target != table.source)
        ends = np.concatenate([table.source, table.target[has_target]])
        nodes, places = np.unique(ends, return_inverse=True)
        parts = {
            name: np.bincount(places, np.append(part, part[has_target]), len(nodes)).astype(float)
            for name, part in zip(PARTS, bits.T, strict=True)
        }
        counts = {"events": np.bincount(places), "bits": sum(parts.values())}
        frame = pl.DataFrame({"node": self.history.labels.gather(nodes), **counts, **parts})
        return frame.sort("bits", descending=True, maintain_order=True)

    def __repr__(self) -> str:
        steps = counted(len(self.bits), "step")
        return f"Score({self.total:,.1f} bits over {steps}, {self.bits_per_event:.3f} an event)"

    def _repr_html_(self) -> str:
        return self.to_frame()._repr_html_()


def surprise_of_steps(
    table: EventTable, *, who: Floats, whom: Floats, saved: Floats, moments: tuple[Floats, Floats]
) -> StepCosts:
    """The raw output of a model that costs whole steps, given their times and the first step.

    Each array has a value for each step after the first, and `moments` are the mean and variance.
    The `saved` bits are taken from `who`, and then from `whom`. A step's events share it evenly.
    """
    from_who = np.minimum(saved, who)
    who, whom, expected, variance = (
        np.append(0.0, part) for part in (who - from_who, whom - (saved - from_who), *moments)
    )
    zeros, sizes = np.zeros(len(who)), np.diff(table.offsets)
    shares = np.column_stack([zeros, who, whom]) / np.maximum(sizes, 1)[:, None]
    by_event = np.repeat(shares, sizes, axis=0)
    return StepCosts(zeros, who, whom, expected, variance, zeros, zeros, by_event)
