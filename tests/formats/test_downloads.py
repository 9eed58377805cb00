"""One table in a folder or an archive, and compressed files."""

import bz2
import gzip
import shutil
from compression import zstd

import polars as pl
import pytest

import nechain as nc

EDGES = "source,target,time / 0,1,100 / 1,2,120 / 0,2,140"


@pytest.fixture
def folder(saved, tmp_path):
    def fill(files):
        for name, content in files.items():
            saved(content, f"data/{name}")
        return tmp_path / "data"

    return fill


def parquet_part(times):
    columns = {"source": ["a"] * len(times), "target": ["b"] * len(times), "time": times}
    return pl.DataFrame(columns, {"source": pl.String, "target": pl.String, "time": pl.Int64})


@pytest.mark.parametrize("packing", [None, "zip", "bztar", "zstdtar"])
@pytest.mark.parametrize(
    "files",
    [
        {
            "edges.csv": "# source, target, time / 0,1,100 / 1,2,120 / 0,2,140",
            "nodes.csv": '# index, name, _pos / 0,a,"array([1.0, 2.0])"',
            "gprops.csv": "# prop_name, value / name,demo",
        },
        {
            "x2009/out.x2009": "% asym positive / % 3 3 3 / 0 1 1 100 / 1 2 1 120 / 0 2 1 140",
            "x2009/meta.x2009": "name: Demo",
            "x2009/ent.x2009.person.name": "ann / bob",
            "x2009/README.x2009": "Demo",
        },
        {"calls.csv": EDGES, "people.csv": "id,name / 0,ann / 1,bob"},
        {"calls.csv": EDGES},
    ],
)
def test_a_download_is_its_one_table(folder, tmp_path, files, packing):
    path = folder(files)
    history = nc.read(shutil.make_archive(tmp_path / "x", packing, path) if packing else path)
    assert (history.kind, history.times.tolist()) == ("contacts", [100, 120, 140])


def test_the_other_files_of_a_download_are_not_lost_unasked(folder):
    path = folder({"edges.csv": EDGES, "nodes.csv": "id,name / 0,ann"})
    assert "nodes.csv" in nc.read(path).notes[1]
    with pytest.raises(nc.InputError, match=r"nodes\.csv would be lost"):
        nc.compress(path)


def test_two_tables_are_not_chosen_between(folder):
    with pytest.raises(nc.InputError):
        nc.read(folder({"train.csv": EDGES, "test.csv": EDGES}))


def test_the_parts_of_a_parquet_table(folder):
    path = folder({"_SUCCESS": b"", "_committed_123": "{}", ".part-00000.crc": b"\0"})
    for number, times in enumerate([[], [0, 1], [2, 3]]):
        parquet_part(times).write_parquet(path / f"part-0000{number}-ab{number}f.snappy.parquet")
    history = nc.read(path)
    assert (history.kind, history.times.tolist()) == ("contacts", [0, 1, 2, 3])


def test_a_partition_gives_the_date_of_its_rows(folder):
    rows = "source,target,time / a,b,10:00 / b,c,11:00"
    history = nc.read(folder({f"date=2024-03-0{day}/part-0.csv": rows for day in (1, 2)}))
    assert [str(time)[8:13] for time in history.times] == ["01T10", "01T11", "02T10", "02T11"]


@pytest.mark.parametrize("name", ["part-{}.csv", "day={}/part-0.csv", "edges_{}.csv"])
def test_parts_without_times_are_snapshots(folder, name):
    history = nc.read(folder({name.format(day): f"source,target / a,n{day}" for day in (1, 2)}))
    assert (history.kind, history.times.tolist()) == ("snapshots", [1, 2])


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx", "gexf"])
def test_zstandard_is_written_and_read(read, tmp_path, suffix):
    history = read(EDGES)
    nc.write(history, tmp_path / f"x.{suffix}.zst")
    packed = (tmp_path / f"x.{suffix}.zst").read_bytes()
    assert read(zstd.decompress(packed), f"x.{suffix}") == read(packed, "unnamed") == history
    with pytest.raises(nc.InputError, match="damaged or cut short"):
        read(packed[:-2], "cut.zst")


@pytest.mark.parametrize("pack", [bz2.compress, gzip.compress, zstd.compress])
def test_a_tiny_file_of_millions_of_rows_is_refused(read, pack):
    with pytest.raises(nc.TooLargeError, match="unpacks to more than the limit"):
        read(pack(b"1,a,b\n" * 100_000) * 420, "rows")


def test_a_tiny_parquet_file_of_millions_of_rows_is_refused(tmp_path):
    column = pl.zeros(6_000_000, pl.Int8, eager=True)
    pl.DataFrame(dict.fromkeys(["source", "target", "time"], column)).write_parquet(tmp_path / "x")
    with pytest.raises(nc.TooLargeError, match="18,000,000 cells"):
        nc.read(tmp_path / "x")
