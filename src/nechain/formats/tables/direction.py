"""Whether contacts that do not state their direction are undirected.

Proximity sensors list each pair that is in range, once, at every sample. So contacts are taken as
undirected if they are sampled, they come and go, many nodes stand on both sides, and no pair is
ever listed both ways. Polls from clients to servers and steady heartbeats fail those tests.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nechain.history.history import History

type _Hashes = NDArray[np.uint64]

_ROWS_EXAMINED = 10_000
_ROWS_AT_A_GLANCE = 1_000
_LEAST_SAMPLES = 10
_LEAST_SHARE_ON_BOTH_SIDES = 0.25
_MOST_SHARE = 0.75
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class SeenPairs:
    """The distinct pairs of some contacts, which come in batches, as 64-bit hashes."""

    def __init__(self) -> None:
        self._forward = self._backward = np.empty(0, np.uint64)

    def are_one_way_with(self, contacts: pl.DataFrame) -> bool:
        """Add some contacts, and say whether no pair has yet been listed both ways."""
        source, target = _hashed_ends(contacts)
        forward = _pair_hashes(source, target)
        firsts = pl.Series(forward).arg_unique().to_numpy()
        firsts = firsts[source[firsts] != target[firsts]]
        self._forward = _distinct(np.append(self._forward, forward[firsts]))
        backward = _pair_hashes(target[firsts], source[firsts])
        self._backward = _distinct(np.append(self._backward, backward))
        both = np.append(self._forward, self._backward)
        return len(_distinct(both)) == len(both)


def are_undirected(batches: Iterable[pl.DataFrame]) -> bool:
    """Judge the contacts of a table. No more batches are taken than the answer needs."""
    later = iter(batches)
    opening: list[pl.DataFrame] = []
    for batch in later:
        if not opening and _has_reply(batch.head(_ROWS_AT_A_GLANCE)):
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


def _has_reply(contacts: pl.DataFrame) -> bool:
    pairs = set(zip(contacts["source"].to_list(), contacts["target"].to_list(), strict=True))
    return any(source != target and (target, source) in pairs for source, target in pairs)


def _are_sampled_proximity(contacts: pl.DataFrame) -> bool:
    """Judged by the earliest contacts."""
    times = contacts["time"]
    if len(times) > _ROWS_EXAMINED and not times.is_sorted():
        last = np.partition(times.to_physical().to_numpy(), _ROWS_EXAMINED)[_ROWS_EXAMINED]
        contacts = contacts.filter(times.to_physical() <= last)
    contacts = contacts.head(_ROWS_EXAMINED)
    source, target = _hashed_ends(contacts)
    pairs, samples = len(_distinct(_pair_hashes(source, target))), contacts["time"].n_unique()
    # Sampled pairs recur, but are not there at nearly every sample.
    recur_at_times = pairs / _MOST_SHARE < len(contacts) < _MOST_SHARE * samples * pairs
    if samples < _LEAST_SAMPLES or not recur_at_times:
        return False
    sides = np.append(_distinct(source), _distinct(target))
    nodes = len(_distinct(sides))
    if len(sides) - nodes < _LEAST_SHARE_ON_BOTH_SIDES * nodes:
        return False
    history = History.from_frame(contacts, kind="contacts", directed=True)
    return history.sampling_interval is not None


def _hashed_ends(contacts: pl.DataFrame) -> tuple[_Hashes, _Hashes]:
    source, target = (contacts[end].cast(pl.String).hash() for end in ("source", "target"))
    return source.to_numpy(), target.to_numpy()


def _pair_hashes(source: _Hashes, target: _Hashes) -> _Hashes:
    return source * _ODD_MULTIPLIER + target


def _distinct(hashes: _Hashes) -> _Hashes:
    return pl.Series(hashes).unique().to_numpy()
