from pathlib import Path

import msgspec
import numpy as np
import pytest

import nechain as nc
from nechain import laws
from nechain.models.chain import files
from tests.models.chain.examples import CHAINS, VERSION_2_CHAINS

SMALL = "add = [0.5, 0.3, 0]\nremove = [0, 0.3, 0.4]\n"
MODELS = {
    **CHAINS,
    **VERSION_2_CHAINS,
    "phases": nc.PhasedChain([CHAINS["mixture"], CHAINS["sparse"]], changes=[5], period=9),
    "smooth": nc.ErdosRenyiChain(
        nc.Schedule([0.6, 0.3, 0], [0, 0.3, 0.5], sizes=[1, 9, 30]), q=0.1, rate=2
    ),
    "growth": nc.Chain(
        nc.Schedule.constant(), laws.Attach(laws.Fixed(1), laws.ByAge.of(lambda age: 1 / (1 + age)))
    ),
}


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_a_saved_model_loads_equal(model, tmp_path):
    model.save(tmp_path / "model.toml")
    loaded = nc.load_model(tmp_path / "model.toml")
    assert loaded == model
    assert loaded.simulate(50, seed=1) == model.simulate(50, seed=1)


def test_a_file_of_version_1_loads():
    loaded = nc.load_model(Path(__file__).with_name("version_1.toml"))
    assert loaded.phases == (CHAINS["directed"], CHAINS["directed_plain"])


def test_an_omitted_key_keeps_the_meaning_of_version_1(tmp_path):
    (tmp_path / "model.toml").write_text(
        SMALL
        + """
        attachment = { law = "attach", links = { law = "negative_binomial", mean = 2 } }
        removal = { law = "mixture", laws = [{ law = "preferential" }], shares = [1] }
        edge_removal = { law = "by_degree", weights = [1, 2] }
        new_edge = {}
        """
    )
    assert nc.load_model(tmp_path / "model.toml") == nc.Chain(
        nc.Schedule([0.5, 0.3, 0], [0, 0.3, 0.4], edge_exponent=0, edge_scale=1),
        laws.Attach(laws.NegativeBinomial(2, 1), laws.Uniform()),
        laws.Mixture([laws.Preferential(1, 1, "total")], [1]),
        new_edge=laws.NewEdge(laws.Uniform(), laws.Uniform(), 0),
        edge_removal=laws.ByDegree([1, 2], "total"),
    )


@pytest.mark.parametrize("law", laws.Law.__subclasses__())
def test_no_default_of_a_class_is_left_to_give_a_file_its_meaning(law):
    optional = {field.name for field in msgspec.structs.fields(law) if not field.required}
    assert optional == files._LAW_DEFAULTS.get(law.__struct_config__.tag, {}).keys()


def test_only_a_chain_that_needs_version_2_is_written_as_it():
    tailed = nc.Chain(nc.Schedule.constant(), laws.Attach(laws.Counts((1, 2), tail=0.5)))
    versions = {
        MODELS["phases"]: 1,
        tailed: 2,
        nc.PhasedChain([CHAINS["sparse"], tailed], [5]): 2,
    }
    for model, version in versions.items():
        assert files.to_toml(model).startswith(f"format = {version}\n")


def test_sizes_between_entries_are_interpolated():
    schedule = MODELS["smooth"].schedule
    assert schedule.add == pytest.approx(np.interp(range(1, 31), [1, 9, 30], [0.6, 0.3, 0]))


def test_a_random_schedule_meets_the_definition():
    schedule = nc.Schedule.random(9)
    assert schedule == nc.Schedule.random(9, seed=schedule.seed)
    assert (schedule.add[:-1] > 0).all()
    assert (schedule.remove[1:] > 0).all()
    assert schedule.table.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs add"),
        ("add = [0.5", "not a TOML"),
        (SMALL, "either q or"),
        (SMALL + "q = 1.0", "q must be strictly between 0 and 1"),
        (SMALL + "q = nan", "q must be strictly between 0 and 1"),
        (SMALL + "q = 0.5\nsame = [0.5, 0.39999, 0.6]", "size 2 sum to 0.99999"),
        (SMALL + "q = 0.5\nsame = [0.5, 0.4, 0.60001]", "size 3 sum to 1.00001"),
        (SMALL + "q = 0.5\nqq = 1", "unknown field `qq`"),
        (SMALL + "q = 0.5\nformat = 3\nnew = 1", "upgrade nechain"),
        (SMALL + "q = 0.5\nformat = 0", "no format version 0"),
        ("add = [0.5, 0.8, 0]\nremove = [0, 0.3, 0.4]\nq = 0.5", "size 2 sum to 1.1"),
        ("add = [0.5, -0.1, 0]\nremove = [0, 0.3, 0.4]\nq = 0.5", "add at size 2 is -0.1"),
        ("add = [0.5, 0.1]\nremove = [0, 0.3]\nq = 0.5", "0 at the largest size, 2"),
        ("add = [0.5, 0]\nremove = [0.1, 0.3]\nq = 0.5", "remove must be 0 at size 1"),
        ("add = [0.5, 0]\nremove = [0]\nq = 0.5", "remove has 1 entries"),
        ("add = [0.5, 0]\nsizes = [1, 100000000000]\nq = 0.5", "at most 10,000,000 sizes"),
        (SMALL + "[attachment]\nlaw = 'magic'", "'magic'"),
        (SMALL + "q = 0.5\n[removal]\nlaw = 'preferential'\nexponent = 99", "exponent must be"),
        (SMALL + "q = 0.5\n[removal]\nlaw = 'of_graph'\nfunction = 'print'", "removal"),
    ],
)
def test_a_bad_model_gets_one_message_and_no_output(cli, tmp_path, text, cause):
    (tmp_path / "model.toml").write_text(text)
    status, out, err = cli("simulate", tmp_path / "model.toml", "-o", tmp_path / "out.csv")
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert "model.toml" in err
    assert cause in err
    assert [path.name for path in tmp_path.iterdir()] == ["model.toml"]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.dgs"])
def test_the_command_writes_what_the_library_draws(cli, tmp_path, name):
    path = tmp_path / "model.toml"
    path.write_text(SMALL + "q = 0.8\nsame = [0.5, 0.4, 0.6]", "utf-8-sig", newline="\r\n")
    status, _, err = cli("simulate", path, "--steps", 3000, "--start", 2, "-o", tmp_path / name)
    assert status == 0
    seed = int(err.removeprefix("seed: "))
    assert nc.read(tmp_path / name) == nc.load_model(path).simulate(3000, seed=seed, start=2)
