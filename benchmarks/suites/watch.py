"""The watch on a pipe: its speed, its memory on endless new labels, and rows that are out of order.

To compare with another version of nechain, set NECHAIN_PEER_PYTHON to the Python that has it.
"""

import json
import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import nechain as nc
from benchmarks.harness import Figure, Usage, run_nechain, run_process

PEER = os.environ.get("NECHAIN_PEER_PYTHON")
START = 1_600_000_000
# The model fills within the shorter stream. Each row brings a label that was never seen.
SHORT_ROWS, LONG_ROWS = 1_000_000, 4_000_000
MOST_GROWTH = 1.25


def measure(data: Path | None) -> Iterator[Figure]:
    """Every figure of this suite."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        _new_labels(5000).write_csv(path)
        for python in filter(None, (sys.executable, PEER)):
            _piped(python, path)  # This compiles the kernels.
        if data is not None:
            yield from _darpa(data, path)
            yield _zeek(data / "zeek_conn.jsonl.gz")
        yield from _memory(path)
    yield from _disorder()


def _piped(python: str, path: Path, *options: object) -> Usage:
    watch = shlex.join(map(str, [python, "-m", "nechain", "watch", *options]))
    return run_process("sh", "-c", f"cat {shlex.quote(str(path))} | {watch}")


def _darpa(data: Path, path: Path) -> Iterator[Figure]:
    rows = pl.read_parquet(data / "darpa.parquet")
    rows.select(pl.col("time").dt.epoch("s"), "source", "target").write_csv(path)
    rate, job = len(rows) / _piped(sys.executable, path).cpu_seconds, "DARPA from a pipe"
    if PEER is None:
        yield Figure(job, rate, "rows/CPU s")
    else:
        peer = len(rows) / _piped(PEER, path).cpu_seconds
        yield Figure(job, rate, "rows/CPU s", "the peer version", peer, ">= 2", rate >= 2 * peer)
    saving = _piped(sys.executable, path, "--state", path.with_name("state"))
    yield Figure("the same with --state", len(rows) / saving.cpu_seconds, "rows/CPU s")


def _zeek(path: Path) -> Figure:
    lines = map(json.loads, run_nechain("watch", path, "--scores").output.splitlines())
    counted = sum(line["events"] for line in lines if line["type"] == "score")
    rows = nc.read(path).events
    job = "rows of a Zeek log that are counted"
    return Figure(job, counted, "", "in the file", rows, "all", counted == rows)


def _new_labels(count: int) -> pl.DataFrame:
    row = pl.int_range(count)
    ends = {"source": pl.format("client{}", row), "target": pl.format("server{}", row % 50)}
    return pl.select(time=START + row // 20, **ends)


def _memory(path: Path) -> Iterator[Figure]:
    peaks = []
    for count in (SHORT_ROWS, LONG_ROWS):
        _new_labels(count).write_csv(path)
        peaks.append(_piped(sys.executable, path).megabytes)
    short, long = peaks
    job, peer = f"peak memory on {LONG_ROWS:,} new labels", f"on {SHORT_ROWS:,}"
    yield Figure(job, long, "MB", peer, short, f"<= {MOST_GROWTH}", long <= MOST_GROWTH * short)


def _disorder() -> Iterator[Figure]:
    """Connections start once a second, last a log-normal time, and are logged when they end."""
    random, count = np.random.default_rng(0), 100_000
    starts = START + np.cumsum(random.exponential(1, count)).round(3)
    source, target = random.integers(0, 50, (2, count))
    rows = pl.DataFrame({"time": starts, "source": source, "target": target})
    watch = nc.Watch()
    late = watch.feed(rows[np.argsort(starts + random.lognormal(1, 1.5, count))]).late
    yield Figure("simulated connections that are late", 100 * len(late) / count, "%")
    yield Figure("the lateness that was learnt for them", watch.status["lateness_seconds"], "s")
