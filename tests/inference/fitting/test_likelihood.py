"""The costs that searches see, held against the chain's own scoring."""

import numpy as np
import polars as pl
import pytest

import nechain as nc
from nechain import laws
from nechain.inference.fitting import families, problem
from nechain.inference.fitting.approximate_likelihood import ChoiceTable
from nechain.inference.fitting.likelihood import Replayer, Request
from nechain.inference.fitting.observations import Observations
from nechain.models.chain.transitions import ADD_EDGE, ADD_NODE, REMOVE_EDGE, REMOVE_NODE

SCHEDULE = nc.Schedule.constant(0.2, 0.15, add_edge=0.35, remove_edge=0.2)
FEW = laws.Attach(laws.Poisson(2.5), laws.Preferential(1, 1))
KINDS = {
    "attachment": ADD_NODE,
    "incoming": ADD_NODE,
    "removal": REMOVE_NODE,
    "new_edge": ADD_EDGE,
    "edge_removal": REMOVE_EDGE,
}


def busy_history(directed, multigraph, seed):
    chain = nc.Chain(
        SCHEDULE,
        FEW,
        incoming=FEW if directed else None,
        new_edge=laws.NewEdge(loops=0.05),
        returning=0.3,
        directed=directed,
        multigraph=multigraph,
    )
    return chain.simulate(1500, seed=seed, start=70)


def asking(requests):
    return (yield requests)


def laws_for(decision, directed, multigraph):
    by_degree = laws.Preferential(1.3, 0.5, "in" if directed else "total")
    by_age = families.age_power(1500).law(age_exponent=-0.7)
    # Sets of links are exactly uniform only under their own law, which differs a little.
    even = laws.Preferential(0, 1) if KINDS[decision] == ADD_NODE else laws.Uniform()
    weights = [even, by_degree, laws.Preferential(-1, 2), by_age]
    weights += [laws.Ageing(200), laws.Ageing(-30)]
    if decision == "edge_removal":
        return [] if multigraph else weights
    closures = [laws.Triadic(), laws.Copying()][: 1 + directed] * (decision != "removal")
    mixed = [laws.Mixture((by_degree, by_age, each), (0.3, 0.3, 0.4)) for each in closures]
    if decision == "new_edge":
        return [laws.NewEdge(laws.Preferential(0.5, 1), law) for law in weights + mixed]
    return weights + mixed


@pytest.mark.parametrize("multigraph", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_a_choice_table_agrees_with_replays(directed, multigraph):
    observations = Observations([busy_history(directed, multigraph, seed) for seed in (1, 2)])
    for decision, kind in KINDS.items():
        if decision == "incoming" and not directed:
            continue
        transitions = np.flatnonzero((observations.kind == kind) & ~observations.is_loop)[::3]
        table = ChoiceTable(observations, decision, transitions, most_scans=10**9)
        tried = laws_for(decision, directed, multigraph)
        [exact] = Replayer(observations).run(
            [asking([Request(decision, law, transitions) for law in tried])]
        )
        for law, bits in zip(tried, exact, strict=True):
            assert table.serves(law)
            assert abs(table.bits(law) - bits).max() < 0.05, (decision, law)


@pytest.mark.parametrize("multigraph", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_the_roles_bits_add_up_to_the_models_score(directed, multigraph):
    history = busy_history(directed, multigraph, 3)
    fit = nc.fit(history, quick=True)
    [selection] = fit.phases.selections
    assert fit.bits == pytest.approx(fit.model.score(history).total)
    assert selection.length == pytest.approx(fit.description_length)


def test_a_long_history_is_ranked_from_a_sample_as_from_all_of_it(monkeypatch):
    attachment = laws.Attach(laws.Poisson(2), laws.Preferential(0.9, 1))
    history = nc.Chain(nc.Schedule.constant(), attachment).simulate(20_000, seed=4)
    whole = nc.fit(history)
    monkeypatch.setattr(problem, "LONG", 1000)
    sampled, named = nc.fit(history), nc.fit(history, attachment="preferential")

    both = sampled.ranking.filter(role="attachment").join(whole.ranking, on=["role", "law"])
    [winner] = both.filter("chosen").select("law", "chosen_right", "exact").rows()
    assert winner == ("preferential", True, True)
    estimated = both.filter(exact=False)
    assert len(estimated) > 0
    # Half the choices are sampled. An idle parameter gains a chi-square's worth of bits on them.
    gaps, exact_gaps = estimated["behind_best"].to_list(), estimated["behind_best_right"].to_list()
    assert gaps == pytest.approx(exact_gaps, rel=0.2, abs=30)
    assert sampled.bits == pytest.approx(sampled.model.score(history).total)
    assert any("sample" in note for note in sampled.notes)
    rough, exact = (
        fit.table.row(by_predicate=pl.col("parameter") == "exponent", named=True)
        for fit in (sampled, named)
    )
    assert (rough["note"], exact["note"]) == ("from a sample", None)
    assert abs(rough["estimate"] - exact["estimate"]) < 4 * rough["error"]
