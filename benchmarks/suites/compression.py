"""Archive sizes and speeds, beside xz -9e, zpaq -m5 and Parquet on the same table.

The table is a CSV of time, source and target, sorted by all three. For as733, sizes are compared
on its log of edge changes, and speeds on one row for each edge and day. Our times are CPU time
from the file to the bytes, without verifying, and from the bytes to a history.
"""

import io
import itertools
import lzma
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

import nechain as nc
from benchmarks.harness import Figure, best_seconds
from benchmarks.suites.simulation import PEERS, peer_rate, workloads

# The file, and the most bits per event.
CONTACTS = {
    "CollegeMsg": ("CollegeMsg.txt", 17.5),
    "Radoslaw": ("out.radoslaw_email_email", 13.0),
    "Bitcoin Alpha": ("soc-sign-bitcoinalpha.csv.gz", 12.5),
    "hep-th": ("hepth_citations.csv.gz", 7.5),
    "hospital": ("hospital_lyon_contacts.dat.gz", 3.8),
    "workplace": ("workplace_InVS15_tij.dat.gz", 4.1),
    "high school": ("HighSchool2013_proximity_net.csv.gz", 3.05),
}
# No setting of the archive was chosen on these.
UNTUNED = {
    "high school 2011": "highschool_2011.csv.gz",
    "Wikipedia": "wikipedia_edits.csv.gz",
    "Enron": "enron.csv.gz",
    "ICEWS14": "icews14.csv.gz",
}
AS733_BYTES = 120_000
# xz would take minutes over all of as733's days, so it is timed on one run of them.
AS733_DAYS_TIMED = 40
TINY_STEPS = 1_000_000


def xz(text: bytes) -> tuple[int, float]:
    """The size, and the CPU seconds, of xz -9e."""
    sizes = []
    seconds = best_seconds(
        lambda: sizes.append(len(lzma.compress(text, preset=9 | lzma.PRESET_EXTREME))), 1
    )
    return sizes[0], seconds


def zpaq_bytes(table: Path) -> int:
    archive = table.with_suffix(".zpaq")
    command = ["zpaq", "a", archive.name, table.name, "-m5", "-t1"]
    subprocess.run(command, cwd=table.parent, capture_output=True, check=True)
    return archive.stat().st_size


def parquet_bytes(frame: pl.DataFrame) -> int:
    buffer = io.BytesIO()
    frame.write_parquet(buffer, compression="zstd", compression_level=19)
    return buffer.tell()


def speeds(
    name: str, source: Path, rows: int, xz_rate: float, fast: bool
) -> tuple[int, list[Figure]]:
    """The archive's size, and how fast it is made and read."""
    made, repeats = [], 3 if fast and rows < 10**6 else 1
    options = {"topology_only": True, "fast": fast, "verify": False}
    seconds = {
        "encode": best_seconds(lambda: made.append(nc.compress(source, **options)), repeats),
        "decode": best_seconds(lambda: nc.decompress(made[0]), repeats),
    }
    times, mode = (10, " --fast") if fast else (1, "")
    return len(made[0]), [
        Figure(
            f"{name}, {job}{mode}",
            rows / spent,
            "rows/s",
            "xz -9e",
            xz_rate,
            f"{times} times xz",
            rows / spent >= times * xz_rate,
        )
        for job, spent in seconds.items()
    ]


def compared(
    name: str, source: Path, frame: pl.DataFrame, most: float, pace: tuple[int, float] | None = None
) -> Iterator[Figure]:
    """One data set's figures. `pace` is the rows and xz's rate, if not those of the frame."""
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        frame.write_csv(table)
        zpaq, (xz_size, xz_seconds) = zpaq_bytes(table), xz(table.read_bytes())
        rows, xz_rate = pace or (len(frame), len(frame) / xz_seconds)
        size, timings = speeds(name, source if pace else table, rows, xz_rate, fast=False)
        small, quick = speeds(name, source if pace else table, rows, xz_rate, fast=True)
    scale, unit = (1, "bytes") if pace else (8 / rows, "bits/event")
    met = size * scale <= most
    yield Figure(f"{name}, size", size * scale, unit, "zpaq -m5", zpaq * scale, f"{most:,}", met)
    yield Figure(f"{name}, size", size * scale, unit, "xz -9e", xz_size * scale)
    yield Figure(f"{name}, size", size * scale, unit, "Parquet", parquet_bytes(frame) * scale)
    job = f"{name}, size --fast"
    yield Figure(job, small * scale, unit, "zpaq -m5", zpaq * scale, "below zpaq", small < zpaq)
    yield from (*timings, *quick)


def contacts(data: Path) -> Iterator[Figure]:
    for name, (file, most) in CONTACTS.items():
        frame = nc.read(data / file).to_frame().select("time", "source", "target").cast(pl.Int64)
        yield from compared(name, data / file, frame.sort(frame.columns), most)


def untuned(data: Path) -> Iterator[Figure]:
    for name, file in UNTUNED.items():
        history = nc.read(data / file, topology_only=True)
        table = history.table
        times = history.times[table.row_steps()].astype("int64")
        ends = {end: history.labels.gather(getattr(table, end)) for end in ("source", "target")}
        frame = pl.DataFrame({"time": times, **ends}).sort("time", *ends)
        with tempfile.TemporaryDirectory() as folder:
            frame.write_csv(path := Path(folder, "table.csv"))
            zpaq = zpaq_bytes(path)
        size, scale = len(nc.compress(history)), 8 / len(frame)
        yield Figure(
            f"{name} (untuned), size", size * scale, "bits/event", "zpaq -m5", zpaq * scale
        )


def as733(data: Path) -> Iterator[Figure]:
    history = nc.read(data / "as733.tar.xz")
    edges, labels = history.lifespans.edges, history.labels.cast(pl.Int64)
    ends = pl.col("source"), pl.col("target")
    spells = pl.DataFrame([*edges[:4]], edges._fields[:4]).with_columns(
        pl.lit(labels).gather(end).alias(end.meta.output_name()) for end in ends
    )
    spells = spells.with_columns(source=pl.min_horizontal(ends), target=pl.max_horizontal(ends))
    changes = spells.unpivot(index=["source", "target"], variable_name="event", value_name="time")
    log = changes.filter(pl.col("time") < len(history.times)).select(
        "time", pl.col("event").replace({"start": "+", "end": "-"}), *ends
    )
    first = len(history.times) // 2
    days = pl.int_ranges(
        *(pl.col(b).clip(first, first + AS733_DAYS_TIMED) for b in ("start", "end"))
    )
    daily = spells.select(days.alias("time"), *ends).explode("time").drop_nulls()
    xz_rate = len(daily) / xz(daily.sort(daily.columns).write_csv().encode())[1]
    pace = int((edges.end - edges.start).sum()), xz_rate
    yield from compared("as733", data / "as733.tar.xz", log.sort(log.columns), AS733_BYTES, pace)


def tiny_chain() -> Iterator[Figure]:
    workload = next(workloads())
    chain = workload.chain
    history = chain.simulate(TINY_STEPS, seed=1)
    archive, score = nc.compress(history, model=chain), chain.score(history).total / 8
    met = len(archive) <= 1.001 * score + 200
    yield Figure("tiny chain, size", len(archive), "bytes", "score", score, "0.1% + 200 bytes", met)
    peer = max(peer_rate(PEERS["NetworKit"], workload, triangles=False) for _ in range(3))
    for job, work in {
        "encode": lambda: nc.compress(history, model=chain, verify=False),
        "decode": lambda: nc.decompress(archive),
        "encode and verify": lambda: nc.compress(history, model=chain),
    }.items():
        rate = TINY_STEPS / best_seconds(work)
        yield Figure(
            f"tiny chain, {job}",
            rate,
            "steps/s",
            "NetworKit simulating",
            peer,
            "3 times",
            rate >= 3 * peer,
        )


def measure(data: Path | None) -> Iterator[Figure]:
    yield from tiny_chain()
    if data is None:
        return
    for name in ("lotr.csv", "ripgrep_deps_events.csv"):
        nc.compress(data / name)  # Loads the compiled code before anything is timed.
    ratios = []
    for figure in itertools.chain(contacts(data), as733(data)):
        if figure.job.endswith("size") and figure.peer == "zpaq -m5":
            ratios.append(figure.value / figure.peer_value)
        yield figure
    mean = sum(ratios) / len(ratios)
    yield Figure("mean share of zpaq's size", mean, "", target="0.5", met=mean <= 0.5)
    yield from untuned(data)
