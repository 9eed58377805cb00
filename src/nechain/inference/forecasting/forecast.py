"""Monte Carlo forecasts of tracked properties, with prediction intervals."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nechain.history.history import History
from nechain.history.properties.tracking import Property, property_name
from nechain.history.times import TimeLike, Times, parse_time, to_series
from nechain.inference.fitting.fit import fit
from nechain.inference.fitting.result import Fit
from nechain.inference.forecasting.block_bootstrap import bootstrap_paths, tracked_numbers
from nechain.inference.forecasting.predictor import (
    AdaptivePredictor,
    Predictor,
    Simulator,
    predict,
)
from nechain.inference.surprise import Model
from nechain.models.adaptive.model import Adaptive
from nechain.models.chain.replay import Replay
from nechain.support.arrays import Floats, Ints
from nechain.support.errors import InputError, TooLargeError
from nechain.support.parallel import run_all
from nechain.support.seeds import settle_seed, split_seed
from nechain.support.wording import counted

DEFAULT_PROPERTIES = ("nodes", "edges")
MOST_STEPS = 10_000_000
MOST_RUNS = 100_000
_MOST_POINTS = 1000
_POINTS_IN_TIME = 50
_GROUPS = 16
_FEWEST_STEPS_TO_FIT = 50


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """Simulated paths of some properties. The first point is the end of the history."""

    # By property: a row for each run and a column for each point.
    samples: dict[str, Floats]
    # Each point's step and time. One of the two is fixed, and the other is the median over runs.
    steps: Ints
    times: Times
    level: float
    seed: int
    model: Model
    # How many of the runs, the last ones, come from the block bootstrap and not from the model.
    precedents: int
    zoned: bool = False

    def __getitem__(self, name: str) -> pl.DataFrame:
        """One property's mean, median and interval at each point."""
        if name not in self.samples:
            raise InputError(f"{name!r} was not forecast; there are {', '.join(self.samples)}")
        values = np.sort(self.samples[name], axis=0)
        outside = _runs_outside(len(values), self.level)
        return pl.DataFrame(
            {
                "step": self.steps,
                "time": to_series(self.times, self.zoned),
                "mean": values.mean(axis=0),
                "median": np.median(values, axis=0),
                "lower": values[outside],
                "upper": values[-1 - outside],
            }
        )

    def to_frame(self) -> pl.DataFrame:
        """A row for each property and point."""
        return pl.concat(
            self[name].select(pl.lit(name).alias("property"), pl.all()) for name in self.samples
        )

    def __repr__(self) -> str:
        # The time may lie past the year 9999, which Python's datetime cannot hold.
        ends = {name: self[name].drop("time").row(-1, named=True) for name in self.samples}
        parts = (
            f"{name} {end['median']:g} [{end['lower']:g}, {end['upper']:g}]"
            for name, end in ends.items()
        )
        steps = counted(int(self.steps[-1]), "step")
        return f"Forecast(after {steps}, at {self.level:.0%}: {', '.join(parts)})"

    def _repr_html_(self) -> str:
        return self.to_frame()._repr_html_()


class _Run(NamedTuple):
    steps: Ints
    times: Times
    values: dict[str, Floats]


def forecast(
    history: History,
    *properties: Property,
    steps: int | None = None,
    until: TimeLike | None = None,
    model: Model | Predictor | None = None,
    runs: int = 200,
    level: float = 0.9,
    seed: int | None = None,
    executor: Executor | None = None,
) -> Forecast:
    """Forecast named properties, or functions of a graph, for so many steps or until a time.

    Under a chain, each prediction interval holds the truth with probability at least `level` if the
    chain is right. Under the adaptive model, half the runs are a block bootstrap of the history's
    recent changes. By default the model is the one with the shorter code length, and the properties
    are nodes and edges.
    """
    if not isinstance(runs, Integral) or not 0 < level < 1 or _runs_outside(runs, level) < 0:
        raise InputError(
            f"an interval needs a level between 0 and 1, and at least 2 / (1 - level) - 1 runs; "
            f"{runs!r} runs at {level!r} will not do"
        )
    if runs > MOST_RUNS:
        raise TooLargeError(f"a forecast takes at most {MOST_RUNS:,} runs")
    named = _named(properties or DEFAULT_PROPERTIES)
    if (steps is None) == (until is None):
        raise InputError("give either a number of steps or a time to forecast until")
    points = _step_points(steps) if until is None else _time_points(history, until)
    seed, predictor = settle_seed(seed), _predictor(history, model)
    *seeds, bootstrap_seed = split_seed(seed, runs + 1)
    count = runs // 2 if isinstance(predictor.model, Adaptive) else 0
    resampled = bootstrap_paths(
        history, named, points, by_time=until is not None, count=count, seed=bootstrap_seed
    )
    if until is None:
        run = partial(_run_by_step, predictor.simulator(), named, points)
    else:
        run = partial(
            _run_by_time, predictor.simulator(), named, points, _initial_steps(history, points)
        )
    done = _run_in_groups(run, seeds[len(next(iter(resampled.values()))) :], executor)
    samples = {
        name: np.vstack([*(run.values[name] for run in done), resampled[name]]) for name in named
    }
    at_steps, times = (
        _lower_median([run.steps for run in done]),
        _lower_median([run.times for run in done]),
    )
    return Forecast(
        samples, at_steps, times, level, seed, predictor.model, runs - len(done), history.zoned
    )


def predictor_for(adaptive: AdaptivePredictor, fitted: Fit | None = None) -> Predictor:
    """Choose between the adaptive model and a fitted chain, by code length.

    The chain is chosen if each step of the history is one of its transitions, and it costs fewer
    bits. Where a chain is right it forecasts better, since the adaptive model's small errors add up
    over the steps.
    """
    history = adaptive.history
    if history.has_contacts or len(history.times) < _FEWEST_STEPS_TO_FIT:
        return adaptive
    if Replay.of(history).is_net_change:
        return adaptive
    fitted = fit(history, quick=True) if fitted is None else fitted
    surprise = adaptive.surprise().surprise
    adaptive_bits = surprise.who[1:].sum() + surprise.whom[1:].sum()
    return predict(history, fitted.model) if fitted.bits < adaptive_bits else adaptive


def _predictor(history: History, model: Model | Predictor | None) -> Predictor:
    predictor = model if isinstance(model, Predictor) else predict(history, model)
    if predictor.history is not history and predictor.history != history:
        raise InputError("this predictor follows another history; pass its model instead")
    if model is None and isinstance(predictor, AdaptivePredictor):
        return predictor_for(predictor)
    return predictor


def _run_in_groups(
    run: Callable[[int], _Run], seeds: list[int], executor: Executor | None
) -> list[_Run]:
    """The runs go in a few groups, since the model's state is sent with each."""
    size = -(-len(seeds) // _GROUPS)
    groups = [seeds[first : first + size] for first in range(0, len(seeds), size)]
    done = run_all("Forecasting", partial(_run_group, run), groups, executor)
    return [each for group in done for each in group]


def _run_group(run: Callable[[int], _Run], seeds: list[int]) -> list[_Run]:
    return [run(seed) for seed in seeds]


def _runs_outside(runs: int, level: float) -> int:
    """How many runs lie beyond each end of a distribution-free prediction interval.

    The truth is exchangeable with the runs, so each of the runs + 1 ranks is equally probable.
    """
    return int((runs + 1) * (1 - level) / 2 + 1e-9) - 1


def _named(properties: tuple[Property, ...]) -> dict[str, Property]:
    names = [
        getattr(what, "__name__", "function") if callable(what) else property_name(what)
        for what in properties
    ]
    if len(set(names)) < len(names):
        raise InputError(f"two properties share a name, among {', '.join(names)}")
    return dict(zip(names, properties, strict=True))


def _step_points(steps: Any) -> Ints:
    if not isinstance(steps, Integral) or int(steps) < 1:
        raise InputError(f"the number of steps is a whole number from 1 up, not {steps!r}")
    count = _within_limit(int(steps))
    return np.linspace(0, count, min(count, _MOST_POINTS) + 1).round().astype(np.int64)


def _time_points(history: History, until: TimeLike) -> Times:
    if not len(history.times):
        raise InputError("the history has no steps to go on from")
    end = parse_time(until, history.times, last=True)
    if end <= history.end:
        last = history.format_time(history.end)
        raise InputError(f"a forecast must reach past the history's end, {last}, unlike {until}")
    ahead = (end - history.end) * np.linspace(0, 1, _POINTS_IN_TIME + 1)[:-1]
    return np.unique(np.append(history.end + ahead.astype(np.diff(history.times).dtype), end))


def _within_limit(steps: int) -> int:
    if steps > MOST_STEPS:
        raise TooLargeError(f"a forecast goes at most {MOST_STEPS:,} steps ahead")
    return steps


def _drawn(draw: Simulator, steps: int, seed: int) -> tuple[History, Times]:
    """One run. Times are 64-bit, so nanoseconds end in the year 2262, and may wrap round."""
    with suppress(OverflowError):
        future, times = draw(steps, seed)
        if (times[1:] >= times[:-1]).all():
            return future, times
    raise TooLargeError("the forecast runs past the latest time that the history's unit can hold")


def _run_by_step(draw: Simulator, named: Mapping[str, Property], points: Ints, seed: int) -> _Run:
    future, times = _drawn(draw, int(points[-1]), seed)
    return _Run(points, times[points], _values(future, named, points - len(times)))


def _initial_steps(history: History, points: Times) -> int:
    """A first guess at the steps to the last point: a few more than an equal time held lately."""
    past, length = history.times, points[-1] - points[0]
    if len(past) > 1:
        _within_limit(int(len(past) * (length / (past[-1] - past[0]))))
    return 8 + int(np.count_nonzero(past >= points[0] - length))


def _run_by_time(
    draw: Simulator, named: Mapping[str, Property], points: Times, steps: int, seed: int
) -> _Run:
    future, times = _drawn(draw, steps, seed)
    while times[-1] < points[-1]:
        steps = _within_limit(2 * steps)
        future, times = _drawn(draw, steps, seed)
    reached = np.searchsorted(times, points, "right") - 1
    places = reached - len(times)
    if future.has_contacts:
        # Contacts also expire between steps.
        future = future.as_changes()
        places = np.searchsorted(future.times, points, "right") - 1
    return _Run(reached, points, _values(future, named, places))


def _values(future: History, named: Mapping[str, Property], places: Ints) -> dict[str, Floats]:
    tracked = tracked_numbers(future, named)
    return {name: values[places].astype(np.float64) for name, values in tracked.items()}


def _lower_median(rows: list[Times]) -> Times:
    """The lower median of each column, which needs no arithmetic on dates."""
    middle: Times = np.sort(rows, axis=0)[(len(rows) - 1) // 2]
    return middle
