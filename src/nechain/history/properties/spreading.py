"""SIR outbreaks on a temporal network, in discrete windows of time.

In each window, an infectious node infects each susceptible partner with one probability, and then
recovers with another. A node that is infected in one window is infectious from the next, so an
infection follows time-respecting paths. Each bit of a word is one outbreak, so 64 run at once.
"""

import numpy as np
from numpy.typing import NDArray

from nechain.engine.jit import inline, kernel
from nechain.engine.random import uniform
from nechain.history.spans import Spans
from nechain.support.arrays import Codes, Ints, Record, record

type Words = NDArray[np.uint64]

_BITS = 64
_RANDOM = np.dtype([("random", np.uint64)])
_NONE, _ONE = np.uint64(0), np.uint64(1)


def outbreak_sizes(
    edges: Spans,
    seeds: Codes,
    starts: Ints,
    transmission: float,
    recovery: float,
    *,
    directed: bool,
    seed: int,
) -> Ints:
    """How many nodes each outbreak infects, from a node that is infectious from a window on.

    The edges' spans count windows. With a transmission of 1 and no recovery, this is the reach.
    """
    edges = edges.take(np.argsort(edges.start, kind="stable"))
    random, sizes = record(_RANDOM, random=seed), [np.zeros(0, np.int64)]
    node_count = max(edges.node_count, int(seeds.max(initial=-1)) + 1)
    for first in range(0, len(seeds), _BITS):
        some = slice(first, first + _BITS)
        states, live = np.zeros((3, node_count), np.uint64), np.zeros(len(edges.start), np.int64)
        rates = (float(transmission), float(recovery))
        _spread(*edges[:4], seeds[some], starts[some], *rates, directed, random, states, live)
        bits = np.unpackbits(states[0].view(np.uint8), bitorder="little").reshape(-1, _BITS)
        sizes.append(bits.sum(axis=0, dtype=np.int64)[: len(seeds[some])])
    return np.concatenate(sizes)


@kernel
def _spread(
    sources: Codes,
    targets: Codes,
    opens: Ints,
    closes: Ints,
    seeds: Codes,
    starts: Ints,
    transmission: float,
    recovery: float,
    directed: bool,
    random: Record,
    states: Words,
    live: Ints,
) -> None:
    ever, infectious, fresh = states[0], states[1], states[2]
    opened, live_count, last = 0, 0, 0
    for close in closes:
        last = max(last, close)
    for window in range(last):
        for run in range(len(seeds)):
            if starts[run] == window:
                ever[seeds[run]] |= _ONE << np.uint64(run)
                infectious[seeds[run]] |= _ONE << np.uint64(run)
        while opened < len(opens) and opens[opened] <= window:
            live[live_count] = opened
            live_count, opened = live_count + 1, opened + 1
        kept = 0
        for edge in live[:live_count]:
            one, other = sources[edge], targets[edge]
            fresh[other] |= _thinned(infectious[one] & ~ever[other], transmission, random)
            if not directed:
                fresh[one] |= _thinned(infectious[other] & ~ever[one], transmission, random)
            live[kept] = edge
            kept += closes[edge] > window + 1
        live_count = kept
        for node in range(len(ever)):
            infectious[node] = _thinned(infectious[node], 1.0 - recovery, random) | fresh[node]
            ever[node] |= fresh[node]
            fresh[node] = _NONE


@inline
def _thinned(word: np.uint64, probability: float, random: Record) -> np.uint64:
    """A word with each of its bits kept with some probability."""
    kept = word
    while word and probability < 1.0:
        rest = word & (word - _ONE)
        if uniform(random) >= probability:
            kept ^= word ^ rest
        word = rest
    return kept
