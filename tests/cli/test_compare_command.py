"""nechain compare and nechain changes."""

import json

import pytest

import nechain as nc
from benchmarks.planted_changes import CHANGED


@pytest.fixture
def changed(tmp_path):
    history, [time] = CHANGED["reciprocity"](1)
    nc.write(history, tmp_path / "messages.csv")
    return tmp_path / "messages.csv", time


def test_a_change_is_found_and_its_two_periods_differ(cli, changed):
    path, time = changed
    [change] = json.loads(cli("changes", path, "--directed", "--json").out)["changes"]
    assert change["time"] == pytest.approx(time, rel=0.1)
    assert "more reciprocity" in cli("compare", path, "--directed", "--at", time).out


def test_a_history_does_not_differ_from_itself(cli, changed):
    found = json.loads(cli("compare", changed[0], changed[0], "--json").out)
    assert (found["differences"], found["divergence"]["value"]) == ([], 0)


@pytest.mark.parametrize(("more", "words"), [((), "give either"), (("--at", -5), "no steps")])
def test_a_missing_second_part_is_refused(cli, changed, more, words):
    status, _, err = cli("compare", changed[0], *more)
    assert status == 1
    assert words in err
