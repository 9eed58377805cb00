import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM
from hypothesis import given
from hypothesis import strategies as st

from nechain.support.errors import InputError
from nechain.theory.properties.banded_hmm import BandedHMM
from nechain.theory.stationary.sizes import SizeChain
from tests.theory.brute_force import random_chain

KINDS = 4


def model_and_peer(seed, states):
    generator = np.random.default_rng(seed)
    sizes = SizeChain(*random_chain(seed, states)[:2])
    start = generator.dirichlet(np.ones(states))
    model = BandedHMM(sizes, start, generator.dirichlet(np.ones(KINDS), states))
    peer = CategoricalHMM(states, n_features=KINDS, init_params="", params="te", n_iter=1)
    peer.implementation = "scaling"
    peer.transmat_ = (
        np.diag(sizes.stay) + np.diag(sizes.add[:-1], 1) + np.diag(sizes.remove[1:], -1)
    )
    peer.startprob_, peer.emissionprob_ = start, model.emissions
    return model, peer


@given(st.integers(0, 2**32), st.integers(1, 20), st.integers(1, 200))
def test_forward_agrees_with_hmmlearn(seed, states, length):
    model, peer = model_and_peer(seed, states)
    symbols = np.random.default_rng(seed).integers(KINDS, size=length)
    expected = peer.score(symbols[:, None]) / np.log(2)
    assert model.log2_probability(symbols) == pytest.approx(expected, rel=1e-11)
    assert -model.bits(symbols).sum() == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize(("states", "length"), [(2, 50), (7, 25_001), (40, 5000)])
def test_a_baum_welch_pass_agrees_with_hmmlearn(states, length):
    model, peer = model_and_peer(states, states)
    symbols = np.random.default_rng(0).integers(KINDS, size=length)
    fitted, before = model.refitted(symbols, transitions=True)
    assert before == pytest.approx(peer.score(symbols[:, None]) / np.log(2))
    peer.fit(symbols[:, None])
    assert fitted.emissions == pytest.approx(peer.emissionprob_, abs=1e-8)
    assert fitted.sizes.add[:-1] == pytest.approx(np.diag(peer.transmat_, 1), abs=1e-8)
    assert fitted.sizes.remove[1:] == pytest.approx(np.diag(peer.transmat_, -1), abs=1e-8)


def test_ten_million_symbols_do_not_underflow():
    model, _ = model_and_peer(0, 8)
    shares = np.array([0.9, 0.1 - 1e-40, 1e-40, 0])
    alike = BandedHMM(model.sizes, model.start, np.tile(shares, (8, 1)))
    symbols = np.random.default_rng(0).integers(3, size=10_000_000)
    expected = np.bincount(symbols) @ np.log2(shares[:3])
    assert alike.log2_probability(symbols) == pytest.approx(expected, rel=1e-10)


def test_impossible_and_unknown_symbols():
    sizes = SizeChain(np.array([0.5, 0.5, 0]), np.array([0, 0.25, 0.5]))
    model = BandedHMM(sizes, np.array([1.0, 0, 0]), np.eye(3))
    assert model.bits([0, 1, 0, 2, 2]).tolist() == [0, 1, 2, np.inf, np.inf]
    assert model.log2_probability([0, 2]) == -np.inf
    with pytest.raises(InputError, match="symbol 1 is impossible"):
        model.refitted([0, 2])
    with pytest.raises(InputError, match="from 0 to 2"):
        model.bits([0, 3])
