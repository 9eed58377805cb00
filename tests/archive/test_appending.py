"""Appends: none is lost, and an archive's history equals that of its restored table."""

import multiprocessing
import os
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from filelock import FileLock
from hypothesis import given, settings
from hypothesis import strategies as st

import nechain as nc
from nechain.archive import appending
from tests.archive.golden.make import FOLDER
from tests.archive.samples import EVENTS, in_parts, random_frame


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
    with pytest.raises(nc.InputError, match="size would be lost"):
        nc.append(tmp_path / "x.nec", LATE.rename({"weight": "size"}))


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
    assert nc.read(archive) == nc.read(tmp_path / "both", topology_only=True, **options)


def contact_at(time):
    return pl.DataFrame({"time": [time], "source": ["a"], "target": ["b"]})


def test_an_append_waits_for_one_that_is_under_way(tmp_path, monkeypatch):
    path, link = tmp_path / "x.nec", tmp_path / "link.nec"
    nc.compress_file(contact_at(0), path, fast=True)
    link.symlink_to(path)
    inside, waiting = threading.Event(), threading.Event()

    class ObservedLock(FileLock):
        def __enter__(self):
            if inside.is_set():
                waiting.set()
            super().__enter__()
            if not inside.is_set():
                inside.set()
                assert waiting.wait(60)

    monkeypatch.setattr(appending, "FileLock", ObservedLock)
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(nc.append, path, contact_at(1))
        assert inside.wait(60)
        second = pool.submit(nc.append, link, contact_at(2))
    assert first.result().events == second.result().events == 1
    assert nc.decompress(path).times.tolist() == [0, 1, 2]
    assert sorted(tmp_path.iterdir()) == [link, path]


def append_in_step(path, offset, barrier):
    """The times that were accepted, of those offered at the same moments as another process's."""
    accepted = []
    for time in range(1 + offset, 61, 2):
        barrier.wait(120)
        try:
            nc.append(path, contact_at(time))
            accepted.append(time)
        except nc.InputError as error:
            if "must be later" not in str(error):
                raise
    return accepted


def test_every_append_that_succeeds_among_processes_is_there(tmp_path):
    path, context = tmp_path / "x.nec", multiprocessing.get_context("spawn")
    nc.compress_file(contact_at(0), path, fast=True)
    with context.Manager() as manager, ProcessPoolExecutor(2, context) as pool:
        odd, even = pool.map(append_in_step, [path] * 2, [0, 1], [manager.Barrier(2)] * 2)
    assert len(even) == 30
    assert nc.decompress(path).times.tolist() == sorted([0, *odd, *even])


def text_files(folder, header, *bodies):
    """A file for each body, and lastly one with them all."""
    paths = [folder / f"{number}.csv" for number in range(len(bodies) + 1)]
    for path, body in zip(paths, [*bodies, " ".join(bodies)], strict=True):
        path.write_text("\n".join([header, *body.split(), ""]))
    return paths


@pytest.mark.parametrize("topology_only", [False, True])
@pytest.mark.parametrize("block_events", [None, 1])
@pytest.mark.parametrize(
    ("early", "late", "directed", "edges"),
    [
        ("a,b,1, b,c,2,3", "a,b,5,6", True, 1),
        ("x,y,1,2 y,z,1, z,w,2,", "z,y,4,5 x,y,4, w,z,6,7 z,y,8,9", False, 3),
    ],
)
def test_a_spell_without_an_end_absorbs_later_ones(
    early, late, directed, edges, topology_only, block_events, tmp_path
):
    first, second, both = text_files(tmp_path, "source,target,start,end", early, late)
    path, options = (
        tmp_path / "x.nec",
        {"topology_only": topology_only, "block_events": block_events},
    )
    nc.compress_file(first, path, directed=directed, fast=True, **options)
    nc.append(path, second, **options)
    history = nc.decompress(path)
    assert history == nc.read(both, directed=directed)
    assert history.at(history.end).number_of_edges() == edges


def test_a_spell_without_a_start_would_change_the_past(tmp_path):
    first, second, _ = text_files(tmp_path, "source,target,start,end", "a,b,1,2", "c,d,,6")
    nc.compress_file(first, tmp_path / "x.nec", fast=True)
    with pytest.raises(nc.InputError, match="row 2: an empty start"):
        nc.append(tmp_path / "x.nec", second)


@pytest.mark.parametrize("block_events", [None, 1])
@pytest.mark.parametrize(
    ("header", "early", "late", "option", "flag"),
    [
        (
            "user_id,item_id,time",
            "1,5,1 2,6,2",
            "5,1,3 6,6,4",
            {"bipartite": False},
            "--no-bipartite",
        ),
        (
            "source,target,snapshot",
            "a,b,1 b,a,1 b,c,2 c,b,2",
            "a,c,3",
            {"directed": False},
            "--undirected",
        ),
    ],
)
def test_rows_that_change_the_reading_of_the_table_need_an_option(
    header, early, late, option, flag, block_events, tmp_path, cli
):
    first, second, both = text_files(tmp_path, header, early, late)
    path = tmp_path / "x.nec"
    nc.compress_file(first, path, fast=True, block_events=block_events)
    before = path.read_bytes()
    with pytest.raises(nc.InputError, match=flag):
        nc.append(path, second, block_events=block_events)
    assert path.read_bytes() == before
    assert cli("compress", second, "-o", path, "--append", flag).status == 0
    assert nc.decompress(path) == nc.read(both, **option) != nc.read(both)
    # An option that was given at the start holds for all appends.
    nc.compress_file(first, path, fast=True, overwrite=True, **option)
    nc.append(path, second)
    assert nc.decompress(path) == nc.read(both, **option)


@pytest.mark.parametrize(
    "option", [{"columns": "time,target,source,_"}, {"bipartite": True}, {"min_weight": 2}]
)
def test_rows_are_not_read_otherwise_than_the_table_that_they_join(option, tmp_path):
    header = "time,source,target,weight"
    first, second, _ = text_files(tmp_path, header, "1,a,b,1", "2,b,c,1 3,a,c,5")
    nc.compress_file(first, tmp_path / "x.nec", fast=True)
    with pytest.raises(nc.InputError, match="would mean something else"):
        nc.append(tmp_path / "x.nec", second, **option)


def test_sampled_contacts_that_turn_out_directed_need_an_option(tmp_path):
    path, back = tmp_path / "x.nec", tmp_path / "back.csv"
    nc.compress_file(FOLDER / "rising.csv", path, fast=True)
    assert not nc.read(path).directed
    last = pl.read_csv(FOLDER / "rising.csv")[-1:].with_columns(pl.col("time") + 20)
    last.with_columns(source="target", target="source").write_csv(back)
    with pytest.raises(nc.InputError, match=r"directed=True.*--undirected"):
        nc.append(path, back)
    assert nc.append(path, back, directed=False).events == 1


def test_a_word_among_numbered_ids_may_not_change_an_earlier_label(tmp_path):
    bodies = "1,1e+05,2 2,100000,3", "3,bob,ann"
    first, second, both = text_files(tmp_path, "time,source,target", *bodies)
    assert nc.read(first).nodes + 2 < nc.read(both).nodes
    nc.compress_file(first, tmp_path / "x.nec", fast=True)
    with pytest.raises(nc.InputError, match="changes its history; decompress"):
        nc.append(tmp_path / "x.nec", second)


def generated_table(kind, random, first_step):
    """Rows over the eight steps from `first_step`, under the names that imply their kind."""
    count = int(random.integers(1, 14))
    events = [*EVENTS, "contact"] if kind == "events" else None
    frame = random_frame(random.integers(10**6), count, nodes=4, steps=5, events=events)
    frame = frame.with_columns(pl.col("time") + first_step)
    if kind == "spells":
        lengths = pl.Series(random.integers(0, 5, count))
        ends = (frame["time"] + lengths).set(lengths == 4, None)
        return frame.rename({"time": "start"}).with_columns(end=ends)
    if kind == "bipartite":
        frame = frame.with_columns(pl.col("target") + int(random.choice([0, 10])))
        return frame.rename({"source": "user_id", "target": "item_id"})
    if kind == "snapshots" and random.random() < 0.5:
        mirrored = frame.with_columns(source="target", target="source")
        frame = pl.concat([frame, mirrored])
    return frame.rename({"time": "snapshot"}) if kind == "snapshots" else frame


EXAMPLES = int(os.environ.get("NECHAIN_FUZZ", "10"))
WRITERS = {"csv": "write_csv", "jsonl": "write_ndjson", "parquet": "write_parquet"}


@pytest.mark.parametrize("kind", ["contacts", "spells", "events", "snapshots", "bipartite"])
def test_after_any_appends_the_history_is_that_of_the_restored_table(kind, tmp_path_factory):
    accepted = []

    @settings(max_examples=EXAMPLES)
    @given(
        st.integers(0, 10**6),
        st.fixed_dictionaries(
            {}, optional={"directed": st.booleans(), "multigraph": st.booleans()}
        ),
        st.sampled_from([None, 1, 6]),
        st.sampled_from(list(WRITERS)),
    )
    def check(seed, options, block_events, suffix):
        folder, random = tmp_path_factory.mktemp("append"), np.random.default_rng(seed)
        archive, part, restored = (
            folder / name for name in ("x.nec", f"in.{suffix}", f"out.{suffix}")
        )
        rows = 0
        for number in range(4):
            frame = generated_table(kind, random, 8 * number)
            getattr(frame, WRITERS[suffix])(part)
            before = archive.read_bytes() if rows else None
            try:
                if rows:
                    nc.append(archive, part, block_events=block_events, fast=True)
                    accepted.append(seed)
                else:
                    nc.compress_file(part, archive, block_events=block_events, fast=True, **options)
            except nc.InputError:
                assert (archive.read_bytes() if archive.exists() else None) == before
                continue
            rows += len(frame)
            nc.decompress_file(archive, restored, overwrite=True)
            assert nc.decompress(archive) == nc.read(restored, **options)
            assert len(nc.decompress_table(archive)) == rows

    check()
    # Refusing everything would keep the rule too.
    assert len(accepted) >= EXAMPLES
