"""The banded hidden Markov model beside hmmlearn, and the theory's accuracy and speed."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from hmmlearn.hmm import CategoricalHMM

from benchmarks.harness import Figure, best_seconds
from nechain.theory.properties.banded import BandedHMM
from nechain.theory.sizes import SizeChain

SYMBOL_KINDS = 12
# By number of states: the symbols that hmmlearn gets, and the wanted ratios for the two passes.
HMM_WORKLOADS = {8: (1_000_000, 5, 3), 100: (20_000, 100, 30), 1000: (300, 1000, 200)}


def measure(data: Path | None) -> Iterator[Figure]:
    for states, workload in HMM_WORKLOADS.items():
        yield from beside_hmmlearn(states, *workload)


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
