"""Forecasts of tracked properties, by simulating on from the end of a history many times."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nechain.history.history import History
from nechain.history.times import TimeLike, Times, parse_time, to_series
from nechain.history.tracking.properties import Property, property_name, track
from nechain.inference.fitting.fit import fit
from nechain.inference.fitting.result import Fit
from nechain.inference.prediction.futures import Futures, predict
from nechain.inference.surprise import Model, SurpriseTables, surprise
from nechain.models.adaptive.model import Adaptive
from nechain.models.chain.replay import Replay
from nechain.support import progress
from nechain.support.arrays import Floats, Ints
from nechain.support.errors import InputError, TooLargeError
from nechain.support.parallel import run_each
from nechain.support.seeds import settle_seed, split_seed

DEFAULT_PROPERTIES = ("nodes", "edges")
MOST_STEPS = 10_000_000
MOST_RUNS = 100_000
_MOST_POINTS = 1000
_POINTS_IN_TIME = 50
_GROUPS = 16
_FEWEST_STEPS_TO_FIT = 50


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """Where some properties may go. The first point is the end of the history."""

    # By property: a row for each run and a column for each point.
    samples: dict[str, Floats]
    # Each point's step and time. One of the two is fixed, and the other is the median over runs.
    steps: Ints
    times: Times
    level: float
    seed: int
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
        ends = {name: self[name].row(-1, named=True) for name in self.samples}
        parts = (
            f"{name} {end['median']:g} [{end['lower']:g}, {end['upper']:g}]"
            for name, end in ends.items()
        )
        return f"Forecast(after {self.steps[-1]:,} steps, at {self.level:.0%}: {', '.join(parts)})"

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
    model: Model | Futures | None = None,
    runs: int = 200,
    level: float = 0.9,
    seed: int | None = None,
    executor: Executor | None = None,
) -> Forecast:
    """Forecast named properties, or functions of a graph, for so many steps or until a time.

    Each interval holds the truth with a chance of at least `level`, if the model is right. The
    default model is `suited_model`'s, and the default properties are the nodes and the edges.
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
    model = suited_model(history) if model is None else model
    futures = model if isinstance(model, Futures) else predict(history, model)
    if until is None:
        work = partial(_runs_by_step, futures, named, _step_points(steps))
    else:
        work = partial(_runs_by_time, futures, named, _time_points(history, until))
    seed = settle_seed(seed)
    seeds, size = split_seed(seed, runs), -(-runs // _GROUPS)
    done: list[_Run] = []
    with progress.task("Forecasting", runs) as advance:
        groups = (seeds[first : first + size] for first in range(0, runs, size))
        for group in run_each(work, groups, executor):
            done += group
            advance(len(group))
    samples = {name: np.array([run.values[name] for run in done]) for name in named}
    at_steps, times = _middle([run.steps for run in done]), _middle([run.times for run in done])
    return Forecast(samples, at_steps, times, level, seed, history.zoned)


def suited_model(
    history: History, fitted: Fit | None = None, learnt: SurpriseTables | None = None
) -> Model:
    """The fitted chain, if its steps are the history's own and it describes them more briefly.

    Otherwise the adaptive model, whose small errors add up over the steps where a chain is right.
    `fitted` and `learnt` save work where they are at hand.
    """
    if history.has_contacts or len(history.times) < _FEWEST_STEPS_TO_FIT:
        return Adaptive()
    if Replay.of(history).is_net_change:
        return Adaptive()
    fitted = fit(history, quick=True) if fitted is None else fitted
    steps = (surprise(history) if learnt is None else learnt).steps()[1:]
    adaptive_bits = float((steps["who"] + steps["whom"]).sum())
    return fitted.model if fitted.bits < adaptive_bits else Adaptive()


def _runs_outside(runs: int, level: float) -> int:
    """The truth is one more run, so it has the same chance of each of the runs + 1 ranks."""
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


def _runs_by_step(
    futures: Futures, named: Mapping[str, Property], points: Ints, seeds: list[int]
) -> list[_Run]:
    runs = []
    for seed in seeds:
        future, times = futures.draw(int(points[-1]), seed)
        runs.append(_Run(points, times[points], _values(future, named, points - len(times))))
    return runs


def _runs_by_time(
    futures: Futures, named: Mapping[str, Property], points: Times, seeds: list[int]
) -> list[_Run]:
    past, runs = futures.history.times, []
    # As many steps as the same length of time held lately are a fair first try.
    first_try = 8 + int(np.count_nonzero(past >= points[0] - (points[-1] - points[0])))
    if len(past) > 1:
        _within_limit(int(len(past) * ((points[-1] - points[0]) / (past[-1] - past[0]))))
    for seed in seeds:
        steps = first_try
        future, times = futures.draw(steps, seed)
        while times[-1] < points[-1]:
            steps = _within_limit(2 * steps)
            future, times = futures.draw(steps, seed)
        reached = np.searchsorted(times, points, "right") - 1
        places = reached - len(times)
        if future.has_contacts:
            # Contacts also expire between steps.
            future = future.as_changes()
            places = np.searchsorted(future.times, points, "right") - 1
        runs.append(_Run(reached, points, _values(future, named, places)))
    return runs


def _values(future: History, named: Mapping[str, Property], places: Ints) -> dict[str, Floats]:
    tracked = track(future, named)
    for name, values in tracked.items():
        if values.dtype == object:
            raise InputError(f"only numbers can be forecast, and {name} gives something else")
    return {name: values[places].astype(np.float64) for name, values in tracked.items()}


def _middle(rows: list[Times]) -> Times:
    """The lower median of each column, which needs no arithmetic on dates."""
    middle: Times = np.sort(rows, axis=0)[(len(rows) - 1) // 2]
    return middle
