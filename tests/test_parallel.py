"""Every parallel job gives the same result on one thread, two threads and a Dask cluster."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from distributed import Client, LocalCluster

import nechain as nc
from nechain import laws

CHAIN = nc.ErdosRenyiChain(nc.Schedule.of_size(12, 0.4, 0.3), q=0.3)
WEIGHTED = nc.Chain(CHAIN.schedule, laws.Attach(laws.Poisson(2), laws.Preferential()))


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


def ensemble(history, executor):
    return nc.ensemble(CHAIN, 500, runs=8, seed=1, executor=executor).to_frame().rows()


def entropy_rate(history, executor):
    rate = WEIGHTED.entropy_rate(method="simulation", tolerance=0.1, seed=1, executor=executor)
    return rate.lower, rate.upper


def goodness_of_fit(history, executor):
    return (
        nc.fit(history, quick=True)
        .check(runs=5, held_out=0, seed=1, executor=executor)
        .table.rows()
    )


def forecast(history, executor):
    return nc.forecast(history, "edges", steps=20, runs=40, seed=1, executor=executor)[
        "edges"
    ].rows()


def analyses(history, executor):
    found = nc.analyze_each([history[:200], history[:300]], executor=executor)
    found.append(nc.analyze(history[:200].resample(4), executor=executor))
    # The model's state comes back from the worker too.
    return [(each.to_dict(), each.futures.departures().rows()) for each in found]


def archive(history, executor):
    stored = nc.compress(history, block_events=500, executor=executor)
    assert nc.decompress(stored, executor=executor) == history
    return stored


@pytest.mark.parametrize(
    "job", [ensemble, entropy_rate, goodness_of_fit, forecast, analyses, archive]
)
def test_the_executor_changes_nothing(job, client):
    history = CHAIN.simulate(1500, seed=1)
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(2) as two:
        results = [
            job(history, executor) for executor in (one, two, client.get_executor(pure=False))
        ]
    np.testing.assert_equal(results[1], results[0])
    np.testing.assert_equal(results[2], results[0])


@pytest.mark.parametrize(
    "command", ["simulate", "entropy", "analyze", "predict", "fit", "compress", "decompress"]
)
def test_commands_take_workers_or_a_scheduler(command, client, cli, tmp_path):
    model, files = tmp_path / "model.toml", [tmp_path / "a.csv", tmp_path / "b.csv"]
    WEIGHTED.save(model)
    for seed, path in enumerate(files):
        nc.write(CHAIN.simulate(300, seed=seed), path)
    archive = tmp_path / "a.nec"
    archive.write_bytes(nc.compress(nc.read(files[0]), block_events=200))
    arguments = {
        "simulate": [model, "--runs", 6, "--seed", 1],
        "entropy": [model, "--tolerance", 0.1, "--seed", 1],
        "analyze": files,
        "predict": [files[0], "--steps", 5, "--runs", 19, "--seed", 1],
        "fit": [files[0], "--quick", "--check", "--runs", 3, "--seed", 1],
        "compress": [files[0], "-o", archive, "--force", "--block-events", 200],
        "decompress": [archive, "-o", files[1], "--force"],
    }[command]
    alone = cli(command, *arguments, "--json", "--workers", 1)
    done_before = client.cluster.scheduler.transition_counter
    shared = cli(command, *arguments, "--json", "--scheduler", client.scheduler.address)
    assert alone.status == shared.status == 0
    assert alone.out == shared.out
    assert client.cluster.scheduler.transition_counter > done_before


def test_a_worker_finds_a_file_named_from_the_callers_folder(client, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nc.write(CHAIN.simulate(50, seed=1), "a.csv")
    (tmp_path / "kept.txt").write_text("0\n1\n2\n")
    arguments = ("analyze", "a.csv", "--nodes", "@kept.txt")
    assert cli(*arguments, "--scheduler", client.scheduler.address).out == cli(*arguments).out != ""


def size_or_death(marker, spared, graph):
    """The first worker process to get here dies on the spot."""
    if os.getpid() != spared and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return len(graph)


def test_killing_a_worker_loses_nothing(client, tmp_path):
    size = partial(size_or_death, tmp_path / "killed", os.getpid())
    run = partial(nc.ensemble, CHAIN, 50, runs=12, track=size, seed=1)
    survived = run(executor=client.get_executor(pure=False))
    assert (tmp_path / "killed").exists()
    assert survived.to_frame().equals(run().to_frame())
