"""What a history costs the adaptive model, by step and by event."""

from dataclasses import dataclass

import polars as pl

from nechain.history.events import TICK_NAME
from nechain.history.history import History
from nechain.history.times import to_series
from nechain.models.process import Surprise
from nechain.support.arrays import Floats

PARTS = ("when", "who", "whom")


@dataclass(frozen=True, eq=False, repr=False)
class AdaptiveScore:
    """Bits for each step after the first: ``bits = when + who + whom``.

    `history` is in net form, and `surprise` covers all its steps and rows, the first step's too.
    """

    history: History
    surprise: Surprise

    @property
    def bits(self) -> Floats:
        """The cost of each step, given all before it."""
        return self.when + self.who + self.whom

    @property
    def total(self) -> float:
        """The bits of all steps after the first."""
        return float(self.bits.sum())

    @property
    def start_bits(self) -> float:
        """The cost of the first step, which an archive pays as well."""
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
        """The cost of each event, in the order of `events_frame`."""
        bits: Floats = self.surprise.event_bits.sum(axis=1)
        return bits

    def to_frame(self) -> pl.DataFrame:
        """A row for each step after the first."""
        times = to_series(self.history.times[1:], self.history.zoned)
        columns = {name: getattr(self, name) for name in ("bits", *PARTS, "expected")}
        return pl.DataFrame({"time": times} | columns)

    def events_frame(self) -> pl.DataFrame:
        """A row for each event of the net form: its own bits, and a share of its step's others."""
        events = self.history.to_frame().filter(pl.col("event") != TICK_NAME)
        parts = dict(zip(PARTS, self.surprise.event_bits.T, strict=True))
        return events.hstack(pl.DataFrame({"bits": self.event_bits} | parts))

    def __repr__(self) -> str:
        return (
            f"AdaptiveScore({self.total:,.1f} bits over {len(self.when):,} steps, "
            f"{self.bits_per_event:.3f} an event)"
        )
