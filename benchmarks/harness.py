"""What every benchmark shares: timing, peak memory, and one shape of result."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Figure(NamedTuple):
    """One measurement, beside its peer's from the same run where there is one."""

    job: str
    value: float
    unit: str
    peer: str = ""
    peer_value: float | None = None
    target: str = ""
    met: bool | None = None


class Usage(NamedTuple):
    """What a process took."""

    seconds: float
    megabytes: float
    output: str
    cpu_seconds: float


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time of several runs. Warm the compiler up first."""
    spent = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        spent.append(time.process_time() - start)
    return min(spent)


def run_process(*command: object) -> Usage:
    """Run a process to its end: wall time, peak memory and standard output."""
    with tempfile.TemporaryDirectory() as folder:
        record = Path(folder, "usage")
        # A child of this process would inherit its peak memory; a child of GNU time does not.
        timed = ["time", "--format=%e %M %U %S", f"--output={record}", *map(str, command)]
        done = subprocess.run(timed, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stderr}")
        seconds, kilobytes, user, system = map(float, record.read_text().split())
    return Usage(seconds, kilobytes / 1024, done.stdout, user + system)


def peer_python(package: str) -> Path:
    """The Python of an environment that holds a peer which cannot be installed beside nechain.

    It is made on first use, by the interpreter that NECHAIN_PEER_PYTHON names or by python3.14.
    """
    folder = Path(__file__).parent.parent / ".peers" / package
    python, stamp = folder / "bin" / "python", folder / "installed"
    if not stamp.exists():
        maker = os.environ.get("NECHAIN_PEER_PYTHON", "python3.14")
        subprocess.run([maker, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", package], check=True)
        stamp.touch()
    return python


def run_nechain(*arguments: object) -> Usage:
    """Run a nechain command in a process of its own."""
    return run_process(sys.executable, "-m", "nechain", *arguments)
