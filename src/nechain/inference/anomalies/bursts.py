"""Rank single contacts by how far their pair exceeds the count that the model expected."""

import numpy as np
import polars as pl

from nechain.history.events import CONTACT, oriented
from nechain.history.history import History
from nechain.history.times import FOREVER, DurationLike, parse_duration, shifted, to_series
from nechain.models.adaptive.model import Adaptive
from nechain.support.errors import InputError


def score_bursts(
    history: History, window: DurationLike = "1h", *, model: Adaptive | None = None
) -> pl.DataFrame:
    """Each contact with its `excess`: log2(count² / p), as in a chi-square test.

    `count` is this contact and its pair's others in the window before it, and p is the pair's
    probability as that window began. Plain surprise finds only a burst's first contact, since the
    model soon expects the rest. No later event affects a score.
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
    contacts = history.to_frame().filter(event="contact").drop("event")
    earlier = contacts.with_columns(to_series(opens[steps], history.zoned))
    log_probabilities = (model or Adaptive()).score_pairs(history, earlier, given_source=False)
    return contacts.with_columns(
        count=counts, excess=2 * np.log2(counts) - np.asarray(log_probabilities)
    )
