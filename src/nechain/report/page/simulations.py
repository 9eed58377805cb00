"""The page's twin, goodness-of-fit check and forecast, sized so that it stays quick."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nechain.history.history import History
from nechain.inference.checks import Check
from nechain.inference.fitting.goodness_of_fit import HELD_OUT, Goodness, held_out_bits
from nechain.inference.forecasting.forecast import Forecast, forecast, predictor_for
from nechain.inference.surrogates.check import check_surrogates
from nechain.inference.surrogates.surrogate import surrogate
from nechain.report.chain_fit import FEWEST_STEPS
from nechain.report.findings import Findings
from nechain.report.missing import Missing, present
from nechain.support.errors import InputError

_FORECAST_RUNS = 39
# A forecast covers a share of the history's length, cut to so many events or, if more, steps.
_SHARE_AHEAD, _EVENTS_AHEAD, _STEPS_AHEAD = 0.05, 500, 10
# A twin covers the start of the history, up to about so many contacts or ties.
_TWIN_INTERACTIONS, _FEWEST_TWIN_STEPS = 10_000, 3


class Twin(NamedTuple):
    """The part of the history that was imitated, and its statistics beside the twin's."""

    original: History
    check: Check


def checked_twin(analysis: Findings) -> Twin:
    """One surrogate of the history, or of its start if it is long."""
    history, offsets = analysis.history, analysis.history.table.offsets
    share = _TWIN_INTERACTIONS / present(analysis.explanation).events
    stop = int(np.searchsorted(offsets, offsets[1] + share * (offsets[-1] - offsets[1])))
    if (stop := max(stop, _FEWEST_TWIN_STEPS)) < len(history.times):
        history = history[: history.times[stop]]
    return Twin(history, check_surrogates(history, surrogate(history, seed=analysis.seed)))


def checked_fit(analysis: Findings) -> Goodness:
    """The fit's own check, which decided what is reported, with a held-out part if it leads."""
    fit = present(analysis.chain.reported)
    if not analysis.chain.leads:
        return fit.goodness
    return replace(fit.goodness, held_out=held_out_bits(fit, HELD_OUT))


def short_forecast(analysis: Findings) -> Forecast:
    """The nodes and edges a little way past the end, under the model that suits the history."""
    history, adaptive = analysis.history, present(analysis.futures)
    steps, fit = len(history.times), analysis.chain.reported
    if steps < FEWEST_STEPS:
        raise InputError(f"a forecast takes {FEWEST_STEPS} steps, and the history has {steps}")
    affordable = max(_EVENTS_AHEAD * steps // max(history.events, 1), _STEPS_AHEAD)
    ahead = min(math.ceil(steps * _SHARE_AHEAD), affordable)
    predictor = adaptive if isinstance(fit, Missing) else predictor_for(adaptive, fit)
    return forecast(history, steps=ahead, model=predictor, runs=_FORECAST_RUNS, seed=analysis.seed)
