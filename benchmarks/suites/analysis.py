"""The main job through the command line: from a cold cache, warm, and with its page."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Figure, Usage, run_nechain, run_process

SMALL = "source,target,time\n" + "".join(
    f"n{step * step % 23},n{step % 17},{3 * step}\n" for step in range(300)
)
# By file: the seconds allowed with the page.
REAL = {"CollegeMsg.txt": 10, "as733.tar.xz": 30, "darpa.parquet": 60}


def below(job: str, value: float, unit: str, limit: float) -> Figure:
    return Figure(job, value, unit, target=f"under {limit:g}", met=value < limit)


def analyze(cache: Path, *arguments: object) -> Usage:
    """Run the command with a cache of compiled code of its own."""
    command = ("env", f"NUMBA_CACHE_DIR={cache}", sys.executable, "-m", "nechain", "analyze")
    return run_process(*command, *arguments)


def measure(data: Path | None) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small, page = folder / "small.csv", folder / "report.html"
        small.write_text(SMALL)
        for label, arguments in (("the example", ()), ("a small file", (small,))):
            cache = folder / label
            yield below(f"analyze {label}, first run", analyze(cache, *arguments).seconds, "s", 45)
            warm = min(analyze(cache, *arguments).seconds for _ in range(3))
            yield Figure(f"analyze {label}, warm", warm, "s")
        for file, limit in REAL.items() if data else ():
            yield from on_real_file(data / file, page, limit)


def on_real_file(path: Path, page: Path, limit: float) -> Iterator[Figure]:
    run_nechain("analyze", path, "-o", page)  # Warms up.
    if 'class="missing' in page.read_text():
        raise RuntimeError(f"the report of {path.name} lacks a part, so its time would flatter")
    yield Figure(f"analyze {path.name}", run_nechain("analyze", path).seconds, "s")
    as_json = run_nechain("analyze", path, "--json")
    yield Figure(f"analyze {path.name} as JSON, with the chain's fit", as_json.seconds, "s")
    full = run_nechain("analyze", path, "-o", page)
    yield below(f"analyze {path.name} with its page", full.seconds, "s", limit)
    yield Figure(f"analyze {path.name} with its page, peak memory", full.megabytes, "MB")
    yield below(f"the page of {path.name}", page.stat().st_size / 1e6, "MB", 3)
