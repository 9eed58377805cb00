import pytest

import nechain as nc
from nechain.models.chain import laws
from tests.theory.brute_force import KNOWN

ADD, REMOVE, Q = KNOWN["D"]
SCHEDULE, LINKS = nc.Schedule(ADD, REMOVE), laws.Independent(Q)


def flat(n_max):
    return nc.ErdosRenyiChain(nc.Schedule.of_size(n_max, 0.4, 0.4), q=0.7)


@pytest.mark.parametrize(
    ("chain", "names"),
    [
        (nc.Chain(SCHEDULE, LINKS), []),
        (nc.Chain(SCHEDULE, laws.Attach(laws.Poisson(1), laws.Preferential())), []),
        (nc.Chain(SCHEDULE, laws.Attach(laws.Counts((1, 1, 1, 0, 1)))), []),
        (nc.Chain(SCHEDULE, laws.Attach(laws.Counts((1, 1, 1)))), ["every neighbour set"]),
        (nc.Chain(SCHEDULE, laws.BarabasiAlbert(2)), ["every neighbour set"]),
        (nc.Chain(SCHEDULE, LINKS, laws.Ageing(5)), ["no memory"]),
        (nc.Chain(nc.Schedule(ADD, REMOVE, add_edge=0.1), LINKS), ["node steps only"]),
        (nc.Chain(nc.Schedule.constant(), LINKS), ["largest size", "can remove", "can stay"]),
        (nc.ErdosRenyiChain([0.5, 0, 0], [0, 0.5, 0.5]), ["can add"]),
        (nc.ErdosRenyiChain([0.5, 0.5, 0], [0, 0.5, 0.5]), ["can stay"]),
        (nc.Chain(nc.Schedule([0.5, 0], 0.1, may_empty=True), LINKS), ["last node stays"]),
    ],
)
def test_broken_conditions_are_named(chain, names):
    assert list(chain.broken_conditions()) == names


@pytest.mark.parametrize(
    ("schedule", "reason"),
    [
        (nc.Schedule([0.5, 0, 0], [0, 0.5, 0.5]), "add is 0 at size 2"),
        (nc.Schedule([0.5, 0.5, 0], [0, 0.5, 0]), "remove is 0 at size 3"),
        (nc.Schedule([1, 0.5, 0], [0, 0.5, 1]), "odd and even"),
        (nc.Schedule.constant(0.4, 0.4), "no largest size"),
        (nc.GraphSchedule(lambda graph: {"add": 0.5 * (len(graph) < 3)}), "never shrink"),
    ],
)
def test_a_chain_that_is_not_ergodic_has_no_stationary_quantities(schedule, reason):
    chain = nc.Chain(schedule, LINKS)
    for ask in (
        chain.size_distribution,
        chain.entropy_rate,
        chain.graph_distribution,
        chain.typical_set,
        lambda: chain.entropy_rate("triangles"),
    ):
        with pytest.raises(nc.ModelError, match=f"not ergodic.*{reason}"):
            ask()


@pytest.mark.parametrize(
    ("n_max", "options", "words"),
    [
        (8, {"method": "exact"}, "270,566,475 labelled graphs.*n_max = 7"),
        (9, {"of": "triangles", "method": "birch"}, "n_max = 9.*n_max = 8"),
        (1000, {"of": "edges", "method": "filter"}, r"about 10\^150,364 labelled"),
        (7, {"of": lambda graph: graph.degree[1], "method": "birch"}, "n_max = 6"),
    ],
)
def test_too_large_a_request_names_the_size_and_a_method(n_max, options, words):
    with pytest.raises(nc.TooLargeError, match=f'{words}.*method="simulation"'):
        flat(n_max).entropy_rate(**options)


def test_exact_theory_refuses_memory_and_simulation_takes_it():
    chain = nc.Chain(SCHEDULE, LINKS, laws.Ageing(1e9))
    with pytest.raises(nc.ModelError, match="without memory"):
        chain.entropy_rate(method="exact")
    rate = chain.entropy_rate(seed=1)
    assert (rate.method, rate.value) == ("simulation", pytest.approx(1.9883, abs=1.2 * rate.width))


def test_the_closed_form_needs_edge_steps_off():
    chain = nc.Chain(nc.Schedule(ADD, REMOVE, add_edge=0.1), LINKS)
    with pytest.raises(nc.ModelError, match="no edge steps"):
        chain.entropy_rate(method="closed-form")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"of": "squares"}, "no property 'squares'"),
        ({"method": "birch"}, "no method 'birch'"),
        ({"of": "edges", "method": "closed-form"}, "no method"),
        ({"emissions": "exact"}, "only with the method"),
        ({"of": "edges", "method": "node-count", "emissions": "x"}, "emissions are one of"),
        ({"per": "time"}, "chain with a rate"),
        ({"resolution": 1}, "resolution"),
        ({"tolerance": 0}, "tolerance"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(nc.NechainError, match=words):
        flat(3).entropy_rate(**options)
