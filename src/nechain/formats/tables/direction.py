"""Whether contacts that do not state their direction are undirected.

Proximity sensors list each pair that is in range, once, at every sample. So contacts are taken as
undirected if they are sampled, they come and go, many nodes stand on both sides, and no pair is
ever listed both ways. Polls from clients to servers and steady heartbeats fail those tests.
"""

from collections.abc import Iterable

import polars as pl

from nechain.history.history import History

_ROWS_EXAMINED = 20_000
_ROWS_AT_A_GLANCE = 2_000
_LEAST_SAMPLES = 10
_LEAST_SHARE_ON_BOTH_SIDES = 0.25
_MOST_SHARE_OF_SAMPLES = 0.75


class SeenPairs:
    """The distinct pairs of some contacts, which come in batches."""

    def __init__(self) -> None:
        self._pairs = pl.DataFrame(schema={"source": pl.String, "target": pl.String})

    def are_one_way_with(self, contacts: pl.DataFrame) -> bool:
        """Add some contacts, and say whether no pair has yet been listed both ways."""
        new = contacts.select("source", "target").unique().cast(pl.String)
        pairs = pl.concat([self._pairs, new.filter(pl.col("source") != pl.col("target"))])
        self._pairs = pairs = pairs.unique()
        return pairs.join(pairs, left_on=pairs.columns, right_on=pairs.columns[::-1]).is_empty()


def are_undirected(batches: Iterable[pl.DataFrame]) -> bool:
    """Judge the contacts of a table. No more batches are taken than the answer needs."""
    later = iter(batches)
    opening: list[pl.DataFrame] = []
    for batch in later:
        if not opening and not SeenPairs().are_one_way_with(batch.head(_ROWS_AT_A_GLANCE)):
            return False
        opening.append(batch.select("time", "source", "target"))
        if sum(map(len, opening)) >= _ROWS_EXAMINED:
            break
    contacts, seen = pl.concat(opening, how="vertical_relaxed"), SeenPairs()
    return (
        _are_sampled_proximity(contacts)
        and seen.are_one_way_with(contacts)
        and all(map(seen.are_one_way_with, later))
    )


def _are_sampled_proximity(contacts: pl.DataFrame) -> bool:
    """Judged by the earliest contacts."""
    if len(contacts) > _ROWS_EXAMINED and not contacts["time"].is_sorted():
        contacts = contacts.bottom_k(_ROWS_EXAMINED, by="time")
    contacts = contacts.head(_ROWS_EXAMINED).cast({"source": pl.String, "target": pl.String})
    sources, targets = set(contacts["source"].unique()), set(contacts["target"].unique())
    if len(sources & targets) < _LEAST_SHARE_ON_BOTH_SIDES * len(sources | targets):
        return False
    samples, pairs = contacts["time"].n_unique(), contacts.n_unique(["source", "target"])
    if samples < _LEAST_SAMPLES or contacts.n_unique() > _MOST_SHARE_OF_SAMPLES * samples * pairs:
        return False
    history = History.from_frame(contacts, kind="contacts", directed=True)
    return history.sampling_interval is not None
