"""`compare`: how far apart the dynamics of two histories are, and in which mechanisms."""

import html
from concurrent.futures import Executor
from dataclasses import asdict, dataclass
from typing import Any

import msgspec
import numpy as np
import polars as pl

from nechain.history.history import History
from nechain.inference.changes.differences import LEVEL, Difference, TwoSamples
from nechain.inference.changes.scores import Runs, Scores, event_scores
from nechain.inference.changes.search import whitener
from nechain.inference.changes.windows import Stream
from nechain.support.arrays import Flags
from nechain.support.blas import one_blas_thread
from nechain.support.errors import InputError
from nechain.support.seeds import settle_seed
from nechain.support.wording import counted, printable, sentence
from nechain.theory.estimate import CONFIDENCE, Estimate

_LEAST_EVENTS, _MOST_EVENTS = 100, 24_000
_WARM_UP_SHARE, _LONGEST_WARM_UP = 0.25, 20_000
# The shorter history has so many runs, and the longer at most so many of the same length.
_RUNS, _MOST_RUNS = 20, 60
# Runs are joined into blocks, so many at a time, until neighbours are less correlated than this.
_RUNS_A_BLOCK, _MOST_CORRELATION = (1, 2, 4), 0.12


@dataclass(frozen=True, repr=False)
class Comparison:
    """How two histories' dynamics differ. `p_value` tests whether they are the same."""

    divergence: Estimate
    p_value: float
    rows: list[Difference]
    # The contacts, or the ties that formed, in each history.
    events: tuple[int, int]

    @property
    def mechanisms(self) -> pl.DataFrame:
        """Every mechanism: whether it differs, its share of the bits, and a sentence."""
        return pl.DataFrame(
            [msgspec.structs.asdict(row) | {"sentence": _sentence(row)} for row in self.rows]
        )

    @property
    def differences(self) -> pl.DataFrame:
        """The rows of `mechanisms` that differ, from the clearest."""
        return self.mechanisms.filter("differs")

    def summary(self) -> str:
        """One sentence with the verdict, the divergence and the p-value."""
        rate = self.divergence
        verdict = "differ" if self.p_value <= LEVEL else "do not clearly differ"
        return (
            f"The dynamics {verdict} (p = {self.p_value:.2g}). The divergence is {rate.value:.3f} "
            f"bits per event (95% interval {rate.lower:.3f} to {rate.upper:.3f})."
        )

    def to_dict(self) -> dict[str, Any]:
        """The findings as plain values, for JSON."""
        return {
            "divergence": asdict(self.divergence),
            "p_value": self.p_value,
            "differences": self.differences.to_dicts(),
            "mechanisms": self.mechanisms.to_dicts(),
            "events": list(self.events),
        }

    def __repr__(self) -> str:
        width = max(len(printable(row.mechanism)) for row in self.rows)
        lines = [
            f"{printable(row.mechanism):{width}}  {row.bits:.3f} bits  {printable(_sentence(row))}"
            for row in self.rows
            if row.differs
        ]
        alike = ", ".join(printable(row.mechanism) for row in self.rows if not row.differs)
        parts = [self.summary(), "\n".join(lines), alike and f"No clear difference in: {alike}."]
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        with pl.Config(tbl_rows=-1, fmt_str_lengths=300, float_precision=3):
            return f"<p>{html.escape(self.summary())}</p>{self.mechanisms._repr_html_()}"


@one_blas_thread()
def compare(
    first: History, second: History, *, seed: int | None = 0, executor: Executor | None = None
) -> Comparison:
    """Measure how far apart the dynamics of two histories are, and say in which mechanisms.

    They need not share nodes, a length or a unit of time. For two periods of one history, give
    ``history[:time]`` and ``history[time:]``. `seed` fixes all sampling; None draws one.
    """
    seed = settle_seed(seed)
    streams = [Stream.of(history, seed) for history in (first, second)]
    _check_comparable(*streams)
    counts = [len(stream.positions) for stream in streams]
    warm_up = min(round(_WARM_UP_SHARE * min(counts)), _LONGEST_WARM_UP)
    length = (min(counts) - warm_up) // _RUNS
    parts = [_runs(stream, warm_up, length) for stream in streams]
    scores, share = event_scores(parts, warm_up, _MOST_EVENTS, seed, executor)
    if not scores:
        raise InputError("there is nothing to compare: no event chooses among nodes seen before")
    is_second = np.repeat([False, True], [len(part.starts) for part in parts])
    for runs_a_block in _RUNS_A_BLOCK:
        samples = _in_blocks(scores, is_second, runs_a_block, share * length, seed)
        if _serial_correlation(samples) < _MOST_CORRELATION:
            break
    rows = samples.differences(LEVEL)
    divergence = Estimate(
        *samples.divergence(),
        method="scores of a pooled model",
        level=CONFIDENCE,
        unit="bits per event",
        seed=seed,
    )
    return Comparison(divergence, rows[0].p_value, rows, (counts[0], counts[1]))


def _check_comparable(first: Stream, second: Stream) -> None:
    for name, stream in (("first", first), ("second", second)):
        if len(stream.positions) < _LEAST_EVENTS:
            event = "new tie" if stream.sequence.structure.lasting else "contact"
            raise InputError(
                f"the {name} history has {counted(len(stream.positions), event)} after its first "
                f"step, and a comparison takes at least {_LEAST_EVENTS}"
            )
    one, other = first.sequence.structure, second.sequence.structure
    if one.directed != other.directed:
        which = "first" if one.directed else "second"
        raise InputError(f"only the {which} history is directed; read both as undirected")
    if one.lasting != other.lasting:
        which = "first" if one.lasting else "second"
        raise InputError(
            f"only the {which} history has ties that last; give both the same lifetime"
        )


def _runs(stream: Stream, warm_up: int, length: int) -> Runs:
    """Runs of one length, spread evenly over what follows the first warm-up."""
    total = len(stream.positions)
    count = min((total - warm_up) // length, _MOST_RUNS)
    starts = np.linspace(warm_up, total - length, count).astype(np.int64)
    return Runs(stream, starts, starts + length)


def _in_blocks(
    scores: list[Scores], is_second: Flags, runs_a_block: int, run_events: float, seed: int
) -> TwoSamples:
    """Join each history's runs into blocks, and leave out any that are over."""
    sides = [np.flatnonzero(is_second == side) for side in (False, True)]
    kept = np.concatenate([runs[len(runs) % runs_a_block :] for runs in sides])
    block_of_run = np.full(len(is_second), -1)
    block_of_run[kept] = np.arange(len(kept)) // runs_a_block
    blocks = [block_of_run[part.runs] for part in scores]
    events = run_events * runs_a_block
    return TwoSamples.of(scores, blocks, is_second[kept[::runs_a_block]], events, seed)


def _serial_correlation(samples: TwoSamples) -> float:
    """The correlation of neighbouring blocks' scores, within each history."""
    whitened = samples.totals @ whitener(samples.covariance)
    sides = [whitened[samples.is_second == side] for side in (False, True)]
    sides = [side - side.mean(axis=0) for side in sides]
    products = sum(float(np.vdot(side[1:], side[:-1])) for side in sides)
    return products / (sum(float(np.vdot(side, side)) for side in sides) or 1.0)


def _sentence(row: Difference) -> str:
    return sentence(f"in the second, {row.words}" if row.differs else "no clear difference")
