"""Archives keep node attributes, weights and types."""

import datetime as dt
import random

import polars as pl
import pytest

import nechain as nc

PEOPLE = pl.DataFrame(
    {
        "id": range(12),
        "team": ["red", "blue", None] * 4,
        "age": [20.5, 31, 44, None] * 3,
        "senior": [True, False, None] * 4,
        "born": [dt.date(1990, 1, 1 + day) for day in range(12)],
    }
)
KINDS = ["contacts", "events", "spells", "snapshots"]


def table(kind, seed, times=range(12), types="x"):
    rng = random.Random(seed)
    rows = []
    for time in times:
        for _ in range(14):
            source, target = rng.randrange(6), rng.randrange(6)
            row = {"time": time, "source": source, "target": target}
            if kind == "events":
                row["event"] = rng.choice(["add_edge", "add_edge", "remove_edge"])
            if kind == "spells":
                row |= {"start": row.pop("time"), "end": min(time + rng.randrange(4), times[-1])}
            row |= {"weight": rng.choice([1.0, 2.5, None]), "edge_type": rng.choice(types)}
            rows.append(row | {"source:side": source % 2, "target:side": target % 2})
    return pl.DataFrame(rows)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("types", ["x", "xy"])
@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("keeps_table", [True, False])
def test_the_history_comes_back_whole_and_by_range(kind, types, directed, keeps_table):
    frame = table(kind, 1, types=types)
    options = {"kind": kind, "directed": directed, "node_attributes": PEOPLE}
    history = nc.read(frame, **options)
    source, given = (frame, options) if keeps_table else (history, {})
    archive = nc.compress(source, fast=True, block_events=10, **given)
    assert nc.decompress(archive) == history
    assert dict(nc.decompress(archive).node_data.schema) == dict(history.node_data.schema)
    assert nc.read(archive, start=8, end=10) == history.between(8, 10)
    assert nc.read(archive, topology_only=True).data_names == []
    assert nc.decompress(nc.compress(archive, fast=True)) == history
    assert nc.decompress(nc.compress(history, fast=True, topology_only=True)) == history.topology()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("keeps_table", [True, False])
@pytest.mark.parametrize("block_events", [10, None])
def test_appends_keep_the_data(tmp_path, kind, keeps_table, block_events):
    first, second = table(kind, 2), table(kind, 3, range(12, 20))
    options, path = {"kind": kind, "directed": True}, tmp_path / "net.nec"
    source, given = (first, options) if keeps_table else (nc.read(first, **options), {})
    nc.compress_file(source, path, fast=True, block_events=block_events, **given)
    nc.append(path, second, fast=True, block_events=block_events, node_attributes=PEOPLE)
    assert nc.read(path) == nc.read(pl.concat([first, second]), node_attributes=PEOPLE, **options)


def test_an_append_may_not_change_an_attribute(tmp_path):
    path = tmp_path / "net.nec"
    nc.compress_file(table("contacts", 1), path, fast=True, node_attributes=PEOPLE)
    before, later = path.read_bytes(), table("contacts", 2, [20])
    with pytest.raises(nc.InputError, match="has two values of 'team'"):
        nc.append(path, later, node_attributes=PEOPLE.with_columns(team=pl.lit("green")))
    assert path.read_bytes() == before


def test_appended_rows_may_show_that_a_column_follows_the_nodes(tmp_path):
    rows = table("contacts", 1)[:, :3].with_columns(floor=pl.col("source") % 3)
    path = tmp_path / "net.nec"
    nc.compress_file(rows[:14], path, fast=True)
    assert nc.read(path).data_names == []
    nc.append(path, rows[14:], fast=True)
    assert nc.read(path).data_names == ["floor"]
    assert nc.read(path) == nc.read(rows)


def test_a_kept_table_pays_only_for_the_names_of_the_roles():
    frame = table("contacts", 1, range(200))
    plain = nc.compress(frame, fast=True, columns="time,source,target")
    assert nc.decompress(plain).data_names == []
    assert len(nc.compress(frame, fast=True)) < len(plain) + 60
