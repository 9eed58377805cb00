"""Many simulations of a chain, or of a family of chains, with summaries and intervals."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import polars as pl
lazy from scipy.special import stdtrit

from nechain.history.properties.tracking import Property, property_name
from nechain.models.chain.model import ChainModel, PhasedChain
from nechain.models.chain.simulation import Start
from nechain.support.arrays import Floats, Ints
from nechain.support.errors import InputError
from nechain.support.parallel import run_all
from nechain.support.seeds import settle_seed, split_seed

# Tracked like a property: the code length of the run so far, divided by its steps.
BITS_PER_STEP = "bits_per_step"
_SUMMARY_COLUMNS = ("step", "property", "mean", "mean_lower", "mean_upper", "lower", "upper")


class _RunPlan(NamedTuple):
    steps: Ints
    start: Start
    properties: dict[str, Property]


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    """``values[name][chain, run, point]`` is a property's value at ``steps[point]``."""

    parameters: tuple[Mapping[str, Any], ...]
    steps: Ints
    values: Mapping[str, Floats]
    # ``chain.simulate(steps, seed=seeds[run])`` repeats a run. Every chain gets the same seeds.
    seeds: tuple[int, ...]
    seed: int

    def to_frame(self, *, level: float = 0.95) -> pl.DataFrame:
        """A row for each chain, step and property, with two intervals at this level.

        `mean_lower` and `mean_upper` hold the true mean (Student's t); `lower` and `upper` are
        the quantiles of the runs themselves.
        """
        if not 0 < level < 1:
            raise InputError(f"level must be between 0 and 1, not {level!r}")
        runs, tail, pieces = len(self.seeds), (1 - level) / 2, []
        for (index, parameters), name in product(enumerate(self.parameters), self.values):
            values = self.values[name][index]
            mean = values.mean(axis=0)
            margin = stdtrit(runs - 1, 1 - tail) * values.std(axis=0, ddof=1) / np.sqrt(runs)
            spread = np.quantile(values, [tail, 1 - tail], axis=0)
            columns = (self.steps, name, mean, mean - margin, mean + margin, *spread)
            constants = {key: [value] * len(self.steps) for key, value in parameters.items()}
            pieces.append(
                pl.DataFrame(constants | dict(zip(_SUMMARY_COLUMNS, columns, strict=True)))
            )
        return pl.concat(pieces, how="vertical_relaxed")

    def at_end(self, *, level: float = 0.95) -> pl.DataFrame:
        """The rows of `to_frame` for the last step."""
        return self.to_frame(level=level).filter(step=self.steps[-1])

    def __repr__(self) -> str:
        return f"Ensemble of {len(self.seeds):,} runs (seed {self.seed})\n{self.at_end()}"

    def _repr_html_(self) -> str:
        return self.at_end()._repr_html_()


def ensemble(chain: ChainModel | PhasedChain, steps: int, **options: Any) -> Ensemble:
    """Simulate one chain many times. The options are those of `sweep`."""
    return sweep(lambda: chain, {}, steps, **options)


def sweep(
    family: Callable[..., ChainModel | PhasedChain],
    grid: Mapping[str, Sequence[Any]],
    steps: int,
    *,
    runs: int = 100,
    track: Property | Sequence[Property] = ("nodes", "edges", BITS_PER_STEP),
    points: int = 100,
    start: Start = 1,
    seed: int | None = None,
    executor: Executor | None = None,
) -> Ensemble:
    """Simulate ``family(**parameters)`` many times for each combination of the grid's values.

    Each run keeps the tracked properties at `points` evenly spaced steps, and nothing else. The
    result is the same on any executor.
    """
    if runs < 2 or steps < 1 or points < 1:
        raise InputError("an ensemble needs at least 2 runs, 1 step and 1 point")
    if not all(map(len, grid.values())) or set(grid) & set(_SUMMARY_COLUMNS):
        raise InputError(f"each parameter needs a value, and a name other than {_SUMMARY_COLUMNS}")
    parameters = tuple(dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
    chains, seed = [family(**values) for values in parameters], settle_seed(seed)
    kept_steps = np.unique(np.ceil(np.linspace(0, steps, points + 1)[1:]).astype(np.int64))
    plan, seeds = _RunPlan(kept_steps, start, _named(track)), split_seed(seed, runs)
    results = run_all("Simulating", partial(_run, plan), list(product(chains, seeds)), executor)
    table = np.array(results).reshape(len(chains), runs, len(plan.properties), len(kept_steps))
    values = {name: table[:, :, index] for index, name in enumerate(plan.properties)}
    return Ensemble(parameters, kept_steps, values, tuple(seeds), seed)


def _named(track: Property | Sequence[Property]) -> dict[str, Property]:
    named: dict[str, Property] = {}
    for what in [track] if isinstance(track, str) or callable(track) else track:
        if isinstance(what, str):
            name = what if what == BITS_PER_STEP else property_name(what)
            named[name] = name
        else:
            name = getattr(what, "__name__", "property")
            named[f"{name}_{len(named) + 1}" if name in named else name] = what
    return named


def _run(plan: _RunPlan, item: tuple[ChainModel | PhasedChain, int]) -> list[Floats]:
    chain, seed = item
    history = chain.simulate(int(plan.steps[-1]), seed=seed, start=plan.start)
    return [
        chain.score(history).bits.cumsum()[plan.steps - 1] / plan.steps
        if name == BITS_PER_STEP
        else history.track(what)[plan.steps].astype(np.float64)
        for name, what in plan.properties.items()
    ]
