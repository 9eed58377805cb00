"""The standard statistics of a temporal network, for any kind of history."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from nechain.history.base import BaseHistory
from nechain.history.events import distinct
from nechain.history.properties.aggregate import local_clustering, louvain_modularity
from nechain.history.properties.spreading import outbreak_sizes
from nechain.history.properties.ties import ties_of
from nechain.history.spans import Spans, chained, merged, pair_keys
from nechain.history.times import FOREVER, DurationLike, parse_duration, unit_seconds
from nechain.support.arrays import Floats, Ints
from nechain.support.errors import InputError, TooLargeError
from nechain.support.seeds import settle_seed

TRANSMISSION, RECOVERY = 0.2, 0.02
_WINDOWS, _MOST_WINDOWS = 1000, 1_000_000
_OUTBREAKS = 256
# Outbreaks start from a random interaction among the first so many.
_EARLY_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class TemporalStatistics:
    """Samples and numbers that describe a history. Loops are left out.

    An *interaction* is a contact, a tie, or an unbroken run of sampled contacts. Times are in
    seconds where the history has a calendar. A number that does not apply is NaN.
    """

    # Of each tie that was seen to end.
    durations: Floats
    # From the end of a pair's interaction to the start of its next.
    pair_waits: Floats
    # Between the times at which a node starts interactions: as their source, if they are directed.
    node_waits: Floats
    # The interactions of each pair that has any.
    pair_strengths: Ints
    # For each of the history's labels: its interactions, its partners, and its local clustering.
    strengths: Ints
    degrees: Ints
    clustering: Floats
    # For each of some random starts: the share of nodes that time-respecting paths reach, and the
    # share that an SIR outbreak infects.
    reach: Floats
    outbreaks: Floats
    # (s - m) / (s + m) for node waits of mean m and standard deviation s; 0 if they are Poisson.
    burstiness: float
    # The share of directed pairs whose reverse also occurs.
    reciprocity: float
    # The share of interactions that are not their pair's first.
    repeats: float
    # Of the aggregate graph weighted by interactions, under the Louvain method.
    modularity: float


def temporal_statistics(
    history: BaseHistory,
    *,
    window: DurationLike | None = None,
    transmission: float = TRANSMISSION,
    recovery: float = RECOVERY,
    seed: int | None = 0,
) -> TemporalStatistics:
    """Durations, waits, strengths, degrees, clustering, reach, outbreaks and more of a history.

    Paths and outbreaks take one hop in each `window`: by default a snapshot, or else a thousandth
    of the span. `transmission` and `recovery` are the SIR model's probabilities for a window.
    """
    if not (0 <= transmission <= 1 and 0 <= recovery <= 1):
        raise InputError("transmission and recovery are probabilities, from 0 to 1")
    rng, ties = np.random.default_rng(settle_seed(seed)), ties_of(history)
    directed, node_count = history.directed, history.nodes
    lasting, contacts = (
        part.take(part.source != part.target).oriented(directed)._replace(data_row=None)
        for part in (ties.lasting, ties.contacts)
    )
    every = chained(lasting, contacts)
    if not len(every.start):
        raise InputError("the history has no tie or contact between two nodes")
    offsets = (ties.times - ties.times[0]).astype(np.float64)
    seconds = np.append(offsets * float(unit_seconds(ties.times)), math.inf)
    ends = seconds[np.append(lasting.end, contacts.start)]
    durations = seconds[lasting.end] - seconds[lasting.start]

    keys = pair_keys(every.source, every.target, 32)
    order = np.lexsort((every.start, keys))
    pair_waits = (seconds[every.start[order[1:]]] - ends[order[:-1]])[np.diff(keys[order]) == 0]
    starters = every if directed else every.ends()
    starts = distinct(starters.source.astype(np.int64) << 32 | starters.start)
    node_waits = np.diff(seconds[starts & 0xFFFFFFFF])[np.diff(starts >> 32) == 0]
    pairs, pair_strengths = np.unique(keys, return_counts=True)
    reverses = (pairs & 0xFFFFFFFF) << 32 | pairs >> 32
    graph = pl.DataFrame(every.oriented(False)[:2], ["first", "second"]).group_by(pl.all()).len()
    first, second, weights = (column.to_numpy().copy() for column in graph.sort(pl.all()))

    windows = _windows(history, offsets, window)
    early = np.argsort(every.start, kind="stable")[: math.ceil(_EARLY_SHARE * len(keys))]
    picked = every.take(rng.choice(early, _OUTBREAKS))
    seeds = np.where(directed | (rng.random(_OUTBREAKS) < 0.5), picked.source, picked.target)
    in_windows = Spans(*every[:2], windows[every.start], _end_windows(windows, lasting, contacts))
    spread = partial(
        outbreak_sizes,
        merged(in_windows),
        seeds,
        windows[picked.start].astype(np.int64),
        directed=directed,
        seed=int(rng.integers(2**63)),
    )
    return TemporalStatistics(
        durations=durations[np.isfinite(durations)],
        pair_waits=pair_waits[pair_waits > 0],
        node_waits=node_waits,
        pair_strengths=pair_strengths,
        strengths=np.bincount(every.ends().source, minlength=node_count),
        degrees=np.bincount(np.append(first, second), minlength=node_count),
        clustering=local_clustering(first, second, node_count),
        reach=spread(1.0, 0.0) / node_count,
        outbreaks=spread(transmission, recovery) / node_count,
        burstiness=_burstiness(node_waits),
        reciprocity=float(np.isin(reverses, pairs).mean()) if directed else math.nan,
        repeats=1 - len(pairs) / len(keys),
        modularity=louvain_modularity(first, second, weights.astype(np.float64), node_count, rng),
    )


def usual_window(history: BaseHistory) -> float | None:
    """The default window in the times' own unit, or None if each step is one."""
    if history.kind == "snapshots" or len(history.times) < 2:
        return None
    gaps = np.diff(history.times).astype(np.float64)
    least = float(gaps.min())
    return least * math.ceil(gaps.sum() / _WINDOWS / least)


def _windows(history: BaseHistory, offsets: Floats, window: DurationLike | None) -> Ints:
    """The window of each step."""
    width = usual_window(history)
    if window is not None:
        duration = parse_duration(window, history.times)
        width = math.inf if duration == FOREVER else float(np.asarray(duration).astype(np.float64))
    if width is None:
        return np.arange(len(offsets))
    if offsets[-1] / width > _MOST_WINDOWS:
        raise TooLargeError(f"that would make over {_MOST_WINDOWS:,} windows; give a longer one")
    return np.floor(offsets / width + 1e-9).astype(np.int64)


def _end_windows(windows: Ints, lasting: Spans, contacts: Spans) -> Ints:
    """The window after each interaction's last. A tie's last is the one before it ends."""
    last = np.append(windows, windows[-1] + 1)[lasting.end]
    return np.append(np.maximum(last, windows[lasting.start] + 1), windows[contacts.start] + 1)


def _burstiness(waits: Floats) -> float:
    if len(waits) < 2:
        return math.nan
    return float((waits.std() - waits.mean()) / (waits.std() + waits.mean()))
