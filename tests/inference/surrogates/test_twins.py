"""Twins keep a history's form and its mechanisms, and none of its pairs."""

import datetime as dt
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nechain as nc
from benchmarks import planted_events as planted
from nechain.inference.surrogates.null_models import NULL_MODELS


def pairs(history):
    return {*history.to_frame().drop_nulls("target").select("source", "target").rows()}


def with_classes(history):
    nodes = np.arange(60)
    return history.with_node_attributes(pl.DataFrame({"node": nodes, "class": nodes % 3}))


def share_within_classes(history):
    frame, classes = history.to_frame(), dict(history.node_attributes.rows())
    return (
        frame["source"].replace_strict(classes) == frame["target"].replace_strict(classes)
    ).mean()


def daily(seed=1, events=1500):
    """Contacts from 9:00 to 17:00 on six days."""
    rng = np.random.default_rng(seed)
    seconds = 86_400 * rng.integers(6, size=events) + rng.integers(9 * 3600, 17 * 3600, events)
    times = np.datetime64("2025-03-03", "ms") + seconds.astype("m8[s]")
    return planted.contacts(times, *rng.integers(30, size=(2, events)))


def sampled():
    rows = [
        (20 * step, *pair)
        for step, graph in enumerate(planted.switching(1, steps=80))
        for pair in graph.edges
    ]
    return planted.contacts(*np.array(rows).T, directed=False)


def spells(contacts=0):
    rng = np.random.default_rng(1)
    starts = rng.integers(10_000, size=600) / 10
    lengths = rng.integers(1, 200, 600) / 10 * (np.arange(600) >= contacts)
    edges = pl.DataFrame(rng.integers(30, size=(600, 2)), ["source", "target"]).with_columns(
        start=starts,
        end=(starts + lengths).round(1),
        weight=rng.integers(1, 4, 600) / 10,
        edge_type=rng.choice(["call", "visit"], 600),
    )
    return nc.from_spells(edges, directed=True, multigraph=True)


def events():
    chain = nc.ErdosRenyiChain(nc.Schedule.of_size(20, 0.4, 0.3), q=0.3)
    return chain.simulate(400, seed=1)


def bipartite():
    ends = np.random.default_rng(1).integers(20, size=(2, 600)) + np.array([[0], [100]])
    return planted.contacts(np.arange(600), *ends, directed=False)


KINDS = {
    "contacts": daily,
    "sampled": sampled,
    "snapshots": lambda: planted.switching(1, steps=60, directed=True),
    "spells": spells,
    "mixed": lambda: spells(contacts=200),
    "events": events,
    "bipartite": bipartite,
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_twin_has_the_form_of_its_original(kind):
    history = KINDS[kind]()
    twin = nc.surrogate(history, seed=1)
    for field in ("kind", "directed", "data_names", "sampling_interval", "start", "end"):
        assert getattr(twin, field) == getattr(history, field)
    assert {*twin.labels} == {*history.labels}
    assert twin.events == pytest.approx(history.events, rel=0.12)
    assert twin == nc.surrogate(history, seed=1) != nc.surrogate(history, seed=2)
    assert {*twin.to_frame()["event"]} - {"tick"} == {*history.to_frame()["event"]} - {"tick"}
    if history.edge_data is not None:
        assert {*twin.edge_data.rows()} == {*history.edge_data.rows()}
    if kind == "bipartite":
        assert all(source < 100 <= target for source, target in pairs(twin))


@pytest.mark.parametrize("kind", KINDS)
def test_a_twin_can_be_longer_and_larger_and_without_rhythm(kind):
    history = KINDS[kind]()
    span = 3 * (history.end - history.start)
    twin = nc.surrogate(history, span=span, nodes=2 * history.nodes, without="rhythm", seed=1)
    assert twin.nodes == 2 * history.nodes
    assert 0.9 < (twin.end - twin.start) / span <= 1
    assert twin.events == pytest.approx(6 * history.events, rel=0.3)
    # No row contradicts the state before it.
    options = {"kind": twin.kind, "directed": twin.directed, "multigraph": twin.multigraph}
    assert nc.History.from_frame(twin.to_frame(), strict=True, **options) == twin


def test_a_twin_can_be_shorter_and_smaller():
    twin = nc.surrogate(daily(), span="2d", nodes=15, seed=1)
    assert twin.nodes == 15
    assert twin.end - twin.start <= np.timedelta64(2, "D")
    assert twin.events == pytest.approx(1450 / 6, rel=0.25)


def test_the_rhythm_is_kept_unless_it_is_switched_off():
    def share_by_day(**options):
        times = nc.surrogate(daily(), seed=1, **options).to_frame()["time"]
        return times.dt.time().is_between(dt.time(9), dt.time(17)).mean()

    assert share_by_day() == share_by_day(span="20d") == 1
    assert share_by_day(without="rhythm") == pytest.approx(48 / 128, abs=0.06)


def test_no_pair_is_copied():
    history = planted.noise(1, nodes=150, events=3000)
    old, new = pairs(history), pairs(nc.surrogate(history, seed=1))
    # Pairs would meet this often by chance, with a little more for the shared degrees.
    assert len(old & new) / len(new) < len(old) / 150**2 + 0.05


PLANTED = {
    "nothing": lambda: planted.noise(1),
    "reciprocity": lambda: planted.answered(1),
    "closure": lambda: planted.closing(1),
    "groups": lambda: planted.classes(1),
    "attribute:class": lambda: with_classes(planted.classes(1)),
    "persistence": lambda: planted.switching(1, off=lambda age: 0.6 / np.maximum(age, 1) ** 0.7),
}


@pytest.mark.parametrize("mechanism", PLANTED)
def test_explaining_a_twin_recovers_what_made_it(mechanism):
    history = PLANTED[mechanism]()
    found = nc.explain(nc.surrogate(history, seed=1))
    assert {mechanism} - {"nothing"} <= {*found.present} <= {*nc.explain(history).present}
    if mechanism != "nothing":
        assert mechanism not in nc.explain(nc.surrogate(history, without=mechanism, seed=1)).present


def test_further_nodes_have_attributes_and_mix_by_them():
    history = with_classes(planted.classes(1))
    twin = nc.surrogate(history, nodes=150, seed=1)
    assert twin.nodes == twin.node_attributes["class"].count() == 150
    assert share_within_classes(twin) == pytest.approx(share_within_classes(history), abs=0.05)


def test_fresh_labels_take_their_attributes_along():
    history = with_classes(planted.classes(1)).rename("^", "person ")
    twin = nc.surrogate(history, relabel=True, seed=1)
    assert sorted(twin.labels) == list(range(1, 61))
    assert share_within_classes(twin) == pytest.approx(share_within_classes(history), abs=0.05)


def test_a_saved_model_brings_its_mechanisms_to_another_history(tmp_path):
    nc.explain(planted.answered(1)).save(tmp_path / "model.json")
    twin = nc.surrogate(planted.noise(1), model=tmp_path / "model.json", seed=1)
    assert "reciprocity" in nc.explain(twin).present
    with pytest.raises(nc.ModelError, match="directed pairs"):
        nc.surrogate(planted.noise(1, directed=False), model=tmp_path / "model.json")


def test_many_twins_do_not_depend_on_the_executor():
    class Pickling(ThreadPoolExecutor):
        def submit(self, work, item):
            return super().submit(*pickle.loads(pickle.dumps((work, item))))

    history = sampled()
    twins = list(nc.surrogates(history, 3, seed=1))
    with Pickling(2) as executor:
        assert list(nc.surrogates(history, 3, seed=1, executor=executor)) == twins
    assert twins[0] != twins[1] == nc.surrogate(history, seed=twins[1].seed)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"without": "homophily"}, "no mechanism 'homophily'; it has rhythm, activity"),
        ({"nodes": 1}, "from 2 up"),
        ({"nodes": 10**9}, "at most"),
        ({"span": "forever"}, "finite"),
        ({"span": "99999999d"}, "at most"),
        ({"model": 3}, "what `explain` returned"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(nc.NechainError, match=cause):
        nc.surrogate(planted.noise(1, events=200), **options)


def test_a_history_that_is_too_short_is_refused():
    with pytest.raises(nc.InputError, match="at least 30"):
        nc.surrogate(planted.noise(1, events=20))


def test_the_check_passes_a_twin_and_fails_a_shuffle():
    history = planted.answered(1)

    def verdicts(**options):
        check = nc.check_surrogates(history, nc.surrogates(history, 3, seed=1, **options))
        return dict(check.table.select("statistic", "agrees").rows()), check

    twins, check = verdicts()
    assert all(twins[name] for name in ("reciprocity", "degree, mean", "reach, mean"))
    assert not verdicts(method="rewired")[0]["reciprocity"]
    assert len(nc.plot_check(check).axes) == len(check.distances) == 8
    assert not any(nc.check_surrogates(history, history).distances.values())


def test_a_twin_of_a_hospital_ward_is_close_to_it(data):
    history = nc.read(data / "hospital_lyon_contacts.dat.gz")
    check = nc.check_surrogates(history, nc.surrogate(history, seed=1))
    assert np.mean([*check.distances.values()]) < 0.15


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_any_small_history_gives_valid_surrogates(seed):
    rng = np.random.default_rng(seed)
    count, nodes, steps = rng.integers(60, 200), rng.choice([3, 8, 300]), rng.choice([1, 2, 9, 500])
    kinds = [["contact"], ["add_edge"], ["add_edge", "remove_edge", "remove_node", "contact"]]
    frame = pl.DataFrame(
        {
            "time": rng.integers(steps, size=count) * rng.choice([1, 0.1, np.pi]),
            "event": rng.choice(kinds[seed % 3], count),
            "source": rng.integers(nodes, size=count),
            "target": rng.integers(nodes, size=count),
        }
    )
    form = {"kind": "events", "directed": seed % 2 == 0, "multigraph": nodes == 3}
    history = nc.History.from_frame(frame, **form)
    options = [{"method": name} for name in NULL_MODELS]
    if nc.temporal_statistics(history).pair_strengths.sum() >= 30:
        options += [
            {},
            {"nodes": 2},
            {
                "nodes": 40,
                "span": 2.5 * (history.end - history.start + 1) // 1,
                "without": ["rhythm", "activity"],
            },
        ]
    for each in options:
        made = nc.surrogate(history, seed=seed, **each)
        assert nc.History.from_frame(made.to_frame(), strict=True, **form) == made
        assert "nodes" in each or {*made.labels} == {
            *history.labels.gather(history.lifespans.nodes.source)
        }
