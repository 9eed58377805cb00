"""The order that is given to simultaneous changes keeps within a chain's bounds."""

import numpy as np
import pytest

import nechain as nc
from nechain import laws
from nechain.models.chain.replay import Replay
from nechain.models.chain.scoring import ChainScore

SMALL = nc.ErdosRenyiChain(nc.Schedule.of_size(3, 0.4, 0.4), q=0.5)
BUSY = nc.Schedule.of_size(5, 0.3, 0.3, add_edge=0.2, remove_edge=0.1)
BOUNDED = {
    "two sizes": nc.ErdosRenyiChain([0.6, 0], [0, 0.6], q=0.3),
    "small": SMALL,
    "a floor": nc.ErdosRenyiChain([0.5, 0.4, 0.4, 0.4, 0], [0, 0.3, 0, 0.4, 0.4], q=0.3),
    "edge steps": nc.Chain(BUSY, laws.Attach(laws.Poisson(1), laws.Preferential()), returning=0.3),
    "directed": nc.Chain(
        BUSY, laws.Independent(0.4), incoming=laws.Independent(0.2), directed=True
    ),
    "phases": nc.PhasedChain([SMALL, nc.Chain(BUSY, laws.Independent(0.4))], [1020]),
}


@pytest.mark.parametrize("window", [3, 10, 60])
@pytest.mark.parametrize("chain", BOUNDED.values(), ids=BOUNDED)
def test_a_resampled_simulation_is_possible_under_its_chain(chain, window):
    history = chain.simulate(3000, seed=window).resample(window)
    score = chain.score(history)
    assert np.isfinite(score.total)
    assert score.step + score.node + score.links - score.order == pytest.approx(score.bits)
    assert nc.decompress(nc.compress(history, model=chain)) == history


def test_an_order_that_the_chain_allows_is_kept():
    roomy = nc.ErdosRenyiChain(nc.Schedule.of_size(400, 0.4, 0.4), q=0.02)
    replay = Replay.of(roomy.simulate(500, seed=1, start=200).resample(20))
    assert ChainScore.of(roomy, replay).replay is replay


def test_a_step_that_ends_past_the_bound_is_still_impossible():
    growing = nc.ErdosRenyiChain(nc.Schedule.constant(0.6, 0.2), q=0.5)
    assert SMALL.score(growing.simulate(100, seed=1).resample(10)).total == np.inf
