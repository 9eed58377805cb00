"""Time and memory per event from 1 to 10 million events, through the command line.

What a command takes on a thousand events, its start-up, is subtracted first.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Figure, Usage, run_nechain

SIZES = (1_000, 1_000_000, 10_000_000)
NODES, HUB_NEIGHBOURS = 1_000_000, 100_000
JOBS = {
    "read": ["info"],
    "track": ["track", "nodes", "edges", "triangles", "-o", "{out}.parquet", "--force"],
    "score": ["score", "--by", "step", "-o", "{out}.parquet", "--force"],
    "fit": ["fit"],
    "compress": ["compress", "--no-verify", "-o", "{out}.nec", "--force"],
}


def contacts(count: int) -> pl.DataFrame:
    """Contacts among a million nodes, a quarter of them between one hub and its neighbours."""
    random = np.random.default_rng(1)
    source, target = random.integers(1, NODES, (2, count))
    with_hub, inward = random.random((2, count)) < [[0.25], [0.5]]
    neighbour = random.integers(1, HUB_NEIGHBOURS + 1, count)
    source = np.where(with_hub, neighbour * inward, source)
    target = np.where(with_hub, neighbour * ~inward, target)
    times = 1_700_000_000 + random.geometric(0.3, count).cumsum()
    return pl.DataFrame({"time": times, "source": source, "target": target})


def usages(job: str, folder: Path) -> list[Usage]:
    command, *options = (word.format(out=folder / "out") for word in JOBS[job])
    run_nechain(command, folder / f"{SIZES[0]}.csv", *options)  # Compile.
    return [run_nechain(command, folder / f"{size}.csv", *options) for size in SIZES]


def figures(job: str, folder: Path) -> Iterator[Figure]:
    start_up, *runs = usages(job, folder)
    for what, field, unit, scale in (
        ("CPU time", "cpu_seconds", "µs an event", 1e6),
        ("memory", "megabytes", "bytes an event", 2**20),
    ):
        small, large = (
            scale * (getattr(run, field) - getattr(start_up, field)) / size
            for run, size in zip(runs, SIZES[1:], strict=True)
        )
        name = f"{job}, {what}, 10M events"
        yield Figure(name, large, unit, "1M events", small, "at most 1.5x", large <= 1.5 * small)


def measure(data: Path | None) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        for size in SIZES:
            contacts(size).write_csv(Path(name, f"{size}.csv"))
        for job in JOBS:
            yield from figures(job, Path(name))
