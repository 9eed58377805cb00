"""How close twins come to real networks, and what they cost.

The yardstick for contact networks is `fidelity.py`, which lies beside the folder of data. ETN-gen's
figures are that yardstick's on the networks that its authors published.
"""

import runpy
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import nechain as nc
from benchmarks import planted_events
from benchmarks.harness import Figure, best_seconds

SEEDS = 5
HIGH_SCHOOL = "HighSchool2013_proximity_net.csv.gz"
# Each network's file, and ETN-gen's mean distance where it is known.
CONTACTS = {
    "hospital": ("hospital_lyon_contacts.dat.gz", 0.45),
    "high school 2011": ("highschool_2011.csv.gz", 0.30),
    "high school 2013": (HIGH_SCHOOL, 0.60),
    "workplace": ("workplace_InVS15_tij.dat.gz", None),
}


def rows(history: nc.History) -> np.ndarray:
    table = history.table
    return np.column_stack([history.times[table.row_steps()], table.source, table.target])


def fidelity(data: Path) -> Iterator[Figure]:
    yardstick = runpy.run_path(str(data.parent / "fidelity.py"))
    portrait, distances = yardstick["portrait"], yardstick["distances"]
    for name, (file, peer) in CONTACTS.items():
        history = nc.read(data / file)
        real = portrait(rows(history))
        found = [
            list(distances(real, portrait(rows(twin))).values())
            for twin in nc.surrogates(history, SEEDS, seed=1)
        ]
        mean = float(np.mean(found))
        target = ("at most half", mean <= peer / 2) if peer else ("", None)
        yield Figure(f"{name}, {SEEDS} twins", mean, "mean KS distance", "ETN-gen", peer, *target)


def messages(data: Path) -> Iterator[Figure]:
    history = nc.read(data / "CollegeMsg.txt")
    table = nc.check_surrogates(history, nc.surrogates(history, SEEDS, seed=1)).table
    for row in table.iter_rows(named=True):
        if row["statistic"] in ("reciprocity", "repeats", "burstiness"):
            met = all(abs(row[end] / row["observed"] - 1) <= 0.1 for end in ("lower", "upper"))
            job = f"CollegeMsg, {row['statistic']}"
            yield Figure(job, row["simulated"], "", "data", row["observed"], "within 10%", met)


def seconds(history: nc.History) -> float:
    return best_seconds(lambda: nc.surrogate(history, seed=1), repeats=1)


def scaling() -> Iterator[Figure]:
    base = seconds(planted_events.classes(1, nodes=1000, events=55_000))
    for job, nodes, events, most in (
        ("3 times the events", 1000, 165_000, 4),
        ("8 times the nodes", 8000, 55_000, 8),
    ):
        spent = seconds(planted_events.classes(1, nodes=nodes, events=events))
        peer = ("55,000 events among 1,000 nodes", base)
        yield Figure(job, spent, "s", *peer, f"at most {most} times", spent <= most * base)


def measure(data: Path | None) -> Iterator[Figure]:
    nc.surrogate(planted_events.answered(1), seed=1)
    if data:
        spent = seconds(nc.read(data / HIGH_SCHOOL))
        job = "high school 2013, fitted and twinned"
        yield Figure(job, spent, "s", target="under 15 s", met=spent < 15)
        yield from messages(data)
        if (data.parent / "fidelity.py").exists():
            yield from fidelity(data)
    yield from scaling()
