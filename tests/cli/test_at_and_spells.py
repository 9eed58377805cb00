import io
import json
from itertools import groupby

import polars as pl
import pytest

import nechain as nc
from tests.inference.anomalies import streams


def table(outcome):
    assert outcome.status == 0, outcome.err
    return pl.read_csv(io.StringIO(outcome.out))


@pytest.fixture(params=["links.csv", "links.nec"])
def links(request, tmp_path):
    frame = streams.snapshots(1, 40).with_columns(pl.col("time") * 10)
    history = nc.from_snapshots(frame.cast(pl.Int64), directed=False)
    nc.write(history, tmp_path / "links.csv")
    nc.compress_file(tmp_path / "links.csv", tmp_path / "links.nec", block_events=100)
    return tmp_path / request.param, frame.cast(pl.Int64)


@pytest.mark.parametrize(("time", "last"), [(120, 120), (125, 120), (999, 390)])
def test_the_graph_at_a_time_is_the_last_snapshot(cli, links, time, last):
    path, frame = links
    expected = set(map(frozenset, frame.filter(time=last).drop("time").rows()))
    assert set(map(frozenset, table(cli("at", path, time)).rows())) == expected
    assert json.loads(cli("at", path, time, "--json").out)["as_of"] == last
    moment = table(cli("convert", path, "--from", time, "--to", time)).filter(event="add_edge")
    assert set(map(frozenset, moment["source", "target"].rows())) == expected
    assert "begins at 0" in cli("at", path, -5).err


def test_spells_are_the_runs_of_snapshots_that_hold_a_pair(cli, links):
    path, frame = links
    pairs = frame.group_by("source", "target").len().sort(pl.all()).filter(pl.col("len") < 30)[:25]
    expected = []
    for source, target, _ in pairs.rows():
        times = frame.filter(source=source, target=target)["time"]
        for _, run in groupby(enumerate(times), lambda item: item[1] - 10 * item[0]):
            held = [time for _, time in run]
            expected.append((target, source, held[0], held[-1] + 10 if held[-1] < 390 else None))
    asked = [f"{target},{source}" for source, target, _ in pairs.rows()]
    assert table(cli("spells", path, *asked)).rows() == expected


def test_contacts_and_lone_nodes(cli, tmp_path):
    (path := tmp_path / "calls.csv").write_text(
        'time,source,target\n1,a,"b,c"\n3,a,"b,c"\n20,"b,c",a\n21,a,d\n'
    )
    spells = json.loads(cli("spells", path, 'a,"b,c"', "--lifetime", 5, "--json").out)["spells"]
    assert spells == [{"source": "a", "target": "b,c", "start": 1, "end": 8}]
    assert table(cli("spells", path))["end"].null_count() == 3
    assert table(cli("at", path, 25, "--lifetime", 5)).rows() == [("a", "d"), ("b,c", None)]
    assert "no node 'x'" in cli("spells", path, "a,x").err
    assert "not a pair" in cli("spells", path, "a").err
