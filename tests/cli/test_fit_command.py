import json

import pytest

import nechain as nc
from nechain import laws


@pytest.fixture
def grown(tmp_path):
    attachment = laws.Attach(laws.Poisson(2), laws.Preferential(1, 1))
    history = nc.Chain(nc.Schedule.constant(0.7), attachment).simulate(1200, seed=1)
    nc.write(history, tmp_path / "grown.csv")
    return tmp_path / "grown.csv"


def test_the_ranking_is_printed_and_the_model_saved(cli, grown, tmp_path):
    status, out, _ = cli("fit", grown, "--check", "--seed", 0, "-o", tmp_path / "model.toml")
    assert status == 0
    for words in ("* preferential", "over Erdős-Rényi", "still growing", "Held out", "triangles"):
        assert words in out
    assert nc.load_model(tmp_path / "model.toml") == nc.fit(nc.read(grown)).model


def test_json_with_laws_priors_changes_and_an_exclusion(cli, grown):
    options = ["--attachment", "uniform,preferential", "--prior", "offset=1,0.01"]
    outcome = cli("fit", grown, grown, *options, "--changes", 600, "--exclude", "10..20", "--json")
    result = json.loads(outcome.out)
    assert result["changes"] == [600]
    tried = {row["law"] for row in result["ranking"] if row["role"] == "attachment"}
    assert tried == {"uniform", "preferential"}
    offsets = [row["estimate"] for row in result["table"] if row["parameter"] == "offset"]
    assert offsets == pytest.approx([1, 1], abs=0.02)
    assert any("excluded" in note for note in result["notes"])


def test_a_failure_leaves_no_file_and_replaces_none(cli, grown, tmp_path):
    model = tmp_path / "model.toml"
    status, _, err = cli("fit", grown, "--removal", "oldest", "-o", model)
    assert (status, model.exists()) == (1, False)
    assert "'oldest' is not a law for removal" in err
    model.write_text("mine")
    assert cli("fit", grown, "-o", model).status == 1
    assert model.read_text() == "mine"


def test_a_real_history(cli, data):
    result = json.loads(cli("fit", data / "ripgrep_deps_events.csv", "--json").out)
    assert result["is_net_change"]
    assert result["saved_bits"] > 0
