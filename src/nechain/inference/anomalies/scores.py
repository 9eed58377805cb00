"""Anomaly scores of single contacts and changes."""

import numpy as np
import polars as pl

from nechain.history.building.frames import labelled
from nechain.history.events import CONTACT, oriented
from nechain.history.history import History
from nechain.history.times import FOREVER, DurationLike, parse_duration, shifted, to_series
from nechain.inference.anomalies.rate_kernel import SCALES, TIME_SCALES
from nechain.inference.anomalies.rates import RateTracker, gaps_between, keyed
from nechain.models.adaptive.model import Adaptive
from nechain.support.arrays import Floats
from nechain.support.errors import InputError

# A probability from a window earlier already holds part of a burst's excess.
_BURST_WEIGHT = 0.5


def score_anomalies(history: History) -> pl.DataFrame:
    """A row for each distinct time, source and target, with its `anomaly` score in bits.

    The score is two-sided: -log2 p, where p is the pair's probability given the earlier steps,
    plus a weighted sum of log2(count / baseline) over the recent counts that exceed their
    baselines. Those are the counts of the pair, its source, its target and their new partners, at
    several time scales. No later step affects a score, nor does the order of a step's rows or the
    unit of time.
    """
    table = history.table
    tracker = RateTracker(directed=history.directed)
    observed = tracker.feed(history.times, keyed(table, history.labels).table)
    # An undirected pair may be written both ways in a step, and a node may both go and come.
    rows = observed.pairs["row"] if history.directed else np.arange(len(table.event))
    pairs = observed.pair_of_row[rows]
    scores = pl.DataFrame(
        {
            "step": observed.pairs["step"][pairs],
            "source": table.source[rows],
            "target": table.target[rows],
            "anomaly": observed.anomaly[rows],
        }
    )
    if not (history.directed and table.only_contacts()):
        scores = scores.group_by("step", "source", "target", maintain_order=True).max()
    return pl.DataFrame(
        {
            "time": to_series(history.times, history.zoned).gather(scores["step"]),
            "source": labelled(scores["source"].to_numpy(), history.labels),
            "target": labelled(scores["target"].to_numpy(), history.labels),
            "anomaly": scores["anomaly"],
        }
    )


def score_bursts(
    history: History, window: DurationLike = "1h", *, model: Adaptive | None = None
) -> pl.DataFrame:
    """Each contact with its `excess`: the score of `score_anomalies`, set to one time scale.

    The counts decay over a window or less, and p is the probability that the adaptive model gave
    the pair as that window began. `count` is this contact and its pair's others in that window.
    """
    length = parse_duration(window, history.times)
    if not history.has_contacts or length is FOREVER:
        raise InputError("scoring bursts needs a history of contacts, and a window that ends")
    table = history.table.where(history.table.event == CONTACT)
    steps, opens = table.row_steps(), shifted(history.times, -length)
    source, target = oriented(table.source, table.target, history.directed)
    pairs = np.unique(source.astype(np.int64) << 32 | target, return_inverse=True)[1] << 32
    ordered, first_steps = np.sort(pairs | steps), np.searchsorted(history.times, opens)[steps]
    counts = (
        1 + np.searchsorted(ordered, pairs | steps) - np.searchsorted(ordered, pairs | first_steps)
    )
    pace = gaps_between(history.times[:1], opens[:1])[0] / TIME_SCALES[SCALES - 1]
    tracker = RateTracker(directed=history.directed, pace=pace)
    observed = tracker.feed(history.times, keyed(table, history.labels).table)
    contacts = history.to_frame().filter(event="contact").drop("event")
    earlier = contacts.with_columns(to_series(opens[steps], history.zoned))
    log_probabilities = (model or Adaptive()).score_pairs(history, earlier, given_source=False)
    excess = _BURST_WEIGHT * observed.excess - log_probabilities
    return contacts.with_columns(count=counts, excess=excess)


def row_anomalies(tracker: RateTracker, history: History) -> Floats:
    """The score of each row of a history that follows what the tracker has seen."""
    return tracker.feed(history.times, keyed(history.table, history.labels).table).anomaly
