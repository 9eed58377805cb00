"""Code lengths in bits per event under each model, and the entropy rate where there is one."""

import math
from typing import NamedTuple

import numpy as np

from nechain.history.events import ADD_EDGE
from nechain.history.history import History
from nechain.history.times import TimeGrid
from nechain.inference.fitting.result import Fit
from nechain.inference.surprise import SurpriseTables
from nechain.report.missing import Missing
from nechain.theory.estimate import Estimate


class Cost(NamedTuple):
    """Bits per event, for what happened and for when. A chain takes the times as given."""

    what: float
    when: float | None

    @property
    def total(self) -> float:
        """Both parts."""
        return self.what + (self.when or 0.0)

    def to_dict(self) -> dict[str, float | None]:
        """Plain values for JSON."""
        return {**self._asdict(), "total": self.total}


class Rates(NamedTuple):
    """Long-run bits per step of the chain, which is one change, without the times."""

    chain: Estimate
    adaptive: float | None

    def to_dict(self) -> dict[str, float | None]:
        """Plain values for JSON. The interval is the chain's."""
        chain = self.chain
        interval = {"lower": chain.lower, "upper": chain.upper}
        return {"chain": chain.value, **interval, "adaptive": self.adaptive}


def naive_cost(history: History) -> Cost:
    """The cost if every kind of event, every node and every time were equally likely.

    Like the models, it takes the first step as given and knows that events come in time order.
    """
    table = history.net().table
    events = table.event[table.offsets[1] :]
    if not len(events):
        return Cost(0.0, 0.0)
    nodes = history.nodes
    pairs = nodes**2 if history.directed else nodes * (nodes + 1) // 2
    on_pairs = int(np.count_nonzero(events >= ADD_EDGE))
    kinds = int(np.count_nonzero(np.bincount(events)))
    what = (
        len(events) * math.log2(kinds)
        + on_pairs * math.log2(pairs)
        + (len(events) - on_pairs) * math.log2(nodes)
    )
    first, last = TimeGrid.of(history.times).stamps(history.times[[0, -1]]).tolist()
    when = _log2_multisets(last - first, len(events))
    return Cost(what / history.events, when / history.events)


def _log2_multisets(slots: int, items: int) -> float:
    """log2 of the ways to spread items over slots. Gamma functions would cancel at 10^18 slots."""
    fewer, more = sorted((slots - 1, items))
    return float(np.log2(1 + float(more) / np.arange(1, fewer + 1)).sum())


def chain_cost(fit: Fit) -> Cost:
    """The cost under the fitted chain."""
    return Cost(fit.bits_per_event, None)


def adaptive_cost(tables: SurpriseTables) -> Cost:
    """The cost under the adaptive model."""
    when = float(tables.surprise.when[1:].sum()) / max(tables.history.events, 1)
    return Cost(tables.bits_per_event - when, when)


def entropy_rates(fit: Fit, tables: SurpriseTables | Missing) -> Rates | Missing:
    """The chain's entropy rate, and the adaptive model's prequential cost on the second half."""
    if not fit.stationarity.is_supported:
        return Missing(fit.stationarity.reason)
    if fit.entropy_rate is None:
        return Missing("the history looks steady, but the fitted chain has no one stationary law")
    if isinstance(tables, Missing):
        return Rates(fit.entropy_rate, None)
    times, surprise = tables.history.times, tables.surprise
    half = len(times) // 2
    transitions = int(np.count_nonzero(fit.observations.replays[0].times > times[half - 1]))
    bits = float(surprise.who[half:].sum() + surprise.whom[half:].sum())
    return Rates(fit.entropy_rate, bits / max(transitions, 1))
