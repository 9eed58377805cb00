"""Tables that are compressed a block at a time."""

import polars as pl
import pytest

import nechain as nc
from nechain.archive import streaming
from tests.archive.samples import EVENTS, random_frame


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(streaming, "BATCH_BYTES", 700)
    monkeypatch.setattr(streaming, "LARGE_FILE_BYTES", 0)


@pytest.mark.parametrize("events", [None, EVENTS])
@pytest.mark.parametrize("topology_only", [False, True])
def test_a_table_in_order_streams(events, topology_only, small_batches, tmp_path, monkeypatch):
    path, frame = tmp_path / "in.csv", random_frame(3, 1200, steps=150, events=events)
    lines = frame.write_csv().splitlines(keepends=True)
    path.write_text("".join([*lines[:600], "# half\n", *lines[600:], "# done\n"]))
    expected = nc.read(path)
    monkeypatch.setattr("nechain.archive.compression.parsed", None)  # It is never read whole.
    result = nc.compress_file(
        path, tmp_path / "x.nec", block_events=100, topology_only=topology_only
    )
    assert result.blocks > 3
    assert result.events == expected.events
    nc.decompress_file(tmp_path / "x.nec", tmp_path / "out.csv")
    assert nc.read(tmp_path / "out.csv") == nc.decompress(tmp_path / "x.nec") == expected
    assert topology_only or (tmp_path / "out.csv").read_text() == path.read_text()


def test_disorder_restarts_a_file_and_stops_a_pipe(small_batches, tmp_path, monkeypatch):
    path, frame = tmp_path / "in.csv", random_frame(4, 600, steps=150)
    pl.concat([frame, frame[:1]]).write_csv(path)
    assert nc.decompress(nc.compress(path, block_events=100)) == nc.read(path)
    with path.open() as pipe:
        monkeypatch.setattr("sys.stdin", pipe)
        with pytest.raises(nc.InputError, match="row 602: its time is before"):
            nc.compress_file("-", tmp_path / "x.nec", block_events=100)
    assert list(tmp_path.iterdir()) == [path]
