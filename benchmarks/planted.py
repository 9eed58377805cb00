"""Chains with known laws, for studies of how well a fit recovers them."""

from typing import NamedTuple

import nechain as nc
from nechain import laws
from nechain.inference.fitting import families


class Planted(NamedTuple):
    """A chain, the law that the ranking should choose for each role, and the true parameters."""

    chain: object
    chosen: dict[str, str]
    truth: dict[str, float]
    start: int = 60
    options: dict[str, object] | None = None


class Outcome(NamedTuple):
    """Whether the true laws won, and by parameter whether its interval holds the truth."""

    is_chosen: bool
    covered: dict[str, bool]


CHURN = nc.Schedule([0.45, 0.45, 0.35, 0], [0, 0.35, 0.45, 0.45], sizes=[1, 2, 119, 120])
REWIRING = nc.Schedule.constant(0.02, add_edge=0.4, remove_edge=0.35)
GROWTH = nc.Schedule.constant(0.25)
FEW = laws.Poisson(2.5)
ERDOS_RENYI = laws.Independent(0.05)


def _attaching(choice, schedule=CHURN, **options):
    return nc.Chain(schedule, laws.Attach(FEW, choice), **options)


def _rewiring(**options):
    return nc.Chain(REWIRING, laws.Attach(FEW), **options)


PLANTED = {
    "Erdős-Rényi": Planted(
        nc.ErdosRenyiChain([0.5, 0.3, 0.6, 0], [0, 0.3, 0.2, 0.4], q=0.8),
        {"schedule": "per_size", "attachment": "independent", "removal": "uniform"},
        {"attachment.q": 0.8, "schedule.add[2]": 0.3, "schedule.remove[3]": 0.2},
        start=1,
    ),
    "smooth schedule": Planted(
        nc.ErdosRenyiChain(nc.Schedule([0.9, 0.9, 0.0], [0, 0.02, 0.9], sizes=[1, 2, 400]), q=0.02),
        {"schedule": "smooth", "attachment": "independent"},
        {"attachment.q": 0.02},
        start=20,
    ),
    "uniform attachment": Planted(
        nc.Chain(CHURN, laws.Attach(laws.NegativeBinomial(3, 2))),
        {"attachment": "uniform", "links": "negative_binomial"},
        {"links.mean": 3, "links.shape": 2},
    ),
    "preferential attachment": Planted(
        _attaching(laws.Preferential(0.9, 2), GROWTH),
        {"attachment": "preferential", "links": "poisson", "schedule": "constant"},
        {"attachment.exponent": 0.9, "attachment.offset": 2, "schedule.add": 0.25},
    ),
    "Barabási-Albert": Planted(
        nc.Chain(GROWTH, laws.BarabasiAlbert(3)), {"attachment": "barabasi_albert"}, {}
    ),
    "ageing": Planted(
        _attaching(laws.Ageing(100)), {"attachment": "ageing"}, {"attachment.half_life": 100}
    ),
    "binned ageing": Planted(
        _attaching(laws.ByAge((0, 20, 200), (1, 3, 0.5))),
        {"attachment": "age_bins"},
        {"attachment.weight_from_age_20": 3, "attachment.weight_from_age_200": 0.5},
        options={"attachment": ["standard", families.age_bins([0, 20, 200])]},
    ),
    "triadic closure": Planted(
        _attaching(laws.Mixture((laws.Uniform(), laws.Triadic()), (0.6, 0.4))),
        {"attachment": "triadic"},
        {"attachment.triadic_share": 0.4},
    ),
    "copying and preferential": Planted(
        _attaching(
            laws.Mixture((laws.Preferential(1, 1, "in"), laws.Copying()), (0.7, 0.3)),
            GROWTH,
            directed=True,
        ),
        {"attachment": "preferential_in+copying"},
        {"attachment.exponent": 1, "attachment.offset": 1, "attachment.copying_share": 0.3},
    ),
    "preferential and ageing": Planted(
        _attaching(laws.Mixture((laws.Preferential(1, 1), laws.Ageing(40)), (0.6, 0.4)), GROWTH),
        {"attachment": "preferential+ageing"},
        {"attachment.exponent": 1, "attachment.half_life": 40, "attachment.ageing_share": 0.4},
    ),
    "removal by degree, with returns": Planted(
        nc.Chain(CHURN, ERDOS_RENYI, laws.Preferential(-1, 1), returning=0.3),
        {"removal": "preferential"},
        {"removal.exponent": -1, "removal.offset": 1, "returning.returning": 0.3},
    ),
    "removal by age": Planted(
        nc.Chain(CHURN, ERDOS_RENYI, laws.Ageing(-150)),
        {"removal": "ageing"},
        {"removal.doubling_time": 150},
    ),
    "preferential edges, with loops": Planted(
        _rewiring(new_edge=laws.NewEdge(target=laws.Preferential(0.8, 1), loops=0.05)),
        {"source": "uniform", "target": "preferential", "edge_removal": "uniform"},
        {"target.exponent": 0.8, "loops.loops": 0.05, "schedule.add_edge": 0.4},
    ),
    "directed multigraph": Planted(
        _rewiring(
            incoming=laws.Independent(0.005),
            new_edge=laws.NewEdge(laws.Preferential(0.7, 1, "out"), laws.Ageing(5000)),
            edge_removal=laws.Preferential(-1, 1),
            directed=True,
            multigraph=True,
        ),
        {"source": "preferential_out", "target": "ageing", "edge_removal": "preferential"},
        {"source.exponent": 0.7, "target.half_life": 5000, "edge_removal.exponent": -1},
    ),
    "edges that keep to a level": Planted(
        nc.Chain(
            nc.Schedule(
                [0],
                [0],
                add_edge=0.4,
                remove_edge=0.4,
                unbounded=True,
                edge_exponent=1.5,
                edge_scale=12,
            ),
            laws.Independent(0.01),
        ),
        {"schedule": "constant+edges", "edge_removal": "uniform"},
        {"schedule.edge_exponent": 1.5},
    ),
    "edges that age": Planted(
        _rewiring(edge_removal=laws.Ageing(-500)),
        {"edge_removal": "ageing"},
        {"edge_removal.doubling_time": 500},
    ),
}


def recover(name: str, steps: int, seed: int, *, alone: bool = False) -> Outcome:
    """Simulate a planted chain and fit it. `alone` tries only the true laws."""
    planted = PLANTED[name]
    history = planted.chain.simulate(steps, seed=seed, start=planted.start)
    options = dict(planted.options or {})
    if alone:
        options = dict.fromkeys(("removal", "source", "target", "edge_removal"), "uniform")
        options |= planted.chosen | {role: own[-1] for role, own in (planted.options or {}).items()}
    fit = nc.fit(history, **options)
    chosen = dict(fit.ranking.filter("chosen").select("role", "law").iter_rows())
    covered = dict.fromkeys(planted.truth, False)
    for row in fit.table.drop_nulls("lower").iter_rows(named=True):
        if (key := f"{row['role']}.{row['parameter']}") in covered:
            covered[key] = row["lower"] <= planted.truth[key] <= row["upper"]
    return Outcome(all(chosen.get(role) == law for role, law in planted.chosen.items()), covered)


def change_error(steps: int, seed: int) -> float:
    """How far a found change lies from the planted one, as a share of the length; 1 if missed."""
    change = int(steps * (0.3 + 0.4 * (seed % 11) / 10))
    phases = [_attaching(laws.Uniform()), _attaching(laws.Preferential(1, 1))]
    history = nc.PhasedChain(phases, [change]).simulate(steps, seed=seed, start=60)
    laws_tried = {"attachment": ["uniform", "preferential"], "removal": "uniform"}
    found = nc.fit(history, changes="auto", quick=True, **laws_tried).changes
    return abs(found[0] - change) / steps if len(found) == 1 else 1.0
