"""A fit's results as frames. With several phases, each has a first column `phase`, from 1."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from nechain.inference.fitting.evidence import Evidence
from nechain.inference.fitting.ranking.phases import Phases
from nechain.inference.fitting.ranking.selection import Selection
from nechain.models.chain.schedule import STEP_NAMES, Schedule

_ESTIMATES = {
    "role": str,
    "parameter": str,
    "estimate": float,
    "error": float,
    "lower": float,
    "upper": float,
    "note": str,
}
_RANKING = {
    "role": str,
    "law": str,
    "words": str,
    "parameters": int,
    "bits": float,
    "description_length": float,
    "behind_best": float,
    "saved_bits": float,
    "chosen": bool,
    "exact": bool,
}


def estimates(phases: Phases) -> pl.DataFrame:
    """The chosen laws' parameters."""
    rows = (
        [(role, *each) for role, best in selection.winners.items() for each in best.estimates]
        for selection in phases.selections
    )
    return _by_phase([pl.DataFrame(each, _ESTIMATES, orient="row") for each in rows])


def ranking(phases: Phases) -> pl.DataFrame:
    """Every law that was tried. `saved_bits` is over the role's Erdős-Rényi or uniform law."""
    rows = (list(_ranked_rows(selection)) for selection in phases.selections)
    return _by_phase([pl.DataFrame(each, _RANKING, orient="row") for each in rows])


def _ranked_rows(selection: Selection) -> Iterator[tuple[Any, ...]]:
    for role, candidates in selection.rankings.items():
        baseline, best = selection.baselines.get(role), candidates[0]
        for each in candidates:
            if np.isfinite(each.bits):
                saved = None if baseline is None else baseline - each.length
                lengths = (each.bits, each.length, each.length - best.length, saved)
                flags = (each is best, each.is_exact)
                yield role, each.name, each.words, each.parameter_count, *lengths, *flags


def sizes(evidence: Evidence, phases: Phases) -> pl.DataFrame:
    """The schedule by size. A size is observed if the data reached it and left it again."""
    frames = []
    for selection in phases.selections:
        before, after = evidence.sizes[selection.counted], evidence.sizes_after[selection.counted]
        schedule = selection.chain.schedule
        largest = max(int(before.max()), int(after.max()), selection.chain.n_max or 1)
        every = np.arange(1, largest + 1)
        columns = {
            "size": every,
            "visits": np.bincount(before, minlength=len(every) + 1)[1:],
            "observed": np.isin(every, before[before != after]),
        }
        if isinstance(schedule, Schedule):
            columns |= dict(
                zip(STEP_NAMES, schedule.table.take(every - 1, 0, mode="clip").T, strict=True)
            )
        frames.append(pl.DataFrame(columns))
    return _by_phase(frames)


def _by_phase(frames: list[pl.DataFrame]) -> pl.DataFrame:
    if len(frames) == 1:
        return frames[0]
    numbered = (
        frame.select(pl.lit(number, pl.Int64).alias("phase"), pl.all())
        for number, frame in enumerate(frames, 1)
    )
    return pl.concat(numbered, how="diagonal")
