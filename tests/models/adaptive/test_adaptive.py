"""Adaptive as users call it: settings, scores, queries and what comes next."""

import datetime as dt
import pickle

import msgspec
import numpy as np
import polars as pl
import pytest

import nechain as nc
from nechain.history.times import TimeGrid


def contacts(time, source, target, directed=False):
    frame = pl.DataFrame({"time": time, "source": source, "target": target})
    return nc.History.from_frame(frame, kind="contacts", directed=directed)


@pytest.fixture(scope="module")
def samples():
    """a-b is nearly always in contact, c-d often, and e-f seldom; every 20 s."""
    step, pair = np.nonzero(np.random.default_rng(1).random((600, 3)) < [0.97, 0.5, 0.05])
    step, pair = np.append(step, [600, 600]), np.append(pair, [0, 2])
    return contacts(7 + 20 * step, np.array(list("ace"))[pair], np.array(list("bdf"))[pair])


@pytest.fixture(scope="module")
def snapshots():
    """A ring that never changes, a chord that is up every other day, and a leaf that flickers."""
    random, rows = np.random.default_rng(2), []
    for day in range(201):
        edges = [(node, (node + 1) % 12) for node in range(12)] + [(0, 6)] * (day % 2 == 0)
        edges += [(3, 99)] * (day == 200 or random.random() < 0.5)
        rows += [(dt.date(2020, 1, 1) + dt.timedelta(day), *edge) for edge in edges]
    frame = pl.DataFrame(rows, schema=["time", "source", "target"], orient="row")
    return nc.from_snapshots(frame, directed=False)


def test_settings_are_inferred_and_survive_json(samples, snapshots):
    model = nc.Adaptive().settled(samples)
    assert (model.stream, model.grid, model.interval) == (
        "samples",
        TimeGrid("int64", None, 20, 7),
        1,
    )
    assert nc.Adaptive().settled(contacts([1, 5, 6], [1, 2, 3], [2, 3, 4])).stream == "messages"
    model = nc.Adaptive.fast(learn_until=dt.date(2020, 3, 1)).settled(snapshots)
    assert (model.stream, model.day, model.learn_until) == ("states", 1, "2020-03-01")
    assert msgspec.json.decode(msgspec.json.encode(model), type=nc.Adaptive) == model
    assert repr(nc.Adaptive.fast(interval=3)) == "Adaptive.fast(interval=3)"


@pytest.mark.parametrize(
    "settings",
    [
        {"stream": "rumours"},
        {"interval": 0},
        {"grid": TimeGrid(spacing=0)},
        {"grid": TimeGrid("object")},
        {"samples": msgspec.structs.replace(nc.Adaptive().samples, hidden=17)},
        {"states": msgspec.structs.replace(nc.Adaptive().states, census=10**9)},
        {"states": msgspec.structs.replace(nc.Adaptive().states, features=("luck",))},
    ],
)
def test_settings_past_their_limits_are_refused(settings, samples):
    with pytest.raises(nc.ModelError, match="invalid"):
        nc.Adaptive(**settings).score(samples)


def test_an_unsettled_model_has_no_process():
    with pytest.raises(nc.ModelError, match="settled"):
        nc.Adaptive().process(directed=True)


def test_a_score_adds_up(snapshots):
    score = nc.Adaptive().score(snapshots)
    assert len(score.bits) == len(snapshots.times) - 1 == score.to_frame().height
    events = score.events_frame()
    assert events.height == snapshots.events
    assert events["bits"].sum() == pytest.approx(score.total + score.start_bits, rel=1e-5)
    # Only the leaf is news: a bit a day.
    assert 0.9 < score.bits[100:].mean() < 1.5


def test_learn_until_changes_only_what_follows(samples):
    bits, frozen = (
        nc.Adaptive().score(samples).bits,
        nc.Adaptive(learn_until=1000).score(samples).bits,
    )
    early = samples.times[1:] <= 1000
    assert (bits[early] == frozen[early]).all()
    assert (bits[~early] != frozen[~early]).any()


@pytest.mark.parametrize("name", ["samples", "snapshots"])
@pytest.mark.parametrize("given_source", [True, False])
def test_score_pairs_sees_only_the_past(name, given_source, request):
    history = request.getfixturevalue(name)
    labels, time = history.labels.to_frame("source"), history.times[50]
    queries = labels.join(labels.rename({"source": "target"}), how="cross")
    queries = queries.with_columns(time=pl.Series(np.full(queries.height, time)))
    model = nc.Adaptive()
    whole = model.score_pairs(history, queries, given_source=given_source)
    past = model.score_pairs(history[:time], queries, given_source=given_source)
    np.testing.assert_array_equal(whole, past)
    assert np.isfinite(whole).all()


def test_queries_may_fall_between_steps_and_name_strangers(samples):
    queries = {
        "time": [2006.5, 2007.0, 2007.5, 2007.5],
        "source": ["a"] * 4,
        "target": list("bbbz"),
    }
    bits = nc.Adaptive().score_pairs(samples, queries)
    assert bits[0] == bits[1] != bits[2]
    assert bits[2] > -1 > bits[3] > -np.inf


@pytest.mark.parametrize(
    ("queries", "message"),
    [
        ({"time": [1], "source": ["a"]}, "column named target"),
        ({"time": [1, None], "source": ["a", "a"], "target": ["b", "b"]}, "query 2 has no time"),
        ({"time": [dt.date(2020, 1, 1)], "source": ["a"], "target": ["b"]}, "are dates"),
    ],
)
def test_bad_queries_are_refused(samples, queries, message):
    with pytest.raises(nc.InputError, match=message):
        nc.Adaptive().score_pairs(samples, queries)


def test_what_is_likely_to_go(snapshots):
    outlook = pickle.loads(pickle.dumps(nc.Adaptive().outlook(snapshots)))
    chord, leaf, other = outlook.departures(3).rows()
    assert chord[0] == "remove_edge"
    assert {chord[1], chord[2]} == {0, 6}
    assert leaf[:3] == ("remove_node", 99, None)
    assert chord[3] > 0.9 > 0.75 > leaf[3] > 0.25 > 0.05 > other[3]
    assert outlook.events(1).rows() == [chord]
    assert not set(outlook.partners(0, 20)["target"]) & {1, 11, 6}
    with pytest.raises(nc.InputError, match="no node 'x'"):
        outlook.partners("x")


def test_what_is_likely_among_samples(samples):
    outlook = nc.Adaptive().outlook(samples)
    assert outlook.events(2)["source"].to_list() == ["a", "c"]
    assert outlook.departures()["source"].to_list() == ["e", "a"]
    assert outlook.partners("c", 1)["target"].to_list() == ["d"]


def test_simulation_goes_on_in_the_same_way(samples, snapshots):
    future = nc.Adaptive().simulate(40, start=snapshots, seed=1)
    assert future == nc.Adaptive().simulate(40, start=snapshots, seed=future.seed)
    assert (future.start, len(future.times)) == (snapshots.end, 41)
    assert set(map(frozenset, future.at(future.start).edges)) == set(
        map(frozenset, snapshots.at(snapshots.end).edges)
    )
    assert not future.has_contacts
    assert 10 <= np.median(future.track("edges")) <= 15
    future = nc.Adaptive().outlook(samples).simulate(100, seed=1, whole=True)
    assert future[: samples.end + 1] == samples
    drawn = future[samples.end + 1 :].to_frame().filter(event="contact")
    assert (drawn["source"] != drawn["target"]).all()
    commonest = drawn.group_by("source", "target").len().top_k(2, by="len")
    assert set(commonest["source"] + commonest["target"]) == {"ab", "cd"}
