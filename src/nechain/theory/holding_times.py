"""The s(g) method (section 5.1): time as a fixed tick, and holding times set through s."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.optimize import lsq_linear

from nechain.models.chain.definition import ChainDefinition
from nechain.models.chain.schedule import Schedule
from nechain.support.arrays import Floats
from nechain.support.errors import ModelError
from nechain.theory.enumeration.state_space import matrix_of
from nechain.theory.stationary.ergodicity import size_chain
from nechain.theory.stationary.sizes import SizeChain

# Compensation may slow the traffic between two sizes to this share of what suits them, no further.
_LEAST_SHARE = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class Retimed[Model: ChainDefinition]:
    """A chain with new holding times, and what that did. The arrays are by size."""

    chain: Model
    wanted: Floats
    holding_times: Floats
    before: Floats
    after: Floats

    @property
    def shift(self) -> float:
        """The total variation distance between the old size distribution and the new."""
        return float(np.abs(self.after - self.before).sum() / 2)

    def to_frame(self) -> pl.DataFrame:
        """A row for each size."""
        columns = {
            name: getattr(self, name) for name in ("wanted", "holding_times", "before", "after")
        }
        return pl.DataFrame({"size": np.arange(1, len(self.after) + 1), **columns})

    def __repr__(self) -> str:
        missed = np.abs(self.holding_times / self.wanted - 1).max()
        return (
            f"<Retimed: the size distribution moved by {self.shift:.3f}; "
            f"holding times are within {missed:.1%} of those wanted>"
        )


def retimed[Model: ChainDefinition](
    chain: Model,
    with_schedule: Callable[[Schedule], Model],
    times: ArrayLike,
    tick: float,
    *,
    compensate: bool,
) -> Retimed[Model]:
    """Set s for each size so that a graph lasts these times on average, at `tick` a step.

    `with_schedule` gives a copy of the chain under a new schedule.
    """
    old = size_chain(chain)
    if chain.has_edge_steps or chain.rate or chain.n_max in (None, 1):
        raise ModelError(
            "holding times are set for a chain in discrete time, with a largest size above 1 and "
            "no edge steps"
        )
    leaving = _leaving_probabilities(times, tick, len(old.add))
    new = (_with_same_distribution if compensate else _with_same_ratios)(old, leaving)
    reached = tick / (new.add + new.remove)
    changed = with_schedule(Schedule(*new))
    return Retimed(changed, tick / leaving, reached, old.distribution(), new.distribution())


def _leaving_probabilities(holding_times: ArrayLike, tick: float, n_max: int) -> Floats:
    """1 - s for each size, from equation 5.1."""
    wanted = np.asarray(holding_times, np.float64)
    if wanted.shape not in ((), (n_max,)):
        raise ModelError(f"give one holding time, or one for each of the {n_max} sizes")
    if not (tick > 0 and np.all((wanted > tick) & np.isfinite(wanted))):
        raise ModelError(
            f"every holding time must be finite and longer than the tick, {tick:g}, "
            "which must be positive"
        )
    return np.broadcast_to(tick / wanted, n_max)


def _with_same_ratios(sizes: SizeChain, leaving: Floats) -> SizeChain:
    """The schedule that leaves each size with these probabilities, at the old ratio a : r."""
    factors = leaving / (sizes.add + sizes.remove)
    return SizeChain(sizes.add * factors, sizes.remove * factors)


def _with_same_distribution(sizes: SizeChain, leaving: Floats) -> SizeChain:
    """The schedule with the old size distribution whose leaving probabilities are nearest these.

    Scaling a(i) and r(i + 1) alike keeps the distribution. That gives n_max - 1 factors for n_max
    targets, so the relative errors are minimised by least squares.
    """
    upward, downward = (sizes.add / leaving)[:-1], (sizes.remove / leaving)[1:]
    scales = 1 / np.maximum(upward, downward)
    gaps = np.arange(len(scales))
    shares, shape = np.r_[upward * scales, downward * scales], (len(leaving), len(gaps))
    met = matrix_of(shares, np.r_[gaps, gaps + 1], np.r_[gaps, gaps], shape)
    bounds = (_LEAST_SHARE, np.inf)
    if len(leaving) <= 300:
        best = lsq_linear(met.toarray(), np.ones(len(leaving)), bounds, method="bvls")
    else:
        best = lsq_linear(met, np.ones(len(leaving)), bounds, tol=1e-6, lsmr_maxiter=200)
    factors = best.x * scales
    fitted = SizeChain(sizes.add * np.r_[factors, 0.0], sizes.remove * np.r_[0.0, factors])
    for size in np.flatnonzero(fitted.add + fitted.remove >= 1)[:1] + 1:
        raise ModelError(
            f"keeping the size distribution needs a holding time under a tick at size {size}; "
            "use a shorter tick"
        )
    return fitted
