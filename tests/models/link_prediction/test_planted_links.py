"""The link predictor finds each kind of planted regularity, and none in noise."""

import numpy as np
import polars as pl

import nechain as nc


def stream(source, target, **columns):
    ends = {"time": np.arange(len(source)), "source": source, "target": target}
    return pl.DataFrame(ends | columns)


def contacts(rows):
    return nc.History.from_frame(rows, kind="contacts", directed=True)


def mean_bits(history, queries):
    return -nc.Adaptive().score_pairs(history, queries).mean()


def test_noise_costs_its_entropy():
    rows = stream(*np.random.default_rng(1).integers(512, size=(2, 8000)))
    assert 8.98 < mean_bits(contacts(rows), rows.tail(2000)) < 9.2


def test_replies():
    pairs = np.random.default_rng(2).integers(500, size=(2000, 2))
    rows = stream(*np.hstack([pairs, pairs[:, ::-1]]).reshape(-1, 2).T)
    assert (
        np.median(nc.Adaptive().score_pairs(contacts(rows), rows[-999::2], given_source=False))
        > -0.5
    )


def test_types():
    rng = np.random.default_rng(3)
    source, kind = rng.integers(40, size=4000), rng.integers(8, size=4000)
    rows = stream(source, rng.integers(200, size=(40, 8))[source, kind], edge_type=kind)
    history, queries = contacts(rows), rows.tail(500)
    # Without its type, a target is one of eight.
    assert mean_bits(history, queries) < 0.2
    assert 2.8 < mean_bits(history, queries.drop("edge_type")) < 3.6


def test_weights():
    # Each source writes to two strangers at once, and then again to the one with the heavy link.
    rng = np.random.default_rng(4)
    source, heavy, light = rng.integers(200, size=(3, 1500))
    rows = pl.concat(
        stream(source, target, weight=np.full(1500, weight)).with_columns(pl.col("time") * 2 + lag)
        for target, weight, lag in ((heavy, 9.0, 0), (light, 1.0, 0), (heavy, 1.0, 1))
    )
    queries = rows.tail(300)
    assert (
        mean_bits(contacts(rows), queries) < 0.5 < mean_bits(contacts(rows.drop("weight")), queries)
    )


def within_groups(seed, nodes, groups, count):
    rng = np.random.default_rng(seed)
    source, member = rng.integers(nodes, size=count), rng.integers(nodes // groups, size=count)
    return stream(source, member * groups + source % groups)


def test_attributes():
    rows = within_groups(5, 1024, 16, 5000)
    teams = pl.DataFrame({"node": np.arange(1024), "team": (np.arange(1024) % 16).astype(str)})
    history, queries = contacts(rows), rows.tail(500)
    # A team has 64 members, which is 6 bits.
    assert (
        mean_bits(history.with_node_attributes(teams), queries)
        < 6.4
        < 7
        < mean_bits(history, queries)
    )


def test_groups_that_are_not_given():
    rows = within_groups(6, 512, 4, 8000)
    is_new = pl.struct("source", "target").is_first_distinct()
    # Knowing the groups would save 2 of the 9 bits.
    assert mean_bits(contacts(rows), rows.filter(is_new).tail(500)) < 7.7


def test_an_edge_that_is_up_is_not_added_again():
    rng, up, rows = np.random.default_rng(7), set(), []
    for time in range(3000):
        pair = (int(rng.integers(10)), int(rng.integers(10, 26)))
        rows.append((time, "remove_edge" if pair in up else "add_edge", *pair))
        up ^= {pair}
    frame = pl.DataFrame(rows, ["time", "event", "source", "target"], orient="row")
    history = nc.History.from_frame(frame, kind="events", directed=True)
    queries = pl.DataFrame(list(up), ["source", "target"], orient="row").with_columns(time=3000)
    assert (2 ** nc.Adaptive().score_pairs(history, queries)).sum() / 10 < 0.05
