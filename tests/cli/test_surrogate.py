import json

import pytest

import nechain as nc
from benchmarks import planted_events as planted


@pytest.fixture
def source(tmp_path):
    nc.write(planted.answered(1, events=300), tmp_path / "messages.csv")
    return tmp_path / "messages.csv"


def test_the_command_writes_what_the_call_returns(cli, source, tmp_path):
    twin, figure = tmp_path / "twin.csv", tmp_path / "check.svg"
    options = ["--without", "closure,rhythm", "--nodes", 80, "--seed", 4, "--plot", figure]
    done = cli("surrogate", source, "-o", twin, *options, "--json")
    expected = nc.surrogate(nc.read(source), without=["closure", "rhythm"], nodes=80, seed=4)
    assert nc.read(twin) == expected
    result = json.loads(done.out)
    assert (result["events"], result["check"]["runs"]) == (expected.events, 1)
    assert "<svg" in figure.read_text()
    assert cli("surrogate", source, "-o", twin).status != 0


def test_many_shuffles_are_numbered_and_checked(cli, source, tmp_path):
    options = ["--method", "shuffled-times", "--count", 10, "--check"]
    done = cli("surrogate", source, "-o", tmp_path / "null-{}.csv", *options)
    assert sorted(tmp_path.glob("null-*"))[::9] == [tmp_path / f"null-{n:02}.csv" for n in (1, 10)]
    assert "range of 10 runs" in done.out
    assert "seed: " in done.err
    assert "{}" in cli("surrogate", source, "-o", tmp_path / "one.csv", "--count", 2).err
