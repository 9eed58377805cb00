"""The banded hidden Markov model beside hmmlearn, and the theory's accuracy and speed."""

import json
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from hmmlearn.hmm import CategoricalHMM
from scipy.stats import kstest

import nechain as nc
from benchmarks.harness import Figure, best_seconds, run_nechain
from nechain.models.chain import laws
from nechain.theory.properties.banded_hmm import BandedHMM
from nechain.theory.stationary.sizes import SizeChain

TINY = nc.ErdosRenyiChain(nc.Schedule.of_size(8, 0.4, 0.4), q=0.7)
RUNS, SYMBOL_KINDS = 200, 12
# By number of states: the symbols that hmmlearn gets, and the wanted ratios for the two passes.
HMM_WORKLOADS = {8: (1_000_000, 5, 3), 100: (20_000, 100, 30), 1000: (300, 1000, 200)}


def measure(data: Path | None) -> Iterator[Figure]:
    # hmmlearn warns that the short sequences are too few to fit so many states.
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    for states, workload in HMM_WORKLOADS.items():
        yield from beside_hmmlearn(states, *workload)
    yield from triangles_of_the_tiny_chain()
    yield from whole_paper()
    yield from coverage()
    yield from uniform_p_values()


def triangles_of_the_tiny_chain():
    with tempfile.TemporaryDirectory() as folder:
        TINY.save(Path(folder, "tiny.toml"))
        usage = run_nechain("entropy", Path(folder, "tiny.toml"), "--of", "triangles", "--json")
    rate, job = json.loads(usage.output), "Triangle-count rate, n_max = 8"
    width = rate["upper"] - rate["lower"]
    yield Figure(f"{job}: 95% interval", width, "bits", target="under 0.005", met=width < 0.005)
    yield Figure(job, usage.seconds, "s", target="under 60", met=usage.seconds < 60)


def whole_paper():
    with tempfile.TemporaryDirectory() as folder:
        seconds = run_nechain("paper", "-o", folder).seconds
    yield Figure("nechain paper", seconds, "s", target="under 30", met=seconds < 30)


def coverage():
    """Each simulated method, where the truth is known far more closely than its interval."""
    schedule = nc.Schedule([0.3, 0.5, 0.4, 0], [0, 0.1, 0.2, 0.3], add_edge=0.05, remove_edge=0.1)
    chain = nc.Chain(schedule, laws.Independent(0.6), laws.Preferential())
    triangles = chain.property_chain("triangles")
    methods = {
        "simulation": (chain.entropy_rate, chain.entropy_rate().value),
        "filter": (triangles.entropy_rate, triangles.bounds().value),
    }
    for method, (estimate, truth) in methods.items():
        rates = [estimate(method=method, tolerance=0.02, seed=seed) for seed in range(RUNS)]
        share = float(np.mean([rate.lower <= truth <= rate.upper for rate in rates]))
        # Three standard errors of a share of 200.
        met = abs(share - 0.95) < 0.046
        yield Figure(
            f"Coverage of {method}, {RUNS} runs", 100 * share, "%", target="about 95", met=met
        )


def uniform_p_values():
    histories = [TINY.simulate(5000, seed=seed) for seed in range(RUNS)]
    triangles = TINY.property_chain("triangles")
    costs = {
        "graphs": lambda history: TINY.score(history, of="graphs").bits,
        "triangles": lambda history: triangles.bits(history)[1:],
    }
    found = {"events": [TINY.typicality(history).p_value for history in histories]}
    for of, bits in costs.items():
        typical = TINY.typical_set(of, seed=0)
        found[of] = [typical.judge(bits(history)).p_value for history in histories]
    for of, p_values in found.items():
        fit = float(kstest(p_values, "uniform").pvalue)
        job = f"Uniformity of {RUNS} p-values of {of}"
        yield Figure(job, fit, "Kolmogorov-Smirnov p", target="over 0.01", met=fit > 0.01)


def tridiagonal_model(states, generator):
    sizes = SizeChain(np.r_[np.full(states - 1, 0.4), 0], np.r_[0, np.full(states - 1, 0.4)])
    emissions = generator.dirichlet(np.ones(SYMBOL_KINDS), states)
    return BandedHMM(sizes, sizes.distribution(), emissions)


def peer_of(model):
    peer = CategoricalHMM(
        len(model.start),
        n_features=SYMBOL_KINDS,
        implementation="scaling",
        init_params="",
        params="te",
        n_iter=1,
    )
    add, remove = model.sizes
    peer.transmat_ = np.diag(model.sizes.stay) + np.diag(add[:-1], 1) + np.diag(remove[1:], -1)
    peer.startprob_, peer.emissionprob_ = model.start, model.emissions
    return peer


def beside_hmmlearn(states, peer_length, forward_target, training_target):
    generator = np.random.default_rng(states)
    model = tridiagonal_model(states, generator)
    symbols = generator.integers(SYMBOL_KINDS, size=max(peer_length, 100_000))
    shared = symbols[:peer_length]
    column = shared[:, None]
    refitted, _ = model.refitted(shared, transitions=True)
    pairs = [(model, peer_of(model)), (refitted, peer_of(model).fit(column))]
    passes = {
        "forward": (
            lambda: model.log2_probability(symbols),
            lambda: peer_of(model).score(column),
            forward_target,
        ),
        "Baum-Welch": (
            lambda: model.refitted(symbols, transitions=True),
            lambda: peer_of(model).fit(column),
            training_target,
        ),
    }
    for (name, (ours, theirs, target)), (mine, peer) in zip(passes.items(), pairs, strict=True):
        equal = np.isclose(mine.log2_probability(shared) * np.log(2), peer.score(column), 1e-9, 0)
        speed, peer_speed = len(symbols) / best_seconds(ours), peer_length / best_seconds(theirs)
        yield Figure(
            f"HMM {name}, {states:,} states",
            speed,
            "symbols/s",
            "hmmlearn",
            peer_speed,
            f"{target:,} times, equal likelihoods",
            bool(equal and speed >= target * peer_speed),
        )
