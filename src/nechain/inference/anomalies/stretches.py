"""`Stretch`: the result type of batch detection, and the alert of a watch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, overload

import numpy as np
import polars as pl

from nechain.history.times import format_time, to_series
from nechain.support.errors import InputError
from nechain.support.wording import counted

FALSE_ALARM_RATE = 0.01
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
    "busy_pair": "a pair with far more contacts than usual",
    "busy_node": "a node that makes far more contacts than usual",
    "busy_target": "a node that gets far more contacts than usual",
    "scan": "a node that contacts many new partners",
    "fan_in": "a node that many new partners contact",
    "beacon": "a pair that has begun to make contact at steady intervals",
    "quiet_node": "a busy node that has gone quiet",
    "new_node": "a node that was never seen before",
    "new_pair": "a pair that was never seen before",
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
    # Each has `source` and `target`, or `node`; and its `observed` and `expected` events.
    leading_pairs: tuple[dict[str, Any], ...] = ()
    leading_nodes: tuple[dict[str, Any], ...] = ()
    id: str = ""
    # "atypical"; or from a watch, "new" for a first node or pair and "end" when an alert is over.
    type: str = "atypical"
    # Whether it ended by lasting for so long that it became the norm.
    accepted: bool = False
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
        return (
            {"type": self.type, "id": self.id} | values | times | {"description": self.description}
        )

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


def checked_rate(rate: float) -> float:
    """The false-alarm rate, or an error if it is out of range."""
    if not 1e-12 <= rate < 1:
        raise InputError(f"the false-alarm rate is a probability from 1e-12 to below 1, not {rate}")
    return rate
