import datetime as dt
from decimal import Decimal
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nechain as nc
from nechain.archive.tables import pages
from tests.archive.samples import random_frame, records_of, sources


def table_bytes(source, **options):
    """What keeping the table costs, besides the header."""
    records = records_of(nc.compress(source, fast=True, **options))
    return sum(len(body) for tag, body in records if chr(tag) == "T")


@settings(max_examples=45)
@given(sources(), st.sampled_from([None, 5]), st.booleans(), st.randoms())
def test_a_table_of_any_kind_comes_back(source, block_events, shuffle, random):
    frame, options = source
    notes = [random.choice(["", "x", None, "a\nb"]) for _ in range(len(frame))]
    frame = frame.with_columns(note=pl.Series(notes, dtype=pl.String), role=pl.col("source"))
    if shuffle:
        frame = frame[random.sample(range(len(frame)), len(frame))]
    with patch.object(pages, "PAGE_ROWS", random.choice([7, 1000])):
        archive = nc.compress(frame, block_events=block_events, fast=True, verify=False, **options)
    back = nc.decompress_table(archive)
    assert back.schema == frame.schema
    assert back.rows() == frame.rows()
    assert nc.decompress(archive) == nc.read(frame, **options)


TEXTS = {
    "labels": 'source,target,time\n007,7,1\n07,7,2\n1e3,1000,3\nNA,null,3\n"Smith, J",a#1,2\n',
    "long ids": "source,target,time\n9007199254740993,9007199254740992,1.5\n",
    "numbers": "source,target,time\na,b,1.50\nb,c,01.5\na,c,2\nc,a,1e1\n",
    "zones": "source,target,time\na,b,2024-03-01T12:00:00+02:00\nb,c,2024-03-01T10:30:00Z\n",
    "dates": "source;target;time\na;b;13/04/2024\nb;c;1/5/2024\n",
    "comments": "% sym unweighted\n% 3 3\n1 2 1 10\n# a pause\n2 1 5 10\n3 1 1 9\n# the end\n",
    "contradictions": "time,op,u,v\n1,+,a,b\n1,add,a,b\n2,remove,x,y\n2,remove,q,\n3,-,a,b\n",
    "spells": "source,target,start,end\na,b,1,3\nb,c,2,\na,b,2,5\nc,a,2,2\nd,a,,inf\n",
    "bipartite": "% bip unweighted\n1 1 1 5\n2 1 1 6\n",
    "formulas": "source,target,time,note\n'=a,b,1,=1+1\n",
}


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_a_text_file_comes_back_as_it_was(text, tmp_path):
    path = tmp_path / "in.txt"
    path.write_text(text)
    nc.decompress_file(nc.compress(path), tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_text() == text


def test_columns_keep_their_types():
    frame = random_frame(1, 3).with_columns(
        weight=pl.Series([0.1, float("nan"), -0.0]),
        small=pl.Series([1, None, 3], dtype=pl.UInt8),
        single=pl.Series([0.1, 2, None], dtype=pl.Float32),
        flag=pl.Series([True, False, None]),
        seen=pl.Series([dt.datetime(2020, 1, 1)] * 3).dt.replace_time_zone("Asia/Tokyo"),
        price=pl.Series([Decimal("1.10")] * 3),
        tags=pl.Series([["a"], [], None]),
        kind_of=pl.Series(["a", "b", "a"], dtype=pl.Categorical),
    )
    back = nc.decompress_table(nc.compress(frame))
    assert back.schema == frame.schema
    assert repr(back.rows()) == repr(frame.rows())


def test_rows_below_a_threshold_stay_in_the_table():
    frame = random_frame(2, 60, steps=50).with_columns(weight=pl.int_range(60) % 3)
    archive = nc.compress(frame, min_weight=1, block_events=10)
    assert nc.decompress_table(archive).equals(frame)
    assert nc.decompress(archive) == nc.read(frame, min_weight=1)


BUSY = random_frame(3, 5000, nodes=40, steps=900)
ISO = pl.from_epoch(1_700_000_000 + 90 * pl.col("time")).dt.to_string
NATURAL = {
    "by time": BUSY.sort("time", "source", "target"),
    "by pair": BUSY.sort("source", "target", "time"),
    "as text": BUSY.cast({"source": str, "target": str}).sort("time", "source", "target"),
    "newest first": BUSY.sort("time", "source", "target", descending=[True, False, False]),
}
SPELLINGS = [
    ISO("%Y-%m-%d %H:%M:%S"),
    ISO("%Y-%m-%dT%H:%M:%S.000+05:30"),
    ISO("%d.%m.%Y %H:%M:%S"),
    pl.col("time").cast(str) + ".50",
]


@pytest.mark.parametrize("frame", NATURAL.values(), ids=NATURAL)
def test_a_natural_order_is_nearly_free(frame):
    assert table_bytes(frame) < 40


@pytest.mark.parametrize("spelt", SPELLINGS)
def test_the_spelling_of_times_is_nearly_free(spelt):
    assert table_bytes(NATURAL["by time"].with_columns(time=spelt)) < 80


def test_an_order_that_repeats_is_cheap():
    pairs = random_frame(4, 30, nodes=1000, steps=1)
    frame = pl.concat(pairs.with_columns(time=time) for time in range(200))
    assert table_bytes(frame, directed=False) < 120


def test_a_column_that_follows_a_node_is_stored_once_for_each():
    ward = (pl.col("target") * 7919 % 13).cast(str)
    assert table_bytes(NATURAL["by time"].with_columns(ward=ward)) < 130


def test_the_ends_of_spells_and_the_rows_of_snapshots_are_foreseen():
    pairs = BUSY.unique(["source", "target"]).sort("time", "source", "target")
    lengths = np.random.default_rng(5).integers(0, 50, len(pairs))
    assert (
        table_bytes(pairs.rename({"time": "start"}).with_columns(end=pairs["time"] + lengths)) < 60
    )
    graphs = BUSY.with_columns(pl.col("time") // 100).filter(pl.col("source") < pl.col("target"))
    mirrored = graphs.select("time", source="target", target="source")
    both = pl.concat([graphs, mirrored]).unique().sort("time", "source", "target")
    assert table_bytes(both, kind="snapshots") < 40


def test_topology_only_drops_other_columns():
    frame = random_frame(6, 30).with_columns(secret=pl.lit("hunter2"))
    back = nc.decompress_table(nc.compress(frame, topology_only=True))
    assert back.columns == ["time", "event", "source", "target"]


def test_data_that_would_be_lost_is_refused(tmp_path):
    path = tmp_path / "weighted.dgs"
    path.write_text("DGS004\nnull 0 0\nst 1\nan a colour=red\nan b\nae e a b\n")
    with pytest.raises(nc.InputError, match=r"colour would be lost.*--topology-only"):
        nc.compress(path)
    assert nc.decompress(nc.compress(path, topology_only=True)) == nc.read(path)
    frame = random_frame(7, 30).with_columns(size=1)
    with pytest.raises(nc.InputError, match="size would be lost"):
        nc.compress(frame, start=3)


def test_a_kept_table_can_be_read_another_way_and_compressed_again():
    frame = random_frame(8, 40).with_columns(weight=pl.int_range(40))
    archive = nc.compress(frame, fast=True)
    options = {"kind": "snapshots", "directed": False, "min_weight": 9}
    assert nc.read(archive, **options) == nc.read(frame, **options)
    assert nc.compress(archive) == nc.compress(frame)
    bare = nc.compress(archive, topology_only=True)
    assert nc.read(bare, kind="contacts", directed=True) == nc.read(frame).topology()
    with pytest.raises(nc.InputError, match="cannot be read another way"):
        nc.read(bare, directed=False)


@pytest.mark.parametrize(
    "name", ["lotr.csv", "ripgrep_deps_events.csv", "out.radoslaw_email_email"]
)
def test_real_tables_come_back(name, data, tmp_path):
    nc.decompress_file(nc.compress(data / name, fast=True), tmp_path / name)
    assert (tmp_path / name).read_text().split() == (data / name).read_text().split()
