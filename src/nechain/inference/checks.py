"""The check of synthetic histories against a real one: one table, and curves for one figure.

Both a fitted chain's simulations and surrogates are checked in this form.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nechain.inference.fitting.text import aligned, shown
from nechain.support.arrays import Floats
from nechain.support.wording import counted

# Whether the data's value of a statistic agrees with the runs' values.
type Verdict = Callable[[float, Floats], bool]


class Summary(NamedTuple):
    """One history's named numbers, and named curves as x and y. All in a check share their x."""

    statistics: dict[str, float]
    curves: dict[str, tuple[Floats, Floats]]


class _Row(NamedTuple):
    statistic: str
    observed: float
    simulated: float
    lower: float
    upper: float
    p_value: float
    agrees: bool


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """`lower` and `upper` are the least and the most of the runs, and `simulated` their median.

    `table` has a row for each statistic, and `curves` one for each point of each curve.
    """

    table: pl.DataFrame
    curves: pl.DataFrame
    runs: int
    # What the runs are called in a legend.
    source: str
    # The curves that give the share of a sample that is at least x, each with the name of its x.
    tails: Mapping[str, str]
    # For each such sample: the mean Kolmogorov-Smirnov distance of the runs' from the data's.
    distances: Mapping[str, float]

    def to_frame(self) -> pl.DataFrame:
        """The same as `table`."""
        return self.table

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, without the curves."""
        distances = {"distances": dict(self.distances)} if self.distances else {}
        return {"runs": self.runs, "statistics": self.table.to_dicts()} | distances

    def __repr__(self) -> str:
        heading = ["Goodness of fit", "data", "model", f"range of {counted(self.runs, 'run')}"]
        rows = [[*heading, "distance", ""]]
        for row in map(_Row._make, self.table.iter_rows()):
            distance = self.distances.get(row.statistic.removesuffix(", mean"))
            rows.append(
                [
                    row.statistic,
                    shown(row.observed),
                    shown(row.simulated),
                    f"{shown(row.lower)} to {shown(row.upper)}",
                    "" if distance is None else f"{distance:.2f}",
                    "" if row.agrees else "differs",
                ]
            )
        if not self.distances:
            return aligned([[*row[:4], row[5]] for row in rows], "<>><<")
        return aligned(rows, "<>><><")

    def _repr_html_(self) -> str:
        return self.table._repr_html_()


def compared(
    observed: Summary, summaries: Sequence[Summary], tails: Collection[str], agrees: Verdict
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A check's table and curves. A tail is cut off where it reaches 0."""
    rows = list(_rows(observed, summaries, agrees))
    return pl.DataFrame(rows, list(_Row._fields), orient="row"), _curves(observed, summaries, tails)


def shares_at_least(values: NDArray[Any], levels: Floats) -> tuple[Floats, Floats]:
    """The curve of the share of some values that are at least each level."""
    return levels, 1.0 - np.searchsorted(np.sort(values), levels) / len(values)


def _rows(observed: Summary, summaries: Sequence[Summary], agrees: Verdict) -> Iterator[_Row]:
    for name, value in observed.statistics.items():
        values = np.array([each.statistics[name] for each in summaries if name in each.statistics])
        if len(values):
            tail = min((values <= value).sum(), (values >= value).sum())
            p_value = min(2 * (tail + 1) / (len(values) + 1), 1.0)
            middle, lower, upper = np.quantile(values, [0.5, 0, 1]).tolist()
            yield _Row(
                name, float(value), middle, lower, upper, float(p_value), agrees(value, values)
            )


def _curves(
    observed: Summary, summaries: Sequence[Summary], tails: Collection[str]
) -> pl.DataFrame:
    frames = []
    for name, (x, values) in observed.curves.items():
        runs = np.array([each.curves[name][1] for each in summaries if name in each.curves])
        if len(runs):
            columns = {"x": x, "observed": values, "simulated": np.median(runs, axis=0)}
            frame = pl.DataFrame(columns | {"lower": runs.min(axis=0), "upper": runs.max(axis=0)})
            if name in tails:
                frame = frame.filter(pl.max_horizontal("observed", "upper") > 0)
            frames.append(frame.select(pl.lit(name).alias("curve"), pl.all().cast(pl.Float64)))
    return pl.concat(frames)
