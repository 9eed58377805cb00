"""Oversized, damaged and random input gets one of our own errors, or is read."""

import contextlib
import gzip
import io
import shutil
import tarfile
import zipfile

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nechain as nc
from nechain.formats import limits
from nechain.formats.options import ReadOptions
from nechain.formats.snapshots.names import time_of_name
from nechain.formats.stream import read_batches

LABELLED = nx.Graph([("a", "b", {"weight": 2})])
SAMPLES = {
    "contacts.csv": 'source,target,time,weight\n# c\n"a, b",c,2024-03-01T10:00:00Z,1.5\n',
    "events.txt": "% sym dynamic\n1 2 +1 5\n1 2 -1 6\n",
    "spells.csv": "Title\nfrom;to;start;end\na;b;1,5;3\nb;c;2;\n",
    "dates.tsv": "a\tb\t13/04/2024\t3\nb\tc\t14/04/2024\t4\n",
    "rows.jsonl": '{"u":1,"v":"b","t":1,"op":"add"}\n{"u":1,"t":2.5,"op":"remove"}\n',
    "x.dgs": 'DGS004\nx 0 0\nst 1\nan "a" k=1\nae e a > b\nst 2\nde e\ndn a\ncl\n',
    "x.gexf": '<gexf><graph start="0"><node id="a" end="4"/><edge source="a" target="b">'
    '<spells><spell start="1" endopen="3"/><spell timestamp="2"/></spells></edge></graph></gexf>',
    "own.gexf": '<gexf><graph nechain:kind="events" nechain:ticks="3 4"><node id="a" start="1" '
    'nechain:added="0" nechain:removed="1" nechain:until="2"/></graph></gexf>',
    "graphml/1.graphml": "\n".join(nx.generate_graphml(LABELLED)),
    "gml/1.gml": "\n".join(nx.generate_gml(LABELLED)),
    "list/1.txt": "# Undirected\na b 2\nlone\n",
}
SCRAPS = [
    *"\n\r\t ,;\"'#%<>=[]{}-+.:\\\0é٣",
    "",
    "0",
    "9" * 20,
    "1e999",
    "nan",
    "2024-01-01",
    "time",
]


@st.composite
def damaged(draw, text):
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(text)))
        text = (
            text[:start] + draw(st.sampled_from(SCRAPS)) + text[start + draw(st.integers(0, 6)) :]
        )
    return text.encode()


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=15)
@given(data=st.data())
def test_damaged_text_never_crashes(saved, tmp_path, name, data):
    path = saved(data.draw(damaged(SAMPLES[name])), name)
    options = data.draw(st.sampled_from([{}, {"min_weight": 1}, {"kind": "snapshots"}]))
    with contextlib.suppress(nc.NechainError):
        history = nc.read(tmp_path / name.partition("/")[0], **options)
        assert (history.times[1:] > history.times[:-1]).all()
    with contextlib.suppress(nc.NechainError):
        for table in read_batches(path, ReadOptions(), batch_bytes=16):
            assert len(table.events()) == len(table.frame)


@pytest.mark.parametrize("form", ["csv.gz", "csv.xz", "parquet", "xlsx", "zip", "gztar"])
@settings(max_examples=20)
@given(data=st.data())
def test_damaged_containers_never_crash(saved, tmp_path, form, data):
    sample = saved(SAMPLES["contacts.csv"].encode(), "plain/contacts.csv")
    path = tmp_path / f"x.{form}"
    if form in ("zip", "gztar"):
        path = tmp_path / shutil.make_archive(tmp_path / "x", form, sample.parent)
    else:
        nc.write(nc.read(sample), path)
    content = bytearray(path.read_bytes())
    place = data.draw(st.integers(0, 10**6)) % len(content)
    content[place] ^= data.draw(st.integers(1, 255))
    path.write_bytes(content[: data.draw(st.sampled_from([None, None, place + 1]))])
    with contextlib.suppress(nc.NechainError):
        assert nc.read(path).events == 1


@given(st.text("0123456789-_./Ta"), st.none() | st.text("%YmdHb{}*-(", max_size=6))
def test_odd_names_and_patterns_never_crash(name, pattern):
    with contextlib.suppress(nc.InputError):
        assert time_of_name(name or "x", pattern) is not None


def test_the_limit_on_a_line(read, saved):
    longest = "a" * (limits.LINE_BYTES - len(",b,1"))
    assert read(f"source,target,time / {longest},b,1").events == 1
    path = saved(gzip.compress(f"source,target,time\na{longest},b,1\n".encode()))
    with pytest.raises(nc.TooLargeError, match="row 2: is longer than the limit"):
        nc.read(path)
    with pytest.raises(nc.TooLargeError, match="row 2: is longer than the limit"):
        list(read_batches(path, ReadOptions(), batch_bytes=1000))


def test_the_limit_on_unpacked_size(read, saved, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_FILE", limits.ScaledLimit(100, 2, 1000))
    rows = b"a,b,1\n" * 1000
    assert read(rows).events == 1000
    with zipfile.ZipFile(archive := saved(b"", "x.zip"), "w") as packed:
        packed.writestr("x.csv", rows)
    for path in (saved(gzip.compress(rows)), archive):
        with pytest.raises(nc.TooLargeError, match="unpacks to more than"):
            nc.read(path)


@pytest.mark.parametrize(
    ("name", "limit"), [("ARCHIVE_MEMBERS", 8), ("UNPACKED_ARCHIVE", limits.ScaledLimit(8, 1, 8))]
)
def test_the_limits_on_a_whole_archive(tmp_path, monkeypatch, name, limit):
    monkeypatch.setattr(limits, name, limit)
    with tarfile.open(tmp_path / "x.tar", "w") as archive:
        for time in range(9):
            entry = tarfile.TarInfo(f"{time}.txt")
            entry.size = 3
            archive.addfile(entry, io.BytesIO(b"a b"))
    with pytest.raises(nc.TooLargeError, match="limit of 8"):
        nc.read(tmp_path / "x.tar")


def test_the_limits_on_nesting_and_columns(read):
    with pytest.raises(nc.TooLargeError, match="nest deeper"):
        read("<gexf>" + "<a>" * limits.XML_DEPTH, "x.gexf")
    with pytest.raises(nc.TooLargeError, match="columns"):
        read("1," * (limits.COLUMNS + 1))


@pytest.mark.parametrize("entity", ['"text"', 'SYSTEM "beside.txt"'])
def test_entities_are_not_expanded(read, entity):
    text = f'<!DOCTYPE gexf [<!ENTITY x {entity}>]><gexf><node id="a" start="1">&x;</node></gexf>'
    with pytest.raises(nc.InputError, match="entities are never expanded"):
        read(text, "x.gexf")
