"""Every feature through Python and through the command line, on a small and a large input.

The inputs are made here, and nothing was tuned on them. A command's time is the whole process,
with a warm cache; Python's is the call alone, on a history already in memory.
"""

import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import nechain as nc
from benchmarks.harness import Figure, run_nechain, run_process
from nechain import laws

CHAIN = nc.Chain(
    nc.Schedule.of_size(
        2000, 0.3, lambda size: 0.3 * (size / 1000) ** 0.5, add_edge=0.15, remove_edge=0.05
    ),
    laws.Attach(laws.Poisson(3), laws.Preferential(0.8)),
)
STEPS = {"small": 500, "large": 200_000}


def wall_seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def watch(history: nc.History) -> None:
    watcher = nc.Watch(kind="events", directed=False)
    watcher.feed(history.to_frame())
    watcher.finish()


def features(folder: Path, steps: int) -> dict[str, tuple[Callable[[], object], list[object]]]:
    """Each feature's call, and its command."""
    model, table, archive = folder / "chain.toml", folder / "in.csv", folder / "in.nec"
    CHAIN.save(model)
    history = CHAIN.simulate(steps, seed=1)
    nc.write(history, table)
    history, out = nc.read(table), ["-o", folder / "out.csv", "--force"]
    stored, page, short = nc.compress(history), folder / "out.html", steps // 10
    # An entropy rate's work is set by the width asked of its interval.
    width = 10 / steps**0.5
    return {
        "simulate": (lambda: CHAIN.simulate(steps), ["simulate", model, "-n", steps, *out]),
        "ensemble": (
            lambda: nc.ensemble(CHAIN, short, runs=100),
            ["simulate", model, "-n", short, "--runs", 100, *out],
        ),
        "entropy": (
            lambda: CHAIN.entropy_rate(tolerance=width, seed=1),
            ["entropy", model, "--tolerance", width, "--seed", 1],
        ),
        "read": (lambda: nc.read(table), ["info", table]),
        "write": (lambda: nc.write(history, folder / "out.csv"), ["convert", table, *out]),
        "track": (history.track_frame, ["track", table, *out]),
        "fit": (lambda: nc.fit(history), ["fit", table]),
        "score": (lambda: nc.surprise(history).events(), ["score", table, *out]),
        "score under a chain": (
            lambda: nc.surprise(history, CHAIN).events(),
            ["score", table, "--model", model, *out],
        ),
        "watch": (lambda: watch(history), ["watch", table]),
        "predict": (lambda: nc.predict(history).events(), ["predict", table]),
        "forecast": (
            lambda: nc.forecast(history, "edges", steps=100),
            ["predict", table, "edges", "-n", 100],
        ),
        "compress": (lambda: nc.compress(history), ["compress", table, "-o", archive, "--force"]),
        "decompress": (lambda: nc.decompress(stored), ["decompress", archive, *out]),
        "analyze": (lambda: nc.analyze(history).to_dict(), ["analyze", table]),
        "report": (
            lambda: nc.analyze(history).save(page),
            ["analyze", table, "-o", page, "--force"],
        ),
    }


def feature_figures(folder: Path) -> Iterator[Figure]:
    for size, steps in STEPS.items():
        for name, (call, command) in features(folder, steps).items():
            if size == "small":
                call()
                run_nechain(*command)
            seconds, usage = wall_seconds(call), run_nechain(*command)
            job = f"{name}, {size}: command ({usage.megabytes:,.0f} MB)"
            yield Figure(job, usage.seconds, "s", "Python", seconds)


def thread_figure() -> Figure:
    def seconds(threads: int) -> float:
        with ThreadPoolExecutor(threads) as executor:
            work = partial(nc.ensemble, CHAIN, 100_000, runs=16, seed=1, executor=executor)
            return min(wall_seconds(work) for _ in range(2))

    one, two = (16 / seconds(threads) for threads in (1, 2))
    return Figure(
        "Ensemble on two threads", two, "runs/s", "one thread", one, "1.7x", two >= 1.7 * one
    )


def stop_figure(folder: Path) -> Figure:
    """The longest wait from Ctrl-C to the end, over commands that have run for two seconds."""
    model, table, waits = folder / "chain.toml", folder / "long.csv", []
    run_nechain("simulate", model, "-n", 3_000_000, "-o", table)
    for command in (
        ["simulate", model, "-n", 10**9, "-o", folder / "never.csv"],
        ["simulate", model, "-n", 10**7, "--runs", 100],
        ["entropy", model, "--tolerance", 1e-6],
        ["compress", table, "-o", folder / "never.nec"],
        *([name, table] for name in ("track", "fit", "score", "predict", "analyze")),
    ):
        words = [sys.executable, "-m", "nechain", *map(str, command)]
        heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(words, preexec_fn=heed, **quiet) as process:
            time.sleep(2)
            process.send_signal(signal.SIGINT)
            waits.append((wall_seconds(process.wait), command[0]))
    longest, name = max(waits)
    return Figure(f"Ctrl-C, slowest command ({name})", longest, "s", target="1 s", met=longest < 1)


def streaming_figure(folder: Path) -> Figure:
    """The peak memory of scoring a piped simulation under its chain, at two lengths."""
    model, nechain = folder / "tiny.toml", [sys.executable, "-m", "nechain"]
    nc.ErdosRenyiChain(nc.Schedule.of_size(8, 0.4, 0.35), q=0.7).save(model)

    def megabytes(steps: int) -> float:
        simulate = shlex.join([*nechain, "simulate", str(model), "-n", str(steps), "--seed", "1"])
        score = shlex.join([*nechain, "score", "-", "--model", str(model), "--window", "1000000"])
        return run_process("bash", "-o", "pipefail", "-c", f"{simulate} | {score}").megabytes

    megabytes(10)  # Compiling takes memory of its own.
    short, long = megabytes(10**6), megabytes(10**7)
    job = "score --model on 10M piped steps, peak memory"
    return Figure(job, long, "MB", "1M steps", short, "at most 1.5x", long <= 1.5 * short)


def measure(data: Path | None) -> Iterator[Figure]:
    seconds = min(run_nechain("--help").seconds for _ in range(3))
    yield Figure("nechain --help", seconds, "s", target="0.3 s", met=seconds < 0.3)
    with tempfile.TemporaryDirectory() as name:
        yield from feature_figures(Path(name))
        yield thread_figure()
        yield streaming_figure(Path(name))
        yield stop_figure(Path(name))
