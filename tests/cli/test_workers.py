"""A scheduler on this machine goes away while a command waits for it."""

import json
import signal
import subprocess
import sys
import time
from concurrent.futures import CancelledError, Future
from types import SimpleNamespace

import pytest
from distributed import Client

import nechain as nc
from nechain.cli.common.workers import _ClusterExecutor


def is_written(path):
    return path.exists() and path.stat().st_size > 0


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_a_scheduler_that_goes_away_gives_one_message(tmp_path, stop):
    model, contact = tmp_path / "chain.toml", tmp_path / "scheduler.json"
    nc.ErdosRenyiChain(add=[0.5, 0.3, 0], remove=[0, 0.3, 0.4], q=0.8).save(model)
    serve = [sys.executable, "-m", "distributed.cli.dask_scheduler", "--no-dashboard"]
    serve += ["--host", "127.0.0.1", "--port", "0", "--dashboard-address", "127.0.0.1:0"]
    serve += ["--scheduler-file", contact]
    with subprocess.Popen(serve, stderr=subprocess.DEVNULL) as scheduler:
        try:
            while scheduler.poll() is None and not is_written(contact):
                time.sleep(0.05)
            address = json.loads(contact.read_text())["address"]
            command = [sys.executable, "-m", "nechain", "simulate", model, "--runs", "8"]
            command += ["--seed", "1", "--scheduler", address, "-o", tmp_path / "out.csv"]
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
                try:
                    # With no worker, the tasks stay on the scheduler.
                    with Client(address, set_as_default=False) as client:
                        while process.poll() is None and not client.who_has():
                            time.sleep(0.05)
                    scheduler.send_signal(stop)
                    _, err = process.communicate(timeout=120)
                finally:
                    process.kill()
        finally:
            scheduler.kill()
    lines = [line for line in err.splitlines() if not line.startswith("Compiling")]
    assert process.returncode == 1
    assert lines == [
        f"nechain: error: the Dask scheduler at {address} went away before the work was done"
    ]
    assert not (tmp_path / "out.csv").exists()


def test_work_that_dask_never_completes_fails_once_the_scheduler_is_lost():
    stalled = SimpleNamespace(submit=lambda *_: Future())
    client = SimpleNamespace(status="running", get_executor=lambda pure: stalled)
    with _ClusterExecutor(client) as executor:
        future = executor.submit(abs, -1)
        client.status = "connecting"
        with pytest.raises(CancelledError):
            future.result(timeout=60)
        with pytest.raises(CancelledError):
            executor.submit(abs, -1)
