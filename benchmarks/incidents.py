"""Streams of calls between services, with a rhythm, and the incidents that are planted in them."""

from typing import NamedTuple

import numpy as np
import polars as pl

HOUR, DAY = 3600, 86_400
# Midnight on a Monday.
START = 1_704_067_200
SERVICES, PAIRS = 25, 60
INCIDENTS = ("first call", "beacon", "scan", "quiet service", "outage")


def service_calls(seed, *, days=14, calls=90_000, after_hours=None) -> pl.DataFrame:
    """Poisson calls on fixed pairs with log-normal rates, which rise and fall each day.

    With `after_hours`, they keep to office hours instead, and have that share of the rate outside.
    """
    random = np.random.default_rng(seed)
    pairs = random.choice(SERVICES * (SERVICES - 1), PAIRS, replace=False)
    source = pairs // (SERVICES - 1)
    target = (source + 1 + pairs % (SERVICES - 1)) % SERVICES
    minutes = np.arange(days * 24 * 60)
    hours = minutes / 60
    if after_hours is None:
        rhythm = 1 + 0.7 * np.sin(2 * np.pi * (hours / 24 + random.random()))
    else:
        is_open = (hours % 24 >= 8.5) & (hours % 24 < 17.5) & (hours // 24 % 7 < 5)
        rhythm = np.where(is_open, 1.0, after_hours)
    seconds = 60 * random.choice(minutes, calls, p=rhythm / rhythm.sum())
    rates = random.lognormal(0, 1, PAIRS)
    chosen = random.choice(PAIRS, calls, p=rates / rates.sum())
    times = START + seconds + random.integers(60, size=calls)
    frame = pl.DataFrame({"time": times, "source": source[chosen], "target": target[chosen]})
    names = {end: pl.format("s{}", end) for end in ("source", "target")}
    return frame.with_columns(**names).sort("time", maintain_order=True)


def with_calls(frame, times, source, target) -> pl.DataFrame:
    added = pl.DataFrame({"time": times}).with_columns(source=pl.lit(source), target=pl.lit(target))
    return pl.concat([frame, added]).sort("time", maintain_order=True)


class Incident(NamedTuple):
    """Calls with something planted, and what an alert about it must say."""

    calls: pl.DataFrame
    start: int
    deadline: int
    reasons: set[str]
    node: str | None

    def is_reported_by(self, alert) -> bool:
        is_named = self.node is None or self.node in alert.nodes[:2]
        has_reason = bool(self.reasons & set(alert.reasons))
        return self.start <= alert.end <= self.deadline and has_reason and is_named


def planted(calls, name, start) -> Incident:
    busiest, caller = calls["source"].mode().sort()[0], calls["source"][start % len(calls)]
    if name == "first call":
        calls = with_calls(calls, [start], caller, "stranger")
        return Incident(calls, start, start, {"new_node"}, "stranger")
    if name == "beacon":
        calls = with_calls(calls, np.arange(start, calls["time"][-1], 60), caller, "stranger")
        return Incident(calls, start, start + 2 * HOUR, {"beacon"}, "stranger")
    if name == "scan":
        others = pl.Series([f"s{other}" for other in range(SERVICES) if f"s{other}" != caller])
        calls = with_calls(calls, start + np.arange(len(others)), caller, others)
        return Incident(calls, start, start + 60, {"scan", "surprising_partners"}, caller)
    if name == "quiet service":
        is_gone = pl.col("time").is_between(start, start + 6 * HOUR) & (pl.col("source") == busiest)
        return Incident(calls.filter(~is_gone), start, start + 6 * HOUR, {"quiet_node"}, busiest)
    calls = calls.filter(~pl.col("time").is_between(start, start + HOUR))
    return Incident(calls, start, start + 2 * HOUR, {"silence"}, None)
