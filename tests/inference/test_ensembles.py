import json

import numpy as np
import pytest
from scipy import stats

import nechain as nc

CHAIN = nc.ErdosRenyiChain(add=[0.5, 0.3, 0], remove=[0, 0.3, 0.4], q=0.8)


def test_each_run_is_the_simulation_of_its_seed():
    result = nc.ensemble(CHAIN, 50, runs=3, track=["edges", len, "bits_per_step"], points=5, seed=1)
    assert result.steps.tolist() == [10, 20, 30, 40, 50]
    history = CHAIN.simulate(50, seed=result.seeds[2])
    assert np.array_equal(result.values["edges"][0, 2], history.track("edges")[10::10])
    assert np.array_equal(result.values["len"][0, 2], history.track("nodes")[10::10])
    assert result.values["bits_per_step"][0, 2, -1] == pytest.approx(
        CHAIN.score(history).total / 50
    )


def test_the_interval_of_the_mean_covers_the_stationary_size():
    """Points 100 steps apart are all but independent, since this chain relaxes in two steps."""
    frame = nc.ensemble(CHAIN, 40_000, runs=30, track="nodes", points=400, seed=1).to_frame()
    truth = (12 + 2 * 20 + 3 * 15) / 47
    covered = int(((frame["mean_lower"] <= truth) & (truth <= frame["mean_upper"])).sum())
    assert stats.binomtest(covered, 400, 0.95).pvalue > 1e-4


def test_a_sweep_has_a_row_for_each_combination():
    def family(q, n_max):
        return nc.ErdosRenyiChain(nc.Schedule.of_size(n_max, 1, 0), q=q)

    end = nc.sweep(family, {"q": [0.2, 0.9], "n_max": [5, 20]}, 30, track="edges", seed=1).at_end(
        level=0.99999
    )
    for row in end.iter_rows(named=True):
        assert (
            row["mean_lower"] < row["q"] * row["n_max"] * (row["n_max"] - 1) / 2 < row["mean_upper"]
        )
    assert end.select("q", "n_max").rows() == [(0.2, 5), (0.2, 20), (0.9, 5), (0.9, 20)]


def test_the_command_summarises_runs(cli, tmp_path):
    CHAIN.save(tmp_path / "a.toml")
    status, out, _ = cli(
        "simulate", tmp_path / "a.toml", "--runs", 5, "--seed", 1, "--points", 1, "--json"
    )
    expected = nc.ensemble(CHAIN, 1000, runs=5, points=1, seed=1).to_frame()
    assert status == 0
    assert [row["mean"] for row in json.loads(out)["summary"]] == expected["mean"].to_list()
