import json

import polars as pl
import pytest

import nechain as nc

TABLE = """source,target,time,weight
web-a1,db-x9,2024-03-01,1
web-b2,db-x9,2024-03-02,5
web-b2,cache-77,2024-03-04,1
db-x9,cache-77,2024-03-09,5
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "calls.csv").write_text(TABLE)
    (tmp_path / "keep.txt").write_text("web-b2\ndb-x9\n")
    (tmp_path / "names.csv").write_text("web-a1,web\nweb-b2,web\n")
    return tmp_path


def test_info(cli):
    status, out, err = cli("info", "calls.csv", "--json")
    facts = {"kind": "contacts", "directed": True, "nodes": 4, "events": 4, "end": "2024-03-09"}
    assert status == 0
    assert facts.items() <= json.loads(out).items()
    assert err.startswith("read calls.csv as directed contacts")
    assert "2024-03-01" in cli("info", "calls.csv").out


@pytest.mark.parametrize(
    ("options", "facts"),
    [
        (["--undirected"], {"directed": False}),
        (["--kind", "snapshots"], {"kind": "snapshots"}),
        (["--from", "2024-03-02", "--to", "2024-03-04"], {"events": 2}),
        (
            ["--exclude", "2024-03-01..2024-03-02", "--exclude", "2024-03-09..2024-03-09"],
            {"events": 1},
        ),
        (["--every", "1w"], {"steps": 2}),
        (["--lifetime", "2d"], {"lifetime": "2d"}),
        (["--min-weight", "2"], {"events": 2}),
        (["--nodes", "web-b2,db-x9"], {"events": 1}),
        (["--nodes", "@keep.txt"], {"events": 1}),
        (["--rename", "-[a-z0-9]+$="], {"nodes": 3}),
        (["--rename", "@names.csv"], {"nodes": 3}),
        (["--columns", "source,target,_,time"], {"start": 1, "end": 5}),
    ],
)
def test_the_shared_options(cli, options, facts):
    assert facts.items() <= json.loads(cli("info", "calls.csv", "--json", *options).out).items()


def test_convert_replaces_a_file_only_when_forced(cli):
    assert cli("convert", "calls.csv", "-o", "x.parquet", "--undirected").status == 0
    assert "--force" in cli("convert", "calls.csv", "-o", "x.parquet").err
    assert nc.read("x.parquet") == nc.read("calls.csv", directed=False)
    assert cli("convert", "calls.csv", "-o", "x.parquet", "--force").status == 0
    assert nc.read("x.parquet").directed


def test_convert_to_standard_output(cli):
    assert cli("convert", "calls.csv").out.startswith("time,event,source,target,weight\n")
    lines = cli("convert", "calls.csv", "--topology-only").out.splitlines()
    assert lines[:2] == ["time,event,source,target", "2024-03-01,contact,web-a1,db-x9"]


def test_track(cli):
    table = pl.read_csv(cli("track", "calls.csv", "edges", "-p", "triangles").out.encode())
    assert table.drop("time").rows() == [(1, 0), (2, 0), (3, 0), (4, 1)]
    result = json.loads(cli("track", "calls.csv", "--json").out)
    assert (result["time"][0], result["nodes"]) == ("2024-03-01", [2, 3, 4, 4])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["info", "absent.csv"], "absent.csv: No such file"),
        (["info", "calls.csv", "--directed", "--undirected"], "not both"),
        (["convert", "keep.txt", "-o", "x.csv"], "keep.txt"),
        (["convert", "calls.csv", "-o", "x.pdf"], "must end in"),
        (["convert", "calls.csv", "--json"], "--json needs -o"),
        (["track", "calls.csv", "girth"], "girth"),
    ],
)
def test_a_failure_is_one_line_and_leaves_no_file(cli, folder, arguments, cause):
    status, out, err = cli(*arguments)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert cause in err
    assert not list(folder.glob("*x.*"))
