"""Reading contacts beside Raphtory."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

import nechain as nc
from benchmarks.harness import Figure, Usage, best_seconds, peer_python, run_nechain, run_process

CONTACTS, NODES, TIME_SPAN = 2_000_000, 50_000, 2_000_000
# Each prints the CPU seconds of reading alone, then the contacts that it holds.
TIMED = """
import sys, time
{setup}
start = time.process_time()
{reading}
print(time.process_time() - start, {count})
"""
OURS = TIMED.format(
    setup="from nechain import read", reading="history = read(sys.argv[1])", count="history.events"
)
RAPHTORY = TIMED.format(
    setup="import raphtory",
    reading="graph = raphtory.Graph(); "
    "graph.load_edges(sys.argv[1], time='time', src='source', dst='target')",
    count="graph.count_temporal_edges()",
)


def contacts() -> pl.DataFrame:
    """Contacts in order of time, among nodes whose activity is heavy-tailed."""
    random = np.random.default_rng(1)
    activity = np.arange(1, NODES + 1) ** -0.7
    source, target = random.choice(NODES, (2, CONTACTS), p=activity / activity.sum())
    time = np.sort(random.integers(0, TIME_SPAN, CONTACTS))
    return pl.DataFrame({"source": source, "target": target, "time": time})


def least_cost(runs: Sequence[Usage]) -> tuple[float, float]:
    """The least CPU seconds and the least peak megabytes."""
    printed = [run.output.split()[-2:] for run in runs]
    assert all(int(count) == CONTACTS for _, count in printed)
    return min(float(seconds) for seconds, _ in printed), min(run.megabytes for run in runs)


def beside_raphtory(job: str, path: Path) -> Iterator[Figure]:
    # Fresh processes take turns, so that a slow spell of the machine falls on both.
    turns = [(sys.executable, OURS), (peer_python("raphtory"), RAPHTORY)] * 3
    runs = [run_process(python, "-c", script, path) for python, script in turns]
    (seconds, megabytes), peer = least_cost(runs[::2]), least_cost(runs[1::2])
    yield Figure(job, seconds, "s", "Raphtory", peer[0], "8 times as fast", 8 * seconds <= peer[0])
    is_lean = 2 * megabytes <= peer[1]
    yield Figure(f"{job}: peak memory", megabytes, "MB", "Raphtory", peer[1], "half", is_lean)


def measure(data: Path | None) -> Iterator[Figure]:
    frame = contacts()
    with tempfile.TemporaryDirectory() as folder:
        numbered, named, small = (Path(folder, f"{n}.csv") for n in ("numbered", "named", "small"))
        frame.write_csv(numbered)
        frame.with_columns(
            ("user" + pl.col("source", "target").cast(pl.String)).name.keep()
        ).write_csv(named)
        frame.head(1000).write_csv(small)
        yield from beside_raphtory("Read 2M contacts from CSV", numbered)
        yield from beside_raphtory("Read 2M contacts with text labels", named)
        seconds = min(run_nechain("info", small).seconds for _ in range(3))
        yield Figure("nechain info on 1,000 contacts", seconds, "s")
        history = nc.read(numbered, directed=False)
        yield Figure(
            "Write 2M contacts to CSV", best_seconds(lambda: nc.write(history, small)), "s"
        )

    if data is not None:
        seconds = best_seconds(lambda: nc.read(data / "as733.tar.xz"), repeats=2)
        yield Figure("Read as733.tar.xz (733 snapshots, 113 MB)", seconds, "s")
