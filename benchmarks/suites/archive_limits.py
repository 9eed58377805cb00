"""Archives at their limits: a history far larger than memory, other processors, and damage.

The pipe of a hundred million steps takes about five minutes. Set NECHAIN_PIPE_STEPS for another.
"""

import hashlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import nechain as nc
from benchmarks.harness import Figure

PIPE_STEPS = int(os.environ.get("NECHAIN_PIPE_STEPS", "100000000"))
FUZZ_TRIALS = 500
NECHAIN = [sys.executable, "-m", "nechain"]
TESTS = Path(__file__).parents[2] / "tests" / "archive"


def timed(record: Path, *arguments: object) -> list[str]:
    return ["time", "--format=%M", f"--output={record}", *NECHAIN, *map(str, arguments)]


def pipe(folder: Path) -> Iterator[Figure]:
    """simulate | compress, then decompress, with the text compared by its hash."""
    model, archive, record = folder / "chain.toml", folder / "x.nec", folder / "usage"
    nc.ErdosRenyiChain(nc.Schedule.of_size(8, 0.4, 0.4), q=0.7).save(model)
    simulate = [*NECHAIN, "simulate", str(model), "-n", str(PIPE_STEPS), "--seed", "1"]
    compress = timed(record, "compress", "-", "--model", model, "-o", archive)
    sent, start = hashlib.sha256(), time.perf_counter()
    with (
        subprocess.Popen(simulate, stdout=subprocess.PIPE) as source,
        subprocess.Popen(compress, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as sink,
    ):
        while chunk := source.stdout.read(1 << 20):
            sent.update(chunk)
            sink.stdin.write(chunk)
    yield from usage("compress", record, start, sink.returncode == 0)
    start = time.perf_counter()
    with subprocess.Popen(timed(record, "decompress", archive), stdout=subprocess.PIPE) as back:
        received = hashlib.file_digest(back.stdout, "sha256")
    yield from usage("decompress", record, start, received.digest() == sent.digest())


def usage(command: str, record: Path, start: float, is_right: bool) -> Iterator[Figure]:
    job, megabytes = f"{PIPE_STEPS:,} steps, {command}", int(record.read_text().split()[-1]) / 1024
    yield Figure(job, PIPE_STEPS / (time.perf_counter() - start), "steps/s")
    yield Figure(job, megabytes, "MB", target="exact, in 1 GB", met=is_right and megabytes < 1000)


def tests_under(job: str, files: list[str], chosen: str, **settings: str) -> Figure:
    """Run tests with other settings of the compiler."""
    paths = [str(TESTS / name) for name in files]
    command = [sys.executable, "-m", "pytest", "-q", *paths, "-k", chosen]
    start = time.perf_counter()
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, check=False)
    return Figure(job, time.perf_counter() - start, "s", target="passes", met=done.returncode == 0)


def measure(data: Path | None) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        yield tests_under(
            "golden bytes, compiler off",
            ["test_golden.py"],
            "not compiler and not long",
            NUMBA_DISABLE_JIT="1",
        )
        yield tests_under(
            "golden bytes on a generic processor, and fuzzing with bounds checks",
            ["test_golden.py", "test_damage.py"],
            "not compiler",
            NUMBA_CPU_NAME="generic",
            NUMBA_BOUNDSCHECK="1",
            NUMBA_CACHE_DIR=folder,
            NECHAIN_FUZZ=str(FUZZ_TRIALS),
        )
        yield from pipe(Path(folder))
