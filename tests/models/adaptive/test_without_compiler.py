"""The default models give the same bytes in plain Python, so no bit depends on the compiler."""

import os
import subprocess
import sys

import numpy as np
import polars as pl

import nechain as nc


def payloads():
    """What each default model writes for a tiny history, in hexadecimal."""
    random = np.random.default_rng(1)
    time, source, target = np.sort(random.integers(20, size=50)), *random.integers(7, size=(2, 50))
    frame = pl.DataFrame({"time": time, "source": source, "target": target})
    contacts = nc.History.from_frame(frame, kind="contacts", directed=True)
    snapshots = nc.from_snapshots(frame.head(25), directed=False)
    for stream, history in {"messages": contacts, "samples": contacts, "states": snapshots}.items():
        model = nc.Adaptive(stream=stream, day=5).settled(history)
        yield model.process(directed=history.directed).write(model.steps(history)).payload.hex()


def test_the_default_models_write_the_same_bytes_with_the_compiler_off():
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(
        [sys.executable, __file__], env=environment, capture_output=True, text=True, check=False
    )
    assert done.stdout.split() == list(payloads()), done.stderr


if __name__ == "__main__":
    print(*payloads())
