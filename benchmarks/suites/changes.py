"""Comparisons and change points: calibration, planted changes, false alarms and speed."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import kstest

import nechain as nc
from benchmarks import planted_changes as planted
from benchmarks import planted_events as streams
from benchmarks.harness import Figure, best_seconds

PAIRS, RUNS, FURTHER_RUNS = 200, 100, 30
# By name: the first and the second history of a pair from one process.
SAME = {
    "noise, of other lengths and sizes": (
        streams.noise,
        partial(streams.noise, nodes=150, events=3500),
    ),
    "answered messages, of other lengths and units": (
        streams.answered,
        lambda seed: planted.rescaled(streams.answered(seed, events=2500), 0.001),
    ),
    "bursts": (planted.bursty, planted.bursty),
    "snapshots, of other lengths": (streams.switching, partial(streams.switching, steps=200)),
}
STEADY = {
    "communities": partial(planted.communities, changes=()),
    "noise": streams.noise,
    "classes": streams.classes,
    "answered messages": streams.answered,
    "closure": streams.closing,
    "bursts": planted.bursty,
    "a daily rhythm": planted.daily,
    "switching ties": streams.switching,
    "preferential growth": planted.growing,
    "growing contacts": planted.spreading,
}
RESHUFFLED = {
    "snapshots": planted.communities,
    "lasting ties": partial(planted.communities, kept=0.8),
    "contacts": partial(planted.communities, as_contacts=True),
}
REAL = {"the high school": "HighSchool2013_proximity_net.csv.gz", "as733": "as733.tar.xz"}


def measure(data: Path | None) -> Iterator[Figure]:
    """Every figure of this suite."""
    yield from _planted()
    yield from _false_alarms()
    yield from _calibration()
    yield from _scaling()
    if data is not None:
        yield from _real(data)


def _calibration() -> Iterator[Figure]:
    for name, (first, second) in SAME.items():
        values = [nc.compare(first(seed), second(PAIRS + seed)).p_value for seed in range(PAIRS)]
        fit = kstest(values, "uniform").pvalue
        job = f"{PAIRS} pairs of {name}"
        yield Figure(f"{job}: KS test of uniformity", fit, "(p)", target="> 0.01", met=fit > 0.01)
        yield Figure(f"{job}: p at most 0.05", 100 * np.mean(np.less_equal(values, 0.05)), "%")


def _planted() -> Iterator[Figure]:
    for name, make in RESHUFFLED.items():
        found = [nc.find_changes(make(seed)) for seed in range(RUNS)]
        placed = sum(len(each) == 1 and abs(each[0].time - 30) <= 1 for each in found)
        job = f"Reshuffle in {name}, alone and within one snapshot, of {RUNS}"
        yield Figure(job, placed, "", target=">= 95", met=placed >= 95)
    for mechanism, make in planted.CHANGED.items():
        named = covered = 0
        for seed in range(FURTHER_RUNS):
            history, [time] = make(seed)
            if len(found := nc.find_changes(history)) == 1:
                named += mechanism in found[0].mechanisms
                covered += found[0].lower <= time <= found[0].upper
        yield Figure(f"Change of {mechanism}, alone and named, of {FURTHER_RUNS}", named, "")
        yield Figure(f"Change of {mechanism}, within its interval, of {FURTHER_RUNS}", covered, "")


def _false_alarms() -> Iterator[Figure]:
    for name, make in STEADY.items():
        alarms = sum(bool(nc.find_changes(make(seed))) for seed in range(RUNS))
        job = f"Runs of {name} that show a change, of {RUNS}"
        yield Figure(job, alarms, "", target="<= 2", met=alarms <= 2)


def _scaling() -> Iterator[Figure]:
    def seconds(nodes: int, events: int) -> float:
        return best_seconds(partial(nc.find_changes, streams.noise(0, nodes, events)), 1)

    base = seconds(2000, 100_000)
    for what, size in (("events", (2000, 1_000_000)), ("nodes", (20_000, 100_000))):
        ratio = seconds(*size) / base
        job = f"find_changes with 10 times the {what}"
        yield Figure(job, ratio, "times as long", target="<= 10", met=ratio <= 10)


def _real(data: Path) -> Iterator[Figure]:
    for name, file in REAL.items():
        spent = best_seconds(partial(nc.find_changes, nc.read(data / file)), 1)
        yield Figure(f"find_changes on {name}", spent, "s", target="< 20", met=spent < 20)
