import json

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import nechain as nc
from nechain.report.plots.theory import plot_convergence, plot_sizes
from tests.theory.brute_force import KNOWN

A = nc.ErdosRenyiChain(*KNOWN["A"])


@pytest.fixture
def model(tmp_path):
    A.save(tmp_path / "a.toml")
    return tmp_path / "a.toml"


def test_entropy_prints_the_rate_and_its_parts(cli, model):
    status, out, _ = cli("entropy", model, "--of", "graphs")
    assert status == 0
    assert "1.5664397557 bits per step (closed-form)" in out
    assert "relabelling" in out


def test_entropy_judges_a_history(cli, model, tmp_path):
    history = A.simulate(2000, seed=1)
    nc.write(history, tmp_path / "run.csv")
    outcome = cli("entropy", model, "--history", tmp_path / "run.csv", "--epsilon", 0.2, "--json")
    result = json.loads(outcome.out)
    assert result["lower"] == result["upper"] == pytest.approx(1.8401649259)
    assert result["size_distribution"] == pytest.approx(np.array([12, 20, 15]) / 47)
    assert result["p_value"] == pytest.approx(A.typicality(history).p_value)
    assert result["is_typical"]


def test_entropy_in_continuous_time(cli, model, tmp_path):
    nc.ErdosRenyiChain(*KNOWN["A"], rate=[1, 2, 4]).save(tmp_path / "timed.toml")
    result = json.loads(
        cli("entropy", tmp_path / "timed.toml", "--at", 1.5, "--per", "time", "--json").out
    )
    assert result["size_distribution_at"][0] == pytest.approx(0.6098118478)
    assert result["value"] == pytest.approx(1.8401649259 * 47 / (12 + 20 / 2 + 15 / 4))
    held = json.loads(cli("entropy", model, "--holding-times", "2,4,8", "--json").out)
    assert held["holding_times"] == pytest.approx([2, 4, 8])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--of", "squares"], "no property"),
        (["--at", 1], "a rate"),
        (["--holding-times", "x"], "numbers"),
    ],
)
def test_entropy_refuses_in_one_line(cli, model, arguments, words):
    status, out, err = cli("entropy", model, *arguments)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert words in err


def test_paper_observes_what_it_calculates(cli, tmp_path):
    folder = tmp_path / "results"
    status, out, _ = cli("paper", "-o", folder)
    assert status == 0
    assert "Table 4" in out
    tables = [pl.read_csv(folder / f"table{number}.csv") for number in range(1, 5)]
    assert tables[0]["calculated"][0] == pytest.approx(0.4589)
    assert tables[2]["calculated"].to_list() == pytest.approx([0.147, 0.027, 0.343])
    assert all((table["calculated"] - table["observed"]).abs().max() < 0.03 for table in tables[:3])
    assert tables[3]["p_value"].min() > 1e-5
    assert len(list(folder.glob("*.png"))) == 4
    assert "already exists" in cli("paper", "-o", folder).err


def test_plots_show_the_numbers():
    history, (left, right) = A.simulate(500, seed=1), Figure().subplots(2)
    judged = A.typicality(history)
    assert plot_convergence(judged, ax=left).lines[-1].get_ydata() == pytest.approx(judged.running)
    assert plot_sizes(A, history, ax=right).lines[0].get_ydata() == pytest.approx(
        A.size_distribution()
    )
    assert sum(bar.get_height() for bar in right.patches) == pytest.approx(1)
