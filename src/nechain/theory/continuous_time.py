"""The CTMC method (section 5.2): a chain takes its steps at the rate lambda(size).

A "same" step goes nowhere, so the generator's diagonal is -lambda (1 - s), not the paper's -lambda.
"""

from math import log

import numpy as np
import polars as pl
lazy from scipy.linalg import expm
lazy from scipy.special import gammaincinv, gammaln, xlogy

from nechain.history.history import History
from nechain.history.times import is_dated
from nechain.models.chain.replay import Replay
from nechain.models.chain.transitions import SAME
from nechain.support.arrays import Floats
from nechain.support.errors import InputError, TooLargeError
from nechain.theory.numerics import sum_by
from nechain.theory.stationary.sizes import SizeChain

_LARGEST_DENSE = 400
_MOST_WORK = 2e9


def flows(sizes: SizeChain, rates: Floats) -> SizeChain:
    """The rates of growing and of shrinking. Their stationary law is the law in time."""
    return SizeChain(sizes.add * rates, sizes.remove * rates)


def sizes_at(flow: SizeChain, time: float, start: int) -> Floats:
    """The law of the size at a time, from a size at time 0: a row of exp(R t)."""
    count, logs = len(flow.add), flow.log_distribution()
    if not (time >= 0 and 1 <= start <= count):
        raise InputError(f"the time must be from 0 up, and the starting size from 1 to {count}")
    # A reversible chain is within exp(-gap t) / sqrt(pi(start)) of its stationary law.
    if count == 1 or flow.spectral_gap() * time > 40 - logs[start - 1] / 2:
        return np.exp(logs)
    fastest = float((flow.add + flow.remove).max())
    if count <= _LARGEST_DENSE:
        return np.array(_by_squaring(flow, time, fastest)[start - 1])
    return _by_uniformisation(flow, time * fastest, fastest, start)


def _by_squaring(flow: SizeChain, time: float, fastest: float) -> Floats:
    """The matrix exponential of the generator, by scaling and squaring."""
    generator = np.diag(flow.add[:-1], 1) + np.diag(flow.remove[1:], -1)
    generator -= np.diag(flow.add + flow.remove)
    squarings = int(np.log2(1 + time * fastest))
    probabilities: Floats = np.maximum(expm(generator * time / 2.0**squarings), 0.0)
    for _ in range(squarings):
        probabilities = probabilities @ probabilities
        # Otherwise each squaring would double the rounding error in a row's sum.
        probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities


def _by_uniformisation(flow: SizeChain, mean_jumps: float, fastest: float, start: int) -> Floats:
    """Uniformisation: exp(R t) = sum_k Poisson(k; f t) (I + R / f)^k, for the fastest rate f."""
    most = int(mean_jumps + 10 * np.sqrt(mean_jumps) + 20)
    reach = slice(max(start - 1 - most, 0), start + most)
    uniformised = SizeChain(flow.add[reach] / fastest, flow.remove[reach] / fastest)
    if most * max(len(uniformised.add), 2000) > _MOST_WORK:
        raise TooLargeError(
            f"the law after about {mean_jumps:,.0f} steps over {len(uniformised.add):,} sizes is "
            "too large to compute; simulate the chain, or use the stationary law"
        )
    jumps, stay = np.arange(most), uniformised.stay
    law, mixed = np.zeros(len(stay)), np.zeros(len(flow.add))
    law[start - 1 - reach.start] = 1.0
    for weight in np.exp(xlogy(jumps, mean_jumps) - mean_jumps - gammaln(jumps + 1)):
        mixed[reach] += weight * law
        rising, falling = law[:-1] * uniformised.add[:-1], law[1:] * uniformised.remove[1:]
        law *= stay
        law[1:] += rising
        law[:-1] += falling
        law[law < 1e-250] = 0.0  # Subnormal numbers are slow.
    return mixed / float(mixed.sum())


def timing_bits(law: Floats, rates: Floats, resolution: float) -> float:
    """The mean entropy of a wait, counted in whole multiples of the resolution.

    `law` is the stationary law by step. The count is geometric; for a fine resolution its entropy
    tends to log2(e / (lambda * resolution)).
    """
    scaled = rates * resolution
    ends = -np.expm1(-scaled)
    return float(law @ (scaled * np.exp(-scaled) / ends - np.log(ends))) / log(2)


def fit_rates(history: History, stay: Floats | None) -> pl.DataFrame:
    """Maximum-likelihood rates by size, with the 95% interval of a rate after so many waits.

    Given `stay`, s by size, only changes are counted, which come at the rate lambda (1 - s).
    """
    replay = Replay.of(history)
    if not len(replay.sizes):
        raise InputError("fitting rates needs a history of at least two times")
    waits = np.diff(replay.times, prepend=history.times[:1])
    waits = waits / (np.timedelta64(1, "s") if is_dated(replay.times) else 1.0)
    counted = np.ones(len(waits))
    if stay is not None:
        counted[replay.transitions.kind == SAME] = 0.0
    steps, spent = sum_by(replay.sizes, counted), sum_by(replay.sizes, waits)
    seen = np.flatnonzero(steps * spent)
    steps, spent = steps[seen], spent[seen]
    exposure = spent if stay is None else spent * (1 - stay.take(seen - 1, mode="clip"))
    return pl.DataFrame(
        {
            "size": seen,
            "steps": steps.astype(np.int64),
            "time": spent,
            "rate": steps / exposure,
            "error": np.sqrt(steps) / exposure,
            "lower": gammaincinv(steps, 0.025) / exposure,
            "upper": gammaincinv(steps, 0.975) / exposure,
        }
    )
