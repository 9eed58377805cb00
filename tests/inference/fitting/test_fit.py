"""What a fit does with real histories' awkward parts, and with a user's own laws."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nechain as nc
from benchmarks.planted import CHURN, FEW, GROWTH
from nechain import laws

SMALL = nc.ErdosRenyiChain(nc.Schedule.of_size(8, 0.4, 0.4), q=0.5)
GROWING = nc.Chain(GROWTH, laws.Attach(FEW, laws.Preferential(1, 1)))


def events(rows, **options):
    schema = {"time": int, "event": str, "source": str, "target": str}
    frame = pl.DataFrame(rows, schema, orient="row")
    return nc.History.from_frame(frame, kind="events", **{"directed": False} | options)


def row_of(fit, parameter):
    return fit.table.filter(parameter=parameter).row(0, named=True)


def as_snapshots(graphs, times):
    rows = [
        (time, *pair)
        for time, graph in zip(times, graphs, strict=True)
        for pair in [*graph.edges, *((node, None) for node in graph)]
    ]
    frame = pl.DataFrame(rows, {"time": int, "source": int, "target": int}, orient="row")
    return nc.from_snapshots(frame, directed=False)


def test_a_snapshot_for_each_step_gives_the_fit_of_the_events():
    history = SMALL.simulate(600, seed=1)
    graphs = list(history)
    direct, through = nc.fit(history), nc.fit(as_snapshots(graphs, history.times))
    assert through.model == direct.model
    assert through.table.equals(direct.table)
    assert not through.is_net_change
    coarse = nc.fit(as_snapshots(graphs[::5], history.times[::5]))
    assert coarse.is_net_change
    assert any("net change" in note for note in coarse.notes)


def test_the_order_of_rows_within_a_time_does_not_matter():
    generator = np.random.default_rng(0)
    columns = {name: generator.integers(40, size=400) for name in ("source", "target")}
    frame = pl.DataFrame({"time": np.arange(400) // 20, **columns})
    one, other = (
        nc.fit(nc.History.from_frame(rows, kind="contacts", directed=True))
        for rows in (frame, frame.sample(fraction=1, shuffle=True, seed=1))
    )
    assert one.model == other.model


def test_an_excluded_outage_is_not_learnt_as_deaths_and_births():
    history = GROWING.simulate(300, seed=2, start=10)
    graphs = list(history)
    graphs[150:155] = [graph.subgraph(list(graph)[:3]) for graph in graphs[150:155]]
    broken = as_snapshots(graphs, history.times)
    assert nc.fit(broken).model.returning > 0
    for fit in (nc.fit(broken, exclude="150..154"), nc.fit(broken.exclude("150..154"))):
        assert fit.model.returning == 0
        assert not fit.model.schedule.remove.any()
        assert not fit.is_net_change
        assert fit.observations.observed.sum() == 300 - 6


def test_sizes_never_left_or_never_reached_are_valid_and_marked():
    rows = [(0, "add_node", name, None) for name in "abc"]
    rows += [(1, "add_node", "d", None), (2, "remove_node", "d", None), (3, "add_node", "e", None)]
    rows += [(4, "add_node", "f", None), (5, "tick", None, None)]
    history = events(rows)
    fit = nc.fit(history, schedule="per_size", n_max=6)
    assert fit.sizes["observed"].to_list() == [False, False, True, True, False, False]
    assert fit.model.schedule.table.sum(axis=1) == pytest.approx(1)
    assert (fit.model.schedule.same < 1).all()
    for parameter in ("add[2]", "add[5]"):
        assert (row_of(fit, parameter)["estimate"], row_of(fit, parameter)["note"]) == (
            None,
            "unobserved",
        )
    assert row_of(fit, "add[4]")["estimate"] == pytest.approx(0.5, abs=0.05)
    assert math.isfinite(fit.model.score(history).total)


def test_a_parameter_that_the_data_cannot_identify_has_no_number():
    # No node ever has an edge, so degree says nothing about who leaves.
    loners = nc.Chain(CHURN, laws.Attach(laws.Fixed(0))).simulate(1000, seed=3, start=60)
    fit = nc.fit(loners, removal="preferential")
    for parameter in ("exponent", "offset"):
        assert (row_of(fit, parameter)["estimate"], row_of(fit, parameter)["note"]) == (
            None,
            "not identified",
        )
    assert "(degree + ?)^?" in fit.laws[-1]


def test_parameters_that_trade_off_exactly_have_no_number():
    redundant = nc.Family(lambda a, b: laws.Preferential(a + b, 1), {"a": 0.3, "b": 0.3})
    fit = nc.fit(GROWING.simulate(3000, seed=4), attachment=redundant)
    assert fit.table.filter(role="attachment")["note"].to_list() == ["not identified"] * 2
    assert fit.model.attachment.to.exponent == pytest.approx(1, abs=0.2)


def test_a_prior_pulls_by_its_precision():
    history = GROWING.simulate(1500, seed=5)
    power = nc.Family(lambda exponent: laws.Preferential(exponent, 1), {"exponent": 0.5})
    plain = row_of(nc.fit(history, attachment=power), "exponent")
    mean, deviation = plain["estimate"] - 0.1, plain["error"]
    for prior in ((mean, deviation), lambda value: -0.5 * ((value - mean) / deviation) ** 2):
        pulled = row_of(nc.fit(history, attachment=power, priors={"exponent": prior}), "exponent")
        assert pulled["estimate"] == pytest.approx(mean + 0.05, abs=0.01)
        assert pulled["error"] == pytest.approx(deviation / math.sqrt(2), rel=0.15)


def test_several_histories_share_one_chain():
    histories = [SMALL.simulate(800, seed=seed) for seed in range(4)]
    together, alone = nc.fit(histories), nc.fit(histories[0])
    assert together.bits == pytest.approx(sum(together.model.score(h).total for h in histories))
    assert row_of(together, "q")["error"] == pytest.approx(row_of(alone, "q")["error"] / 2, rel=0.3)


def test_functions_of_the_graph_can_be_fitted():
    def schedule(pull):
        def steps(graph):
            leaving = pull * len(graph) / (len(graph) + 10) * (len(graph) > 1)
            return {"add": 0.3, "remove": leaving}

        return nc.GraphSchedule(steps)

    def by_triangles(power):
        return laws.OfGraph(
            lambda graph: {n: (1 + t) ** power for n, t in nx.triangles(graph).items()}
        )

    chain = nc.Chain(schedule(0.6), laws.Independent(0.5), by_triangles(-1.0))
    history = chain.simulate(500, seed=6, start=10)
    fit = nc.fit(
        history,
        schedule=nc.Family(schedule, {"pull": nc.Parameter(0.3, 0.01, 0.7)}),
        removal=["uniform", nc.Family(by_triangles, {"power": -0.5})],
        attachment="independent",
    )
    for parameter, truth in (("pull", 0.6), ("power", -1.0)):
        assert abs(row_of(fit, parameter)["estimate"] - truth) < 4 * row_of(fit, parameter)["error"]
    assert nc.fit(history, candidates=[chain], quick=True).model.removal == chain.removal


def test_growth_gets_no_entropy_rate():
    fit = nc.fit(GROWING.simulate(2000, seed=7), quick=True)
    assert fit.stationarity.is_growing
    assert fit.entropy_rate is None
    assert fit.model.n_max is None
    assert "still growing" in str(fit)
    assert f"{fit.bits_per_event:.3f} bits per event" in str(fit)


def test_a_check_accepts_the_true_law_and_rejects_a_wrong_one():
    closing = laws.Mixture((laws.Preferential(1, 1), laws.Triadic()), (0.4, 0.6))
    history = nc.Chain(GROWTH, laws.Attach(FEW, closing)).simulate(4000, seed=8, start=10)
    right, wrong = (
        nc.fit(history, attachment=name).check(seed=1)
        for name in ("preferential+triadic", "uniform")
    )
    assert right.table["agrees"].mean() > 0.75
    differing = wrong.table.filter(~pl.col("agrees"))["statistic"]
    assert {"triangles, at the end", "degree, largest"} <= set(differing)
    assert right.held_out.bits_per_event < wrong.held_out.bits_per_event
    assert right.held_out.bits_per_event == pytest.approx(
        right.held_out.fitted_bits_per_event, rel=0.02
    )
    graph = history.at(history.end)
    observed = dict(right.table.select("statistic", "observed").iter_rows())
    assert observed["triangles, at the end"] == sum(nx.triangles(graph).values()) / 3
    assert observed["degree, largest"] == max(degree for _, degree in graph.degree)


def test_a_check_does_not_depend_on_where_it_runs():
    class Pickling(ThreadPoolExecutor):
        def submit(self, work, item):
            return super().submit(*pickle.loads(pickle.dumps((work, item))))

    fit = nc.fit(SMALL.simulate(500, seed=9))
    with Pickling(1) as executor:
        far = fit.check(runs=5, seed=2, executor=executor)
    assert far.table.equals(fit.check(runs=5, seed=2).table)
    assert {"node lifetime", "degree", "triangles"} <= set(far.curves["curve"])


NAMES = st.sampled_from("abcd")
EVENTS = st.sampled_from(["add_node", "remove_node", "add_edge", "remove_edge", "tick"])


@settings(max_examples=12)
@given(
    st.lists(st.tuples(st.integers(1, 12), EVENTS, NAMES, NAMES), min_size=1, max_size=25),
    st.booleans(),
    st.booleans(),
)
def test_any_history_has_finite_bits_under_its_fit(rows, directed, multigraph):
    rows = [
        (time, event, None if event == "tick" else source, target if "edge" in event else None)
        for time, event, source, target in rows
    ]
    history = events([(0, "add_node", "a", None), *rows], directed=directed, multigraph=multigraph)
    fit = nc.fit(history, quick=True)
    assert math.isfinite(fit.bits)
    assert fit.bits == pytest.approx(fit.model.score(history).total)
    assert str(fit)
    assert repr(fit.check(runs=2, seed=0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"attachment": "preferental"}, "'preferental' is not a law for attachment"),
        ({"removal": "triadic"}, "not a law for removal"),
        ({"schedule": "wavy"}, "not a law for schedule"),
        ({"links": "many", "attachment": "uniform"}, "not a law for links"),
        ({"priors": {"exponnent": (1, 1)}}, "parameter 'exponnent'"),
        ({"priors": {"q": (1, 0)}}, "positive deviation"),
        ({"quick": True, "thorough": True}, "not both"),
        ({"n_max": 2}, "n_max is 2"),
        ({"exclude": "1..200"}, "nothing to fit"),
        ({"changes": [5000]}, "holds no step"),
        ({"attachment": laws.BarabasiAlbert(1)}, "impossible under every law"),
        ({"removal": laws.Poisson(1)}, "removal must be one of"),
    ],
)
def test_bad_requests_name_their_cause(options, message):
    with pytest.raises(nc.NechainError, match=message):
        nc.fit(SMALL.simulate(200, seed=1), **options)


def test_a_notebook_shows_a_users_words_as_text():
    family = nc.Family(laws.Independent, {"q": nc.Parameter(0.4, 0.01, 0.99)}, words="<b>{q}</b>")
    assert "&lt;b&gt;" in nc.fit(SMALL.simulate(200, seed=1), attachment=family)._repr_html_()


def test_a_resampled_history_fits_within_the_bound_that_made_it():
    history = SMALL.simulate(3000, seed=1).resample(40)
    fit = nc.fit(history, n_max=8, quick=True)
    assert not fit.model.schedule.may_empty
    assert math.isfinite(fit.bits)
    assert fit.bits == pytest.approx(fit.model.score(history).total)
