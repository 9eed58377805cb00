"""A fit says nothing false: it is run on pure noise, and on truths that it cannot express."""

import json
import re
from itertools import combinations

import numpy as np
import polars as pl
import pytest

import nechain as nc
from benchmarks.planted import CHURN, FEW, GROWTH
from nechain import laws
from nechain.inference.fitting.stationarity import GROWING, course

CHOICES = ["attachment", "incoming", "removal", "source", "target", "edge_removal"]


def chosen(fit):
    return dict(fit.ranking.filter("chosen").select("role", "law").iter_rows())


def effects(fit):
    found = chosen(fit)
    return {found[role] for role in CHOICES if role in found} - {"uniform", "independent"}


def contacts(sources, targets, per_step=1, directed=False):
    times = np.arange(len(sources)) // per_step
    frame = pl.DataFrame({"time": times, "source": sources, "target": targets})
    return nc.History.from_frame(frame, kind="contacts", directed=directed)


def uniform_contacts(nodes, count, seed, **options):
    random = np.random.default_rng(seed)
    sources = random.integers(nodes, size=count)
    return contacts(sources, (sources + random.integers(1, nodes, count)) % nodes, **options)


def switching_pairs(nodes, mean, per_step, seed):
    """Each pair is an independent two-state Markov process, watched for 4,000 switches."""
    random, pairs = np.random.default_rng(seed), list(combinations(range(nodes), 2))
    density = mean / len(pairs)
    is_on = random.random(len(pairs)) < density
    rows = [(0, "add_node", node, None) for node in range(nodes)]
    rows += [(0, "add_edge", *pairs[pair]) for pair in np.flatnonzero(is_on)]
    for switch in range(4000):
        rates = np.where(is_on, 1 - density, density)
        pair = random.choice(len(pairs), p=rates / rates.sum())
        event = "remove_edge" if is_on[pair] else "add_edge"
        rows.append((1 + switch // per_step, event, *pairs[pair]))
        is_on[pair] ^= True
    schema = {"time": int, "event": str, "source": int, "target": int}
    frame = pl.DataFrame(rows, schema, orient="row")
    return nc.History.from_frame(frame, kind="events", directed=False)


@pytest.mark.parametrize(
    ("nodes", "per_step", "directed"),
    [(500, 1, False), (500, 1, True), (500, 100, False), (3000, 5, True), (50, 1, False)],
)
def test_uniform_contacts_show_no_effect(nodes, per_step, directed):
    history = uniform_contacts(nodes, 3000, 1, per_step=per_step, directed=directed)
    assert not effects(nc.fit(history))


def test_a_preference_is_found_beside_contacts_between_new_nodes():
    random, ends = np.random.default_rng(2), [0, 1]
    for node in range(2, 4000, 2):
        ends += [node, node + 1 if random.random() < 0.3 else ends[random.integers(len(ends))]]
    fit = nc.fit(contacts(ends[::2], ends[1::2]))
    assert chosen(fit)["attachment"] == "preferential"
    exponent = fit.table.filter(parameter="exponent").row(0, named=True)
    assert abs(exponent["estimate"] - 1) < 4 * exponent["error"]


def test_coarse_snapshots_of_uniform_choices_show_no_effect():
    schedule = nc.Schedule.constant(0.15, 0.15, add_edge=0.4, remove_edge=0.2)
    history = nc.Chain(schedule, laws.Attach(FEW)).simulate(6000, seed=3, start=200).resample(60)
    found = chosen(nc.fit(history))
    assert {found[role] for role in ("removal", "source", "target", "edge_removal")} == {"uniform"}


@pytest.mark.parametrize(("nodes", "mean", "per_step"), [(40, 17, 1), (40, 17, 20), (12, 58, 1)])
def test_independent_pairs_keep_their_number_of_edges(nodes, mean, per_step):
    history = switching_pairs(nodes, mean, per_step, seed=4)
    fit = nc.fit(history)
    assert not effects(fit)
    exponent = fit.table.filter(parameter="edge_exponent").row(0, named=True)
    assert abs(exponent["estimate"] - 1) < 4 * exponent["error"]
    assert fit.phases.selections[0].length - fit.observations.order_bits.sum() == pytest.approx(
        fit.description_length
    )
    # The data hold about 100 independent values of a count whose deviation is at most 4.
    edges = fit.model.simulate(50_000, seed=1, start=history).track("edges")
    assert edges.mean() == pytest.approx(mean, abs=2)


def test_a_forecast_of_independent_pairs_stays_near_their_level():
    end = nc.forecast(switching_pairs(40, 17, 1, seed=5), steps=2000, seed=1)["edges"][-1]
    # The count is about Poisson, with 90% of it from 11 to 24.
    assert (end["lower"].item(), end["upper"].item()) == pytest.approx((11, 24), abs=4)


def test_the_hospital_gets_its_number_of_live_edges(data):
    fit = nc.fit(nc.read(data / "hospital_lyon_contacts.dat.gz"), quick=True)
    edges = fit.goodness.table.filter(statistic="edges, on average").row(0, named=True)
    assert edges["simulated"] == pytest.approx(edges["observed"], rel=0.3)


@pytest.mark.parametrize(
    "chain",
    [
        nc.ErdosRenyiChain(nc.Schedule.of_size(60, 0.3, 0.45), q=0.3),
        nc.Chain(GROWTH, laws.Attach(laws.Counts((0, 300, 0, 100, 0, 0, 0, 0, 1)))),
        nc.Chain(GROWTH, laws.Attach(laws.Counts((0, 0, 1000, 1)))),
    ],
)
@pytest.mark.parametrize("schedule", [None, "per_size"])
def test_a_longer_sample_is_possible_under_the_fit_of_a_short_one(chain, schedule):
    start = 1 if chain.n_max else 10
    fit = nc.fit(chain.simulate(400, seed=1, start=start), schedule=schedule)
    assert fit.model.n_max is None
    assert np.isfinite(fit.model.score(chain.simulate(30_000, seed=2, start=start)).total)


def test_a_stated_bound_has_no_tail():
    chain = nc.Chain(nc.Schedule.of_size(9, 0.4, 0.4), laws.Attach(laws.Fixed(1)))
    model = nc.fit(chain.simulate(500, seed=1), n_max=12, links="fixed", attachment="uniform").model
    assert (model.n_max, model.attachment.links) == (12, laws.Fixed(1))


@pytest.mark.parametrize("repeats", [1, 500])
@pytest.mark.parametrize(
    ("sizes", "grows"),
    [
        ([312, 326, 327, 327, 327], False),
        ([312, 325, 326, 326, 327], False),
        ([100, 141, 173, 200, 224], True),
        ([10_000, 10_020, 10_040, 10_060, 10_080], True),
    ],
)
def test_only_a_rise_that_goes_on_is_growth(sizes, grows, repeats):
    series = np.interp(np.linspace(0, 4, 5 * repeats), range(5), sizes).round()
    assert (course(series) == GROWING) == grows


def test_a_closed_population_is_not_growing():
    random = np.random.default_rng(6)
    activity = random.lognormal(0, 1, 300) + 0.2
    ends = random.choice(300, (2, 20_000), p=activity / activity.sum())
    history = contacts(*ends[:, ends[0] != ends[1]])
    assert "growing in its number of nodes" not in nc.fit(history, quick=True).stationarity.reason


@pytest.mark.parametrize(
    ("half_life", "parameter", "words"),
    [(100, "half_life", "halves for every"), (-100, "doubling_time", "doubles for every")],
)
def test_ageing_is_stated_as_a_weight_with_a_positive_time(half_life, parameter, words):
    chain = nc.Chain(CHURN, laws.Attach(FEW), laws.Ageing(half_life))
    fit = nc.fit(chain.simulate(3000, seed=7, start=60), removal="ageing")
    [row] = fit.table.filter(role="removal").to_dicts()
    assert row["parameter"] == parameter
    assert 0 < row["lower"] < row["estimate"] < row["upper"]
    assert abs(row["estimate"] - 100) < 4 * row["error"]
    assert re.search(rf"weight that {words} \d", fit.laws[-1])


def test_analyze_and_fit_name_the_same_laws():
    choice = laws.Mixture((laws.Preferential(), laws.Ageing(40), laws.Triadic()), (0.4, 0.3, 0.3))
    history = nc.Chain(GROWTH, laws.Attach(FEW, choice)).simulate(5000, seed=8, start=10)
    analysed, fitted = nc.analyze(history).fit, nc.fit(history)
    assert (analysed.model, analysed.laws) == (fitted.model, fitted.laws)


def test_a_true_law_is_stated():
    chain = nc.Chain(GROWTH, laws.Attach(FEW, laws.Preferential()))
    fit = nc.fit(chain.simulate(3000, seed=9, start=10))
    assert not fit.failures
    assert "Attachment: goes as (degree + " in fit.laws[1]


def test_a_law_that_fails_its_check_is_stated_nowhere(cli, tmp_path):
    # Nodes form cliques of four, and each joins all of an earlier one. No standard law does that.
    rows = [(0, one, other) for one, other in combinations(range(4), 2)]
    for node in range(4, 700):
        first = (node * node // 7) % (node // 4) * 4
        rows += [(node, node, first + member) for member in range(4)]
        rows += [(node, node, other) for other in range(node // 4 * 4, node)]
    frame = pl.DataFrame(rows, ["time", "source", "target"], orient="row")
    history = nc.History.from_frame(frame, kind="contacts", directed=False)
    analysis = nc.analyze(history)
    fit = analysis.fit
    assert "attachment" in fit.failures
    words = fit.ranking.filter("chosen", role="attachment")["words"].item()
    for text in (str(fit), repr(fit), fit._repr_html_(), str(analysis), analysis.to_html()):
        assert "no law found" in text.lower()
        assert words[1:25] not in text

    frame.write_csv(tmp_path / "contacts.csv")
    result = json.loads(
        cli("fit", tmp_path / "contacts.csv", "--undirected", "--check", "--seed", 0, "--json").out
    )
    assert "attachment" in result["failures"]
    assert all(row["fails_check"] for row in result["ranking"] if row["role"] == "attachment")
