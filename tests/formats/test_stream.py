import gzip
import io
import os
import sys

import numpy as np
import polars as pl
import pytest

import nechain as nc
from nechain.formats.options import ReadOptions
from nechain.formats.reading import parse
from nechain.formats.stream import first_table, is_delimited, read_batches
from nechain.formats.tables import large
from nechain.formats.tables.large import LabelPool

ROWS = [f'n{n},"say ""{n}""\nagain",{n}' for n in range(30)]
TEXT = "\n".join(["# about", "source,target,time", *ROWS, "# more", '5" disk,b,31', "a,b,32"])


@pytest.fixture
def pipe(monkeypatch):
    reading, writing = os.pipe()
    with os.fdopen(reading) as source, os.fdopen(writing, "wb", buffering=0) as sink:
        monkeypatch.setattr(sys, "stdin", source)
        yield sink


@pytest.mark.parametrize("size", [1, 7, 100, 10**6])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_batches_add_up_to_the_whole(saved, size, pack):
    path = saved(pack(TEXT.encode()))
    whole, tables = (
        parse(path, ReadOptions()),
        list(read_batches(path, ReadOptions(), batch_bytes=size)),
    )
    assert {table.layout for table in tables} == {whole.layout}
    assert pl.concat([table.events() for table in tables]).equals(whole.events())


def test_a_pipe_gives_its_rows_as_they_come(pipe):
    pipe.write(b"time,source,target\n1,a,b\n2,a")
    assert is_delimited("-")
    batches = read_batches("-", ReadOptions())
    assert next(batches).timed().to_list() == [1]
    pipe.write(b",c\n")
    assert next(batches).events().rows() == [(2, "a", "c", 3)]
    pipe.write(b"3,a,\n")
    with pytest.raises(nc.InputError, match="standard input, row 4: the target is empty"):
        next(batches).events()


@pytest.mark.parametrize(
    ("text", "is_streamed"),
    [
        (TEXT, True),
        ("u,v,t,note / a,b,2, / a,c,1, / '=x,c,1.5,late", True),
        ("u,v,start,end / a,b,1, / a,c,2, / b,c,1,4", True),
        ("t,op,u,v,directed / 1,add,a,,false / 1,add,a,,false / 2,add,a,b,false", True),
        *(
            (f"u,v,t / 7,1,1 / 7,10,2 / {odd},0,3 / 123456789012,7,4 / 0,7,5", True)
            for odd in ("7", "07", "+7", "-7", "-0", " 7", '"7"', "7.0", "x", "9" * 19)
        ),
        ("u v t\r / 1 2 1\r / 2 3 2\r / 3 1 3\r", True),
        ("u,v,t / a,b,01/02/2024 / a,b,01/03/2024 / a,b,01/30/2024", False),
        ("t,event,u,v / 1,contact,a,b / 1,contact,a,b / 2,add_edge,a,b", False),
        ("u,v,t,directed / a,b,1,false / a,b,2,false / a,b,3,true", False),
    ],
)
def test_a_large_table_reads_as_it_would_whole(saved, monkeypatch, text, is_streamed):
    monkeypatch.setattr(large, "LARGE_BYTES", 1)
    monkeypatch.setattr(large, "BATCH_BYTES", 8)
    path = saved(text)
    history, whole = nc.read(path), parse(path, ReadOptions()).history()
    assert (history, history.notes) == (whole, whole.notes)
    streamed = large.read_if_large(path, ReadOptions())
    assert (streamed.notes if is_streamed else streamed) == (whole.notes if is_streamed else None)
    assert streamed in (whole, None)
    assert history.labels.equals(whole.labels, check_dtypes=True)


def test_json_lines_in_batches(saved):
    path = saved('{"t":1,"op":"add","u":"a","v":"b"} / {"t":2,"op":"remove","u":"a"}')
    tables = read_batches(path, ReadOptions(), batch_bytes=1)
    assert [table.events()["event"].item() for table in tables] == ["add_edge", "remove_node"]


def test_an_empty_stream_is_refused(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
    with pytest.raises(nc.InputError, match="standard input: is empty"):
        next(read_batches("-", ReadOptions()))


@pytest.mark.parametrize("suffix", ["csv", "tsv.xz", "jsonl", "parquet", "xlsx", "gexf.gz", "dgs"])
def test_delimited_text_is_told_from_the_rest(read, tmp_path, suffix):
    nc.write(read("t,op,u,v / 1,add,a,b"), tmp_path / f"x.{suffix}")
    assert is_delimited(tmp_path / f"x.{suffix}") is ("sv" in suffix)
    assert not is_delimited(tmp_path)


def test_a_stream_of_small_numbers_is_not_settled_by_its_first_row():
    rows = [b"28 30 45\n"] + [
        b"%d %d %d\n" % (40 + n * n, 30 + n % 3, 30 + n % 4) for n in range(20)
    ]
    table, _ = first_table("stream", iter(rows), ReadOptions())
    assert table.layout.roles.time == "column_1"


def test_the_pool_gives_back_every_label():
    random, pool = np.random.default_rng(0), LabelPool()
    # Enough labels to share slots, and to make the tables grow.
    columns = [
        pl.Series("source", random.integers(0, 200_000, 60_000)).cast(pl.String).str.zfill(width)
        for width in (1, 1, 6, 20, 1, 20, 20, 6, 1)
    ]
    columns += [
        columns[0].cast(pl.Int64),
        pl.Series("source", ["7", None]),
        columns[1].cast(pl.Int64),
    ]
    pooled = pl.concat([pool.categories(column) for column in columns])
    assert pooled.cast(pl.String).equals(
        pl.concat(c.cast(pl.String) for c in columns), check_names=True
    )
