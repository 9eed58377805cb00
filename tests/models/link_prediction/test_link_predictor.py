"""What a link prediction may depend on, and what it must add up to."""

import datetime as dt
import pickle

import numpy as np
import polars as pl
import pytest

import nechain as nc

MODEL = nc.Adaptive()


def random_rows(seed, count=700, nodes=30, start=0):
    """Contacts with ties in time, loops, repeats, weights and types."""
    rng = np.random.default_rng(seed)
    source, target = (nodes * rng.random((2, count)) ** 2).astype(int)
    return pl.DataFrame(
        {
            "time": start + np.cumsum(rng.choice([0, 0, 1, 50, 4000], count)),
            "source": source,
            "target": target,
            "weight": rng.normal(size=count),
            "edge_type": rng.choice(["to", "cc", "bcc"], count),
        }
    )


def contacts(rows, directed=True):
    return nc.History.from_frame(rows, kind="contacts", directed=directed)


def with_attributes(history):
    nodes = np.arange(2000)
    table = {"node": nodes, "team": (nodes % 7).astype(str), "age": 20 + nodes % 41 / 2}
    return history.with_node_attributes(pl.DataFrame(table))


def all_pairs(time, nodes):
    ends = pl.DataFrame({"source": nodes}).join(pl.DataFrame({"target": nodes}), how="cross")
    return ends.sort("source", "target").with_columns(time=pl.lit(time))


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("given_source", [True, False])
def test_nothing_at_or_after_a_querys_time_changes_its_score(directed, given_source):
    rows = random_rows(1, nodes=900)
    times = rows["time"].unique().sort()

    def scores(rows, queries):
        history = with_attributes(contacts(rows, directed))
        return MODEL.score_pairs(history, queries, given_source=given_source)

    for time in times[[1, 2, -5]]:
        queries = pl.concat(
            [rows.filter(pl.col("time") <= time).tail(40), all_pairs(time, [0, 5, 890, 1999])],
            how="diagonal_relaxed",
        )
        past, other = rows.filter(pl.col("time") < time), random_rows(2, 50, 2000, start=time)
        other = other.with_columns(edge_type=pl.lit("another"), weight=1e6)
        expected = scores(rows, queries)
        assert np.isfinite(expected).all()
        for changed in (past, pl.concat([past, other])):
            np.testing.assert_array_equal(scores(changed, queries), expected)


def test_types_that_come_only_later_change_nothing():
    rows = random_rows(1)
    past, later = rows.head(600).drop("edge_type", "weight"), random_rows(2, 20, start=10**7)
    queries = rows.head(600)
    np.testing.assert_array_equal(
        MODEL.score_pairs(contacts(pl.concat([past, later], how="diagonal")), queries),
        MODEL.score_pairs(contacts(past), queries),
    )


def test_the_step_just_before_does_change_it():
    rows = random_rows(1)
    query = rows.tail(1).with_columns(pl.col("time") + 1)
    assert MODEL.score_pairs(contacts(rows), query) != MODEL.score_pairs(contacts(rows[:-1]), query)


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("build", [contacts, nc.from_snapshots])
def test_the_order_of_simultaneous_rows_changes_nothing(directed, build):
    rows = random_rows(3, nodes=600).with_columns(pl.col("time") // 40_000)
    rows = (
        rows
        if build is contacts
        else rows.unique(["time", "source", "target"]).filter(pl.col("source") < pl.col("target"))
    )
    shuffled = rows.sample(fraction=1, shuffle=True, seed=1)
    if not directed:
        shuffled = shuffled.with_columns(source="target", target="source")
    first, second = (
        MODEL.score_pairs(with_attributes(build(each, directed=directed)), rows, given_source=False)
        for each in (rows, shuffled)
    )
    np.testing.assert_array_equal(first, second)


def test_the_unit_and_origin_of_time_change_nothing():
    rows = random_rows(4).with_columns(pl.col("time") // 30_000)
    day = pl.col("time")
    forms = [day * 7 - 1000, day / 4, day * 86_400 + 1_600_000_123, (day + 18_000).cast(pl.Date)]
    expected = MODEL.score_pairs(contacts(rows), rows, given_source=False)
    for form in forms:
        changed = rows.with_columns(form)
        found = MODEL.score_pairs(contacts(changed), changed, given_source=False)
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("directed", [True, False])
def test_a_kept_predictor_answers_as_one_pass_does(directed):
    rows = random_rows(5, nodes=900)
    history, (first, second) = contacts(rows, directed), rows["time"][[200, 500]]
    queries = rows.filter(pl.col("time") >= second).sample(fraction=1, shuffle=True, seed=1)
    expected = MODEL.score_pairs(history, queries, given_source=False)
    np.testing.assert_array_equal(
        MODEL.score_pairs(history, queries[::7], given_source=False), expected[::7]
    )

    def piece(start, stop):
        return contacts(rows.filter(pl.col("time").is_between(start, stop, "left")), directed)

    kept = MODEL.link_predictor(piece(-1, first))
    kept.score_targets(queries)
    kept = pickle.loads(pickle.dumps(kept))
    kept.feed(piece(first, second))
    found = kept.score_pairs(queries, given_source=False, feeding=piece(second, 10**9))
    np.testing.assert_array_equal(found, expected)
    later = queries.with_columns(time=history.end + 5)
    assert kept.labels.equals(history.labels)
    np.testing.assert_array_equal(kept.score_targets(later), MODEL.score_targets(history, later))
    with pytest.raises(nc.InputError, match="only for later times"):
        kept.score_pairs(rows.tail(1))
    with pytest.raises(nc.InputError, match="already read up to"):
        kept.feed(piece(second, 10**9))


def test_a_kept_predictor_follows_a_graph_across_pieces():
    chain = nc.ErdosRenyiChain(nc.Schedule.of_size(30, 0.4, 0.3), q=0.2)
    history = chain.simulate(300, seed=1)
    kept = MODEL.link_predictor(history[:100])
    kept.feed(history[100:200])
    kept.feed(history[200:])
    queries = all_pairs(301, list(history.at(300)))
    np.testing.assert_array_equal(kept.score_pairs(queries), MODEL.score_pairs(history, queries))


@pytest.mark.parametrize("nodes", [30, 330])
@pytest.mark.parametrize("directed", [True, False])
def test_probabilities_sum_to_one(nodes, directed):
    # Every node is in three links or more, so one unseen label takes all of P(new).
    ring = pl.DataFrame({"time": np.arange(2 * nodes) - 10**4}).with_columns(
        source=pl.col("time") % nodes, target=(pl.col("time") + 1) % nodes
    )
    rows = pl.concat([ring, random_rows(6, nodes=nodes)], how="diagonal")
    history = with_attributes(contacts(rows, directed))
    queries = all_pairs(history.end + 9, list(range(nodes + 1)))
    given = 2 ** MODEL.score_pairs(history, queries).reshape(nodes + 1, -1)
    assert given.sum(axis=1) == pytest.approx(1, abs=1e-5)
    joint = 2 ** MODEL.score_pairs(history, queries, given_source=False).reshape(nodes + 1, -1)
    if not directed:
        assert joint == pytest.approx(joint.T)
        joint = np.triu(joint)
    assert joint.sum() == pytest.approx(1, abs=1e-5)


def test_among_very_many_nodes_they_nearly_do():
    nodes = 34_000
    ring = pl.DataFrame({"source": np.arange(2 * nodes) % nodes}).with_columns(
        time=pl.int_range(2 * nodes) // nodes, target=(pl.col("source") + 1) % nodes
    )
    # Untrained, the model leaves a good share to the nodes that are not candidates.
    kept = nc.Adaptive(learn_until=-1).link_predictor(contacts(ring))
    queries = pl.DataFrame({"target": kept.labels}).with_columns(time=2, source=0)
    table = kept.score_targets(queries.head(1))
    np.testing.assert_array_equal(table[0], kept.score_pairs(queries))
    new = kept.score_pairs({"time": [2], "source": [0], "target": [-1]})
    assert np.exp2(table, dtype=float).sum() + 2 ** new[0] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("directed", [True, False])
def test_unseen_nodes_share_the_rest_by_chaos_estimate(directed):
    rows = random_rows(8, nodes=600).select("time", "source", "target").unique().sort("time")
    rows = rows.filter(pl.col("source") < pl.col("target"))
    counts = np.bincount(rows.select("source", "target").to_numpy().ravel())
    once, twice = (counts == 1).sum(), (counts == 2).sum()
    queries = pl.DataFrame({"target": [*np.flatnonzero(counts), 999]})
    queries = queries.with_columns(time=rows["time"][-1] + 1, source=0)
    *known, unseen = 2 ** MODEL.score_pairs(contacts(rows, directed), queries)
    estimate = 1 + once * (once - 1) / (2 * twice + 2)
    assert 1 < estimate < len(known)
    assert (1 - sum(known)) / unseen == pytest.approx(estimate, rel=1e-3)


def test_all_targets_and_the_top_ones_are_scored_as_pairs_are():
    rows = random_rows(9, nodes=900)
    history, queries = contacts(rows), rows[[699, 0, 300, 650, 650, 20]].drop("target")
    table = MODEL.score_targets(history, queries)
    pairs = queries.join(
        history.labels.to_frame("target"), how="cross", maintain_order="left_right"
    )
    np.testing.assert_array_equal(table.ravel(), MODEL.score_pairs(history, pairs))
    top = MODEL.top_targets(history, queries, 5)
    for index, time in enumerate(queries["time"]):
        past = rows.filter(pl.col("time") < time)
        is_seen = history.labels.is_in([*past["source"], *past["target"]]).to_numpy()
        expected = np.sort(table[index, is_seen])[::-1][:5]
        found = top.filter(query=index)
        assert np.log2(found["probability"].to_numpy()) == pytest.approx(expected)
        columns = [history.labels.index_of(label) for label in found["target"]]
        np.testing.assert_array_equal(table[index, columns], expected)
    assert MODEL.score_targets(history, queries.clear()).shape == (0, history.nodes)


def test_learning_stops_but_counting_goes_on():
    rows = random_rows(10)
    rows = pl.concat([rows.with_columns(pl.col("time") * 2 + again) for again in (0, 1)]).sort(
        "time"
    )
    history, until = contacts(rows), rows["time"][800]
    frozen = nc.Adaptive(learn_until=until)
    is_same = frozen.score_pairs(history, rows) == MODEL.score_pairs(history, rows)
    is_early = (rows["time"] <= rows.filter(pl.col("time") > until)["time"][0]).to_numpy()
    assert is_same[is_early].all()
    assert is_same[~is_early].mean() < 0.1
    later = pl.DataFrame({"time": history.end + np.arange(1, 30)}).with_columns(
        source=29, target=28
    )
    longer = contacts(pl.concat([rows, later], how="diagonal_relaxed"))
    first, *_, last = frozen.score_pairs(longer, later)
    assert last > first + 1


@pytest.mark.parametrize("directed", [True, False])
def test_the_likeliest_events_are_those_of_a_full_search(directed):
    history = contacts(random_rows(11).select("time", "source", "target"), directed)
    queries = all_pairs(history.end + 1, history.labels.to_list())
    queries = queries if directed else queries.filter(pl.col("source") <= pl.col("target"))
    expected = np.sort(2 ** MODEL.score_pairs(history, queries, given_source=False))[::-1][:12]
    found = MODEL.outlook(history).events(12)
    assert found["probability"].to_numpy() == pytest.approx(expected, rel=1e-5)
    again = MODEL.score_pairs(history, found.with_columns(time=history.end + 1), given_source=False)
    assert 2**again == pytest.approx(expected, rel=1e-5)


def test_extreme_times_and_weights_give_finite_scores():
    rows = random_rows(12, 200).with_columns(pl.col("weight") * 1e300)
    rising = pl.int_range(200)
    for times in (10.0 ** (3 * rising - 300), (rising - 100) * (2**63 // 101)):
        changed = rows.with_columns(time=times)
        assert np.isfinite(MODEL.score_pairs(contacts(changed), changed, given_source=False)).all()


def test_a_history_without_links_knows_only_new_nodes():
    frame = pl.DataFrame({"time": [dt.date(2020, 1, 1)], "event": "add_node", "source": "a"})
    history = nc.History.from_frame(frame, kind="events", directed=False)
    queries = {"time": ["2020-02-01"], "source": ["a"]}
    assert MODEL.score_targets(history, queries).tolist() == [[0.0]]
    assert MODEL.top_targets(history, queries).is_empty()
