"""The evaluation of link prediction, against scikit-learn and plain loops."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score

import nechain as nc
from nechain.inference.link_evaluation import HeldOutLinks, average_precision, reciprocal_ranks


def contacts(source, target, directed=True, **columns):
    ends = {"time": np.arange(len(source)) // 3, "source": source, "target": target}
    return nc.History.from_frame(pl.DataFrame(ends | columns), kind="contacts", directed=directed)


def test_average_precision_is_scikit_learns():
    true, false = np.random.default_rng(1).integers([[3], [0]], 9, size=(2, 450))
    expected = [
        average_precision_score(np.repeat([1, 0], len(true[part])), [*true[part], *false[part]])
        for part in (slice(0, 200), slice(200, 400), slice(400, 450))
    ]
    assert average_precision(true, false) == pytest.approx(np.mean(expected))


def test_ranks_skip_other_true_targets_and_share_ties():
    scores, is_true = np.array([[5.0, 4, 3, 3, 3, 1]]), np.array([[1, 0, 1, 0, 0, 0]], bool)
    assert reciprocal_ranks(scores, np.array([2]), is_true) == 1 / 3


@pytest.mark.parametrize("directed", [True, False])
def test_the_rules_and_negatives_see_only_the_past(directed):
    rng = np.random.default_rng(2)
    types = [(None, "a", "b")[kind] for kind in rng.integers(3, size=1500)]
    held = HeldOutLinks(contacts(*rng.integers(25, size=(2, 1500)), directed, edge_type=types))

    def listed(links):
        return [
            (step, (kind, *((u, v) if directed else sorted((u, v)))))
            for step, u, v, kind in zip(*links, strict=True)
        ]

    links, asked = listed(held.links), held.random_negatives(rng)
    last = np.array(
        [
            max((s for s, p in links if p == pair and s < step), default=-1)
            for step, pair in listed(asked)
        ]
    )
    np.testing.assert_array_equal(held.edge_bank(asked), last >= 0)
    np.testing.assert_array_equal(np.floor(held.recency(asked)), last + 1)
    np.testing.assert_array_equal(held.happened(asked), [link in links for link in listed(asked)])
    steps = held.tested.step[:200]
    drawn = {pair for _, pair in listed(held.historical_negatives(rng))[:200]}
    assert len(drawn) == 200
    assert drawn <= {pair for step, pair in links if step < steps[0]}
    assert not drawn & {pair for step, pair in links if step in steps}
    assert held.queries(held.tested)["edge_type"].to_list() == types[-len(held.tested.step) :]


def test_noise_is_at_chance_and_a_habit_is_not():
    rng = np.random.default_rng(3)
    source, target = rng.integers(100, size=(2, 6000))
    noise = nc.evaluate_prediction(contacts(source, target))
    assert noise["method"].to_list() == ["nechain", "EdgeBank", "recency"]
    # The standard errors of 900 links are about 0.015 and 0.004.
    assert noise["ap_random"].to_numpy() == pytest.approx(0.5, abs=0.06)
    assert noise["mrr"][0] == pytest.approx(np.mean(1 / np.arange(1, 101)), abs=0.016)
    habit = nc.evaluate_prediction(contacts(source, np.where(target < 60, source + 1, target)))
    assert habit["mrr"][0] > 0.55 > habit["mrr"][2] > habit["mrr"][1]


def test_one_step_is_refused():
    with pytest.raises(nc.InputError, match="two or more times"):
        nc.evaluate_prediction(contacts([1, 2], [2, 3]))
