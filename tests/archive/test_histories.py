from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nechain as nc
from nechain.archive import decoding
from nechain.archive.blocks.block import Block
from nechain.archive.coders.structs import unpack_part
from tests.archive.golden.make import FOLDER
from tests.archive.samples import (
    CLOCKS,
    EVENTS,
    graphs,
    histories,
    random_frame,
    records_of,
    tags_of,
)

TINY = nc.ErdosRenyiChain(add=[0.4] * 7 + [0], remove=[0] + [0.4] * 7, q=0.7)


@settings(max_examples=60)
@given(histories(), st.sampled_from([None, 1, 9]), st.booleans())
def test_a_history_of_any_kind_comes_back(history, block_events, fast):
    back = nc.decompress(nc.compress(history, block_events=block_events, fast=fast, verify=False))
    assert back == history
    assert (back.times.dtype, back.multigraph) == (history.times.dtype, history.multigraph)
    assert sorted(back.labels) == sorted(history.labels)
    assert graphs(back) == graphs(history)


def test_changes_that_undo_each_other_keep_their_order():
    rows = [
        (1, "add_edge", "a", "b"),
        (2, "remove_edge", "a", "b"),
        (2, "add_node", "z", None),
        (2, "add_edge", "a", "b"),
        (2, "remove_node", "z", None),
    ]
    frame = pl.DataFrame(rows, ["time", "event", "source", "target"], orient="row")
    back = nc.decompress(nc.compress(nc.read(frame)))
    assert back.to_frame().filter(time=2).rows() == rows[1:]


def test_listing_the_edges_of_departing_nodes_is_nearly_free():
    simulated = TINY.simulate(2000, seed=1)
    rows, before = [], set()
    for time, graph in zip(simulated.times, simulated, strict=True):
        now = set(map(frozenset, graph.edges))
        rows += [(time, "remove_edge", *edge) for edge in before - now]
        before = now
    implicit = simulated.to_frame()
    listed = pl.DataFrame(rows, implicit.schema, orient="row")
    explicit = nc.read(pl.concat([listed, implicit]), directed=False)
    assert explicit.events > simulated.events + 1000
    archive = nc.compress(explicit, model=TINY)
    assert nc.decompress(archive) == explicit
    assert len(archive) < len(nc.compress(simulated)) + 10


def test_a_simulation_takes_its_score_under_its_own_chain():
    history = TINY.simulate(200_000, seed=2)
    archive = nc.compress(history)
    assert archive == nc.compress(history, model=TINY)
    assert 0 < len(archive) - TINY.score(history).total / 8 < 200
    back = nc.decompress(archive)
    assert back == history
    assert back.seed == 2


@pytest.mark.parametrize("start", [1, 100])
def test_a_simulation_that_has_lost_its_chain_is_given_one(start):
    chain = TINY if start == 1 else nc.ErdosRenyiChain(nc.Schedule.of_size(300, 0.4, 0.4), q=0.02)
    simulated = chain.simulate(8000, seed=4, start=start)
    history = nc.read(simulated.to_frame(), directed=False)
    archive = nc.compress(history, fast=True)
    assert nc.decompress(archive) == history
    assert len(archive) < len(nc.compress(simulated)) + 80


def test_a_guessed_chain_that_fails_gives_way_to_the_adaptive_model():
    events = ["add_node", *["add_node", "remove_node"] * 150]
    frame = pl.DataFrame({"time": range(301), "event": events, "source": [0] + [1] * 300})
    history = nc.History.from_frame(frame, kind="events", directed=False)
    assert nc.compress(history) == nc.compress(history, model=nc.Adaptive())


def test_a_chain_codes_many_blocks():
    history = TINY.simulate(3000, seed=3)
    archive = nc.compress(history, block_events=1000)
    assert tags_of(archive).count("B") > 3
    assert nc.decompress(archive) == history


def test_a_chain_that_cannot_make_the_history_is_refused():
    with pytest.raises(nc.ModelError, match="undirected graphs, but the history is of directed"):
        nc.compress(random_frame(1, 9), model=TINY)
    with pytest.raises(nc.ModelError, match="contacts"):
        nc.compress(random_frame(1, 9), model=TINY, directed=False)


@pytest.mark.parametrize("prefix", ["", "x", "0"])
def test_pairs_listed_one_way_cost_what_undirected_ones_do(prefix):
    frame = pl.read_csv(FOLDER / "rising.csv", schema_overrides={"source": str, "target": str})
    frame = frame.with_columns(source=prefix + pl.col("source"), target=prefix + pl.col("target"))
    history = nc.read(frame, directed=True)
    archive = nc.compress(history)
    assert nc.decompress(archive) == history
    assert 0 <= len(archive) - len(nc.compress(nc.read(frame, directed=False))) + 2 <= 5
    assert unpack_part(records_of(archive)[1].body, Block).rising


def test_zone_lifetime_and_interval_are_kept():
    times = pl.from_epoch(20 * pl.col("time")).dt.replace_time_zone("UTC")
    history = nc.read(random_frame(4, 50).with_columns(time=times), lifetime="1m")
    for given_history in (history, history.resample("2m")):
        back = nc.decompress(nc.compress(given_history))
        assert back.zoned
        assert back.lifetime == given_history.lifetime
        assert back.sampling_interval == given_history.sampling_interval


@pytest.mark.parametrize("clock", CLOCKS)
def test_the_holes_that_were_cut_out_of_a_history_are_remembered(clock):
    frame = random_frame(4, 300, steps=40, events=EVENTS)
    whole = nc.read(frame.with_columns(time=pl.Series(clock(frame["time"].to_numpy()))))
    history = whole.exclude(tuple(whole.times[[5, 8]]))
    archive = nc.compress(history, block_events=10, fast=True)
    assert nc.decompress(archive).resumptions == history.resumptions == (whole.times[9],)
    assert nc.read(archive, start=whole.times[30]).resumptions == ()


@pytest.mark.parametrize("events", [None, EVENTS])
def test_a_history_without_steps_comes_back(events):
    history = nc.read(random_frame(5, 9, events=events))[:-1]
    assert nc.decompress(nc.compress(history)) == history


def test_a_block_outweighs_the_graph_that_it_restates():
    edges = np.arange(1000)
    path = pl.DataFrame({"time": edges, "event": "add_edge", "source": edges, "target": edges + 1})
    assert tags_of(nc.compress(nc.read(path), block_events=10)) == "HBBB"


def test_bytes_depend_neither_on_the_executor_nor_on_the_order_of_contacts():
    frame = random_frame(6, 400, steps=60)
    archive = nc.compress(nc.read(frame), block_events=100)
    with ThreadPoolExecutor(1) as executor:
        again = nc.compress(nc.read(frame.reverse()), block_events=100, executor=executor)
    assert again == archive


@pytest.mark.parametrize("kind", ["contacts", "events", "snapshots"])
def test_a_time_range_decodes_only_its_blocks(kind, tmp_path, monkeypatch):
    events = EVENTS if kind == "events" else None
    frame = random_frame(7, 1500, nodes=3, steps=300, events=events)
    frame = frame.with_columns(time=2 * pl.col("time"))
    path = tmp_path / "any.name"
    blocks = nc.compress_file(frame, path, kind=kind, block_events=50).blocks
    decoded, decode = [], decoding.decode_block
    monkeypatch.setattr(decoding, "decode_block", lambda *a: decoded.append(1) or decode(*a))
    for start in range(-3, 590, 37):
        decoded.clear()
        chosen = {"start": start, "end": start + 9}
        assert nc.read(path, **chosen) == nc.read(frame, kind=kind, **chosen)
        assert len(decoded) <= 2 < blocks
    chosen = {"start": 300, "exclude": "100..299"}
    assert nc.read(path, **chosen) == nc.read(frame, kind=kind, **chosen)


def test_verification_catches_a_coder_that_goes_wrong(monkeypatch, tmp_path):
    monkeypatch.setattr("nechain.archive.blocks.labels.pack_permutation", lambda *arguments: b"")
    with pytest.raises(nc.NechainError, match="does not decode"):
        nc.compress_file(random_frame(8, 40), tmp_path / "x.nec")
    assert not list(tmp_path.iterdir())


def test_evenly_spaced_times_may_start_at_the_least_integers():
    history = nc.read([{"time": 1 - 2**63 + 1000 * i, "source": 1, "target": i} for i in range(3)])
    assert nc.decompress(nc.compress(history, fast=True)) == history
