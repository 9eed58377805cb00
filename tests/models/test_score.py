"""Every model's score is one type, whose tables add up to its totals."""

import numpy as np
import pytest

import nechain as nc
from nechain.models.score import Score

CHAIN = nc.ErdosRenyiChain(nc.Schedule.of_size(8, 0.4, 0.3), q=0.2)
SCORERS = {
    "adaptive": nc.Adaptive().score,
    "chain": CHAIN.score,
    "graphs": lambda history: CHAIN.score(history, of="graphs"),
    "surprise": nc.surprise,
    "chain's surprise": lambda history: nc.surprise(history, CHAIN),
}


@pytest.mark.parametrize("scorer", SCORERS.values(), ids=SCORERS)
def test_the_tables_of_any_score_agree_with_its_arrays(scorer):
    history = CHAIN.simulate(200, seed=1)
    score = scorer(history)
    assert isinstance(score, Score)
    assert len(score.bits) == len(score.expected) == len(score.variance) == 200
    steps, sizes = score.steps(), np.diff(history.net().table.offsets)
    np.testing.assert_allclose(steps["bits"][1:], score.bits, atol=1e-9)
    np.testing.assert_allclose(score.who + score.whom + score.when, score.bits, atol=1e-9)
    assert score.windows(50)["bits"].sum() == pytest.approx(score.total + score.start_bits)
    assert score.events()["bits"].sum() == pytest.approx(steps["bits"].filter(sizes > 0).sum())
    assert score.bits_per_event == pytest.approx(score.total / history.events)
    assert len(score.nodes()) == history.nodes
