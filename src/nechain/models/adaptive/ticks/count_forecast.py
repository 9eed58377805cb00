"""The forecast of a step's additions and removals, made before any of it is seen.

It combines exponential moving averages. Each is weighted by the inverse fourth power of its recent
mean squared error, which is measured on the square roots of the counts.
"""

import numpy as np

from nechain.engine.jit import inline
from nechain.models.adaptive.ticks.state import FORECASTERS
from nechain.support.arrays import Record

# Each forecaster is a moving average, which gives the latest count this share.
_SHARES = np.array([1, 1 / 4, 1 / 16, 1 / 128])
_STEPS_JUDGED = 64


@inline
def forecast_counts(state: Record, step: Record) -> None:
    """Combine the moving averages into this step's forecast."""
    for sign in range(2):
        weighted, weights = 0.0, 0.0
        for forecaster in range(FORECASTERS):
            miss = state.misses[sign, forecaster] + 1e-3
            weight = 1.0 / (miss * miss * miss * miss)
            weighted += weight * state.averages[sign, forecaster]
            weights += weight
        step.forecast[sign] = state.forecast[sign] = weighted / weights


@inline
def update_forecasters(state: Record) -> None:
    """Learn the step's counts. The first step builds the graph, so the second overrides it."""
    is_under_way = state.step > 2
    for sign in range(2):
        count, state.counts[sign] = state.counts[sign], 0.0
        if is_under_way:
            # A mass change must not make the next one seem usual.
            count = min(count, 3.0 * state.forecast[sign] + 8.0)
        for forecaster in range(FORECASTERS):
            average, missed = state.averages[sign, forecaster], state.misses[sign, forecaster]
            miss = np.sqrt(count) - np.sqrt(average)
            if is_under_way:
                state.misses[sign, forecaster] += (miss * miss - missed) / _STEPS_JUDGED
            share = max(_SHARES[forecaster], 1.0 / max(state.step - 1, 1))
            state.averages[sign, forecaster] = max(average + share * (count - average), 1e-6)
