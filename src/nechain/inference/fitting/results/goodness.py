"""Goodness of fit: simulations of a fitted chain beside the data, and bits on a held-out part."""

import html
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nechain.inference.fitting.ranking.candidates import shown
from nechain.inference.fitting.results.display import aligned
from nechain.inference.fitting.results.held_out import HeldOut, held_out_bits
from nechain.inference.fitting.results.portraits import Portrait, Rerun, simulated_portrait
from nechain.support import progress
from nechain.support.errors import InputError
from nechain.support.parallel import core_count, run_each
from nechain.support.seeds import settle_seed, split_seed
lazy from nechain.inference.fitting.results.result import Fit


class _Row(NamedTuple):
    statistic: str
    observed: float
    simulated: float
    lower: float
    upper: float
    p_value: float
    agrees: bool


@dataclass(frozen=True, eq=False, repr=False)
class Goodness:
    """`lower` and `upper` are the least and the most of the runs, and `simulated` their median.

    `table` has a row for each statistic. `curves` has the nodes, edges and triangles along the run
    (`x` is the share of it that has passed), and the shares of degrees and of lifetimes that are at
    least `x`.
    """

    table: pl.DataFrame
    curves: pl.DataFrame
    held_out: HeldOut | None
    runs: int
    seed: int

    def to_frame(self) -> pl.DataFrame:
        """The same as `table`."""
        return self.table

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, without the curves."""
        held_out = self.held_out and self.held_out._asdict()
        counts = {"runs": self.runs, "seed": self.seed}
        return counts | {"statistics": self.table.to_dicts(), "held_out": held_out}

    def __repr__(self) -> str:
        rows = [("Goodness of fit", "data", "model", f"range of {self.runs} runs", "")]
        for row in map(_Row._make, self.table.iter_rows()):
            reach = f"{shown(row.lower)} to {shown(row.upper)}"
            remark = "" if row.agrees else "differs"
            rows.append((row.statistic, shown(row.observed), shown(row.simulated), reach, remark))
        return aligned(rows, "<>><<") + (f"\n{self.held_out}" if self.held_out else "")

    def _repr_html_(self) -> str:
        held_out = f"<p>{html.escape(str(self.held_out))}</p>" if self.held_out else ""
        return f"<div>{self.table._repr_html_()}{held_out}</div>"


def check(
    fit: Fit, *, runs: int, held_out: float, seed: int | None, executor: Executor | None
) -> Goodness:
    """Rerun the longest history from its own start, for as many moves as it has."""
    if not isinstance(runs, int) or runs < 2:
        raise InputError(f"runs must be a whole number from 2 up, not {runs!r}")
    if not 0 <= held_out < 1:
        raise InputError(f"the held-out share must be at least 0 and below 1, not {held_out!r}")
    seed = settle_seed(seed)
    replay, counted = max(fit.evidence.split(fit.evidence.observed), key=lambda each: each[1].sum())
    rerun = Rerun.of(fit.model, replay, counted)
    reruns = (replace(rerun, seed=each) for each in split_seed(seed, runs))
    portraits = []
    with progress.task("simulating the fit", runs) as advance:
        ahead = None if executor else core_count()
        for portrait in run_each(simulated_portrait, reruns, executor, ahead=ahead):
            portraits.append(portrait)
            advance(1)
    observed = rerun.portrait(replay.moves, counted)
    table = pl.DataFrame(list(_rows(observed, portraits)), list(_Row._fields), orient="row")
    final_part = held_out_bits(fit, held_out) if held_out else None
    return Goodness(table, _curves(observed, portraits), final_part, runs, seed)


def _rows(observed: Portrait, portraits: list[Portrait]) -> Iterator[_Row]:
    for name, value in observed.statistics.items():
        values = np.array([each.statistics[name] for each in portraits if name in each.statistics])
        if len(values):
            tail = min((values <= value).sum(), (values >= value).sum())
            p_value = min(2 * (tail + 1) / (len(values) + 1), 1.0)
            middle, lower, upper = np.quantile(values, [0.5, 0, 1]).tolist()
            # A few runs have a narrow range, so a value just outside it is not yet a disagreement.
            gap = max(lower - value, value - upper, 0.0)
            agrees = bool(gap <= min((upper - lower) / 2, np.clip(value, lower, upper) / 4))
            yield _Row(name, float(value), middle, lower, upper, float(p_value), agrees)


def _curves(observed: Portrait, portraits: list[Portrait]) -> pl.DataFrame:
    frames = []
    for name, (x, values) in observed.curves.items():
        runs = np.array([each.curves[name][1] for each in portraits if name in each.curves])
        if len(runs):
            columns = {"x": x, "observed": values, "simulated": np.median(runs, axis=0)}
            frame = pl.DataFrame(columns | {"lower": runs.min(axis=0), "upper": runs.max(axis=0)})
            if name in ("degree", "node lifetime", "edge lifetime"):
                frame = frame.filter(pl.max_horizontal("observed", "upper") > 0)
            frames.append(frame.select(pl.lit(name).alias("curve"), pl.all().cast(pl.Float64)))
    return pl.concat(frames)
