import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nechain as nc
from nechain.inference.forecasting.block_bootstrap import bootstrap_paths
from tests.inference.anomalies import streams

SMALL = nc.ErdosRenyiChain(add=[0.5, 0.3, 0], remove=[0, 0.3, 0.4], q=0.8)
SIZES = np.array([[0.5, 0.5, 0], [0.3, 0.4, 0.3], [0, 0.4, 0.6]])


class Pickling(ThreadPoolExecutor):
    def submit(self, work, item):
        return super().submit(pickle.loads(pickle.dumps(work)), item)


def test_sizes_follow_the_powers_of_the_transition_matrix():
    made = nc.forecast(SMALL.simulate(0, start=3, seed=1), steps=3, model=SMALL, runs=400, seed=1)
    for step, sizes in enumerate(made.samples["nodes"].T):
        exact = np.linalg.matrix_power(SIZES, step)[2]
        shares = np.bincount(sizes.astype(int), minlength=4)[1:] / 400
        assert (abs(shares - exact) <= 4 * np.sqrt(exact * (1 - exact) / 400)).all()
    assert made["nodes"]["time"].to_list() == [0, 1, 2, 3]


def test_an_interval_leaves_out_no_more_ranks_than_its_level_allows():
    history = streams.CHAIN.simulate(100, seed=1)
    made = nc.forecast(history, "edges", steps=30, model=streams.CHAIN, runs=39, seed=1)
    ordered, end = np.sort(made.samples["edges"][:, -1]), made["edges"].row(-1, named=True)
    assert (end["lower"], end["upper"]) == (ordered[1], ordered[-2])


@pytest.mark.parametrize("model", [None, streams.CHAIN], ids=["adaptive", "chain"])
def test_the_executor_changes_nothing(model):
    history = streams.CHAIN.simulate(100, seed=1)
    options = {"steps": 5, "model": model, "runs": 19, "seed": 2}
    with Pickling(1) as executor:
        apart = nc.forecast(history, executor=executor, **options).to_frame()
    assert apart.equals(nc.forecast(history, **options).to_frame())
    assert apart.filter(step=0)["median"].to_list() == [
        history.track(name)[-1] for name in ("nodes", "edges")
    ]


def test_a_forecast_until_a_date_lets_contacts_expire():
    frame = streams.messages(1, 1500).with_columns(pl.from_epoch("time"))
    history = streams.contacts(frame).with_lifetime("1h")
    until = history.end + np.timedelta64(3, "h")
    edges = nc.forecast(history, "edges", until=until, runs=19, seed=1)["edges"]
    assert edges["time"].to_numpy()[[0, -1]].tolist() == [history.end.item(), until.item()]
    assert edges["median"][-1] == pytest.approx(history.track("edges")[100:].mean(), rel=0.5)


def test_a_chains_next_events_match_its_laws():
    history = SMALL.simulate(0, start=2, seed=1)
    predictor = nc.predict(history, SMALL)
    probabilities = predictor.events(99).group_by("event").agg(pl.col("probability").sum())
    expected = {"add_node": 0.3, "add_edge": 0.3 * 0.8 * 2, "remove_node": 0.3}
    assert dict(probabilities.rows()) == pytest.approx(expected, abs=0.01)
    assert predictor.departures()["probability"].to_list() == pytest.approx([0.15] * 2, abs=0.005)
    assert predictor.partners(history.labels[0]).rows() == [(None, 1.0)]


def test_a_chain_remembers_ages_and_departed_nodes():
    rows = [(0, "add_node", "old"), (0, "add_node", "gone"), (1, "remove_node", "gone")]
    rows += [(time, "tick", None) for time in range(2, 10)] + [(10, "add_node", "young")]
    frame = pl.DataFrame(rows, ["time", "event", "source"], orient="row").with_columns(target=None)
    history = nc.History.from_frame(frame, kind="events", directed=False)
    schedule, links = nc.Schedule.of_size(9, 0.3, 0.5), nc.laws.Independent(0.5)
    chain = nc.Chain(schedule, links, nc.laws.Ageing(5.0), returning=0.5)
    probabilities = nc.predict(history, chain).events(99)
    for event, node in (("remove_node", "old"), ("remove_node", "young"), ("add_node", "gone")):
        after = pl.concat(
            [frame, frame[:1].with_columns(time=11, event=pl.lit(event), source=pl.lit(node))],
            how="vertical_relaxed",
        )
        bits = chain.score(nc.History.from_frame(after, kind="events", directed=False))
        exact = 2 ** -(bits.step[-1] + bits.node[-1])
        drawn = probabilities.filter(event=event, source=node)["probability"].item()
        assert drawn == pytest.approx(exact, abs=0.007)
    made = nc.forecast(history, "nodes", steps=5, model=chain, runs=19, seed=1)
    assert set(made.samples["nodes"][:, 0]) == {2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either a number of steps"),
        ({"steps": 0}, "from 1 up"),
        ({"steps": 10**9}, "at most"),
        ({"until": 10**12}, "at most"),
        ({"until": 2}, "past the history's end"),
        ({"steps": 1, "runs": 10}, "will not do"),
        ({"steps": 1, "model": nc.PhasedChain([SMALL, SMALL], changes=[50])}, "still to come"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(nc.NechainError, match=message):
        nc.forecast(SMALL.simulate(5, seed=1), **{"model": SMALL} | options)


def test_a_chain_s_history_is_forecast_by_a_fitted_chain_and_a_coarse_one_is_not():
    history = streams.CHAIN.simulate(1500, seed=2)
    for past, kind in ((history, nc.Chain), (history.resample(10), nc.Adaptive)):
        assert isinstance(nc.forecast(past, steps=1, runs=19).model, kind)


def test_a_predictor_of_another_history_is_refused():
    predictor = nc.predict(SMALL.simulate(5, seed=1), SMALL)
    with pytest.raises(nc.InputError, match="another history"):
        nc.forecast(SMALL.simulate(6, seed=1), steps=1, model=predictor)


@pytest.mark.parametrize(
    ("points", "by_time"), [([0, 1, 5], False), ([0, 7, 90], False), ([300, 309, 450], True)]
)
def test_the_bootstrap_carries_on_a_steady_growth_exactly(points, by_time):
    """A node arrives at every third unit of time. The longer ones are made of several blocks."""
    rows = {"time": range(0, 301, 3), "event": "add_node", "source": range(101), "target": None}
    history = nc.History.from_frame(pl.DataFrame(rows), kind="events", directed=False)
    points = np.array(points)
    paths = bootstrap_paths(history, {"size": len}, points, by_time=by_time, count=5, seed=1)[
        "size"
    ]
    assert paths.shape == (5, 3)
    # A block that ends between two steps may miss the second.
    missed = 101 + (points - points[0]) / (3 if by_time else 1) - paths
    assert ((missed >= 0) & (missed <= 3 * by_time)).all()


def test_half_of_the_adaptive_runs_repeat_past_changes_and_counts_stay_positive():
    """Thirty more nodes are there for about one step in four."""
    random = np.random.default_rng(1)
    sizes = 10 + 30 * (random.random(200) < 0.25)
    sizes[-1] = 10
    rows = [(time, node, node + 1) for time, size in enumerate(sizes) for node in range(size - 1)]
    history = nc.from_snapshots(pl.DataFrame(rows, ["time", "source", "target"], orient="row"))
    resampled = nc.forecast(history, "nodes", steps=3, runs=200, seed=1).samples["nodes"][100:]
    assert set(resampled[:, 0]) == {10}
    assert set(resampled[:, -1]) == {0, 10, 40}


@pytest.mark.parametrize("lifetime", ["forever", 600])
@pytest.mark.parametrize("multigraph", [False, True])
def test_runs_begin_with_all_of_the_past_that_their_graphs_need(lifetime, multigraph):
    history = nc.History.from_frame(
        streams.messages(1, 400), kind="contacts", directed=False, multigraph=multigraph
    ).with_lifetime(lifetime)
    outlook = nc.Adaptive().outlook(history)
    brief, whole = outlook.continuations().draw(30, 1), outlook.simulate(30, seed=1, whole=True)
    assert len(brief.times) < 60
    assert_frame_equal(brief.track_frame()[-31:], whole.track_frame()[-31:])


@pytest.mark.parametrize(
    ("what", "multigraph", "highest"),
    [
        ("edges", False, 2),
        ("max_degree", False, 2),
        (lambda graph: graph.number_of_edges(), False, 2),
        (lambda graph: 0.75 * graph.number_of_edges(), False, 1.5),
        ("density", True, 2),
        ("density", False, 1),
        (lambda graph: graph.number_of_edges() > 0, False, 1),
    ],
)
def test_only_a_proportion_is_capped_at_one(what, multigraph, highest):
    """One edge comes and goes, and is there at the end, so a block may add another."""
    rows = [(time, "remove_edge" if time % 2 else "add_edge", "a", "b") for time in range(41)]
    frame = pl.DataFrame(rows, ["time", "event", "source", "target"], orient="row")
    history = nc.History.from_frame(frame, kind="events", directed=False, multigraph=multigraph)
    paths = bootstrap_paths(history, {"x": what}, np.arange(2), by_time=False, count=200, seed=1)
    assert (paths["x"].min(), paths["x"].max()) == (0, highest)
