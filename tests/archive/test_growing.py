"""Histories that arrive in parts: appended, streamed, or sent live."""

import io

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nechain as nc
from nechain.archive import appending, streaming
from tests.archive.samples import EVENTS, frames, graphs, random_frame, tags_of


def in_parts(frame, count):
    """The rows cut between steps."""
    rank = pl.col("time").rank("dense") - 1
    numbered = frame.with_columns(part=count * rank // (rank.max() + 1))
    return numbered.partition_by("part", include_key=False)


@pytest.mark.parametrize("kind", ["contacts", "events", "snapshots"])
@pytest.mark.parametrize("topology_only", [False, True])
@pytest.mark.parametrize("block_events", [None, 8])
def test_appending_gives_what_compressing_it_all_would(kind, topology_only, block_events, tmp_path):
    frame = random_frame(1, 150, steps=30, events=EVENTS if kind == "events" else None)
    path, (first, *later) = tmp_path / "x.nec", in_parts(frame, 4)
    options = {"topology_only": topology_only, "block_events": block_events}
    nc.compress_file(first, path, kind=kind, directed=False, fast=True, **options)
    for part in later:
        nc.append(path, part, **options)
    assert nc.decompress(path) == nc.read(frame, kind=kind, directed=False)
    assert topology_only or nc.decompress_table(path).equals(frame)
    if block_events is None:
        whole = nc.compress(frame, kind=kind, directed=False, fast=True, **options)
        assert path.read_bytes() == whole


def test_one_snapshot_file_can_be_appended(tmp_path):
    folder, path = tmp_path / "days", tmp_path / "days.nec"
    folder.mkdir()
    (folder / "net-2024-01-01.txt").write_text("a b\nb c\n")
    (folder / "net-2024-01-02.txt").write_text("a b\nc d\n")
    nc.compress_file(folder, path)
    (folder / "net-2024-01-05.txt").write_text("d e\na b\n")
    assert nc.append(path, folder / "net-2024-01-05.txt").events == 3
    assert nc.read(path) == nc.read(folder)


EARLY = random_frame(2, 30).with_columns(weight=1)
LATE = EARLY.with_columns(pl.col("time") + 100)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (EARLY, {}, "must be later than the archive's end"),
        (LATE.with_columns(more=2), {}, "same columns"),
        (LATE, {"topology_only": True}, "same columns"),
        (LATE, {"directed": False}, "undirected contacts.*but the archive holds directed"),
        (LATE, {"every": 5}, "reshaped"),
    ],
)
def test_what_does_not_follow_is_refused(source, options, message, tmp_path):
    path = tmp_path / "x.nec"
    nc.compress_file(EARLY, path)
    before = path.read_bytes()
    with pytest.raises(nc.InputError, match=message):
        nc.append(path, source, **options)
    assert path.read_bytes() == before


def test_appending_never_drops_a_column_unasked(tmp_path):
    nc.compress_file(EARLY, tmp_path / "x.nec", topology_only=True)
    with pytest.raises(nc.InputError, match="weight would be lost"):
        nc.append(tmp_path / "x.nec", LATE)


def test_a_failure_while_appending_loses_nothing(tmp_path, monkeypatch):
    path = tmp_path / "x.nec"
    nc.compress_file(EARLY, path)
    before, encode = path.read_bytes(), appending.encode_segments

    def interrupted(*arguments):
        yield next(encode(*arguments))
        assert path.read_bytes() == before  # As a kill at this moment would leave it.
        raise KeyboardInterrupt

    monkeypatch.setattr(appending, "encode_segments", interrupted)
    with pytest.raises(KeyboardInterrupt):
        nc.append(path, LATE)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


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


@settings(max_examples=25)
@given(st.sampled_from(["contacts", "events"]), st.booleans(), st.integers(1, 12), st.data())
def test_each_frame_decodes_on_arrival(kind, directed, count, data):
    frame = data.draw(frames(kind))
    expected = nc.read(frame, kind=kind, directed=directed)
    encoder = nc.Encoder(kind=kind, directed=directed, model=nc.Adaptive.fast())
    decoder, sent, received = nc.Decoder(), [], []
    for part in in_parts(frame, count):
        sent.append(encoder.encode(part))
        received.append(decoder.decode(sent[-1]))
        assert received[-1]["time"].unique().sort().equals(part["time"].unique().sort())
    sent.append(encoder.close())
    assert decoder.decode(sent[-1]).is_empty()
    assert decoder.finished
    arrived = nc.read(pl.concat(received), kind=kind, directed=directed, strict=True)
    assert arrived == expected == nc.decompress(b"".join(sent))
    assert graphs(arrived) == graphs(expected)


def test_the_model_goes_on_from_frame_to_frame():
    pairs, encoder = random_frame(5, 40, nodes=500, steps=1), nc.Encoder()
    sent = [encoder.encode(pairs.with_columns(time=60 * minute)) for minute in range(60)]
    assert len(sent[-1]) < len(sent[0]) / 4
    archive = b"".join([*sent, encoder.close()])
    assert tags_of(archive) == "HBB" + "F" * 58
    assert len(list(nc.Decoder().read(io.BytesIO(archive)))) == 60


def test_a_damaged_or_missing_frame_is_noticed_and_can_be_sent_again():
    encoder, decoder = nc.Encoder(), nc.Decoder()
    first, second, third = map(encoder.encode, in_parts(random_frame(6, 30), 3))
    decoder.decode(first)
    for wrong in (third, first, second[:-1], second[:5] + bytes([second[5] ^ 1]) + second[6:]):
        with pytest.raises(nc.ArchiveError):
            decoder.decode(wrong)
    assert len(decoder.decode(second + third)) == 30 - len(in_parts(random_frame(6, 30), 3)[0])


def test_an_encoder_refuses_what_goes_back_in_time_and_goes_on():
    encoder = nc.Encoder()
    sent = encoder.encode(EARLY)
    with pytest.raises(nc.InputError, match="in order"):
        encoder.encode(EARLY)
    sent += encoder.encode(LATE) + encoder.close()
    assert nc.decompress(sent) == nc.read(pl.concat([EARLY, LATE]))
    with pytest.raises(nc.InputError, match="closed"):
        encoder.encode(LATE)
    assert nc.decompress(nc.Encoder().close()).events == 0


@pytest.mark.parametrize(
    "options",
    [
        {"bipartite": True},
        {"columns": "time,target,source,_"},
        {"min_weight": 2},
        {"time_format": "%d%m%Y"},
    ],
)
def test_an_archive_without_its_table_reads_an_addition_as_it_read_its_source(options, tmp_path):
    first, second = "01022024,1,2,5\n01022024,2,3,1\n", "02022024,2,1,5\n03022024,1,3,1\n"
    for name, rows in {"first": first, "second": second, "both": first + second}.items():
        (tmp_path / name).write_text("time,source,target,weight\n" + rows)
    archive = tmp_path / "both.nec"
    nc.compress_file(tmp_path / "first", archive, topology_only=True, **options)
    nc.append(archive, tmp_path / "second", topology_only=True)
    assert nc.read(archive) == nc.read(tmp_path / "both", **options)
