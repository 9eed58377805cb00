"""Simulate, fit, and compare with what was planted. The long studies are in the benchmarks."""

import numpy as np
import pytest

import nechain as nc
from benchmarks.planted import CHURN, FEW, PLANTED, change_error, recover
from nechain import laws


def errors_off(fit, truth):
    """By parameter: how many standard errors its estimate is from the truth."""
    rows = {f"{row['role']}.{row['parameter']}": row for row in fit.table.iter_rows(named=True)}
    return {key: abs(rows[key]["estimate"] - truth[key]) / rows[key]["error"] for key in truth}


@pytest.mark.parametrize("name", PLANTED)
def test_the_true_laws_win_and_their_parameters_are_recovered(name):
    planted = PLANTED[name]
    history = planted.chain.simulate(8000, seed=7, start=planted.start)
    fit = nc.fit(history, **planted.options or {})
    chosen = dict(fit.ranking.filter("chosen").select("role", "law").iter_rows())
    assert {role: chosen[role] for role in planted.chosen} == planted.chosen
    assert max(errors_off(fit, planted.truth).values(), default=0) < 4
    assert np.isfinite(fit.bits)


@pytest.mark.parametrize(
    "name", ["Erdős-Rényi", "uniform attachment", "removal by age", "edges that keep to a level"]
)
def test_intervals_are_calibrated(name):
    runs = 30
    outcomes = [recover(name, 2000, seed, alone=True) for seed in range(runs)]
    covered = np.mean([list(outcome.covered.values()) for outcome in outcomes], axis=0)
    assert covered.min() >= 0.95 - 4 * np.sqrt(0.95 * 0.05 / runs)


def test_errors_are_as_large_as_the_scatter_of_estimates():
    chain, runs = nc.Chain(CHURN, laws.Attach(FEW, laws.Ageing(100))), 30
    only = {"attachment": "ageing", "links": "poisson", "removal": "uniform"}
    fits = (nc.fit(chain.simulate(2000, seed=seed, start=60), **only) for seed in range(runs))
    rows = [fit.table.filter(parameter="half_life").select("estimate", "error") for fit in fits]
    estimates, errors = np.vstack(rows).T
    assert estimates.std(ddof=1) / errors.mean() == pytest.approx(1, abs=4 / np.sqrt(2 * runs))


def test_an_erdos_renyi_chain_comes_back_as_one():
    chain = nc.ErdosRenyiChain(add=[0.5, 0.3, 0], remove=[0, 0.3, 0.4], q=0.8)
    fit = nc.fit(chain.simulate(30_000, seed=1))
    assert isinstance(fit.model, nc.ErdosRenyiChain)
    assert fit.model.schedule.table == pytest.approx(chain.schedule.table, abs=0.025)
    assert fit.model.q == pytest.approx(0.8, abs=0.015)
    assert fit.saved_bits == 0
    assert fit.entropy_rate.value == pytest.approx(chain.entropy_rate().value, abs=0.03)


def test_the_estimates_are_the_closed_forms():
    chain = nc.ErdosRenyiChain(add=[0.5, 0.2, 0], remove=[0, 0.5, 0.2], q=0.3)
    history = chain.simulate(3000, seed=2)
    sizes, edges = history.track("nodes"), history.track("edges")
    grew = np.diff(sizes) > 0
    model = nc.fit(history).model
    assert model.q == pytest.approx(np.diff(edges)[grew].sum() / sizes[:-1][grew].sum())
    assert model.schedule.add[1] == pytest.approx(grew[sizes[:-1] == 2].mean())


def test_steps_that_the_graph_bars_do_not_bias_the_schedule():
    schedule = nc.Schedule.of_size(3, 0.05, 0.05, add_edge=0.5, remove_edge=0.3)
    history = nc.Chain(schedule, laws.Independent(0.5)).simulate(20_000, seed=3)
    truth = {"schedule.add_edge": 0.5, "schedule.remove_edge": 0.3, "schedule.add": 0.05}
    assert max(errors_off(nc.fit(history, schedule="constant"), truth).values()) < 4


def test_both_ends_of_an_undirected_edge_can_prefer_high_degrees():
    both = laws.NewEdge(laws.Preferential(1, 1), laws.Preferential(1, 1))
    chain = nc.Chain(nc.Schedule.constant(0.2, add_edge=0.7), laws.Attach(FEW), new_edge=both)
    history = chain.simulate(5000, seed=4, start=30)
    fit = nc.fit(history)
    assert isinstance(fit.model.new_edge.source, laws.Preferential)
    assert isinstance(fit.model.new_edge.target, laws.Preferential)
    assert fit.bits <= chain.score(history).total + 1


def test_the_target_of_an_undirected_edge_does_not_take_up_the_sources_law():
    closing = laws.Mixture([laws.Uniform(), laws.Triadic()], [0.5, 0.5])
    ends = laws.NewEdge(laws.Ageing(50), closing)
    chain = nc.Chain(nc.Schedule.constant(0.4, add_edge=0.4), laws.Attach(FEW), new_edge=ends)
    history = chain.simulate(8000, seed=1, start=30)
    fit = nc.fit(history, attachment="uniform")
    assert errors_off(fit, {"source.half_life": 50})["source.half_life"] < 4
    assert fit.bits <= chain.score(history).total + 1


def test_a_search_that_lands_on_an_offset_of_zero_goes_on():
    chain = nc.Chain(
        nc.Schedule.constant(0.3, 0.1, add_edge=0.3, remove_edge=0.1),
        laws.Attach(laws.Poisson(2), laws.Preferential(1.3, 1)),
        laws.Preferential(-1, 1),
        new_edge=laws.NewEdge(laws.Uniform(), laws.Preferential(1, 1)),
    )
    history = chain.simulate(380_000, seed=1)
    fit = nc.fit(history, attachment="uniform", removal="uniform", edge_removal="uniform")
    assert max(errors_off(fit, {"target.exponent": 1, "target.offset": 1}).values()) < 4


def test_a_planted_change_is_found():
    assert change_error(8000, seed=3) <= 0.01


def test_no_change_is_found_where_there_is_none():
    history = PLANTED["ageing"].chain.simulate(5000, seed=5, start=60)
    assert nc.fit(history, changes="auto", quick=True).changes == []


def test_two_changes_and_a_period():
    schedule = nc.Schedule.of_size(12, 0.4, 0.4)
    sparse, dense = (nc.ErdosRenyiChain(schedule, q=q) for q in (0.2, 0.6))
    twice = nc.PhasedChain([sparse, dense, sparse], [2000, 5000]).simulate(7000, seed=6)
    fit = nc.fit(twice, changes="auto", attachment="independent")
    assert fit.changes == pytest.approx([2000, 5000], abs=70)
    assert fit.bits == pytest.approx(fit.model.score(twice).total)
    assert not fit.stationarity.is_supported

    daily = nc.PhasedChain([sparse, dense], [16], period=24).simulate(6000, seed=6)
    fit = nc.fit(daily, period=24, attachment="independent")
    assert (fit.changes, fit.model.period) == ([16], 24)
    estimates = fit.table.filter(parameter="q")["estimate"].to_list()
    assert estimates == pytest.approx([0.2, 0.6], abs=0.04)
