"""The simulations that only the page shows, each sized so that the page stays quick."""

import math

from nechain.history.history import History
from nechain.inference.fitting.goodness import Goodness
from nechain.inference.prediction.forecast import Forecast, forecast, suited_model
from nechain.inference.surprise import Model
from nechain.models.adaptive.model import Adaptive
from nechain.report.analysis import Analysis
from nechain.report.parts import Missing, present
from nechain.support.errors import InputError

# The runs for a short history and for a long one, which has more than so many events.
_CHECK_RUNS, _FORECAST_RUNS, _MANY_EVENTS = (9, 4), (39, 19), 100_000
_FEWEST_STEPS = 10
# A forecast covers a share of the history's length, cut to so many events or, if more, steps.
_SHARE_AHEAD, _EVENTS_AHEAD, _STEPS_AHEAD = 0.05, 500, 10


def checked_fit(analysis: Analysis) -> Goodness:
    """Simulations of the fitted chain beside the data."""
    fit = present(analysis.fit)
    _require_steps(analysis, "check a fit against")
    return fit.check(runs=_runs(analysis, *_CHECK_RUNS), seed=analysis.seed)


def short_forecast(analysis: Analysis) -> Forecast:
    """The nodes and edges a little way past the end, under the model that suits the history."""
    history = analysis.history
    present(analysis.surprise)
    _require_steps(analysis, "forecast from")
    steps = len(history.times)
    affordable = max(_EVENTS_AHEAD * steps // max(history.events, 1), _STEPS_AHEAD)
    ahead = min(math.ceil(steps * _SHARE_AHEAD), affordable)
    model, runs = forecasting_model(analysis), _runs(analysis, *_FORECAST_RUNS)
    return forecast(_lately(history), steps=ahead, model=model, runs=runs, seed=analysis.seed)


def forecasting_model(analysis: Analysis) -> Model:
    """The model that suits the history, from what the analysis has already found."""
    if isinstance(analysis.fit, Missing):
        return Adaptive()
    return suited_model(analysis.history, analysis.fit, present(analysis.surprise))


def _lately(history: History) -> History:
    """The model reads the history again, so it gets only the end of a long one, with its state."""
    if history.has_contacts or history.events <= _MANY_EVENTS:
        return history
    first = int(history.table.offsets.searchsorted(history.events - _MANY_EVENTS))
    return history.between(history.times[max(min(first, len(history.times) - _FEWEST_STEPS), 0)])


def _runs(analysis: Analysis, if_short: int, if_long: int) -> int:
    return if_long if analysis.history.events > _MANY_EVENTS else if_short


def _require_steps(analysis: Analysis, purpose: str) -> None:
    steps = len(analysis.history.times)
    if steps < _FEWEST_STEPS:
        raise InputError(f"{steps} steps are too few to {purpose}; it takes {_FEWEST_STEPS}")
