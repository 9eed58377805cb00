"""A hidden Markov model with a tridiagonal transition matrix: O(states) a symbol.

It has the scaled forward algorithm, and Baum-Welch training as section 6.4 proposes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import isqrt, log
from typing import NamedTuple

import numpy as np

from nechain.engine.jit import inline, kernel
from nechain.support import progress
from nechain.support.arrays import Floats, Ints
from nechain.support.errors import InputError
from nechain.theory.stationary.sizes import SizeChain

# Beliefs are rescaled to sum to _TOTAL, and entries under _FLOOR are dropped: subnormal numbers
# would slow the loops a hundredfold. Between rescalings the total may fall by about _MOST_DECAY.
_TOTAL, _FLOOR, _MOST_DECAY = 1e100, 1e-200, 1e-100
_CELLS_PER_CALL = 1 << 27
_CELLS_IN_CACHE = 1 << 16


class Expectations(NamedTuple):
    """What Baum-Welch counts, given the symbols."""

    log2_probability: float
    emitted: Floats  # by symbol and state
    moved: Floats  # by direction (up, stay, down) and state left


@dataclass(frozen=True)
class BandedHMM:
    """States move as `sizes` does, from the law `start`. `emissions` is by state and symbol."""

    sizes: SizeChain
    start: Floats
    emissions: Floats

    def log2_probability(self, symbols: Ints) -> float:
        """The forward algorithm, rescaling only as often as it must."""
        return -float(self._costs(symbols, self._safe_stride()).sum())

    def bits(self, symbols: Ints) -> Floats:
        """-log2 P(symbol | those before), for each symbol. Infinite from an impossible one on."""
        return self._costs(symbols, 1)

    def refitted(self, symbols: Ints, *, transitions: bool = False) -> tuple[BandedHMM, float]:
        """One pass of Baum-Welch, and log2 P(symbols) before it. Unvisited states are kept.

        The symbols are one sequence, or independent ones in rows.
        """
        found = self._expectations(np.atleast_2d(symbols))
        fitted = replace(self, emissions=_shares(found.emitted.T, self.emissions))
        if transitions:
            before = np.column_stack([self.sizes.add, self.sizes.stay, self.sizes.remove])
            add, _, remove = _shares(found.moved.T, before).T
            fitted = replace(fitted, sizes=SizeChain(add, remove))
        return fitted, found.log2_probability

    def trained(self, symbols: Ints, *, passes: int = 100, tolerance: float = 1e-6) -> BandedHMM:
        """Refit the emissions until a pass gains under `tolerance` bits a symbol."""
        model, best = self, -np.inf
        with progress.task("Baum-Welch", passes) as advance:
            for _ in range(passes):
                model, reached = model.refitted(symbols)
                if reached - best < tolerance * np.size(symbols):
                    break
                best = reached
                advance(1)
        return model

    def _costs(self, symbols: Ints, stride: int) -> Floats:
        symbols = self._checked(symbols)
        bands, emitting, beliefs = self._arrays(rows=2)
        totals = np.zeros(-(-len(symbols) // stride))
        for piece in _pieces(len(symbols), stride * (1 + _CELLS_PER_CALL // stride // bands.size)):
            filled = totals[piece.start // stride :]
            _forward(bands, emitting, symbols[piece], piece.start == 0, stride, beliefs, filled)
        return _bits_of(totals)

    def _expectations(self, sequences: Ints) -> Expectations:
        length = max(_CELLS_IN_CACHE // len(self.start), isqrt(sequences.shape[1]), 2)
        bands, emitting, beliefs = self._arrays(rows=length + 1)
        start, emitted, moved = beliefs[0].copy(), np.zeros_like(emitting), np.zeros_like(bands)
        bits = 0.0
        for symbols in sequences:
            beliefs[0] = start
            bits += _count(bands, emitting, self._checked(symbols), beliefs, emitted, moved)
        return Expectations(-bits, emitted[:, 1:-1], (moved * bands)[:, 1:-1])

    def _arrays(self, rows: int) -> tuple[Floats, Floats, Floats]:
        """The bands, emissions by symbol and room for beliefs, with an empty state at each end."""
        bands = np.array([self.sizes.add, self.sizes.stay, self.sizes.remove])
        beliefs = np.zeros((rows, len(self.start) + 2))
        beliefs[0, 1:-1] = self.start * _TOTAL
        ends = ((0, 0), (1, 1))
        return np.pad(bands, ends), np.ascontiguousarray(np.pad(self.emissions.T, ends)), beliefs

    def _safe_stride(self) -> int:
        probabilities = np.r_[self.sizes.add, self.sizes.stay, self.sizes.remove]
        worst = log(self.emissions[self.emissions > 0].min()) + log(
            probabilities[probabilities > 0].min()
        )
        return max(1, min(32, int(log(_MOST_DECAY) / min(worst, -1.0))))

    def _checked(self, symbols: Ints) -> Ints:
        symbols, kinds = np.require(symbols, np.int64, ["C", "W"]), self.emissions.shape[1]
        if symbols.ndim != 1 or not len(symbols) or symbols.min() < 0 or symbols.max() >= kinds:
            raise InputError(f"symbols are a list of one or more numbers from 0 to {kinds - 1}")
        return symbols


def _count(
    bands: Floats, emitting: Floats, symbols: Ints, beliefs: Floats, emitted: Floats, moved: Floats
) -> float:
    """The forward-backward algorithm with checkpoints: one belief is kept for each piece."""
    pieces, kept = list(_pieces(len(symbols), len(beliefs) - 1)), []
    totals, future = np.zeros(len(symbols)), np.ones((2, bands.shape[1]))
    for piece in pieces:
        kept.append(beliefs[0].copy())
        _forward(bands, emitting, symbols[piece], not piece.start, 1, beliefs[:2], totals[piece])
    if not totals.all():
        raise InputError(f"symbol {np.argmin(totals > 0)} is impossible under the model")
    for piece, belief in zip(reversed(pieces), reversed(kept), strict=True):
        beliefs[0] = belief
        run = (bands, emitting, symbols[piece], not piece.start)
        _forward(*run, 1, beliefs, totals[piece])
        _backward(*run, beliefs, totals[piece], future, emitted, moved)
    return float(_bits_of(totals).sum())


def _pieces(total: int, length: int) -> Iterator[slice]:
    return (slice(first, first + length) for first in range(0, total, length))


def _bits_of(totals: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return -np.log2(totals)


def _shares(counts: Floats, otherwise: Floats) -> Floats:
    totals = counts.sum(axis=1, keepdims=True)
    shares: Floats = np.divide(counts, totals, out=otherwise.astype(float), where=totals > 0)
    return shares


@kernel
def _forward(
    bands: Floats,
    emitting: Floats,
    symbols: Ints,
    opening: bool,
    stride: int,
    beliefs: Floats,
    totals: Floats,
) -> None:
    """Go on from ``beliefs[0]``, noting in `totals` the probability of each `stride` symbols.

    With two rows of beliefs the last ends in row 0; with more, row t + 1 is that after symbol t.
    """
    up, stay, down = bands[0], bands[1], bands[2]
    states, row, filled, due = bands.shape[1] - 2, 0, 0, stride
    for step in range(len(symbols)):
        old, emission = beliefs[row], emitting[symbols[step]]
        row = row + 1 if row + 1 < len(beliefs) else 0
        new = beliefs[row]
        if opening and step == 0:
            for i in range(states):
                new[i + 1] = old[i + 1] * emission[i + 1]
        else:
            for i in range(states):
                arriving = old[i] * up[i] + old[i + 1] * stay[i + 1] + old[i + 2] * down[i + 2]
                new[i + 1] = arriving * emission[i + 1]
        due -= 1
        if due == 0 or step == len(symbols) - 1:
            totals[filled] = _rescale(new)
            filled, due = filled + 1, stride
    if len(beliefs) == 2:
        for i in range(states + 2):
            beliefs[0, i] = beliefs[row, i]


@inline
def _rescale(belief: Floats) -> float:
    # Four sums side by side, since one would wait on each addition.
    first = second = third = fourth = 0.0
    whole = len(belief) // 4
    for i in range(whole):
        first += belief[4 * i]
        second += belief[4 * i + 1]
        third += belief[4 * i + 2]
        fourth += belief[4 * i + 3]
    for i in range(4 * whole, len(belief)):
        first += belief[i]
    total = first + second + third + fourth
    factor = _TOTAL / total if total > _FLOOR else 0.0
    for i in range(len(belief)):
        scaled = belief[i] * factor
        belief[i] = scaled if scaled > _FLOOR else 0.0
    return total / _TOTAL


@kernel
def _backward(
    bands: Floats,
    emitting: Floats,
    symbols: Ints,
    opening: bool,
    beliefs: Floats,
    totals: Floats,
    future: Floats,
    emitted: Floats,
    moved: Floats,
) -> None:
    """Add a piece's expected counts, times _TOTAL; `moved` still lacks the bands as a factor."""
    up, stay, down = bands[0], bands[1], bands[2]
    rose, stayed, fell = moved[0], moved[1], moved[2]
    later, ahead = future[0], future[1]
    states = bands.shape[1] - 2
    for step in range(len(symbols) - 1, -1, -1):
        old, new = beliefs[step], beliefs[step + 1]
        emission, counts, factor = emitting[symbols[step]], emitted[symbols[step]], 1 / totals[step]
        for i in range(states + 2):
            counts[i] += new[i] * later[i]
            # A state that the past rules out could otherwise overflow.
            matters = (new[i] > 0.0) & (later[i] > _FLOOR)
            ahead[i] = later[i] * emission[i] * factor if matters else 0.0
        if opening and step == 0:
            return
        for i in range(states):
            rose[i + 1] += old[i + 1] * ahead[i + 2]
            stayed[i + 1] += old[i + 1] * ahead[i + 1]
            fell[i + 1] += old[i + 1] * ahead[i]
        for i in range(states):
            here = stay[i + 1] * ahead[i + 1]
            later[i + 1] = up[i + 1] * ahead[i + 2] + here + down[i + 1] * ahead[i]
