import numpy as np
import pytest
from scipy import stats

from nechain.engine import channel as channels
from nechain.engine import portable_math
from nechain.engine.decisions import by_weight, flag, one_of, raw_bits
from nechain.engine.jit import kernel

WEIGHTS = np.array([0.5, 0.0, 3.0, 1e-3, 1.0, 0.0])


@kernel
def decide(channel, weights, outcomes):
    for row in range(len(outcomes)):
        outcomes[row, 0] = flag(channel, 0.02, outcomes[row, 0] == 1)
        outcomes[row, 1] = one_of(channel, 7, outcomes[row, 1])
        outcomes[row, 2] = by_weight(channel, weights, len(weights), outcomes[row, 2])
        outcomes[row, 3] = raw_bits(channel, 37, outcomes[row, 3])


def produced(channel, rows):
    outcomes = np.zeros((rows, 4), np.int64)
    decide(channel, WEIGHTS, outcomes)
    return outcomes


def test_draws_follow_the_weights():
    counts = np.bincount(produced(channels.drawing(1), 100_000)[:, 2], minlength=6)
    possible = WEIGHTS > 0
    assert not counts[~possible].any()
    expected = 100_000 * WEIGHTS[possible] / WEIGHTS.sum()
    assert stats.chisquare(counts[possible], expected).pvalue > 1e-5


@pytest.mark.parametrize("rows", [0, 1, 2, 3, 50, 20_000])
def test_reading_returns_what_was_written_in_the_bits_that_were_scored(rows):
    outcomes = produced(channels.drawing(rows), rows)
    scoring, writing = channels.scoring(), channels.writing(8 * rows)
    decide(scoring, WEIGHTS, outcomes)
    decide(writing, WEIGHTS, outcomes)
    payload = channels.payload(writing)
    assert np.array_equal(produced(channels.reading(payload), rows), outcomes)
    assert len(payload) == pytest.approx(scoring.state.bits / 8, abs=2)


def test_bits_lie_near_the_expected_bits():
    scoring = channels.scoring(with_moments=True)
    decide(scoring, WEIGHTS, produced(channels.drawing(2), 50_000))
    state = scoring.state
    per_row = stats.entropy([0.02, 0.98], base=2) + np.log2(7) + stats.entropy(WEIGHTS, base=2) + 37
    assert state.expected == pytest.approx(50_000 * per_row)
    assert abs(state.bits - state.expected) < 5 * np.sqrt(state.variance)


@pytest.mark.parametrize("payload", [b"", b"\xff" * 500, np.random.default_rng(3).bytes(500)])
def test_any_bytes_decode_to_possible_outcomes(payload):
    outcomes = produced(channels.reading(payload), 200)
    assert (WEIGHTS[outcomes[:, 2]] > 0).all()
    assert outcomes[:, 1].max() < 7


def test_portable_functions_agree_with_numpy():
    for value in np.random.default_rng(4).uniform(-60, 60, 200):
        assert portable_math.exp2(value) == pytest.approx(np.exp2(value), rel=1e-14)
        assert portable_math.log2(np.exp2(value)) == pytest.approx(value, abs=1e-13)
